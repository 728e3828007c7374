"""A learned estimate of the length of a tour."""

from typing import Any

import keras
from keras import ops

from kerakit.arguments import check_integer

_FAR = 1e9
_EDGE_FEATURES = 11


@keras.saving.register_keras_serializable(package="kerakit")
class TourLength(keras.layers.Layer):
    """Estimates the shortest tour from each place, through some stops, to place 0.

    A tour enters each stop once, and then place 0. A graph network over the edges
    weighs where each is entered from, and the weighted distances are summed. It sees
    distances only as ratios, so one set of weights serves any scale and any number of
    places. Time and memory grow as the cube of that number.

    Args:
        units: The size of each edge's state.
        num_layers: The rounds in which edges that share a place exchange messages.

    Call arguments:
        distances: (batch, places, places): from each place to each other, finite.
        stops: (batch, places, places), boolean: for each start, the places that its
            tour must visit. The start itself and place 0 are ignored.

    Returns:
        (batch, places): the length of the tour from each start.

    Example:

    >>> distances = keras.ops.array([[[0.0, 1, 5], [1, 0, 2], [5, 2, 0]]])
    >>> lengths = TourLength()(distances, keras.ops.ones((1, 3, 3), "bool"))
    >>> keras.ops.convert_to_numpy(lengths)[0, 1:].tolist()  # One stop: no choice.
    [7.0, 3.0]
    """

    def __init__(self, units: int = 32, num_layers: int = 2, **kwargs: Any) -> None:
        # Sums of distances need float32 even under mixed precision.
        super().__init__(**{"dtype": "float32"} | kwargs)
        self.units = check_integer("units", units)
        self.num_layers = check_integer("num_layers", num_layers)

        def dense(size: int, **options: Any) -> keras.layers.Dense:
            return keras.layers.Dense(size, dtype=self.dtype_policy, **options)

        self.embedding = dense(units, activation="relu")
        self.edge_updates = [dense(units) for _ in range(num_layers)]
        self.messages = [dense(2 * units, use_bias=False) for _ in range(num_layers)]
        self.score = dense(1, use_bias=False)

    def build(self, distances_shape: Any) -> None:
        self.embedding.build((None, _EDGE_FEATURES))
        for layer in (*self.edge_updates, self.score):
            layer.build((None, self.units))
        for layer in self.messages:
            layer.build((None, 2 * self.units))

    def call(self, distances: Any, stops: Any) -> Any:
        # The axes below are (batch, start, from, to).
        places = ops.arange(ops.shape(distances)[1])
        is_same, is_end = places[:, None] == places, places == 0
        stops = ops.cast(stops, "bool") & ~is_same & ~is_end
        is_first, is_last = is_same[None, :, :, None], is_end[None, None, None]
        has_stops = ops.any(stops, axis=-1)[..., None, None]
        is_edge = (stops[..., None] | is_first) & (stops[:, :, None] | is_last)
        is_edge = is_edge & ~is_same & ~(is_first & is_last & has_stops)
        edges = ops.cast(is_edge, distances.dtype)

        features = _features(ops.stop_gradient(distances), is_edge, is_first, is_last)
        state = self.embedding(features)
        for update, message in zip(self.edge_updates, self.messages, strict=True):
            leaving, entering = (_mean(state, edges[..., None], a) for a in (3, 2))
            of_places = message(ops.concatenate([leaving, entering], axis=-1))
            of_origin, of_goal = ops.split(of_places, 2, axis=-1)
            change = update(state) + of_origin[:, :, :, None] + of_goal[:, :, None]
            state = state + ops.relu(change)
        scores = ops.where(is_edge, self.score(state)[..., 0], -_FAR)
        weights = ops.exp(ops.log_softmax(scores, axis=2)) * edges
        return ops.sum(weights * distances[:, None], axis=(2, 3))

    def compute_output_shape(self, distances_shape: Any) -> Any:
        return distances_shape[:-1]

    def get_config(self) -> dict[str, Any]:
        config = {"units": self.units, "num_layers": self.num_layers}
        return super().get_config() | config


def _features(distances: Any, is_edge: Any, is_first: Any, is_last: Any) -> Any:
    """Returns (batch, start, from, to, features), in units of a tour's mean edge."""
    edges, lengths = ops.cast(is_edge, distances.dtype), distances[:, None]
    unit = _mean(lengths, edges, (2, 3))[..., None, None] + 1e-6
    masked = ops.where(is_edge, lengths, _FAR)
    to_end = distances[:, :, 0]
    measures = [
        lengths,
        lengths - ops.min(masked, axis=2, keepdims=True),
        lengths - ops.min(masked, axis=3, keepdims=True),
        distances[:, :, :, None],
        distances[:, :, None, :],
        to_end[:, None, :, None],
        to_end[:, None, None, :],
        to_end[:, :, None, None],
    ]
    rivals = ops.maximum(ops.sum(edges, axis=2, keepdims=True), 1)
    roles = [ops.cast(role, distances.dtype) for role in (is_first, is_last)]
    features = [*(measure / unit for measure in measures), *roles, 1 / rivals]
    return ops.stack([ops.where(is_edge, each, 0) for each in features], axis=-1)


def _mean(values: Any, weights: Any, axis: Any) -> Any:
    return ops.sum(values * weights, axis) / ops.maximum(ops.sum(weights, axis), 1)

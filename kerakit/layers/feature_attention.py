"""The softmax gate over a row's features."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from kerakit.arguments import check_integer, check_list
from kerakit.layers.feed_forward import FeedForward, check_hidden_units
from kerakit.tensors import softmax


@keras.saving.register_keras_serializable(package="kerakit")
class FeatureAttention(keras.layers.Layer):
    """Multiplies each feature by a weight. A row's weights are a softmax of the row.

    Trained on the loss alone, the weights need not show what matters: the gate can
    work out the answer and signal it by opening any column, even one of noise.
    `AttentionClassifier` and `AttentionRegressor` train it so that they do.

    Args:
        hidden_units: The hidden layers that work out the weights; by default none.
        activation: The activation of those layers.
        groups: For each feature, the number of its group, counted from 0. A group,
            such as the one-hot features of a category, shares one weight.

    Call arguments:
        inputs: (batch, ..., features).
        return_attention_scores: Whether to return the weights too.

    Returns:
        The weighted inputs; and, if asked for, the weights, (batch, ..., groups).

    Example:

    >>> x = np.ones((2, 4), "float32")
    >>> gated, weights = FeatureAttention()(x, return_attention_scores=True)
    >>> ops.convert_to_numpy(weights).sum(axis=1).round(3)
    array([1., 1.], dtype=float32)
    """

    def __init__(
        self,
        hidden_units: Sequence[int] = (),
        activation: Any = "tanh",
        groups: Sequence[int] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.supports_masking = True
        self.hidden_units = check_hidden_units(hidden_units)
        self.activation = keras.activations.get(activation)
        self.groups = None if groups is None else _check_groups(groups)

    def build(self, input_shape: Any) -> None:
        features = input_shape[-1]
        if self.groups is not None and len(self.groups) != features:
            raise ValueError(
                f"`groups` must have a number for each of the {features} features. "
                f"Received: len(groups)={len(self.groups)}"
            )
        self.scorer = FeedForward(
            features if self.groups is None else int(self.groups.max()) + 1,
            self.hidden_units,
            self.activation,
            dtype=self.dtype_policy,
            name="scorer",
        )
        self.scorer.build(input_shape)

    def call(self, inputs: Any, return_attention_scores: bool = False) -> Any:
        weights = softmax(self.scorer(inputs))
        outputs = self.weigh(inputs, weights)
        return (outputs, weights) if return_attention_scores else outputs

    def weigh(self, inputs: Any, weights: Any) -> Any:
        """Multiplies each feature by its group's weight."""
        if self.groups is not None:
            weights = ops.take(weights, self.groups, axis=-1)
        return inputs * weights

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "hidden_units": list(self.hidden_units),
            "activation": keras.activations.serialize(self.activation),
            "groups": None if self.groups is None else self.groups.tolist(),
        }


def _check_groups(groups: Any) -> np.ndarray:
    numbers = check_list("groups", groups, of="group numbers")
    numbers = [check_integer("groups", number, minimum=0) for number in numbers]
    if set(numbers) != set(range(max(numbers, default=0) + 1)):
        raise ValueError(
            "`groups` must use every number from 0 to its largest. "
            f"Received: groups={numbers}"
        )
    return np.array(numbers, np.int32)

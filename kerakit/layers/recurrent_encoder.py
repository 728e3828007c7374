"""A stacked recurrent encoder."""

from typing import Any

import keras
from keras import ops

from kerakit.arguments import check_choice, check_integer
from kerakit.layers.dropout import seeded_dropout
from kerakit.layers.recurrent import RECURRENT_LAYERS, Recurrent


@keras.saving.register_keras_serializable(package="kerakit")
class RecurrentEncoder(keras.layers.Layer):
    """Reads a sequence of vectors with stacked LSTM or GRU layers.

    Args:
        units: The size of each layer's output and state. When it is
            bidirectional each direction has half, so it must be even.
        num_layers: The height of the stack.
        bidirectional: Whether to read from both ends.
        dropout: The dropout rate on each layer's outputs, in training.
        cell: `"lstm"` or `"gru"`.

    Call arguments:
        inputs: (batch, steps, features).
        mask: (batch, steps), false on padding, which may be anywhere.

    Returns:
        The outputs, (batch, steps, units), and each layer's final state, which can
        start a `RecurrentDecoder`: a tuple of (batch, units), with two for an LSTM
        and one for a GRU.

    Example:

    >>> outputs, state = RecurrentEncoder(8, num_layers=2)(keras.ops.ones((4, 5, 3)))
    >>> tuple(outputs.shape), len(state)
    ((4, 5, 8), 2)
    """

    def __init__(
        self,
        units: int,
        num_layers: int = 1,
        bidirectional: bool = True,
        dropout: float = 0.0,
        cell: str = "lstm",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.supports_masking = True
        self.units = check_encoder_units(units, bidirectional)
        self.num_layers = check_integer("num_layers", num_layers)
        self.bidirectional = bidirectional
        self.dropout = seeded_dropout(dropout, self.dtype_policy)
        self.directions = (False, True) if bidirectional else (False,)
        self.cell = check_choice("cell", cell, RECURRENT_LAYERS)
        layer = RECURRENT_LAYERS[cell]
        self._state_parts = layer.cell_class.state_parts
        self.stack = [
            layer(units // len(self.directions), backwards, dtype=self.dtype_policy)
            for _ in range(num_layers)
            for backwards in self.directions
        ]

    def build(self, input_shape: Any) -> None:
        for depth in range(self.num_layers):
            for layer in self._layers_at(depth):
                layer.build(input_shape)
            input_shape = (*input_shape[:-1], self.units)

    def call(self, inputs: Any, mask: Any = None, training: bool = False) -> Any:
        states = []
        for depth in range(self.num_layers):
            results = [layer(inputs, mask=mask) for layer in self._layers_at(depth)]
            inputs, state = keras.tree.map_structure(
                lambda *halves: ops.concatenate(halves, axis=-1), *results
            )
            inputs = self.dropout(inputs, training=training)
            states.append(state)
        return inputs, tuple(states)

    def compute_mask(self, inputs: Any, mask: Any = None) -> Any:
        return mask, ((None,) * self._state_parts,) * self.num_layers

    def compute_output_shape(self, input_shape: Any) -> Any:
        state = ((input_shape[0], self.units),) * self._state_parts
        return (*input_shape[:-1], self.units), (state,) * self.num_layers

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "units": self.units,
            "num_layers": self.num_layers,
            "bidirectional": self.bidirectional,
            "dropout": self.dropout.rate,
            "cell": self.cell,
        }

    def _layers_at(self, depth: int) -> list[Recurrent]:
        count = len(self.directions)
        return self.stack[depth * count : (depth + 1) * count]


def check_encoder_units(units: Any, bidirectional: bool) -> int:
    """Returns `units`, if the directions can share them equally."""
    if check_integer("units", units) % 2 and bidirectional:
        raise ValueError(
            "`units` must be even, as the two directions of a bidirectional encoder "
            f"have half each. Received: units={units}"
        )
    return int(units)

"""The planner's recurrent encoder."""

from typing import Any

import keras
import numpy as np
from keras import ops

from kerakit.arguments import check_integer
from kerakit.data.vocabulary import BOUNDARY
from kerakit.layers import grid_rules
from kerakit.layers.recurrent_encoder import RecurrentEncoder

# Radians for each cell: from neighbours told apart, to a wave longer than any map.
_FREQUENCIES = (np.pi / 2 ** np.arange(1, 8)).astype(np.float32)


@keras.saving.register_keras_serializable(package="kerakit")
class CellSequenceEncoder(keras.layers.Layer):
    """Reads a map row by row, as a sequence of cell tokens of any length.

    Args:
        vocabulary_size: The number of ids. Id 0 is padding, and is skipped; id 4
            is the destination.
        units: The size of each cell's embedding and output.
        num_layers: The number of LSTM layers.
        positions: Whether each cell is also told its row and column, counted
            from the top left corner and from the destination.
        bidirectional: Whether to read from both ends.
        dropout: The dropout rate on each layer's outputs, in training.

    Call arguments:
        cells: Ids, (batch, height, width).

    Returns:
        The outputs, (batch, height, width, units), and the final state of a
        `RecurrentEncoder`.

    Example:

    >>> outputs, state = CellSequenceEncoder(5, 8)(keras.ops.array([[[3, 1, 4]]]))
    >>> tuple(outputs.shape)
    (1, 1, 3, 8)
    """

    def __init__(
        self,
        vocabulary_size: int,
        units: int,
        num_layers: int = 1,
        positions: bool = True,
        bidirectional: bool = True,
        dropout: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.positions = positions
        self.reader = RecurrentEncoder(
            units, num_layers, bidirectional, dropout, dtype=self.dtype_policy
        )
        self.embedding = keras.layers.Embedding(
            check_integer("vocabulary_size", vocabulary_size),
            units,
            keras.initializers.RandomNormal(stddev=1.0),
            dtype=self.dtype_policy,
        )
        if positions:
            self.position_embedding = keras.layers.Dense(units, dtype=self.dtype_policy)

    def build(self, input_shape: Any) -> None:
        self.embedding.build(input_shape)
        if self.positions:
            self.position_embedding.build((None, 8 * len(_FREQUENCIES)))
        self.reader.build((None, None, self.reader.units))

    def call(self, cells: Any, training: bool = False) -> Any:
        cells = ops.cast(cells, "int32")
        batch, height, width = ops.shape(cells)
        tokens = ops.reshape(cells, (batch, height * width))
        inputs = self.embedding(tokens)
        if self.positions:
            inputs = inputs + self.position_embedding(_waves(cells))
        outputs, state = self.reader(inputs, mask=tokens != BOUNDARY, training=training)
        return ops.reshape(outputs, (batch, height, width, self.reader.units)), state

    def compute_output_shape(self, input_shape: Any) -> Any:
        return self.reader.compute_output_shape((*input_shape, None))

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "vocabulary_size": self.embedding.input_dim,
            "units": self.reader.units,
            "num_layers": self.reader.num_layers,
            "positions": self.positions,
            "bidirectional": self.reader.bidirectional,
            "dropout": self.reader.dropout.rate,
        }


def _waves(cells: Any) -> Any:
    """Returns sines and cosines of each cell's coordinates, (batch, cells, n)."""
    batch, height, width = ops.shape(cells)
    index = ops.arange(height * width, dtype="int32")
    from_corner = ops.stack([index // width, index % width], axis=-1)[None]
    from_goal = from_corner - grid_rules.find(cells, grid_rules.DESTINATION)
    coordinates = ops.concatenate([ops.tile(from_corner, (batch, 1, 1)), from_goal], -1)
    angles = ops.multiply(ops.cast(coordinates, "float32")[..., None], _FREQUENCIES)
    angles = ops.reshape(angles, (batch, height * width, 4 * len(_FREQUENCIES)))
    return ops.concatenate([ops.sin(angles), ops.cos(angles)], axis=-1)

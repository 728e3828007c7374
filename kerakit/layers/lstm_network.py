"""The network of `Seq2SeqPlanner(encoder="lstm")`."""

from collections.abc import Callable
from typing import Any

import keras
from keras import ops

from kerakit.data.vocabulary import BOUNDARY
from kerakit.layers import grid_rules
from kerakit.layers.cell_sequence_encoder import CellSequenceEncoder
from kerakit.layers.dropout import seeded_dropout
from kerakit.layers.grid_rules import ACTION_COUNT, VIEW_SIZE
from kerakit.layers.planner_network import PlannerNetwork
from kerakit.layers.recurrent_decoder import RecurrentDecoder
from kerakit.layers.symmetry import SYMMETRY_COUNT, RandomSymmetry
from kerakit.layers.value_policy import IMPOSSIBLE


class LSTMNetwork(PlannerNetwork):
    """Reads the map as a sequence; the decoder learns to plan from that alone."""

    def __init__(
        self,
        vocabulary_size: int,
        units: int,
        num_layers: int,
        attention: bool,
        positions: bool,
        bidirectional: bool,
        mask_illegal: bool,
        augment: bool,
        dropout: float,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.attention = attention
        self.mask_illegal = mask_illegal
        self.symmetry_seed = keras.random.SeedGenerator() if augment else None
        policy = self.dtype_policy
        self.encoder = CellSequenceEncoder(
            vocabulary_size,
            units,
            num_layers,
            positions,
            bidirectional,
            dropout,
            dtype=policy,
        )
        self.embedding = keras.layers.Embedding(
            ACTION_COUNT * SYMMETRY_COUNT,
            units,
            keras.initializers.RandomNormal(stddev=1.0),
            dtype=policy,
        )
        if positions:
            self.reading = keras.layers.Dense(units, dtype=policy)
        self.decoder = RecurrentDecoder(units, num_layers, dtype=policy)
        self.dropout = seeded_dropout(dropout, policy)
        self.head = keras.layers.Dense(ACTION_COUNT, dtype="float32")

    def build(self, cells_shape: Any) -> None:
        units = self.decoder.units
        shape = (None, None, units)
        self.encoder.build(cells_shape)
        self.embedding.build((None, None))
        if self.encoder.positions:
            self.reading.build((None, None, VIEW_SIZE * units))
        self.decoder.build(shape, shape if self.attention else None)
        self.head.build(shape)

    def call(
        self,
        cells: Any,
        previous: Any,
        positions: Any,
        legal: Any,
        training: bool = False,
    ) -> Any:
        if not training or self.symmetry_seed is None:
            return super().call(cells, previous, positions, legal, training)
        symmetry = RandomSymmetry(cells, self.symmetry_seed)
        # The decoder is told the symmetry, so it can still learn a taste for one side.
        previous = symmetry.actions(previous) + ACTION_COUNT * symmetry.numbers[:, None]
        logits = super().call(
            symmetry.cells(cells),
            previous,
            symmetry.positions(positions),
            ops.ones_like(legal),
            training,
        )
        return self._masked(symmetry.turn_back(logits), legal)

    def encode(self, cells: Any, training: bool = False) -> tuple[Any, Any]:
        outputs, state = self.encoder(cells, training=training)
        return (outputs, cells != BOUNDARY), state

    def score(
        self,
        decode: Callable[..., Any],
        encoded: Any,
        previous: Any,
        positions: Any,
        legal: Any,
        training: bool = False,
    ) -> Any:
        outputs, on_map = encoded
        batch, height, width, units = ops.shape(outputs)
        inputs = self.embedding(previous)
        if self.encoder.positions:
            view = grid_rules.look_around(outputs, positions, 0)
            view = ops.reshape(view, (batch, ops.shape(view)[1], VIEW_SIZE * units))
            inputs = inputs + self.reading(view)
        memory = {
            "memory": ops.reshape(outputs, (batch, height * width, units)),
            "memory_mask": ops.reshape(on_map, (batch, height * width)),
        }
        features = decode(inputs, **memory if self.attention else {})
        return self._masked(self.head(self.dropout(features, training=training)), legal)

    def _masked(self, logits: Any, legal: Any) -> Any:
        return ops.where(legal, logits, IMPOSSIBLE) if self.mask_illegal else logits

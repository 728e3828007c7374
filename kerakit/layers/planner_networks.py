"""The planner's two networks: an encoder of maps, and a decoder that reads it.

Each scores actions in two modes, with one set of weights. Calling it runs whole
demonstrations; `start` and `step` run a search.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import keras
from keras import ops

from kerakit.data.vocabulary import BOUNDARY
from kerakit.layers import grid_rules
from kerakit.layers.cell_sequence_encoder import CellSequenceEncoder
from kerakit.layers.grid_rules import ACTION_COUNT, VIEW_SIZE
from kerakit.layers.recurrent_decoder import RecurrentDecoder
from kerakit.layers.value_encoder import ValueEncoder
from kerakit.layers.value_policy import IMPOSSIBLE, ValuePolicy


class PlannerNetwork(keras.layers.Layer, ABC):
    """What the planner asks of either network.

    `previous` is (batch, n) actions, `positions` (batch, n, 2), and `legal`
    (batch, n, actions), for n steps of a plan or n hypotheses of a search.
    """

    decoder: RecurrentDecoder

    @abstractmethod
    def encode(self, cells: Any, training: bool = False) -> tuple[Any, Any]:
        """Returns what the decoder will read, and its first state or `None`."""

    @abstractmethod
    def score(
        self,
        decode: Callable[..., Any],
        encoded: Any,
        previous: Any,
        positions: Any,
        legal: Any,
        training: bool = False,
    ) -> Any:
        """Returns logits, with `decode` as the decoder in one of its modes."""

    def call(
        self,
        cells: Any,
        previous: Any,
        positions: Any,
        legal: Any,
        training: bool = False,
    ) -> Any:
        encoded, state = self.encode(cells, training)

        def decode(inputs: Any, **memory: Any) -> Any:
            return self.decoder(inputs, initial_state=state, **memory)

        return self.score(decode, encoded, previous, positions, legal, training)

    def start(self, cells: Any, width: int) -> tuple[Any, Any]:
        """Returns the encoded maps, and the state of `width` hypotheses for each."""
        encoded, state = self.encode(cells)
        return encoded, self.decoder.start(ops.shape(cells)[0], width, state)

    def step(
        self, encoded: Any, state: Any, previous: Any, positions: Any, legal: Any
    ) -> tuple[Any, Any]:
        """Returns the logits of each hypothesis's next action, and the new state."""

        def decode(inputs: Any, **memory: Any) -> Any:
            nonlocal state
            outputs, state = self.decoder.step(inputs, state, **memory)
            return outputs

        logits = self.score(decode, encoded, previous, positions, legal)
        return logits, state


class ValueNetwork(PlannerNetwork):
    """Propagates learned costs; the decoder sees each action's regret."""

    def __init__(
        self, vocabulary_size: int, units: int, num_layers: int, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.encoder = ValueEncoder(vocabulary_size)
        self.decoder = RecurrentDecoder(units, num_layers, dtype=self.dtype_policy)
        self.policy = ValuePolicy()

    def build(self, cells_shape: Any) -> None:
        self.encoder.build(cells_shape)
        self.decoder.build((None, None, 2 * ACTION_COUNT))
        self.policy.build((None, None, ACTION_COUNT), (None, None, self.decoder.units))

    def encode(self, cells: Any, training: bool = False) -> tuple[Any, Any]:
        unit = ops.stop_gradient(ops.min(self.encoder.costs()))
        return (self.encoder(cells), unit), None

    def score(
        self,
        decode: Callable[..., Any],
        encoded: Any,
        previous: Any,
        positions: Any,
        legal: Any,
        training: bool = False,
    ) -> Any:
        values, unit = encoded
        moves = grid_rules.look_around(values, positions, math.inf)[..., 1:]
        # Ending, or an action that is due, adds nothing that could be avoided.
        to_go = ops.pad(moves, ((0, 0), (0, 0), (1, ACTION_COUNT - VIEW_SIZE)))
        viable = legal & (to_go < math.inf)
        to_go = ops.where(viable, to_go, -IMPOSSIBLE)
        best = ops.min(to_go, axis=-1, keepdims=True)
        regrets = ops.where(viable, to_go - best, math.inf)
        # Bounded and relative, so that a large map looks like a small one.
        closeness = ops.exp(-ops.stop_gradient(regrets))
        inputs = ops.concatenate([_one_hot(previous), closeness], axis=-1)
        return self.policy(regrets, decode(inputs), unit)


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
        dropout: float,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.attention = attention
        self.mask_illegal = mask_illegal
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
            ACTION_COUNT,
            units,
            keras.initializers.RandomNormal(stddev=1.0),
            dtype=policy,
        )
        if positions:
            self.reading = keras.layers.Dense(units, dtype=policy)
        self.decoder = RecurrentDecoder(units, num_layers, dtype=policy)
        self.dropout = keras.layers.Dropout(dropout, dtype=policy)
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
            view = ops.reshape(view, (batch, -1, VIEW_SIZE * units))
            inputs = inputs + self.reading(view)
        memory = {
            "memory": ops.reshape(outputs, (batch, height * width, units)),
            "memory_mask": ops.reshape(on_map, (batch, height * width)),
        }
        features = decode(inputs, **memory if self.attention else {})
        logits = self.head(self.dropout(features, training=training))
        return ops.where(legal, logits, IMPOSSIBLE) if self.mask_illegal else logits


def _one_hot(actions: Any) -> Any:
    return ops.cast(grid_rules.is_action(actions), "float32")

"""What the planner asks of its networks: a map encoder, and a decoder that reads it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import keras
from keras import ops

from kerakit.layers.recurrent_decoder import RecurrentDecoder


class PlannerNetwork(keras.layers.Layer, ABC):
    """Scores actions in two modes, with one set of weights.

    Calling it runs whole demonstrations; `start` and `step` run a search.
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

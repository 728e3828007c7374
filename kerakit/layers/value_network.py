"""The network of `Seq2SeqPlanner(encoder="value")`."""

import math
from collections.abc import Callable
from typing import Any

from keras import ops

from kerakit.layers import grid_rules
from kerakit.layers.grid_rules import ACTION_COUNT, VIEW_SIZE
from kerakit.layers.planner_network import PlannerNetwork
from kerakit.layers.recurrent_decoder import RecurrentDecoder
from kerakit.layers.value_encoder import ValueEncoder
from kerakit.layers.value_policy import IMPOSSIBLE, ValuePolicy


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
        closeness = 1 / (1 + ops.stop_gradient(regrets))
        taken = ops.cast(grid_rules.is_action(previous), "float32")
        inputs = ops.concatenate([taken, closeness], axis=-1)
        return self.policy(regrets, decode(inputs), unit)

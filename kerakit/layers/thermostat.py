"""Sets an ensemble's temperature from the rows that each member is not trained on."""

import math
from typing import Any

import keras
from keras import ops

_HOTTEST = 3.0
_PACE = 0.02


class Thermostat(keras.layers.Layer):
    """Raises the KL's weight while members are too sure of rows that are new to them.

    No one temperature suits all data: the exact ELBO underfits an intricate, clean
    function, and a cold one memorises noise. Each row is hidden from one member, whose
    answer to it shows which way to go. The ensemble still learns from every row.

    Args:
        members: The number of members.
        coldest: The first temperature, and the lowest.
    """

    def __init__(self, members: int, coldest: float, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"dtype": "float32"})
        self.members = members
        self.coldest = coldest
        self.log_temperature = self.add_weight(
            (),
            keras.initializers.Constant(math.log(coldest)),
            trainable=False,
            aggregation="mean",
            name="log_temperature",
        )
        self.built = True

    def hidden(self, row_numbers: Any, draws: int) -> Any:
        """Returns 1 where a row is hidden from a draw's member, (rows, draws)."""
        members = ops.arange(draws) % self.members
        return ops.cast(
            ops.equal(row_numbers[:, None] % self.members, members), "float32"
        )

    def adjust(self, overconfidence: Any, weights: Any) -> None:
        """Takes one step, given (rows, draws) of evidence and of weights for it."""
        excess = ops.divide_no_nan(ops.sum(overconfidence * weights), ops.sum(weights))
        moved = self.log_temperature + _PACE * ops.stop_gradient(excess)
        self.log_temperature.assign(
            ops.clip(moved, math.log(self.coldest), math.log(_HOTTEST))
        )

"""The network of `MacroQLearner`."""

import math
from typing import Any

import keras
from keras import ops

from kerakit.data.observation_codec import VIEW_RADIUS
from kerakit.layers import grid_rules
from kerakit.layers.feed_forward import FeedForward
from kerakit.layers.tour_length import TourLength
from kerakit.worlds.grid_world import ACTIONS

# Lets a lone number travel as far as it must at a network's learning rate.
_GAIN = 5.0
_BONUS_GAIN = 50.0
_FAR = 1e9
_BEARINGS = 6


class QNetwork(keras.layers.Layer):
    """Learns each choice's *delay*: how many plain steps it leaves before the finish.

    A Q-value is the discounted return of so many steps, and then a bonus. Delays add
    up along a tour and keep their meaning on a larger map, as Q-values do not. What a
    step, a cell kind and the bonus are worth is all learned.

    Calling it on encoded observations returns delays, (rows, choices); `inf` for a
    route that is not on offer.
    """

    def __init__(
        self, vocabulary_size: int, units: int, discount: float, **kwargs: Any
    ) -> None:
        super().__init__(**{"dtype": "float32"} | kwargs)
        self.vocabulary_size = vocabulary_size
        self.discount = discount
        policy = self.dtype_policy
        self.tours = TourLength(units, dtype=policy)
        self.surroundings = keras.layers.Dense(2 * units, "relu", dtype=policy)
        self.detours = FeedForward(len(ACTIONS), (2 * units,) * 2, "relu", dtype=policy)

    def build(self, input_shape: Any) -> None:
        kinds = self.vocabulary_size
        self.leg_exponents = self.add_weight((kinds,), "zeros", name="leg_exponents")
        self.link_exponents = self.add_weight((kinds,), "zeros", name="link_exponents")
        self.due_delays = self.add_weight((kinds,), "zeros", name="due_delays")
        self.step_exponent = self.add_weight((), "zeros", name="step_exponent")
        self.bonus = self.add_weight((), "zeros", name="bonus")
        self.tours.build((None, None, None))
        self.surroundings.build((None, (2 * VIEW_RADIUS + 1) ** 2 * kinds))
        size = self.surroundings.units + grid_rules.ACTION_COUNT + _BEARINGS
        self.detours.build((None, None, size))

    def call(self, inputs: dict[str, Any]) -> Any:
        view = ops.one_hot(ops.cast(inputs["view"], "int32"), self.vocabulary_size)
        underfoot = view[:, VIEW_RADIUS, VIEW_RADIUS]
        due = ops.sum(underfoot * self.due_delays, axis=-1, keepdims=True) * _GAIN
        legs = ops.sum(inputs["legs"] * ops.exp(self.leg_exponents * _GAIN), axis=-1)
        links = ops.sum(inputs["links"] * ops.exp(self.link_exponents * _GAIN), axis=-1)
        by_goal = due + legs + self.tours(links, inputs["lives_left"])  # (rows, goals)

        # A primitive action is a detour, often of nothing, on the way to some goal.
        seen = self.surroundings(ops.reshape(view, (-1, math.prod(view.shape[1:]))))
        openings = ops.cast(inputs["openings"], "int32")
        features = [
            seen[:, None] * ops.ones_like(by_goal)[..., None],
            ops.cast(grid_rules.is_action(openings), "float32"),
            _bearings(inputs["offsets"], inputs["lives_left"]),
        ]
        detours = self.detours(ops.concatenate(features, axis=-1))
        # The destination is such a goal only when it is the last.
        is_life = inputs["is_life"]
        is_destination = ops.arange(ops.shape(is_life)[1]) == 0
        is_next = is_life | (is_destination & ~ops.any(is_life, 1, keepdims=True))
        by_action = ops.where(is_next[..., None], by_goal[..., None] + detours, _FAR)
        routes = ops.where(openings > 0, by_goal, math.inf)
        return ops.concatenate([ops.min(by_action, axis=1), routes], axis=-1)

    def values(self, delays: Any) -> Any:
        """Returns the Q-value of each delay; `-inf` where it is infinite."""
        is_offered = delays < math.inf
        weight = ops.exp(ops.where(is_offered, delays, 0) * math.log(self.discount))
        costs = ops.exp(self.step_exponent) * (1 - weight) / (1 - self.discount)
        return ops.where(
            is_offered, self.bonus * _BONUS_GAIN * weight - costs, -math.inf
        )


def _bearings(offsets: Any, lives_left: Any) -> Any:
    """Says where each goal lies, in terms that stay bounded on a larger map."""
    nearness = 1 / (1 + ops.sum(ops.abs(offsets), axis=-1, keepdims=True))
    is_last = ops.cast(~ops.any(lives_left, axis=-1, keepdims=True), "float32")
    return ops.concatenate(
        [ops.sign(offsets), offsets * nearness, nearness, is_last], axis=-1
    )

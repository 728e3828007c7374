"""Turns values and a decoder's outputs into action probabilities."""

import functools
import math
from typing import Any

import keras
from keras import ops

#: Far below any real logit, yet finite, so that masked steps give no NaN.
IMPOSSIBLE = -1e9
# Below a half, so that the decoder can never prefer a move that loses ground.
_TIE_BREAK = 0.02
# Half the costs' gain: they must settle before the policy grows too sharp to feel
# the routes that disagree with them.
_SHARPNESS_GAIN = 5.0
# Any sharper, and the few routes that still inform a cost only jolt it about.
_MAX_SHARPNESS = 25.0
# The power of the careful policy's tail. An exponential one would write off every
# route that a wrong cost cannot explain, and so never mend that cost.
_TAIL = 6
_INITIAL_CARE = 3.0  # A logit: 95% of steps are taken to be careful.
_TINY = 1e-18  # Its square, which a gradient divides by, is still a float32.


@keras.saving.register_keras_serializable(package="kerakit")
class ValuePolicy(keras.layers.Layer):
    """Favours the actions with the least regret, and lets a decoder settle ties.

    The result mixes two policies. The careful one learns how sharp to be, and the
    decoder may shift each of its regrets by a fiftieth of `unit`. The careless one
    is broad, and passes no gradient to the regrets. The decoder weighs the two at
    each step, so it can write off a poor demonstration without bending the costs.

    Call arguments:
        regrets: (batch, steps, actions): how much more each action costs than the
            best one; `inf` where it is illegal.
        features: (batch, steps, features), from a decoder.
        unit: The smallest cost of a step, a scalar tensor; 1 by default.

    Returns:
        Log-probabilities, (batch, steps, actions).

    Example:

    >>> regrets = keras.ops.array([[[2.0, 0.0, float("inf")]]])
    >>> int(keras.ops.argmax(ValuePolicy()(regrets, keras.ops.ones((1, 1, 4)))))
    1
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{"dtype": "float32"} | kwargs)
        self.supports_masking = True

    def build(self, regrets_shape: Any, features_shape: Any) -> None:
        limit = math.log(_MAX_SHARPNESS) / _SHARPNESS_GAIN
        self.sharpness_exponent = self.add_weight(
            (),
            "zeros",
            constraint=lambda exponent: ops.minimum(exponent, limit),
            name="sharpness_exponent",
        )
        self.preferences = keras.layers.Dense(
            regrets_shape[-1] + 1, kernel_initializer="zeros", dtype=self.dtype_policy
        )
        self.preferences.build(features_shape)

    def call(self, regrets: Any, features: Any, unit: Any = None) -> Any:
        legal = regrets < math.inf
        regrets = ops.where(legal, regrets, 0)
        preferences = self.preferences(features)
        care = preferences[..., :1] + _INITIAL_CARE
        reach = _TIE_BREAK * (1.0 if unit is None else unit)
        shifted = regrets - reach * ops.softsign(preferences[..., 1:])
        least = ops.min(ops.where(legal, shifted, -IMPOSSIBLE), axis=-1, keepdims=True)
        gaps = ops.where(legal, shifted - least, 0)
        sharpness = ops.exp(self.sharpness_exponent * _SHARPNESS_GAIN)

        def normalised(weights: Any) -> Any:
            weights = ops.where(legal, weights, 0)
            return weights / (ops.sum(weights, axis=-1, keepdims=True) + _TINY)

        # Both tails are powers, so the mixture needs no logarithm but the last.
        closeness = 1 / (1 + gaps * (sharpness / _TAIL))
        careful = normalised(functools.reduce(ops.multiply, [closeness] * _TAIL))
        careless = normalised(1 / (1 + ops.stop_gradient(regrets)))
        mixture = ops.sigmoid(care) * careful + ops.sigmoid(-care) * careless
        return ops.where(legal, ops.log(mixture + _TINY), IMPOSSIBLE)

    def compute_output_shape(self, regrets_shape: Any) -> Any:
        return regrets_shape

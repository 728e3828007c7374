"""The penalty that keeps a table's network from fitting noise."""

from typing import Any

import keras
from keras import ops

from kerakit.layers.feed_forward import FeedForward

# In nats for each unit of weight. Reading an input costs the most, which shuts
# irrelevant columns out without starving the layers above.
_INPUT_PRICE, _HIDDEN_PRICE = 4.0, 1.2


class Lasso(keras.layers.Layer):
    """An L1 penalty that is weighed against the evidence, as a Laplace prior is.

    Args:
        strength: Multiplies the penalty.
        warm_up: The number of updates over which it first rises from 0.
    """

    def __init__(self, strength: float, warm_up: int, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"dtype": "float32"})
        self.strength = strength
        self.warm_up = warm_up
        #: How much of the default loss one nat is worth, in one row.
        self.loss_per_nat = self.add_weight(
            (), "ones", trainable=False, name="loss_per_nat"
        )
        #: One over the number of training rows, or 0 for no penalty.
        self.row_share = self.add_weight((), "zeros", trainable=False, name="row_share")
        self.warmth = self.add_weight(
            (), "zeros", trainable=False, aggregation="mean", name="warmth"
        )
        self.built = True

    def penalty(self, network: FeedForward) -> Any:
        """Returns what to add to the mean default loss of one more update."""
        prices = [_INPUT_PRICE] + [_HIDDEN_PRICE] * len(network.hidden_units)
        priced = list(zip(prices, network.stack, strict=True))
        if network.bypass is not None:
            priced.append((_INPUT_PRICE, network.bypass))
        nats = sum(price * ops.sum(ops.abs(layer.kernel)) for price, layer in priced)
        self.warmth.assign(ops.minimum(self.warmth + 1 / self.warm_up, 1.0))
        return nats * self.warmth * self.strength * self.loss_per_nat * self.row_share

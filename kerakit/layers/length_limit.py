"""The default limit on an output's length."""

from typing import Any

import keras
import numpy as np


class LengthLimit(keras.layers.Layer):
    """So many tokens for each token of the source, and so many more.

    It is held in a weight, as each `fit` may raise it, and a codec never changes.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"dtype": "float32"})
        self.rule = self.add_weight((2,), "zeros", trainable=False, name="rule")
        self.built = True

    def make_room_for(self, sources: np.ndarray, outputs: np.ndarray) -> None:
        """Raises the limit well above the lengths of some training rows."""
        growth, slack = self.terms()
        if sources.any():
            growth = max(growth, np.ceil(2 * outputs.sum() / sources.clip(1).sum()))
        excess = (outputs - growth * sources).max(initial=0)
        self.rule.assign([growth, max(slack, int(1.5 * excess) + 10)])

    def terms(self) -> tuple[int, int]:
        """Returns the tokens for each source token, and the tokens more."""
        growth, slack = map(int, self.rule.numpy())
        return growth, slack

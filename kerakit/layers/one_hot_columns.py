"""Spreads a table's category codes into one-hot features."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops


@keras.saving.register_keras_serializable(package="kerakit")
class OneHotColumns(keras.layers.Layer):
    """Replaces each column of category codes by centred one-hot features.

    Codes count from 1. Any other value is an unknown category, whose features are
    all 0: those of the average row.

    Args:
        frequencies: For each column, the share of the rows that each of its
            categories has; or `None` for a column of numbers, which passes through.

    Call arguments:
        inputs: (batch, columns).

    Returns:
        (batch, features), in the order of the columns.

    Example:

    >>> layer = OneHotColumns([None, [0.75, 0.25]])
    >>> ops.convert_to_numpy(layer(np.array([[9.0, 1.0], [9.0, 0.0]])))
    array([[ 9.  ,  0.25, -0.25],
           [ 9.  ,  0.  ,  0.  ]], dtype=float32)
    """

    def __init__(
        self, frequencies: Sequence[Sequence[float] | None], **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.autocast = False  # Half precision would confuse large codes.
        self.frequencies = [None if f is None else list(f) for f in frequencies]
        features = [
            (column, code, share, len(shares or []))
            for column, shares in enumerate(self.frequencies)
            for code, share in ([(0, 0.0)] if shares is None else enumerate(shares, 1))
        ]
        table = np.array(features, np.float32)
        sources, self._codes, self._shares, self._last_codes = table.T
        #: The column that each feature comes from.
        self.sources = sources.astype(np.int32)

    def call(self, inputs: Any) -> Any:
        if self._codes.any():
            values = ops.take(ops.cast(inputs, "float32"), self.sources, axis=-1)
            marks = ops.cast(ops.equal(values, self._codes), "float32")
            known = (values >= 1) & ops.less_equal(values, self._last_codes)
            centred = ops.where(known, ops.subtract(marks, self._shares), 0.0)
            inputs = ops.where(self._codes > 0, centred, values)
        return ops.cast(inputs, self.compute_dtype)

    def compute_output_shape(self, input_shape: Any) -> Any:
        return *input_shape[:-1], len(self.sources)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"frequencies": self.frequencies}

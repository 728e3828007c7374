"""Sines and cosines of a row's features."""

from typing import Any

import keras
import numpy as np
from keras import ops

from kerakit.arguments import check_integer, check_number

# A small change of frequency moves a far phase a long way, so they learn slowly.
_PACE = 0.3


@keras.saving.register_keras_serializable(package="kerakit")
class FourierFeatures(keras.layers.Layer):
    """Sines and cosines of the inputs, at learned frequencies.

    Given them, a dense network learns quick changes as readily as slow ones.

    Args:
        waves: The number of frequencies.
        scale: The standard deviation of the first frequencies, in radians.

    Call arguments:
        inputs: (batch, ..., features).

    Returns:
        (batch, ..., 2 * waves): the sines, and then the cosines.

    Example:

    >>> tuple(FourierFeatures(8, scale=10.0)(ops.ones((4, 1))).shape)
    (4, 16)
    """

    def __init__(self, waves: int = 32, scale: float = 1.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.supports_masking = True
        self.waves = check_integer("waves", waves)
        self.scale = check_number("scale", scale)

    def build(self, input_shape: Any) -> None:
        self.kernel = self.add_weight(
            (input_shape[-1], self.waves),
            keras.initializers.RandomNormal(stddev=self.scale / _PACE),
            name="kernel",
        )
        self.amplitudes = self.add_weight(
            (self.waves,), "ones", trainable=False, name="amplitudes"
        )

    def call(self, inputs: Any) -> Any:
        angles = ops.matmul(inputs, self.kernel) * _PACE
        waves = [f(angles) * self.amplitudes for f in (ops.sin, ops.cos)]
        return ops.concatenate(waves, axis=-1)

    def get_frequencies(self) -> np.ndarray:
        """Returns radians for each unit of each feature, (features, waves)."""
        return self.kernel.numpy() * _PACE

    def set_waves(self, frequencies: np.ndarray, amplitudes: np.ndarray) -> None:
        """Sets the frequencies, (features, waves), and the amplitudes, (waves,)."""
        self.set_weights([frequencies / _PACE, amplitudes])

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"waves": self.waves, "scale": self.scale}

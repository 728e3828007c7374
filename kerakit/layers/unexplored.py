"""Random functions that are 0 at the training rows, and free away from them."""

from typing import Any

import keras
import numpy as np
from keras import ops
from scipy import special

from kerakit.arguments import resolve_seed

FEATURES = 128
_FREEDOM = 2
_LENGTH_SCALE = 2 / 3
# How far from 0 a function may be at a training row, as a share of its amplitude.
_SLACK = 0.005


class Unexplored(keras.layers.Layer):
    """A Gaussian process with a Matérn kernel, conditioned to vanish on the data.

    Networks that agree on both sides of a gap tend to agree across it, for no good
    reason. Added to their draws, this leaves them alone where there is data, and
    restores the doubt elsewhere. Kristiadi, Hein and Hennig (2021) do likewise.

    Args:
        amplitude: The standard deviation far from the data, in a table of one
            column. It falls with more columns, where every new row is far away.
    """

    def __init__(self, amplitude: float, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"dtype": "float32"})
        self.amplitude = amplitude

    def build(self, input_shape: Any) -> None:
        rng = np.random.default_rng(resolve_seed(None))
        width, count = input_shape[-1], FEATURES // 2
        directions = rng.normal(size=(width, count))
        directions /= np.linalg.norm(directions, axis=0)
        # A Matérn kernel's spectrum is Student's t. The lengths are its quantiles, as
        # a random sample may lack the high ones that keep a gap free.
        ratios = special.fdtri(width, _FREEDOM, (np.arange(count) + 0.5) / count)
        frequencies = directions * np.sqrt(width * ratios) / _LENGTH_SCALE
        self.frequencies = self.add_weight(
            frequencies.shape, "zeros", trainable=False, name="frequencies"
        )
        self.frequencies.assign(frequencies)
        self.prior_stddev = self.add_weight((), "ones", trainable=False, name="stddev")
        #: A square root of the covariance of the features' weights.
        self.root = self.add_weight(
            (FEATURES, FEATURES), "identity", trainable=False, name="root"
        )

    def call(self, inputs: Any) -> Any:
        angles = ops.matmul(inputs, self.frequencies)
        waves = ops.concatenate([ops.sin(angles), ops.cos(angles)], axis=-1)
        return waves * (self.prior_stddev * (2 / FEATURES) ** 0.5)

    def suit(self, variances: np.ndarray) -> None:
        """Sets the kernel's length scale and height from the inputs' variances."""
        columns = max(variances.sum(), 1e-6)
        scales = (variances[:, None] > 0) / np.sqrt(columns)
        self.frequencies.assign(self.frequencies.numpy() * scales)
        self.prior_stddev.assign(self.amplitude / max(int((variances > 0).sum()), 1))

    def pin(self, inputs: np.ndarray) -> None:
        """Conditions the process to be 0 at these rows, as well as at earlier ones."""
        angles = inputs.astype(float) @ self.frequencies.numpy()
        waves = np.hstack([np.sin(angles), np.cos(angles)]) * (2 / FEATURES) ** 0.5
        root = self.root.numpy().astype(float)
        evidence, basis = np.linalg.eigh(root.T @ waves.T @ waves @ root / _SLACK**2)
        self.root.assign(
            root @ (basis / np.sqrt(1 + np.maximum(evidence, 0))) @ basis.T
        )

"""A dense network for fitting curves."""

from collections.abc import Sequence
from typing import Any

import keras

from kerakit.arguments import check_integer
from kerakit.models.lasso_model import LassoModel
from kerakit.models.regressor import DEFAULT_WAVES, Regressor


@keras.saving.register_keras_serializable(package="kerakit")
class CurveRegressor(LassoModel, Regressor):
    """Fits numbers to a table, with a dense network whose output is linear.

    `x` is a list, an array or a DataFrame, and `y` has one number for each row, or
    several. Both are scaled for you. The default loss is the mean squared error of
    the scaled targets; a loss or a metric that you pass to `compile` sees the
    original units.

    By default the network suits itself to its first data: it is given sines and
    cosines at the frequencies that the data shows, and a penalty that follows the
    noise. If you give `hidden_units`, you get that plain network, with only such
    `waves` and `sparsity` as you ask for.

    `model(x)` takes `model.encode(x)` and returns the scaled targets, (rows,
    outputs).

    Args:
        hidden_units: The size of each hidden layer; by default (64, 64).
        activation: Their activation: SiLU, or GELU if you give `hidden_units`.
        seed: Makes training repeatable.
        waves: The number of sine and cosine pairs; by default 32.
        sparsity: Multiplies the L1 penalty; by default 1. More gives a smoother
            curve, and 0 leaves out the penalty and its linear shortcut.

    Example:

    >>> import numpy as np
    >>> x = np.linspace(0, 1, 50)
    >>> curve = CurveRegressor(seed=0)
    >>> history = curve.fit(x, 100 + 10 * x**2, verbose=0)
    >>> curve.predict([0.0, 1.0]).round()
    array([100., 110.])
    """

    def __init__(
        self,
        hidden_units: Sequence[int] | None = None,
        activation: Any = "auto",
        seed: int | None = None,
        waves: int | None = None,
        sparsity: float | None = None,
        **kwargs: Any,
    ) -> None:
        adaptive = hidden_units is None
        if activation == "auto":
            activation = "silu" if adaptive else "gelu"
        super().__init__(
            (64, 64) if hidden_units is None else hidden_units,
            activation,
            float(adaptive) if sparsity is None else sparsity,
            seed,
            **kwargs,
        )
        if waves is None:
            waves = DEFAULT_WAVES if adaptive else 0
        self.waves = check_integer("waves", waves, minimum=0)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"waves": self.waves}

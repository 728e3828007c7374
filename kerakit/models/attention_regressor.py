"""A regressor that says which columns it used."""

import keras

from kerakit.models.attention_model import AttentionModel
from kerakit.models.regressor import DEFAULT_WAVES, Regressor


@keras.saving.register_keras_serializable(package="kerakit")
class AttentionRegressor(AttentionModel, Regressor):
    """Predicts numbers from a table, and gives each column's weight in each row.

    `x` is a list, an array or a DataFrame, and `y` has one number for each row, or
    several. The default loss is the mean squared error of the scaled targets; a loss
    or a metric that you pass to `compile` sees the original units.

    `model(x)` takes `model.encode(x)` and returns the scaled targets, (rows,
    outputs).

    Args:
        hidden_units: The size of each hidden layer after the gate.
        activation: The activation of those layers.
        seed: Makes training repeatable.
        gate: `"faithful"` trains the gate to give each column its share of how much
            the answer would change if that column did. `"plain"` multiplies a
            softmax gate into the input and trains it on the loss, so its weights may
            mislead.
        sparsity: Multiplies the L1 penalty, which follows the amount of data. More
            uses fewer columns, and 0 leaves out the penalty and its linear shortcut.

    Example:

    >>> import numpy as np
    >>> x = np.random.default_rng(0).normal(size=(200, 4))
    >>> model = AttentionRegressor(seed=0)
    >>> history = model.fit(x, 3 * x[:, 1] + x[:, 3], verbose=0)
    >>> model.importance(x, 3 * x[:, 1] + x[:, 3]).index[:2].tolist()
    [1, 3]
    """

    @property
    def waves(self) -> int:  # type: ignore[override]
        """Waves go round the gate, and need the lasso to prune them."""
        return DEFAULT_WAVES if self.gate == "faithful" and self.sparsity else 0

"""Metrics for sequence models, and scores of a `Predictive` on unseen targets."""

from typing import Any

import keras
import numpy as np
from keras import ops

from kerakit.arguments import check_number
from kerakit.data.spans import span_f1
from kerakit.losses import real_steps
from kerakit.predictive import Predictive, check_predictive

__all__ = [
    "Perplexity",
    "TokenAccuracy",
    "calibration_error",
    "coverage",
    "crps",
    "span_f1",
]

#: The levels of the intervals that `calibration_error` looks at.
LEVELS = np.linspace(0.05, 0.95, 19)


class UnsavedMean(keras.metrics.Mean):
    """A model's running mean. To save it, every worker would have to take part."""

    def save_own_variables(self, store: Any) -> None:
        """A running mean is no part of a model."""

    load_own_variables = save_own_variables


class _OverRealSteps(keras.metrics.MeanMetricWrapper):
    """Skips the steps that `SequenceLoss` takes for padding."""

    def update_state(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> Any:
        y_true, weights = real_steps(y_true, sample_weight, self.dtype)
        # Keras takes the mean over each row's steps, so short rows would count more.
        weights = weights * ops.cast(ops.shape(y_true)[1], self.dtype)
        return super().update_state(y_true, ops.convert_to_tensor(y_pred), weights)

    def get_config(self) -> dict[str, Any]:
        return {"name": self.name, "dtype": self.dtype}


@keras.saving.register_keras_serializable(package="kerakit")
class TokenAccuracy(_OverRealSteps, keras.metrics.SparseCategoricalAccuracy):
    """The share of real steps at which the right token has the highest logit.

    It takes ids, (rows, steps), and logits, (rows, steps, ids). Id -1 is padding.

    >>> float(TokenAccuracy()([[1, 1, -1]], [[[0.0, 9.0], [9.0, 0.0], [9.0, 0.0]]]))
    0.5
    """

    def __init__(self, name: str = "token_accuracy", dtype: Any = None) -> None:
        super().__init__(name=name, dtype=dtype)


@keras.saving.register_keras_serializable(package="kerakit")
class Perplexity(_OverRealSteps, keras.metrics.SparseCategoricalCrossentropy):
    """The exponential of the mean cross-entropy of logits, over all real steps.

    It takes what `TokenAccuracy` does.

    >>> round(float(Perplexity()([[2, -1]], [[[0.0, 0.0, 0.0], [9.0, 0.0, 0.0]]])), 3)
    3.0
    """

    def __init__(self, name: str = "perplexity", dtype: Any = None) -> None:
        super().__init__(name=name, dtype=dtype, from_logits=True)

    def result(self) -> Any:
        return ops.exp(super().result())


def coverage(predictive: Predictive, y: Any, level: float = 0.9) -> float:
    """Returns the share of targets in their central `level` interval.

    >>> p = Predictive(means=np.zeros((1, 4)), scales=1.0)
    >>> coverage(p, [0.0, 1.0, -1.5, 3.0], level=0.9)
    0.75
    """
    return float(coverages(predictive, y, [check_number("level", level, below=1)])[0])


def coverages(predictive: Predictive, y: Any, levels: Any = LEVELS) -> np.ndarray:
    """Returns `coverage` at each of several levels."""
    smallest_levels = _checked(np.abs(2 * check_predictive(predictive).cdf(y) - 1))
    return np.array([np.mean(smallest_levels <= level) for level in levels])


def calibration_error(predictive: Predictive, y: Any) -> float:
    """Returns the mean gap between level and coverage, from 5% to 95%. 0 is best."""
    return float(np.abs(coverages(predictive, y) - LEVELS).mean())


def crps(predictive: Predictive, y: Any) -> float:
    """Returns the mean continuous ranked probability score. Lower is better.

    It is in the targets' units, and is the absolute error if there is no spread.
    """
    return float(_checked(check_predictive(predictive).crps(y)).mean())


def _checked(scores: np.ndarray) -> np.ndarray:
    blank = np.argwhere(np.isnan(scores))
    if len(blank) or not scores.size:
        received = f"a blank in row {blank[0, 0]}" if len(blank) else "no rows"
        raise ValueError(f"`y` must have a number in each row. Received: {received}")
    return scores

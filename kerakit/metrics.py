"""Scores of a `Predictive` against targets that it has not seen."""

from typing import Any

import numpy as np

from kerakit.arguments import check_number
from kerakit.predictive import Predictive, check_predictive

#: The levels of the intervals that `calibration_error` looks at.
LEVELS = np.linspace(0.05, 0.95, 19)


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

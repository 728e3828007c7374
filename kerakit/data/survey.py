"""Measures how noisy a table's targets are and how quickly they vary.

A network learns slow trends long before quick ones, and cannot tell from its loss
when it has begun to fit noise. These measures set its first frequencies and its
penalty; they make no prediction themselves.
"""

from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

#: The most rows that are searched for waves, and that a kernel is fitted to.
WAVE_ROWS, KERNEL_ROWS = 8192, 400
_NOISE_TO_SIGNAL = 10 ** np.arange(-7, 3, 0.25)[:, None]
_MAX_SEARCHED_COLUMNS = 32
# With fewer cycles than this in the data, a wave is only a trend.
_MIN_CYCLES = 4
_STEPS_PER_CYCLE = 8
# A stray's error is this many times the 80th percentile: about 6 SD of normal noise.
_STRAY_SIZE, _STRAY_ROUNDS = 5, 2
# If the errors are under this share of the variance, strays may be the tip of a peak.
_SLIGHT = 0.4
# There is detail if neighbours leave less than this share of the kernel's noise.
_DETAIL_SHARE, _FINER = 0.7, 6
_TINY = 1e-30


class Smoothness(NamedTuple):
    """The Gaussian process that explains some targets best."""

    deviance: float  #: Minus twice its log evidence, up to a constant.
    length_scale: float
    noise_variance: float
    strays: np.ndarray  #: The rows that lie far from what the others predict.


class Wave(NamedTuple):
    """A sinusoid in the targets, along one feature."""

    feature: int
    frequency: float  #: In radians for each unit of the feature.


def measure_smoothness(x: np.ndarray, y: np.ndarray) -> Smoothness:
    """Tries Gaussian kernels and noise levels on the first rows of shuffled data.

    Args:
        x: Scaled features, (rows, features).
        y: Scaled targets, (rows, outputs).
    """
    x, y = x[:KERNEL_ROWS].astype(float), y[:KERNEL_ROWS].astype(float)
    norms = np.square(x).sum(axis=1)
    squares = np.maximum(norms + norms[:, None] - 2 * x @ x.T, 0)
    nearest = np.where(squares > 1e-12, squares, np.inf).min(axis=1)
    # A kernel that reaches no neighbour would pass noise off as signal.
    shortest = 0.7 * np.sqrt(np.median(nearest))
    longest = 4 * np.sqrt(max(norms.mean(), 1))
    scales = [longest] + [s for s in longest / 2 ** np.arange(1, 12) if s > shortest]
    fits = [_fit_kernel(np.exp(-squares / (2 * scale**2)), y) for scale in scales]
    deviances, noises, errors = map(np.array, zip(*fits, strict=True))
    totals = deviances.min(axis=1).sum(axis=1)
    # Few rows leave the noise in doubt, and too little does more harm than too much.
    plausible = deviances < deviances.min(axis=(0, 1)) + 1
    noise = np.where(plausible, noises, 0).max(axis=(0, 1)).mean()
    best = totals.argmin()
    # Among many columns all rows are far apart, and any kernel can pass for noise.
    columns = max(x.var(axis=0).sum(), 1)
    noise = max(noise, np.square(errors[best]).mean() * (1 - 1 / columns) ** 4)
    sizes = np.abs(errors[best] - np.median(errors[best], axis=0))
    far = sizes > _STRAY_SIZE * np.quantile(sizes, 0.8, axis=0)
    strays = (far & (np.square(sizes).mean(axis=0) > _SLIGHT * y.var(axis=0))).any(
        axis=1
    )
    return Smoothness(totals[best], scales[best], noise, np.flatnonzero(strays))


def survey(x: np.ndarray, y: np.ndarray, limit: int) -> tuple[list[Wave], Smoothness]:
    """As `find_waves`, but a few gross outliers do not pass for noise in every row."""
    from threadpoolctl import threadpool_limits

    # On a busy machine, threads that wait for each other make this 100 times slower.
    with threadpool_limits(1, "blas"):
        waves, smoothness = find_waves(x, y, limit)
        for _ in range(_STRAY_ROUNDS):
            if not len(smoothness.strays):
                break
            x, y = (np.delete(part, smoothness.strays, axis=0) for part in (x, y))
            waves, smoothness = find_waves(x, y, limit)
    return waves, smoothness


def detail_scale(x: np.ndarray, y: np.ndarray, smoothness: Smoothness) -> float | None:
    """Returns the length scale of any detail that the kernel's few rows took for noise.

    It shows in nearest neighbours, whose targets agree better than noise allows.
    """
    if len(x) < 4 * KERNEL_ROWS:
        return None
    x, probes = x.astype(float), 2 * KERNEL_ROWS
    norms = np.square(x).sum(axis=1)
    squares = norms[:probes, None] + norms - 2 * x[:probes] @ x.T
    squares[squares < 1e-9] = np.inf  # A row that is there twice shows nothing.
    noise = np.square(y[:probes] - y[squares.argmin(axis=1)]).mean() / 2
    spacing = np.sqrt(np.median(squares.min(axis=1)))
    scale = max(smoothness.length_scale / _FINER, spacing * _FINER)
    is_real = noise < _DETAIL_SHARE * smoothness.noise_variance
    return scale if is_real and scale < smoothness.length_scale else None


def find_waves(
    x: np.ndarray, y: np.ndarray, limit: int
) -> tuple[list[Wave], Smoothness]:
    """Returns up to `limit` waves, and the smoothness of what they leave.

    Args:
        x: Scaled features, (rows, features), shuffled.
        y: Scaled targets, (rows, outputs).
        limit: The most waves to return.
    """
    without = measure_smoothness(x, y)
    waves, rest = _pursue_waves(x, y.astype(float), limit)
    if waves:
        # Any bump has a spectrum, so waves must beat a smooth curve by their price.
        beside = measure_smoothness(x, rest)
        price = len(waves) * (1 + 2 * y.shape[1]) * np.log(min(len(y), KERNEL_ROWS))
        if beside.deviance + price < without.deviance:
            return waves, beside
    return [], without


def _fit_kernel(kernel: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, ...]:
    """Returns deviances and noise variances, (level, output), and the rows' errors.

    Those are at the best level, with each row predicted from the others.
    """
    eigenvalues, basis = np.linalg.eigh(kernel)
    variances = np.maximum(eigenvalues, 0) + _NOISE_TO_SIGNAL  # (level, row)
    projected = basis.T @ y
    signals = (1 / variances) @ np.square(projected) / len(y)
    volumes = np.log(variances).sum(axis=1, keepdims=True)
    deviances = len(y) * np.log(signals + _TINY) + volumes
    precisions = 1 / variances[deviances.argmin(axis=0)].T
    errors = basis @ (projected * precisions) / (np.square(basis) @ precisions)
    return deviances, signals * _NOISE_TO_SIGNAL, errors


def _pursue_waves(
    x: np.ndarray, y: np.ndarray, limit: int
) -> tuple[list[Wave], np.ndarray]:
    """Takes the periodogram's peaks in turn, while they stand out from the noise."""
    rows = len(x)
    cycles = (np.count_nonzero(np.diff(np.sort(x, axis=0), axis=0), axis=0) + 1) // 2
    searched = np.flatnonzero(cycles > _MIN_CYCLES)[:_MAX_SEARCHED_COLUMNS]
    if not limit or rows < 8 + 4 * len(searched) or not len(searched):
        return [], y
    x = x[:, searched].astype(float)
    spans = np.ptp(x, axis=0)
    places = ((x - x.min(axis=0)) / spans).T  # (column, row), from 0 to 1
    degree = min(5, 1 + rows // (10 * len(searched)))
    trends = [legendre.legvander(2 * place - 1, degree)[:, 1:] for place in places]
    known = np.column_stack([np.ones(rows), *trends])
    trend_count = known.shape[1]

    waves: list[Wave] = []
    weights = np.linalg.lstsq(known, y)[0]
    while len(waves) < limit:
        errors = y - known @ weights
        peaks = map(_highest_peak, places, [errors] * len(places), cycles[searched])
        (_, count), column = max((peak, column) for column, peak in enumerate(peaks))
        angles = 2 * np.pi * count * places[column]
        trial = np.column_stack([known, np.sin(angles), np.cos(angles)])
        trial_weights = np.linalg.lstsq(trial, y)[0]
        before, after = (
            np.square(e).sum() + 1e-9 * rows
            for e in (errors, y - trial @ trial_weights)
        )
        log_odds = (rows - trial.shape[1]) / 2 * np.log(before / after)
        if log_odds < np.log(rows * len(searched)) + 8:  # One false alarm in 3,000.
            break
        known, weights = trial, trial_weights
        waves.append(Wave(int(searched[column]), 2 * np.pi * count / spans[column]))
    return waves, y - known[:, trend_count:] @ weights[trend_count:]


def _highest_peak(
    places: np.ndarray, errors: np.ndarray, max_cycles: int
) -> tuple[float, float]:
    """Returns the power of the strongest wave, and its cycles from place 0 to 1."""
    bins = 2 ** int(np.ceil(np.log2(4 * max_cycles)))
    cells = np.rint(places * bins).astype(int)
    binned = [np.bincount(cells, output) for output in errors.T]
    power = np.square(np.abs(np.fft.rfft(binned, bins * _STEPS_PER_CYCLE))).sum(axis=0)
    first = _MIN_CYCLES * _STEPS_PER_CYCLE
    step = first + np.argmax(power[first : max_cycles * _STEPS_PER_CYCLE])
    return power[step], step / _STEPS_PER_CYCLE

"""What a Bayesian regressor believes about new targets."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from kerakit.arguments import check_integer, check_number, resolve_seed
from kerakit.data.table import Table

_CELLS_AT_A_TIME = 2**18
_ROOT_TWO_PI = np.sqrt(2 * np.pi)


class Predictive:
    """For each target, an equal mixture of normals: one for each drawn function.

    Every result is a float64 array shaped like `y`, in its units. With several
    outputs, each is described alone.

    Args:
        means: The functions' values, (draws, rows) or (draws, rows, outputs).
        scales: The noise's standard deviation around each.
        offset: Is added to the means; a number or (outputs,).
        unit: Multiplies the means, before that, and the scales. With these two, the
            large arrays can stay in float32 and lose no digits.
        names: The outputs' names, by which a DataFrame of targets is matched.

    Example:

    >>> p = Predictive(means=[[-3.0], [3.0]], scales=[[4.0], [4.0]])
    >>> p.epistemic_stddev(), p.aleatoric_stddev(), p.stddev(), p.cdf([0.0])
    (array([3.]), array([4.]), array([5.]), array([0.5]))
    """

    def __init__(
        self,
        means: Any,
        scales: Any,
        offset: Any = 0.0,
        unit: Any = 1.0,
        names: list[str] | None = None,
    ) -> None:
        self._means, self._scales = np.broadcast_arrays(means, scales)
        if self._means.ndim not in (2, 3) or not len(self._means):
            raise ValueError(
                "`means` must be (draws, rows) or (draws, rows, outputs). "
                f"Received: means.shape={self._means.shape}"
            )
        if not np.min(scales, initial=1) > 0:
            raise ValueError(f"`scales` must be positive. Received: {np.min(scales)}")
        self._offset, self._unit = np.asarray(offset, float), np.asarray(unit, float)
        self.names = names
        #: The shape of `y`.
        self.shape = self._means.shape[1:]

    def mean(self) -> np.ndarray:
        """Returns the expected target, which is what `predict` gives."""
        return self._restore(self._means.mean(axis=0, dtype=float))

    def stddev(self) -> np.ndarray:
        """Returns the standard deviation of the target: both of its parts."""
        return np.hypot(self.epistemic_stddev(), self.aleatoric_stddev())

    def epistemic_stddev(self) -> np.ndarray:
        """Returns the model's doubt about the function, which data would lessen."""
        return self._map(lambda means, _: means.std(axis=0)) * self._unit

    def aleatoric_stddev(self) -> np.ndarray:
        """Returns the noise around the function."""
        variances = self._map(lambda _, scales: np.square(scales).mean(axis=0))
        return np.sqrt(variances) * self._unit

    def log_prob(self, y: Any) -> np.ndarray:
        """Returns the log density of each target."""

        def log_density(means: Any, scales: Any, y: Any) -> np.ndarray:
            terms = -np.square((y - means) / scales) / 2 - np.log(scales)
            return special.logsumexp(terms, axis=0) - np.log(len(means) * _ROOT_TWO_PI)

        return self._map(log_density, y) - np.log(self._unit)

    def cdf(self, y: Any) -> np.ndarray:
        """Returns the probability of a target below each `y`."""
        return self._map(lambda m, s, y: special.ndtr((y - m) / s).mean(axis=0), y)

    def quantile(self, probability: float) -> np.ndarray:
        """Returns the value that a target falls below with this probability."""
        probability = _check_probability("probability", probability)
        return self._restore(self._map(lambda m, s: _quantile(m, s, probability)))

    def interval(self, level: float = 0.9) -> tuple[np.ndarray, np.ndarray]:
        """Returns `(low, high)`: the central range that holds `level` of targets."""
        tail = (1 - _check_probability("level", level)) / 2
        return self.quantile(tail), self.quantile(1 - tail)

    def crps(self, y: Any) -> np.ndarray:
        """Returns each target's continuous ranked probability score, in closed form."""

        def score(means: Any, scales: Any, y: Any) -> np.ndarray:
            between = sum(
                _mean_distance(means - mean, np.hypot(scales, scale)).mean(axis=0)
                for mean, scale in zip(means, scales, strict=True)
            )
            return _mean_distance(y - means, scales).mean(axis=0) - between / 2 / len(
                means
            )

        return self._map(score, y) * self._unit

    def sample(self, count: int = 1, seed: int | None = None) -> np.ndarray:
        """Returns possible targets, (count, rows, ...), with each row drawn alone."""
        rng = np.random.default_rng(resolve_seed(seed))
        rows = self.shape[0]
        picks = rng.integers(
            len(self._means), size=(check_integer("count", count), rows)
        )
        means, scales = (
            part[picks, range(rows)] for part in (self._means, self._scales)
        )
        return self._restore(rng.normal(means, scales))

    def to_tfp(self) -> Any:
        """Returns the same distribution from TensorFlow Probability, in float64.

        It is a `MixtureSameFamily` whose batch shape is that of `y`.
        """
        from tensorflow_probability import distributions

        means, scales = self._restore(self._means), self._scales * self._unit
        return distributions.MixtureSameFamily(
            distributions.Categorical(logits=np.zeros(len(means))),
            distributions.Normal(np.moveaxis(means, 0, -1), np.moveaxis(scales, 0, -1)),
        )

    def _restore(self, scaled: np.ndarray) -> np.ndarray:
        return scaled.astype(float) * self._unit + self._offset

    def _map(self, function: Callable[..., np.ndarray], *targets: Any) -> np.ndarray:
        """Applies `function(means, scales, *scaled targets)` to rows in chunks."""
        targets = tuple((self._read(y) - self._offset) / self._unit for y in targets)
        results = np.empty(self.shape)
        step = (
            max(_CELLS_AT_A_TIME // self._means[:, :1].size, 1) if results.size else 1
        )
        for start in range(0, len(results), step):
            rows = slice(start, start + step)
            parts = (
                part[:, rows].astype(float) for part in (self._means, self._scales)
            )
            results[rows] = function(*parts, *(y[rows] for y in targets))
        return results

    def _read(self, y: Any) -> np.ndarray:
        if self.names and hasattr(y, "columns"):
            table = Table.of(y, "y").matched(self.names, len(self.names), "y")
            y = np.column_stack(table.columns)
        values = np.asarray(y, float) if np.ndim(y) else np.full(self.shape, float(y))
        if self.shape not in (values.shape, (*values.shape, 1), values.shape[:-1]) or (
            values.size != np.prod(self.shape)
        ):
            raise ValueError(
                f"`y` must have a target for each prediction, {self.shape}. "
                f"Received: y.shape={values.shape}"
            )
        return values.reshape(self.shape)


def check_predictive(predictive: Any) -> Predictive:
    """Returns `predictive`, if it is one."""
    if not isinstance(predictive, Predictive):
        raise TypeError(
            "`predictive` must be what `predict_distribution` returns. "
            f"Received: predictive of type {type(predictive).__name__}"
        )
    return predictive


def _check_probability(name: str, value: Any) -> float:
    if not check_number(name, value, below=1):
        raise ValueError(f"`{name}` must be above 0. Received: {name}={value!r}")
    return float(value)


def _mean_distance(means: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """Returns the expected absolute value of normal variables."""
    z = means / scales
    return 2 * scales * np.exp(-z * z / 2) / _ROOT_TWO_PI + means * special.erf(
        z / 2**0.5
    )


def _quantile(means: np.ndarray, scales: np.ndarray, probability: float) -> np.ndarray:
    """Solves for a mixture's quantile, which lies among those of its parts."""
    from scipy.optimize import elementwise

    shape = means.shape[1:]
    means, scales = (part.reshape(len(part), -1).T.copy() for part in (means, scales))
    target = special.ndtri(probability)

    def excess(value: np.ndarray, cells: np.ndarray) -> np.ndarray:
        cells = cells.astype(int)
        shares = special.ndtr((value[:, None] - means[cells]) / scales[cells]).mean(
            axis=1
        )
        # On this scale the function is nearly a line, and is solved in a few steps.
        return special.ndtri(shares).clip(-40, 40) - target

    own, margin = means + target * scales, scales.min(axis=1) / 100
    bracket = own.min(axis=1) - margin, own.max(axis=1) + margin
    root = elementwise.find_root(
        excess, bracket, args=(np.arange(len(means)),), tolerances={"fatol": 1e-9}
    )
    return root.x.reshape(shape)

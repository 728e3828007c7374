"""Draws functions from a Bayesian model while it trains."""

from typing import TYPE_CHECKING, Any

import numpy as np

from kerakit import plots, probing
from kerakit.arguments import check_integer
from kerakit.callbacks.frame import Panel
from kerakit.callbacks.plot import FilePath, Plot
from kerakit.callbacks.predicted_means import predicted_means
from kerakit.function_draws import sample_functions
from kerakit.plots.uncertainty import one_column

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_POINTS = 300
_MARGIN = 1 / 3


class PosteriorPlot(Plot):
    """Draws functions from the posterior through the data.

    It works on a `BayesianRegressor`, or on your own model with `DenseVariational`
    layers, that has one input and one target. Where a model puts out a mean and a
    scale for `GaussianNLL()`, the mean is drawn.

    Args:
        x: One column of numbers or dates.
        y: Its targets, to draw as points. Of more than 2,000, a sample is drawn.
        filepath: As for `Plot`.
        every: As for `Plot`.
        count: The number of functions. They reach a third beyond each end of `x`.
        log_dir: As for `Plot`.

    Example:

    >>> callback = PosteriorPlot([0, 1, 2], [0, 1, 4], filepath="posterior.png")
    """

    def __init__(
        self,
        x: Any,
        y: Any,
        filepath: FilePath = "posterior.png",
        every: int | None = None,
        count: int = 10,
        log_dir: FilePath = None,
    ) -> None:
        super().__init__([], filepath, every, log_dir)
        self.count = check_integer("count", count)
        places = one_column(x, "x").columns[0]
        one_column(y, "y")
        self.data = probing.sample_examples(x, y)
        first, last = np.nanmin(places), np.nanmax(places)
        shares = np.linspace(-_MARGIN, 1 + _MARGIN, _POINTS)
        self._grid = first + (last - first) * shares

    def _panels(self) -> list[Panel]:
        return [Panel("posterior", self._draw, (5.6, 4.2))]

    def _draw(self, ax: "Axes") -> None:
        # With one seed, each curve can be followed from picture to picture.
        draws = sample_functions(self.model, self._grid, self.count, seed=0)
        if draws.shape[2:] == (2,):
            draws = predicted_means(self.model, draws)
        plots.functions(self._grid, draws, ax, self.data)

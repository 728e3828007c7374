"""Draws functions from a Bayesian model while it trains."""

import os
from typing import TYPE_CHECKING, Any

import numpy as np

from kerakit import plots
from kerakit.arguments import check_integer
from kerakit.callbacks.picture import Picture
from kerakit.data.columns import read_table
from kerakit.function_draws import sample_functions

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_POINTS = 300
_MARGIN = 1 / 3


class PosteriorPlot(Picture):
    """Draws functions from the posterior through the data, before, during and after.

    It works on a `BayesianRegressor`, or on your own model with `DenseVariational`
    layers, that has one input and one output. Training is the same without it.

    Args:
        x: One column of numbers or dates.
        y: Its targets, to draw as points.
        filepath: A `.png`, `.svg` or `.pdf` file, replaced whole by each drawing.
            Put `{epoch}` in it to keep every drawing. Folders are made as needed.
        every: The number of epochs between drawings. By default they are spaced
            so as to take about a tenth of the time.
        count: The number of functions. They reach a third beyond each end of `x`.

    Example:

    >>> callback = PosteriorPlot([0, 1, 2], [0, 1, 4], filepath="posterior.png")
    """

    def __init__(
        self,
        x: Any,
        y: Any,
        filepath: str | os.PathLike[str] = "posterior.png",
        every: int | None = None,
        count: int = 10,
    ) -> None:
        super().__init__(filepath, every)
        self.data, self.count = (x, y), check_integer("count", count)
        places = read_table(x, "x").columns[0]
        first, last = np.nanmin(places), np.nanmax(places)
        shares = np.linspace(-_MARGIN, 1 + _MARGIN, _POINTS)
        self._grid = first + (last - first) * shares

    def draw(self, figure: "Figure") -> None:
        # With one seed, each curve can be followed from picture to picture.
        draws = sample_functions(self.model, self._grid, self.count, seed=0)
        plots.functions(self._grid, draws, figure.subplots(), self.data)

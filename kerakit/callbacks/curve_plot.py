"""Draws a regression's fit while it trains."""

import functools
from typing import TYPE_CHECKING, Any

import keras
import numpy as np

from kerakit import plots, probing
from kerakit.callbacks.frame import Panel
from kerakit.callbacks.plot import FilePath, Plot

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ROWS_OF_ONE_COLUMN = 2048


class CurvePlot(Plot):
    """Draws the model's curve through the data, with the residuals beneath.

    Where `x` is not one column, it draws the targets against the predictions.

    Args:
        x: Inputs, as `predict` takes them. Of more than 2,000 rows, a sample is drawn.
        y: Their targets: up to six columns of numbers.
        filepath: As for `Plot`.
        every: As for `Plot`.
        log_dir: As for `Plot`.

    Example:

    >>> callback = CurvePlot([0, 1, 2], [0, 1, 4], filepath="fit.gif")
    """

    def __init__(
        self,
        x: Any,
        y: Any,
        filepath: FilePath = "curve.png",
        every: int | None = None,
        log_dir: FilePath = None,
    ) -> None:
        super().__init__([], filepath, every, log_dir)
        probing.count_rows(y, "y")
        self.x, self.y = probing.sample_examples(x, y)

    def _panels(self) -> list[Panel]:
        return [Panel("curve", self._draw, (5.6, 4.2))]

    def _draw(self, ax: "Axes") -> None:
        if not probing.is_several(self.x) and np.shape(self.x)[1:] in ((), (1,)):
            predict = functools.partial(self._predict, batch_size=_ROWS_OF_ONE_COLUMN)
            plots.curve(self.x, self.y, predict, ax)
        else:
            plots.curve(None, self.y, self._predict(self.x), ax)

    def _predict(self, x: Any, batch_size: int | None = None) -> np.ndarray:
        model = self.model
        if type(model).predict is not keras.Model.predict:
            return model.predict(x, verbose=0)
        batches = probing.batches(model, probing.as_columns(x), batch_size)
        outputs = probing.run(model, batches)
        columns = [each.reshape(len(each), -1) for each in keras.tree.flatten(outputs)]
        return np.hstack(columns)

"""Draws a regression's fit while it trains."""

import functools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import keras
import numpy as np
import pandas as pd

from kerakit import plots, probing
from kerakit.callbacks.frame import Panel
from kerakit.callbacks.plot import FilePath, Plot
from kerakit.callbacks.predicted_means import predicted_means

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ROWS_OF_ONE_COLUMN = 2048


class CurvePlot(Plot):
    """Draws the model's curve through the data, with the residuals beneath.

    Where `x` is not one column, it draws the targets against the predictions.

    Args:
        x: Inputs, as `predict` takes them. Of more than 2,000 rows, a sample is drawn.
        y: Their targets: up to six columns of numbers, in one array, or in a list
            or a dict with an entry for each of the model's outputs.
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
        self.x, y = probing.sample_examples(x, y)
        self._output_names = list(y) if isinstance(y, Mapping | pd.DataFrame) else []
        self.y = _side_by_side(y) if probing.is_several(y) else y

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
        parts = [predicted_means(model, each) for each in self._in_order(outputs)]
        columns = np.hstack([each.reshape(len(each), -1) for each in parts])
        if columns.shape[1] != (wanted := np.size(self.y) // len(self.y)):
            raise ValueError(
                "`CurvePlot` draws a regression, with one output for each target. "
                f"Received: {columns.shape[1]} outputs for {wanted} targets"
            )
        return columns

    def _in_order(self, outputs: Any) -> list[np.ndarray]:
        """Lists the outputs as the targets are listed, where their names agree."""
        flat = keras.tree.flatten(outputs)
        names = probing.output_names(self.model, outputs)
        if sorted(names, key=str) != sorted(self._output_names, key=str):
            return flat
        return [flat[names.index(name)] for name in self._output_names]


def _side_by_side(targets: Any) -> pd.DataFrame:
    """Joins the targets of several outputs into one table."""
    if not isinstance(targets, Mapping):
        targets = {f"output {index}": each for index, each in enumerate(targets)}
    columns = {}
    for name, array in probing.as_arrays(targets).items():
        flat = array.reshape(len(array), -1).T
        for index, column in enumerate(flat):
            columns[name if len(flat) == 1 else f"{name}[{index}]"] = column
    return pd.DataFrame(columns)

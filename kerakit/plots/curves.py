"""Draws a fitted curve through its data, with the residuals beneath."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from kerakit.arguments import check_same_length
from kerakit.data.columns import read_table
from kerakit.data.table import Table
from kerakit.data.targets import Quantities
from kerakit.plots.style import (
    COLOURS,
    add_legend,
    axes_or_new,
    dots,
    is_axis,
    label_axes,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CURVE_POINTS = 2000
_MAX_SERIES = len(COLOURS)


def curve(
    x: Any, y: Any, fit: Any, ax: "Axes | None" = None, residuals: bool = True
) -> "Axes":
    """Draws the data and a fit to it, and each row's error in a panel beneath.

    Where `x` is not one column of numbers or dates, the horizontal axis is the
    prediction, and a perfect fit lies on the diagonal.

    Args:
        x: The inputs, in any form that a table model takes. With `None`, the
            horizontal axis is the prediction.
        y: The targets, one column or several.
        fit: The predictions for `x`; or a function such as `model.predict`, which
            is also drawn between the rows; or a dict of either, by name.
        ax: Where to draw. By default, a new pyplot figure.
        residuals: Whether to draw the panel of errors.

    Example:

    >>> from matplotlib.figure import Figure
    >>> ax = curve([1, 2, 3], [1.1, 3.9, 9.0], np.square, Figure().subplots())
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['data', 'fit']
    """
    targets = Quantities.read(y)
    inputs = targets if x is None else read_table(x, "x")
    check_same_length(x=inputs, y=targets)
    fits = fit if isinstance(fit, Mapping) else {"fit": fit}
    outputs = len(targets.columns)
    if not len(inputs) or not 0 < len(fits) * outputs <= _MAX_SERIES:
        raise ValueError(
            f"A plot needs a row or more, and has room for {_MAX_SERIES} curves. "
            f"Received: {len(inputs)} rows, and {len(fits)} fits of {outputs} targets"
        )
    actual = np.column_stack(targets.columns)
    predictions = [_predict(each, x, actual.shape) for each in fits.values()]
    along_x = x is not None and is_axis(inputs)

    ax = axes_or_new(ax)
    below = _add_panel(ax) if residuals else None
    points = dots(len(actual))
    handles = []
    if along_x and outputs == 1:
        handles += ax.plot(
            inputs.columns[0], actual, color="0.35", label="data", **points
        )
    colours = iter(COLOURS)
    for (name, each), predicted in zip(fits.items(), predictions, strict=True):
        if along_x:
            line_x, line_y = _trace(each, x, inputs, predicted)
        for output, label in enumerate(targets.labels):
            style: dict[str, Any] = {"color": next(colours), "label": str(name)}
            if outputs > 1:
                target = label if targets.names else f"output {label}"
                style["label"] = f"{target}: {name}" if len(fits) > 1 else target
            place = inputs.columns[0] if along_x else predicted[:, output]
            if outputs > 1 or not along_x:
                marks = ax.plot(place, actual[:, output], **points, **style)
            handles += ax.plot(line_x, line_y[:, output], **style) if along_x else marks
            if below is not None:
                below.plot(place, (actual - predicted)[:, output], **points, **style)
    if not along_x:
        point = (actual.mean(),) * 2
        handles += [ax.axline(point, slope=1, color="0.35", lw=1, label="perfect fit")]

    label_axes(ax, ax if below is None else below, inputs if along_x else None, targets)
    add_legend(ax, handles, above=True)
    return ax


def _predict(fit: Any, x: Any, shape: tuple[int, ...]) -> np.ndarray:
    if hasattr(fit, "predict"):
        raise TypeError(
            "`fit` must be predictions or a function; pass `model.predict`. "
            f"Received: a {type(fit).__name__}"
        )
    predictions = np.asarray(fit(x) if callable(fit) else fit, float)
    if predictions.shape != shape and (*predictions.shape, 1) != shape:
        raise ValueError(
            f"`fit` must give a prediction for each target, {shape}. "
            f"Received: predictions of shape {predictions.shape}"
        )
    return predictions.reshape(shape)


def _trace(
    fit: Any, x: Any, inputs: Table, predicted: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Returns a line through the predictions, from left to right."""
    (places,) = inputs.columns
    if callable(fit):
        first, last = np.nanmin(places), np.nanmax(places)
        between = first + (last - first) * np.linspace(0, 1, _CURVE_POINTS)
        shaped: Any = between if inputs.flat else between[:, None]
        if isinstance(x, pd.DataFrame):
            shaped = pd.DataFrame(shaped, columns=x.columns)
        more = _predict(fit, shaped, (len(between), predicted.shape[1]))
        places, predicted = np.append(places, between), np.vstack([predicted, more])
    order = np.argsort(places)
    return places[order], predicted[order]


def _add_panel(ax: "Axes") -> "Axes":
    """Gives the lowest quarter of the axes' place to new axes."""
    place = ax.get_subplotspec()
    if place is None:
        raise ValueError(
            "The residuals need an `ax` that is a subplot; or pass `residuals=False`. "
            "Received: axes with no place in a grid"
        )
    grid = place.subgridspec(2, 1, height_ratios=(3, 1), hspace=0.08)
    ax.set_subplotspec(grid[0])
    below = ax.figure.add_subplot(grid[1], sharex=ax)
    below.axhline(0, color="0.35", linewidth=1)
    below.set_ylabel("residual")
    ax.tick_params(labelbottom=False)
    ax.xaxis.get_offset_text().set_visible(False)
    return below

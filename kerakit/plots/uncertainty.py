"""Draws what a Bayesian model believes, and how well that holds up."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from kerakit import metrics
from kerakit.arguments import check_same_length
from kerakit.data.columns import read_table
from kerakit.data.table import Table
from kerakit.plots.style import (
    COLOURS,
    add_legend,
    axes_or_new,
    dots,
    is_axis,
    label_axes,
)
from kerakit.predictive import Predictive, check_predictive

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def functions(
    x: Any, draws: Any, ax: "Axes | None" = None, data: tuple[Any, Any] | None = None
) -> "Axes":
    """Draws functions of one input, and the data if it is given.

    Args:
        x: One column of numbers or dates.
        draws: What `sample_functions` returns for it, with one output.
        ax: Where to draw. By default, a new pyplot figure.
        data: `(x, y)`, to draw as points.

    Example:

    >>> from matplotlib.figure import Figure
    >>> len(functions([0, 1], np.ones((10, 2)), Figure().subplots()).lines)
    10
    """
    inputs = one_column(x, "x")
    order = np.argsort(inputs.columns[0])
    curves = _one_output(np.asarray(draws, float), (*np.shape(draws)[:1], len(order)))
    ax = axes_or_new(ax)
    style: dict[str, Any] = {"color": COLOURS[0], "alpha": 0.55, "linewidth": 1.2}
    label = f"{len(curves)} drawn functions"
    lines = ax.plot(inputs.columns[0][order], curves.T[order], label=label, **style)
    return _finish(ax, lines[:1], inputs, data)


def bands(
    x: Any,
    predictive: Predictive,
    ax: "Axes | None" = None,
    data: tuple[Any, Any] | None = None,
    levels: Sequence[float] = (0.5, 0.9),
) -> "Axes":
    """Draws the mean prediction along one input, inside its central intervals.

    Args:
        x: One column of numbers or dates.
        predictive: What `predict_distribution` returns for it, with one output.
        ax: Where to draw. By default, a new pyplot figure.
        data: `(x, y)`, to draw as points.
        levels: The share of targets that each band should hold.
    """
    inputs = one_column(x, "x")
    order = np.argsort(inputs.columns[0])
    places, mean = (
        inputs.columns[0][order],
        _one_output(check_predictive(predictive).mean(), order.shape),
    )
    ax = axes_or_new(ax)
    handles: list[Any] = ax.plot(places, mean[order], color=COLOURS[0], label="mean")
    for depth, level in enumerate(sorted(levels, reverse=True), start=1):
        low, high = (end.ravel()[order] for end in predictive.interval(level))
        band = ax.fill_between(places, low, high, color=COLOURS[0], linewidth=0)
        band.set(alpha=0.4 * depth / (len(levels) + 0.5), label=f"{level:.0%} interval")
        handles.append(band)
    return _finish(ax, handles, inputs, data)


def calibration(predictive: Predictive, y: Any, ax: "Axes | None" = None) -> "Axes":
    """Draws the share of targets in each central interval, against its level.

    Below the diagonal, the model is too sure of itself. `predictive` is from
    `predict_distribution`, and `y` holds the true targets of its rows.
    """
    shares = metrics.coverages(predictive, y)
    ax = axes_or_new(ax, figsize=(4.8, 5))
    label = f"model, mean gap {metrics.calibration_error(predictive, y):.3f}"
    handles = ax.plot(metrics.LEVELS, shares, "o-", color=COLOURS[0], label=label)
    handles += ax.plot(
        [0, 1], [0, 1], color="0.35", linewidth=1, label="ideal", zorder=1
    )
    ax.set(xlabel="level of the interval", ylabel="share of targets in it")
    ax.set(xlim=(0, 1), ylim=(0, 1))
    add_legend(ax, handles, above=True)
    return ax


def one_column(data: Any, argument: str) -> Table:
    """Reads one column of numbers or dates."""
    table = read_table(data, argument)
    if not is_axis(table):
        raise ValueError(
            f"`{argument}` must be one column of numbers or dates. Received: "
            f"{len(table.columns)} columns, the first of {table.columns[0].dtype}"
        )
    return table


def _one_output(values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    if values.shape not in (shape, (*shape, 1)):
        raise ValueError(
            f"There must be one output for each of the {shape[-1]} rows of `x`. "
            f"Received: values of shape {values.shape}"
        )
    return values.reshape(shape)


def _finish(ax: "Axes", handles: list[Any], inputs: Table, data: Any) -> "Axes":
    targets = None
    if data is not None:
        inputs, targets = one_column(data[0], "x"), one_column(data[1], "y")
        check_same_length(x=inputs, y=targets)
        style = dots(len(inputs))
        style.update(color="0.15", label="data", zorder=3)
        handles = handles + ax.plot(inputs.columns[0], targets.columns[0], **style)
    label_axes(ax, ax, inputs, targets)
    add_legend(ax, handles, above=True)
    return ax

"""Draws a logged value against the epoch."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from kerakit.arguments import check_integer
from kerakit.plots.style import COLOURS, add_legend, axes_or_new, shortened

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_POINTS = 2000
_LEAST_RATIO_FOR_LOGARITHM = 100
_MOST_MARKED_POINTS = 20


def history(
    logs: Any,
    ax: "Axes | None" = None,
    name: str = "loss",
    validation_freq: int | None = None,
) -> "Axes":
    """Draws a loss or a metric in training and in validation, with its last values.

    The scale is logarithmic if the values are positive and span a factor of 100.

    Args:
        logs: What `fit` returns, or its `history`. In place of a list of values, a
            name may have `{epoch: value}`, with epochs counted from 1.
        ax: Where to draw. By default, a new pyplot figure.
        name: What to draw, without `val_`.
        validation_freq: As given to `fit`, which does not record it. It is needed only
            where the number of validation values leaves their epochs in doubt.

    Example:

    >>> from matplotlib.figure import Figure
    >>> ax = history({"loss": [4, 2], "val_loss": [5, 3]}, Figure().subplots())
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['training: 2', 'validation: 3']
    """
    from matplotlib import ticker

    first_epoch = 1 + min(getattr(logs, "epoch", None) or [0])
    logs = getattr(logs, "history", logs)
    keys = {"training": name, "validation": f"val_{name}"}
    if not any(key in logs for key in keys.values()):
        raise ValueError(f"`name` must be one of {list(logs)}. Received: name={name!r}")
    ax = axes_or_new(ax)
    epoch_count = max(len(logs.get(key, ())) for key in keys.values())
    every_epoch = first_epoch + np.arange(epoch_count)
    lines, drawn = [], [np.zeros(0)]
    for (label, key), colour, style in zip(
        keys.items(), COLOURS, ("-", "--"), strict=False
    ):
        if len(logs.get(key, ())):
            epochs, values = _thinned(
                *_by_epoch(logs[key], every_epoch, validation_freq)
            )
            lines += ax.plot(
                epochs,
                values,
                color=colour,
                linestyle=style,
                marker="." if len(values) <= _MOST_MARKED_POINTS else "",
                label=f"{label}: {values[-1]:.4g}",
            )
            drawn.append(values[np.isfinite(values)])
    values = np.concatenate(drawn)
    is_wide = (
        len(values) and 0 < values.min() * _LEAST_RATIO_FOR_LOGARITHM < values.max()
    )
    ax.set_yscale("log" if is_wide else "linear")
    if is_wide:  # Powers of ten are set as mathematics, which is slow.
        ax.yaxis.set_major_formatter("{x:g}")
        ax.yaxis.minorticks_off()
    else:
        ax.yaxis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5, 10]))
    ax.xaxis.set_major_locator(
        ticker.MaxNLocator(5, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1)
    )
    ax.set_xlabel("epoch")
    ax.set_ylabel(shortened(name), parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)
    if lines:
        add_legend(ax, lines, above=True)
    return ax


def _by_epoch(
    series: Any, epochs: np.ndarray, frequency: int | None
) -> tuple[np.ndarray, np.ndarray]:
    if isinstance(series, Mapping):
        return np.array(list(series)), np.array(list(series.values()), float)
    if len(series) < len(epochs):
        if frequency is None:
            strides = np.arange(1, epochs[-1] + 1)
        else:
            strides = np.array([check_integer("validation_freq", frequency)])
        counts = epochs[-1] // strides - (epochs[0] - 1) // strides
        strides = strides[counts == len(series)]
        if len(strides) != 1:
            raise ValueError(
                f"To place {len(series)} validation values among {len(epochs)} epochs, "
                "pass the `validation_freq` that `fit` had. "
                f"Received: validation_freq={frequency}"
            )
        epochs = epochs[epochs % strides[0] == 0]
    return epochs, np.asarray(series, float)


def _thinned(epochs: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Keeps the ends, and the extremes of each stretch, so that no spike is lost."""
    if len(values) <= _MAX_POINTS:
        return epochs, values
    width = -(-2 * len(values) // _MAX_POINTS)
    stretches = np.pad(values, (0, -len(values) % width), "edge").reshape(-1, width)
    starts = width * np.arange(len(stretches))
    extremes = starts + np.stack([stretches.argmin(axis=1), stretches.argmax(axis=1)])
    kept = np.union1d(extremes, [0, len(values) - 1])
    return epochs[kept], values[kept]

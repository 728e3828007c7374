"""Draws what the layers of a model put out."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from kerakit.plots.style import COLOURS, add_legend, axes_or_new, shortened

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_LAYERS = 60


def activations(outputs: Any, ax: "Axes | None" = None) -> "Axes":
    """Draws the spread of each layer's values, or all the values of one layer.

    Beside a layer stands the share of its values that are not finite, or else the
    share of its units that are dead: 0 in every row.

    Args:
        outputs: What `kerakit.activations` returns, for up to 60 layers. Or one of
            its arrays, to draw as a grid of rows and units; any axes between the
            first and the last are averaged.
        ax: Where to draw. By default, a new pyplot figure.

    Example:

    >>> from matplotlib.figure import Figure
    >>> ax = activations({"hidden": [[0, 1], [0, 2]]}, Figure().subplots())
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['hidden (50% dead)']
    """
    if not isinstance(outputs, Mapping):
        return _draw_grid(np.asarray(outputs, np.float32), ax)
    arrays = {name: np.asarray(values) for name, values in outputs.items()}
    arrays = {n: a for n, a in arrays.items() if a.size and a.dtype.kind not in "OSU"}
    if not 1 <= len(arrays) <= _MAX_LAYERS:
        raise ValueError(
            f"A plot holds 1 to {_MAX_LAYERS} layers of numbers; choose some with "
            f"`layers=`. Received: {len(arrays)} layers"
        )
    labels, quantiles = zip(*(_summary(*item) for item in arrays.items()), strict=True)
    least, low, median, high, most = np.transpose(quantiles)
    places = np.arange(len(arrays))
    ax = axes_or_new(ax, figsize=(6.4, 1.3 + 0.28 * len(arrays)))
    ax.axvline(0, color="0.85", linewidth=1, zorder=0)
    handles = [
        ax.hlines(places, least, most, COLOURS[0], linewidth=1.2, label="all values"),
        ax.hlines(places, low, high, COLOURS[0], linewidth=7, label="middle half"),
        *ax.plot(median, places, "D", color=COLOURS[4], markersize=4, label="median"),
    ]
    ax.set_yticks(places, labels, parse_math=False)
    ax.set(xlabel="output", ylabel="layer", ylim=(len(arrays) - 0.4, -0.6))
    ax.spines[["top", "right"]].set_visible(False)
    add_legend(ax, handles, above=True)
    return ax


def _summary(name: str, array: np.ndarray) -> tuple[str, np.ndarray]:
    """Returns a layer's label and its quartiles."""
    units = array.astype(np.float32).reshape(
        -1, array.shape[-1] if array.ndim > 1 else 1
    )
    finite, label = units[np.isfinite(units)], shortened(name)
    if finite.size < units.size:
        label += f" ({_share(1 - finite.size / units.size)} not finite)"
    elif len(units) > 1 and (dead := np.mean(~units.any(axis=0))):
        label += f" ({_share(dead)} dead)"
    if not finite.size:
        return label, np.full(5, np.nan)
    return label, np.quantile(finite, [0, 0.25, 0.5, 0.75, 1])


def _share(fraction: Any) -> str:
    return f"{fraction:.0%}" if fraction >= 0.01 else "<1%"


def _draw_grid(values: np.ndarray, ax: "Axes | None") -> "Axes":
    if not values.ndim or not values.size:
        raise ValueError(
            "`outputs` must be what `kerakit.activations` returns, or one of its "
            f"arrays. Received: an array of shape {values.shape}"
        )
    units = values.shape[-1] if values.ndim > 1 else 1
    grid = values.reshape(len(values), -1, units).mean(axis=1)
    limit = float(np.abs(grid[np.isfinite(grid)]).max(initial=0)) or 1
    colours, least = ("RdBu", -limit) if (grid < 0).any() else ("Blues", 0)
    ax = axes_or_new(ax)
    image = ax.imshow(
        grid, colours, vmin=least, vmax=limit, aspect="auto", interpolation="nearest"
    )
    ax.set(xlabel="unit", ylabel="row")
    ax.locator_params(integer=True, min_n_ticks=1)
    ax.figure.colorbar(image, ax=ax, label="output")
    return ax

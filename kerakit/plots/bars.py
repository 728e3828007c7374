"""Draws how much each column of a table matters."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from kerakit.arguments import check_integer
from kerakit.plots.style import COLOURS, add_legend, axes_or_new, shortened

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def attention(
    weights: Any, ax: "Axes | None" = None, max_bars: int = 20, sort: bool = True
) -> "Axes":
    """Draws each column's mean attention, the largest at the top.

    Args:
        weights: What `model.attention(x)` returns; any (rows, columns) array of
            weights; or those of one row.
        ax: Where to draw. By default, a new pyplot figure.
        max_bars: With more columns than this, the least share the last bar.
        sort: If false, the columns keep their order.

    Example:

    >>> from matplotlib.figure import Figure
    >>> weights = pd.DataFrame({"age": [0.1, 0.3], "price": [0.9, 0.7]})
    >>> ax = attention(weights, Figure().subplots())
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['price', 'age']
    """
    table = pd.DataFrame(weights)
    table = table.T if np.ndim(weights) == 1 else table
    sums = table.to_numpy(float).sum(axis=1)
    if table.empty or not np.allclose(sums, 1, atol=0.02):
        raise ValueError(
            "`weights` must have rows that each sum to 1; for the table from "
            f"`importance`, use `plots.importance`. Received: sums of {sums[:5]}"
        )
    shares = table.mean().to_frame("attention")
    return _draw_shares(shares, ax, max_bars, "mean attention", sort)


def importance(
    table: pd.DataFrame, ax: "Axes | None" = None, max_bars: int = 20
) -> "Axes":
    """Draws attention beside permutation importance, each as a share of its total.

    Args:
        table: What `model.importance(x, y)` returns.
        ax: Where to draw. By default, a new pyplot figure.
        max_bars: With more columns than this, the least share the last bar.
    """
    if not {"attention", "permutation"} <= set(getattr(table, "columns", ())):
        raise ValueError(
            "`table` must be what `model.importance(x, y)` returns. Received: a "
            f"{type(table).__name__} without the columns 'attention' and 'permutation'"
        )
    measures = table[["attention", "permutation"]].clip(lower=0)
    shares = (measures / measures.sum()).fillna(0)
    return _draw_shares(shares, ax, max_bars, "share of the total")


def _draw_shares(
    shares: pd.DataFrame,
    ax: "Axes | None",
    max_bars: int,
    axis_label: str,
    sort: bool = True,
) -> "Axes":
    """Draws a group of bars for each row of `shares`."""
    order = np.argsort(-shares.max(axis=1).to_numpy(), kind="stable")
    has_room = len(order) <= check_integer("max_bars", max_bars, minimum=2)
    kept, others = np.split(order, [max_bars if has_room else max_bars - 1])
    shown = shares.iloc[kept if sort else np.sort(kept)]
    names, values = list(map(shortened, shown.index)), shown.to_numpy()
    if len(others):
        names.append(f"{len(others):,} others")
        values = np.vstack([values, shares.iloc[others].sum()])

    count, measures = values.shape
    ax = axes_or_new(ax, figsize=(6.4, 1.2 + count * 0.12 * (1 + measures)))
    height = 0.8 / measures
    for index, name in enumerate(shares.columns):
        places = np.arange(count) + (index + 0.5) * height - 0.4
        bars = ax.barh(
            places, values[:, index], height, color=COLOURS[index], label=name
        )
        ax.bar_label(bars, fmt="{:.2f}", padding=2, fontsize=8)
    ax.set_yticks(range(count), names, parse_math=False)
    ax.set(xlabel=axis_label, ylabel="column", ylim=(count - 0.4, -0.6))
    ax.margins(x=0.08)
    ax.spines[["top", "right"]].set_visible(False)
    if measures > 1:
        add_legend(ax, ax.containers[-measures:], above=True)
    return ax

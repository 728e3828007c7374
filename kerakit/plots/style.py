"""What all the plots share: colours, and users' text drawn as it was typed."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from kerakit.data.table import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: Okabe and Ito's, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#000000")
_LONGEST_NAME = 40
_LARGEST_DOT = 4.5


def axes_or_new(ax: "Axes | None", **figure_options: Any) -> "Axes":
    """Returns `ax`, or the axes of a new pyplot figure."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    figure_options.setdefault("layout", "constrained")
    return pyplot.figure(**figure_options).subplots()


def add_legend(ax: "Axes", handles: Sequence[Any], above: bool = False) -> None:
    """Puts a legend beside or above the axes, where it hides nothing."""
    place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1.02, 1)}
    if above:
        place = {
            "loc": "lower left",
            "bbox_to_anchor": (0, 1.02),
            "ncols": 2 if len(handles) == 4 else 3,
            "columnspacing": 1.2,
        }
    # Labels are set afterwards, as Matplotlib drops those that start with "_".
    labels = ["label"] * len(handles)
    legend = ax.legend(handles, labels, borderaxespad=0, frameon=False, **place)
    for text, handle in zip(legend.get_texts(), handles, strict=True):
        text.set(text=handle.get_label(), parse_math=False)
    for line in legend.get_lines():  # The dots of a crowded plot are too small alone.
        line.set_markersize(max(line.get_markersize(), _LARGEST_DOT))


def shortened(name: Any) -> str:
    """Returns a name as text, without its middle if it would crowd out the plot."""
    text = str(name)
    return text if len(text) <= _LONGEST_NAME else f"{text[:25]}…{text[-14:]}"


def add_note(ax: "Axes", text: str) -> None:
    """Says, in the middle of the axes, why they are empty."""
    place: dict[str, Any] = {"ha": "center", "va": "center", "transform": ax.transAxes}
    ax.text(0.5, 0.5, text, color="0.35", parse_math=False, **place)


def dots(count: int) -> dict[str, Any]:
    """Returns the arguments of `ax.plot` that suit so many points."""
    return {
        "linestyle": "none",
        "marker": "o",
        "markersize": np.clip(50 / np.sqrt(max(count, 1)), 1.2, _LARGEST_DOT),
        "markeredgewidth": 0,
        "alpha": 0.65,
        "rasterized": count > 5000,
    }


def is_axis(table: Table) -> bool:
    """Whether a table is one column of numbers or dates."""
    return len(table.columns) == 1 and table.columns[0].dtype != object


def label_axes(ax: "Axes", lowest: "Axes", x: Table | None, y: Table | None) -> None:
    """Names the axes after their columns. Without `x`, it is the prediction."""

    def name(table: Table | None, default: str) -> str:
        label = table.labels[0] if table is not None and len(table.labels) == 1 else 0
        return label if isinstance(label, str) else default

    y_name = name(y, "y")
    ax.set_ylabel(y_name, parse_math=False)
    lowest.set_xlabel(
        name(x, f"predicted {y_name}" if x is None else "x"), parse_math=False
    )
    if x is not None and x.columns[0].dtype.kind == "M":
        from matplotlib.dates import ConciseDateFormatter

        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))

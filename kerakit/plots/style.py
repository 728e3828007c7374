"""What all the plots share: colours, and users' text drawn as it was typed."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: Okabe and Ito's, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#000000")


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
        place = {"loc": "lower left", "bbox_to_anchor": (0, 1.02), "ncols": 3}
    # Labels are set afterwards, as Matplotlib drops those that start with "_".
    labels = ["label"] * len(handles)
    legend = ax.legend(handles, labels, borderaxespad=0, frameon=False, **place)
    for text, handle in zip(legend.get_texts(), handles, strict=True):
        text.set(text=handle.get_label(), parse_math=False)

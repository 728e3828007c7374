"""Draws which source tokens a decoder attended to."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from kerakit.plots.style import axes_or_new

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_LABELS = 60


def alignment(weights: Any, ax: "Axes | None" = None) -> "Axes":
    """Draws a grid with a row for each output token and a column for each source token.

    Args:
        weights: One of the tables that `Seq2Seq.attention` returns, or any (output
            steps, source steps) array of weights from 0 to 1.
        ax: Where to draw. By default, a new pyplot figure.

    Example:

    >>> from matplotlib.figure import Figure
    >>> weights = pd.DataFrame([[0.7, 0.3, 0], [0, 0, 1]], ["ʃ", "a"], list("cha"))
    >>> ax = alignment(weights, Figure().subplots())
    >>> [label.get_text() for label in ax.get_xticklabels()]
    ['c', 'h', 'a']
    """
    is_list_of_tables = isinstance(weights, list) and any(
        isinstance(item, pd.DataFrame) for item in weights
    )
    if is_list_of_tables or np.ndim(weights) != 2 or not np.size(weights):
        raise ValueError(
            "`weights` must be one table that is not empty, such as `model.attention(x)"
            f"[0]`. Received: a {type(weights).__name__} of length {len(weights)}"
        )
    table = pd.DataFrame(weights)
    rows, columns = np.minimum(table.shape, _MAX_LABELS)
    size = max(2.5 + 0.22 * columns, 4.5), max(1.5 + 0.22 * rows, 3.2)
    ax = axes_or_new(ax, figsize=size)
    image = ax.imshow(table.to_numpy(float), "Blues", vmin=0, vmax=1, aspect="auto")
    for axis, tokens in ((ax.xaxis, table.columns), (ax.yaxis, table.index)):
        places = range(0, len(tokens), -(-len(tokens) // _MAX_LABELS))
        labels = [str(tokens[place]) for place in places]
        turned = axis is ax.xaxis and max(map(len, labels)) > 2
        axis.set_ticks(places, labels, rotation=90 * turned, parse_math=False)
    ax.set(xlabel="source", ylabel="output")
    ax.figure.colorbar(image, ax=ax, label="attention")
    return ax

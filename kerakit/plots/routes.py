"""Draws plans on their map."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from kerakit.plots.style import COLOURS, add_legend, axes_or_new
from kerakit.worlds import grid_world
from kerakit.worlds.grid_world import GridWorld, Outcome, as_world

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ROUTE_STYLES = ("solid", (0, (3, 1)), (0, (1, 1)))
# Paul Tol's pale colours.
_TERRAIN_COLOURS = ("#BBCCEE", "#EEEEBB", "#DDDDDD", "#CCEEFF", "#EEDDAA", "#DDCCEE")
_CELL_KINDS = {
    grid_world.WALL: ("wall", "#4D4D4D"),
    grid_world.ENEMY: ("enemy", "#FFCCCC"),
    grid_world.LIFE: ("life", "#CCDDAA"),
}
_LARGEST_LETTERED_MAP = 20


def plan(
    world: GridWorld | str,
    plans: Mapping[str, Sequence[str] | None] | Sequence[str] | None = None,
    ax: "Axes | None" = None,
    task: str = "reach",
) -> "Axes":
    """Draws a map with routes across it, and their costs in a legend beside it.

    A plan that fails is drawn as far as it is legal, and ends in a cross.

    Args:
        world: The map.
        plans: Plans by name, such as `{"solver": ..., "network": ...}`, or one plan.
        ax: Where to draw. By default, a new pyplot figure.
        task: `"reach"` or `"collect"`: what a plan must do.

    Example:

    >>> from matplotlib.figure import Figure
    >>> ax = plan("SE\\n.D", {"solver": ["down", "right"]}, Figure().subplots())
    >>> ax.get_legend().get_texts()[0].get_text()
    'solver: cost 2'
    """
    world = as_world(world)
    if not isinstance(plans, Mapping):
        plans = {} if plans is None else {"plan": plans}
    outcomes = {name: world.run(actions, task) for name, actions in plans.items()}
    ax = axes_or_new(ax, layout="compressed")

    cell_handles = _draw_cells(ax, world)
    # Side by side within their cells, so that no route hides another.
    offsets = np.linspace(-0.3, 0.3, len(outcomes) + 2)[1:-1]
    lines = [
        _draw_route(ax, str(name), outcome, offset, colour, style)
        for (name, outcome), offset, colour, style in zip(
            outcomes.items(),
            offsets,
            itertools.cycle(COLOURS),
            itertools.cycle(_ROUTE_STYLES),
        )
    ]
    for symbol, (row, column) in (("S", world.source), ("D", world.destination)):
        ring = {"boxstyle": "circle,pad=0.2", "facecolor": "white"}
        ax.text(column, row, symbol, ha="center", va="center", weight="bold", bbox=ring)
    if handles := lines + cell_handles:
        add_legend(ax, handles)
    return ax


def _draw_cells(ax: "Axes", world: GridWorld) -> list[Any]:
    """Paints the map, and returns a legend handle for each kind of cell on it."""
    from matplotlib import colors, patches, ticker

    kinds = {s: kind for s, kind in _CELL_KINDS.items() if s in world.symbols}
    terrains = sorted(world.symbols.difference(grid_world.ENTRY_COSTS))
    for symbol, colour in zip(terrains, itertools.cycle(_TERRAIN_COLOURS)):
        cost = f", cost {world.costs[symbol]:g}" if symbol in world.costs else ""
        kinds[symbol] = (f"terrain{cost}", colour)

    cells = np.array(world.rows).view("U1").reshape(world.shape)
    image = np.ones((*world.shape, 3), np.float32)
    lettered = max(world.shape) <= _LARGEST_LETTERED_MAP
    for symbol, (_, colour) in kinds.items():
        image[cells == symbol] = colors.to_rgb(colour)
        if lettered and symbol != grid_world.WALL:
            for row, column in np.argwhere(cells == symbol):
                # In the corner that the routes keep clear of.
                place = (column - 0.44, row + 0.46, symbol)
                ax.text(*place, va="bottom", fontsize=7, color="0.2", parse_math=False)
    ax.imshow(image, interpolation="nearest")
    ax.set(xlabel="column", ylabel="row")
    for axis, length in zip((ax.yaxis, ax.xaxis), world.shape, strict=True):
        axis.set_major_locator(ticker.MaxNLocator(6, integer=True, min_n_ticks=1))
        if lettered:
            axis.set_ticks(np.arange(length - 1) + 0.5, minor=True)
    ax.tick_params(which="minor", length=0)
    ax.grid(which="minor", color="0.85")
    ax.set_axisbelow(True)
    return [
        patches.Patch(facecolor=colour, edgecolor="0.5", label=f"{symbol} {name}")
        for symbol, (name, colour) in kinds.items()
    ]


def _draw_route(
    ax: "Axes", name: str, outcome: Outcome, offset: float, colour: str, style: Any
) -> Any:
    rows, columns = np.transpose(outcome.path)
    rows, columns = rows - offset, columns - offset
    if not outcome.reached:
        result = "no plan" if outcome.error == grid_world.NO_PLAN else "does not arrive"
    else:
        result = "arrives" if math.isnan(outcome.cost) else f"cost {outcome.cost:g}"
    (line,) = ax.plot(
        columns,
        rows,
        color=colour,
        linestyle=style,
        linewidth=2.2,
        marker="" if outcome.reached else "X",
        markevery=[-1],
        markersize=9,
        label=f"{name}: {result}",
    )
    return line

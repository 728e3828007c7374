"""The exact solver: Dijkstra's algorithm on the true costs."""

from collections.abc import Iterator, Sequence

import numpy as np

from kerakit.worlds.collect_solver import check_size, solve_collect
from kerakit.worlds.graph import Graph
from kerakit.worlds.grid_world import (
    DESTINATION,
    DUE_ACTIONS,
    MOVES,
    SOURCE,
    GridWorld,
    as_world,
    check_costs_known,
    check_task,
)

# Sums of the same costs in another order differ by rounding alone.
TOLERANCE = 1e-11
_CELLS_PER_GRAPH = 250_000


def solve(world: GridWorld | str, task: str = "reach") -> list[str] | None:
    """Returns an optimal plan, or `None` if the task cannot be done.

    Args:
        world: The map.
        task: `"reach"` ends on the destination; among equally good moves it takes
            the first of left, right, up and down. `"collect"` also takes every
            life, of up to 10 on a map of up to 4,096 cells.

    Raises:
        ValueError: If the map has a terrain whose cost is unknown, or is too hard
            to collect on.

    Example:

    >>> solve("SE.\\n.#D")
    ['right', 'attack', 'right', 'down']
    >>> solve("SDL", task="collect")
    ['right', 'right', 'take', 'left']
    """
    return solve_all([as_world(world)], task)[0]


def solve_all(
    worlds: Sequence[GridWorld], task: str = "reach"
) -> list[list[str] | None]:
    """Solves many worlds; for `"reach"`, far faster than one at a time."""
    check_costs_known(worlds, "The solver")
    if check_task(task) == "collect":
        for world in worlds:
            check_size(world)
        return list(map(solve_collect, worlds))
    return [plan for group in _groups(worlds) for plan in _solve_together(group)]


def _groups(worlds: Sequence[GridWorld]) -> Iterator[list[GridWorld]]:
    """Yields runs of worlds that share their costs and fit in one graph."""
    group: list[GridWorld] = []
    cells = 0
    for world in worlds:
        if group and (cells > _CELLS_PER_GRAPH or world.costs != group[0].costs):
            yield group
            group, cells = [], 0
        group.append(world)
        cells += world.shape[0] * world.shape[1]
    if group:
        yield group


def _solve_together(worlds: list[GridWorld]) -> Iterator[list[str] | None]:
    graph = Graph(worlds, with_due_actions=True)
    next_cells = _next_cells(graph)
    for source in graph.find(SOURCE).tolist():
        yield _follow(graph.symbols, next_cells, source, graph.strides.item(source))


def _next_cells(graph: Graph) -> np.ndarray:
    """Returns each cell's successor on a cheapest route; negative if none."""
    to_go, next_cells, _ = graph.search_back(
        graph.find(DESTINATION), min_only=True, return_predecessors=True
    )
    cells, neighbours, costs = graph.cells, graph.neighbours, graph.costs
    # Break ties by the order of the moves, not by the order of SciPy's heap.
    here, there = to_go[cells, None], to_go[neighbours]
    optimal = (there < here) & (there + costs[neighbours] <= here * (1 + TOLERANCE))
    chosen = np.flatnonzero(optimal.any(axis=1))
    next_cells[cells[chosen]] = neighbours[chosen, optimal[chosen].argmax(axis=1)]
    return next_cells


def _follow(
    cells: str, next_cells: np.ndarray, cell: int, stride: int
) -> list[str] | None:
    if next_cells[cell] < 0:
        return None
    moves = {down * stride + right: name for name, (down, right) in MOVES.items()}
    plan = []
    while cells[cell] != DESTINATION:
        following = next_cells.item(cell)
        plan.append(moves[following - cell])
        cell = following
        if due := DUE_ACTIONS.get(cells[cell]):
            plan.append(due)
    return plan

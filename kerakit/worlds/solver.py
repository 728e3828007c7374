"""The exact solver: Dijkstra's algorithm on the true costs."""

from collections.abc import Iterator, Sequence

import numpy as np

from kerakit.worlds.grid_world import (
    ACTION_COSTS,
    DESTINATION,
    DUE_ACTIONS,
    ENTRY_COSTS,
    MOVES,
    SOURCE,
    WALL,
    GridWorld,
    as_world,
)

# Sums of the same costs in another order differ by rounding alone.
TOLERANCE = 1e-11
_CELLS_PER_GRAPH = 250_000


def solve(world: GridWorld | str) -> list[str] | None:
    """Returns an optimal plan, or `None` if the destination cannot be reached.

    Among equally good moves it takes the first of left, right, up and down.

    Raises:
        ValueError: If the map has a terrain whose cost is unknown.

    Example:

    >>> solve("SE.\\n.#D")
    ['right', 'attack', 'right', 'down']
    """
    return solve_all([as_world(world)])[0]


def solve_all(worlds: Sequence[GridWorld]) -> list[list[str] | None]:
    """Solves many worlds, far faster than one at a time."""
    for world in worlds:
        if unknown := world.unknown_terrains:
            raise ValueError(
                "The solver needs the cost of every terrain: give it with "
                f"`GridWorld.parse(text, costs={{{unknown[0]!r}: ...}})`. "
                f"Received: no cost for {', '.join(map(repr, unknown))}"
            )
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
    # Laid end to end with walls between their rows, the maps make one graph in
    # which every move is a fixed offset that needs no bounds check.
    strips = []
    for world in worlds:
        border = WALL * world.shape[1]
        strips.append(WALL.join((border, *world.rows, border)))
    cells = "".join(strips)
    strides = np.repeat(
        [world.shape[1] + 1 for world in worlds], [len(strip) for strip in strips]
    )
    codes = np.frombuffer(cells.encode("utf-32-le"), np.uint32)
    costs = np.full(len(cells), np.inf)
    for symbol, cost in (ENTRY_COSTS | worlds[0].costs).items():
        due = DUE_ACTIONS.get(symbol)
        costs[codes == ord(symbol)] = cost + (ACTION_COSTS[due] if due else 0)

    next_cells = _next_cells(costs, strides, np.flatnonzero(codes == ord(DESTINATION)))
    for source in np.flatnonzero(codes == ord(SOURCE)).tolist():
        yield _follow(cells, next_cells, source, strides.item(source))


def _next_cells(
    costs: np.ndarray, strides: np.ndarray, destinations: np.ndarray
) -> np.ndarray:
    """Returns each cell's successor on a cheapest route; negative if none."""
    # Imported here because it would double the time of `import kerakit`.
    from scipy.sparse import csgraph, csr_array

    passable = np.isfinite(costs)
    cells = np.flatnonzero(passable)
    down, right = np.transpose(list(MOVES.values()))
    neighbours = cells[:, None] + strides[cells, None] * down + right
    edges = passable[neighbours]
    degrees = np.zeros(len(costs) + 1, np.int32)
    degrees[cells + 1] = edges.sum(axis=1)
    # The search runs back from the destinations, so leaving a cell pays for it.
    graph = csr_array(
        (np.repeat(costs, degrees[1:]), neighbours[edges], np.cumsum(degrees)),
        shape=(len(costs), len(costs)),
    )
    to_go, next_cells, _ = csgraph.dijkstra(
        graph, indices=destinations, min_only=True, return_predecessors=True
    )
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

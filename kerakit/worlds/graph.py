"""Maps as a graph that SciPy can search."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kerakit.worlds.grid_world import (
    ACTION_COSTS,
    DUE_ACTIONS,
    ENTRY_COSTS,
    MOVES,
    WALL,
    GridWorld,
)


class Graph:
    """Maps that share their costs, laid end to end with walls between their rows.

    Every move is then a fixed offset that needs no bounds check.

    Args:
        worlds: The maps.
        with_due_actions: Whether a cell's cost includes its take or its attack.

    Attributes:
        symbols: One character for each place.
        strides: For each place, the offset of the place below it.
        costs: The cost of entering each place; `inf` for a wall.
        cells: The places that can be entered.
        neighbours: (cells, moves): where each move leads from each of those.
    """

    def __init__(self, worlds: Sequence[GridWorld], with_due_actions: bool) -> None:
        strips = []
        for world in worlds:
            border = WALL * world.shape[1]
            strips.append(WALL.join((border, *world.rows, border)))
        self.symbols = "".join(strips)
        self.strides = np.repeat(
            [world.shape[1] + 1 for world in worlds], [len(strip) for strip in strips]
        )
        self._codes = np.frombuffer(self.symbols.encode("utf-32-le"), np.uint32)
        self.costs = np.full(len(self.symbols), np.inf)
        for symbol, cost in (ENTRY_COSTS | worlds[0].costs).items():
            if with_due_actions and symbol in DUE_ACTIONS:
                cost += ACTION_COSTS[DUE_ACTIONS[symbol]]
            self.costs[self._codes == ord(symbol)] = cost
        self.cells = np.flatnonzero(np.isfinite(self.costs))
        down, right = np.transpose(list(MOVES.values()))
        self.neighbours = (
            self.cells[:, None] + self.strides[self.cells, None] * down + right
        )

    def find(self, symbol: str) -> np.ndarray:
        """Returns the places that hold `symbol`."""
        return np.flatnonzero(self._codes == ord(symbol))

    def search_back(self, goals: Any, **options: Any) -> Any:
        """Runs SciPy's `dijkstra`, to give the cost from each place to the goals."""
        # Imported here because it would double the time of `import kerakit`.
        from scipy.sparse import csgraph, csr_array

        size = len(self.costs)
        edges = np.isfinite(self.costs)[self.neighbours]
        degrees = np.zeros(size + 1, np.int32)
        degrees[self.cells + 1] = edges.sum(axis=1)
        # The search runs back from the goals, so leaving a cell pays for it.
        weights = np.repeat(self.costs, degrees[1:])
        graph = csr_array(
            (weights, self.neighbours[edges], np.cumsum(degrees)), shape=(size, size)
        )
        return csgraph.dijkstra(graph, indices=goals, **options)

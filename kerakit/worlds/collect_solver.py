"""The exact solver of `"collect"`: an A* search over places, lives and enemies.

Ordering the lives by their distances would not be exact, as an enemy that has been
attacked once is a space on the way back. Sets of lives and of enemies are bit masks.
"""

import heapq
import math
from typing import Any

import numpy as np

from kerakit.worlds.graph import Graph
from kerakit.worlds.grid_world import (
    ACTION_COSTS,
    DESTINATION,
    DUE_ACTIONS,
    ENEMY,
    LIFE,
    SOURCE,
    GridWorld,
)

MAX_LIVES = 10
MAX_CELLS = 64 * 64
#: Of one partial route with another. It ends a hopeless search within seconds.
MAX_COMPARISONS = 10_000_000
_ATTACK = ACTION_COSTS[DUE_ACTIONS[ENEMY]]


def check_size(world: GridWorld) -> None:
    """Refuses a world that is too large to collect on exactly."""
    lives, (rows, columns) = len(world.find_all(LIFE)), world.shape
    if lives > MAX_LIVES or rows * columns > MAX_CELLS:
        raise ValueError(
            f"The solver takes task='collect' with at most {MAX_LIVES} lives, on at "
            f"most {MAX_CELLS:,} cells; `world.run(plan, 'collect')` checks a plan on "
            f"any map. Received: a {rows}x{columns} map with {lives} lives"
        )


def solve_collect(world: GridWorld) -> list[str] | None:
    """Returns a cheapest plan that takes every life and ends on the destination."""
    # Every plan takes each life once, so the takes cannot change which is best.
    graph = Graph([world], with_due_actions=False)
    bounds = _lower_bounds(graph)
    source = graph.find(SOURCE).item()
    if bounds[-1, source] == math.inf:
        return None
    trail, path = _search(graph, bounds, source), []
    while trail:
        place, trail = trail
        row, column = divmod(place, world.shape[1] + 1)
        path.append((row - 1, column))
    return world.plan_along(path[::-1])


def _lower_bounds(graph: Graph) -> np.ndarray:
    """Returns (sets of lives left, places): the cost to go if attacks were free."""
    lives = graph.find(LIFE)
    *to_lives, to_destination = graph.search_back([*lives, *graph.find(DESTINATION)])
    bounds = np.full((2 ** len(lives), len(to_destination)), np.inf)
    bounds[0] = to_destination
    for left in range(1, len(bounds)):
        for index, life in enumerate(lives):
            if left >> index & 1:
                by_this_life = to_lives[index] + bounds[left ^ 1 << index, life]
                np.minimum(bounds[left], by_this_life, out=bounds[left])
    return bounds


def _search(graph: Graph, bounds: np.ndarray, source: int) -> Any:
    """Returns the best route backwards, as nested pairs `(place, earlier places)`."""
    life_bits, enemy_bits = (
        {place: 1 << index for index, place in enumerate(graph.find(symbol).tolist())}
        for symbol in (LIFE, ENEMY)
    )
    neighbours = dict(zip(graph.cells.tolist(), graph.neighbours.tolist(), strict=True))
    costs, destination = graph.costs.tolist(), graph.find(DESTINATION).item()
    kept: dict[tuple[int, int], list[tuple[float, int]]] = {}
    # Among equal bounds the dearest route is the nearest to its end, and goes first.
    queue: list[Any] = [(0.0, 0.0, source, len(bounds) - 1, 0, 0, None)]
    comparisons = 0
    while comparisons < MAX_COMPARISONS:
        _, gain, place, left, attacked, _, trail = heapq.heappop(queue)
        cost, trail = -gain, (place, trail)
        if place == destination and not left:
            return trail
        rivals = kept.setdefault((place, left), [])
        comparisons += (
            len(rivals) + 10
        )  # The rest of a turn takes about as long as ten.
        # A rival wins if it could pay for our extra attacks, and still be no dearer.
        if any(
            paid + _ATTACK * (attacked & ~theirs).bit_count() <= cost
            for paid, theirs in rivals
        ):
            continue
        rivals.append((cost, attacked))
        for there in neighbours[place]:
            if costs[there] < math.inf:
                enemy = enemy_bits.get(there, 0) & ~attacked
                paid = cost + costs[there] + _ATTACK * bool(enemy)
                still_left = left & ~life_bits.get(there, 0)
                bound = paid + bounds.item(still_left, there)
                state = (there, still_left, attacked | enemy)
                # The count settles ties, so that trails are never compared.
                heapq.heappush(queue, (bound, -paid, *state, comparisons, trail))
    raise ValueError(
        "This world has too many ways past its enemies to solve task='collect' "
        "exactly; use a smaller map, or fewer lives or enemies. Received: a map with "
        f"{len(life_bits)} lives and {len(enemy_bits)} enemies"
    )

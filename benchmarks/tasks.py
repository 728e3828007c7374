"""Worlds and demonstrators that the planner's benchmarks use."""

import heapq

import numpy as np

import kerakit as kk
from kerakit.worlds.grid_world import DUE_ACTIONS, MOVES


def mazes(count, size, seed):
    """Mazes as in Lee et al., "Gated Path Planning Networks" (2018)."""
    rng = np.random.default_rng(seed)
    worlds = []
    for _ in range(count):
        cells = _carve(size, rng)
        inner = cells[1:-1, 1:-1]
        inner[rng.random(inner.shape) < rng.random()] = "."
        worlds.append(_place_ends(cells, rng))
    return worlds, [kk.worlds.solve(world) for world in worlds]


def _carve(size, rng):
    cells = np.full((size, size), "#")
    cells[1, 1] = "."
    stack = [(1, 1)]
    while stack:
        row, column = stack[-1]
        closed = [
            (down, right)
            for down, right in MOVES.values()
            if 0 < row + 2 * down < size - 1
            and 0 < column + 2 * right < size - 1
            and cells[row + 2 * down, column + 2 * right] == "#"
        ]
        if not closed:
            stack.pop()
            continue
        down, right = closed[rng.integers(len(closed))]
        stack.append((row + 2 * down, column + 2 * right))
        cells[row + down, column + right] = cells[stack[-1]] = "."
    return cells


def _place_ends(cells, rng):
    """Puts the source and the destination on two open cells that are connected."""
    while True:
        marked = cells.copy()
        marked.flat[rng.choice(np.flatnonzero(cells == "."), 2, False)] = "S", "D"
        world = kk.GridWorld("\n".join(map("".join, marked)))
        if kk.worlds.solve(world):
            return world


def terrain_worlds(count, size, seed, costs):
    """Worlds with a tenth walls, and 15% of each terrain in `costs`."""
    terrains = dict.fromkeys(costs, 0.15)
    return kk.worlds.sample(
        count, size, seed, walls=0.1, enemies=0, lives=0, terrains=terrains, costs=costs
    )


def cheapest_route(world, cell_costs):
    """The best route if each cell cost what the (rows, columns) array says."""
    queue, seen = [(0.0, world.source, [])], set()
    while True:
        cost, (row, column), plan = heapq.heappop(queue)
        if (row, column) == world.destination:
            return plan
        if (row, column) in seen:
            continue
        seen.add((row, column))
        for name, (down, right) in MOVES.items():
            cell = r, c = row + down, column + right
            on_map = 0 <= r < world.shape[0] and 0 <= c < world.shape[1]
            if on_map and world.rows[r][c] != "#" and cell not in seen:
                due = DUE_ACTIONS.get(world.rows[r][c])
                actions = [name, due] if due else [name]
                heapq.heappush(queue, (cost + cell_costs[cell], cell, plan + actions))


def spoil(worlds, plans, kind, seed):
    """Replaces one plan in ten with a poor route.

    A "wandering" route is the best under random costs for each cell. A "blind" one
    takes the fewest steps, whatever the terrain.
    """
    rng = np.random.default_rng(seed)
    plans = list(plans)
    for index in range(0, len(plans), 10):
        noise = rng.random(worlds[index].shape)
        costs = np.exp(8 * noise) if kind == "wandering" else 1 + noise / 1000
        plans[index] = cheapest_route(worlds[index], costs)
    return plans

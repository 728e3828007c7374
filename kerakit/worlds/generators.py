"""Random worlds with their optimal plans."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from kerakit.arguments import check_integer, check_number, resolve_seed
from kerakit.worlds.grid_world import (
    DESTINATION,
    ENEMY,
    LIFE,
    SOURCE,
    SPACE,
    WALL,
    GridWorld,
    check_shape,
    check_task,
    check_terrain_symbol,
)
from kerakit.worlds.solver import solve_all

_LIFE_CHANCE = 0.1
_LIVES_TO_COLLECT = 4
_MAX_FAILURES_IN_A_ROW = 1000
_MAX_CELLS_WASTED_IN_A_ROW = 100_000_000


def sample(
    count: int,
    size: int | tuple[int, int] | range = 5,
    seed: int | None = None,
    *,
    walls: float = 0.2,
    enemies: float = 0.1,
    lives: float | None = None,
    terrains: Mapping[str, float] | None = None,
    costs: Mapping[str, float] | None = None,
    task: str = "reach",
    num_lives: int | None = None,
) -> tuple[list[GridWorld], list[list[str]]]:
    """Draws random worlds that have a plan, and solves them.

    Args:
        count: How many worlds to return.
        size: The side of a square, `(rows, columns)`, or a `range` of sides
            from which each world draws its own.
        seed: Makes the draw repeatable.
        walls: The chance that a cell is a wall.
        enemies: The chance that a cell is an enemy.
        lives: The chance that a cell is a life; 0.1 by default for `"reach"`.
        terrains: The chance of each terrain of yours, such as `{"~": 0.2}`.
        costs: The cost of each of those terrains, such as `{"~": 4}`.
        task: `"reach"` or `"collect"`: what the plans must do.
        num_lives: The exact number of lives, in place of `lives`. For `"collect"`
            it is 4 by default, or as many as fit.

    Returns:
        The worlds, and an optimal plan for each.

    Example:

    >>> worlds, plans = sample(100, size=range(5, 13), seed=0)
    >>> worlds[0].run(plans[0]).reached
    True
    """
    count = check_integer("count", count, minimum=0)
    shapes = _shapes(size)
    lives, num_lives = _lives(lives, num_lives, check_task(task), shapes)
    chances = {
        WALL: check_number("walls", walls),
        ENEMY: check_number("enemies", enemies),
        LIFE: lives,
    }
    for symbol, chance in (terrains or {}).items():
        name = f"terrains[{symbol!r}]"
        chances[check_terrain_symbol(symbol)] = check_number(name, chance)
    if sum(chances.values()) > 1 + 1e-9:
        raise ValueError(
            f"The chances of the cell kinds must sum to at most 1. Received: {chances}"
        )
    symbols = np.array([*chances, SPACE])
    thresholds = np.cumsum(list(chances.values()))
    placed = [SOURCE, DESTINATION, *LIFE * num_lives]
    rng = np.random.default_rng(resolve_seed(seed))

    def draw() -> GridWorld:
        shape = shapes[rng.integers(len(shapes))]
        cells = symbols[thresholds.searchsorted(rng.random(shape), side="right")]
        cells.flat[rng.choice(cells.size, len(placed), replace=False)] = placed
        return GridWorld("\n".join(cells.view(f"U{shape[1]}")[:, 0].tolist()), costs)

    worlds: list[GridWorld] = []
    plans: list[list[str]] = []
    largest = max(rows * columns for rows, columns in shapes)
    patience = min(_MAX_FAILURES_IN_A_ROW, _MAX_CELLS_WASTED_IN_A_ROW // largest)
    failures = 0
    while len(worlds) < count:
        drawn = [draw() for _ in range(min(count - len(worlds), patience))]
        for world, plan in zip(drawn, solve_all(drawn, task), strict=True):
            failures = failures + 1 if plan is None else 0
            if plan is not None:
                worlds.append(world)
                plans.append(plan)
        if failures >= patience:
            raise ValueError(
                f"{failures} worlds in a row had no plan; ask for fewer walls. "
                f"Received: walls={walls}, size={size}"
            )
    return worlds, plans


def _lives(
    chance: Any, count: Any, task: str, shapes: list[tuple[int, int]]
) -> tuple[float, int]:
    """Returns the chance of a life on each cell, and the number to place outright."""
    room = min(rows * columns for rows, columns in shapes) - 2
    if chance is not None:
        if count is not None or check_number("lives", chance) > 1:
            raise ValueError(
                "Give either `lives`, a chance from 0 to 1, or `num_lives`, a count. "
                f"Received: lives={chance}, num_lives={count}"
            )
        return float(chance), 0
    if count is None:
        return (
            (_LIFE_CHANCE, 0) if task == "reach" else (0, min(_LIVES_TO_COLLECT, room))
        )
    if check_integer("num_lives", count, minimum=0) > room:
        raise ValueError(
            f"A map of this `size` has room for {room} lives, beside its source and "
            f"its destination. Received: num_lives={count}"
        )
    return 0, int(count)


def _shapes(size: Any) -> list[tuple[int, int]]:
    if isinstance(size, range):
        shapes = [(side, side) for side in size]
    else:
        shapes = [tuple(size) if isinstance(size, tuple | list) else (size, size)]
    if not shapes or len(shapes[0]) != 2:
        raise ValueError(
            "`size` must be a side, `(rows, columns)` or a range of sides that is "
            f"not empty. Received: size={size!r}"
        )
    for rows, columns in shapes:
        check_shape(check_integer("size", rows), check_integer("size", columns))
        if rows * columns < 2:
            raise ValueError(
                "A map needs two cells, for its source and its destination. "
                f"Received: size={size!r}"
            )
    return shapes

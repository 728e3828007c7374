"""Scores plans by executing them."""

import functools
import math
from collections.abc import Iterable, Sequence
from itertools import repeat

import numpy as np

from kerakit.arguments import check_list, check_same_length
from kerakit.worlds.grid_world import GridWorld, as_worlds, check_task
from kerakit.worlds.solver import TOLERANCE, solve_all


def score(
    worlds: Iterable[GridWorld | str],
    plans: Iterable[Sequence[str] | None],
    task: str = "reach",
) -> dict[str, float]:
    """Runs each plan in its world and compares it with the solver's.

    With `task="collect"`, a plan has reached only if it also took every life.

    Returns:
        A dict. `"reached"` and `"optimal"` are shares of all the worlds, from 0
        to 1. `"excess_cost"` is the mean cost above the optimum among the plans
        that reached, or NaN if none did. The last two are NaN if any terrain's
        cost is unknown.

    Example:

    >>> score(["S.\\n.D", "S.\\n.D"], [["down", "right"], None])
    {'reached': 0.5, 'optimal': 0.5, 'excess_cost': 0.0}
    """
    return Scorer(worlds, task)(plans)


class Scorer:
    """Scores many sets of plans for the same worlds, solving them only once."""

    def __init__(self, worlds: Iterable[GridWorld | str], task: str = "reach") -> None:
        self.task = check_task(task)
        self.worlds = as_worlds(worlds)
        if not self.worlds:
            raise ValueError("`worlds` must hold at least one world. Received: none")
        self.knows_costs = not any(world.unknown_terrains for world in self.worlds)

    def __call__(self, plans: Iterable[Sequence[str] | None]) -> dict[str, float]:
        plans = check_list("plans", plans, of="plans")
        check_same_length(worlds=self.worlds, plans=plans)
        reached, costs = self._run(plans)
        optimal = excess_cost = math.nan
        if self.knows_costs:
            excess = (costs - self._best_costs)[reached]
            excess[excess <= self._best_costs[reached] * 10 * TOLERANCE] = 0
            optimal = np.count_nonzero(excess == 0) / len(plans)
            excess_cost = excess.mean() if excess.size else math.nan
        return {
            "reached": float(reached.mean()),
            "optimal": float(optimal),
            "excess_cost": float(excess_cost),
        }

    @functools.cached_property
    def _best_costs(self) -> np.ndarray:
        return self._run(solve_all(self.worlds, self.task))[1]

    def _run(
        self, plans: Sequence[Sequence[str] | None]
    ) -> tuple[np.ndarray, np.ndarray]:
        outcomes = map(GridWorld.run, self.worlds, plans, repeat(self.task))
        reached, costs = zip(*((o.reached, o.cost) for o in outcomes), strict=True)
        return np.array(reached), np.array(costs)

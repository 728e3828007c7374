"""Draws a planner's routes while it trains."""

import functools
from collections.abc import Iterable

from kerakit import plots
from kerakit.callbacks.frame import MAX_PANELS, Panel
from kerakit.callbacks.plot import FilePath, Plot
from kerakit.worlds.grid_world import GridWorld, as_worlds
from kerakit.worlds.solver import solve


class PlanPlot(Plot):
    """Draws the network's route beside the solver's.

    The solver's is left out where a terrain's cost is unknown.

    Args:
        worlds: A world or a map text, or a list of up to 16.
        filepath: As for `Plot`.
        every: As for `Plot`.
        log_dir: As for `Plot`.

    Example:

    >>> callback = PlanPlot("S.E..\\n.#L#.\\n....D", filepath="plans/{epoch}.png")
    """

    def __init__(
        self,
        worlds: GridWorld | str | Iterable[GridWorld | str],
        filepath: FilePath = "plan.png",
        every: int | None = None,
        log_dir: FilePath = None,
    ) -> None:
        super().__init__([], filepath, every, log_dir)
        self.worlds = as_worlds(
            [worlds] if isinstance(worlds, GridWorld | str) else worlds
        )
        if not 1 <= len(self.worlds) <= MAX_PANELS:
            raise ValueError(
                f"A picture holds 1 to {MAX_PANELS} worlds; pass a slice of them. "
                f"Received: {len(self.worlds)} worlds"
            )
        self._solve = functools.cache(solve)

    def _panels(self) -> list[Panel]:
        plans = self.model.predict(self.worlds, verbose=0)
        task, panels = getattr(self.model, "task", "reach"), []
        for index, world in enumerate(self.worlds):
            best = (
                {} if world.unknown_terrains else {"solver": self._solve(world, task)}
            )
            routes = best | {"network": plans[index]}
            draw = functools.partial(plots.plan, world, routes, task=task)
            panels.append(Panel(str(index), draw, (6.4, 4.2)))
        return panels

"""Draws a planner's routes while it trains."""

import math
import os
from collections.abc import Iterable
from typing import TYPE_CHECKING

from kerakit import plots
from kerakit.callbacks.picture import Picture
from kerakit.worlds.grid_world import GridWorld, as_worlds
from kerakit.worlds.solver import solve

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_WORLDS = 16


class PlanPlot(Picture):
    """Draws the network's route beside the solver's, before, during and after `fit`.

    The solver's is left out where a terrain's cost is unknown.

    Args:
        worlds: A world or a map text, or a list of up to 16.
        filepath: A `.png`, `.svg` or `.pdf` file, replaced whole by each drawing.
            Put `{epoch}` in it to keep every drawing. Folders are made as needed.
        every: The number of epochs between drawings. By default they are spaced
            so as to take about a tenth of the time.

    Example:

    >>> callback = PlanPlot("S.E..\\n.#L#.\\n....D", filepath="plans/{epoch}.png")
    """

    def __init__(
        self,
        worlds: GridWorld | str | Iterable[GridWorld | str],
        filepath: str | os.PathLike[str] = "plan.png",
        every: int | None = None,
    ) -> None:
        super().__init__(filepath, every)
        self.worlds = as_worlds(
            [worlds] if isinstance(worlds, GridWorld | str) else worlds
        )
        if not 1 <= len(self.worlds) <= _MAX_WORLDS:
            raise ValueError(
                f"A picture holds 1 to {_MAX_WORLDS} worlds; pass a slice of them. "
                f"Received: {len(self.worlds)} worlds"
            )
        self._references = [
            {} if world.unknown_terrains else {"solver": solve(world)}
            for world in self.worlds
        ]

    def draw(self, figure: "Figure") -> None:
        plans = self.model.predict(self.worlds, verbose=0)
        columns = math.ceil(math.sqrt(len(plans)))
        rows = math.ceil(len(plans) / columns)
        figure.set_size_inches(6.4 * columns, 4.2 * rows + 0.3)
        for index, world in enumerate(self.worlds):
            routes = self._references[index] | {"network": plans[index]}
            plots.plan(world, routes, figure.add_subplot(rows, columns, index + 1))

"""What an agent sees before a decision, and how that is batched."""

from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from kerakit.data.codec import Codec, Shape
from kerakit.data.rows import Rows, object_array
from kerakit.worlds.grid_world import ACTIONS, Cell

VIEW_RADIUS = 3
#: The numbers of lives that are compiled for. The last is the most that a map may have.
LIFE_COUNTS = (4, 6, 8, 12, 16, 24, 32, 48, 64)
#: For each array, how many of its first axes run over the goals.
_GOAL_AXES = {
    "view": 0,
    "is_life": 1,
    "offsets": 1,
    "openings": 1,
    "legs": 1,
    "links": 2,
    "lives_left": 2,
}


class Observation(NamedTuple):
    """One state of an episode. Its choices are `ACTIONS`, and then its `routes`.

    `arrays` has:

    - `"view"`, (7, 7): the cell ids around the agent.
    - `"is_life"`, (goals,): false for the destination, and on padding.
    - `"offsets"`, (goals, 2): the rows and columns from the agent to each goal.
    - `"openings"`, (goals,): the id of each route's first action; 0 if it has none.
    - `"legs"`, (goals, kinds): how many cells of each kind each route enters. With no
      route, kind 0 holds the number of moves that it would take on an empty map.
    - `"links"`, (goals, goals, kinds): the same, from each goal to each other.
    - `"lives_left"`, (goals, goals): the lives that each route leaves.
    """

    goals: list[Cell]  #: The destination, and then the lives that are left.
    routes: list[list[str]]  #: To each goal; empty where none is on offer.
    arrays: dict[str, np.ndarray]

    def actions(self, choice: int) -> list[str]:
        """Returns the primitive actions of a choice."""
        route = choice - len(ACTIONS)
        return [ACTIONS[choice]] if route < 0 else self.routes[route]

    def choices(self) -> list[int]:
        """Returns the choices that are on offer."""
        offered = (*ACTIONS, *self.routes)
        return [choice for choice, actions in enumerate(offered) if actions]


class ObservationCodec(Codec):
    """Stacks observations. A row's `y`, if any, is a choice and its target value."""

    input_ranks: ClassVar = {
        "view": 3,
        "is_life": 2,
        "offsets": 3,
        "openings": 2,
        "legs": 3,
        "links": 4,
        "lives_left": 3,
    }
    pads = True

    @classmethod
    def read(cls, x: Any, y: Any = None) -> Rows:
        return Rows(object_array(x), y if y is None else np.array(y, np.float32))

    @classmethod
    def learn(cls, rows: Rows) -> Self:
        return cls()

    def check(self, rows: Rows) -> None:
        """An agent makes its own observations, from worlds that have been checked."""

    def sizes(self, rows: Rows) -> np.ndarray:
        return np.array([len(seen.goals) for seen in rows.x], int).reshape(-1, 1)

    def padded_sizes(self, rows: Rows) -> np.ndarray:
        sizes = np.add(LIFE_COUNTS, 1)
        return sizes[sizes.searchsorted(self.sizes(rows))]

    def costs(self, sizes: np.ndarray) -> np.ndarray:
        return super().costs(sizes) ** 3

    def encode(self, rows: Rows, shape: Shape) -> tuple[Any, ...]:
        x = {}
        for name, axes in _GOAL_AXES.items():
            arrays = [seen.arrays[name] for seen in rows.x]
            padded = (len(arrays), *shape * axes, *arrays[0].shape[axes:])
            x[name] = np.zeros(padded, arrays[0].dtype)
            for row, array in zip(x[name], arrays, strict=True):
                row[(slice(len(array)),) * axes] = array
        if rows.y is None:
            return (x,)
        x["choice"] = rows.y[:, 0].astype(np.int32)
        if rows.weights is None:
            return x, rows.y[:, 1:]
        return x, rows.y[:, 1:], rows.weights

    def get_config(self) -> dict[str, Any]:
        return {}


OBSERVATIONS = ObservationCodec()

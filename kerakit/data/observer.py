"""Asks a planner for routes, and describes them to an agent. It reads no costs."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from kerakit.data.observation_codec import VIEW_RADIUS, Observation
from kerakit.data.route_codec import ACTION_VOCABULARY, GEOMETRY, RouteCodec
from kerakit.data.rows import Rows, object_array
from kerakit.data.vocabulary import BOUNDARY
from kerakit.worlds.grid_world import (
    DESTINATION,
    DUE_ACTIONS,
    LIFE,
    MOVES,
    SOURCE,
    SPACE,
    Cell,
    GridWorld,
    Walk,
    moved,
)

Plan = list[str] | None
#: A planner's `predict`.
Planner = Callable[[list[GridWorld]], Sequence[Plan]]
_SPACE = GEOMETRY.ids[SPACE]
_WORLDS_PER_CALL = 512
_LEAST_CELLS_PER_CALL = 4096


class Observer:
    """Observes many walks with one call of the planner.

    Args:
        codec: Gives the cell kinds their ids.
        planner: Without one, no routes are on offer.
    """

    def __init__(self, codec: RouteCodec, planner: Planner | None) -> None:
        self.codec, self.planner = codec, planner
        self._charts: dict[GridWorld, _Chart] = {}

    def __call__(self, walks: Sequence[Walk]) -> list[Observation]:
        new = dict.fromkeys(w.world for w in walks if w.world not in self._charts)
        goals = [[w.world.destination, *sorted(w.lives_left)] for w in walks]
        errands = [(Walk(world), _pairs_of_goals(world)) for world in new]
        errands += [
            (walk, [(walk.cell, goal) for goal in cells])
            for walk, cells in zip(walks, goals, strict=True)
        ]
        plans = self._plan(errands)
        for world in new:
            self._charts[world] = _Chart(self.codec, world, plans)
        return [
            self._charts[walk.world].observe(walk, cells, plans)
            for walk, cells in zip(walks, goals, strict=True)
        ]

    def _plan(
        self, errands: list[tuple[Walk, list[tuple[Cell, Cell]]]]
    ) -> Iterator[Plan]:
        """Yields a plan for each `(start, goal)`, on its walk's present map."""
        if self.planner is None:
            return itertools.repeat(None)
        maps = [each for errand in errands for each in _redrawn(*errand)]
        plans = _in_full_calls(self.planner, list(filter(None, maps)))
        return ([] if each is None else next(plans) for each in maps)


class _Chart:
    """A world's cell ids, and the routes between its goals, which are planned once."""

    def __init__(
        self, codec: RouteCodec, world: GridWorld, plans: Iterator[Plan]
    ) -> None:
        self.kind_count = len(codec.cells)
        kinds = codec.encode(Rows(object_array([world])), world.shape)[0]["cells"][0]
        kinds[world.source] = kinds[world.destination] = _SPACE
        self.kinds = np.pad(kinds, VIEW_RADIUS)
        self.numbers = {goal: number for number, goal in enumerate(_goals(world))}
        paths = {(goal, goal): [goal] for goal in self.numbers}
        for start, goal in _pairs_of_goals(world):
            paths[start, goal] = _follow(next(plans), start, goal)[1]
            paths[goal, start] = paths[start, goal][::-1]
        pairs = itertools.product(self.numbers, repeat=2)
        self.links = self._entered(paths[start, goal] for start, goal in pairs)

    def observe(
        self, walk: Walk, goals: list[Cell], plans: Iterator[Plan]
    ) -> Observation:
        kinds = self.kinds.copy()
        for row, column in walk.cleared:
            kinds[row + VIEW_RADIUS, column + VIEW_RADIUS] = _SPACE
        routes, paths = [], []
        for goal in goals:
            plan = next(plans)
            route, path = _follow(plan, walk.cell, goal)
            if plan is not None and walk.due:
                route.insert(0, walk.due)
            if plan and goal in walk.lives_left:
                route.append(DUE_ACTIONS[LIFE])
            routes.append(route)
            paths.append(path)

        numbers = [self.numbers[goal] for goal in goals]
        links = self._count(kinds, self.links, len(self.numbers) ** 2)
        links = links.reshape(len(self.numbers), len(self.numbers), -1)
        (row, column), side = walk.cell, 2 * VIEW_RADIUS + 1
        openings = [ACTION_VOCABULARY.ids[r[0]] if r else BOUNDARY for r in routes]
        left = [walk.lives_left.difference(path) for path in paths]
        arrays = {
            "view": kinds[row : row + side, column : column + side].copy(),
            "is_life": np.arange(len(goals)) > 0,
            "offsets": np.subtract(goals, walk.cell, dtype=np.float32),
            "openings": np.array(openings, np.int8),
            "legs": self._count(kinds, self._entered(paths), len(goals)),
            "links": links.take(numbers, axis=0).take(numbers, axis=1),
            "lives_left": np.array([[g in lives for g in goals] for lives in left]),
        }
        return Observation(goals, routes, arrays)

    def _entered(self, paths: Iterable[list[Cell]]) -> np.ndarray:
        """Returns (2, steps): each step's path, and the flat place that it enters."""
        width = self.kinds.shape[1]
        corner = VIEW_RADIUS * (width + 1)
        steps = [
            (number, corner + row * width + column)
            for number, path in enumerate(paths)
            for row, column in path[1:]
        ]
        return np.array(steps, np.int32).reshape(-1, 2).T

    def _count(self, kinds: np.ndarray, entered: np.ndarray, paths: int) -> np.ndarray:
        """Returns (paths, kinds): how many cells of each kind each path enters."""
        bins = entered[0] * self.kind_count + kinds.take(entered[1])
        counts = np.bincount(bins, minlength=paths * self.kind_count)
        return counts.reshape(paths, -1).astype(np.float32)


def _in_full_calls(planner: Planner, worlds: list[GridWorld]) -> Iterator[Plan]:
    """Fills out short calls on small maps, as each size of call is compiled apart."""
    for start in range(0, len(worlds), _WORLDS_PER_CALL):
        call = worlds[start : start + _WORLDS_PER_CALL]
        least = _LEAST_CELLS_PER_CALL // max(*call[0].shape, 8) ** 2 + 1
        yield from planner(call + call[:1] * (least - len(call)))[: len(call)]


def _goals(world: GridWorld) -> list[Cell]:
    return [world.destination, *world.find_all(LIFE)]


def _pairs_of_goals(world: GridWorld) -> list[tuple[Cell, Cell]]:
    return list(itertools.combinations(_goals(world), 2))


def _redrawn(walk: Walk, ends: list[tuple[Cell, Cell]]) -> Iterator[GridWorld | None]:
    """Yields the map with each source and destination; `None` where they are one."""
    text = "\n".join(map("".join, walk.symbols()))
    blank = list(text.replace(SOURCE, SPACE).replace(DESTINATION, SPACE))
    stride = walk.world.shape[1] + 1
    for start, goal in ends:
        symbols = blank.copy()
        symbols[start[0] * stride + start[1]] = SOURCE
        symbols[goal[0] * stride + goal[1]] = DESTINATION
        yield None if start == goal else GridWorld("".join(symbols))


def _follow(plan: Plan, start: Cell, goal: Cell) -> tuple[list[str], list[Cell]]:
    """Returns a plan's actions and cells, up to where it first meets its goal."""
    if plan is None:
        # Steps off the map, whose id is 0, stand in for those that no route shows.
        moves = abs(start[0] - goal[0]) + abs(start[1] - goal[1])
        return [], [start, *[(-1, -1)] * (moves - 1), goal][: moves + 1]
    actions, path = [], [start]
    for action in plan:
        if path[-1] == goal:
            break
        actions.append(action)
        if action in MOVES:
            path.append(moved(path[-1], action))
    return actions, path

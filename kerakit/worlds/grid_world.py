"""The map and the rules of the grid world."""

import math
import numbers
import re
import sys
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from kerakit.accents import join_accents
from kerakit.arguments import check_choice, check_list

Cell = tuple[int, int]

SPACE, WALL, SOURCE, DESTINATION, ENEMY, LIFE = ".", "#", "S", "D", "E", "L"
MOVES = {"left": (0, -1), "right": (0, 1), "up": (-1, 0), "down": (1, 0)}
ACTIONS = (*MOVES, "take", "attack")
DUE_ACTIONS = {LIFE: "take", ENEMY: "attack"}
ACTION_COSTS = {"take": -0.5, "attack": 2.0}
ENTRY_COSTS = {
    **dict.fromkeys((SPACE, SOURCE, DESTINATION, ENEMY, LIFE), 1.0),
    WALL: math.inf,
}
TASKS = ("reach", "collect")
MAX_CELLS = 4096 * 4096
NO_PLAN = "there is no plan"


@dataclass(frozen=True)
class Outcome:
    """What came of running a plan.

    Attributes:
        reached: Whether every action was legal and the plan ended on the
            destination; for the task `"collect"`, with every life taken.
        cost: The cost of the legal actions. NaN if they crossed a terrain
            whose cost is unknown.
        path: The `(row, column)` of each cell visited, the source first.
        error: Why the plan did not reach, or `None` if it did.
    """

    reached: bool
    cost: float
    path: list[Cell]
    error: str | None


class GridWorld:
    """A rectangular map with one source and one destination. Row 0 is the top.

    `.` is a space, `#` a wall, `S` the source, `D` the destination, `E` an
    enemy and `L` a life. Any other visible character is a terrain of yours.

    Args:
        text: The map, one line for each row. Indentation and blank lines are
            ignored.
        costs: The positive cost of stepping onto each terrain. A terrain that
            is left out has an unknown cost.

    Attributes:
        rows: The map as one string for each row.
        shape: `(rows, columns)`.
        source: The `(row, column)` where plans start.
        destination: The `(row, column)` where plans end.
        symbols: The set of characters on the map.
        costs: The known costs of terrains.

    Example:

    >>> world = GridWorld.parse("S~~\\n..D", costs={"~": 4})
    >>> world.run(["right", "down", "right"]).cost
    6.0
    """

    def __init__(self, text: str, costs: Mapping[str, float] | None = None) -> None:
        self.rows = _read_rows(text)
        self.shape = (len(self.rows), len(self.rows[0]))
        cells = "".join(self.rows)
        self.symbols = frozenset(cells)
        for symbol in sorted(self.symbols.difference(ENTRY_COSTS)):
            if not _is_visible(symbol):
                raise ValueError(
                    "Each cell must be one visible character; write a space as '.'. "
                    f"Received: {symbol!r} at (row, column) {self.find(symbol)}"
                )
        self.source = self._find_only(cells, SOURCE, "source")
        self.destination = self._find_only(cells, DESTINATION, "destination")
        self.costs = {} if costs is None else check_terrain_costs(costs)

    @classmethod
    def parse(cls, text: str, costs: Mapping[str, float] | None = None) -> Self:
        """Reads a map from text. `str(world)` gives the text back."""
        return cls(text, costs)

    @property
    def unknown_terrains(self) -> list[str]:
        """The terrains on the map that have no cost."""
        return sorted(self.symbols.difference(ENTRY_COSTS, self.costs))

    def find(self, symbol: str) -> Cell:
        """Returns the `(row, column)` of the first cell that holds `symbol`."""
        return divmod("".join(self.rows).index(symbol), self.shape[1])

    def find_all(self, symbol: str) -> list[Cell]:
        """Returns the `(row, column)` of every cell that holds `symbol`, in order."""
        matches = re.finditer(re.escape(symbol), "".join(self.rows))
        return [divmod(match.start(), self.shape[1]) for match in matches]

    def run(self, plan: Iterable[str] | None, task: str = "reach") -> Outcome:
        """Executes a plan from the source, up to its first illegal action.

        Args:
            plan: Action names, or `None`, as a planner gives where it finds
                no plan.
            task: `"reach"`, or `"collect"`, which also asks for every life.
        """
        walk = Walk(self, task)
        if plan is None:
            return Outcome(False, 0.0, walk.path, NO_PLAN)
        actions = check_list("plan", plan, of="action names")
        error = walk.follow(actions)
        if error is None and walk.cell != self.destination:
            error = (
                f"it stops at {walk.cell} after {len(actions)} steps, "
                f"not on the destination {self.destination}"
            )
        elif error is None and walk.lives_left:
            error = f"it leaves the life at {min(walk.lives_left)}"
        return Outcome(error is None, walk.cost, walk.path, error)

    def plan_along(self, path: Iterable[Sequence[int]]) -> list[str]:
        """Turns a recorded path into a plan, with each take and attack that is due.

        Args:
            path: The `(row, column)` of each cell visited, from the source to the
                destination. A cell that is repeated at once is a pause, and is skipped.
        """
        cells = [
            tuple(cell) for cell in check_list("path", path, "(row, column) pairs")
        ]
        if cells[:1] != [self.source]:
            raise ValueError(
                f"`path` must start on the source, at (row, column) {self.source}. "
                f"Received: {cells[0] if cells else 'no cells'}"
            )
        plan: list[str] = []
        walk = Walk(self)
        for index, cell in enumerate(cells):
            if cell == walk.cell:
                continue
            moves = [move for move in MOVES if moved(walk.cell, move) == cell]
            fault = walk.fault(moves[0]) if moves else f"is not next to {walk.cell}"
            if fault:
                raise ValueError(
                    "`path` must take one legal step at a time. "
                    f"Received: path[{index}]={cell}, which {fault}"
                )
            action: str | None = moves[0]
            while action:
                plan.append(action)
                walk.advance(action)
                action = walk.due
        return plan

    def _find_only(self, cells: str, symbol: str, name: str) -> Cell:
        first = cells.find(symbol)
        second = cells.find(symbol, first + 1)
        width = self.shape[1]
        if first < 0 or second >= 0:
            places = f"{divmod(first, width)} and {divmod(second, width)}"
            received = "none" if first < 0 else f"{name}s at (row, column) {places}"
            raise ValueError(
                f"A map must have exactly one {name}, a capital {symbol!r}. "
                f"Received: {received}"
            )
        return divmod(first, width)

    def __str__(self) -> str:
        return "\n".join(self.rows)

    def __repr__(self) -> str:
        costs = f", costs={self.costs}" if self.costs else ""
        return f"GridWorld({str(self)!r}{costs})"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, GridWorld):
            return NotImplemented
        return self.rows == other.rows and self.costs == other.costs

    def __hash__(self) -> int:
        return hash(self.rows)


class Walk:
    """The rules in motion: the state of a world after some legal actions.

    Attributes:
        cell: The `(row, column)` where the walker stands.
        due: The take or attack that must come next, if any.
        cleared: The cells whose life or enemy is gone.
        lives_left: The cells of the lives that the task still asks for.
    """

    def __init__(self, world: GridWorld, task: str = "reach") -> None:
        self.world = world
        self.cell = world.source
        self.path = [self.cell]
        self.cost = 0.0
        self.due: str | None = None
        self.cleared: set[Cell] = set()
        collects = check_task(task) == "collect"
        self.lives_left = set(world.find_all(LIFE) if collects else ())
        self._entry_costs = ENTRY_COSTS | world.costs

    @property
    def is_finished(self) -> bool:
        """Whether the task is done."""
        return self.cell == self.world.destination and not self.lives_left

    def fault(self, action: Any) -> str | None:
        """Says why an action is illegal, if it is."""
        cell, due, world = self.cell, self.due, self.world
        if not isinstance(action, str) or action not in ACTIONS:
            return f"is not one of the actions {', '.join(ACTIONS)}"
        if due:
            return None if action == due else f"comes where {due!r} is due at {cell}"
        if action not in MOVES:
            return f"is not due at {cell}"
        row, column = moved(cell, action)
        if not (0 <= row < world.shape[0] and 0 <= column < world.shape[1]):
            return f"leaves the map from {cell}"
        if world.rows[row][column] == WALL:
            return f"walks into the wall at {(row, column)}"
        return None

    def advance(self, action: str) -> float:
        """Takes an action that has no `fault`, and returns its cost."""
        if self.due:
            cost, self.due = ACTION_COSTS[action], None
            self.cleared.add(self.cell)
            self.lives_left.discard(self.cell)
        else:
            cell = self.cell = moved(self.cell, action)
            self.path.append(cell)
            rows = self.world.rows
            symbol = SPACE if cell in self.cleared else rows[cell[0]][cell[1]]
            cost = self._entry_costs.get(symbol, math.nan)
            self.due = DUE_ACTIONS.get(symbol)
        self.cost += cost
        return cost

    def follow(self, actions: Iterable[Any]) -> str | None:
        """Takes actions up to the first illegal one, and says what was wrong."""
        for step, action in enumerate(actions):
            if fault := self.fault(action):
                return f"step {step} ({action!r}) {fault}"
            self.advance(action)
        return None

    def symbols(self) -> list[list[str]]:
        """Returns the map as it is now, with spaces for what has been cleared."""
        symbols = list(map(list, self.world.rows))
        for row, column in self.cleared:
            symbols[row][column] = SPACE
        return symbols


def as_world(world: GridWorld | str) -> GridWorld:
    """Returns a `GridWorld`, given one or its text."""
    return world if isinstance(world, GridWorld) else GridWorld(world)


def as_worlds(worlds: Any, name: str = "worlds") -> list[GridWorld]:
    """Returns a list of `GridWorld`s; an error says which item is at fault."""
    items = check_list(name, worlds, of="GridWorld objects or map texts")
    for index, item in enumerate(items):
        try:
            items[index] = as_world(item)
        except (TypeError, ValueError) as error:
            raise type(error)(f"World {index} of `{name}`: {error}") from None
    return items


def check_task(task: Any) -> str:
    """Returns `task`, if it is one of `TASKS`."""
    return check_choice("task", task, TASKS)


def check_costs_known(worlds: Iterable[GridWorld], needed_by: str) -> None:
    """Refuses a map with a terrain whose cost is unknown."""
    for index, world in enumerate(worlds):
        if unknown := world.unknown_terrains:
            raise ValueError(
                f"{needed_by} needs the cost of every terrain: give it with "
                f"`GridWorld.parse(text, costs={{{unknown[0]!r}: ...}})`. "
                f"Received: no cost for {', '.join(map(repr, unknown))} "
                f"in world {index}"
            )


def check_terrain_symbol(symbol: Any) -> str:
    """Returns `symbol` as a map spells it, if it can stand for a terrain."""
    if isinstance(symbol, str):
        symbol = join_accents(symbol)
        if len(symbol) == 1 and _is_visible(symbol) and symbol not in ENTRY_COSTS:
            return symbol
    raise ValueError(
        f"A terrain must be one visible character other than {' '.join(ENTRY_COSTS)}, "
        f"whose costs are fixed. Received: {symbol!r}"
    )


def check_terrain_costs(costs: Mapping[str, float]) -> dict[str, float]:
    """Returns a checked copy of the costs of terrains."""
    if not isinstance(costs, Mapping):
        raise TypeError(
            f"`costs` must be a dict such as {{'~': 4}}. Received: costs={costs!r}"
        )
    for symbol, cost in costs.items():
        if not (isinstance(cost, numbers.Real) and 0 < float(cost) < math.inf):
            raise ValueError(
                "A terrain's cost must be a positive, finite number. "
                f"Received: costs[{symbol!r}]={cost!r}"
            )
    return {check_terrain_symbol(key): float(cost) for key, cost in costs.items()}


def check_shape(rows: int, columns: int) -> None:
    """Refuses a map with more than `MAX_CELLS` cells."""
    if rows * columns > MAX_CELLS:
        raise ValueError(
            f"A map may have at most {MAX_CELLS:,} cells (4096x4096). "
            f"Received: a {rows}x{columns} map"
        )


def _read_rows(text: str) -> tuple[str, ...]:
    if not isinstance(text, str):
        raise TypeError(
            "A map must be a GridWorld, or one string with a line for each row. "
            f"Received: an object of type {type(text).__name__}"
        )
    text = join_accents(text.removeprefix("\ufeff"))
    lines = [line.strip() for line in text.splitlines()]
    # Interned, so that thousands of scenarios on one large map share its rows.
    rows = tuple(map(sys.intern, filter(None, lines)))
    if not rows:
        raise ValueError("A map must have at least one row. Received: empty text")
    width = len(rows[0])
    for number, line in enumerate(lines, start=1):
        if line and len(line) != width:
            raise ValueError(
                f"Every row of a map must be as long as the first, {width} cells. "
                f"Received: {len(line)} cells on line {number}, {line[:60]!r}"
            )
    check_shape(len(rows), width)
    return rows


def _is_visible(symbol: str) -> bool:
    # Not a control character, a separator or a mark that joins its neighbour.
    return unicodedata.category(symbol)[0] not in "CZM"


def moved(cell: Cell, action: str) -> Cell:
    """Returns the cell that a move leads to, whether or not it is on the map."""
    down, right = MOVES[action]
    return cell[0] + down, cell[1] + right

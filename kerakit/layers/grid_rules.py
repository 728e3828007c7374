"""The grid world's geometry and legal actions, on tensors. It holds no costs.

`cells` is a grid of ids, (batch, height, width). A position is `(row, column)`,
and positions are (batch, n, 2), for n steps of a plan or n hypotheses of a search.
"""

from typing import Any, NamedTuple

import numpy as np
from keras import ops

from kerakit.data.route_codec import ACTION_VOCABULARY, GEOMETRY
from kerakit.data.vocabulary import BOUNDARY, Vocabulary
from kerakit.tensors import take_per_row
from kerakit.worlds import grid_world

SPACE, WALL, SOURCE, DESTINATION = GEOMETRY.ids.values()
ACTION_COUNT = len(ACTION_VOCABULARY)
#: The cell and its four neighbours, in the order of the end token and the moves.
VIEW_SIZE = 1 + len(grid_world.MOVES)
SHIFTS = np.zeros((ACTION_COUNT, 2), np.int32)
SHIFTS[1:VIEW_SIZE] = list(grid_world.MOVES.values())


def is_passable(cells: Any) -> Any:
    """Whether each cell is on the map, and no wall."""
    return (cells != BOUNDARY) & (cells != WALL)


def find(cells: Any, kind: int) -> Any:
    """Returns the position of each map's one cell of a kind, (batch, 1, 2)."""
    matches = ops.cast(cells == kind, "int32")
    row = ops.argmax(ops.max(matches, axis=2), axis=1)
    column = ops.argmax(ops.max(matches, axis=1), axis=1)
    return ops.cast(ops.stack([row, column], axis=-1)[:, None], "int32")


def is_action(actions: Any) -> Any:
    """Returns the actions as boolean one-hot vectors."""
    return actions[..., None] == ops.arange(ACTION_COUNT, dtype="int32")


def shifts(actions: Any) -> Any:
    """Returns the change of position that each action makes."""
    return ops.take(SHIFTS, actions, axis=0)


def look_around(grid: Any, positions: Any, outside: Any) -> Any:
    """Reads a grid (batch, height, width, ...) as (batch, n, `VIEW_SIZE`, ...)."""
    batch, height, width, *trailing = ops.shape(grid)
    rows = positions[..., :1] + ops.convert_to_tensor(SHIFTS[:VIEW_SIZE, 0])
    columns = positions[..., 1:] + ops.convert_to_tensor(SHIFTS[:VIEW_SIZE, 1])
    inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
    flat = ops.reshape(grid, (batch, height * width, *trailing))
    seen = take_per_row(flat, ops.where(inside, rows * width + columns, 0))
    return ops.where(inside[(..., *[None] * len(trailing))], seen, outside)


def legal_actions(cells: Any, positions: Any, due: Any) -> Any:
    """Returns (batch, n, `ACTION_COUNT`). The end is legal on the destination."""
    view = look_around(cells, positions, BOUNDARY)
    never = ops.zeros_like(view[..., : ACTION_COUNT - VIEW_SIZE], "bool")
    free = [view[..., :1] == DESTINATION, is_passable(view[..., 1:]), never]
    return ops.where(
        due[..., None] == BOUNDARY, ops.concatenate(free, axis=-1), is_action(due)
    )


class Walk(NamedTuple):
    """Where each hypothesis of a search stands."""

    positions: Any
    pending: Any  #: (batch, n, cells): the take or attack that each cell still asks.
    legal: Any  #: The actions that may come next.
    obeyed: Any  #: (batch, n): whether every action so far was legal.


def start_walk(cells: Any, kinds: Vocabulary, width: int) -> Walk:
    """Puts `width` hypotheses on each source, before their start token."""
    due_by_kind = np.zeros(len(kinds), np.int32)
    for symbol, action in grid_world.DUE_ACTIONS.items():
        if symbol in kinds.ids:
            due_by_kind[kinds.ids[symbol]] = ACTION_VOCABULARY.ids[action]
    batch, rows, columns = ops.shape(cells)
    pending = ops.take(due_by_kind, ops.reshape(cells, (batch, 1, rows * columns)))
    return Walk(
        positions=ops.tile(find(cells, SOURCE), (1, width, 1)),
        pending=ops.tile(ops.cast(pending, "int8"), (1, width, 1)),
        legal=ops.ones((batch, width, ACTION_COUNT), "bool"),
        obeyed=ops.ones((batch, width), "bool"),
    )


def advance(walk: Walk, cells: Any, actions: Any) -> Walk:
    """Takes one action, (batch, n), in each walk."""
    obeyed = walk.obeyed & ops.any(is_action(actions) & walk.legal, axis=-1)
    positions = walk.positions + shifts(ops.where(obeyed, actions, BOUNDARY))
    places = positions[..., 0] * ops.shape(cells)[2] + positions[..., 1]
    area = ops.shape(walk.pending)[-1]
    due = take_per_row(
        ops.reshape(walk.pending, (-1, area)), ops.reshape(places, (-1,))
    )
    due = ops.cast(ops.reshape(due, ops.shape(places)), "int32")
    here = places[..., None] == ops.arange(area, dtype="int32")
    pending = ops.where(here, ops.zeros_like(walk.pending), walk.pending)
    return Walk(positions, pending, legal_actions(cells, positions, due), obeyed)

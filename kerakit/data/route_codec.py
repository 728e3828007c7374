"""Encodes maps and the routes across them."""

from collections.abc import Sequence
from itertools import chain
from typing import Any, ClassVar, Self

import numpy as np

from kerakit.arguments import check_list
from kerakit.data.codec import Codec, Shape
from kerakit.data.rows import Rows, object_array
from kerakit.data.sequences import Sequences
from kerakit.data.vocabulary import BOUNDARY, Vocabulary, previous_tokens
from kerakit.worlds import grid_world
from kerakit.worlds.grid_world import ACTIONS, DUE_ACTIONS, as_worlds

#: The symbols that make a map's geometry. Every planner gives them these ids.
GEOMETRY = Vocabulary(
    (grid_world.SPACE, grid_world.WALL, grid_world.SOURCE, grid_world.DESTINATION)
)
ACTION_VOCABULARY = Vocabulary(ACTIONS)
_LARGEST_SQUARED_MAP = 32


class RouteCodec(Codec):
    """Worlds as grids of cell ids, and plans as action ids.

    The encoded `x` is a dict. `"cells"` is (rows, height, width), each map in
    the top left corner and 0 around it. With plans it also has, each of shape
    (rows, steps): `"previous"`, the action before each step; `"due"`, the take or
    attack that the rules demand at that step, or 0; and `"mask"`, false on
    padding. The encoded `y` is each step's action, and then the end token 0.

    Args:
        symbols: The cell kinds, in the order of their ids.
    """

    input_ranks: ClassVar = {"cells": 3}
    forcing_ranks: ClassVar = {"previous": 2, "due": 2, "mask": 2}
    pads = True
    outputs = ACTION_VOCABULARY

    def __init__(self, symbols: Sequence[str]) -> None:
        self.cells = Vocabulary(symbols)
        code_points = [ord(symbol) for symbol in self.cells.tokens]
        # Usually one byte for each cell: the maps are most of a fit's memory.
        self._dtype = np.min_scalar_type(-len(self.cells))
        self._ids_by_code_point = np.zeros(max(code_points) + 1, self._dtype)
        self._ids_by_code_point[code_points] = list(self.cells.ids.values())

    @classmethod
    def read(cls, x: Any, y: Any = None) -> Rows:
        worlds = object_array(as_worlds(x, "x"))
        if y is None:
            return Rows(worlds)
        plans = [
            check_list(f"y[{index}]", plan, of="action names")
            for index, plan in enumerate(check_list("y", y, of="plans"))
        ]
        rows = Rows(worlds, object_array(plans))
        for index, (world, plan) in enumerate(zip(worlds, plans, strict=True)):
            if error := world.run(plan).error:
                raise ValueError(
                    "Each plan must be legal in its world and end on the destination. "
                    f"Received: plan {index}, in which {error}"
                )
        return rows

    @classmethod
    def learn(cls, rows: Rows) -> Self:
        return cls(GEOMETRY.tokens).extended(rows)

    def extended(self, rows: Rows) -> Self:
        """Returns a codec that also knows the cell kinds in `rows`."""
        symbols = set().union(*(world.symbols for world in rows.x))
        return type(self)(self.cells.extended(symbols).tokens)

    def check(self, rows: Rows) -> None:
        known = frozenset(self.cells.tokens)
        for index, world in enumerate(rows.x):
            if not world.symbols <= known:
                symbol = min(world.symbols - known)
                raise ValueError(
                    "A map may hold only the cell kinds of the planner's training "
                    f"rows: {' '.join(self.cells.tokens)}. To teach it another, call "
                    "`planner = planner.extend(worlds, plans)`, and `fit` on routes "
                    "that show it. (If a first `fit` has held out its only rows for "
                    "validation, call `adapt` on all the rows before it.) Received: "
                    f"{symbol!r} in world {index}, at (row, column) "
                    f"{world.find(symbol)}"
                )

    def sizes(self, rows: Rows) -> np.ndarray:
        sides = chain.from_iterable(world.shape for world in rows.x)
        shapes = np.fromiter(sides, int).reshape(-1, 2)
        if rows.y is None:
            return shapes
        return np.column_stack([shapes, [len(plan) + 1 for plan in rows.y]])

    def padded_sizes(self, rows: Rows) -> np.ndarray:
        sizes = super().padded_sizes(rows)
        # Padding a small map to a square costs less than another compilation.
        longest = sizes[:, :2].max(axis=1, keepdims=True)
        sizes[:, :2] = np.where(longest <= _LARGEST_SQUARED_MAP, longest, sizes[:, :2])
        return sizes

    def encode(self, rows: Rows, shape: Shape) -> tuple[Any, ...]:
        heights, widths = self.sizes(Rows(rows.x)).T[:, :, None, None]
        inside = (np.arange(shape[0])[:, None] < heights) & (
            np.arange(shape[1]) < widths
        )
        cells = np.full(inside.shape, BOUNDARY, self._dtype)
        text = "".join(chain.from_iterable(world.rows for world in rows.x))
        code_points = np.frombuffer(text.encode("utf-32-le"), np.uint32)
        cells[inside] = self._ids_by_code_point.take(code_points)
        if rows.y is None:
            return ({"cells": cells},)

        actions = self.outputs.pad(Sequences.read("y", rows.y), shape[2])
        previous, mask = previous_tokens(actions)
        # The plans are legal, so a take or an attack comes exactly where it is due.
        is_due = np.isin(actions, self.outputs.find(DUE_ACTIONS.values()))
        x = {
            "cells": cells,
            "previous": previous,
            "due": actions * is_due,
            "mask": mask,
        }
        if rows.weights is None:
            return x, actions
        return x, actions, rows.weights[:, None] * mask

    def describe(self) -> dict[str, Any]:
        return self.get_config() | {"actions": list(ACTIONS)}

    def get_config(self) -> dict[str, Any]:
        return {"symbols": list(self.cells.tokens)}

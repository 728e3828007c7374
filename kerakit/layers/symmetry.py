"""The eight ways to mirror and turn a map, with its positions and actions."""

import itertools
from typing import Any

import keras
import numpy as np
from keras import ops

from kerakit.layers.grid_rules import ACTION_COUNT, SHIFTS, VIEW_SIZE
from kerakit.tensors import take_per_row

#: Whether to transpose, and before that to flip the rows and the columns.
_SYMMETRIES = np.array(list(itertools.product((False, True), repeat=3)))
SYMMETRY_COUNT = len(_SYMMETRIES)


def _renamed_actions(transposes: bool, *flips: bool) -> list[int]:
    moves = SHIFTS[:VIEW_SIZE]
    turned = (moves * np.where(flips, -1, 1))[:, :: -1 if transposes else 1]
    renamed = [moves.tolist().index(move) for move in turned.tolist()]
    return [*renamed, *range(VIEW_SIZE, ACTION_COUNT)]


_RENAMED = np.array([_renamed_actions(*flags) for flags in _SYMMETRIES], np.int32)


class RandomSymmetry:
    """One symmetry for each map in a batch. Number 0 changes nothing.

    Args:
        cells: (batch, height, width). Only a square batch can be transposed.
        seed: The source of the draws.
    """

    def __init__(self, cells: Any, seed: keras.random.SeedGenerator) -> None:
        batch, height, width = ops.shape(cells)
        self._last_cell = ops.cast(ops.stack([height - 1, width - 1]), "int32")
        self._is_square = None not in cells.shape[1:] and height == width
        count = SYMMETRY_COUNT if self._is_square else SYMMETRY_COUNT // 2
        self.numbers = keras.random.randint((batch,), 0, count, seed=seed)
        flags = ops.take(_SYMMETRIES, self.numbers, axis=0)[:, None]
        self._transposes, self._flips = flags[..., :1], flags[..., 1:]
        self._renamed = ops.take(_RENAMED, self.numbers, axis=0)

    def cells(self, cells: Any) -> Any:
        """Turns grids, (batch, height, width)."""
        cells = ops.where(self._flips[..., :1], ops.flip(cells, axis=1), cells)
        cells = ops.where(self._flips[..., 1:], ops.flip(cells, axis=2), cells)
        if not self._is_square:
            return cells
        return ops.where(self._transposes, ops.transpose(cells, (0, 2, 1)), cells)

    def positions(self, positions: Any) -> Any:
        """Turns positions, (batch, n, 2)."""
        positions = ops.where(self._flips, self._last_cell - positions, positions)
        return ops.where(self._transposes, ops.flip(positions, axis=-1), positions)

    def actions(self, actions: Any) -> Any:
        """Turns action ids, (batch, n)."""
        return take_per_row(self._renamed, actions)

    def turn_back(self, logits: Any) -> Any:
        """Reorders (batch, n, actions) from the turned actions to the true ones."""
        order = ops.one_hot(self._renamed, ACTION_COUNT, dtype=logits.dtype)
        return ops.einsum("bnt,bat->bna", logits, order)

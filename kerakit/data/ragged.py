"""Rows of unequal lengths, held in one flat array."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np


@dataclass(frozen=True)
class Ragged:
    """Taking some of its rows copies none of their values.

    Attributes:
        values: A value for each step of every row, end to end.
        starts: Where each row starts in `values`.
        lengths: The number of steps in each row.
    """

    values: np.ndarray
    starts: np.ndarray
    lengths: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, rows: list[Any], *fields: Any) -> Self:
        """Cuts `values` into rows that are as long as `rows` are."""
        lengths = np.fromiter(map(len, rows), int, len(rows))
        return cls(values, lengths.cumsum() - lengths, lengths, *fields)

    def __len__(self) -> int:
        return len(self.lengths)

    def take(self, indices: np.ndarray, axis: int = 0) -> Self:
        """Returns the rows at `indices`."""
        return replace(self, starts=self.starts[indices], lengths=self.lengths[indices])

    def slice(self, firsts: np.ndarray, stops: np.ndarray) -> Self:
        """Returns each row's steps from its entry in `firsts` to that in `stops`."""
        return replace(self, starts=self.starts + firsts, lengths=stops - firsts)

    def flat(self) -> np.ndarray:
        """Returns the values of these rows alone, end to end."""
        shifts = self.starts - (self.lengths.cumsum() - self.lengths)
        total = self.lengths.sum()
        if (shifts == shifts[:1]).all():
            return self.values[shifts.max(initial=0) :][:total]
        return self.values[np.repeat(shifts, self.lengths) + np.arange(total)]

    def row_of(self, place: int) -> int:
        """Returns the row that a place in `flat()` belongs to."""
        return int(np.searchsorted(self.lengths.cumsum(), place, side="right"))

    def pad(self, flat: np.ndarray, length: int) -> np.ndarray:
        """Lays out a value for each step as (rows, length, ...), with zeros after."""
        padded = np.zeros((len(self), length, *flat.shape[1:]), flat.dtype)
        padded[self.mask(length)] = flat
        return padded

    def mask(self, length: int) -> np.ndarray:
        """Returns (rows, length), which is false past each row's end."""
        return np.arange(length) < self.lengths[:, None]

    def check_lengths(self, name: str, limit: int, advice: str = "cut it up") -> None:
        """Refuses a row of more than `limit` steps."""
        for row in np.flatnonzero(self.lengths > limit)[:1]:
            raise ValueError(
                f"A row of `{name}` may have at most {limit:,} steps; {advice}. "
                f"Received: {self.lengths[row]:,} in row {row}"
            )


def number_pieces(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns each piece's row and its place there, for rows cut into `counts`."""
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) - (counts.cumsum() - counts)[owners]


def cut_for_validation(lengths: np.ndarray, fraction: float) -> np.ndarray:
    """Returns the steps of each row that come before its held-out tail."""
    kept = (lengths * (1 - fraction) + 1e-9).astype(int)
    if not 0 < kept.sum() < lengths.sum():
        raise ValueError(
            "`validation_split` must leave at least one step on each side. "
            f"Received: validation_split={fraction} with {lengths.sum()} steps"
        )
    return kept


def read_numbers(name: str, rows: list[Any], rule: str) -> Ragged:
    """Reads rows of finite numbers, or of vectors of them, as (steps, width)."""
    arrays = []
    for index, row in enumerate(rows):
        try:
            array = np.asarray(row, float)
            if array.ndim not in (1, 2):
                raise ValueError(f"shape {array.shape}")
            if not np.isfinite(array).all():
                raise ValueError(f"{array[~np.isfinite(array)][0]}")
            if len(array):
                arrays.append(array.reshape(len(array), -1))
                if arrays[-1].shape[1] != arrays[0].shape[1]:
                    raise ValueError(
                        f"{arrays[0].shape[1]} numbers a step, and then {array[0].size}"
                    )
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"`{name}` must hold {rule}. Received: {error} in row {index}"
            ) from None
    return Ragged.of(np.concatenate(arrays or [np.zeros((0, 1))]), rows)

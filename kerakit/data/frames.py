"""Sequences whose steps are vectors of numbers."""

import contextlib
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from kerakit.data.ragged import Ragged, read_numbers


@dataclass(frozen=True)
class Frames(Ragged):
    """Rows of (steps, features). `columns` names the features of tables."""

    columns: list[str] | None

    @classmethod
    def read(cls, rows: list[Any]) -> Self:
        """Reads arrays, lists or tables. Tables are matched to the first by name."""
        tables = (row for row in rows if isinstance(row, pd.DataFrame))
        columns = next(([*map(str, table.columns)] for table in tables), None)
        rule = "a vector of finite numbers for each step"
        numbers = read_numbers("x", in_columns(rows, columns), rule)
        return cls(numbers.values, numbers.starts, numbers.lengths, columns)


def are_frames(rows: list[Any]) -> bool:
    """Whether the rows hold vectors or floats, rather than strings or integers."""
    for row in rows:
        if isinstance(row, pd.DataFrame):
            return True
        if isinstance(row, list | tuple | np.ndarray) and len(row):
            if any(isinstance(step, str) for step in row[:2]):
                return False
            is_vector = isinstance(row[0], list | tuple | np.ndarray)
            if is_vector or np.asarray(row).dtype.kind == "f":
                return True
    return False


def in_columns(rows: list[Any], columns: list[str] | None) -> list[Any]:
    """Returns the rows as floats where they can be, with tables' columns in order."""
    results = []
    for index, row in enumerate(rows):
        if isinstance(row, pd.DataFrame) and columns is not None:
            row = row.rename(columns=str)
            if missing := [name for name in columns if name not in row.columns]:
                raise ValueError(
                    f"Each table in `x` must have the columns {columns}. "
                    f"Received: no {missing[0]!r} in row {index}"
                )
            row = row[columns]
        if not isinstance(row, str):
            with contextlib.suppress(TypeError, ValueError):  # The reader says why.
                row = np.asarray(row, float)
        results.append(row)
    return results

"""Takes lists, arrays and DataFrames apart into columns, and matches those by name."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from kerakit.data.cells import loose_name

MAX_COLUMNS = 20_000

#: Turns a column as the user gave it, and its label for errors, into an array.
Reader = Callable[[Any, str | int], np.ndarray]


@dataclass(frozen=True)
class Table:
    """Columns of one length.

    Attributes:
        columns: 1-D arrays, or pandas Series until they are `read`.
        names: A DataFrame's column names, as text.
        flat: Whether it was given as one 1-D column.
        labels: What errors call each column.
    """

    columns: list[Any]
    names: list[str] | None
    flat: bool
    labels: list[Any]

    @classmethod
    def of(cls, data: Any, argument: str) -> Self:
        """Splits what a user passed as `x` or `y`, without looking at its cells."""
        if isinstance(data, Mapping):  # Of columns, or of one row's cells.
            is_row = all(map(pd.api.types.is_scalar, data.values()))
            data = pd.DataFrame([data] if is_row else data)
        elif isinstance(data, list) and data and isinstance(data[0], Mapping):
            data = pd.DataFrame(data)
        if isinstance(data, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
            column = pd.Series(data)
            return cls([column], None, True, [column.name or 0])
        names = list(map(str, data.columns)) if hasattr(data, "columns") else None
        cells = _as_array(data, argument) if names is None else data
        shape = cells.shape
        if len(shape) not in (1, 2) or 0 in shape[1:]:
            raise ValueError(
                f"`{argument}` must be a list, array or DataFrame of shape (rows,) or "
                f"(rows, columns). Received: {type(data).__name__} of shape {shape}"
            )
        if len(shape) == 1:
            return cls([cells], None, True, [0])
        if shape[1] > MAX_COLUMNS:
            raise ValueError(
                f"`{argument}` may have at most {MAX_COLUMNS:,} columns; is it "
                f"transposed? Received: {argument}.shape={shape}"
            )
        if names is None:
            return cls(list(cells.T), None, False, list(range(shape[1])))
        return cls([data[name] for name in data.columns], names, False, names)

    def __len__(self) -> int:
        return len(self.columns[0])

    def take(self, indices: np.ndarray, axis: int = 0) -> Self:
        """Returns the rows at `indices`."""
        return replace(self, columns=[column[indices] for column in self.columns])

    def read(self, readers: Iterable[Reader], argument: str) -> Self:
        """Returns the table with each column passed through its reader."""
        if self.names is not None and len(set(self.names)) < len(self.names):
            raise _repeated_names(self.names, argument)
        triples = zip(readers, self.columns, self.labels, strict=False)
        try:
            return replace(self, columns=[read(*column) for read, *column in triples])
        except ValueError as error:
            raise ValueError(f"In `{argument}`: {error}") from None

    def positions(
        self, names: list[str] | None, count: int, argument: str
    ) -> list[int]:
        """Finds the training data's `count` columns: by name, if both have names."""
        if names is not None and self.names is not None:
            return _find(names, self.names, argument)
        if len(self.columns) == count:
            return list(range(count))
        if not len(self):
            return [0] * count
        shape = (len(self),) if self.flat else (len(self), len(self.columns))
        raise ValueError(
            f"`{argument}` must have shape (rows, {count}), as the training data did. "
            f"Received: {argument}.shape={shape}"
        )

    def matched(self, names: list[str] | None, count: int, argument: str) -> Self:
        """Returns the training data's columns, in its order."""
        positions = self.positions(names, count, argument)
        return replace(
            self,
            columns=[self.columns[position] for position in positions],
            names=names,
            labels=[self.labels[position] for position in positions],
        )


def _as_array(data: Any, argument: str) -> np.ndarray:
    try:
        cells = np.asarray(data)
    except ValueError:
        raise ValueError(
            f"Every row of `{argument}` must have the same number of columns. "
            "Received: rows of different lengths"
        ) from None
    if isinstance(data, np.ma.MaskedArray):
        return np.where(data.mask, np.nan, cells.astype(object))
    # NumPy turns the numbers of a list into text if there is any text in it.
    return np.asarray(data, object) if cells.dtype.kind == "U" else cells


def _find(wanted: list[str], given: list[str], argument: str) -> list[int]:
    """Letter case and padding count only where they tell two columns apart."""
    if given == wanted:
        return list(range(len(given)))
    places: dict[str, list[int]] = {}
    known = set(wanted)
    for position, name in enumerate(given):
        places.setdefault(name if name in known else loose_name(name), []).append(
            position
        )
    positions = []
    for name in wanted:
        found = places.pop(name, None) or (
            loose_name(name) not in known and places.pop(loose_name(name), None)
        )
        if not found:
            raise ValueError(
                f"`{argument}` must have the columns of the training data. Received: "
                f"no column {name!r} among {str(given)[:300]}"
            )
        if len(found) > 1:
            raise _repeated_names([given[position] for position in found], argument)
        positions += found
    return positions


def _repeated_names(names: list[str], argument: str) -> ValueError:
    return ValueError(
        f"The columns of `{argument}` must have different names. "
        f"Received: {str(names)[:300]}"
    )

"""Encodes tables of numbers."""

from typing import Any, ClassVar, Self

import numpy as np

from kerakit.data.codec import Codec, Shape
from kerakit.data.rows import Rows


class Columns:
    """The names and the scale of a table's columns.

    Args:
        mean: Each column's mean.
        scale: Each column's standard deviation, or 1 where it is constant.
        names: The names of a DataFrame's columns, by which they are matched.
        flat: Whether the table was given as one 1-D column.
    """

    def __init__(
        self, mean: Any, scale: Any, names: list[str] | None, flat: bool
    ) -> None:
        self.mean = np.array(mean, np.float64)
        self.scale = np.array(scale, np.float64)
        self.names = None if names is None else list(names)
        self.flat = flat

    def __len__(self) -> int:
        return len(self.mean)

    @classmethod
    def learn(cls, table: Any) -> Self:
        """Measures a table that `read_numbers` returned."""
        values = _as_matrix(table)
        spread = np.ptp(values, axis=0)
        # In units of the range, so that squaring can neither overflow nor vanish.
        unit = np.where(spread > 0, spread, 1)
        centred = (values - values[0]) / unit
        scale = np.where(spread > 0, centred.std(axis=0) * unit, 1)
        mean = values[0] + centred.mean(axis=0) * unit
        return cls(mean, scale, _names(table), table.ndim == 1)

    def check(self, table: Any, name: str) -> None:
        """Raises an error unless the table has these columns."""
        names = _names(table)
        if names is not None and self.names is not None:
            if missing := [column for column in self.names if column not in names]:
                raise ValueError(
                    f"`{name}` must have the columns of the training data, "
                    f"{self.names}. Received: no column {missing[0]!r}"
                )
        elif len(table) and _as_matrix(table).shape[1] != len(self):
            raise ValueError(
                f"`{name}` must have shape (rows, {len(self)}), as the training data "
                f"did. Received: {name}.shape={table.shape}"
            )

    def standardize(self, table: Any) -> np.ndarray:
        """Scales in float64, so that a large offset loses no digits."""
        values, names = _as_matrix(table), _names(table)
        if names is not None and self.names is not None:
            values = values[:, [names.index(column) for column in self.names]]
        values = values.reshape(-1, len(self))
        return ((values - self.mean) / self.scale).astype(np.float32)

    def restore(self, standardized: np.ndarray) -> np.ndarray:
        """Returns values in their original units and shape."""
        values = standardized.reshape(-1, len(self)) * self.scale + self.mean
        return values[:, 0] if self.flat else values

    def get_config(self) -> dict[str, Any]:
        """Returns the constructor's arguments as plain JSON."""
        return vars(self) | {"mean": self.mean.tolist(), "scale": self.scale.tolist()}


class TableCodec(Codec):
    """Numeric features and targets, each column scaled to mean 0 and SD 1.

    The encoded `x` is `{"features": (rows, columns)}`, and the encoded `y` is
    (rows, outputs).

    Args:
        features: The config of the `Columns` of `x`.
        targets: The config of the `Columns` of `y`.
    """

    input_ranks: ClassVar = {"features": 2}

    def __init__(self, features: dict[str, Any], targets: dict[str, Any]) -> None:
        self.features = Columns(**features)
        self.targets = Columns(**targets)

    @staticmethod
    def read(x: Any, y: Any = None) -> Rows:
        return Rows(read_numbers(x, "x"), y if y is None else read_numbers(y, "y"))

    @classmethod
    def learn(cls, rows: Rows) -> Self:
        return cls(*(Columns.learn(table).get_config() for table in (rows.x, rows.y)))

    def select(self, x: Any) -> Any:
        names, known = _names(x), self.features.names
        if names is None or known is None or not set(known) <= set(names):
            return x
        return x[[column for column in x.columns.unique() if str(column) in known]]

    def check(self, rows: Rows) -> None:
        self.features.check(rows.x, "x")
        if rows.y is not None:
            self.targets.check(rows.y, "y")

    def encode(self, rows: Rows, shape: Shape) -> tuple[Any, ...]:
        x = {"features": self.features.standardize(rows.x)}
        if rows.y is None:
            return (x,)
        y = self.targets.standardize(rows.y)
        return (x, y) if rows.weights is None else (x, y, rows.weights)

    def get_config(self) -> dict[str, Any]:
        return {
            "features": self.features.get_config(),
            "targets": self.targets.get_config(),
        }


def read_numbers(table: Any, name: str) -> Any:
    """Returns a DataFrame or a 1-D or 2-D array, of finite float64 numbers."""
    names = _names(table)
    try:
        cells = np.asarray(table)
    except ValueError:
        raise ValueError(
            f"Every row of `{name}` must have the same number of columns. "
            "Received: rows of different lengths"
        ) from None
    if cells.ndim not in (1, 2) or 0 in cells.shape[1:]:
        raise ValueError(
            f"`{name}` must be a list, array or DataFrame of shape (rows,) or (rows, "
            f"columns). Received: {type(table).__name__} of shape {cells.shape}"
        )
    if names is not None and len(set(names)) < len(names):
        raise ValueError(
            f"The columns of `{name}` must have different names. Received: {names}"
        )
    if cells.dtype.kind in "biuf":
        values = cells.astype(np.float64, copy=False)
    else:
        values = np.array(list(map(_number_or_nan, cells.flat))).reshape(cells.shape)
    for row, column in np.argwhere(~np.isfinite(_as_matrix(values)))[:1].tolist():
        cell = cells.reshape(len(cells), -1)[row, column]
        raise ValueError(
            f"`{name}` must hold only finite numbers; mend or drop the row. Received: "
            f"{str(cell)!r} in row {row}, column {names[column] if names else column!r}"
        )
    return values if names is None else type(table)(values, columns=names)


def _number_or_nan(cell: Any) -> float:
    if isinstance(cell, complex | np.datetime64 | np.timedelta64):
        return np.nan
    try:
        return float(cell)
    except (TypeError, ValueError):
        return np.nan


def _names(table: Any) -> list[str] | None:
    return list(map(str, table.columns)) if hasattr(table, "columns") else None


def _as_matrix(table: Any) -> np.ndarray:
    values = np.asarray(table)
    return values[:, None] if values.ndim == 1 else values

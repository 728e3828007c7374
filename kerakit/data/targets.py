"""The two kinds of target that a table can have: numbers and labels."""

import itertools
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from kerakit.arguments import check_number
from kerakit.data import cells
from kerakit.data.columns import Number, mean_and_scale, refuse_any
from kerakit.data.rows import object_array
from kerakit.data.table import Table

MAX_CLASSES = 10_000
_BLANK = "Every row must have a target."


class Quantities:
    """Numeric targets, each scaled in float64 to mean 0 and SD 1.

    Args:
        mean: Each column's mean.
        scale: Each column's standard deviation, or 1 where it is constant.
        names: The names of a DataFrame's columns, by which they are matched.
        flat: Whether they were given as one 1-D column.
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

    @staticmethod
    def read(y: Any) -> Table:
        """Reads a user's `y`, which must hold a finite number in every cell."""
        return Table.of(y, "y").read(itertools.repeat(_read_quantities), "y")

    @classmethod
    def learn(cls, y: Table) -> Self:
        """Measures what `read` returned."""
        mean, scale = zip(*map(mean_and_scale, y.columns), strict=True)
        return cls(mean, scale, y.names, y.flat)

    def check(self, y: Table) -> None:
        """Raises an error unless `y` has these columns."""
        y.positions(self.names, len(self), "y")

    def encode(self, y: Table) -> np.ndarray:
        """Returns the scaled targets, (rows, outputs)."""
        values = np.column_stack(y.matched(self.names, len(self), "y").columns)
        return ((values - self.mean) / self.scale).astype(np.float32)

    def restore(self, scaled: np.ndarray) -> np.ndarray:
        """Returns values in their original units and shape."""
        values = scaled.reshape(-1, len(self)) * self.scale + self.mean
        return values[:, 0] if self.flat else values

    def get_config(self) -> dict[str, Any]:
        """Returns the constructor's arguments as plain JSON."""
        return vars(self) | {"mean": self.mean.tolist(), "scale": self.scale.tolist()}


@dataclass(frozen=True)
class LabelColumn:
    """Each row's label, as its place in `classes`.

    Taking rows keeps every class, so that one with all its rows held out for
    validation is still learned.
    """

    places: np.ndarray
    classes: list[Any]
    form: str

    def __len__(self) -> int:
        return len(self.places)

    def take(self, indices: np.ndarray, axis: int = 0) -> Self:
        """Returns the rows at `indices`."""
        return replace(self, places=self.places[indices])


class Labels:
    """Class labels, numbered from 0.

    Args:
        classes: The labels: text, numbers or booleans.
        form: How `y` was given: `"flat"`, as a `"column"`, or `"one_hot"`.
    """

    def __init__(self, classes: list[Any], form: str) -> None:
        self.classes = list(classes)
        self.form = form

    def __len__(self) -> int:
        return len(self.classes)

    @staticmethod
    def read(y: Any) -> LabelColumn:
        """Reads a user's `y`: one column of labels, or a one-hot column for each."""
        table = Table.of(y, "y")
        if len(table.columns) > 1:
            return _read_one_hot(table)
        (places,) = table.read([_read_labels], "y").columns
        form = "flat" if table.flat else "column"
        return LabelColumn(places.codes, places.categories.tolist(), form)

    @classmethod
    def learn(cls, y: LabelColumn) -> Self:
        """Takes the classes of what `read` returned."""
        fractions = [c for c in y.classes if isinstance(c, float) and c % 1]
        if len(y.classes) > MAX_CLASSES or len(fractions) > max(len(y) / 5, 10):
            raise ValueError(
                f"`y` must hold labels of at most {MAX_CLASSES:,} classes; for "
                f"quantities, use a regressor. Received: {len(y.classes):,} different "
                f"values, such as {(fractions or y.classes)[0]!r}"
            )
        return cls(y.classes, y.form)

    def check(self, y: LabelColumn) -> None:
        """Raises an error that names the row of any label that is not a class."""
        if (unknown := self.encode(y) < 0).any():
            row = unknown.argmax()
            raise ValueError(
                f"`y` must hold only the labels that the model first saw, "
                f"{str(self.classes)[:300]}; make a new model for others. "
                f"Received: {y.classes[y.places[row]]!r} in row {row}"
            )

    def encode(self, y: LabelColumn) -> np.ndarray:
        """Returns each row's class number, (rows,)."""
        if y.form == "one_hot" and y.classes == list(range(len(self))):
            return y.places.astype(np.int32)  # Unnamed columns go by position.
        numbers = {label: number for number, label in enumerate(self.classes)}
        return np.array([numbers.get(c, -1) for c in y.classes], np.int32)[y.places]

    def restore(self, numbers: np.ndarray) -> np.ndarray:
        """Returns classes in the form that `y` had."""
        if self.form == "one_hot":
            return (numbers[:, None] == np.arange(len(self))).astype(int)
        labels = self.as_array()[numbers]
        return labels if self.form == "flat" else labels[:, None]

    def as_array(self) -> np.ndarray:
        """Returns the classes, each with the type that it had."""
        has_text = any(isinstance(label, str) for label in self.classes)
        return object_array(self.classes) if has_text else np.array(self.classes)

    def weights(self, y: LabelColumn, class_weight: Any) -> np.ndarray:
        """Returns each row's weight, given a weight for each label or `"balanced"`."""
        numbers = self.encode(y)
        if isinstance(class_weight, str) and class_weight == "balanced":
            counts = np.bincount(numbers)
            return len(numbers) / np.count_nonzero(counts) / counts[numbers]
        if not isinstance(class_weight, dict) or class_weight.keys() - self.classes:
            raise ValueError(
                '`class_weight` must be "balanced", or a dict whose keys are among the '
                f"labels {str(self.classes)[:300]}. "
                f"Received: class_weight={class_weight!r}"
            )
        return np.array(
            [
                check_number(f"class_weight[{label!r}]", class_weight.get(label, 1))
                for label in self.classes
            ]
        )[numbers]

    def get_config(self) -> dict[str, Any]:
        """Returns the constructor's arguments as plain JSON."""
        return dict(vars(self))


def _read_quantities(column: Any, label: str | int) -> np.ndarray:
    values = Number.read(column, label)
    refuse_any(np.isnan(values), column, label, _BLANK)
    return values


def _read_labels(column: Any, label: str | int) -> Any:
    """Returns a `pd.Categorical` whose categories are sorted and all in use."""
    column = pd.Series(column, name=label, copy=False)
    places, distinct = pd.factorize(column, use_na_sentinel=False)
    found = [item.item() if isinstance(item, np.generic) else item for item in distinct]
    is_deliberate = isinstance(column.dtype, pd.CategoricalDtype)
    spellings: dict[str, str] = {}
    for place, item in enumerate(found):
        text = str(item).strip().casefold()
        first = spellings.setdefault(text, item)
        if item is None or item is pd.NA or item != item or not text:
            rule = _BLANK
        elif not isinstance(item, str | int | float) or item in (np.inf, -np.inf):
            rule = "Labels must be text, finite numbers or booleans."
        elif first != item and len(text) > 2 and not is_deliberate:  # Not "a" and "A".
            rule = (
                f"The label {first!r} must be spelled in one way; to keep the "
                'spellings apart, use `astype("category")`.'
            )
        else:
            continue
        cells.refuse(column.astype(object), int((places == place).argmax()), rule)
    classes = sorted(found, key=lambda item: (isinstance(item, str), item))
    ranks = {item: rank for rank, item in enumerate(classes)}
    codes = np.array([ranks[item] for item in found], int)[places]
    return pd.Categorical.from_codes(codes, pd.Index(classes, dtype=object))


def _read_one_hot(table: Table) -> LabelColumn:
    marks = np.column_stack(table.read(itertools.repeat(Number.read), "y").columns)
    wrong = ((marks == 1).sum(axis=1) != 1) | (np.count_nonzero(marks, axis=1) != 1)
    if wrong.any():
        row = wrong.argmax()
        raise ValueError(
            "`y` must be one column of labels, or one-hot: a single 1 in each row. "
            f"Received: {marks[row]} in row {row}"
        )
    return LabelColumn(marks.argmax(axis=1), table.labels, "one_hot")

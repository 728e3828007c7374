"""The kinds of feature column, and the numbers that each becomes.

Once read, a column is an array of float64, of datetime64 or of text, in which a
missing cell is NaN, NaT or "". Each kind encodes its column into one or more *slots*.
"""

import contextlib
import itertools
from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from kerakit.data import cells
from kerakit.data.table import Table

MAX_CATEGORIES = 1000
# Up to this many, even a category that was seen once is kept.
_FEW_CATEGORIES = 10
# In standard deviations. Beyond it, float32 would overflow in the network.
_FARTHEST = 1e15
_DAY = 86_400.0
_CALENDAR_PERIODS = (_DAY, 7 * _DAY, 365.2425 * _DAY)


@dataclass(frozen=True)
class Column(ABC):
    """What was learned about one column."""

    kind: ClassVar[str]

    @staticmethod
    @abstractmethod
    def read(column: Any, label: str | int) -> np.ndarray:
        """Reads a user's column as this kind, or names the cell that is not."""

    @classmethod
    @abstractmethod
    def learn(cls, values: np.ndarray) -> Self:
        """Measures a column that was read."""

    @abstractmethod
    def encode(self, values: np.ndarray) -> list[np.ndarray]:
        """Returns an array for each slot."""

    @property
    @abstractmethod
    def slots(self) -> list[list[float] | None]:
        """For each slot, its categories' frequencies, or `None` if it is a number."""

    @property
    def is_informative(self) -> bool:
        """Whether a network could learn anything from such a column."""
        return True

    def get_config(self) -> dict[str, Any]:
        """Returns plain JSON for `column_from_config`."""
        return {"kind": self.kind} | asdict(self)


@dataclass(frozen=True)
class Number(Column):
    """Numbers, booleans or durations, scaled in float64 to mean 0 and SD 1.

    Attributes:
        marks_missing: Whether a further slot is 1 where the mean was filled in.
        logarithm: For a column whose long tail crowds most of its rows together,
            the `[centre, unit, mean, scale]` of a further slot that spreads them out:
            `asinh((x - centre) / unit)`.
    """

    kind: ClassVar[str] = "number"
    mean: float
    scale: float
    marks_missing: bool = False
    logarithm: list[float] | None = None

    @staticmethod
    def read(column: Any, label: str | int) -> np.ndarray:
        if _is_plain_numbers(column):
            values = np.asarray(column, np.float64)
        else:
            values = _as_floats(_as_series(column, label))
        refuse_any(np.isinf(values), values, label, "Numbers must be finite.")
        return values

    @classmethod
    def learn(cls, values: np.ndarray) -> Self:
        known = values[~np.isnan(values)]
        mean, scale = mean_and_scale(known)
        return cls(mean, scale, len(known) < len(values), _find_logarithm(known, scale))

    def encode(self, values: np.ndarray) -> list[np.ndarray]:
        slots = self._measures(values)
        missing = np.isnan(slots[0])
        for slot in slots:
            slot[missing] = 0
        return [*slots, missing] if self.marks_missing else slots

    @property
    def slots(self) -> list[list[float] | None]:
        return [None] * (len(self._measures(np.zeros(0))) + self.marks_missing)

    def _measures(self, values: np.ndarray) -> list[np.ndarray]:
        measures = [((values - self.mean) / self.scale).clip(-_FARTHEST, _FARTHEST)]
        if self.logarithm:
            centre, unit, mean, scale = self.logarithm
            measures.append((np.arcsinh((values - centre) / unit) - mean) / scale)
        return measures


@dataclass(frozen=True)
class Date(Number):
    """Times, as a number of seconds and as places in the calendar's cycles.

    Attributes:
        periods: The seconds in those of the day, the week and the year that the
            training rows covered twice, and in which they fell at different points.
    """

    kind: ClassVar[str] = "date"
    periods: list[float] | None = None

    @staticmethod
    def read(column: Any, label: str | int) -> np.ndarray:
        dates = cells.parse_dates(_as_series(column, label))
        return dates.to_numpy("datetime64[us]")  # In UTC, if it has a time zone.

    @classmethod
    def learn(cls, values: np.ndarray) -> Self:
        seconds = _seconds(values[~np.isnat(values)])
        distinct = np.unique(seconds)
        periods = [
            period
            for period in _CALENDAR_PERIODS
            if np.ptp(distinct) > 1.9 * period and np.diff(distinct).min() < period / 2
        ]
        return cls(*mean_and_scale(seconds), len(seconds) < len(values), None, periods)

    def encode(self, values: np.ndarray) -> list[np.ndarray]:
        return super().encode(_seconds(values))

    def _measures(self, values: np.ndarray) -> list[np.ndarray]:
        angles = [2 * np.pi * values / period for period in self.periods or []]
        return [*super()._measures(values), *map(np.sin, angles), *map(np.cos, angles)]


@dataclass(frozen=True)
class Category(Column):
    """Text, numbered from 1 in one slot. A rare or unseen value is 0.

    Attributes:
        categories: Commonest first. "" is among them if cells were missing.
        frequencies: The share of the training rows that each had.
    """

    kind: ClassVar[str] = "category"
    categories: list[str]
    frequencies: list[float]

    @staticmethod
    def read(column: Any, label: str | int) -> np.ndarray:
        return cells.parse_text(_as_series(column, label)).to_numpy(object, na_value="")

    @classmethod
    def learn(cls, values: np.ndarray) -> Self:
        counts = Counter(values)
        kept = counts.most_common(MAX_CATEGORIES)
        if len(counts) > _FEW_CATEGORIES:
            # Else the network could learn each row's target from its name or id.
            kept = [(text, count) for text, count in kept if count > 1] or kept[:1]
        return cls([text for text, _ in kept], [n / len(values) for _, n in kept])

    def encode(self, values: np.ndarray) -> list[np.ndarray]:
        exact, loose = self._codes
        places, distinct = pd.factorize(values)
        codes = [exact.get(text) or loose.get(_loose(text), 0) for text in distinct]
        return [np.array(codes)[places]]

    @property
    def slots(self) -> list[list[float] | None]:
        return [self.frequencies]

    @property
    def is_informative(self) -> bool:
        return sum(self.frequencies) > 1 / _FEW_CATEGORIES

    @cached_property
    def _codes(self) -> tuple[dict[str, int], dict[Any, int]]:
        exact = {text: code for code, text in enumerate(self.categories, start=1)}
        return exact, {_loose(text): code for text, code in reversed(exact.items())}


@dataclass(frozen=True)
class Blank(Column):
    """A column that was empty in the training rows, and so is ignored."""

    kind: ClassVar[str] = "blank"

    @staticmethod
    def read(column: Any, label: str | int) -> np.ndarray:
        return np.full(len(column), np.nan)

    @classmethod
    def learn(cls, values: np.ndarray) -> Self:
        return cls()

    def encode(self, values: np.ndarray) -> list[np.ndarray]:
        return [np.zeros(len(values))]

    @property
    def slots(self) -> list[list[float] | None]:
        return [None]

    @property
    def is_informative(self) -> bool:
        return False


def read_table(data: Any, argument: str) -> Table:
    """Reads each column of a user's table as the kind that its cells show it to be."""
    return Table.of(data, argument).read(itertools.repeat(_read_any), argument)


def _read_any(column: Any, label: str | int) -> np.ndarray:
    if not _is_plain_numbers(column):
        column = _as_series(column, label)
        if isinstance(column.dtype, pd.CategoricalDtype):
            return Category.read(column, label)
        if column.dtype.kind == "O":
            column = cells.parse_column(column)
    return _kind_of(column).read(column, label)


def learn_any(values: np.ndarray) -> Column:
    """Measures a column of what `read_table` returned."""
    return (Blank if pd.isna(values).all() else _kind_of(values)).learn(values)


def column_from_config(kind: str, **config: Any) -> Column:
    """Returns the column that gave this config."""
    kinds: list[type[Column]] = [Number, Date, Category, Blank]
    return {each.kind: each for each in kinds}[kind](**config)


def mean_and_scale(values: np.ndarray) -> tuple[float, float]:
    """Returns the mean and the standard deviation, which is 1 for a constant."""
    spread = np.ptp(values)
    if not spread:
        return float(values[0]), 1.0
    # In units of the range, so that squaring can neither overflow nor vanish.
    centred = (values - values[0]) / spread
    return float(values[0] + centred.mean() * spread), float(centred.std() * spread)


def refuse_any(wrong: np.ndarray, column: Any, label: str | int, rule: str) -> None:
    """Raises an error that shows the first cell that is `wrong`, if any is."""
    if wrong.any():
        series = pd.Series(column, dtype=object, name=label)
        cells.refuse(series, int(wrong.argmax()), f"{rule} Mend or drop the row.")


def _find_logarithm(values: np.ndarray, scale: float) -> list[float] | None:
    """Returns a `Number.logarithm` that spreads the middle rows twice as far."""
    distinct = np.unique(values[:: len(values) // 10_000 + 1])
    low, middle, high = np.quantile(distinct, [0.25, 0.5, 0.75]).tolist()
    best, widest = None, 2 * (high - low) / scale
    if len(distinct) < 5 or widest > 2:
        return None
    smallest = float(np.quantile(np.abs(distinct[distinct != 0]), 0.01))
    # For sizes that span many powers of ten, and for a stray value such as 9999.
    for centre, unit in [(0.0, smallest), (middle, high - low)]:
        mean, scale = mean_and_scale(np.arcsinh((values - centre) / unit))
        width = np.ptp(np.arcsinh((np.array([low, high]) - centre) / unit)) / scale
        if width > widest:
            best, widest = [centre, unit, mean, scale], width
    return best


def _is_plain_numbers(column: Any) -> bool:
    return isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf"


def _kind_of(column: Any) -> type[Column]:
    kinds: dict[str, type[Column]] = {"M": Date, "O": Category}
    return kinds.get(column.dtype.kind, Number)


def _as_series(column: Any, label: str | int) -> pd.Series:
    series = pd.Series(column, name=label, copy=False).infer_objects()
    if isinstance(series.dtype, pd.PeriodDtype):
        return series.dt.to_timestamp()
    if series.dtype.kind == "c":
        cells.refuse(series, 0, "Numbers must be real; split them into two columns.")
    return series


def _as_floats(column: pd.Series) -> np.ndarray:
    if column.dtype.kind not in "biufm":
        first = next(filter(None, cells.parse_text(column.head(100)).dropna()), "")
        parse = cells.parse_column if cells.is_boolean(first) else cells.parse_numbers
        column = parse(column)
        if column.dtype.kind != "m":
            column = cells.parse_numbers(column)
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    return column.to_numpy(np.float64, na_value=np.nan)


def _seconds(dates: np.ndarray) -> np.ndarray:
    return (dates - np.datetime64(0, "s")) / np.timedelta64(1, "s")


def _loose(text: str) -> str | float:
    """The same for "Red" and "red", and for "007", "7" and "7.0"."""
    with contextlib.suppress(ValueError):
        if abs(number := float(text)) < 2**53:
            return number
    return text.casefold()

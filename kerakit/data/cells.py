"""Turns a column of cells, as people type them, into numbers, dates or text."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from decimal import Context, Decimal
from typing import NoReturn

import numpy as np
import pandas as pd

from kerakit.accents import join_accents
from kerakit.data import csv_dates
from kerakit.data.csv_dates import clock_seconds, is_clock, is_date

# These stand for a missing value only among numbers, booleans or dates. Among
# words, "NA" may be Namibia.
MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "-nan", "nat", "null", "none"}
    | {"\\n", "?", ".", "..", "-", "--", "\N{EN DASH}", "\N{EM DASH}"}
)
_BOOLEANS = {"true": True, "false": False}
# Postal codes and the like, which would lose digits as numbers.
_CODE = re.compile(r"0\d+|\d{20,}")
_PROBE_SIZE = 1000
_WIDE = Context(traps=[])  # What overflows is infinite, as it is for a float.

_TO_ASCII = {code + 0xFEE0: code for code in range(0x21, 0x7F)} | str.maketrans(
    "\N{MINUS SIGN}\N{EN DASH}\N{RIGHT SINGLE QUOTATION MARK}\xa0\u2009\u202f", "--'   "
)
_CURRENCIES = "$€£¥₹₩₽₺"
_NUMBERS = {
    decimal: re.compile(
        rf"(?P<sign>[-+(]?)(?:(?P<currency>[{_CURRENCIES}]) ?(?P<late_sign>[-(]?))?"
        rf"(?P<digits>(?=[{decimal}]?\d)"
        rf"(?:\d*|[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}})"
        rf"(?:[{decimal}]\d*)?(?:e[-+]?\d{{1,3}})?|inf(?:inity)?)(?P<minus>-?)"
        rf"(?P<unit> ?[%{_CURRENCIES}]| ?°[CF]?| [^\W\d][\w/]*)?(?P<close>\)?)",
        re.IGNORECASE,
    )
    for decimal, group in [(".", ","), (",", ".")]
}
_TO_PYTHON = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}


class CellError(ValueError):
    """A cell that cannot be read. `row` is its position in the column."""

    row: int


def parse_column(
    column: pd.Series, *, decimal: str | None = None, dayfirst: bool | None = None
) -> pd.Series:
    """Returns a column as numbers, booleans, dates or times if it all is, or as text.

    Whole numbers are `int64` and booleans are `bool`, or `float64` and `boolean`
    where some are missing. Clock times are `timedelta64`. A column that is nearly all
    of one kind raises a `ValueError` that shows the odd cell, as does an ambiguous one.

    Args:
        column: Text, or any Python objects.
        decimal: `"."` or `","`. By default, the one that the cells show.
        dayfirst: Whether 01/02/2024 is in February. By default, what the cells show.

    >>> parse_column(pd.Series([" 1,5", "n/a", "1.200,25"])).tolist()
    [1.5, nan, 1200.25]
    """
    if column.dtype.kind in "biufMm":
        return column
    cells = _Cells(column)
    if cells.may_be(is_date):  # First, as 2020 Q1 would pass for a number with a unit.
        dates, alike = _read_dates(cells, dayfirst)
        if cells.nearly_all(alike):
            return cells.spread(dates, "dates", or_categories=True)
    if cells.may_be(is_number) and not cells.are_codes():
        numbers, alike = _read_numbers(cells, decimal)
        if cells.nearly_all(alike):
            return cells.spread(numbers, "numbers", or_categories=True)
    if cells.may_be(is_clock):
        times = pd.to_timedelta(cells.values.map(clock_seconds), unit="s")
        if cells.nearly_all(times.notna().to_numpy()):
            return cells.spread(times.dt.as_unit("us"), "times", or_categories=True)
    if cells.may_be(is_boolean):
        booleans = cells.values.str.lower().map(_BOOLEANS).astype("boolean")
        unread = booleans.isna().to_numpy()
        if cells.are_missing(unread)[unread].all():
            result = cells.spread(booleans, "booleans")
            return result if result.hasnans else result.astype(bool)
    return cells.text()


def parse_numbers(column: pd.Series, *, decimal: str | None = None) -> pd.Series:
    """Returns a column as numbers; a cell of another kind is a `ValueError`.

    A column of clock times or of `timedelta64` comes as seconds.
    """
    if column.dtype.kind in "biuf":
        return column
    if column.dtype.kind == "m":
        return column.dt.total_seconds()
    cells = _Cells(column)
    if is_clock(next((c for c in cells.values if c.lower() not in MISSING), "")):
        return cells.spread(cells.values.map(clock_seconds), "times")
    return cells.spread(_read_numbers(cells, decimal)[0], "numbers")


def parse_dates(column: pd.Series, *, dayfirst: bool | None = None) -> pd.Series:
    """Returns a column as dates; a cell of another kind is a `ValueError`.

    Times that are written with an offset become UTC, without a time zone.
    """
    if column.dtype.kind == "M":
        return column
    cells = _Cells(column)
    return cells.spread(_read_dates(cells, dayfirst)[0], "dates")


def parse_text(column: pd.Series) -> pd.Series:
    """Returns a column as text, with padding stripped and blank cells missing."""
    return _Cells(column).text().astype("str")


def loose_name(name: object) -> str:
    """Returns one spelling for a column's name, whatever its case and its spacing."""
    return " ".join(join_accents(str(name)).casefold().split())


def is_number(cell: str) -> bool:
    return any(_split_number(cell, decimal) for decimal in ".,")


def to_number(cell: str) -> float:
    """Returns a cell's number, with a decimal point if that fits, or else NaN."""
    parts = _split_number(cell, ".") or _split_number(cell, ",")
    return float(parts[0]) if parts else np.nan


def is_boolean(cell: str) -> bool:
    return cell.lower() in _BOOLEANS


def is_code(cell: str) -> bool:
    return _CODE.fullmatch(cell) is not None


def decimal_marks(cells: Iterable[str]) -> Counter[str]:
    """Counts the cells that are numbers with one decimal mark and not the other."""
    marks: Counter[str] = Counter()
    for cell in cells:
        fitting = [decimal for decimal in ".," if _split_number(cell, decimal)]
        if len(fitting) == 1:
            marks[fitting[0]] += 1
    return marks


def refuse(column: pd.Series, row: int, rule: str) -> NoReturn:
    """Raises an error that gives `rule` and shows the cell at a position."""
    cell = repr(column.iloc[row])[:80]
    error = CellError(f"{rule} Received: {cell} in row {row} of column {column.name!r}")
    error.row = row
    raise error


class _Cells:
    """A column's distinct cells as stripped text, so that each is read only once."""

    def __init__(self, column: pd.Series) -> None:
        self.column = column
        if column.dtype == object:
            column = column.astype("str")  # Or else True and 1 would be one cell.
        head = column.iloc[: 20 * _PROBE_SIZE]
        if head.nunique() == 20 * _PROBE_SIZE:  # Hashing them all would save nothing.
            self.codes = np.arange(len(column))
            distinct = np.asarray(column.array, dtype=object)
        else:
            self.codes, uniques = pd.factorize(column, use_na_sentinel=False)
            distinct = np.asarray(uniques.array, dtype=object)
        try:
            stripped = list(map(str.strip, distinct))
        except TypeError:
            blanks = pd.isna(distinct)
            stripped = [str(cell).strip() for cell in np.where(blanks, "", distinct)]
        self.values = pd.Series(stripped, dtype=object)

    def may_be(self, is_of_kind: Callable[[str], bool]) -> bool:
        """Looks at a few cells, which spares a long column of words a full reading."""
        step = len(self.values) // _PROBE_SIZE + 1
        found = [is_of_kind(cell) for cell in self.values.iloc[::step]]
        return any(found) if step == 1 else sum(found) > len(found) / 2

    def where(self, test: Callable[[str], bool]) -> np.ndarray:
        return np.fromiter(map(test, self.values), dtype=bool)

    def are_codes(self) -> bool:
        """Tells 08123 among postal codes from 09 among -01 and 1.5."""
        others = (cell for cell in self.values if not cell.isdigit())
        return any(map(is_code, self.values)) and not any(map(is_number, others))

    def are_missing(self, unread: np.ndarray) -> np.ndarray:
        """Tells which of the `unread` cells stand for a missing value."""
        missing = np.zeros(len(self.values), dtype=bool)
        missing[unread] = [cell.lower() in MISSING for cell in self.values[unread]]
        return missing

    def nearly_all(self, alike: np.ndarray) -> bool:
        """Tells whether the cells that are not `alike` are too few to be meant."""
        odd = ~alike & ~self.are_missing(~alike)
        if not odd.any():
            return bool(alike.any())
        rows = np.bincount(self.codes)
        alike_rows, odd_rows = rows[alike].sum(), rows[odd].sum()
        return bool(
            alike_rows >= 9 * odd_rows
            or alike.sum() >= 9 * odd.sum()
            or (odd_rows == 1 and alike_rows >= 3)
        )

    def refuse_any(self, odd: np.ndarray, rule: str) -> None:
        if odd.any():
            refuse(self.column, int(odd[self.codes].argmax()), rule)

    def spread(
        self, parsed: pd.Series, kind: str, or_categories: bool = False
    ) -> pd.Series:
        """Returns the whole column, given what each distinct cell was read as."""
        unread = parsed.isna().to_numpy()
        rule = f"A column of {kind} must hold only {kind}, all written the same way. "
        rule += "Correct the cell or leave it blank"
        if or_categories:
            rule += (
                '; if the column holds categories, use `astype("category")` on it, or '
                "name it in `categorical=` of `read_csv`"
            )
        self.refuse_any(unread & ~self.are_missing(unread), f"{rule}.")
        return self._take(parsed)

    def text(self) -> pd.Series:
        values = self.values.to_numpy(copy=True)
        if not any(values):
            return self._take(pd.Series(np.nan, index=self.values.index))
        if not all(map(str.isascii, values)):
            values[:] = list(map(join_accents, values))
        if not all(values):
            values[values == ""] = np.nan
        return self._take(pd.Series(values, dtype="str", copy=False))

    def _take(self, parsed: pd.Series) -> pd.Series:
        array = parsed.array.take(self.codes)
        return pd.Series(array, self.column.index, name=self.column.name, copy=False)


def _split_number(cell: str, decimal: str) -> tuple[str, str] | None:
    """Returns a number as Python spells it, and its unit; `None` for anything else."""
    match = _NUMBERS[decimal].fullmatch(
        cell if cell.isascii() else cell.translate(_TO_ASCII)
    )
    if match is None:
        return None
    sign, currency, late_sign, digits, minus, unit, close = match.groups("")
    sign += late_sign + minus + close
    digits = digits.translate(_TO_PYTHON[decimal])
    if sign not in ("", "+", "-", "()") or digits.count(".") > 1:
        return None
    return ("-" if sign in ("-", "()") else "") + digits, currency + unit.strip()


def _read_numbers(cells: _Cells, decimal: str | None) -> tuple[pd.Series, np.ndarray]:
    """Returns each cell's number or NaN, and whether it looks like a number."""
    decimal = decimal or _find_decimal(cells)
    parts = [_split_number(cell, decimal) for cell in cells.values]
    units = Counter(part[1] for part in parts if part)
    unit = units.most_common(1)[0][0] if units else ""
    # 5 among $4 and $6 is plain enough, but not among 4% and 6%, or 4 kg and 6 kg.
    currency = next((u for u, _ in units.most_common() if u and u in _CURRENCIES), "")
    allowed = {"", currency} if unit in ("", currency) else {unit}
    texts = [part[0] if part and part[1] in allowed else "nan" for part in parts]
    if unit == "%":
        numbers = np.array([float(_WIDE.divide(Decimal(text), 100)) for text in texts])
    else:
        try:
            numbers = np.array(list(map(int, texts)), dtype=np.int64)
        except (ValueError, OverflowError):
            numbers = np.array(list(map(float, texts)))
    alike = ~np.isnan(numbers)
    for index in np.flatnonzero(~alike):  # Another mark or symbol, but not "12 Main".
        cell = cells.values.iat[index]
        alike[index] = not cell[-1:].isalpha() and is_number(cell)
    return pd.Series(numbers), alike


def _find_decimal(cells: _Cells) -> str:
    with_comma = cells.where(lambda cell: "," in cell)
    if not with_comma.any() and all(cell.count(".") < 2 for cell in cells.values):
        return "."
    if marks := decimal_marks(cells.values):
        return marks.most_common(1)[0][0]
    numbers = cells.where(is_number)
    if cells.nearly_all(numbers):
        cells.refuse_any(
            numbers & with_comma,
            "A comma before three digits may mark decimals or thousands, and no cell "
            'of this column shows which. Pass `decimal=","` or `decimal="."` to '
            "`read_csv`, or convert the column to numbers.",
        )
    return "."


def _read_dates(cells: _Cells, dayfirst: bool | None) -> tuple[pd.Series, np.ndarray]:
    """Returns each cell's date or NaT, and whether it looks like a date."""
    dates = np.full(len(cells.values), "NaT", dtype="datetime64[us]")
    order = dayfirst
    # pandas would read these two words as the present time.
    unread = cells.values[~cells.values.isin(["now", "today"])]
    if any("q" in cell.lower() for cell in unread.iloc[:_PROBE_SIZE]):
        unread = unread.map(csv_dates.quarter_as_month)
    if _find_yearfirst(cells, dayfirst):
        unread = unread.map(csv_dates.with_century)
    tried: set[str | None] = {None}
    while cell := next(
        (
            cell
            for cell in unread
            if csv_dates.date_format(cell, bool(order)) not in tried
        ),
        None,
    ):
        if order is None and csv_dates.EITHER_ORDER.match(cell):
            order = _find_dayfirst(cells)
        spelling = csv_dates.date_format(cell, bool(order))
        tried.add(spelling)
        read = pd.to_datetime(
            unread, format=spelling, errors="coerce", utc=True, cache=False
        )
        dates[unread.index] = read.dt.tz_localize(None)
        unread = unread[read.isna()]
    alike = ~np.isnat(dates)
    alike[unread.index] = [is_date(cell) for cell in unread]
    return pd.Series(dates), alike


def _find_yearfirst(cells: _Cells, dayfirst: bool | None) -> bool:
    shown = csv_dates.shows_yearfirst(cells.values, dayfirst)
    if shown is None and cells.nearly_all(dates := cells.where(is_date)):
        cells.refuse_any(
            dates,
            "These dates may have the year first or last. Write it with four digits, "
            "or pass `dayfirst=True` to `read_csv` if the day comes first and "
            "`dayfirst=False` if it does not.",
        )
    return bool(shown)


def _find_dayfirst(cells: _Cells) -> bool:
    if (shown := csv_dates.shows_dayfirst(cells.values)) is not None:
        return shown
    dates = cells.where(is_date)
    if cells.nearly_all(dates):
        cells.refuse_any(
            dates & cells.where(csv_dates.depends_on_order),
            "These dates may start with the day or the month, and none of them shows "
            "which. Pass `dayfirst=True` or `dayfirst=False` to `read_csv`, or write "
            "them as 2024-01-31.",
        )
    return False

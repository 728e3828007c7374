"""Tells a header that has numbers or dates for names from a first row of data."""

import re
from collections import Counter

import numpy as np

from kerakit.data.cells import to_number
from kerakit.data.csv_dates import is_clock, is_date
from kerakit.data.csv_rows import Row, is_value, is_word

# What people call the column that labels the rows.
_HEADING = re.compile(
    r"(?:\w+[ _.])?(?:id|name)|label|class|category|group|type|key|code|index|row|item"
    r"|sample|subject|target",
    re.IGNORECASE,
)


@np.errstate(all="ignore")
def values_are_names(row: Row, below: list[Row]) -> bool | None:
    """Tells `sample,400,410,420` from `Al,3,1,4`. In doubt, it returns `None`."""
    below = [other for other in below if len(other.cells) >= row.extent]
    places = [i for i, cell in enumerate(row.cells) if is_value(cell)]
    labels = [i for i, cell in enumerate(row.cells) if is_word(cell)]
    if not below or (row.cells[0] and not labels):
        return False
    names = np.array([to_number(row.cells[i]) for i in places])
    numbers = np.array([[to_number(other.cells[i]) for i in places] for other in below])
    if all(is_date(row.cells[i]) or is_clock(row.cells[i]) for i in places):
        return bool(np.isfinite(numbers).any(axis=0).all())
    if all(is_word(other.cells[i]) for other in below for i in places):
        return None
    if not np.isfinite(names).all() or len(set(names)) < len(names):
        return False

    stands_out = all(map(_is_far, names, numbers.T))
    is_whole = all(row.cells[i].isdecimal() for i in places)
    if is_whole and _are_quoted_alone(row, below, places):
        return True
    may_be_names = is_whole and bool((np.diff(names) > 0).all())
    may_be_names = may_be_names and _differs_from_data(row, below, labels, numbers)
    may_be_names = may_be_names or any(_is_heading(row, below, i) for i in labels)
    if len(names) == 1:
        among_fractions = is_whole and (numbers != numbers.round()).all()
        return None if may_be_names or (stands_out and among_fractions) else False
    steps = set(np.diff(names))
    if is_whole and _are_years(names).all() and _are_years(numbers).mean() < 0.5:
        in_order = min(steps) > 0 or max(steps) < 0
        if steps in ({1}, {-1}, {5}, {10}) or (in_order and stands_out):
            return True
    if is_whole and names[0] == 0 and steps == {1}:  # pandas: ,0,1 and 0,1,target.
        named = [i for i in range(row.extent) if i not in places]
        if all(is_value(other.cells[i]) for other in below[:5] for i in named):
            return True
    steps_recur = (numbers == numbers[:, :1] + names - names[0]).all(
        axis=1
    ).mean() > 0.5
    is_scale = len(names) > 2 and len(steps) == 1 and not steps_recur
    if is_scale and stands_out:
        return True
    is_long_scale = is_scale and (names[0] == 1 or len(names) > 3)
    return None if may_be_names or stands_out or is_long_scale else False


def _are_quoted_alone(row: Row, below: list[Row], places: list[int]) -> bool:
    """Tells whether the row's numbers are in quotes, as text is, and no others are."""

    def are_quoted(other: Row) -> list[bool]:
        return [f'"{other.cells[i]}"' in other.text for i in places]

    return all(are_quoted(row)) and not any(any(are_quoted(other)) for other in below)


def _is_heading(row: Row, below: list[Row], place: int) -> bool:
    """Tells `id` above labels from `class` among other such words."""
    return bool(_HEADING.fullmatch(row.cells[place])) and not any(
        _HEADING.fullmatch(other.cells[place]) for other in below
    )


def _differs_from_data(
    row: Row, below: list[Row], labels: list[int], numbers: np.ndarray
) -> bool:
    """Tells whether the rows below all have a trait that a row of integers lacks."""
    if len(below) < 3 or not labels:
        return False
    if numbers.size >= 6 and (numbers % 1 > 0).all():
        return True

    def is_odd(label: str, column: list[str]) -> bool:
        if label in column:
            return False
        others = set(map(_shape, column))
        is_plain = _shape(label) == "lower" or others == {"code"}
        if is_plain and _shape(label) not in others and len(others) == 1:
            return True  # As city is above Oslo and Bern, or Gene above A1 and B2.
        return len(column) >= 20 and min(Counter(column).values()) >= 5

    return all(
        is_odd(row.cells[i], [other.cells[i] for other in below]) for i in labels
    )


def _shape(cell: str) -> str:
    if any(map(str.isdigit, cell)):
        return "code"
    return "lower" if cell.islower() else "other"


def _are_years(numbers: np.ndarray) -> np.ndarray:
    return (numbers >= 1800) & (numbers <= 2100) & (numbers == numbers.round())


def _is_far(number: float, column: np.ndarray) -> bool:
    """Tells whether a number is further from a column's range than that is wide."""
    column = column[np.isfinite(column)]
    if not len(column):
        return False
    distance = max(column.min() - number, number - column.max())
    # The range of a few rows says little, so there it must be of another size.
    return distance > (np.ptp(column) if len(column) >= 10 else 100 * abs(column).max())

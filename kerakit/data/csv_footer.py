"""Tells the notes and the totals below a table from its last rows of data."""

import re
from collections.abc import Iterable
from itertools import takewhile
from typing import NoReturn

import numpy as np
import pandas as pd

from kerakit.data.cells import is_number, parse_numbers
from kerakit.data.csv_layout import Layout
from kerakit.data.csv_rows import Row, is_value, is_word

_NOTE = re.compile(r"(sources?|notes?) ?:|```", re.IGNORECASE)
_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt):?", re.IGNORECASE)
_MEAN = re.compile(r"(average|avg\.?|mean):?", re.IGNORECASE)
# Each group is named after a method of a Series. Most of these labels are also names
# or titles, as Max and Total Recall are, so it takes the numbers to prove them.
_STATISTIC = re.compile(
    rf"(?:(?P<sum>{_TOTAL.pattern}|(sub-?)?totals?\b.*|sum of .*|all|overall)"
    rf"|(?P<mean>{_MEAN.pattern})|(?P<median>median)|(?P<count>count)"
    r"|(?P<min>min(imum)?)|(?P<max>max(imum)?)|(?P<std>sd|std|std?\.? ?dev\.?)):?",
    re.IGNORECASE,
)


def may_be_footer(row: Row, layout: Layout) -> bool:
    """Tells whether a last row needs `drop_footer`, which looks at those above it."""
    return bool(
        _NOTE.match(row.cells[0])
        or _is_note(row, layout, set_apart=True)
        or _statistic(row)
        or (layout.width > 1 and len(row.filled) == 1)
    )


def drop_footer(rows: list[Row], layout: Layout) -> None:
    """Removes the notes and the totals from the end of `rows`."""
    set_apart = None
    while len(rows) > 1:
        if set_apart is None:  # A gap sets apart every line of the note that follows.
            note = takewhile(lambda row: len(row.filled) == 1, reversed(rows))
            set_apart = any(row.after_gap for row in note)
        if not _is_note(rows[-1], layout, set_apart) and not _is_summary(rows, layout):
            break
        last = rows.pop()
        if last.after_gap or len(last.filled) > 1:
            set_apart = None
    if len(rows) > 1 and _may_be_note(rows, layout):
        refuse_last_row(rows[-1], "may be a note or a row of data")


def ends_in_sums(columns: Iterable[pd.Series]) -> bool:
    """Tells whether the last row's numbers are mostly the exact sums of those above."""
    addends: list[int] = []
    for column in columns:
        if column.dtype.kind not in "if":
            continue
        values = column.to_numpy()
        above, last = values[:-1], float(values[-1])
        if last and np.isfinite(last):
            parts = above[:100], above  # The first spares most columns a full pass.
            is_sum = not any((np.abs(part) >= abs(last)).any() for part in parts)
            with np.errstate(all="ignore"):
                is_sum = is_sum and abs(np.nansum(above) / last - 1) < 1e-12
            addends.append(int((np.abs(above) > 0).sum()) if is_sum else 0)
    # A few add up by chance, as 1, 2 and 3 do to 6, and as any column of 0, 1, 2, 3.
    are_enough = sum(addends) >= 5 and max(addends) >= 3
    return are_enough and 2 * addends.count(0) <= len(addends)


def refuse_last_row(row: Row, doubt: str) -> NoReturn:
    raise ValueError(
        f"The last row {doubt}. Pass `skipfooter=` with the number of lines to leave "
        f"out, or `skipfooter=0` to keep them all. Received: {row}"
    )


def _is_note(row: Row, layout: Layout, set_apart: bool) -> bool:
    """Tells a last line of prose from a row of data with blank or faulty cells."""
    first = row.cells[0]
    is_full = len(row.cells) == layout.width
    has_values = any(map(is_value, row.cells))
    if _NOTE.match(first):
        fits = is_full and len(row.filled) > 1 and not layout.holds_values[0]
        stands_out = row.after_gap or any(layout.words_among_values(row))
        return not fits or (stands_out and not has_values)
    if not is_word(first) or first[0].isdigit() or layout.width == 1:
        return False
    spaces = row.text.strip().count(" ")
    if layout.holds_values[0]:
        if is_full:
            return not has_values and (" " in first or set_apart)
        return not has_values or spaces >= max(2, layout.width)
    if len(row.filled) > 1:
        return False
    if is_full:
        return first[0] in "*©" or (set_apart and spaces >= 2)
    return first[0] in "*©" or set_apart or spaces >= 3


def _may_be_note(rows: list[Row], layout: Layout) -> bool:
    """Tells a last row that fits the table, but has prose unlike any row above."""
    last = rows[-1]
    if _NOTE.match(last.cells[0]):
        firsts = (row.cells[0] for row in rows[:-1] if len(row.filled) > 1)
        return not any(map(_NOTE.match, firsts))
    if layout.width == 1 or last.filled != last.cells[:1]:
        return False
    table = takewhile(lambda row: len(row.filled) > 1, rows)
    words = [len(row.cells[0].split()) for row in table]
    is_one_block = all(len(row.filled) == 1 for row in rows[len(words) :])
    return is_one_block and len(last.cells[0].split()) > max([1, *words]) and any(words)


def _statistic(row: Row) -> str | None:
    """Returns the statistic that a row's first cell may name."""
    match = _STATISTIC.fullmatch(row.filled[0])
    return match.lastgroup if match else None


def _is_plain_summary(row: Row) -> bool:
    return bool(_TOTAL.fullmatch(row.filled[0]) or _MEAN.fullmatch(row.filled[0]))


def _is_summary(rows: list[Row], layout: Layout) -> bool:
    """Tells whether the last row holds the totals or the means of the others."""
    last = rows[-1]
    if (statistic := _statistic(last)) is None:
        return False
    label = last.filled[0]
    place = last.cells.index(label)
    if _is_plain_summary(last) and layout.holds_values[place : place + 1] == [True]:
        return True
    if any(row.cells[place : place + 1] == [label] for row in rows[:-1]):
        return False  # A category like any other.
    above = [
        row
        for row in rows[:-1]
        if len(row.cells) >= last.extent and not _is_plain_summary(row)
    ]
    while statistic != "sum" and above and _statistic(above[-1]):
        above.pop()
    agree, is_constant = _compare(last, above, statistic)
    if _TOTAL.fullmatch(label):
        if not agree.any():
            refuse_last_row(last, "is labelled as a total, but is not the others' sum")
        return True
    if not (is_constant.all() and _is_plain_summary(last)):
        agree = agree[~is_constant]  # Any row has the mean of a constant column.
    if not agree.any() or agree.mean() < 0.5:
        return False
    if statistic not in ("sum", "mean"):
        refuse_last_row(last, f"may be data, or the {statistic} of the others")
    return True


def _compare(last: Row, above: list[Row], statistic: str) -> np.ndarray:
    """Tells, for each number, if it is the statistic, and if its column is constant."""
    found = []
    for i, cell in enumerate(last.cells):
        if not is_number(cell):
            continue
        try:
            numbers = parse_numbers(pd.Series([*(row.cells[i] for row in above), cell]))
        except ValueError:
            continue
        decimals = re.search(r"[.,](\d+)$", cell)
        rounding = 0.5 * 10.0 ** -len(decimals[1]) if decimals else 1e-8
        with np.errstate(all="ignore"):
            wanted = numbers[:-1].agg(statistic)
            agrees = np.isclose(wanted, numbers.iloc[-1], rtol=1e-3, atol=rounding)
        found.append((agrees, numbers.nunique() == 1))
    return np.array(found, dtype=bool).reshape(-1, 2).T

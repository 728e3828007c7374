"""Reads the rows of a CSV file whose layout is known, with the C parser of pandas."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from kerakit.data.cells import MISSING, is_code, is_number, parse_numbers
from kerakit.data.csv_layout import Layout
from kerakit.data.csv_rows import SPACES, Row, is_value, is_word, split_rows

_MISSING_SPELLINGS = sorted(
    {spell(cell) for cell in MISSING for spell in (str, str.upper, str.title)} | {"NaN"}
)
_NOTE = re.compile(r"(sources?|notes?) ?:|```", re.IGNORECASE)
_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt):?", re.IGNORECASE)
_MEAN = re.compile(r"(average|mean):?", re.IGNORECASE)
_SHORT_FILE = 20_000  # Characters. Checking each of so few rows costs nothing.


def read_table(
    text: str,
    layout: Layout,
    decimal: str | None,
    as_text: list[int],
    skipfooter: int | None,
) -> pd.DataFrame:
    """Returns the data rows, in columns that are labelled by position.

    A column of plain numbers with the `decimal` mark comes as numbers, unless it is
    in `as_text`. Every other column comes as the text that was written.
    """

    def parse(body: bytes, sep: str, width: int) -> pd.DataFrame:
        return _parse(body, sep, width, layout, decimal, as_text)

    if not skipfooter and _looks_regular(text, layout):
        body = text[layout.sample[0].start :].encode()
        try:
            table = parse(body, layout.sep, max(layout.width, len(layout.names)))
            if _is_regular(table, body, layout):
                return table
        except pd.errors.ParserError:
            pass  # Going row by row either mends the file or names the line at fault.
    rows = list(data_rows(text, layout))
    width = len(layout.names)
    if skipfooter is None:
        _drop_footer(rows, layout)
    elif skipfooter:
        last = len(re.findall(r"\r\n?|\n", text.rstrip())) + 1 - skipfooter
        rows = [row for row in rows if row.line <= last]
    if not rows:
        raise ValueError(
            "A table must have at least one row of data. Received: no rows"
        )
    tidy = io.StringIO()
    writer = csv.writer(tidy, delimiter="\t")
    for row in rows:
        if len(row.cells) < width or any(row.cells[width:]):
            layout.refuse_width(row, width)
        writer.writerow(row.cells[:width])
    return parse(tidy.getvalue().encode(), "\t", width)


def data_rows(text: str, layout: Layout) -> Iterator[Row]:
    """Yields the rows below the header, without comments and repeats of the header."""
    first = layout.sample[0]
    header = layout.header and layout.header.cells
    for row in split_rows(text, layout.sep, layout.comment, first.start, first.line):
        if row.cells != header and not layout.is_comment(row):
            yield row


def _looks_regular(text: str, layout: Layout) -> bool:
    """Tells a long file that seems to hold nothing but data below its header."""
    first = layout.sample[0]
    if len(text) < _SHORT_FILE or first.text.endswith("\r"):
        return False
    if len(first.cells) != layout.width:
        return False  # pandas holds the other rows to the width of the first.
    if layout.comment and text.find(layout.comment, first.start) >= 0:
        for match in re.finditer(
            rf"\n{re.escape(layout.comment)}.*", text[first.start :]
        ):
            line = match[0][1:].replace('"', "")
            if any(
                map(layout.is_comment, split_rows(line, layout.sep, layout.comment))
            ):
                return False
    if layout.header and text.find(layout.header.text.strip("\r\n"), first.start) >= 0:
        return False
    end = text[-_SHORT_FILE:].rstrip().rpartition("\n")[2].replace('"', "")
    return not any(
        _is_note(row._replace(after_gap=True), layout) or _summary_label(row)
        for row in split_rows(end, layout.sep, "")
    )


def _is_regular(table: pd.DataFrame, body: bytes, layout: Layout) -> bool:
    """Tells whether no row was empty, short or long, which pandas lets pass."""
    width = len(layout.names)
    if table.iloc[:, width:].notna().to_numpy().any():
        return False
    blank_ends = table.iloc[:, width - 1].isna()
    if not blank_ends.any():
        return True
    if layout.sep == SPACES or table[blank_ends].isna().all(axis=1).any():
        return False
    codes = np.frombuffer(body, dtype=np.uint8)
    separators = codes == ord(layout.sep)
    if b'"' in body:
        separators &= ~np.logical_xor.accumulate(codes == ord('"'))
    return np.count_nonzero(separators) == len(table) * (table.shape[1] - 1)


def _parse(
    body: bytes,
    sep: str,
    width: int,
    layout: Layout,
    decimal: str | None,
    as_text: list[int],
) -> pd.DataFrame:
    def read(kinds: dict[int, Any], **options: Any) -> pd.DataFrame:
        return pd.read_csv(
            io.BytesIO(body),
            sep=r"\s+" if sep == SPACES else sep,
            header=None,
            names=range(width),
            dtype=kinds,
            decimal=decimal or ".",
            skipinitialspace=True,
            keep_default_na=False,
            na_values={
                i: [""] if i in kinds else _MISSING_SPELLINGS for i in range(width)
            },
            low_memory=False,  # Or else one column could mix numbers and text.
            **options,
        )

    samples = [layout.column_sample(i) for i in range(width)]
    kinds = {
        # Categories are quicker only where there are few of them.
        i: "category" if 2 * len(set(cells)) < len(cells) else object
        for i, cells in enumerate(samples)
        if i in as_text or not _are_plain_numbers(cells, decimal)
    }
    table = read(kinds)
    surprises = [
        i
        for i in range(width)
        if i not in kinds and _may_be_misread(table[i], samples[i])
    ]
    if surprises:
        table[surprises] = read(dict.fromkeys(surprises, object), usecols=surprises)
    return table


def _are_plain_numbers(cells: list[str], decimal: str | None) -> bool:
    fraction = f"[{decimal}]?\\d*" if decimal else ""
    plain = re.compile(rf"[-+]?\d*{fraction}(e[-+]?\d+)?", re.IGNORECASE)
    cells = [cell for cell in cells if cell.lower() not in MISSING]
    return bool(cells) and all(plain.fullmatch(c) and not is_code(c) for c in cells)


def _may_be_misread(column: pd.Series, sample: list[str]) -> bool:
    """Tells whether a column that began with numbers went on with text or codes."""
    if column.dtype.kind not in "if":
        return True
    # After 10115 and 20095, a smaller number may have been written as 08123.
    lengths = {len(cell) if cell.isdigit() else 0 for cell in sample if is_number(cell)}
    length = lengths.pop() if len(lengths) == 1 else 0
    return length > 1 and column.min() < 10 ** (length - 1)


def _drop_footer(rows: list[Row], layout: Layout) -> None:
    """Removes the notes and the totals from the end of `rows`."""
    while len(rows) > 1:
        # The lines of a note that follows a gap are all set apart by it.
        block = next(
            (row for row in reversed(rows) if row.after_gap or len(row.filled) > 1),
            rows[0],
        )
        last = rows[-1]._replace(
            after_gap=block.after_gap and (block is rows[-1] or len(block.filled) == 1)
        )
        if not _is_note(last, layout) and not _is_summary(rows, layout):
            return
        rows.pop()


def _is_note(row: Row, layout: Layout) -> bool:
    first = row.cells[0]
    if _NOTE.match(first):
        return (
            layout.holds_values[0]
            or not any(map(is_value, row.cells[1:]))
            or len(row.cells) != layout.width
        )
    if not is_word(first) or layout.width == 1:
        return False
    has_values = any(map(is_value, row.cells))
    if layout.holds_values[0]:
        is_prose = not any(map(str.isdigit, first[:2]))
        return is_prose and (not has_values or len(row.cells) != layout.width)
    is_sentence = len(row.cells) == 1 and first.count(" ") >= 3
    set_apart = row.after_gap or first.startswith(("*", "©")) or is_sentence
    return set_apart and len(row.filled) == 1


def _summary_label(row: Row) -> Callable[[pd.Series], float] | None:
    """Returns the statistic that a row's first cell names, if any."""
    if _TOTAL.fullmatch(row.filled[0]):
        return pd.Series.sum
    return pd.Series.mean if _MEAN.fullmatch(row.filled[0]) else None


def _is_summary(rows: list[Row], layout: Layout) -> bool:
    """Tells whether the last row holds the totals or the means of the others."""
    last = rows[-1]
    statistic = _summary_label(last)
    if statistic is None:
        return False
    label = last.filled[0]
    place = last.cells.index(label)
    if layout.holds_values[place : place + 1] == [True]:
        return True
    if any(row.cells[place : place + 1] == [label] for row in rows[:-1]):
        return False  # A category like any other.
    above = [
        r.cells
        for r in rows[:-1]
        if len(r.cells) >= last.extent and not _summary_label(r)
    ]
    for i, cell in enumerate(last.cells):
        if is_number(cell):
            try:
                numbers = parse_numbers(
                    pd.Series([*(cells[i] for cells in above), cell])
                )
            except ValueError:
                continue
            if np.isclose(statistic(numbers[:-1]), numbers.iloc[-1], rtol=1e-3):
                return True
    if statistic is pd.Series.mean:
        return False
    raise ValueError(
        "The last row is labelled as a total, but is not the sum of the others. Pass "
        f"`skipfooter=1` to leave it out, or `skipfooter=0` to keep it. "
        f"Received: {last}"
    )

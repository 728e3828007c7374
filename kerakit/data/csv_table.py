"""Reads the rows of a CSV file whose layout is known, with the C parser of pandas."""

import contextlib
import csv
import functools
import io
import re
import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd

from kerakit.data.cells import MISSING, is_code
from kerakit.data.csv_file import Body, CsvFile
from kerakit.data.csv_footer import drop_footer, may_be_footer
from kerakit.data.csv_layout import Layout
from kerakit.data.csv_rows import (
    BYTE_ORDER_MARK,
    SPACES,
    Row,
    is_value,
    is_word,
    split_rows,
)

_MISSING_SPELLINGS = sorted(
    {spell(cell) for cell in MISSING for spell in (str, str.upper, str.title)} | {"NaN"}
)
_ISO_DATE = re.compile(r"[12]\d{3}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d)?)?")
_BLOCK_BYTES = 1 << 18  # Small enough to stay in the processor's cache.
_SHORT_FILE = 20_000  # Characters. Checking each of so few rows costs nothing.


def read_table(
    file: CsvFile,
    layout: Layout,
    decimal: str | None,
    as_text: list[int],
    skipfooter: int | None,
) -> pd.DataFrame:
    """Returns the data rows, in columns that are labelled by position.

    Plain numbers with the `decimal` mark come as numbers, and ISO dates as dates,
    unless their column is in `as_text`. All else comes as the text that was written.
    """
    parse = functools.partial(_parse, layout=layout, decimal=decimal, as_text=as_text)
    first = layout.sample[0]
    is_long = len(file.text) > _SHORT_FILE
    is_joined = BYTE_ORDER_MARK in file.text
    if is_long and not (skipfooter or is_joined or first.text.endswith("\r")):
        body = file.body(first.line)
        if not _has_other_lines(body, layout):
            with contextlib.suppress(pd.errors.ParserError):
                table = parse(body, layout.sep, max(layout.width, len(layout.names)))
                if _is_regular(table, body, layout):
                    return table
    # Going row by row is slower, but mends the file or names the line at fault.
    return parse(_tidy(file.text, layout, skipfooter), "\t", len(layout.names))


def _tidy(text: str, layout: Layout, skipfooter: int | None) -> Body:
    """Returns the data rows alone, separated by tabs."""
    rows = list(data_rows(text, layout))
    width = len(layout.names)
    if skipfooter is None:
        drop_footer(rows, layout)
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
    return Body(tidy.getvalue().encode())


def data_rows(text: str, layout: Layout) -> Iterator[Row]:
    """Yields the rows below the header, without comments and repeats of the header."""
    first = layout.sample[0]
    header = layout.header and layout.header.cells
    for row in split_rows(text, layout.sep, layout.comment, first.line):
        layout.check_comment(row)
        if row.cells != header and not layout.is_comment(row):
            yield row


def _has_other_lines(body: Body, layout: Layout) -> bool:
    """Tells whether there are comments among the rows, or a footer below them."""

    def split(line: bytes) -> Iterator[Row]:
        text = line.decode(errors="replace").replace('"', "")
        return split_rows(text, layout.sep, layout.comment)

    mark = layout.comment.encode()
    if mark and body.data.find(mark, body.start) >= 0:
        marked = re.compile(rb"\n( *%b.*)" % re.escape(mark))
        for match in marked.finditer(body.data, body.start):
            if any(map(layout.is_comment, split(match[1]))):
                return True
    return any(
        may_be_footer(row, layout)
        for row in split(body.data[-_SHORT_FILE:].rstrip().rpartition(b"\n")[2])
    )


def _is_regular(table: pd.DataFrame, body: Body, layout: Layout) -> bool:
    """Tells whether no row was empty, short, long or a header, as pandas may allow."""
    width = len(layout.names)
    if any(table[i].notna().any() for i in table.columns[width:]):
        return False
    if table[0].hasnans and table[table[0].isna()].isna().all(axis=1).any():
        return False
    if layout.header:
        names = zip(layout.header.cells, table.dtypes, strict=False)
        ruled_out = any(is_word(name) and dtype.kind in "ifM" for name, dtype in names)
        header = layout.header.text.strip("\r\n").encode()
        if not ruled_out and body.data.find(header, body.start) >= 0:
            return False
    expected = table.size if layout.sep == SPACES else table.size - len(table)
    return _count_separators(body, layout.sep) == expected


def _count_separators(body: Body, sep: str) -> int:
    """Counts those outside quotes. For spaces, it counts the cells instead."""
    data = np.frombuffer(body.data, dtype=np.uint8, offset=body.start)
    has_quotes = body.data.find(b'"', body.start) >= 0
    count, in_quotes, after_space = 0, False, True
    for start in range(0, len(data), _BLOCK_BYTES):
        block = data[start : start + _BLOCK_BYTES]
        found = block <= ord(" ") if sep == SPACES else block == ord(sep)
        if has_quotes:
            quoted = np.logical_xor.accumulate(block == ord('"')) ^ in_quotes
            found, in_quotes = found & ~quoted, quoted[-1]
        if sep == SPACES:
            found, after_space = np.append(after_space, found[:-1]) & ~found, found[-1]
        count += int(np.count_nonzero(found))
    return count


def _parse(
    body: Body,
    sep: str,
    width: int,
    layout: Layout,
    decimal: str | None,
    as_text: list[int],
) -> pd.DataFrame:
    def read(texts: dict[int, str], dates: list[int]) -> pd.DataFrame:
        missing = {i: [""] if i in texts else _MISSING_SPELLINGS for i in range(width)}
        # A column of mixed types is read again below.
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            return body.read(
                sep=r"\s+" if sep == SPACES else sep,
                header=None,
                names=range(width),
                dtype=texts or None,
                decimal=decimal or ".",
                parse_dates=dates,
                skipinitialspace=body.data.find(b" ", body.start) >= 0,  # It is slow.
                keep_default_na=False,
                na_values=missing,
            )

    samples = {i: layout.column_sample(i) for i in range(width)}
    texts, dates = {}, []
    for i, cells in samples.items():
        if i not in as_text and cells and _is_iso_date(cells[0]):
            dates.append(i)
        elif i in as_text or not _are_plain_numbers(cells, decimal):
            # A few categories are quicker, but with no word pandas turns 007 into 7.
            has_word = any(cell[:1].isalpha() and is_word(cell) for cell in cells)
            are_few = 2 * len(set(cells)) < len(cells)
            texts[i] = "category" if has_word and are_few else "str"
    table = read(texts, dates)
    if not isinstance(table.index, pd.RangeIndex):  # It took a long row for an index.
        raise pd.errors.ParserError
    surprises = [
        i for i in samples if i not in texts and _may_be_misread(table[i], samples[i])
    ]
    if surprises:
        dates = [i for i in dates if i not in surprises]
        table = read(texts | dict.fromkeys(surprises, "str"), dates)
    return table


def _is_iso_date(cell: str) -> bool:
    """Tells a date that pandas reads quickly, and holds the rest of its column to."""
    if not _ISO_DATE.fullmatch(cell):
        return False
    return pd.notna(pd.to_datetime(cell, format="ISO8601", errors="coerce"))


def _are_plain_numbers(cells: list[str], decimal: str | None) -> bool:
    fraction = rf"(?:[{decimal}]\d*)?" if decimal else ""
    plain = re.compile(rf"[-+]?\d*{fraction}(e[-+]?\d+)?", re.IGNORECASE)
    cells = [cell for cell in cells if cell.lower() not in MISSING]
    return bool(cells) and all(plain.fullmatch(c) and not is_code(c) for c in cells)


def _may_be_misread(column: pd.Series, sample: list[str]) -> bool:
    """Tells whether a column that began with values went on with text or codes."""
    if column.dtype.kind == "M":  # pandas reads "today" as the present instant.
        return column.dt.microsecond.max() > 0
    if column.dtype.kind not in "if":
        return True
    # After 10115 and 20095, a smaller number may have been written as 08123.
    lengths = {len(cell) if cell.isdigit() else 0 for cell in sample if is_value(cell)}
    length = lengths.pop() if len(lengths) == 1 else 0
    return length > 1 and column.min() < 10 ** (length - 1)

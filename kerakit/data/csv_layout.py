"""Works out from the first rows of a CSV file where its table is, and its names."""

import dataclasses
import re
from collections.abc import Hashable
from itertools import pairwise
from typing import NoReturn

from kerakit.data.csv_names import values_are_names
from kerakit.data.csv_rows import (
    SPACES,
    Row,
    guess_separator,
    is_value,
    is_word,
    split_rows,
    take_sample,
    usual_width,
)

_EXCEL_SEPARATOR = re.compile(r'"?sep=(.)"?\W*?(?:\r|\n|$)', re.IGNORECASE)
_SPREADSHEET_ERROR = re.compile(r"#N/A|#[A-Z/0]+[!?]|###+")
_UNIT = re.compile(
    r"[(\[].*[)\]]|[-%$€£]|°[CF]?|[kcmµn]?[gmslVAWN]|k?Hz|min|(?=\S+$).+/.+"
)
_INDEX_NAME = re.compile(r"row\.?names|unnamed: 0(\.\d+)?", re.IGNORECASE)


@dataclasses.dataclass
class Layout:
    """Where a file's table is, and what its columns are."""

    sep: str
    comment: str
    comment_is_given: bool  # If so, no line that starts with it is data.
    width: int  # The number of fields in most rows, with any blank ones at the end.
    # Whether each column is mostly numbers, dates or booleans.
    holds_values: list[bool]
    sample: list[Row] = dataclasses.field(default_factory=list)  # The first data rows.
    header: Row | None = None
    names: list[Hashable] = dataclasses.field(default_factory=list)  # "" for none.
    index_columns: list[int] = dataclasses.field(default_factory=list)

    def is_comment(self, row: Row) -> bool:
        """Tells a comment from a row that starts with a colour or with #1."""
        if not self.comment or not row.text.lstrip().startswith(self.comment):
            return False
        if row.is_remark or self.comment_is_given:
            return True
        is_full = len(row.cells) == self.width
        if self.holds_values[0]:
            is_data = is_full and bool(_SPREADSHEET_ERROR.fullmatch(row.cells[0]))
        else:
            is_data = is_full or any(map(is_value, row.cells[1:]))
        return not is_data

    def check_comment(self, row: Row) -> None:
        """Refuses a comment inside the table that would also do as one of its rows."""
        if self.comment_is_given or not self.is_comment(row):
            return
        words = self.words_among_values(row)
        if (
            len(row.cells) == self.width
            and len(row.filled) >= min(2, self.width)
            and (row.is_remark or self._may_be_id(row))
            and not any(words if row.is_remark else words[1:])
        ):
            raise ValueError(
                'This line may be a comment or a row of data. Pass `comment="#"` to '
                f'skip such lines, or `comment=""` to keep them. Received: {row}'
            )

    def _may_be_id(self, row: Row) -> bool:
        """Tells `#2,b,4` from a row that is commented out, as `#2.5,b,4` must be."""
        if all(self.holds_values):  # As in the files of NumPy and gnuplot.
            return False
        first = row.cells[0].removeprefix(self.comment)
        is_label = first[:1].isalpha() and any(map(is_value, row.cells[1:]))
        return first.isdecimal() or (is_label and not is_value(first))

    def column_sample(self, position: int) -> list[str]:
        return [row.cells[position] for row in self.sample if position < len(row.cells)]

    def words_among_values(self, row: Row) -> list[bool]:
        """Tells, for each column of values, whether `row` has a word there."""
        cells = zip(row.cells, self.holds_values, strict=False)
        return [is_word(cell) for cell, holds_values in cells if holds_values]

    def refuse_width(self, row: Row, names: int) -> NoReturn:
        fields = len(row.cells) if len(row.cells) < names else row.extent
        source = f" in the header ({self.header})" if self.header else ""
        raise ValueError(
            "Every row must have one field for each column. Mend the file, or pass "
            "`names=` if the header is wrong, `sep=` if the separator is not "
            f"{self.sep!r}, or `skiprows=` or `skipfooter=` for other lines. "
            f"Received: {names} columns{source}, but {fields} fields in {row}"
        )


def guess_layout(
    text: str,
    *,
    sep: str | None,
    header: bool | None,
    names: list[Hashable] | None,
    index: bool | None,
    skiprows: int | None,
    comment: str | None,
) -> Layout:
    """Returns the layout of `text`. The arguments are those of `read_csv`."""
    skipped = skiprows or 0
    comment_is_given = comment is not None
    comment = "#" if comment is None else comment
    if told := _EXCEL_SEPARATOR.match(text):
        sep, skipped = sep or told[1], max(skipped, 1)
    sep = sep or guess_separator(text, comment, skipped + 1)
    rows = take_sample(split_rows(text, sep, comment, skipped + 1))
    table = [row for row in rows if not row.is_remark]
    if not table:
        _refuse_empty()
    width = usual_width(table)
    layout = Layout(sep, comment, comment_is_given, width, _find_values(table, width))

    table = [row for row in table if not layout.is_comment(row)] or table
    if skiprows is None:
        table = table[_count_titles(table, layout, header) :]
    first = table[0]
    comments = [row for row in rows if row.line < first.line and layout.is_comment(row)]
    for row in rows[rows.index(first) :]:
        layout.check_comment(row)
    if header is not False:
        if _is_header(table, layout, insist=bool(header)):
            layout.header = first
        else:
            layout.header = _find_commented_header(comments, layout)
            if header and not layout.header:
                layout.header = first
    if layout.header is None and comments and not comments[-1].is_remark:
        layout.check_comment(comments[-1])  # It may be the first row.
    if layout.header is first:
        if any(map(is_value, first.cells)):  # They say nothing of the cells below.
            layout.holds_values = _find_values(table[1:], width) or layout.holds_values
        table = _below_header(table, layout)
    if not table:
        _refuse_empty()
    layout.sample = table
    _name_columns(layout, names, index)
    return layout


def _refuse_empty() -> NoReturn:
    raise ValueError(
        "A table must have at least one row of data, besides its header and comments. "
        "Received: no rows"
    )


def _find_values(rows: list[Row], width: int) -> list[bool]:
    """Tells which columns are mostly values, leaving out what may be the header."""
    full = [row.cells for row in rows if len(row.cells) == width]
    full = [cells for cells in full if any(map(is_value, cells))] or full
    # In a column of words, a value or two that stand out prove nothing.
    if 4 * len(full) < len(rows) - 10:
        return [False] * width
    return [
        sum(map(is_value, cells)) >= max(1, sum(map(is_word, cells)))
        for cells in zip(*full, strict=True)
    ]


def _count_titles(rows: list[Row], layout: Layout, header: bool | None) -> int:
    """Returns how many rows come before the header, or before the data if none."""
    width = layout.width
    if not any(layout.holds_values):  # Only its width tells such a table from a title.
        least = min(2, max(row.extent for row in rows))
        full = (i for i, row in enumerate(rows) if len(row.filled) >= least)
        return next(full, 0)
    above = rows[: next((i for i, r in enumerate(rows) if _is_data(r, layout)), 0)]
    least = min(2, width - 1, rows[len(above)].extent)
    naming = [
        i
        for i, row in enumerate(above)
        if len(row.filled) >= least and _may_name_columns(row, layout)
    ]
    if naming and header is not False:
        # The header is the fullest row. Of equals it is the first of the last block.
        def rank(i: int) -> tuple[bool, int, bool, int]:
            row = above[i]
            fits = len(row.cells) >= width - 1 and row.extent <= width
            block = sum(other.after_gap for other in above[: i + 1])
            is_label = row.filled[0].endswith(":")
            return fits, _count_names(row) if fits else i, not is_label, block

        best = max(naming, key=rank)
        row, below = rows[best : best + 2]
        tops_table = _count_names(row) == width > 1 and not below.after_gap
        if tops_table or not _is_title(row, below, layout):
            return best
    # Without a header, a row with blank cells may well be data.
    titles = (_is_title(row, below, layout) for row, below in pairwise(rows))
    return next(
        (i for i, title in enumerate(titles) if not title or i == len(above)),
        len(above),
    )


def _count_names(row: Row) -> int:
    """Counts the filled cells, and the blank one above a saved index."""
    return len(row.filled) + (not row.cells[0])


def _may_name_columns(row: Row, layout: Layout) -> bool:
    """Tells a row of names from `Author:,Al,,` and from data such as `Al,Oslo,NA`."""
    if any(map(is_value, row.cells)):
        return False
    if row.filled[0].endswith(":"):
        return _count_names(row) == layout.width
    return len(row.cells) != layout.width or any(layout.words_among_values(row))


def _is_data(row: Row, layout: Layout) -> bool:
    """Tells a row that has the table's shape and values, unlike `Rows:,20,,,`."""
    cells = zip(row.cells, layout.holds_values, strict=False)
    return (
        len(row.cells) == layout.width
        and len(row.filled) >= min(3, layout.width - 1)
        and any(holds_values and is_value(cell) for cell, holds_values in cells)
        and not row.cells[0].endswith(":")
    )


def _is_title(row: Row, below: Row, layout: Layout) -> bool:
    """Tells a row that is neither data nor a header that is too short."""
    if not is_word(row.cells[0]) or layout.width == 1:
        return layout.width == 1 and is_word(row.cells[0]) and is_word(below.cells[0])
    if row.cells[0].endswith(":") or row.cells[0].startswith("```"):
        return True
    if len(row.filled) == 1:
        set_apart = below.after_gap or " " in row.cells[0] or len(row.cells) > 1
        may_be_data = len(row.cells) == layout.width and not layout.holds_values[0]
        return set_apart and below.extent > 1 and (below.after_gap or not may_be_data)
    return below.after_gap and not layout.width - 1 <= len(row.cells) <= layout.width


def _is_header(rows: list[Row], layout: Layout, insist: bool) -> bool:
    """Tells whether the first row names the columns."""
    first = rows[0]
    values = [cell for cell in first.cells if is_value(cell)]
    if not any(layout.holds_values):
        # Among words, only coming up again marks a cell as data.
        others = [row.cells for row in rows[1:] if row.cells != first.cells]
        again = sum(
            bool(cell) and any(cells[i : i + 1] == [cell] for cells in others)
            for i, cell in enumerate(first.cells)
        )
        if insist or not again or 2 * again >= len(first.filled):
            return insist or not again
    elif not values:
        shifted = len(first.cells) != layout.width or not first.cells[0]
        return shifted or any(layout.words_among_values(first))
    elif verdict := values_are_names(first, rows[1:]):
        return True
    elif verdict is False and not any(layout.words_among_values(first)):
        return False
    if insist:
        return True
    raise ValueError(
        "The first row looks partly like names and partly like data. Pass "
        "`header=True` or `header=False`, or `skiprows=` if it is neither. "
        f"Received: {first}"
    )


def _find_commented_header(comments: list[Row], layout: Layout) -> Row | None:
    """Returns the last comment that has a name for each column, as NumPy writes it."""
    for row in reversed(comments):
        text = row.text.strip().lstrip(layout.comment)
        if row.cells[0] == layout.comment and layout.sep != SPACES:
            text = row.text  # A column named #.
        elif row.cells[0].startswith("# of "):
            text = row.text
        for sep in (layout.sep, SPACES):
            named = next(split_rows(text.replace('"', ""), sep, ""), None)
            if (
                named
                and len(named.cells) == layout.width
                and any(map(str.isalpha, text))
                and not any(
                    is_value(cell) or cell.endswith(":") for cell in named.cells
                )
            ):
                return row._replace(cells=named.cells)
    return None


def _below_header(rows: list[Row], layout: Layout) -> list[Row]:
    """Returns the rows after the header, and after a row of units below it."""
    header, *rows = rows
    rows = [row for row in rows if row.cells != header.cells]
    if len(rows) < 2 or any(map(is_value, rows[0].cells)):
        return rows
    words = layout.words_among_values(rows[0])
    units = rows[0].filled
    if all(map(_UNIT.fullmatch, units)) and (any(words) or set(units) == {"-"}):
        return rows[1:]
    if len(words) > 1 and all(words):
        raise ValueError(
            "A table must have one row of names. Pass `skiprows=` for the lines above "
            "it, or skip both rows and pass `names=`. "
            f"Received: {header} and {rows[0]}"
        )
    return rows


def _name_columns(
    layout: Layout, names: list[Hashable] | None, index: bool | None
) -> None:
    """Sets the layout's `names` and `index_columns`."""
    header = layout.header
    full = [row for row in layout.sample if len(row.cells) == layout.width]
    widest = max(full or layout.sample, key=lambda row: row.extent)
    fields = widest.extent
    if names is not None:
        found = [""] * bool(index and len(names) == fields - 1) + names
        if not fields <= len(found) <= len(widest.cells):
            raise ValueError(
                "`names` must have one name for each field. "
                f"Received: {len(names)} names, but {fields} fields in {widest}"
            )
    elif header is None:
        found = list(range(fields))
    else:
        found = list(header.cells[: max(header.extent, fields)])
        one_short = len(found) == fields - 1
        if one_short and (index or (index is None and _has_row_names(header, full))):
            found.insert(0, "")
        if len(found) < fields:
            layout.refuse_width(widest, len(found))
    layout.names = found
    if index is None and header and names is None:
        saved = [bool(_INDEX_NAME.fullmatch(str(name))) for name in found]
        saved[0] |= found[0] == ""
        saved[0] |= str(found[0]).lower() == "index" and _counts_rows(full)
        if not all(saved):
            layout.index_columns = [i for i in range(len(found)) if saved[i]]
    elif index:
        layout.index_columns = [0]


def _counts_rows(rows: list[Row]) -> bool:
    labels = [row.cells[0] for row in rows]
    counts = ([str(first + i) for i in range(len(rows))] for first in (0, 1))
    return len(rows) > 1 and labels in counts


def _has_row_names(header: Row, rows: list[Row]) -> bool:
    """Tells R's `write.table`, which gives its row names no place in the header."""
    quoted = all(row.text.startswith('"') for row in [header, *rows])
    distinct = len({row.cells[0] for row in rows}) == len(rows)
    # Were every field quoted, the quotes would say nothing about the first.
    some_bare = any(row.text.count('"') < 2 * len(row.cells) for row in rows)
    # Under one bare name, 1,5 and 2,5 may as well have decimal commas.
    counted = _counts_rows(rows) and (quoted or len(header.cells) > 1)
    return counted or (quoted and distinct and some_bare)

"""Splits the text of a CSV file into rows, and finds what separates their cells."""

import csv
import functools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

from kerakit.data.cells import MISSING, is_boolean, is_number
from kerakit.data.csv_dates import is_clock, is_date

BYTE_ORDER_MARK = "\ufeff"  # Files that were joined have one in front of a later row.
SPACES = " "  # As a separator, any run of spaces and tabs.
# On a tie the earlier one wins, since the later ones are more common inside cells.
_SEPARATORS = ["\t", ";", "|", ",", SPACES]
_LINE = re.compile(r"[^\r\n]+(?:\r\n?|\n)?|\r\n?|\n")
_SAMPLE_ROWS = 100
_SAMPLE_CELLS = 5000


class Row(NamedTuple):
    line: int  # Counted from 1, as editors do.
    text: str
    cells: list[str]
    after_gap: bool  # Whether an empty row comes before it.
    is_remark: bool  # Written as a comment, unlike #1, #ff0000 or Excel's ####.

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    @property
    def extent(self) -> int:
        """The number of cells up to the last that is not blank."""
        return max((i + 1 for i, cell in enumerate(self.cells) if cell), default=0)

    def __str__(self) -> str:
        return f"{self.text.strip()[:80]!r} on line {self.line}"


@functools.lru_cache(maxsize=_SAMPLE_CELLS)  # Each guess asks about the same cells.
def is_value(cell: str) -> bool:
    """Tells a number, a date, a time or a boolean, which are unlikely to be names."""
    return is_number(cell) or is_boolean(cell) or is_date(cell) or is_clock(cell)


def is_word(cell: str) -> bool:
    return cell.lower() not in MISSING and not is_value(cell)


def split_rows(text: str, sep: str, comment: str, line: int = 1) -> Iterator[Row]:
    """Yields the rows that are not empty, from `line` on."""
    matches = _LINE.finditer(text, skip_lines(text, line - 1))
    after_gap = False
    for match in matches:
        raw, length = match[0].lstrip(BYTE_ORDER_MARK), 1
        is_remark = bool(comment and _remark(comment).match(raw))
        if '"' in raw and not is_remark:
            # A quoted cell may hold line breaks, so the reader takes more lines.
            lines = chain([raw], (later[0] for later in matches))
            cells, length = _split_quoted(lines, sep, line)
        elif '"' in raw and sep != SPACES:  # A remark's quotes end with its line.
            cells = re.sub(r'"[^"]*"', lambda m: m[0].replace(sep, " "), raw).split(sep)
        else:
            cells = raw.split(None if sep == SPACES else sep)
        cells = [cell.strip() for cell in cells]
        if any(cells):
            yield Row(line, raw, cells, after_gap, is_remark)
        after_gap = not any(cells)
        line += length


def skip_lines(text: str, count: int) -> int:
    """Returns the offset that follows the first `count` lines."""
    lines = _LINE.finditer(text)
    ends = (match.end() for match in islice(lines, min(count, len(text))))
    return max(ends, default=0)


def take_sample(rows: Iterable[Row]) -> list[Row]:
    """Returns enough of the first rows to guess from."""
    sample = []
    count = cells = 0
    for row in rows:
        sample.append(row)
        if not row.is_remark:
            count, cells = count + 1, cells + len(row.cells)
        if count == _SAMPLE_ROWS or (cells > _SAMPLE_CELLS and count >= 20):
            break
    return sample


def usual_width(rows: Iterable[Row]) -> int:
    """Returns the table's number of fields. Rows of values outvote prose."""
    votes: Counter[int] = Counter()
    for row in rows:
        share = sum(map(is_value, row.cells)) / len(row.cells)
        votes[len(row.cells)] += (
            1 + (len(row.cells) > 1) + 4 * (share > 0) + 2 * (share == 1)
        )
    return votes.most_common(1)[0][0]


def guess_separator(text: str, comment: str, line: int) -> str:
    """Returns the separator that gives the most rows of one width."""
    scores = {}
    for sep in _SEPARATORS:
        try:
            sample = take_sample(split_rows(text, sep, comment, line))
        except ValueError:  # Its quotes make no sense with this separator.
            continue
        if score := _score([row for row in sample if not row.is_remark], sep):
            scores[sep] = score
    if not scores:
        return ","  # One column.
    best, *tied = [sep for sep in scores if scores[sep] == max(scores.values())]
    _, all_values, some_values = scores[best]
    if best == "," and SPACES in tied and all_values:
        return SPACES  # 100,5 200,5
    tied = [sep for sep in tied if (sep == SPACES) == some_values]
    if tied and (best == "," or not some_values):
        first = next(split_rows(text, best, comment, line))
        raise ValueError(
            f"The cells may be separated by {best!r} or by {tied[0]!r}. Pass `sep=` to "
            f"say which. Received: {first}"
        )
    return best


def _score(rows: list[Row], sep: str) -> tuple[int, bool, bool] | None:
    """Returns how many lines agree, and whether all, and any, cells are values."""
    split = [row for row in rows if len(row.cells) > 1]
    if not split:
        return None
    width = usual_width(split)
    table = [row for row in split if len(row.cells) == width]
    below = [row for row in rows if row.line >= table[0].line]
    if 2 * sum(len(row.cells) > 1 for row in below) < len(below):
        return None
    if len(table) == 1 and len(split) == 1 and len(rows) > 2:
        return None
    later = table[len(table) // 2 :]  # These are past the header.
    values = [[is_value(cell) for cell in row.filled] for row in later]
    all_values = 2 * sum(map(all, values)) > len(values)
    some_values = 2 * sum(map(any, values)) >= len(values)
    if sep == SPACES:
        if 2 * sum(map(_is_cut_wrongly_at_spaces, later)) >= len(later):
            return None
        if not some_values and len(table) < len(rows):
            return None
    # To a wrong separator, each line of a quoted cell is a row.
    breaks = sum(cell.count("\n") for row in table for cell in row.cells)
    return len(table) + breaks, all_values, some_values


def _is_cut_wrongly_at_spaces(row: Row) -> bool:
    if is_date(row.text.strip()):
        return True
    unquoted = re.sub(r'"[^"]*"', "", row.text).split()
    joined = [
        cell
        for cell in unquoted
        if re.search("[,;|]", cell) and (cell.endswith(",") or not is_number(cell))
    ]
    # Among several values, a;b is more likely one cell than the border of two.
    among_values = sum(map(is_value, row.cells)) >= 3
    return any(not among_values or re.search(r"\d", cell) for cell in joined)


@functools.cache
def _remark(comment: str) -> re.Pattern[str]:
    mark = re.escape(comment)
    return re.compile(rf"\s*{mark}(?! \d+[,;\t]|#+[,;\t]+[^\s,;])(?: |{mark}|\s*$)")


def _split_quoted(lines: Iterable[str], sep: str, line: int) -> tuple[list[str], int]:
    """Returns the cells of the row that starts `lines`, and its number of lines."""
    taken: list[str] = []

    def take() -> Iterator[str]:
        for text in lines:
            taken.append(
                text.replace("\t", " ").strip() + "\n" if sep == SPACES else text
            )
            yield taken[-1]
        raise csv.Error

    try:
        cells = next(csv.reader(take(), delimiter=sep, skipinitialspace=True))
        if len(taken) > 1:  # Two stray quotes would merge the rows between them.
            next(csv.reader(taken, delimiter=sep, skipinitialspace=True, strict=True))
    except csv.Error:
        raise ValueError(
            "A cell that starts with a quote must end with one, within "
            f"{csv.field_size_limit():,} characters. Close the quote or remove it. "
            f"Received: {taken[0].strip()[:80]!r} on line {line}"
        ) from None
    return cells, len(taken)

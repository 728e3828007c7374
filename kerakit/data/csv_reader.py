"""Reads a table from a text file, however it was saved."""

import os
import re
from collections import Counter
from collections.abc import Hashable, Sequence
from itertools import islice
from typing import IO, Any

import pandas as pd

from kerakit.accents import join_accents
from kerakit.arguments import check_choice, check_integer, check_list
from kerakit.data import cells
from kerakit.data.csv_dates import is_date, shows_dayfirst
from kerakit.data.csv_file import CsvFile
from kerakit.data.csv_footer import ends_in_sums, refuse_last_row
from kerakit.data.csv_layout import Layout, guess_layout
from kerakit.data.csv_rows import SPACES, Row, is_word
from kerakit.data.csv_table import data_rows, read_table

File = str | os.PathLike[str] | IO[str] | IO[bytes]
Columns = str | int | Sequence[str | int]


def read_csv(
    file: File,
    target: Columns | None = -1,
    *,
    features: Columns | None = None,
    categorical: Columns | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    dayfirst: bool | None = None,
    header: bool | None = None,
    names: Sequence[str] | None = None,
    index: bool | None = None,
    skiprows: int | None = None,
    skipfooter: int | None = None,
    comment: str | None = None,
    encoding: str | None = None,
) -> Any:
    """Returns `(x, y)` from a table in a text file, or only `x` with `target=None`.

    `x` is a DataFrame. `y` is a Series, or a DataFrame if `target` is a list. Columns
    hold numbers, booleans, dates, times or text, and blank cells are missing. Each
    argument left as `None` is worked out from the file; where the file could be read
    in two ways, a `ValueError` names the line and the argument that settles it.

    Args:
        file: The path of a local file, or an open file.
        target: A column's name, in any letter case, or its position, or a list of
            them. Positions start at 0 and do not count a saved index.
        features: The columns of `x`. By default, all but the target.
        categorical: Columns to keep as they are written, with the dtype `category`.
        sep: The character between cells. `" "` is any run of spaces and tabs.
        decimal: `"."` or `","`. The other one may then separate thousands.
        dayfirst: Whether 01/02/2024 is in February, and 24-01-31 is the 24th.
        header: Whether a row names the columns. If none does, they are 0, 1, 2...
        names: The columns' names, in place of any that the file has.
        index: Whether the first column is a saved index, and so not a feature.
        skiprows: The number of lines above the table and its header.
        skipfooter: The number of lines below the table.
        comment: What starts every comment line and no row, or `""` for no comments.
        encoding: Needed unless it is UTF-8, UTF-16 or Windows-1252.

    >>> import io
    >>> x, y = read_csv(io.StringIO("Area;Price\\n71,5;950\\n48;610"), "price")
    >>> x["Area"].tolist(), y.tolist()
    ([71.5, 48.0], [950, 610])
    """
    check_choice("decimal", decimal, [".", ",", None])
    for name, flag in {"dayfirst": dayfirst, "header": header, "index": index}.items():
        # Not 0, as in pandas `header=0` means that there is a header.
        check_choice(name, flag, [True, False, None])
    for name, count in {"skiprows": skiprows, "skipfooter": skipfooter}.items():
        if count is not None:
            check_integer(name, count, minimum=0)
    if not isinstance(comment, str | None):
        raise TypeError(
            f'`comment` must be a string, or "". Received: comment={comment!r}'
        )
    contents = CsvFile(file, encoding)
    layout = guess_layout(
        contents.text,
        sep=_check_separator(sep),
        header=header,
        names=None if names is None else _check_names(names),
        index=index,
        skiprows=skiprows,
        comment=comment,
    )
    columns = _label_columns(layout)
    kept = _select("categorical", categorical, columns)
    marks = {decimal} if decimal else _find_decimal_marks(layout, kept)
    # With no evidence, 1.234 between semicolons must come as text, to be looked into.
    likely = marks or {"," if layout.sep == ";" else "."}
    table = read_table(
        contents, layout, min(likely) if len(likely) == 1 else None, kept, skipfooter
    )

    for position in [p for p in columns if layout.names[p] == ""]:
        if table[position].isna().all():
            del columns[position]
    targets = _select("target", target, columns)
    others = [position for position in columns if position not in targets]
    inputs = others if features is None else _select("features", features, columns)
    saved = layout.index_columns[:1]
    if saved and not inputs and features is None:
        if index or _are_row_numbers(table[saved[0]].sort_values()):
            raise ValueError(
                "Besides the target, the file has only a saved index. Pass "
                "`index=False` to use it as a feature, or `target=None`. "
                f"Received: {layout.header or layout.sample[0]}"
            )
        columns[saved[0]] = layout.names[saved[0]] or f"Unnamed: {saved[0]}"
        inputs, saved = saved, []
    if shared := [columns[position] for position in inputs if position in targets]:
        raise ValueError(
            "A column cannot be both a feature and the target, by default the last "
            "column. Pass another `target`, or `target=None`. "
            f"Received: {shared[0]!r}"
        )

    def convert(position: int) -> pd.Series:
        column = table[position].rename(columns[position])
        if position in kept:
            return cells.parse_text(column).astype("category")
        if column.dtype.kind in "ifM":
            return column
        sample = layout.column_sample(position)
        return cells.parse_column(
            column,
            decimal=decimal or _choose_decimal(column, sample, marks, layout.sep),
            dayfirst=_choose_dayfirst(sample, layout) if dayfirst is None else dayfirst,
        )

    def find_row(position: int) -> Row:
        return next(islice(data_rows(contents.text, layout), position, None))

    try:
        found = {columns[position]: convert(position) for position in inputs + targets}
    except cells.CellError as error:
        is_last = error.row == len(table) - 1
        hint = "If the last row is not data, pass `skipfooter=`. " * is_last
        message = str(error).replace("Received: ", f"{hint}Received: ", 1)
        raise ValueError(f"{message}, on line {find_row(error.row).line}") from None
    if skipfooter is None and ends_in_sums(found.values()):
        refuse_last_row(find_row(len(table) - 1), "may be data, or the others' sum")
    result = pd.DataFrame(found, index=table.index, copy=False)
    for position in saved:
        if not _are_row_numbers(table[position]):
            result.index = pd.Index(table[position].to_numpy())
    x, y = result.iloc[:, : len(inputs)], result.iloc[:, len(inputs) :]
    if target is None:
        return x
    return x, y.iloc[:, 0] if pd.api.types.is_scalar(target) else y


def _check_names(names: Any) -> list[Hashable]:
    names = check_list("names", names, "strings")
    if not all(map(pd.api.types.is_hashable, names)):
        raise TypeError(f"`names` must be a list of strings. Received: names={names!r}")
    return names


def _check_separator(sep: Any) -> str | None:
    if sep == r"\s+":
        return SPACES
    if sep is None or (isinstance(sep, str) and re.fullmatch(r"[\t !#-~]", sep)):
        return sep
    raise ValueError(
        f"`sep` must be one ASCII character, such as ';'. Received: sep={sep!r}"
    )


def _label_columns(layout: Layout) -> dict[int, Hashable]:
    """Returns a distinct label for each position, in the way that pandas does."""
    labels: dict[Hashable, int] = {}
    written, repeats = set(layout.names), Counter[Hashable]()
    for position, name in enumerate(layout.names):
        if position in layout.index_columns:
            continue
        if isinstance(name, str):
            name = join_accents(name) or f"Unnamed: {position}"
        label = name
        while label in labels or (label is not name and label in written):
            repeats[name] += 1
            label = f"{name}.{repeats[name]}"
        labels[label] = position
    return {position: label for label, position in labels.items()}


def _select(argument: str, wanted: Any, columns: dict[int, Hashable]) -> list[int]:
    """Returns the positions in the file of the columns that an argument asks for."""
    if wanted is None:
        return []
    single = pd.api.types.is_scalar(wanted)
    positions = []
    for key in [wanted] if single else check_list(argument, wanted, "columns"):
        found = []
        if isinstance(key, str):
            found = [p for p, name in columns.items() if name == key]
            found = found or [
                p
                for p in columns
                if cells.loose_name(columns[p]) == cells.loose_name(key)
            ]
        elif pd.api.types.is_integer(key) and -len(columns) <= key < len(columns):
            found = [list(columns)[key]]
        if len(found) != 1 or found[0] in positions:
            raise ValueError(
                f"`{argument}` must pick each column once, by its name or position "
                f"among {list(columns.values())}. Received: {key!r} in `{argument}`"
            )
        positions += found
    return positions


def _are_row_numbers(column: pd.Series) -> bool:
    if column.dtype.kind not in "if" or column.hasnans:
        return bool(column.isna().all())
    return column.iloc[0] in (0, 1) and bool(column.diff().iloc[1:].eq(1).all())


def _find_decimal_marks(layout: Layout, ignored: list[int]) -> set[str]:
    """Returns the decimal marks that the first rows' columns of numbers show."""
    marks = {"."} if layout.sep == "," else set()
    for position in range(len(layout.names)):
        sample = layout.column_sample(position)
        if position not in ignored and 2 * sum(map(is_word, sample)) < len(sample):
            marks.update(mark for mark, _ in cells.decimal_marks(sample).most_common(1))
    return marks


def _choose_decimal(
    column: pd.Series, sample: list[str], marks: set[str], sep: str
) -> str | None:
    """Returns the file's decimal mark for a column of numbers that shows none."""
    written = [cell for cell in sample if cell.lower() not in cells.MISSING]
    if 2 * sum(map(cells.is_number, written)) < len(written):
        return None
    distinct = cells.parse_text(column.drop_duplicates()).dropna()
    if any(cells.decimal_marks([cell]) for cell in distinct):
        return None
    if len(marks) == 1:
        return min(marks)
    with_point = distinct[[cells.is_number(cell) and "." in cell for cell in distinct]]
    if (marks or sep == ";") and len(with_point) and not any(map(is_word, distinct)):
        cells.refuse(
            column,
            with_point.index[0],
            "A point before three digits may mark decimals or thousands, and the file "
            'does not show which. Pass `decimal="."` or `decimal=","`.',
        )
    return None


def _choose_dayfirst(sample: list[str], layout: Layout) -> bool | None:
    """Returns the order of the file's other dates, for a column that shows none."""
    if not any(map(is_date, sample)) or shows_dayfirst(sample) is not None:
        return None
    columns = map(layout.column_sample, range(len(layout.names)))
    orders = set(map(shows_dayfirst, columns)) - {None}
    return orders.pop() if len(orders) == 1 else None

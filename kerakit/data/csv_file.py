"""Holds the contents of a CSV file, and decodes no more of a long one than it must."""

import codecs
import functools
import io
import mmap
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from kerakit.data.csv_rows import skip_lines

_HEAD_BYTES = 1 << 20
_BINARY = re.compile(r"[\x01-\x08\x0e-\x19]|\A[^\r\n]*\x00")


class Body(NamedTuple):
    """A table's rows in UTF-8: `data` from the offset `start`."""

    data: bytes | mmap.mmap
    start: int = 0
    path: Path | None = None  # Given a path, pandas reads with several threads.

    def read(self, **options: Any) -> pd.DataFrame:
        source = self.path or io.BytesIO(self.data)
        skipped = self.data[: self.start].count(b"\n")
        return pd.read_csv(source, skiprows=skipped, compression=None, **options)


class CsvFile:
    """A local or open file. `head` is its first rows, and `text` is all of it."""

    def __init__(self, file: Any, encoding: str | None) -> None:
        if isinstance(file, str) and re.match(r"\w\w+://", file):
            raise ValueError(
                "`file` must be a local file; download it first. "
                f"Received: file={file!r}"
            )
        self._encoding = encoding
        self._path = (
            None if hasattr(file, "read") else Path(file).expanduser().absolute()
        )
        if self._path is None:
            self._data = file.read()
        elif self._path.stat().st_size < 2 * _HEAD_BYTES:
            self._data = self._path.read_bytes()
        else:
            with self._path.open("rb") as stream:
                self._data = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
        self._name = file
        first_rows = self._first_rows()
        self.head = self._decode(first_rows) if first_rows else self.text

    @functools.cached_property
    def text(self) -> str:
        return self._decode(self._data[:])

    def bodies(self, line: int) -> Iterator[Body]:
        """Yields the ways to give pandas the rows from `line` on, quickest first."""
        if isinstance(self._data, mmap.mmap) and not self._encoding:
            above = self.head[: skip_lines(self.head, line - 1)].encode()
            if self._data[:3] == codecs.BOM_UTF8:
                above = codecs.BOM_UTF8 + above
            # pandas counts lines in its own way around open quotes and bare returns.
            plain = not re.search(rb'"|\r(?!\n)', re.sub(rb'"[^"\r\n]*"', b"", above))
            if (
                plain
                and self._data[: len(above)] == above
                and self._data.find(b"\0") < 0
            ):
                yield Body(self._data, len(above), self._path)
        yield Body(self.text[skip_lines(self.text, line - 1) :].encode())

    def _first_rows(self) -> bytes:
        """Returns the start of a long file, if it can be cut between two rows."""
        if not isinstance(self._data, mmap.mmap) or self._encoding:
            return b""
        head = self._data[:_HEAD_BYTES].rpartition(b"\n")[0]
        whole_rows = b'"' not in head or head.count(b'"') % 2 == 0
        enough = head.count(b"\n", 0, _HEAD_BYTES // 4) > 100
        return head if whole_rows and enough and b"\0" not in head else b""

    def _decode(self, data: bytes | str) -> str:
        from bs4.dammit import UnicodeDammit

        if isinstance(data, bytes) and self._encoding:
            data = data.decode(self._encoding)
        if not data:
            return ""
        # It goes by a byte-order mark, and else takes the first of these that fits.
        encodings = ["utf-8", "cp1252", "latin-1"]
        text = UnicodeDammit(data, user_encodings=encodings).unicode_markup or ""  # type: ignore[arg-type]
        if _BINARY.search(text[:4096]):
            raise ValueError(
                "`file` must be a text file, not a workbook, an archive or other "
                "binary data. Save it as CSV or unpack it, or pass `encoding=` for "
                "UTF-16 without a byte-order mark. "
                f"Received: {self._name}, which starts with {data[:8]!r}"
            )
        # Fixed-width exports pad with NUL, and joined files keep their marks.
        return text.replace("\0", "").replace("\ufeff", "")

"""Holds the contents of a CSV file, as text and as the bytes that pandas parses."""

import io
import re
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from kerakit.arguments import check_path
from kerakit.data.csv_rows import skip_lines

_CONTROL = re.compile(r"[\x01-\x08\x0e-\x19]")


class Body(NamedTuple):
    """A table's rows in UTF-8: `data` from the offset `start`."""

    data: bytes
    start: int = 0
    path: Path | None = None  # Given a path, pandas reads with several threads.

    def read(self, **options: Any) -> pd.DataFrame:
        source = self.path or io.BytesIO(self.data)
        skipped = self.data.count(b"\n", 0, self.start)
        return pd.read_csv(source, skiprows=skipped, compression=None, **options)


class CsvFile:
    """A local or open file, whose contents are `text`."""

    def __init__(self, file: Any, encoding: str | None) -> None:
        from bs4.dammit import UnicodeDammit

        if isinstance(file, str) and re.match(r"\w\w+://", file):
            raise ValueError(
                "`file` must be a local file; download it first. "
                f"Received: file={file!r}"
            )
        path = None if hasattr(file, "read") else check_path("file", file).absolute()
        # It goes by a byte-order mark, and else takes the first of these that fits.
        encodings = [encoding] if encoding else ["utf-8", "cp1252", "latin-1"]
        try:
            data = path.read_bytes() if path else file.read()
            decoded = UnicodeDammit(data or "", user_encodings=encodings)  # type: ignore[arg-type]
        except UnicodeError as error:
            raise ValueError(
                "An open `file` must be in the encoding that it was opened with. Pass "
                f'its path instead, or open it with "rb". Received: {file} ({error})'
            ) from None
        self.text = decoded.unicode_markup or ""
        if encoding and len(decoded.tried_encodings) > 1:
            raise ValueError(
                "`encoding` must name the encoding that the file is in, such as "
                f"'cp1251' or 'shift_jis'. Received: encoding={encoding!r}"
            )
        control = _CONTROL.search(self.text[:4096])
        if (at := control.start() if control else self.text.find("\0")) >= 0:
            line = self.text.count("\n", 0, at) + 1
            raise ValueError(
                "`file` must be text without NUL bytes, not a workbook, an archive or "
                "other binary data. Save it as CSV or unpack it, or pass `encoding=` "
                "for UTF-16 without a byte-order mark. "
                f"Received: {file}, which has {self.text[at]!r} on line {line}"
            )
        is_utf8 = decoded.original_encoding == "utf-8"
        self._on_disk = Body(decoded.markup, 0, path) if path and is_utf8 else None

    def body(self, line: int) -> Body:
        """Returns the rows from `line` on."""
        above = self.text[: skip_lines(self.text, line - 1)]
        # pandas counts lines in its own way around open quotes and bare returns.
        miscounts = re.search(r'"|\r(?!\n)', re.sub(r'"[^"\r\n]*"', "", above))
        if self._on_disk and not miscounts:
            return self._on_disk._replace(start=len(above.encode()))
        return Body(self.text[len(above) :].encode())

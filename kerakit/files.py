"""Writes files so that a failure, or a reader, never meets half of one."""

import contextlib
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def replacing(filepath: str | Path) -> Iterator[Path]:
    """Gives a draft of the same name, which takes the file's place if all goes well."""
    path = Path(filepath).resolve()
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=path.parent) as folder:
        draft = Path(folder, Path(filepath).name)
        yield draft
        if path.is_file():
            shutil.copymode(path, draft)
        draft.replace(path)

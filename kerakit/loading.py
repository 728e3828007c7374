"""Opens a saved model, and says what is wrong with a file that is not one."""

import os
import zipfile
import zlib
from pathlib import Path
from typing import Any

import keras

_PARTS = {"config.json", "model.weights.h5"}


def load_model(filepath: Any, **options: Any) -> keras.Model:
    """As `keras.saving.load_model`, after checking that a `.keras` file is whole.

    Keras itself reports a file that was cut short as not found.

    Args:
        filepath: The saved model.
        **options: The other arguments of `keras.saving.load_model`.

    Raises:
        ValueError: If the file is cut short or damaged, or holds no Keras model.
    """
    check_archive(filepath)
    return keras.saving.load_model(filepath, **options)


def check_archive(filepath: Any) -> None:
    """Refuses a local `.keras` file that is not whole. All else is left to Keras."""
    if not (str(filepath).endswith(".keras") and os.path.isfile(filepath)):
        return
    if fault := _find_fault(Path(filepath)):
        raise ValueError(
            "A `.keras` file must be as `model.save` wrote it; copy or save it again. "
            f"Received: {str(filepath)!r}, which {fault}"
        )


def _find_fault(path: Path) -> str | None:
    with path.open("rb") as file:
        start = file.read(16)
    if not zipfile.is_zipfile(path):
        if b"PK".startswith(start[:2]):
            return f"is cut short, at {path.stat().st_size:,} bytes"
        return f"is another kind of file, starting with {start!r}"
    try:
        with zipfile.ZipFile(path) as archive:
            if missing := _PARTS.difference(archive.namelist()):
                return f"is a zip archive without {' or '.join(sorted(missing))}"
            damaged = archive.testzip()
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError) as error:
        return f"is damaged: {error}"
    return damaged and f"is damaged: {damaged} fails its checksum"

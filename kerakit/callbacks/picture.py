"""Keeps a picture file up to date during `fit`."""

import os
import time
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import keras

from kerakit.arguments import check_integer

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FORMATS = ("png", "svg", "pdf")
_TRAINING_SECONDS_FOR_EACH_DRAWING_SECOND = 10


class Picture(keras.callbacks.Callback):
    """Draws before training, now and then during it, and after it.

    It never touches pyplot, so it needs no display and leaves no figure open.

    Args:
        filepath: A `.png`, `.svg` or `.pdf` file, replaced whole by each drawing.
            `{epoch}` in it is replaced by the number of epochs done.
        every: The number of epochs between drawings. By default they are spaced
            so as to take about a tenth of the time.
    """

    def __init__(self, filepath: str | os.PathLike[str], every: int | None) -> None:
        super().__init__()
        self.filepath = os.fspath(filepath)
        self.every = None if every is None else check_integer("every", every)
        self._format = Path(filepath).suffix[1:].lower()
        if self._format not in _FORMATS:
            raise ValueError(
                "`filepath` must end in .png, .svg or .pdf. "
                f"Received: filepath={self.filepath!r}"
            )

    def draw(self, figure: "Figure") -> None:
        """Draws the present state of `self.model`."""
        raise NotImplementedError

    def on_train_begin(self, logs: Any = None) -> None:
        self._epochs_done = 0
        self._save()  # An error here costs no training, so it is not caught.

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self._epochs_done = epoch + 1
        if self.every is None:
            is_due = time.monotonic() >= self._next_time
        else:
            is_due = self._epochs_done % self.every == 0
        if is_due:
            self._save_or_warn()

    def on_train_end(self, logs: Any = None) -> None:
        self._save_or_warn()

    def _save_or_warn(self) -> None:
        try:
            self._save()
        except Exception as error:  # No picture is worth the loss of a run.
            warnings.warn(f"Could not draw {self.filepath}: {error!r}", stacklevel=2)

    def _save(self) -> None:
        from matplotlib.figure import Figure

        start = time.monotonic()
        path = Path(self.filepath.replace("{epoch}", str(self._epochs_done)))
        path.parent.mkdir(parents=True, exist_ok=True)
        figure = Figure(layout="compressed")
        self.draw(figure)
        figure.suptitle(
            f"after epoch {self._epochs_done}"
            if self._epochs_done
            else "before training"
        )
        # A viewer that has the file open must never see half of it.
        draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
        try:
            figure.savefig(draft, format=self._format)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
        now = time.monotonic()
        self._next_time = (
            now + (now - start) * _TRAINING_SECONDS_FOR_EACH_DRAWING_SECOND
        )

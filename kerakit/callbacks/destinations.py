"""Where still pictures go: a file, a notebook's cell, or TensorBoard."""

import re
import sys
import time
from pathlib import Path
from typing import Any

from kerakit.callbacks.frame import Frame
from kerakit.files import replacing

EPOCH_FIELD = re.compile(r"\{epoch(?::[^}]*)?\}")


class Destination:
    """Takes the frames of one `fit`."""

    def add(self, frame: Frame) -> None:
        raise NotImplementedError

    def close(self) -> None:
        """Is called after the last frame."""

    def seconds_to_finish(self) -> float:
        """Returns the cost of two more frames and `close`, less twice the last's."""
        return 0.0


class ImageFile(Destination):
    """One file that is replaced, or a file for each frame if its name has `{epoch}`."""

    def __init__(self, filepath: str) -> None:
        self.filepath = filepath

    def add(self, frame: Frame) -> None:
        path = numbered(self.filepath, frame.epoch)
        write_atomically(path, frame.encode(file_kind(path)))


class NotebookOutput(Destination):
    """One output of the running cell, which is updated in place."""

    def __init__(self) -> None:
        self._handle: Any = None

    @staticmethod
    def is_available() -> bool:
        ipython = sys.modules.get("IPython")
        return ipython is not None and hasattr(ipython.get_ipython(), "kernel")

    def add(self, frame: Frame) -> None:
        from IPython import display

        image = display.Image(frame.encode("png"))
        if self._handle is None:
            self._handle = display.display(image, display_id=True)
        else:
            self._handle.update(image)


class TensorBoardImages(Destination):
    """An image for each frame, whose step is the number of epochs done."""

    def __init__(self, log_dir: str, tag: str) -> None:
        from tensorboard.summary.writer.event_file_writer import EventFileWriter

        Path(log_dir).mkdir(parents=True, exist_ok=True)
        self._writer, self._tag = EventFileWriter(log_dir), tag

    def add(self, frame: Frame) -> None:
        from tensorboard.compat.proto.event_pb2 import Event

        width, height = frame.figure.canvas.get_width_height()
        image = {"width": width, "height": height, "colorspace": 3}
        value = {
            "tag": self._tag,
            "image": image | {"encoded_image_string": frame.encode("png")},
        }
        self._writer.add_event(
            Event(wall_time=time.time(), step=frame.epoch, summary={"value": [value]})
        )
        self._writer.flush()

    def close(self) -> None:
        self._writer.close()


def file_kind(filepath: str) -> str:
    """Returns a file's extension, in lower case and without the dot."""
    return Path(filepath).suffix[1:].lower()


def numbered(filepath: str, epoch: int) -> str:
    """Fills in `{epoch}` or `{epoch:03d}`, and leaves any other braces alone."""
    return EPOCH_FIELD.sub(lambda field: field[0].format(epoch=epoch), filepath)


def write_atomically(filepath: str, content: bytes) -> None:
    """Replaces a file in one step, so that a viewer never sees half of it."""
    try:
        Path(filepath).parent.mkdir(parents=True, exist_ok=True)
        with replacing(filepath) as draft:
            draft.write_bytes(content)
    except OSError as error:
        raise OSError(
            error.errno,
            f"`filepath` must be a file that can be written ({error.strerror}). "
            f"Received: filepath={filepath!r}",
        ) from None

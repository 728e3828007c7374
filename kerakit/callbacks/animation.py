"""Makes a GIF in which the axes stand still."""

import atexit
import copy
import io
import os
from collections.abc import Iterator, Sequence
from time import perf_counter
from typing import TYPE_CHECKING, Any

import numpy as np

from kerakit.callbacks.destinations import Destination, write_atomically
from kerakit.callbacks.frame import Frame

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from PIL.Image import Image

MAX_FRAMES = 64
_SECONDS_BETWEEN_STILLS = 10
_FILM_MILLISECONDS = 5000
_SLOWEST_FRAME_MILLISECONDS = 500
_LAST_FRAME_MILLISECONDS = 2000

# By path, so that a later `fit` to the same file is not overwritten.
_unwritten: dict[str, "Animation"] = {}


class Animation(Destination):
    """Keeps figures, not pixels, as the limits that suit them all are known last.

    Until then, the file holds a recent frame.
    """

    def __init__(self, filepath: str) -> None:
        self.filepath = os.path.abspath(filepath)
        _unwritten.pop(self.filepath, None)
        self._frames: list[Frame] = []
        self._latest: Frame | None = None
        self._offered, self._stride = 0, 1
        self._next_still = 0.0
        self._layout_seconds = self._frame_seconds = self._still_seconds = 0.0

    def add(self, frame: Frame) -> None:
        earlier, self._latest = self._latest, frame
        if earlier is not None and earlier.epoch != frame.epoch:
            self._keep(earlier)
            if not _unwritten:
                atexit.register(write_interrupted)
            _unwritten[self.filepath] = self
        self._still_seconds = 0.0
        # What a frame costs is learned from a still, and changes with its panels.
        has_grown = earlier is not None and len(frame.axes) > len(earlier.axes)
        if has_grown or perf_counter() >= self._next_still:
            self._write_still(frame)

    def seconds_to_finish(self) -> float:
        film = self._layout_seconds + (len(self._frames) + 3) * self._frame_seconds
        # The next two frames are unlikely to be written as stills too.
        return film - 2 * self._still_seconds

    def close(self) -> None:
        _unwritten.pop(self.filepath, None)
        if self._latest is None:
            return
        frames, self._frames, self._latest = [*self._frames, self._latest], [], None
        steady(frames)
        # A GIF counts time in hundredths of a second.
        pause = round(
            min(_FILM_MILLISECONDS // len(frames), _SLOWEST_FRAME_MILLISECONDS), -1
        )
        pauses = [pause] * (len(frames) - 1) + [_LAST_FRAME_MILLISECONDS]
        self._write((_paletted(frames.pop(0)) for _ in pauses), pauses)

    def _keep(self, frame: Frame) -> None:
        """Keeps evenly spaced frames from the first on, however many are offered."""
        if self._offered % self._stride == 0:
            self._frames.append(frame)
        self._offered += 1
        if len(self._frames) == MAX_FRAMES:
            self._frames, self._stride = self._frames[::2], self._stride * 2

    def _write_still(self, frame: Frame) -> None:
        """Writes one frame, and learns from it what the whole film will cost."""
        start = perf_counter()
        frame.lay_out()
        self._layout_seconds = perf_counter() - start
        self._write(iter([_paletted(frame)]), [_LAST_FRAME_MILLISECONDS])
        self._still_seconds = perf_counter() - start
        # Half of a layout is the making of ticks, which every frame needs.
        self._frame_seconds = self._still_seconds - self._layout_seconds / 2
        self._next_still = perf_counter() + _SECONDS_BETWEEN_STILLS

    def _write(self, images: Iterator["Image"], pauses: list[int]) -> None:
        file = io.BytesIO()
        next(images).save(
            file,
            "gif",
            save_all=True,
            append_images=images,
            duration=pauses,
            loop=0,
            optimize=False,
        )
        write_atomically(self.filepath, file.getvalue())


def write_interrupted() -> None:
    """Writes the films of fits cut short by an error, which tells no callback."""
    for animation in list(_unwritten.values()):
        animation.close()


def steady(frames: Sequence[Frame]) -> None:
    """Gives each of the axes one place and one range in all the frames."""
    from matplotlib.transforms import Bbox

    first, last = frames[0], frames[-1]
    for key in last.axes:
        versions = [frame.axes[key] for frame in frames if key in frame.axes]
        _share_colour_range(versions)
        if versions[-1].get_navigate():  # Else it is a colour bar.
            _share_range(versions, "x")
            _share_range(versions, "y")

    last.lay_out()
    places = {key: ax.get_position(original=True) for key, ax in last.axes.items()}
    if first.axes.keys() == places.keys() and _longest_legend(first) > _longest_legend(
        last
    ):
        first.lay_out()
        for key, ax in first.axes.items():
            both = Bbox.intersection(places[key], ax.get_position(original=True))
            places[key] = both or places[key]
    for frame in frames:
        frame.figure.set_size_inches(*last.figure.get_size_inches())
        frame.title.set_position(last.title.get_position())
        for key in frame.axes.keys() & places.keys():
            ax, model = frame.axes[key], last.axes[key]
            ax.set_position(places[key])
            ax.set(anchor=model.get_anchor(), box_aspect=model.get_box_aspect())


def _share_range(versions: Sequence["Axes"], name: str) -> None:
    """Gives the `"x"` or `"y"` axes the last one's scale, and room for all the data."""
    from matplotlib.ticker import FixedLocator

    axes = [getattr(ax, f"{name}axis") for ax in versions]
    last, scale = axes[-1], axes[-1].get_scale()
    if last.axes.images and isinstance(last.get_major_locator(), FixedLocator):
        return  # Its places are tokens, which differ from frame to frame.
    filled = [
        axis for axis in axes if axis.axes.has_data() and axis.get_scale() == scale
    ]
    ends = [getattr(axis.axes, f"get_{name}lim")() for axis in filled or [last]]
    limits = (np.min(ends), np.max(ends))[:: -1 if last.get_inverted() else 1]
    for axis in axes:
        if axis.get_scale() != scale:
            axis.axes.set(**{f"{name}lim": limits, f"{name}scale": scale})
            axis.set_major_locator(copy.copy(last.get_major_locator()))
            axis.set_minor_locator(copy.copy(last.get_minor_locator()))
            axis.set_major_formatter(copy.copy(last.get_major_formatter()))
        axis.axes.set(**{f"{name}lim": limits})


def _share_colour_range(versions: Sequence["Axes"]) -> None:
    scaled: list[Any] = [
        next((each for each in (*ax.images, *ax.collections) if each.colorbar), None)
        for ax in versions
    ]
    if scaled := [each for each in scaled if each is not None]:
        ends = [each.get_clim() for each in scaled]
        for each in scaled:
            each.set_clim(np.min(ends), np.max(ends))


def _longest_legend(frame: Frame) -> int:
    legends = filter(None, (ax.get_legend() for ax in frame.axes.values()))
    texts = (text.get_text() for legend in legends for text in legend.get_texts())
    return max(map(len, texts), default=0)


def _paletted(frame: Frame) -> "Image":
    from PIL import Image

    return frame.image().quantize(method=Image.Quantize.FASTOCTREE)

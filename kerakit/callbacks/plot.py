"""The one mechanism by which callbacks draw."""

import contextlib
import functools
import importlib
import importlib.util
import os
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from time import perf_counter
from typing import TYPE_CHECKING, Any

import keras

from kerakit import probing
from kerakit.arguments import check_integer, check_number
from kerakit.callbacks import destinations
from kerakit.callbacks.animation import Animation
from kerakit.callbacks.frame import MAX_PANELS, Frame, Panel
from kerakit.callbacks.pace import Pace
from kerakit.plots.style import add_note

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Draw = Callable[[keras.Model, "Axes"], Any]
FilePath = str | os.PathLike[str] | None

_MAX_INCHES = 30


class Plot(keras.callbacks.Callback):
    """Draws a model before training, now and then during it, and after it.

    It needs no display, and the trained weights are the same without it. In a
    notebook it also keeps one output up to date. An error in the first drawing
    stops `fit` before it trains; a later one is a warning.

    Args:
        draw: Your function `draw(model, ax)`, which is given empty Matplotlib axes.
            Or a list of such functions and of plots, such as `LossPlot()`, to share
            a figure of up to 16 panels; those plots' own `filepath`, `every` and
            `log_dir` go unused.
        filepath: A `.png`, `.svg` or `.pdf` file, replaced whole by each drawing; put
            `{epoch}` or `{epoch:03d}` in it to keep them all. Or a `.gif`, for an
            animation of up to 64 frames. Or `None`. Folders are made as needed.
        every: The number of epochs between drawings. By default, all the plots
            together take at most a tenth of a `fit` of ten seconds or more, unless
            the first and the last drawings alone take more.
        log_dir: A folder in which to write the drawings for TensorBoard too.
        size: The width and the height of each panel, in inches.

    Example:

    >>> def draw(model, ax):
    ...     ax.hist(model.get_weights()[0].ravel())
    >>> callback = Plot(draw, filepath="weights.gif", every=5)
    """

    def __init__(
        self,
        draw: "Draw | Plot | Sequence[Draw | Plot]",
        filepath: FilePath = "plot.png",
        every: int | None = None,
        log_dir: FilePath = None,
        size: tuple[float, float] | None = None,
    ) -> None:
        super().__init__()
        self._parts = _check_parts(draw)
        self.filepath = _check_filepath(filepath)
        self.every = None if every is None else check_integer("every", every)
        self.log_dir = _check_log_dir(log_dir)
        self.size = None if size is None else _check_size(size)
        self._destinations: list[destinations.Destination] = []
        # This takes longer than several frames, so it is kept out of `fit`.
        importlib.import_module("matplotlib.backends.backend_agg")
        importlib.import_module("matplotlib.figure")

    def set_model(self, model: keras.Model) -> None:
        super().set_model(model)
        for plot in self._inner_plots():
            plot.set_model(model)

    def on_train_begin(self, logs: Any = None) -> None:
        self._epochs_done = 0
        self._frame: Frame | None = None
        self._failures: set[str] = set()
        self._pace = Pace.of(self) if self.every is None else Pace()
        self._begin()
        self._destinations = self._open_destinations()
        self._draw_frame(is_first=True)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self._epochs_done = done = epoch + 1
        self._note(done, logs or {})
        if done == (self.params or {}).get("epochs"):
            return  # It is about to be drawn as the final state.
        if self._pace.is_due(done) if self.every is None else done % self.every == 0:
            self._draw_frame()

    def on_train_end(self, logs: Any = None) -> None:
        self._draw_frame()
        for destination in self._destinations:
            with self._reporting_errors():
                destination.close()
        self._destinations, self._frame = [], None

    def _begin(self) -> None:
        """Is told that a `fit` begins."""
        for plot in self._inner_plots():
            plot._begin()

    def _note(self, epoch: int, logs: Mapping[str, Any]) -> None:
        """Is given each epoch's logs, whether it is drawn or not."""
        for plot in self._inner_plots():
            plot._note(epoch, logs)

    def _panels(self) -> list[Panel]:
        """Returns what to draw now. A subclass passes no parts, and overrides this."""
        panels = []
        for index, part in enumerate(self._parts):
            if isinstance(part, Plot):
                panels += [p._replace(name=f"{index}/{p.name}") for p in part._panels()]
            else:
                panels.append(Panel(str(index), functools.partial(self._call, part)))
        return [panel._replace(size=self.size or panel.size) for panel in panels]

    def _call(self, draw: Draw, ax: "Axes") -> None:
        try:
            # Again, as another panel may only just have built the model.
            with probing.undisturbed(self.model):
                draw(self.model, ax)
        except Exception:
            # On TensorFlow, a model with no `keras.Input` has no weights until its
            # first step, and there is no data here to build it with.
            if self.model.built or self._epochs_done:
                raise
            add_note(ax, "the model is not built yet")

    def _inner_plots(self) -> list["Plot"]:
        return [part for part in self._parts if isinstance(part, Plot)]

    def _name(self) -> str:
        names = (
            part._name()
            if isinstance(part, Plot)
            else getattr(part, "__name__", "draw")
            for part in self._parts
        )
        return "+".join(names) or type(self).__name__

    def _open_destinations(self) -> list[destinations.Destination]:
        opened: list[destinations.Destination] = []
        if self.filepath is not None:
            is_film = destinations.file_kind(self.filepath) == "gif"
            kind = Animation if is_film else destinations.ImageFile
            opened.append(kind(self.filepath))
        if destinations.NotebookOutput.is_available():
            opened.append(destinations.NotebookOutput())
        if self.log_dir is not None:
            opened.append(destinations.TensorBoardImages(self.log_dir, self._name()))
        if not opened:
            raise ValueError(
                "Outside a notebook, a plot needs a `filepath` or a `log_dir`. "
                "Received: filepath=None, log_dir=None"
            )
        return opened

    def _draw_frame(self, is_first: bool = False) -> None:
        # An error in the first costs no training, so it is not caught.
        guard: Any = contextlib.nullcontext if is_first else self._reporting_errors
        start = perf_counter()
        with guard():
            frame = self._new_frame()
            for destination in self._destinations:
                with guard():
                    destination.add(frame)
        finishing = sum(each.seconds_to_finish() for each in self._destinations)
        self._pace.charge(self, perf_counter() - start, finishing)

    def _new_frame(self) -> Frame:
        frame, self._frame = self._frame, None
        with probing.undisturbed(self.model):
            panels = self._panels()
            if not 1 <= len(panels) <= MAX_PANELS:
                raise ValueError(
                    f"A picture holds 1 to {MAX_PANELS} panels. "
                    f"Received: {len(panels)} panels"
                )
            if frame is None or not frame.can_redraw(panels):
                frame = Frame(panels)
            frame.draw(panels, self._epochs_done)
        if not any(isinstance(each, Animation) for each in self._destinations):
            self._frame = frame  # An animation needs its figures left as they are.
        return frame

    @contextlib.contextmanager
    def _reporting_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # No picture is worth the loss of a run.
            if (kind := type(error).__name__) not in self._failures:
                self._failures.add(kind)
                warnings.warn(
                    f"Could not draw {self.filepath or self._name()} after epoch "
                    f"{self._epochs_done}; training goes on. {kind}: {error}",
                    stacklevel=2,
                )


def _check_parts(draw: Any) -> list[Any]:
    parts = list(draw) if isinstance(draw, list | tuple) else [draw]
    for part in parts:
        if isinstance(part, type) or not (callable(part) or isinstance(part, Plot)):
            raise TypeError(
                "`draw` must be a function `draw(model, ax)`, or a list of those and "
                f"of plots such as `LossPlot()`. Received: draw={part!r}"
            )
    return parts


def _check_path(name: str, path: Any) -> str:
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"`{name}` must be a path or `None`. Received: {name}={path!r}")
    return os.path.expanduser(path)


def _check_filepath(filepath: FilePath) -> str | None:
    if filepath is None:
        return None
    path = _check_path("filepath", filepath)
    kind, rule = destinations.file_kind(path), None
    if kind not in ("png", "svg", "pdf", "gif"):
        rule = "must end in .png, .svg, .pdf or .gif"
    elif kind == "gif" and destinations.EPOCH_FIELD.search(path):
        rule = "cannot have `{epoch}` in it for a .gif, which holds all the frames"
    try:
        destinations.numbered(path, 0)
    except ValueError:
        rule = "must format the epoch as an integer, as `{epoch:03d}` does"
    if rule:
        raise ValueError(f"`filepath` {rule}. Received: filepath={path!r}")
    return path


def _check_log_dir(log_dir: FilePath) -> str | None:
    if log_dir is None:
        return None
    path = _check_path("log_dir", log_dir)
    if importlib.util.find_spec("tensorboard") is None:
        raise ImportError(
            "`log_dir` needs TensorBoard: `pip install tensorboard`. "
            f"Received: log_dir={path!r}"
        )
    return path


def _check_size(size: Any) -> tuple[float, float]:
    is_pair = isinstance(size, list | tuple) and len(size) == 2
    if not is_pair or not all(
        1 <= check_number("size", n) <= _MAX_INCHES for n in size
    ):
        raise ValueError(
            f"`size` must be a width and a height, from 1 to {_MAX_INCHES} inches. "
            f"Received: size={size!r}"
        )
    return float(size[0]), float(size[1])

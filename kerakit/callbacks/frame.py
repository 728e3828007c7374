"""One drawing: a figure of panels, made without pyplot."""

import io
import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from PIL.Image import Image

MAX_PANELS = 16
_TITLE_INCHES = 0.3


class Panel(NamedTuple):
    """What goes in one place of a figure."""

    #: Tells it from the others, from one frame to the next.
    name: str
    draw: Callable[["Axes"], Any]
    #: The width and the height that it needs, in inches.
    size: tuple[float, float] = (5.0, 3.8)
    #: Whether `draw` can be given the axes on which it drew before.
    redraws: bool = False


class Frame:
    """A figure with a place for each panel. It needs no display, and no closing."""

    def __init__(self, panels: Sequence[Panel]) -> None:
        from matplotlib.backends.backend_agg import FigureCanvasAgg
        from matplotlib.figure import Figure

        count = len(panels)
        columns = count if count <= 3 else math.ceil(math.sqrt(count))
        rows = math.ceil(count / columns)
        width, height = map(max, zip(*(panel.size for panel in panels), strict=True))
        size = width * columns, height * rows + _TITLE_INCHES
        # A colour bar is placed to suit the engine that its figure has at the time.
        self.figure = Figure(size, layout="constrained")
        self.title = self.figure.suptitle("")
        self.epoch = 0
        #: By the panel's name and a count, as a panel may add axes of its own.
        self.axes: dict[tuple[str, int], Axes] = {}
        self._canvas = FigureCanvasAgg(self.figure)
        self._grid = self.figure.add_gridspec(rows, columns)
        self._names = [panel.name for panel in panels]
        self._laid_out_for: Any = None
        self._png: bytes | None = None

    def can_redraw(self, panels: Sequence[Panel]) -> bool:
        """Whether `draw` may be called again. Making axes is most of a frame's cost."""
        names = [panel.name for panel in panels if panel.redraws]
        return names == self._names and len(names) == len(panels)

    def draw(self, panels: Sequence[Panel], epoch: int) -> None:
        """Draws the state after `epoch` epochs."""
        self.epoch, self._png = epoch, None
        self.title.set_text(f"after epoch {epoch}" if epoch else "before training")
        for index, panel in enumerate(panels):
            if (panel.name, 0) in self.axes:
                panel.draw(self.axes[panel.name, 0])
                continue
            earlier = len(self.figure.axes)
            panel.draw(self.figure.add_subplot(self._grid[index]))
            for number, ax in enumerate(self.figure.axes[earlier:]):
                self.axes[panel.name, number] = ax
        self.figure.set_layout_engine("none")

    def lay_out(self) -> None:
        """Makes room for the labels, unless they need the same room as last time."""
        from matplotlib.layout_engine import ConstrainedLayoutEngine

        needs = [_room_needed(ax) for ax in self.axes.values()]
        if needs != self._laid_out_for:
            has_shape = any(ax.get_aspect() != "auto" for ax in self.axes.values())
            engine = ConstrainedLayoutEngine(w_pad=0.12, h_pad=0.06, compress=has_shape)
            engine.execute(self.figure)
            self._laid_out_for = needs

    def image(self) -> "Image":
        """Returns the pixels, with the axes where they are now."""
        from PIL import Image

        self._canvas.draw()
        pixels = self._canvas.buffer_rgba()
        size = pixels.shape[1], pixels.shape[0]
        return Image.frombytes("RGB", size, bytes(pixels), "raw", "RGBX")

    def encode(self, kind: str) -> bytes:
        """Returns the content of a `"png"`, `"svg"` or `"pdf"` file."""
        if kind == "png" and self._png is not None:
            return self._png
        self.lay_out()
        file = io.BytesIO()
        if kind == "png":
            self.image().save(file, "png", compress_level=1)
            self._png = file.getvalue()
        else:
            self.figure.savefig(file, format=kind)
        return file.getvalue()


def _room_needed(ax: "Axes") -> tuple[int, bool]:
    """Returns what changes the margins of axes that are drawn on again."""
    axis = ax.yaxis
    labels = axis.get_major_formatter().format_ticks(list(axis.get_majorticklocs()))
    return max(map(len, labels), default=0), ax.get_legend() is None

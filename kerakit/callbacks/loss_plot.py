"""Draws the loss and the metrics while a model trains."""

import functools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from kerakit import plots
from kerakit.arguments import check_list
from kerakit.callbacks.frame import MAX_PANELS, Panel
from kerakit.callbacks.plot import FilePath, Plot
from kerakit.plots.style import add_note

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_UNASKED = 9


class LossPlot(Plot):
    """Draws a panel for each logged number, in training and in validation.

    Given to another `fit` with an `initial_epoch`, it carries on its lines.

    Args:
        filepath: As for `Plot`.
        every: As for `Plot`.
        log_dir: As for `Plot`.
        metrics: The names to draw, such as `["loss", "accuracy"]`. By default, the
            loss and the next eight in the logs.

    Example:

    >>> callback = LossPlot("loss.svg", metrics=["loss", "mae"])
    """

    def __init__(
        self,
        filepath: FilePath = "loss.png",
        every: int | None = None,
        log_dir: FilePath = None,
        metrics: Sequence[str] | None = None,
    ) -> None:
        super().__init__([], filepath, every, log_dir)
        self.metrics = None if metrics is None else _check_names(metrics)
        self._history: dict[str, dict[int, float]] = {}
        self._earlier: dict[str, dict[int, float]] = {}

    def _begin(self) -> None:
        self._earlier, self._history = self._history, {}

    def _note(self, epoch: int, logs: Mapping[str, Any]) -> None:
        # Only now is it known whether this `fit` resumes the last.
        for key, series in self._earlier.items():
            if kept := {at: value for at, value in series.items() if at < epoch}:
                self._history[key] = kept
        self._earlier = {}
        for key, value in logs.items():
            is_number = isinstance(value, int | float | np.number)
            if is_number or getattr(value, "shape", None) == ():
                self._history.setdefault(key, {})[epoch] = float(value)

    def _panels(self) -> list[Panel]:
        names = self.metrics or _without_prefix(["loss", *self._history])[:_MAX_UNASKED]
        return [
            Panel(name, functools.partial(self._draw, name), redraws=True)
            for name in names
        ]

    def _draw(self, name: str, ax: "Axes") -> None:
        for artist in (*ax.lines, *ax.texts):
            artist.remove()
        ax.relim()
        plots.history({name: {}} | self._history, ax, name)
        if not ax.lines:
            add_note(ax, "not in the logs" if self._history else "no epoch has ended")


def _without_prefix(keys: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(key.removeprefix("val_") for key in keys))


def _check_names(metrics: Any) -> list[str]:
    names = check_list("metrics", metrics, of="names")
    if not 1 <= len(names) <= MAX_PANELS or not all(isinstance(n, str) for n in names):
        raise ValueError(
            f"`metrics` must be 1 to {MAX_PANELS} names from the logs. "
            f"Received: metrics={names!r}"
        )
    return _without_prefix(names)

"""Decides when there is time to draw."""

import weakref
from time import perf_counter
from typing import Any

import keras

# A tenth is promised, and the cost of a frame is only an estimate.
_SHARE = 0.08
# The promise is for a `fit` of this length or more, so that share is there at once.
_ADVANCE_SECONDS = 10
_LEAST_SECONDS_APART = 0.5

_paces: weakref.WeakKeyDictionary[keras.Model, "Pace"] = weakref.WeakKeyDictionary()


class Pace:
    """The time budget of all the paced plots in one `fit`, which draw together."""

    def __init__(self, params: Any = None) -> None:
        self._params = params
        self._start = self._last_time = perf_counter()
        self._spent = 0.0
        #: For each plot, the cost of drawing once more and then finishing.
        self._needs: dict[int, float] = {}
        self._last_epoch = 0
        self._asked: tuple[int, bool] | None = None

    @classmethod
    def of(cls, plot: keras.callbacks.Callback) -> "Pace":
        """Returns the pace of the `fit` that `plot` is beginning."""
        pace = _paces.get(plot.model)
        # Keras gives all the callbacks of one `fit` the same `params`.
        if pace is None or pace._params is not plot.params or id(plot) in pace._needs:
            pace = _paces[plot.model] = cls(plot.params)
        return pace

    def charge(self, plot: Any, seconds: float, seconds_to_finish: float) -> None:
        """Notes how long a frame took, and what it takes to end beside two more."""
        self._spent += seconds
        self._needs[id(plot)] = 2 * seconds + seconds_to_finish

    def is_due(self, epoch: int) -> bool:
        """Whether to draw after `epoch` epochs. Every plot gets the same answer."""
        if self._asked is None or self._asked[0] != epoch:
            self._asked = epoch, self._has_time(epoch)
            if self._asked[1]:
                self._last_epoch, self._last_time = epoch, perf_counter()
        return self._asked[1]

    def _has_time(self, epoch: int) -> bool:
        now = perf_counter()
        needed = (self._spent + sum(self._needs.values())) / _SHARE
        # The advance is spread out, though most thickly at first, when most changes.
        if needed <= _ADVANCE_SECONDS and epoch >= 3 * self._last_epoch:
            return True
        is_rested = now - self._last_time >= _LEAST_SECONDS_APART
        return is_rested and needed <= now - self._start

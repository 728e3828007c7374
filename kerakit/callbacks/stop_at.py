"""Ends training once a metric is good enough."""

import math
import numbers
import re
import warnings
from typing import Any

import keras

from kerakit.arguments import check_choice

_DIRECTIONS = {
    "min": r"loss|error|distance|perplexity|crossentropy|mae|mape|mse|rmse|nll",
    "max": r"acc|accuracy|auc|f1|match|optimal|precision|r2|reached|recall",
}


class StopAt(keras.callbacks.Callback):
    """Stops after the first epoch in which a logged value reaches `value`.

    A training metric is worked out before each update, so it describes earlier
    weights. To be sure of the final ones, monitor a `val_` metric.

    Args:
        monitor: The name in the logs, such as `"val_accuracy"`.
        value: The value to reach.
        mode: `"min"` to stop at or below it, or `"max"` at or above. `"auto"` tells
            from the name, and refuses one that it cannot tell from.

    Attributes:
        stopped_epoch: The epoch, from 0, in which it stopped the last `fit`, or `None`.

    Example:

    >>> StopAt("val_loss", 0.1).mode, StopAt("accuracy", 1.0).mode
    ('min', 'max')
    """

    def __init__(self, monitor: str, value: float, mode: str = "auto") -> None:
        super().__init__()
        if not isinstance(monitor, str):
            raise TypeError(f"`monitor` must be a name. Received: monitor={monitor!r}")
        if not isinstance(value, numbers.Real) or math.isnan(value):
            raise ValueError(f"`value` must be a number. Received: value={value!r}")
        self.monitor: str = monitor
        self.value: float = float(value)
        self.mode: str = check_choice("mode", mode, ["auto", *_DIRECTIONS])
        if mode == "auto":
            self.mode = _direction_of(monitor)
        self.stopped_epoch: int | None = None

    def on_train_begin(self, logs: Any = None) -> None:
        self.stopped_epoch = None
        self._has_seen_it = False

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if self.monitor not in logs:
            # `validation_freq` may have skipped this epoch.
            if self.monitor.startswith("val_") and "val_loss" not in logs:
                return
            raise ValueError(
                f"`monitor` must be one of {list(logs)}. "
                f"Received: monitor={self.monitor!r}"
            )
        self._has_seen_it = True
        found = float(logs[self.monitor])
        excess = found - self.value if self.mode == "max" else self.value - found
        # The logs are float32, in which 9 of 10 is a little under 0.9.
        if excess >= -1e-7 * abs(self.value):
            self.stopped_epoch = epoch
            self.model.stop_training = True

    def on_train_end(self, logs: Any = None) -> None:
        if logs and not self._has_seen_it:
            warnings.warn(
                f"StopAt never saw {self.monitor!r}; give `fit` validation data.",
                stacklevel=2,
            )


def _direction_of(monitor: str) -> str:
    words = monitor.lower().split("_")
    for mode, pattern in _DIRECTIONS.items():
        if any(re.fullmatch(pattern, word) for word in words):
            return mode
    raise ValueError(
        'This name does not say whether higher is better; pass `mode="max"` or '
        f'`mode="min"`. Received: monitor={monitor!r}'
    )

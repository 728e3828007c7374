"""The callbacks that every `fit` adds, and what the user's callbacks ask of it."""

import math
import sys
from collections.abc import Iterable
from typing import Any

import keras
import numpy as np
from keras.callbacks import Callback

_BATCH_HOOKS = {
    "train": (
        "on_batch_begin",
        "on_batch_end",
        "on_train_batch_begin",
        "on_train_batch_end",
    ),
    "test": ("on_test_batch_begin", "on_test_batch_end"),
}


class FiniteLoss(Callback):
    """Ends `fit` with an error before any checkpoint can save ruined weights.

    Args:
        guards_checkpoints: Whether to read the weights after every epoch. Else the
            next epoch's loss shows the same, for nothing.
    """

    def __init__(self, guards_checkpoints: bool) -> None:
        super().__init__()
        self.guards_checkpoints = guards_checkpoints
        self._epoch = 0

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._epoch = epoch

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        if not math.isfinite(logs["loss"]):
            self._fail(f"loss={logs['loss']}")

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if self.guards_checkpoints:
            self.on_train_end()

    def on_train_end(self, logs: Any = None) -> None:
        # No loss has been computed since the last update.
        for weight in self.model.trainable_weights:
            if not np.isfinite(weight.numpy()).all():
                self._fail(f"an update that ruined {weight.path}")

    def _fail(self, received: str) -> None:
        raise FloatingPointError(
            f"The loss or its gradient stopped being finite in epoch {self._epoch + 1}."
            " Make a new model, and lower its learning rate or check its loss "
            f"function. Received: {received}"
        )


class KeepBest(Callback):
    """Ends with the weights of the last epoch that had the highest share `monitor`.

    It does nothing if there is no such log, or if the share stays so low that
    chance would be choosing.
    """

    MIN_SHARE = 0.1

    def __init__(self, monitor: str) -> None:
        super().__init__()
        self.monitor = monitor
        self.best = self.MIN_SHARE
        self.weights: list[np.ndarray] | None = None

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if logs.get(self.monitor, 0) >= self.best:
            self.best, self.weights = logs[self.monitor], self.model.get_weights()

    def on_train_end(self, logs: Any = None) -> None:
        if self.weights is not None:
            self.model.set_weights(self.weights)


class EpochBar(Callback):
    """One progress bar for the whole of `fit`, however many epochs it has."""

    def on_train_begin(self, logs: Any = None) -> None:
        # A log file keeps every redraw.
        redraws = sys.stdout.isatty() or "ipykernel" in sys.modules
        self._epochs_done = 0
        self._logs: dict[str, Any] = {}
        self._bar = keras.utils.Progbar(
            self.params["epochs"],
            interval=0.1 if redraws else 10,
            stateless_metrics=(),
            unit_name="epoch",
        )

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self._epochs_done = epoch + 1
        self._logs |= logs
        self._draw(finalize=False)

    def on_train_end(self, logs: Any = None) -> None:
        self._draw(finalize=True)

    def _draw(self, finalize: bool) -> None:
        numbers = [item for item in self._logs.items() if isinstance(item[1], float)]
        self._bar.update(self._epochs_done, numbers, finalize=finalize)


def as_list(callbacks: Any) -> list[Callback]:
    """Returns the user's callbacks, with those that add to the logs put first."""
    if isinstance(callbacks, keras.callbacks.CallbackList):
        callbacks = callbacks.callbacks
    flat = [] if callbacks is None else keras.tree.flatten(callbacks)
    for callback in flat:
        if not isinstance(callback, Callback):
            raise TypeError(
                "`callbacks` must be a list of `keras.callbacks.Callback` objects. "
                f"Received: {callback!r}"
            )
    return sorted(flat, key=lambda callback: not getattr(callback, "adds_logs", False))


def need_single_batches(callbacks: Iterable[Callback], mode: str) -> bool:
    """Whether any callback must see each `"train"` or `"test"` batch."""
    return any(
        getattr(getattr(callback, hook), "__func__", None)
        is not getattr(Callback, hook)
        for callback in callbacks
        if not _works_by_epoch(callback)
        for hook in _BATCH_HOOKS[mode]
    )


def _works_by_epoch(callback: Callback) -> bool:
    """Whether this is a stock callback whose batch hooks have nothing to do."""
    stock = keras.callbacks
    if type(callback) in (stock.ModelCheckpoint, stock.BackupAndRestore):
        return callback.save_freq == "epoch"
    return type(callback) is stock.TerminateOnNaN


def for_one_pass(
    model: keras.Model, callbacks: Any, verbose: int | str, steps: int | None
) -> Callback:
    """Returns the one callback that `evaluate` or `predict` is to call."""
    if isinstance(callbacks, keras.callbacks.CallbackList):
        return callbacks
    show_progress = verbose not in ("auto", 0)
    if not callbacks and not show_progress:
        return Callback()
    return keras.callbacks.CallbackList(
        as_list(callbacks),
        add_progbar=show_progress,
        model=model,
        verbose=verbose,
        epochs=1,
        steps=steps,
    )

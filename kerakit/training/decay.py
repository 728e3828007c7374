"""The decay of a default optimizer's learning rate within each `fit`."""

import math
from typing import Any

import keras

from kerakit.training.optimizers import DefaultOptimizer


class CosineDecay(keras.callbacks.Callback):
    """Lowers the rate over the epochs of one `fit`, until anything else sets it."""

    def __init__(self, optimizer: DefaultOptimizer) -> None:
        super().__init__()
        self.optimizer = optimizer
        self._last_rate = optimizer.undecayed_rate = optimizer.current_rate()

    @staticmethod
    def applies(optimizer: Any, callbacks: list[keras.callbacks.Callback]) -> bool:
        """Whether the learning rate is ours to set."""
        setters = (
            keras.callbacks.LearningRateScheduler,
            keras.callbacks.ReduceLROnPlateau,
        )
        return isinstance(optimizer, DefaultOptimizer) and not any(
            isinstance(callback, setters) for callback in callbacks
        )

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        progress = epoch / self.params["epochs"]
        self._scale((1 + math.cos(math.pi * progress)) / 2)

    def restore(self) -> None:
        """Puts the rate back, so that the next `fit` starts where this one did."""
        self._scale(1)
        self.optimizer.undecayed_rate = None

    def _scale(self, factor: float) -> None:
        optimizer = self.optimizer
        if not math.isclose(optimizer.current_rate(), self._last_rate, rel_tol=1e-6):
            optimizer.undecayed_rate = None
        if optimizer.undecayed_rate is not None:
            optimizer.learning_rate = self._last_rate = (
                optimizer.undecayed_rate * factor
            )

"""The default optimizer, and the decay of its learning rate within each `fit`."""

import math
from typing import Any

import keras
from keras import ops


@keras.saving.register_keras_serializable(package="kerakit")
class DefaultAdam(keras.optimizers.Adam):
    """Adam, as a model makes it when the user brings no optimizer.

    Its rate stays a plain number, so that stock callbacks can set it. A checkpoint
    made during a decay holds the rate from before it, from which `fit` restarts.
    """

    undecayed_rate: float | None = None

    def save_own_variables(self, store: Any) -> None:
        rate = _rate_of(self)
        self.learning_rate = self.undecayed_rate or rate
        try:
            super().save_own_variables(store)
        finally:
            self.learning_rate = rate


class CosineDecay(keras.callbacks.Callback):
    """Lowers the rate over the epochs of one `fit`, until anything else sets it."""

    def __init__(self, optimizer: DefaultAdam) -> None:
        super().__init__()
        self.optimizer = optimizer
        self._last_rate = optimizer.undecayed_rate = _rate_of(optimizer)

    @staticmethod
    def applies(optimizer: Any, callbacks: list[keras.callbacks.Callback]) -> bool:
        """Whether the learning rate is ours to set."""
        setters = (
            keras.callbacks.LearningRateScheduler,
            keras.callbacks.ReduceLROnPlateau,
        )
        return isinstance(optimizer, DefaultAdam) and not any(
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
        if not math.isclose(_rate_of(optimizer), self._last_rate, rel_tol=1e-6):
            optimizer.undecayed_rate = None
        if optimizer.undecayed_rate is not None:
            optimizer.learning_rate = self._last_rate = (
                optimizer.undecayed_rate * factor
            )


def _rate_of(optimizer: keras.optimizers.Optimizer) -> float:
    return float(ops.convert_to_numpy(optimizer.learning_rate))

"""Brings in a variational model's KL divergence gradually."""

from typing import Any

import keras
from keras import ops

from kerakit.arguments import check_integer
from kerakit.layers.dense_variational import variational_layers


class KLWarmUp(keras.callbacks.Callback):
    """Raises the factor on every `DenseVariational`'s KL in equal steps, up to 1.

    At full weight from the start, the prior can switch units off before they have
    learned anything. It logs `kl_factor`; and `kl`, the layers' loss terms at the end
    of the epoch, unless the model logs that itself.

    Args:
        epochs: The epoch, counted from 1, in which the factor reaches 1.

    Example:

    >>> callback = KLWarmUp(epochs=20)
    """

    adds_logs = True

    def __init__(self, epochs: int) -> None:
        super().__init__()
        self.epochs = check_integer("epochs", epochs)
        self._factor: float | None = None

    def on_train_begin(self, logs: Any = None) -> None:
        self._factor = None

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._set(min((epoch + 1) / self.epochs, 1.0))

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        logs["kl_factor"] = self._factor
        if "kl" not in logs:
            kernels = [layer.kernel for layer in variational_layers(self.model)]
            terms = [k.regularizer(k) for k in kernels if k.trainable]
            logs["kl"] = float(sum(map(ops.convert_to_numpy, terms)))

    def on_train_end(self, logs: Any = None) -> None:
        self._set(1.0)

    def _set(self, factor: float) -> None:
        if factor != self._factor:
            self._factor = factor
            for layer in variational_layers(self.model):
                layer.kl_factor.assign(factor)

"""The base of the models that give logits for each step of a sequence."""

from typing import Any

import keras

from kerakit.data.codec import Inputs
from kerakit.losses import SequenceLoss
from kerakit.models.base import BaseModel
from kerakit.training.objectives import expects_probabilities


class TokenModel(BaseModel):
    """Hides padding from the loss and the metrics.

    `call` takes an encoded `x` whose `"mask"` marks the real steps, and returns
    logits, (rows, steps, tokens).
    """

    def __init__(self, seed: int | None = None, **kwargs: Any) -> None:
        super().__init__(seed=seed, **kwargs)
        self.step_mask = _AttachMask(dtype="float32", name="step_mask")

    def _accept_objectives(self, losses: list[Any], metrics: list[Any]) -> None:
        for objective in filter(expects_probabilities, losses + metrics):
            raise ValueError(
                "A sequence model gives logits, but this loss or metric expects "
                "probabilities; use `SparseCategoricalCrossentropy(from_logits=True)`. "
                f"Received: {objective!r}"
            )

    def _default_loss(self) -> keras.losses.Loss:
        return SequenceLoss()

    def _loss_arguments(self, x: Inputs, y: Any, y_pred: Any) -> tuple[Any, Any]:
        # Stock losses and metrics skip the steps that a Keras mask hides.
        return y, self.step_mask(y_pred, mask=x["mask"])

    _metric_arguments = _loss_arguments


class _AttachMask(keras.layers.Layer):
    def compute_mask(self, inputs: Any, mask: Any = None) -> Any:
        return mask

    def call(self, inputs: Any, mask: Any = None) -> Any:
        return inputs + 0  # A new tensor, so that the caller's stays unmasked.

"""The base of the models that give logits for each step of a sequence."""

from typing import Any

import keras
from keras import ops

from kerakit.data.codec import Inputs
from kerakit.losses import SequenceLoss, real_steps
from kerakit.metrics import UnsavedMean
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
        self.loss_by_token = UnsavedMean(name="loss_by_token")

    def compute_loss(
        self,
        x: Any = None,
        y: Any = None,
        y_pred: Any = None,
        sample_weight: Any = None,
        training: bool = True,
    ) -> Any:
        loss = super().compute_loss(x, y, y_pred, sample_weight, training)
        weight = ops.shape(y)[0]
        if getattr(self.loss, "reduction", None) == "mean_with_sample_weight":
            steps = real_steps(y, sample_weight, "float32")[1]
            weight = ops.sum(ops.where(x["mask"], steps, 0))
        self.loss_by_token.update_state(loss, weight)
        return loss

    def get_metrics_result(self) -> Any:
        # Keras weighs each batch by its rows, so its mean depends on the batch size.
        logs = dict(super().get_metrics_result())
        if "loss_by_token" in logs:
            logs["loss"] = logs.pop("loss_by_token")
        return logs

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

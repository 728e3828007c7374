"""Losses for sequence models."""

from typing import Any

import keras
from keras import ops


@keras.saving.register_keras_serializable(package="kerakit")
class SequenceLoss(keras.losses.Loss):
    """The cross-entropy of a batch of sequences, averaged over its real steps.

    The result is `sum(weight * loss) / sum(weight)`, or 0 if every weight is 0,
    so padding changes neither it nor its gradient. A step is padding if its
    weight is 0, its id is negative, or the logits' Keras mask hides it.

    Args:
        name: The name of the loss.
        dtype: The dtype of its computations.

    Call arguments:
        y_true: Token ids, (batch, steps).
        y_pred: Logits, (batch, steps, tokens).
        sample_weight: A weight for each step, (batch, steps), or row, (batch,).

    Example:

    >>> loss = SequenceLoss()([[1, -1]], [[[0.0, 0.0], [9.0, 0.0]]])
    >>> round(float(loss), 3)
    0.693
    """

    def __init__(self, name: str = "sequence_loss", dtype: Any = None) -> None:
        super().__init__(name=name, reduction="mean_with_sample_weight", dtype=dtype)

    def __call__(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> Any:
        y_true, y_pred = ops.convert_to_tensor(y_true), ops.convert_to_tensor(y_pred)
        weights = ops.cast(y_true >= 0, self.dtype)
        if sample_weight is not None:
            given = ops.cast(ops.convert_to_tensor(sample_weight), self.dtype)
            weights = weights * (given[:, None] if ops.ndim(given) == 1 else given)
        return super().__call__(ops.maximum(y_true, 0), y_pred, weights)

    def call(self, y_true: Any, y_pred: Any) -> Any:
        return -token_log_probs(y_true, y_pred)

    def get_config(self) -> dict[str, Any]:
        config = super().get_config()
        del config["reduction"]
        return config


def token_log_probs(ids: Any, logits: Any) -> Any:
    """Returns the log-probability that `logits` (..., tokens) give to `ids` (...)."""
    is_target = ops.cast(ids, "int32")[..., None] == ops.arange(logits.shape[-1])
    return ops.sum(ops.where(is_target, ops.log_softmax(logits), 0), axis=-1)

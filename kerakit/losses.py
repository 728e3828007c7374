"""Losses for sequence models and for Bayesian networks."""

import math
from typing import Any

import keras
from keras import ops

from kerakit.arguments import check_number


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


@keras.saving.register_keras_serializable(package="kerakit")
class GaussianNLL(keras.losses.Loss):
    """The negative log-likelihood of targets under normal noise.

    It is summed over a row's outputs and averaged over the rows, so that a
    `DenseVariational` layer's KL divergence keeps its true weight beside it.

    Args:
        scale: The noise's standard deviation. If it is `None`, the model predicts
            it: the last axis holds the means, and then values whose softplus it is.
        name: The name of the loss.
        reduction: As in Keras.
        dtype: The dtype of its computations.

    Example:

    >>> round(float(GaussianNLL(scale=1.0)([[0.0, 2.0]], [[0.0, 0.0]])), 3)
    3.838
    """

    def __init__(
        self,
        scale: float | None = None,
        name: str = "nll",
        reduction: str | None = "sum_over_batch_size",
        dtype: Any = None,
    ) -> None:
        super().__init__(name=name, reduction=reduction, dtype=dtype)
        if scale is not None and not check_number("scale", scale):
            raise ValueError(f"`scale` must be above 0. Received: scale={scale}")
        self.scale = None if scale is None else float(scale)

    def call(self, y_true: Any, y_pred: Any) -> Any:
        y_true, y_pred = ops.convert_to_tensor(y_true), ops.convert_to_tensor(y_pred)
        if ops.ndim(y_true) == ops.ndim(y_pred) - 1:
            y_true = y_true[..., None]
        elif ops.ndim(y_pred) == ops.ndim(y_true) == 1:
            y_true, y_pred = y_true[:, None], y_pred[:, None]
        per_target = 2 if self.scale is None else 1
        width = y_true.shape[-1]
        if ops.ndim(y_true) != ops.ndim(y_pred) or (
            width and y_pred.shape[-1] != per_target * width
        ):
            raise ValueError(
                f"With scale={self.scale}, the model must give {per_target} values for "
                f"each target. Received: targets of shape {tuple(y_true.shape)}, and "
                f"outputs of shape {tuple(y_pred.shape)}"
            )
        means, scales = y_pred, self.scale
        if self.scale is None:
            means, raw_scales = ops.split(y_pred, 2, axis=-1)
            scales = ops.softplus(raw_scales) + 1e-6
        log_probs = normal_log_probs(y_true, means, scales)
        return -ops.sum(log_probs, axis=tuple(range(1, ops.ndim(log_probs))))

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"scale": self.scale}


def normal_log_probs(values: Any, means: Any, scales: Any) -> Any:
    """Returns the log density of each value under its normal distribution."""
    errors = ops.subtract(values, means) / scales
    return -ops.square(errors) / 2 - ops.log(scales) - math.log(2 * math.pi) / 2


def token_log_probs(ids: Any, logits: Any) -> Any:
    """Returns the log-probability that `logits` (..., tokens) give to `ids` (...)."""
    is_target = ops.cast(ids, "int32")[..., None] == ops.arange(logits.shape[-1])
    return ops.sum(ops.where(is_target, ops.log_softmax(logits), 0), axis=-1)

"""Losses for sequence models and for Bayesian networks."""

import math
from typing import Any

import keras
from keras import ops

from kerakit.arguments import check_choice, check_number

__all__ = ["GaussianNLL", "SequenceLoss"]

_KERAS_REDUCTIONS = {
    "per_token": "mean_with_sample_weight",
    "per_sequence": "none",
    "sum": "sum",
}
_RULED_OUT = -1e3


@keras.saving.register_keras_serializable(package="kerakit")
class SequenceLoss(keras.losses.Loss):
    """The cross-entropy of a batch of sequences.

    Padding changes neither the result nor its gradient. A step is padding if its
    weight is 0, its id is negative, or the logits' Keras mask hides it. An id that has
    no logit makes the loss NaN, unless its weight is 0.

    Args:
        name: The name of the loss.
        dtype: The dtype of its computations.
        reduction: What `sum(weight * loss)` is divided by: for `"per_token"`,
            `sum(weight)`, giving 0 if that is 0; for `"per_sequence"`, the number
            of rows; for `"sum"`, nothing.
        label_smoothing: The share of each target that is spread over all tokens.

    Call arguments:
        y_true: Token ids, (batch, steps).
        y_pred: Logits, (batch, steps, tokens).
        sample_weight: A weight for each step, (batch, steps), or row, (batch,).

    Example:

    >>> loss = SequenceLoss()([[1, -1]], [[[0.0, 0.0], [9.0, 0.0]]])
    >>> round(float(loss), 3)
    0.693
    """

    def __init__(
        self,
        name: str = "sequence_loss",
        dtype: Any = None,
        reduction: str = "per_token",
        label_smoothing: float = 0.0,
    ) -> None:
        self._named_reduction = check_choice("reduction", reduction, _KERAS_REDUCTIONS)
        super().__init__(name=name, reduction=_KERAS_REDUCTIONS[reduction], dtype=dtype)
        self.label_smoothing = check_number("label_smoothing", label_smoothing, below=1)

    def __call__(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> Any:
        y_true, weights = real_steps(y_true, sample_weight, self.dtype)
        result = super().__call__(y_true, ops.convert_to_tensor(y_pred), weights)
        if self._named_reduction != "per_sequence":
            return result
        # A stock loss takes the mean, as it knows how to share that between replicas.
        totals = ops.sum(result, axis=1, keepdims=True)
        mean = keras.losses.MeanAbsoluteError(dtype=self.dtype)
        return mean(ops.zeros_like(totals), totals)

    def call(self, y_true: Any, y_pred: Any) -> Any:
        is_valid = ops.less(y_true, y_pred.shape[-1])
        losses = ops.where(is_valid, -token_log_probs(y_true, y_pred), math.nan)
        if not self.label_smoothing:
            return losses
        # A token that the model rules out gets no share.
        log_probs = ops.log_softmax(y_pred)
        is_possible = ops.cast(log_probs > _RULED_OUT, log_probs.dtype)
        total = ops.sum(ops.maximum(log_probs, _RULED_OUT) * is_possible, axis=-1)
        spread = -total / ops.sum(is_possible, axis=-1)
        return losses + self.label_smoothing * (spread - losses)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "reduction": self._named_reduction,
            "label_smoothing": self.label_smoothing,
        }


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


def real_steps(ids: Any, sample_weight: Any, dtype: Any) -> tuple[Any, Any]:
    """Returns ids that are all valid, and step weights that are 0 where one was not."""
    ids = ops.convert_to_tensor(ids)
    weights = ops.cast(ids >= 0, dtype)
    if sample_weight is not None:
        given = ops.cast(ops.convert_to_tensor(sample_weight), dtype)
        weights = weights * (given[:, None] if ops.ndim(given) == 1 else given)
    return ops.where(weights != 0, ids, ops.zeros_like(ids)), weights


def token_log_probs(ids: Any, logits: Any) -> Any:
    """Returns the log-probability that `logits` (..., tokens) give to `ids` (...)."""
    is_target = ops.cast(ids, "int32")[..., None] == ops.arange(logits.shape[-1])
    return ops.sum(ops.where(is_target, ops.log_softmax(logits), 0), axis=-1)

"""Finds why a loss cannot bring one output of a model to its targets."""

import math
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
from keras import ops

from kerakit.callbacks.last_activation import Activation
from kerakit.layer_calls import is_stock
from kerakit.losses import SequenceLoss

_BINARY = {"binarycrossentropy", "binaryfocalcrossentropy"}
_CATEGORICAL = {"categoricalcrossentropy", "categoricalfocalcrossentropy"}
_SPARSE = "sparsecategoricalcrossentropy"
_CROSS_ENTROPIES = {*_BINARY, *_CATEGORICAL, _SPARSE}
_ONE_TARGET_FOR_EACH_OUTPUT = {
    *_BINARY,
    *_CATEGORICAL,
    "hinge",
    "huber",
    "kldivergence",
    "logcosh",
    "meanabsoluteerror",
    "meanabsolutepercentageerror",
    "meansquarederror",
    "meansquaredlogarithmicerror",
    "poisson",
    "squaredhinge",
}
# Noise may carry a few targets just out of range. That much of their variance may be.
_TOLERATED_SHARE = 0.05


@dataclass
class Head:
    """One output of a model, with what it is trained on.

    Attributes:
        loss: A `keras.losses.Loss` or a function.
        targets: For all the rows.
        rows: The few that were run through the model.
        outputs: For those rows.
        activation: The last one, if it is known.
    """

    loss: Any
    targets: np.ndarray
    rows: np.ndarray
    outputs: np.ndarray
    activation: Activation | None

    @property
    def loss_name(self) -> str:
        return getattr(self.loss, "__name__", type(self.loss).__name__)

    @property
    def kind(self) -> str | None:
        """One name for a stock loss's class and its function."""
        return self.loss_name.replace("_", "").lower() if is_stock(self.loss) else None

    def setting(self, name: str) -> Any:
        is_known = self.kind and isinstance(self.loss, keras.losses.Loss)
        return self.loss.get_config().get(name) if is_known else None

    def loss_of(self, targets: np.ndarray, outputs: np.ndarray) -> float | None:
        """Returns the loss as `fit` works it out, or `None` if it refuses these."""
        if not isinstance(self.loss, keras.losses.Loss):
            targets, outputs = _aligned(targets, outputs)
        try:
            pair = (
                ops.convert_to_tensor(a.astype("float32")) for a in (targets, outputs)
            )
            return float(ops.convert_to_numpy(ops.mean(self.loss(*pair))))
        except Exception:  # A user's loss may raise anything at made-up outputs.
            return None


def first_fault(head: Head) -> str | None:
    """Returns what is wrong, and its cure. Later checks rely on the earlier ones."""
    checks = (_shape, _single_class, _logits, _labels, _reach, _first_loss)
    return next(filter(None, (check(head) for check in checks)), None)


def _shape(head: Head) -> str | None:
    targets, outputs = head.targets[head.rows], head.outputs
    received = (
        f"Received: y.shape={head.targets.shape}, and outputs of shape "
        f"{(len(head.targets), *outputs.shape[1:])}"
    )
    if head.kind == _SPARSE:
        axis = head.setting("axis") or -1
        wanted = tuple(np.delete(outputs.shape, axis))
        if targets.shape not in (wanted, (*wanted, 1)):
            return (
                f"`{head.loss_name}` takes one class number for each prediction; for "
                f"one-hot targets, use `categorical_crossentropy`. {received}"
            )
    elif head.kind in _ONE_TARGET_FOR_EACH_OUTPUT:
        shapes = {array.shape for array in _aligned(targets, outputs)}
        # A constant target, such as 0 for residuals, loses nothing by broadcasting.
        if len(shapes) > 1 and np.ptp(head.targets):
            cure = "Change the last layer's size, or reshape `y`."
            if head.kind in _CATEGORICAL:
                cure = "For class numbers, use `sparse_categorical_crossentropy`."
            return (
                f"The targets must have the outputs' shape, or `{head.loss_name}` will "
                f"broadcast one against the other, or fail. {cure} {received}"
            )
    elif (
        targets.shape != outputs.shape
        and targets.size == outputs.size
        and np.ptp(targets)
    ):
        perfect = targets.reshape(outputs.shape)
        right, wrong, shifted = (
            head.loss_of(targets, guess)
            for guess in (perfect, np.roll(perfect, 1, axis=0), perfect + 1)
        )
        if (
            right
            and wrong
            and math.isclose(right, wrong, rel_tol=1e-5)
            and right != shifted
        ):
            return (
                f"`{head.loss_name}` broadcasts the targets against the outputs, and "
                "so compares each row with every other. Reshape `y` to the outputs' "
                f"shape. {received}"
            )
    return None


def _single_class(head: Head) -> str | None:
    is_softmax = head.activation is not None and head.activation.name == "softmax"
    needs_classes = head.kind in (*_CATEGORICAL, _SPARSE) and head.setting("axis") in (
        None,
        -1,
    )
    if head.outputs.shape[1:] == (1,) and (
        needs_classes or (is_softmax and (head.outputs == 1).all())
    ):
        return (
            "A softmax or a categorical loss over one unit is constant. For two "
            "classes, use a sigmoid with `binary_crossentropy`. Received: 1 output unit"
        )
    return None


def _logits(head: Head) -> str | None:
    name = head.activation.name if head.activation else None
    if head.setting("from_logits") or isinstance(head.loss, SequenceLoss):
        if name in ("sigmoid", "softmax"):
            return (
                f"`{head.loss_name}` expects logits, but is fed probabilities. Remove "
                "the last activation, or use a loss with `from_logits=False`. "
                f"Received: activation={name!r}"
            )
    elif head.kind in _CROSS_ENTROPIES:
        low, high = head.outputs.min(), head.outputs.max()
        if (
            name == "linear"
            or low < -1e-3
            or (high > 1 + 1e-3 and head.kind in _BINARY)
        ):
            cure = "sigmoid" if head.kind in _BINARY else "softmax"
            return (
                f"`{head.loss_name}` expects probabilities, but is fed logits. End the "
                f"model with a {cure}, or pass `from_logits=True` to the loss. "
                f"Received: outputs from {low:.3g} to {high:.3g}"
            )
    return None


def _labels(head: Head) -> str | None:
    targets = head.targets
    if head.kind == _SPARSE:
        classes = head.outputs.shape[head.setting("axis") or -1]
        labels = targets[targets != head.setting("ignore_class")]
        if labels.size and (labels.min() < 0 or labels.max() >= classes):
            return (
                f"With {classes} outputs, labels must be from 0 to {classes - 1}. "
                f"Renumber them, or change the last layer's size. {_span(labels)}"
            )
    elif head.kind in _BINARY and _share_out_of_reach(targets, 0, 1) > _TOLERATED_SHARE:
        return (
            f"`{head.loss_name}` needs targets from 0 to 1, and cannot reach others. "
            f"Rescale them, or use a loss such as 'mse'. {_span(targets)}"
        )
    return None


def _reach(head: Head) -> str | None:
    if head.activation is None or head.kind in _CROSS_ENTROPIES:
        return None
    name, low, high = head.activation
    if head.targets[head.rows].size != head.outputs.size:
        return None
    if _share_out_of_reach(head.targets, low, high) <= _TOLERATED_SHARE:
        return None
    # It matters only to a loss that wants the outputs to equal the targets.
    flat = head.targets.reshape(len(head.targets), -1)
    targets = head.targets[[flat.min(axis=1).argmin(), flat.max(axis=1).argmax()]]
    perfect = targets.reshape(2, *head.outputs.shape[1:])
    at_best, in_range = (
        head.loss_of(targets, p) for p in (perfect, perfect.clip(low, high))
    )
    if at_best is None or in_range is None or not abs(at_best) < 1e-3 * in_range:
        return None
    return (
        f"The last activation, {name}, gives values from {low} to {high} and cannot "
        f"reach the targets. Remove it, or rescale them. {_span(head.targets)}"
    )


def _first_loss(head: Head) -> str | None:
    value = head.loss_of(head.targets[head.rows], head.outputs)
    if value is None or math.isfinite(value):
        return None
    return (
        f"`{head.loss_name}` is not finite before training. It must suit outputs "
        f"from {head.outputs.min():.3g} to {head.outputs.max():.3g}. "
        f"Received: loss={value}"
    )


def _share_out_of_reach(targets: np.ndarray, low: float, high: float) -> float:
    """Returns the least squared error within a range, over the targets' variance."""
    if low <= targets.min() and targets.max() <= high:
        return 0.0
    error = np.square(targets - targets.clip(low, high)).mean(dtype=float)
    variance = targets.var(dtype=float)
    return error / variance if variance else math.inf


def _span(targets: np.ndarray) -> str:
    return f"Received: y from {targets.min():.3g} to {targets.max():.3g}"


def _aligned(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Reconciles a last axis of length 1, as Keras does for loss functions."""
    if second.ndim == first.ndim + 1:
        second, first = _aligned(second, first)
    elif first.ndim == second.ndim + 1 and first.shape[-1] == 1:
        return (first, second[:, None]) if second.ndim == 1 else (first[..., 0], second)
    return first, second

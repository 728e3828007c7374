"""Stops a doomed run, and names the cause."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import keras
import numpy as np

from kerakit import probing
from kerakit.callbacks.last_activation import last_activations
from kerakit.callbacks.loss_faults import Head, first_fault
from kerakit.layer_calls import Call, is_stock, layer_paths, watching

_ROWS = 32


class SanityCheck(keras.callbacks.Callback):
    """Raises a `ValueError` before the first step, if training cannot succeed.

    It looks for data that is not finite, targets that broadcast against the outputs,
    probabilities where the loss expects logits and the reverse, labels out of range,
    and a last activation that cannot reach the targets. It reads all the rows, runs
    32 of them through the model, and changes nothing. Later, it raises a
    `FloatingPointError` after any epoch whose loss is not finite.

    Where a model has its own `train_step` or `compute_loss`, only `x` is checked.

    Args:
        x: The training inputs, as `fit` takes them; from a stream, a batch or more.
        y: Their targets.

    Example:

    >>> x = np.linspace(0, 1, 50)[:, None]
    >>> y = np.sin(2 * np.pi * x)
    >>> model = keras.Sequential([keras.layers.Dense(1, "sigmoid")])
    >>> model.compile("adam", "mse")
    >>> model.fit(x, y, callbacks=[SanityCheck(x, y)])  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    ValueError: ...sigmoid, gives values from 0 to 1 and cannot reach the targets...
    """

    def __init__(self, x: Any, y: Any = None) -> None:
        super().__init__()
        self.x, self.y = x, y

    def on_train_begin(self, logs: Any = None) -> None:
        with probing.undisturbed(self.model), np.errstate(all="ignore"):
            faults = list(self._faults())
        if faults:
            raise ValueError("\n".join(["This run cannot succeed.", *faults]))

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if not math.isfinite(loss := (logs or {}).get("loss", 0)):
            raise FloatingPointError(
                f"The loss stopped being finite in epoch {epoch + 1}. Lower the "
                "learning rate, clip the gradients, or scale the data. "
                f"Received: loss={loss}"
            )

    def _faults(self) -> Iterator[str]:
        model = self.model
        if type(model).call is keras.Model.call:
            return  # It only has a `train_step`, as a GAN does.
        x = probing.model_inputs(model, self.x, self.y)
        # Ours check their targets as they encode them, and refuse an unfit loss.
        y = None if probing.takes_raw_data(model) else self.y
        count = probing.count_examples(x, y)
        size = probing.required_batch_size(model) or min(count, _ROWS)
        rows = np.resize(_telling_rows(y, probing.choose_rows(count, size)), size)
        batch = probing.take_rows(x, rows)
        probing.ensure_built(model, batch)
        for name, array in _named("x", x):
            if (place := _first_not_finite(array)) is not None:
                with_it = probing.take_rows(x, np.append(place[0], rows[1:]))
                if not _copes_with(model, with_it):
                    yield _not_finite(name, array, place, self.x)
                    return

        # A model may well add its softmax only outside training.
        is_plain = all(
            getattr(type(model), method) is getattr(keras.Model, method)
            for method in ("train_step", "compute_loss")
        )
        with keras.StatelessScope():  # In training, a call may change any weight.
            outputs = model(batch, training=is_plain)
        if not all(map(_is_usable, keras.tree.flatten(probing.to_numpy(outputs)))):
            yield (
                "The outputs are not finite before training. Scale the inputs, or find "
                "the first such layer with `kerakit.activations`. "
                "Received: outputs that are NaN or infinite"
            )
        elif is_plain and y is not None:
            yield from self._loss_faults(batch, rows, outputs)

    def _loss_faults(self, batch: Any, rows: np.ndarray, tensors: Any) -> Iterator[str]:
        model, flat = self.model, keras.tree.flatten(probing.to_numpy(tensors))
        names = probing.output_names(model, tensors)
        if len(set(names)) != len(flat):
            return  # They are nested.
        for name, output, tensor, loss, targets, activation in zip(
            names,
            flat,
            keras.tree.flatten(tensors),
            _for_each(names, model.loss),
            _for_each(names, probing.as_arrays(self.y)),
            last_activations(model, batch, {output.size for output in flat}),
            strict=True,
        ):
            has_numbers = (
                isinstance(targets, np.ndarray) and targets.dtype.kind in "biuf"
            )
            has_rows = output.shape[:1] == rows.shape
            if not (has_numbers and has_rows and _is_one_loss(loss)):
                continue
            targets = targets.astype(np.result_type(targets, np.float32), copy=False)
            head = Head(
                keras.losses.get(loss),
                _without_padding(targets, rows, tensor),
                rows,
                output.astype("float32"),
                activation,
            )
            if fault := self._fault_of(head):
                yield fault if len(names) == 1 else f"Output {name!r}: {fault}"

    def _fault_of(self, head: Head) -> str | None:
        place = _first_not_finite(head.targets)
        if place is None:
            return first_fault(head)
        # A loss of the user's own may take NaN to mean "no target".
        value = head.loss_of(
            head.targets[np.append(place[0], head.rows[1:])], head.outputs
        )
        if head.kind is None and (value is None or math.isfinite(value)):
            return None
        return _not_finite("y", head.targets, place, self.y)


class _Ones(keras.losses.Loss):
    """Reveals an output's mask: it has no public name, but every loss applies it."""

    def call(self, y_true: Any, y_pred: Any) -> Any:
        return keras.ops.ones(y_pred.shape[:-1])


def _telling_rows(y: Any, sample: np.ndarray) -> np.ndarray:
    """Puts first the rows with the extreme targets, which may prove to be padding."""
    extremes = [
        np.unravel_index(find(array), array.shape)[0]
        for array in ([] if y is None else keras.tree.flatten(probing.as_arrays(y)))
        if array.dtype.kind in "iuf" and array.size
        for find in (np.argmin, np.argmax)
    ]
    return np.array(list(dict.fromkeys([*extremes, *sample])))


def _without_padding(targets: np.ndarray, rows: np.ndarray, output: Any) -> np.ndarray:
    """Replaces the values that occur only where the output's mask hides them."""
    steps = tuple(output.shape[:-1])
    if len(steps) < 2 or targets.shape[1 : len(steps)] != steps[1:]:
        return targets
    is_real = probing.to_numpy(_Ones(reduction=None)(output, output)) != 0
    real, hidden = targets[rows][is_real], targets[rows][~is_real]
    if not (real.size and hidden.size):
        return targets
    return np.where(np.isin(targets, np.setdiff1d(hidden, real)), real.flat[0], targets)


def _is_one_loss(loss: Any) -> bool:
    # Keras picks the kind of these two from the shapes.
    return callable(loss) or (
        isinstance(loss, str) and loss.lower() not in ("crossentropy", "ce")
    )


def _for_each(names: list[Any], value: Any) -> list[Any]:
    """Deals out losses or targets to the outputs, with `None` where that is unclear."""
    if isinstance(value, Mapping):
        return [value.get(name) for name in names]
    if isinstance(value, list | tuple):
        return list(value) if len(value) == len(names) else [None] * len(names)
    is_shared = len(names) == 1 or not isinstance(value, np.ndarray)
    return [value if is_shared else None] * len(names)


def _named(name: str, arrays: Any) -> Iterator[tuple[str, np.ndarray]]:
    for keys, array in keras.tree.flatten_with_path(arrays):
        yield name + "".join(f"[{key!r}]" for key in keys), array


def _is_finite(array: np.ndarray | None) -> bool:
    return array is None or array.dtype.kind in "OSU" or bool(np.isfinite(array).all())


def _is_usable(output: np.ndarray | None) -> bool:
    """Minus infinity among finite values only rules a choice out."""
    if output is not None and output.ndim > 1 and output.dtype.kind == "f":
        output = output.max(axis=-1, initial=-np.inf)
    return _is_finite(output)


def _first_not_finite(array: np.ndarray) -> tuple[int, ...] | None:
    if _is_finite(array):
        return None
    return tuple(map(int, np.unravel_index(np.isfinite(array).argmin(), array.shape)))


def _not_finite(
    name: str, array: np.ndarray, place: tuple[int, ...], given: Any
) -> str:
    where = f"row {place[0]}"
    if len(place) == 2:
        columns = getattr(given, "columns", ())
        is_named = len(columns) == array.shape[1]
        where += f", column {columns[place[1]] if is_named else place[1]!r}"
    return (
        f"`{name}` must be finite; drop those rows or fill them in. Received: "
        f"{array[place]} in {where} ({np.sum(~np.isfinite(array)):,} in all)"
    )


def _copes_with(model: keras.Model, batch: Any) -> bool:
    """Whether the model replaces values that are not finite before they do harm."""
    harmed = []

    def listen(call: Call) -> None:
        # A tanh can make the output finite again, but not the kernel's gradient.
        layer = call.layer
        is_simple = isinstance(layer, keras.layers.RNN) or not layer_paths(layer)
        if is_stock(layer) and layer.trainable_weights and is_simple:
            inputs = map(probing.value_of, keras.tree.flatten(call.function.args))
            harmed.append(not all(map(_is_finite, inputs)))

    with watching(model, listen):
        outputs = probing.to_numpy(model(batch, training=False))
    return not any(harmed) and all(map(_is_finite, keras.tree.flatten(outputs)))

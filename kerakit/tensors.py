"""Tensor operations that `keras.ops` has no quick form of."""

from typing import Any

import keras
from keras import ops


def take_per_row(table: Any, indices: Any) -> Any:
    """Returns `table[row, indices[row, ...]]` for every row.

    Unlike `ops.take_along_axis`, it does not broadcast the indices over the
    table's trailing axes.
    """
    rows, length, *trailing = ops.shape(table)
    starts = ops.arange(rows, dtype="int32") * length
    starts = ops.reshape(starts, (-1,) + (1,) * (ops.ndim(indices) - 1))
    return ops.take(ops.reshape(table, (-1, *trailing)), starts + indices, axis=0)


def scan(step: Any, first: Any, inputs: Any, reverse: bool = False) -> Any:
    """As `ops.scan`, which on TensorFlow fails on several inputs of unknown length."""
    leader = keras.tree.flatten(inputs)[0]
    if leader.shape[0] is not None:
        return ops.scan(step, first, inputs, reverse=reverse)

    def step_at(carried: Any, index: Any) -> Any:
        return step(carried, keras.tree.map_structure(lambda t: t[index], inputs))

    return ops.scan(step_at, first, ops.arange(ops.shape(leader)[0]), reverse=reverse)


def gradient_only(loss: Any) -> Any:
    """Returns 0 with the gradient of `loss`, to train on it without reporting it."""
    return loss - ops.stop_gradient(loss)


def softmax(logits: Any) -> Any:
    """As `ops.softmax`, which warns if a table has only one column or one class."""
    return (
        ops.exp(ops.log_softmax(logits))
        if logits.shape[-1] == 1
        else ops.softmax(logits)
    )

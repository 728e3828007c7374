"""The likeliest labels for all of a row's steps, where not every order is allowed."""

import math
from typing import Any

import numpy as np
from keras import ops

from kerakit.tensors import scan, take_per_row


def best_paths(
    log_probs: Any, mask: Any, allowed: np.ndarray, looks_ahead: bool
) -> Any:
    """Returns the likeliest labels, (rows, steps).

    Args:
        log_probs: (rows, steps, labels).
        mask: (rows, steps): false on the padding after each row.
        allowed: (labels + 1, labels): whether each may follow each, or else the start.
        looks_ahead: Whether to find Viterbi's path; else each step's choice is final.
    """
    penalties = ops.convert_to_tensor(np.where(allowed, 0, -math.inf), "float32")
    labels = ops.arange(allowed.shape[1], dtype="int32")

    def forward(carried: Any, step: Any) -> Any:
        (scores, _), (log_probs, is_real, is_first) = carried, step
        options = scores[:, :, None] + penalties[:-1]
        reached = log_probs + ops.where(is_first, penalties[-1], ops.max(options, 1))
        if not looks_ahead:
            is_best = labels == ops.argmax(reached, axis=1)[:, None]
            reached = ops.where(is_best, reached, -math.inf)
        parents = ops.where(is_real[:, None], ops.argmax(options, axis=1), labels)
        carried = ops.where(is_real[:, None], reached, scores), parents
        return carried, carried

    def backward(carried: Any, parents: Any) -> Any:
        carried = take_per_row(parents, carried[0]), carried[0]
        return carried, carried

    start = ops.zeros_like(log_probs[:, 0]), ops.zeros_like(log_probs[:, 0], "int32")
    is_first = ops.arange(ops.shape(mask)[1]) == 0
    steps = ops.swapaxes(log_probs, 0, 1), ops.transpose(mask), is_first
    (scores, _), (_, parents) = scan(forward, start, steps)
    last = ops.argmax(scores, axis=1)
    _, (_, path) = scan(backward, (last, last), parents, reverse=True)
    return ops.transpose(path)

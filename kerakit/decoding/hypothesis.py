"""Turns the search loop's arrays into ranked results."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from keras import ops

from kerakit.data.vocabulary import BOUNDARY
from kerakit.decoding.loop import Found
from kerakit.decoding.searches import Search
from kerakit.tensors import take_per_row


class Hypothesis(NamedTuple):
    """One result of a search.

    Attributes:
        tokens: The output, in the form that `y` had, without the end token.
        log_prob: Its log-probability under the model, with the end token's if it
            was chosen. A temperature or a length penalty does not change it.
        finished: False if the search ran out of length or of allowed tokens, or
            if the model rejects the output, as a planner does an illegal plan.
    """

    tokens: Any
    log_prob: float
    finished: bool


def collect_hypotheses(
    found: Found,
    search: Search,
    decode: Callable[[np.ndarray, np.ndarray], list[Any]],
    row_count: int,
) -> list[list[Hypothesis]]:
    """Returns each row's hypotheses: the finished ones first, and the best first.

    Args:
        found: What `search_loop` returned, as NumPy arrays.
        search: The search that it ran.
        decode: Turns ids (n, steps) and lengths (n,) into n outputs.
        row_count: The number of rows that are wanted, from the first.
    """
    ranks = search.rank(found.scores, found.lengths + 1)
    order = np.lexsort((-ranks, ~found.finished), axis=1)[:row_count]
    rows = np.arange(row_count)[:, None]
    ids = found.tokens[: found.steps].transpose(1, 2, 0)[rows, order]
    scores = found.scores[rows, order]
    used = scores > -np.inf
    outputs = decode(ids[used], found.lengths[rows, order][used])
    finished = found.finished[rows, order][used]
    hypotheses = list(
        map(Hypothesis, outputs, scores[used].tolist(), finished.tolist())
    )
    ends = used.sum(axis=1).cumsum().tolist()
    return [hypotheses[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def best_hypotheses(found: Found, search: Search) -> dict[str, Any]:
    """Returns tensors for what `collect_hypotheses` would put first in each row."""
    ranks = search.rank(found.scores, ops.cast(found.lengths + 1, "float32"))
    competes = found.finished | ~ops.any(found.finished, axis=1, keepdims=True)
    best = ops.argmax(ops.where(competes, ranks, -np.inf), axis=1)
    tokens = ops.transpose(found.tokens[: found.steps], (1, 2, 0))
    tokens, lengths, log_prob, finished = (
        take_per_row(each, best)
        for each in (tokens, found.lengths, found.scores, found.finished)
    )
    is_real = ops.arange(found.steps) < lengths[:, None]
    return {
        "tokens": ops.where(is_real, tokens, BOUNDARY),
        "length": lengths,
        "log_prob": log_prob,
        "finished": finished,
    }

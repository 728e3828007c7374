"""Turns the search loop's arrays into ranked lists."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from kerakit.decoding.loop import Found
from kerakit.decoding.searches import Search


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
    ids = _trace_back(found.choices[: found.steps], order)
    scores = found.scores[rows, order]
    used = scores > -np.inf
    outputs = decode(ids[used], found.lengths[rows, order][used])
    finished = found.finished[rows, order][used]
    hypotheses = list(
        map(Hypothesis, outputs, scores[used].tolist(), finished.tolist())
    )
    ends = used.sum(axis=1).cumsum().tolist()
    return [hypotheses[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def _trace_back(choices: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Returns the tokens, (rows, width, steps), that led to the final `places`."""
    width = places.shape[1]
    if width == 1:
        return choices[:, : len(places)].transpose(1, 2, 0)
    rows = np.arange(len(places))[:, None]
    ids = np.empty((*places.shape, len(choices)), choices.dtype)
    for step in reversed(range(len(choices))):
        ids[..., step], places = np.divmod(choices[step][rows, places], width)
    return ids

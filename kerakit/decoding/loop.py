"""The search loop. It knows a model only as a step function."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import keras
from keras import ops

from kerakit.data.vocabulary import BOUNDARY
from kerakit.decoding.searches import Options, Search
from kerakit.tensors import take_per_row

#: A model, as `search_loop` describes it.
Step = Callable[[Any, Any], tuple[Any, Any, Any]]


class Found(NamedTuple):
    """The hypotheses of a search, in no particular order.

    Attributes:
        steps: The number of steps taken.
        tokens: (max_steps, rows, width): each one's tokens, and then anything.
        scores: (rows, width): log-probabilities; -inf in an unused place.
        lengths: (rows, width): the number of tokens, without the end token.
        finished: (rows, width): whether the end token was chosen.
    """

    steps: Any
    tokens: Any
    scores: Any
    lengths: Any
    finished: Any


def search_loop(
    step: Step,
    state: Any,
    search: Search,
    search_inputs: dict[str, Any],
    max_lengths: Any,
    max_steps: Any,
) -> tuple[Found, Any]:
    """Extends hypotheses until each has ended, run out of length or got stuck.

    Id 0 is both the first token that `step` is given, and the end token. A token
    that is not allowed is never chosen; the others keep their probabilities.

    Args:
        step: The model: `step(tokens, state) -> (logits, allowed, state)`. `tokens`
            is (rows, width); `logits` and the boolean `allowed` are (rows, width,
            vocabulary).
        state: Its first state, in which every tensor starts with (rows, width).
        search: Chooses the tokens.
        search_inputs: `search.inputs(...)`, as tensors.
        max_lengths: (rows,): the most tokens that may come before the end token.
        max_steps: An integer above every `max_lengths`.

    Returns:
        The hypotheses, for `collect_hypotheses`, and the last state of each.
    """
    width = search.width
    shape = (ops.shape(max_lengths)[0], width)
    # The beam starts as one hypothesis; its copies would crowd out the others.
    live = ops.broadcast_to(ops.arange(width) == 0, shape)
    found = Found(
        steps=ops.zeros((), "int32"),
        tokens=ops.zeros((max_steps, *shape), "int32"),
        scores=ops.where(live, 0.0, -math.inf),
        lengths=ops.zeros(shape, "int32"),
        finished=ops.zeros(shape, "bool"),
    )

    def extend(live: Any, tokens: Any, found: Found, state: Any) -> Any:
        index = found.steps
        logits, allowed, state = step(tokens, state)
        live = live & ops.any(allowed, axis=-1)
        at_limit = (index >= max_lengths)[:, None]
        log_probs = _log_probs(logits, allowed, live, at_limit if width > 1 else None)

        options = Options(index, found.scores, log_probs, found.lengths + 1)
        chosen = ops.cast(search.select(options, search_inputs), "int32")
        size = logits.shape[-1]
        parents, tokens = chosen // size, chosen % size
        gains = take_per_row(ops.reshape(log_probs, (-1, width * size)), chosen)
        inherited = (live, found.scores, found.lengths, found.finished, state)
        if width > 1:
            inherited = keras.tree.map_structure(
                lambda tensor: take_per_row(tensor, parents), inherited
            )
        live, scores, lengths, finished, state = inherited

        possible = gains > -math.inf
        ends = live & (tokens == BOUNDARY)
        cut_off = live & possible & ~ends & at_limit
        live = live & possible & ~ends & ~at_limit
        found = Found(
            steps=index + 1,
            # Until the end, each also records which hypothesis it extended.
            tokens=_with_row(found.tokens, index, parents + width * tokens),
            scores=scores + ops.where(cut_off, 0.0, gains),
            lengths=lengths + ops.cast(live, "int32"),
            finished=(finished | ends) & possible,
        )
        return live, tokens, found, state

    start = (live, ops.full(shape, BOUNDARY, "int32"), found, state)
    _, _, found, state = ops.while_loop(lambda live, *_: ops.any(live), extend, start)
    return _traced_back(found, width) if width > 1 else found, state


def _traced_back(found: Found, width: int) -> Found:
    """Puts the tokens that led to each hypothesis in its own place."""

    def step_back(count: Any, carried: Any) -> Any:
        (tokens, places), index = carried, found.steps - 1 - count
        choices = take_per_row(found.tokens[index], places)
        return _with_row(tokens, index, choices // width), choices % width

    places = ops.zeros_like(found.lengths) + ops.arange(width, dtype="int32")
    start = ops.zeros_like(found.tokens), places
    return found._replace(tokens=ops.fori_loop(0, found.steps, step_back, start)[0])


def _with_row(table: Any, index: Any, row: Any) -> Any:
    if None in tuple(table.shape):  # An export; its server may lack XLA's slicing.
        return ops.scatter_update(table, ops.reshape(index, (1, 1)), row[None])
    return ops.slice_update(table, (index, 0, 0), row[None])


def _log_probs(logits: Any, allowed: Any, live: Any, at_limit: Any) -> Any:
    """Scores each token. A hypothesis that is over can only repeat the end, free."""
    is_end = ops.arange(logits.shape[-1]) == BOUNDARY
    log_probs = ops.log_softmax(ops.cast(logits, "float32"))
    log_probs = ops.where(allowed, log_probs, -math.inf)
    if at_limit is not None:
        # Every token but the end is dropped there, and would leave the same prefix.
        best = ops.argmax(ops.where(is_end, -math.inf, log_probs), axis=-1)
        kept = is_end | (best[..., None] == ops.arange(logits.shape[-1]))
        log_probs = ops.where(at_limit[..., None] & ~kept, -math.inf, log_probs)
    return ops.where(live[..., None], log_probs, ops.where(is_end, 0.0, -math.inf))

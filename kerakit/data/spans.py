"""BIO tags: which may follow which, and the spans that they mark."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

_TAG = re.compile(r"O|[BI]([-_].+)?")


def are_bio(labels: Sequence[Any]) -> bool:
    """Whether the labels are `O`, and `B` and `I` with or without a kind."""
    all_fit = all(isinstance(label, str) and _TAG.fullmatch(label) for label in labels)
    return all_fit and len({label[0] for label in labels} - {"O"}) > 0


def may_follow(labels: Sequence[str]) -> np.ndarray:
    """Returns (before, after): whether two labels may stand in that order.

    It has one more row, the last, for the start of a sequence. A kind that has no `B`
    tag may start with its `I`.
    """
    is_free = [f"B{label[1:]}" not in labels for label in labels]
    strays = [[_strays(a, b) for b in labels] for a in [*labels, "O"]]
    return ~np.array(strays) | is_free


def find_spans(rows: Iterable[Sequence[str]]) -> set[tuple[int, int, int, str]]:
    """Returns each span's row, first step, last step and kind.

    An `I` that continues nothing starts a span, as in CoNLL's scoring.
    """
    spans = []
    for number, row in enumerate(rows):
        for step, (before, label) in enumerate(zip(["O", *row], row, strict=False)):
            if label[0] == "B" or _strays(before, label):
                spans.append((number, step, step, label[2:]))
            elif label[0] == "I":
                spans[-1] = (*spans[-1][:2], step, label[2:])
    return set(spans)


def span_f1(true: Iterable[Sequence[str]], predicted: Iterable[Sequence[str]]) -> float:
    """Returns the F1 score of the spans in rows of BIO tags; 1 if neither has any.

    A span is right only if its kind and both of its ends are.

    >>> span_f1([["B-PER", "I-PER", "B-LOC"]], [["B-PER", "O", "B-LOC"]])
    0.5
    """
    true, predicted = list(true), list(predicted)
    for index, rows in enumerate(zip(true, predicted, strict=True)):
        labels = {*rows[0], *rows[1]}
        if len(rows[0]) != len(rows[1]) or not are_bio([*labels, "B"]):
            raise ValueError(
                "Each row must have as many true BIO tags as predicted ones. "
                f"Received: {rows[0]!r:.80} and {rows[1]!r:.80} in row {index}"
            )
    wanted, found = find_spans(true), find_spans(predicted)
    total = len(wanted) + len(found)
    return 2 * len(wanted & found) / total if total else 1.0


def _strays(before: str, label: str) -> bool:
    return label[0] == "I" and (before == "O" or before[2:] != label[2:])

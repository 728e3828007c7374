"""Encodes pairs of token sequences."""

from typing import Any, ClassVar, Self

import numpy as np

from kerakit.data.codec import Shape
from kerakit.data.rows import Rows
from kerakit.data.sequence_codec import SequenceCodec, check_answers
from kerakit.data.sequences import Sequences
from kerakit.data.vocabulary import OpenVocabulary, previous_tokens

MAX_LENGTH = 8000


class PairCodec(SequenceCodec):
    """Sources and targets as token ids, each from a vocabulary of its own.

    The encoded `x` is a dict. `"source"` is (rows, source steps), padded with 0.
    With targets it also has, each of shape (rows, steps): `"previous"`, the token
    before each step, and `"mask"`, false on padding. The encoded `y` is each step's
    token, and then the end token 0. Id 1 is any token that was not learned.

    Args:
        sources: The config of the sources' vocabulary.
        targets: That of the targets'.
    """

    input_ranks: ClassVar = {"source": 2}
    forcing_ranks: ClassVar = {"previous": 2, "mask": 2}

    def __init__(self, sources: dict[str, Any], targets: dict[str, Any]) -> None:
        self.sources = OpenVocabulary(**sources)
        self.outputs = OpenVocabulary(**targets)

    @classmethod
    def read(cls, x: Any, y: Any = None) -> Rows:
        parts = {"x": x} if y is None else {"x": x, "y": y}
        for name, data in parts.items():
            parts[name] = Sequences.read(name, data)
            parts[name].check_lengths(name, MAX_LENGTH)
        return Rows(**parts)

    @classmethod
    def learn(cls, rows: Rows) -> Self:
        sources, targets = (
            {"tokens": [], "is_text": part.is_text} for part in (rows.x, rows.y)
        )
        return cls(sources, targets).extended(rows)

    def extended(self, rows: Rows) -> Self:
        """Returns a codec that also knows the tokens in `rows`."""
        self.check(rows)
        sources = self.sources.with_tokens_of(rows.x)
        outputs = (
            self.outputs if rows.y is None else self.outputs.with_tokens_of(rows.y)
        )
        return type(self)(sources.get_config(), outputs.get_config())

    def check(self, rows: Rows) -> None:
        self.sources.check_form("x", rows.x)
        if rows.y is not None:
            self.outputs.check_form("y", rows.y)

    def check_trainable(self, rows: Rows) -> None:
        check_answers("y", rows.y, self.outputs)

    def sizes(self, rows: Rows) -> np.ndarray:
        sizes = [np.maximum(rows.x.lengths, 1)]
        return np.column_stack(
            sizes if rows.y is None else [*sizes, rows.y.lengths + 1]
        )

    def encode(self, rows: Rows, shape: Shape) -> tuple[Any, ...]:
        x = {"source": self.sources.pad(rows.x, shape[0])}
        if rows.y is None:
            return (x,)
        y = self.outputs.pad(rows.y, shape[1])
        x["previous"], x["mask"] = previous_tokens(y)
        return (
            (x, y)
            if rows.weights is None
            else (x, y, rows.weights[:, None] * x["mask"])
        )

    def get_config(self) -> dict[str, Any]:
        return {
            "sources": self.sources.get_config(),
            "targets": self.outputs.get_config(),
        }

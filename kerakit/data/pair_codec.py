"""Encodes pairs of token sequences."""

import math
from typing import Any, ClassVar, Self

import numpy as np

from kerakit.data.codec import Codec, Shape
from kerakit.data.rows import Rows
from kerakit.data.sequences import Sequences
from kerakit.data.vocabulary import OpenVocabulary, previous_tokens

MAX_LENGTH = 8000
MAX_OUTPUT_TOKENS = 100_000


class SequenceCodec(Codec):
    """The base of the codecs whose rows are read step by step, and answered in tokens.

    Attributes:
        outputs: The vocabulary of the answers.
    """

    pads = True
    outputs: Any

    def costs(self, sizes: np.ndarray) -> np.ndarray:
        return sizes.sum(axis=1, dtype=float)

    def repays_compilation(self, saved: float, total: float) -> bool:
        # These models train for minutes, so even a small share is worth it.
        return saved >= max(total / 12, 4000)

    def check_trainable(self, rows: Rows) -> None:
        self._check_known("y", rows.y)

    def _check_known(self, name: str, answers: Sequences) -> None:
        if len(self.outputs.tokens) > MAX_OUTPUT_TOKENS:
            raise ValueError(
                f"`{name}` may have at most {MAX_OUTPUT_TOKENS:,} distinct tokens; "
                "merge the rare ones, or use characters. "
                f"Received: {len(self.outputs.tokens):,}"
            )
        is_new = self.outputs.lacks(answers)
        if is_new.any() and answers.counts()[is_new].any():
            token, row = answers.locate(is_new)
            raise ValueError(
                f"To train on it, `{name}` may hold only the tokens of the first `fit` "
                "or `adapt`. `model.extend` returns a model that knows more. "
                f"Received: {token!r} in row {row}"
            )


class PairCodec(SequenceCodec):
    """Sources and targets as token ids, each from a vocabulary of its own.

    The encoded `x` is a dict. `"source"` is (rows, source steps), padded with 0.
    With targets it also has, each of shape (rows, steps): `"previous"`, the token
    before each step, and `"mask"`, false on padding. The encoded `y` is each step's
    token, and then the end token 0. Id 1 is any token that was not learned.

    Args:
        sources: The config of the sources' vocabulary.
        targets: That of the targets'.
        growth: By default, an output may have this many tokens for each source token,
        slack: and this many more.
    """

    input_ranks: ClassVar = {"source": 2}
    forcing_ranks: ClassVar = {"previous": 2, "mask": 2}

    def __init__(
        self, sources: dict[str, Any], targets: dict[str, Any], growth: int, slack: int
    ) -> None:
        self.sources = OpenVocabulary(**sources)
        self.outputs = OpenVocabulary(**targets)
        self.growth, self.slack = growth, slack

    @classmethod
    def read(cls, x: Any, y: Any = None) -> Rows:
        parts = {"x": x} if y is None else {"x": x, "y": y}
        for name, data in parts.items():
            parts[name] = Sequences.read(name, data)
            parts[name].check_lengths(name, MAX_LENGTH, "cut it into pieces")
        return Rows(**parts)

    @classmethod
    def learn(cls, rows: Rows) -> Self:
        sources, targets = (
            {"tokens": [], "is_text": part.is_text} for part in (rows.x, rows.y)
        )
        return cls(sources, targets, growth=1, slack=0).extended(rows)

    def extended(self, rows: Rows) -> Self:
        """Returns a codec that also knows the tokens and the lengths in `rows`."""
        self.check(rows)
        sources = self.sources.with_tokens_of(rows.x)
        outputs, growth, slack = self.outputs, self.growth, self.slack
        if rows.y is not None and len(rows):
            outputs = outputs.with_tokens_of(rows.y)
            usual_ratio = rows.y.lengths.sum() / max(rows.x.lengths.sum(), len(rows))
            growth = max(growth, math.ceil(2 * usual_ratio))
            excess = (rows.y.lengths - growth * rows.x.lengths).max(initial=0)
            slack = max(slack, int(1.5 * excess) + 10)
        return type(self)(sources.get_config(), outputs.get_config(), growth, slack)

    def check(self, rows: Rows) -> None:
        self.sources.check_form("x", rows.x)
        if rows.y is not None:
            self.outputs.check_form("y", rows.y)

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
            "growth": self.growth,
            "slack": self.slack,
        }

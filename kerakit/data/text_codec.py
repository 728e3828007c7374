"""Encodes texts for a model that predicts each token from those before it."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from kerakit.data.codec import Shape
from kerakit.data.ragged import cut_for_validation, number_pieces
from kerakit.data.rows import Rows
from kerakit.data.sequence_codec import SequenceCodec, check_answers
from kerakit.data.sequences import Sequences
from kerakit.data.vocabulary import BOUNDARY, OpenVocabulary

#: The steps that training looks back over.
TRAINING_WINDOW = 96
#: A long text is scored in windows of so many steps. Each but the first starts with
#: `CONTEXT` that are read and not scored.
SCORING_WINDOW, CONTEXT = 1024, 256
# Texts whose mean length is above this have too few ends to learn from.
_LONGEST_ITEM = 2000


@dataclass(frozen=True)
class Windows:
    """Stretches of texts. Step `i` reads token `i - 1`, and predicts token `i`.

    Attributes:
        texts: Each window's whole text.
        bounds: (windows, 3): the first step that is read, the first that is scored,
            and the one after the last.
        owners: The user's row that each came from.
    """

    texts: Sequences
    bounds: np.ndarray
    owners: np.ndarray

    @classmethod
    def whole(cls, texts: Sequences) -> Self:
        """Returns one window for each text, with a step for its end."""
        bounds = (texts.lengths[:, None] + 1) * [0, 0, 1]
        return cls(texts, bounds, np.arange(len(texts)))

    def __len__(self) -> int:
        return len(self.owners)

    def take(self, indices: np.ndarray, axis: int = 0) -> "Windows":
        """Returns the windows at `indices`."""
        texts = self.texts.take(indices)
        return Windows(texts, self.bounds[indices], self.owners[indices])

    def last(self, width: int) -> Self:
        """Returns each window's last `width` steps."""
        return replace(self, bounds=np.maximum(self.bounds, self.bounds[:, 2:] - width))


class TextCodec(SequenceCodec):
    """Texts as token ids.

    The encoded `x` is a dict of two arrays of shape (windows, steps): `"previous"`,
    the token before each step, and `"mask"`, true on the steps that are scored. The
    encoded `y` is each step's token. Id 0 starts and ends a text, and id 1 is any
    token that was not learned.

    Args:
        vocabulary: The config of the vocabulary.
        stops: Whether the ends of the texts are learned.
    """

    input_ranks: ClassVar = {"previous": 2}
    forcing_ranks: ClassVar = {"mask": 2}
    encodes_lazily = True

    def __init__(self, vocabulary: dict[str, Any], stops: bool) -> None:
        self.outputs = OpenVocabulary(**vocabulary)
        self.stops = stops

    @classmethod
    def read(cls, x: Any, y: Any = None) -> Rows:
        if y is not None:
            raise ValueError(
                "A language model learns from `x` alone; for pairs, use `Seq2Seq`. "
                f"Received: y of type {type(y).__name__}"
            )
        return Rows(Windows.whole(Sequences.read("x", x)))

    @classmethod
    def split(cls, rows: Rows, fraction: float, seed: int | None) -> tuple[Rows, Rows]:
        texts = rows.x.texts
        if _are_items(texts):
            return rows.split(fraction, seed)
        kept = cut_for_validation(texts.lengths, fraction)
        head, tail = texts.slice(0 * kept, kept), texts.slice(kept, texts.lengths)
        return replace(rows, x=Windows.whole(head)), replace(
            rows, x=Windows.whole(tail)
        )

    @classmethod
    def learn(cls, rows: Rows) -> Self:
        texts = rows.x.texts
        if not texts.lengths.any():
            raise ValueError(
                "`x` must have a token to learn. Received: only empty rows"
            )
        return cls(OpenVocabulary.learn(texts).get_config(), _are_items(texts))

    def extended(self, rows: Rows) -> Self:
        """Returns a codec that also knows the tokens in `rows`."""
        self.check(rows)
        vocabulary = self.outputs.with_tokens_of(rows.x.texts)
        return type(self)(vocabulary.get_config(), self.stops)

    def check(self, rows: Rows) -> None:
        self.outputs.check_form("x", rows.x.texts)

    def check_trainable(self, rows: Rows) -> None:
        check_answers("x", rows.x.texts, self.outputs)

    def pieces(self, rows: Rows, training: bool) -> Rows:
        context = 0 if training else CONTEXT
        stride = (TRAINING_WINDOW if training else SCORING_WINDOW) - context
        if training and self.stops:  # An item is best seen whole.
            stride = SCORING_WINDOW
        steps = np.maximum(rows.x.texts.lengths + self.stops, 1)
        counts = np.maximum(-(-(steps - context) // stride), 1)
        owners, places = number_pieces(counts)
        firsts = places * stride
        stops = np.minimum(firsts + context + stride, steps[owners])
        scored = firsts + context * (firsts > 0)
        # A long text's last window reads further back, so that all have one shape.
        firsts = np.maximum(stops - context - stride, 0)
        pieces = rows.take(owners)
        bounds = np.column_stack([firsts, scored, stops])
        return replace(pieces, x=replace(pieces.x, bounds=bounds))

    @staticmethod
    def sizes(rows: Rows) -> np.ndarray:
        return rows.x.bounds[:, 2:] - rows.x.bounds[:, :1]

    def encode(self, rows: Rows, shape: Shape) -> tuple[Any, ...]:
        texts, (firsts, scored, stops) = rows.x.texts, rows.x.bounds.T[..., None]
        places, lengths = firsts + np.arange(-1, shape[0]), texts.lengths[:, None]
        inside = (places >= 0) & (places < np.minimum(lengths, stops))
        ids = np.full(places.shape, BOUNDARY, np.int32)
        codes = texts.values[(texts.starts[:, None] + places)[inside]]
        ids[inside] = self.outputs.number(
            Sequences.of(codes, [codes], texts.tokens, False)
        )
        steps = places[:, 1:]
        mask = (steps >= scored) & (steps < np.minimum(stops, lengths + self.stops))
        x, y = {"previous": ids[:, :-1], "mask": mask}, ids[:, 1:]
        return (x, y) if rows.weights is None else (x, y, rows.weights[:, None] * mask)

    def get_config(self) -> dict[str, Any]:
        return {"vocabulary": self.outputs.get_config(), "stops": self.stops}


def _are_items(texts: Sequences) -> bool:
    return len(texts) > 1 and bool(texts.lengths.mean() <= _LONGEST_ITEM)

"""Encodes sequences that have a label for each step."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np

from kerakit.arguments import check_list, check_number, check_same_length
from kerakit.data import spans
from kerakit.data.codec import Shape, Spec
from kerakit.data.frames import Frames, are_frames, in_columns
from kerakit.data.ragged import Ragged, cut_for_validation, number_pieces, read_numbers
from kerakit.data.rows import Rows
from kerakit.data.sequence_codec import SequenceCodec, check_answers
from kerakit.data.sequences import Sequences, Token, as_rows, is_character, normalize
from kerakit.data.vocabulary import OpenVocabulary, Vocabulary

MAX_LENGTH = 100_000
#: A longer row is trained on in pieces.
TRAINING_LENGTH = 512
#: A longer word is spelled by its two ends.
SPELLING_LENGTH = 12


class TagCodec(SequenceCodec):
    """Characters, words or numeric frames, and their labels.

    The encoded `x` is a dict whose `"mask"`, (rows, steps), is false on padding.
    Tokens are in `"tokens"`, (rows, steps); words are there in lower case, and also
    have `"spellings"`, (rows, steps, 12). Numbers are scaled, in `"frames"`, (rows,
    steps, features). The encoded `y` is each step's place in the list of labels.

    Args:
        labels: The config of the labels' vocabulary.
        keeps_bio: Whether every `I` tag must continue a span.
        tokens: The config of the tokens' vocabulary, unless the steps are frames.
        letters: That of their characters', if they are words.
        scaling: The mean and the standard deviation of each number in a frame.
        columns: Their names, if they came in tables.
    """

    input_ranks: ClassVar = {"mask": 2}

    def __init__(
        self,
        labels: dict[str, Any],
        keeps_bio: bool,
        tokens: dict[str, Any] | None = None,
        letters: dict[str, Any] | None = None,
        scaling: list[list[float]] | None = None,
        columns: list[str] | None = None,
    ) -> None:
        self.outputs = Vocabulary(**labels)
        self.keeps_bio = keeps_bio
        self.tokens = None if tokens is None else OpenVocabulary(**tokens)
        self.letters = None if letters is None else OpenVocabulary(**letters)
        self.scaling = None if scaling is None else np.array(scaling)
        self.columns = columns

    @classmethod
    def read(cls, x: Any, y: Any = None) -> Rows:
        x = _as_rows(x)
        # Every code point keeps its step, as the user has given each one a label.
        steps = (
            Frames.read(x) if are_frames(x) else Sequences.read("x", x, compose=False)
        )
        steps.check_lengths("x", MAX_LENGTH)
        if y is None:
            return Rows(steps)
        rows = Rows(steps, Sequences.read("y", y, compose=False))
        _check_same_steps(steps, rows.y, "y", "label")
        return rows

    @classmethod
    def weigh(cls, rows: Rows, sample_weight: Any) -> Rows:
        if sample_weight is None:
            return rows
        weights = check_list("sample_weight", sample_weight, of="weights")
        if all(map(np.isscalar, weights)):
            return rows.weighted(weights)
        check_same_length(x=rows, sample_weight=weights)
        rule = "one finite number, 0 or more, for each row or for each step"
        by_step = read_numbers("sample_weight", weights, rule)
        _check_same_steps(rows.x, by_step, "sample_weight", "weight")
        is_bad = (by_step.values < 0).any(axis=1) | (by_step.values.shape[1] != 1)
        for place in np.flatnonzero(is_bad)[:1]:
            raise ValueError(
                f"`sample_weight` must hold {rule}. "
                f"Received: {by_step.values[place]} in row {by_step.row_of(place)}"
            )
        return replace(rows, weights=by_step)

    @classmethod
    def split(cls, rows: Rows, fraction: float, seed: int | None) -> tuple[Rows, Rows]:
        if len(rows) > 1:
            return rows.split(fraction, seed)
        kept = cut_for_validation(rows.x.lengths, fraction)
        return _slice(rows, 0 * kept, kept), _slice(rows, kept, rows.x.lengths)

    @classmethod
    def learn(cls, rows: Rows) -> Self:
        if not rows.x.lengths.any():
            raise ValueError("`x` must have a step to learn. Received: only empty rows")
        labels = Vocabulary.learn(rows.y)
        outputs = labels.get_config(), _mostly_keep_bio(rows.y, labels)
        if not isinstance(rows.x, Sequences):
            frames = rows.x.flat()
            scales = np.where(np.ptp(frames, axis=0) > 0, frames.std(axis=0), 1)
            scaling = [frames.mean(axis=0).tolist(), scales.tolist()]
            return cls(*outputs, scaling=scaling, columns=rows.x.columns)
        tokens = OpenVocabulary.learn(rows.x)
        if not any(isinstance(t, str) and not is_character(t) for t in tokens.tokens):
            return cls(*outputs, tokens.get_config())
        letters = OpenVocabulary.learn(_spelled(list(tokens.tokens)))
        words = OpenVocabulary.learn(_lowered(rows.x))
        return cls(*outputs, words.get_config(), letters.get_config())

    def select(self, x: Any) -> Any:
        return x if self.scaling is None else in_columns(_as_rows(x), self.columns)

    def check(self, rows: Rows) -> None:
        if self.tokens is not None and isinstance(rows.x, Sequences):
            self.tokens.check_form("x", rows.x)
        elif rows.x.lengths.any() and _kind(rows.x) != (known := self._kind()):
            raise ValueError(
                f"`x` must hold {known}, as the training rows did. "
                f"Received: {_kind(rows.x)}"
            )
        if rows.y is not None:
            self.outputs.check_form("y", rows.y)
            advice = "To learn every label, first call `adapt` on all your rows."
            check_answers("y", rows.y, self.outputs, advice)

    def weigh_classes(self, rows: Rows, class_weight: Any) -> Rows:
        by_label = dict.fromkeys(self.outputs.tokens, 1.0)
        if not isinstance(class_weight, dict) or not set(class_weight) <= set(by_label):
            raise ValueError(
                f"`class_weight` must be a dict for some of {list(by_label)}. "
                f"Received: class_weight={class_weight}"
            )
        factors = [
            check_number("class_weight", w) for w in (by_label | class_weight).values()
        ]
        weights = np.take(factors, self.outputs.number(rows.y) - 1) * _step_weights(
            rows
        )
        starts = rows.y.lengths.cumsum() - rows.y.lengths
        return replace(rows, weights=Ragged(weights[:, None], starts, rows.y.lengths))

    def pieces(self, rows: Rows, training: bool) -> Rows:
        if not training:
            return rows
        counts = np.maximum(-(-rows.x.lengths // TRAINING_LENGTH), 1)
        owners, places = number_pieces(counts)
        lengths, counts = rows.x.lengths[owners], counts[owners]
        firsts, stops = (lengths * edge // counts for edge in (places, places + 1))
        return _slice(rows.take(owners), firsts, stops)

    def sizes(self, rows: Rows) -> np.ndarray:
        return np.maximum(rows.x.lengths, 1)[:, None]

    def count_tokens(self, rows: Rows) -> np.ndarray:
        """Returns how often each id of `"tokens"` comes in the rows."""
        assert self.tokens is not None
        return self.tokens.count(_lowered(rows.x) if self.letters else rows.x)

    def encode(self, rows: Rows, shape: Shape) -> tuple[Any, ...]:
        steps, (length,) = rows.x, shape
        x = {
            name: steps.pad(flat, length) for name, flat in self._by_step(steps).items()
        }
        x["mask"] = steps.mask(length)
        if rows.y is None:
            return (x,)
        y = steps.pad(self.outputs.number(rows.y) - 1, length)
        if rows.weights is None:
            return x, y
        return x, y, steps.pad(np.float32(_step_weights(rows)), length)

    def input_specs(self) -> dict[str, Spec]:
        specs = {"mask": Spec("bool", (None, None))}
        if self.scaling is not None:
            width = self.scaling.shape[1]
            return specs | {"frames": Spec("float32", (None, None, width))}
        if self.letters is not None:
            specs["spellings"] = Spec("int32", (None, None, SPELLING_LENGTH))
        return specs | {"tokens": Spec("int32", (None, None))}

    def get_config(self) -> dict[str, Any]:
        return {
            "labels": self.outputs.get_config(),
            "keeps_bio": self.keeps_bio,
            "tokens": self.tokens and self.tokens.get_config(),
            "letters": self.letters and self.letters.get_config(),
            "scaling": None if self.scaling is None else self.scaling.tolist(),
            "columns": self.columns,
        }

    def _by_step(self, steps: Any) -> dict[str, np.ndarray]:
        if self.scaling is not None:
            mean, scale = self.scaling
            frames = steps.flat().reshape(-1, len(mean))
            return {"frames": ((frames - mean) / scale).astype(np.float32)}
        assert self.tokens is not None
        if self.letters is None:
            return {"tokens": self.tokens.number(steps)}
        codes, places = np.unique(steps.flat().astype(int), return_inverse=True)
        words = [steps.tokens[code] for code in codes.tolist()]
        return {
            "tokens": self.tokens.find(map(_lower, words))[places],
            "spellings": self.letters.pad(_spelled(words), SPELLING_LENGTH)[places],
        }

    def _kind(self) -> str:
        return "tokens" if self.scaling is None else _frames_of(self.scaling.shape[1])


def _kind(steps: Ragged) -> str:
    return (
        "tokens" if isinstance(steps, Sequences) else _frames_of(steps.values.shape[1])
    )


def _frames_of(width: int) -> str:
    return f"frames of {width} floating-point numbers"


def _as_rows(x: Any) -> list[Any]:
    is_numeric = isinstance(x, np.ndarray) and x.dtype.kind == "f"
    return list(x) if is_numeric else as_rows("x", x)


def _slice(rows: Rows, firsts: np.ndarray, stops: np.ndarray) -> Rows:
    parts = (rows.x, rows.y, rows.weights)
    return Rows(
        *(p.slice(firsts, stops) if isinstance(p, Ragged) else p for p in parts)
    )


def _check_same_steps(steps: Ragged, other: Ragged, name: str, item: str) -> None:
    for row in np.flatnonzero(steps.lengths != other.lengths)[:1]:
        raise ValueError(
            f"`{name}` must have one {item} for each step of `x`. Received: row {row}, "
            f"with {steps.lengths[row]} steps and {other.lengths[row]} {item}s"
        )


def _step_weights(rows: Rows) -> Any:
    if isinstance(rows.weights, Ragged):
        return rows.weights.flat()[:, 0]
    return 1.0 if rows.weights is None else np.repeat(rows.weights, rows.x.lengths)


def _mostly_keep_bio(answers: Sequences, labels: Vocabulary) -> bool:
    """In the older IOB scheme, most spans start with an `I`."""
    if not spans.are_bio(labels.tokens):
        return False
    rows: Any = answers.tolist()
    firsts = [rows[row][step][0] for row, step, _, _ in spans.find_spans(rows)]
    return firsts.count("B") > firsts.count("I")


def _lower(token: Token) -> Token:
    return token.lower() if isinstance(token, str) else token


def _lowered(words: Sequences) -> Sequences:
    return replace(words, tokens=list(map(_lower, words.tokens)))


def _spelled(words: list[Token]) -> Sequences:
    head = SPELLING_LENGTH // 2 - 1
    texts = (str(normalize(word)) for word in words)
    shortened = [text[:head] + text[head:][head - SPELLING_LENGTH :] for text in texts]
    return Sequences.read("x", shortened, compose=False)

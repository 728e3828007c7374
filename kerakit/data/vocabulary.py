"""The numbering of tokens."""

from collections.abc import Iterable
from typing import Any, ClassVar, Self

import numpy as np

from kerakit.data.sequences import Sequences, Token, is_character, normalize

#: The id that every vocabulary reserves. It starts a decoder's input (GO), ends its
#: output (EOS) and pads. No token has it, however the token is spelled.
BOUNDARY = 0
#: The id that an `OpenVocabulary` also reserves, for every token that it lacks.
UNKNOWN = 1


class Vocabulary:
    """Numbers tokens after the reserved ids, in the order in which they are given.

    Args:
        tokens: Strings or integers.
        is_text: Whether they are characters, so that sequences of them are strings.
    """

    reserved: ClassVar[int] = 1
    #: What `find` gives for a token that is not here.
    unknown_id: ClassVar[int] = -1

    def __init__(self, tokens: Iterable[Any], is_text: bool = False) -> None:
        self.tokens = tuple(dict.fromkeys(tokens))
        self.is_text = is_text
        self.ids = {token: id_ for id_, token in enumerate(self.tokens, self.reserved)}
        self._by_normal_form = {normalize(t): id_ for t, id_ in self.ids.items()}
        self._by_id = np.array([*[None] * self.reserved, *self.tokens], object)

    def __len__(self) -> int:
        """The number of ids, with the reserved ones."""
        return len(self._by_id)

    @classmethod
    def learn(cls, sequences: Sequences) -> Self:
        """Returns the vocabulary of some sequences."""
        return cls((), sequences.is_text).with_tokens_of(sequences)

    def extended(self, tokens: Iterable[Token]) -> Self:
        """Returns a vocabulary with any new tokens added, and the old ids kept."""
        new = sorted(set(tokens), key=lambda token: (isinstance(token, str), token))
        return type(self)((*self.tokens, *new), self.is_text)

    def with_tokens_of(self, sequences: Sequences) -> Self:
        """As `extended`. Of spellings that Unicode holds equal, the commonest stays."""
        counts = sequences.counts() * self.lacks(sequences)
        new = (sequences.tokens[code] for code in np.argsort(counts) if counts[code])
        return self.extended({normalize(token): token for token in new}.values())

    def read(self, name: str, data: Any) -> Sequences:
        """Reads sequences that must be in this vocabulary's form."""
        sequences = Sequences.read(name, data)
        self.check_form(name, sequences)
        return sequences

    def check_form(self, name: str, sequences: Sequences) -> None:
        """Refuses strings where tokens are words, and words where they are letters."""
        if sequences.is_text == self.is_text or not len(sequences):
            return
        listed = sequences.tokens if self.is_text else self.tokens
        for token in listed:
            if not is_character(token):
                rule = "strings" if self.is_text else "token lists (see `str.split`)"
                found = "lists of" if self.is_text else "strings, where the model has"
                raise TypeError(
                    f"`{name}` must hold {rule}, as the model's training rows did. "
                    f"Received: {found} tokens such as {token!r}"
                )

    def lacks(self, sequences: Sequences) -> np.ndarray:
        """Returns whether each of `sequences.tokens` is unknown."""
        return self.find(sequences.tokens) == self.unknown_id

    def find(self, tokens: Iterable[Token]) -> np.ndarray:
        """Returns each token's id, however its accents are typed."""
        known = self._by_normal_form
        ids = (known.get(normalize(token), self.unknown_id) for token in tokens)
        return np.fromiter(ids, np.int32)

    def number(self, sequences: Sequences) -> np.ndarray:
        """Returns the ids of all the sequences' tokens, end to end."""
        codes = sequences.flat()
        if len(codes) < len(sequences.tokens):
            return self.find(sequences.tokens[code] for code in codes.tolist())
        return self.find(sequences.tokens)[codes]

    def count(self, sequences: Sequences) -> np.ndarray:
        """Returns how often each id comes in the sequences."""
        return np.bincount(self.find(sequences.tokens), sequences.counts(), len(self))

    def pad(self, sequences: Sequences, length: int) -> np.ndarray:
        """Returns ids of shape (sequences, length), padded on the right."""
        return sequences.pad(self.number(sequences), length)

    def decode(self, ids: np.ndarray, lengths: np.ndarray) -> list[Any]:
        """Returns the first `lengths` tokens of each row of `ids`, in their form."""
        rows = zip(self._by_id[ids].tolist(), lengths.tolist(), strict=True)
        if self.is_text:
            return ["".join(row[:length]) for row, length in rows]
        return [row[:length] for row, length in rows]

    def get_config(self) -> dict[str, Any]:
        """Returns the constructor's arguments as plain JSON."""
        return {"tokens": list(self.tokens), "is_text": self.is_text}


class OpenVocabulary(Vocabulary):
    """A vocabulary that has an id for the tokens that it has never seen."""

    reserved = 2
    unknown_id = UNKNOWN


def previous_tokens(targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns what a decoder reads before each target, and which steps are real.

    Every row of `targets` must have room for its end token.
    """
    previous = np.roll(targets, 1, axis=1)
    mask = previous != BOUNDARY
    mask[:, 0] = True
    return previous, mask

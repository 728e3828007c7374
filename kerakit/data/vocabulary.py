"""The numbering of tokens."""

from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np

#: The one reserved id. It starts a decoder's input (GO), ends its output (EOS)
#: and pads. No token has it, however the token is spelled.
BOUNDARY = 0


class Vocabulary:
    """Numbers tokens from 1, in the order in which they are given."""

    def __init__(self, tokens: Iterable[str]) -> None:
        self.tokens = tuple(dict.fromkeys(tokens))
        self.ids = {token: id_ for id_, token in enumerate(self.tokens, start=1)}

    def __len__(self) -> int:
        """The number of ids, with the reserved one."""
        return len(self.tokens) + 1

    def extended(self, tokens: Iterable[str]) -> "Vocabulary":
        """Returns a vocabulary with any new tokens added, and the old ids kept."""
        return Vocabulary((*self.tokens, *sorted(set(tokens))))

    def encode(self, sequences: Sequence[Sequence[str]], length: int) -> np.ndarray:
        """Returns ids of shape (sequences, length), padded on the right."""
        lengths = np.fromiter(map(len, sequences), int, len(sequences))
        ids = np.full((len(sequences), length), BOUNDARY, np.int32)
        ids[np.arange(length) < lengths[:, None]] = self.lookup(sequences)
        return ids

    def lookup(self, sequences: Iterable[Sequence[str]]) -> np.ndarray:
        """Returns the ids of all the sequences' tokens, end to end."""
        tokens = chain.from_iterable(sequences)
        return np.fromiter(map(self.ids.__getitem__, tokens), np.int32)

    def decode(self, ids: np.ndarray, lengths: np.ndarray) -> list[list[str]]:
        """Returns the first `lengths` tokens of each row of `ids`."""
        tokens = np.array([None, *self.tokens], object)[ids].tolist()
        return [row[:n] for row, n in zip(tokens, lengths.tolist(), strict=True)]

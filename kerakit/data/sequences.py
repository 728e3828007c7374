"""Users' strings and token lists, held in flat arrays."""

import itertools
import numbers
import unicodedata
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from kerakit.arguments import check_list

Token = str | int


@dataclass(frozen=True)
class Sequences:
    """Rows of any lengths. Taking some of them copies no tokens.

    Attributes:
        tokens: The distinct tokens, spelled as the user spelled them.
        codes: Places in `tokens`, for every row end to end.
        starts: Where each row starts in `codes`.
        lengths: The number of tokens in each row.
        is_text: Whether the rows were strings, so that the tokens are characters.
    """

    tokens: list[Token]
    codes: np.ndarray
    starts: np.ndarray
    lengths: np.ndarray
    is_text: bool

    @classmethod
    def read(cls, name: str, data: Any, compose: bool = True) -> Self:
        """Reads a list of strings, or a list of token lists.

        With `compose`, a letter and its accent in a string become one token.
        """
        rows = check_list(name, data, of="strings or token lists")
        is_text = bool(rows) and isinstance(rows[0], str)
        kinds = str if is_text else list | tuple | np.ndarray
        for index, row in enumerate(rows):
            if not isinstance(row, kinds):
                raise TypeError(
                    f"The rows of `{name}` must be all strings or all lists of tokens. "
                    f"Received: {row!r:.60} in row {index}"
                    + (f", but {rows[0]!r:.60} in row 0" if index else "")
                )
        if is_text:
            rows, tokens, codes = _code_characters(rows, compose)
        else:
            tokens, codes = _code_tokens(name, rows)
        lengths = np.fromiter(map(len, rows), int, len(rows))
        return cls(tokens, codes, lengths.cumsum() - lengths, lengths, is_text)

    def __len__(self) -> int:
        return len(self.lengths)

    def take(self, indices: np.ndarray, axis: int = 0) -> Self:
        """Returns the rows at `indices`."""
        return replace(self, starts=self.starts[indices], lengths=self.lengths[indices])

    def flat(self) -> np.ndarray:
        """Returns the codes of these rows alone, end to end."""
        shifts = self.starts - (self.lengths.cumsum() - self.lengths)
        total = self.lengths.sum()
        if not shifts.any():
            return self.codes[:total]
        return self.codes[np.repeat(shifts, self.lengths) + np.arange(total)]

    def tolist(self) -> list[list[Token]]:
        """Returns each row's tokens."""
        tokens = iter([self.tokens[code] for code in self.flat().tolist()])
        return [list(itertools.islice(tokens, n)) for n in self.lengths.tolist()]

    def counts(self) -> np.ndarray:
        """Returns how often each of `tokens` comes in these rows."""
        counts = np.zeros(len(self.tokens), int)
        np.add.at(counts, self.flat(), 1)  # `bincount` would copy them to int64.
        return counts

    def locate(self, wanted: np.ndarray) -> tuple[Token, int]:
        """Returns the first token whose entry in `wanted` is true, and its row."""
        codes = self.flat()
        place = wanted[codes].argmax()
        row = np.searchsorted(self.lengths.cumsum(), place, side="right")
        return self.tokens[codes[place]], int(row)

    def check_lengths(self, name: str, limit: int, advice: str) -> None:
        """Refuses a row of more than `limit` tokens."""
        for row in np.flatnonzero(self.lengths > limit)[:1]:
            raise ValueError(
                f"A row of `{name}` may have at most {limit:,} tokens; {advice}. "
                f"Received: {self.lengths[row]:,} in row {row}"
            )


def normalize(token: Token) -> Token:
    """Returns the one spelling that all of Unicode's equivalent ones share."""
    return unicodedata.normalize("NFC", token) if isinstance(token, str) else token


def is_character(token: Token) -> bool:
    """Whether a string could have this token."""
    return isinstance(token, str) and len(unicodedata.normalize("NFC", token)) == 1


def pad(values: np.ndarray, lengths: np.ndarray, length: int) -> np.ndarray:
    """Lays out rows that are given end to end as (rows, length, ...), with zeros."""
    padded = np.zeros((len(lengths), length, *values.shape[1:]), values.dtype)
    padded[np.arange(length) < lengths[:, None]] = values
    return padded


def _code_characters(
    typed: list[str], compose: bool
) -> tuple[list[str], list[Token], np.ndarray]:
    rows = [unicodedata.normalize("NFC", row) for row in typed] if compose else typed
    text = "".join(rows)
    characters = sorted(set(text))
    points = [ord(character) for character in characters]
    table = np.zeros(max(points, default=0) + 1, np.min_scalar_type(len(points)))
    table[points] = range(len(points))
    codes = table[np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)]
    if rows != typed and all(unicodedata.is_normalized("NFD", row) for row in typed):
        characters = [unicodedata.normalize("NFD", each) for each in characters]
    return rows, [*characters], codes


def _code_tokens(name: str, rows: list[Any]) -> tuple[list[Token], np.ndarray]:
    places: dict[Any, int] = defaultdict(itertools.count().__next__)
    try:
        every = itertools.chain.from_iterable(rows)
        codes = np.fromiter(map(places.__getitem__, every), np.int32)
        return list(map(_as_token, places)), codes
    except TypeError:
        index, token = next(
            (index, token)
            for index, row in enumerate(rows)
            for token in row
            if not _is_token(token)
        )
        raise TypeError(
            f"A token in `{name}` must be a string or an integer. "
            f"Received: {token!r:.60} in row {index}"
        ) from None


def _is_token(token: Any) -> bool:
    return isinstance(token, str | numbers.Integral | np.bool_)


def _as_token(token: Any) -> Token:
    if not _is_token(token):
        raise TypeError
    return token.item() if isinstance(token, np.generic) else token

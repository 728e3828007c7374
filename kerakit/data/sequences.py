"""Users' strings and token lists, held in flat arrays."""

import itertools
import numbers
import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from kerakit.arguments import check_list
from kerakit.data.ragged import Ragged

Token = str | int
_STEPS_AT_A_TIME = 2**22


@dataclass(frozen=True)
class Sequences(Ragged):
    """Rows whose `values` are places in `tokens`.

    Attributes:
        tokens: The distinct tokens, spelled as the user spelled them.
        is_text: Whether the rows were strings, so that the tokens are characters.
    """

    tokens: list[Token]
    is_text: bool

    @classmethod
    def read(cls, name: str, data: Any, compose: bool = True) -> Self:
        """Reads a list of strings, or a list of token lists.

        With `compose`, a letter and its accent in a string become one token.
        """
        rows = as_rows(name, data)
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
        return cls.of(codes, rows, tokens, is_text)

    def tolist(self) -> list[list[Token]]:
        """Returns each row's tokens."""
        tokens = iter([self.tokens[code] for code in self.flat().tolist()])
        return [list(itertools.islice(tokens, n)) for n in self.lengths.tolist()]

    def counts(self) -> np.ndarray:
        """Returns how often each of `tokens` comes in these rows."""
        counts = np.zeros(len(self.tokens), int)
        # In pieces, as each step needs eight bytes on the way.
        pieces = self.lengths.sum() // _STEPS_AT_A_TIME + 1
        for rows in np.array_split(np.arange(len(self)), pieces):
            codes = self.take(rows).flat()
            for start in range(0, len(codes), _STEPS_AT_A_TIME):
                counts += np.bincount(
                    codes[start : start + _STEPS_AT_A_TIME], minlength=len(counts)
                )
        return counts

    def find_first(self, wanted: np.ndarray) -> tuple[Token, int] | None:
        """Returns the first token whose entry in `wanted` is true, and its row."""
        if not (wanted.any() and self.counts()[wanted].any()):
            return None
        codes = self.flat()
        place = int(wanted[codes].argmax())
        return self.tokens[codes[place]], self.row_of(place)


def as_rows(name: str, data: Any) -> list[Any]:
    """Returns the rows of a list, or the cells of a table with one column of them."""
    if getattr(data, "shape", ())[1:] == (1,):
        cells = np.asarray(data)[:, 0].tolist()
        if any(isinstance(cell, str | list | tuple | np.ndarray) for cell in cells):
            return cells
    return check_list(name, data, of="strings or token lists")


def normalize(token: Token) -> Token:
    """Returns the one spelling that all of Unicode's equivalent ones share."""
    return unicodedata.normalize("NFC", token) if isinstance(token, str) else token


def is_character(token: Token) -> bool:
    """Whether a string could have this token."""
    return isinstance(token, str) and len(unicodedata.normalize("NFC", token)) == 1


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

"""Rules that every output of a search must keep."""

from typing import Any

import numpy as np
from keras import ops

from kerakit.arguments import check_integer, check_list
from kerakit.data.codec import round_up
from kerakit.data.sequences import Sequences, is_character
from kerakit.data.vocabulary import BOUNDARY, Vocabulary
from kerakit.decoding.loop import Step
from kerakit.decoding.trie import build_trie, follow_trie
from kerakit.tensors import take_per_row

MAX_LENGTH = 4_000_000
_FREE = -1


class Constraints:
    """Checks the options of `decode`, and holds them as arrays of ids.

    Args:
        vocabulary: That of the outputs.
        min_length: The fewest tokens in an output.
        max_length: The most, or `None` for the model's default.
        banned: Tokens that no output may hold.
        prefix: The tokens that start every output, or a list with those of each row.
        allowed: The only outputs that may be given.
    """

    def __init__(
        self,
        vocabulary: Vocabulary,
        min_length: int = 0,
        max_length: int | None = None,
        banned: Any = None,
        prefix: Any = None,
        allowed: Any = None,
    ) -> None:
        self.vocabulary = vocabulary
        self.min_length = _check_length("min_length", min_length, 0)
        self.max_length = max_length
        if max_length is not None:
            self.max_length = _check_length("max_length", max_length, self.min_length)
        self._arrays: dict[str, np.ndarray] = {}
        self._is_banned = np.zeros(len(vocabulary), bool)
        self._prefixes: Sequences | None = None
        self._has_prefix_for_each_row = False
        self._longest_allowed: int | None = None
        if min_length:
            self._arrays["min_length"] = np.array(min_length, np.int32)
        if banned is not None:
            self._ban(banned)
        if prefix is not None:
            self._force(prefix)
        if allowed is not None:
            self._allow(allowed)

    def check_row_count(self, count: int | None) -> None:
        """Refuses a list of prefixes that is not as long as the rows."""
        given = len(self._prefixes or ())
        if self._has_prefix_for_each_row and count != given:
            raise ValueError(
                "`prefix` must be one output's start, or a list with one for each "
                f"row of a list `x`. Received: {given} prefixes for "
                + ("a stream or an export" if count is None else f"{count} rows")
            )

    def length_limit(
        self, growth: int, slack: int, row_numbers: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Adjusts a model's limit of `growth * input length + slack`, for each row."""
        fixed = self._longest_allowed if self.max_length is None else self.max_length
        prefixes = self._prefixes_of(row_numbers)
        forced = np.maximum(self.min_length, prefixes.lengths if prefixes else 0)
        terms = (growth, slack + forced) if fixed is None else (0, fixed)
        return np.array(terms[0], np.int32), np.full(
            len(row_numbers), terms[1], np.int32
        )

    def inputs(self, row_numbers: np.ndarray) -> dict[str, np.ndarray]:
        """Returns the arrays that `constrain` needs, for these rows of the input."""
        if not (prefixes := self._prefixes_of(row_numbers)):
            return self._arrays
        ids = self.vocabulary.pad(prefixes, int(round_up(prefixes.lengths.max() + 1)))
        return self._arrays | {"prefix": np.where(ids == BOUNDARY, _FREE, ids)}

    def _prefixes_of(self, row_numbers: np.ndarray) -> Sequences | None:
        rows = row_numbers * self._has_prefix_for_each_row
        return self._prefixes.take(rows) if self._prefixes else None

    def _ban(self, banned: Any) -> None:
        if not (self.vocabulary.is_text and isinstance(banned, str)):
            banned = [*banned] if isinstance(banned, set | frozenset) else banned
            banned = check_list("banned", banned, of="tokens")
        tokens = Sequences.read("banned", [banned])
        if self.vocabulary.is_text and not tokens.is_text:
            for token in tokens.tokens:
                if not is_character(token):
                    raise ValueError(
                        "This model's tokens are characters, so only single characters "
                        f"can be banned. Received: {token!r} in `banned`"
                    )
        ids = self.vocabulary.number(tokens)
        self._is_banned[ids[ids != self.vocabulary.unknown_id]] = True
        self._arrays["banned"] = self._is_banned

    def _force(self, prefix: Any) -> None:
        is_one = isinstance(prefix, str)
        if not is_one:
            prefix = check_list("prefix", prefix, of="tokens, or of rows' prefixes")
            nested = any(isinstance(p, list | tuple | np.ndarray) for p in prefix)
            is_one = not (nested or (self.vocabulary.is_text and prefix))
        self._has_prefix_for_each_row = not is_one
        self._prefixes = self.vocabulary.read("prefix", [prefix] if is_one else prefix)
        if found := self._prefixes.find_first(self._is_unusable(self._prefixes)):
            token, row = found
            raise ValueError(
                "A prefix may hold only tokens that the model has learned, and that "
                f"are not banned. Received: {token!r} in prefix {row}"
            )

    def _allow(self, allowed: Any) -> None:
        allowed = [*allowed] if isinstance(allowed, set | frozenset) else allowed
        outputs = self.vocabulary.read("allowed", allowed)
        # A search that set out on an output it may not finish would be stranded.
        flaws = np.concatenate(
            [[0], self._is_unusable(outputs)[outputs.values].cumsum()]
        )
        usable = flaws[outputs.starts + outputs.lengths] == flaws[outputs.starts]
        usable &= outputs.lengths >= self.min_length
        if self.max_length is not None:
            usable &= outputs.lengths <= self.max_length
        if not usable.any():
            raise ValueError(
                "`allowed` must have an output of tokens that the model has learned, "
                "with none banned, and of a permitted length. "
                f"Received: {len(outputs)} outputs, and none such"
            )
        outputs = outputs.take(np.flatnonzero(usable))
        self._longest_allowed = int(outputs.lengths.max())
        ids = self.vocabulary.number(outputs)
        self._arrays |= build_trie(ids, outputs.lengths, len(self.vocabulary))

    def _is_unusable(self, sequences: Sequences) -> np.ndarray:
        ids = self.vocabulary.find(sequences.tokens)
        return (ids == self.vocabulary.unknown_id) | self._is_banned[ids]


def constrain(
    step: Step, state: Any, inputs: dict[str, Any], shape: tuple[Any, int]
) -> tuple[Step, Any]:
    """Returns a step that allows less, and its first state.

    Args:
        step: The model.
        state: Its first state, which stays the first item of the new one.
        inputs: `Constraints.inputs(...)`, as tensors.
        shape: The number of rows, and of hypotheses for each.
    """

    def constrained(tokens: Any, state: Any) -> tuple[Any, Any, Any]:
        inner, own = state[0], dict(state[1])
        logits, allowed, inner = step(tokens, inner)
        ids = ops.arange(logits.shape[-1], dtype="int32")
        if "banned" in inputs:
            allowed = allowed & ~inputs["banned"]
        if "min_length" in inputs:
            is_long_enough = (own["length"] >= inputs["min_length"])[..., None]
            allowed = allowed & (is_long_enough | (ids != BOUNDARY))
        if "prefix" in inputs:
            places = ops.minimum(own["length"], inputs["prefix"].shape[1] - 1)
            forced = take_per_row(inputs["prefix"], places)[..., None]
            allowed = allowed & ((forced == _FREE) | (forced == ids))
        if "node" in own:
            own["node"], branches = follow_trie(inputs, own["node"], tokens)
            allowed = allowed & branches
        if "length" in own:
            own["length"] = own["length"] + 1
        return logits, allowed, (inner, own)

    needed = {"length": {"min_length", "prefix"}, "node": {"branches"}}
    own = {k: ops.zeros(shape, "int32") for k, v in needed.items() if v & set(inputs)}
    return constrained, (state, own)


def _check_length(name: str, length: Any, minimum: int) -> int:
    if check_integer(name, length, minimum) > MAX_LENGTH:
        raise ValueError(
            f"`{name}` must be at most {MAX_LENGTH:,}. Received: {name}={length}"
        )
    return int(length)

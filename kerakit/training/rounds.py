"""Batches that do not exist until the model has acted."""

import itertools
from collections.abc import Callable
from typing import Any

from kerakit.data.codec import Codec
from kerakit.data.rows import Rows
from kerakit.training.batches import Batches, Cursor


class Rounds(Batches):
    """Asks for the next few batches only when the last have been used.

    Args:
        codec: Encodes the example.
        example: A row like those to come, for whatever looks at a batch beforehand.
        length: The number of batches in an epoch.
        next_round: Returns the next batches.
    """

    def __init__(
        self,
        codec: Codec,
        example: Rows,
        length: int,
        next_round: Callable[[], Batches],
    ) -> None:
        super().__init__(codec, example, 1, codec.padded_sizes(example))
        self._length, self._next_round = length, next_round

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: int) -> tuple[Any, ...]:
        return super().__getitem__(0)

    def cursor(self, position: int = 0) -> Cursor:
        rounds = (self._next_round()._one_pass(0) for _ in itertools.count())
        return Cursor(itertools.chain.from_iterable(rounds))

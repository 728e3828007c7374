"""Cuts encoded rows into batches of a few shapes, in a repeatable order."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np

from kerakit.data.codec import Codec, Shape
from kerakit.data.rows import Rows
from kerakit.training.grouping import Grouping, group_rows

# Each call copies a whole block, however few of its batches it runs.
_BLOCK_BYTES = 256 * 1024
_MAX_BLOCK_BATCHES = 512


class Bucket:
    """Rows that are padded to one shape."""

    def __init__(self, codec: Codec, rows: Rows, shape: Shape, batch_size: int) -> None:
        self.count, self.batch_size = len(rows), batch_size
        self._encode = lambda indices: codec.encode(rows.take(indices), shape)
        self._arrays = None if codec.encodes_lazily else codec.encode(rows, shape)
        first = self.take(np.zeros(1, int))
        self.row_bytes = sum(leaf.nbytes for leaf in keras.tree.flatten(first))

    def take(self, indices: np.ndarray) -> tuple[Any, ...]:
        """Returns the encoded rows at `indices`, whose shape leads each array's."""
        arrays = self._arrays
        if arrays is None:
            arrays = self._encode(indices.ravel())
            indices = np.arange(indices.size).reshape(indices.shape)
        return keras.tree.map_structure(lambda a: a.take(indices, axis=0), arrays)

    def capacity(self, batch_size: int) -> int:
        """The number of batches in a block: the same for every bucket of its shape."""
        fitting = _BLOCK_BYTES // (self.row_bytes * batch_size)
        return min(max(fitting, 1), _MAX_BLOCK_BATCHES)


#: Consecutive batches of one shape: their bucket, and indices (batches, rows).
Run = tuple[Bucket, np.ndarray]


class Batches(keras.utils.PyDataset):
    """All the batches of some rows.

    There are `ceil(len(rows) / batch_size)`, unless some rows are far longer than the
    rest: those have smaller batches of their own.

    Args:
        codec: Encodes the rows.
        rows: Rows that the codec has checked.
        batch_size: The rows in each batch but the last.
        sizes: The size to pad each row to, at the least.
        grouping: Which rows may be batched together.
        seed: Fixes the order of each pass. Without it nothing is shuffled.
        whole: Whether to leave the short batch out. Other rows sit out each pass.
    """

    def __init__(
        self,
        codec: Codec,
        rows: Rows,
        batch_size: int,
        sizes: np.ndarray,
        grouping: Grouping = Grouping.BY_SIZE,
        seed: int | None = None,
        whole: bool = False,
    ) -> None:
        super().__init__()
        self.rows = rows
        self.seed = seed
        self.whole = whole
        self.buckets = [
            Bucket(codec, rows.take(group), tuple(sizes[group].max(axis=0)), size)
            for group, size in group_rows(codec, sizes, batch_size, grouping)
        ]
        rounded = math.floor if whole else math.ceil
        self._counts = [rounded(b.count / b.batch_size) for b in self.buckets]

    def __len__(self) -> int:
        return sum(self._counts)

    def __getitem__(self, index: int) -> tuple[Any, ...]:
        """Returns one batch, unshuffled."""
        for bucket, count in zip(self.buckets, self._counts, strict=True):
            if index < count:
                start = index * bucket.batch_size
                stop = min(start + bucket.batch_size, bucket.count)
                return bucket.take(np.arange(start, stop))
            index -= count
        raise IndexError(index)

    def cursor(self, position: int = 0) -> "Cursor":
        """Returns pass after pass over the rows, from the `position`-th batch on."""
        first_pass, skipped = divmod(position, len(self))
        passes = map(self._one_pass, itertools.count(first_pass))
        cursor = Cursor(itertools.chain.from_iterable(passes))
        cursor.skip(skipped)
        return cursor

    def _one_pass(self, number: int) -> Iterator[Run]:
        rng = None if self.seed is None else np.random.default_rng([self.seed, number])
        arrange = np.arange if rng is None else rng.permutation
        orders = [arrange(bucket.count) for bucket in self.buckets]
        turns = np.repeat(
            range(len(orders)), [b.count // b.batch_size for b in self.buckets]
        )
        if rng is not None:
            rng.shuffle(turns)
        for turn, repeats in itertools.groupby(turns.tolist()):
            bucket = self.buckets[turn]
            used = len(list(repeats)) * bucket.batch_size
            yield bucket, orders[turn][:used].reshape(-1, bucket.batch_size)
            orders[turn] = orders[turn][used:]
        # Padding a short batch with rows would corrupt the user's losses and metrics.
        for bucket, left_over in zip(self.buckets, orders, strict=True):
            if len(left_over) and not self.whole:
                yield bucket, left_over[None]


class Cursor:
    """Reads blocks from an endless series of runs."""

    def __init__(self, runs: Iterator[Run]) -> None:
        self._runs = runs
        self._bucket, self._indices = next(runs)

    def peek(self, limit: int) -> Run:
        """Returns the next batches: at least one, and at most `limit` or a block."""
        if not len(self._indices):
            self._bucket, self._indices = next(self._runs)
        count = min(limit, self._bucket.capacity(self._indices.shape[1]))
        return self._bucket, self._indices[:count]

    def skip(self, count: int) -> None:
        """Moves past `count` batches."""
        while count:
            available = len(self.peek(count)[1])
            self._indices = self._indices[available:]
            count -= available

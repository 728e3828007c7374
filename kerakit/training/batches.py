"""Cuts encoded rows into batches of a few shapes, in a repeatable order."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np

from kerakit.data.codec import Codec
from kerakit.data.rows import Rows

_MAX_BUCKETS = 4
# Each call copies a whole block, however few of its batches it runs.
_BLOCK_BYTES = 256 * 1024
_MAX_BLOCK_BATCHES = 512


class Bucket:
    """Encoded rows that are padded to one shape."""

    def __init__(self, arrays: tuple[Any, ...]) -> None:
        self.arrays = arrays
        leaves = keras.tree.flatten(arrays)
        self.count = len(leaves[0])
        self._row_bytes = sum(leaf[0].nbytes for leaf in leaves)

    def take(self, indices: np.ndarray) -> tuple[Any, ...]:
        """Returns the rows at `indices`, whose shape leads each array's."""
        return keras.tree.map_structure(lambda a: a.take(indices, axis=0), self.arrays)

    def capacity(self, batch_size: int) -> int:
        """The number of batches in a block: the same for every bucket of its shape."""
        fitting = _BLOCK_BYTES // (self._row_bytes * batch_size)
        return min(max(fitting, 1), _MAX_BLOCK_BATCHES)


#: Consecutive batches of one shape: their bucket, and indices (batches, rows).
Run = tuple[Bucket, np.ndarray]


class Batches(keras.utils.PyDataset):
    """All the batches of some rows. There are `ceil(len(rows) / batch_size)`.

    Args:
        codec: Encodes the rows.
        rows: Rows that the codec has checked.
        batch_size: The rows in each batch but the last.
        sizes: The size to pad each row to, at the least.
        by_size: Whether rows of like size may be batched together.
        seed: Fixes the order of each pass. Without it nothing is shuffled.
        whole: Whether to leave the short batch out. Other rows sit out each pass.
    """

    def __init__(
        self,
        codec: Codec,
        rows: Rows,
        batch_size: int,
        sizes: np.ndarray,
        by_size: bool = True,
        seed: int | None = None,
        whole: bool = False,
    ) -> None:
        super().__init__()
        self.batch_size = min(batch_size, len(rows))
        self.seed = seed
        self.whole = whole
        self._count = (math.floor if whole else math.ceil)(len(rows) / batch_size)
        groups = _group(sizes, batch_size) if by_size else [np.arange(len(rows))]
        self.buckets = [
            Bucket(codec.encode(rows.take(group), tuple(sizes[group].max(axis=0))))
            for group in groups
        ]

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: int) -> tuple[Any, ...]:
        """Returns one batch, unshuffled."""
        start = index * self.batch_size
        for bucket in self.buckets:
            if start < bucket.count:
                stop = min(start + self.batch_size, bucket.count)
                return bucket.take(np.arange(start, stop))
            start -= bucket.count
        raise IndexError(index)

    def cursor(self, position: int = 0) -> "Cursor":
        """Returns pass after pass over the rows, from the `position`-th batch on."""
        first_pass, skipped = divmod(position, len(self))
        passes = map(self._one_pass, itertools.count(first_pass))
        cursor = Cursor(itertools.chain.from_iterable(passes), self.batch_size)
        cursor.skip(skipped)
        return cursor

    def _one_pass(self, number: int) -> Iterator[Run]:
        rng = None if self.seed is None else np.random.default_rng([self.seed, number])
        arrange = np.arange if rng is None else rng.permutation
        orders = [arrange(bucket.count) for bucket in self.buckets]
        turns = np.repeat(
            range(len(orders)), [len(order) // self.batch_size for order in orders]
        )
        if rng is not None:
            rng.shuffle(turns)
        for turn, repeats in itertools.groupby(turns.tolist()):
            used = len(list(repeats)) * self.batch_size
            yield self.buckets[turn], orders[turn][:used].reshape(-1, self.batch_size)
            orders[turn] = orders[turn][used:]
        # Padding this batch with rows would corrupt the user's losses and metrics.
        if len(orders[-1]) and not self.whole:
            yield self.buckets[-1], orders[-1][None]


class Cursor:
    """Reads blocks from an endless series of runs."""

    def __init__(self, runs: Iterator[Run], batch_size: int) -> None:
        self.batch_size = batch_size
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


class Endless(keras.utils.PyDataset):
    """Pass after pass of single batches, for Keras to split between devices."""

    num_batches = None

    def __init__(self, batches: Batches, position: int) -> None:
        super().__init__()
        self._batches, self._first = batches, position
        self._next_index = -1

    def __getitem__(self, index: int) -> tuple[Any, ...]:
        if index != self._next_index:  # Keras peeks at a few before it starts.
            self._cursor = self._batches.cursor(self._first + index)
        bucket, indices = self._cursor.peek(1)
        self._cursor.skip(1)
        self._next_index = index + 1
        return bucket.take(indices[0])


def _group(sizes: np.ndarray, batch_size: int) -> list[np.ndarray]:
    """Groups rows by size. Every group but the last fills whole batches.

    Each shape costs a compilation, so a group is split only if that saves a third
    of all the padded volume.
    """
    groups = [np.argsort(sizes.prod(axis=1), kind="stable")]
    while len(groups) < _MAX_BUCKETS:
        volumes = [_volume_for_each_cut(sizes[group], batch_size) for group in groups]
        savings = [volume[0] - volume.min() for volume in volumes]
        best = int(np.argmax(savings))
        if savings[best] < sum(volume[0] for volume in volumes) / 3:
            break
        cut = volumes[best].argmin() * batch_size
        groups[best : best + 1] = np.split(groups[best], [cut])
    return groups


def _volume_for_each_cut(sizes: np.ndarray, batch_size: int) -> np.ndarray:
    """Returns the padded volume if the rows are cut after 0, 1, 2, ... batches."""
    cuts = np.arange(0, len(sizes), batch_size)
    before = np.maximum.accumulate(sizes)[cuts - 1].prod(axis=1, dtype=float)
    after = np.maximum.accumulate(sizes[::-1])[::-1][cuts].prod(axis=1, dtype=float)
    return before * cuts + after * (len(sizes) - cuts)

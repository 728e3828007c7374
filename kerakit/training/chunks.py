"""Cuts rows into the batches that predictions are made in.

No loss is computed there, so a batch can be padded with rows to one of a few sizes.
"""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import keras
import numpy as np

from kerakit.data.codec import Codec, Shape
from kerakit.data.rows import Rows


class Chunk(NamedTuple):
    """Encoded rows of one shape. Those after the first `real_rows` are padding."""

    arrays: tuple[Any, ...]
    row_numbers: np.ndarray  #: Each row's place in the user's data.
    real_rows: int


def chunks_by_shape(
    codec: Codec,
    rows: Rows,
    batch_size: int | None,
    max_rows: Callable[[Shape], int],
    few_sizes: bool = True,
) -> Iterator[Chunk]:
    """Yields every row once, with others whose padded shape is the same.

    Args:
        codec: Encodes the rows.
        rows: Rows that the codec has checked.
        batch_size: The user's limit on the rows in a chunk.
        max_rows: The model's limit, for each shape.
        few_sizes: Whether to pad chunks with rows, so that little is compiled.
    """
    costs = codec.costs(codec.sizes(rows)) if codec.pads else None
    for shape, members in _by_shape(codec.padded_sizes(rows)):
        if costs is not None:  # A search runs until its chunk's longest output ends.
            members = members[np.argsort(costs[members], kind="stable")]
        limit = max_rows(shape)
        count = min(batch_size or limit, limit, len(members))
        size = min(_next_power_of_8(count), limit)
        smaller = _next_power_of_8(count) // 8
        is_sparse = smaller > 1 and len(members) <= min(3 * smaller, size / 2)
        if few_sizes and is_sparse and not batch_size:
            count = size = smaller  # A few small calls are quicker than one so empty.
        for start in range(0, len(members), count):
            numbers = members[start : start + count]
            arrays = codec.encode(rows.take(numbers), shape)
            yield _padded_chunk(arrays, numbers, size if few_sizes else len(numbers))


def _next_power_of_8(count: int) -> int:
    return next(8**power for power in itertools.count() if 8**power >= count)


def _padded_chunk(arrays: Any, row_numbers: np.ndarray, size: int) -> Chunk:
    """Repeats the rows up to `size`, so that a last chunk needs no compilation."""
    repeated = np.arange(size) % len(row_numbers)
    arrays = keras.tree.map_structure(lambda array: array[repeated], arrays)
    return Chunk(arrays, row_numbers[repeated], len(row_numbers))


def _by_shape(sizes: np.ndarray) -> Iterator[tuple[Shape, np.ndarray]]:
    remaining = np.arange(len(sizes))
    while len(remaining):
        shape = sizes[remaining[0]]
        matches = (sizes[remaining] == shape).all(axis=1)
        yield tuple(shape.tolist()), remaining[matches]
        remaining = remaining[~matches]

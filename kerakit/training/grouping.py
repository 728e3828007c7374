"""Decides which rows are padded to one shape and batched together."""

import enum

import numpy as np

from kerakit.data.codec import Codec

_MAX_GROUPS = 4
# A row is long if it has this many times the median's length, and over `_SHORT`.
_LONG_RATIO = 8
_SHORT = 128


class Grouping(enum.Enum):
    """How much freedom there is."""

    NONE = "one shape for all the rows"
    LONG_APART = "the rows in their order, but for any that are far longer"
    BY_SIZE = "rows of like size together"


def group_rows(
    codec: Codec, sizes: np.ndarray, batch_size: int, grouping: Grouping
) -> list[tuple[np.ndarray, int]]:
    """Returns the rows of each group, with its batch size."""
    if grouping is Grouping.NONE or not codec.pads:
        return [(np.arange(len(sizes)), min(batch_size, len(sizes)))]
    lengths = sizes.max(axis=1)
    rest, groups, tokens_per_batch = np.arange(len(sizes)), [], 0
    while len(rest):
        median = np.quantile(lengths[rest], 0.5, method="lower")
        limit = max(_LONG_RATIO * median, _SHORT)
        rows, rest = rest[lengths[rest] <= limit], rest[lengths[rest] > limit]
        # Long rows get batches no larger than the usual rows' might have been.
        tokens_per_batch = tokens_per_batch or batch_size * limit
        size = max(tokens_per_batch // lengths[rows].max(), 1)
        size = int(min(size, batch_size, len(rows)))
        by_size = grouping is Grouping.BY_SIZE
        parts = _split(codec, sizes, rows, size) if by_size else [rows]
        groups += [(part, size) for part in parts]
    return groups


def _split(
    codec: Codec, sizes: np.ndarray, rows: np.ndarray, batch_size: int
) -> list[np.ndarray]:
    """Splits rows by size while that repays it. All but the last fill whole batches."""

    def work_for_each_cut(group: np.ndarray) -> np.ndarray:
        """Returns the work if the rows are cut after 0, 1, 2, ... batches."""
        cuts = np.arange(0, len(group), batch_size)
        before = np.maximum.accumulate(sizes[group])[cuts - 1]
        after = np.maximum.accumulate(sizes[group][::-1])[::-1][cuts]
        return codec.costs(before) * cuts + codec.costs(after) * (len(group) - cuts)

    groups = [rows[np.argsort(codec.costs(sizes[rows]), kind="stable")]]
    while len(groups) < _MAX_GROUPS:
        works = list(map(work_for_each_cut, groups))
        savings = [work[0] - work.min() for work in works]
        best = int(np.argmax(savings))
        if not codec.repays_compilation(savings[best], sum(work[0] for work in works)):
            break
        cut = works[best].argmin() * batch_size
        groups[best : best + 1] = np.split(groups[best], [cut])
    return groups

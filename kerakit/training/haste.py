"""Decides whether a shape of batch will run often enough to repay a full compilation.

It goes by counts and never by the clock, so that a seeded run can be repeated.
"""

from collections import Counter
from collections.abc import Hashable

from kerakit.training.batches import Batches, Bucket

# A larger batch counts as several steps, as it has more to gain.
_STEP_BYTES = 16 * 1024


class Haste:
    """Counts each shape's training steps, or its test steps, over a model's life."""

    def __init__(self) -> None:
        self._steps: Counter[Hashable] = Counter()
        self._counted: set[Hashable] = set()
        self._steps_per_row = self._passes = self._total = 0.0

    def expect(self, batches: Batches, steps: int) -> None:
        """Is told of the steps that are about to begin."""
        self._total, self._passes = steps, steps / len(batches)
        self._steps_per_row = steps / len(batches.rows)
        self._counted.clear()

    def steps_of(self, shape: Hashable, bucket: Bucket, rows: int) -> int:
        """Returns all the steps, past and expected, on batches like the next one."""
        if shape not in self._counted:
            self._counted.add(shape)
            steps = min(self._steps_per_row * bucket.count, self._total)
            steps = self._passes if rows < bucket.batch_size else steps
            weight = max(rows * bucket.row_bytes / _STEP_BYTES, 1)
            self._steps[shape] += max(round(steps * weight), 1)
        return self._steps[shape]

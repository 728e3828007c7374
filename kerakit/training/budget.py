"""Picks `batch_size` and `epochs` where the user leaves them out."""

import math
import types
from dataclasses import dataclass
from typing import Any

from kerakit.training import streams
from kerakit.training.batches import Batches

# The learning rate decays between epochs, so it needs a few of them.
_MIN_EPOCHS = 10


@dataclass(frozen=True)
class Budget:
    """How much training a model wants.

    Attributes:
        batch_size: The batch size that suits it, give or take a third.
        updates: The number of updates that it needs.
        max_passes: Keeps a few rows from being given all of those updates.
        min_passes: The fewest times that a great many rows are gone through. If
            that is less than ten, an epoch is part of a pass.
        min_updates: Overrules `max_passes` for a handful of rows.
    """

    batch_size: int
    updates: int
    max_passes: int
    min_passes: int = _MIN_EPOCHS
    min_updates: int = 0

    def pick_batch_size(self, row_count: int, whole: bool = False) -> int:
        """Prefers a size that leaves no short batch, which would be compiled apart.

        If only `whole` batches will be run, it leaves the fewest rows over.
        """
        sizes = range(math.ceil(self.batch_size / 1.5), int(self.batch_size * 1.5) + 1)
        if row_count < sizes.stop:
            return row_count
        left_over = {n: row_count % n if whole else row_count % n > 0 for n in sizes}
        return min(sizes, key=lambda n: (left_over[n], abs(n - self.batch_size)))

    def settle(
        self, data: Any, epochs: int | None, steps: int | None, first: int
    ) -> tuple[int, int | None]:
        """Returns the `epochs` and the `steps_per_epoch` of a `fit`."""
        if isinstance(data, types.GeneratorType) and steps is None:
            if epochs is not None and epochs > first + 1:
                raise ValueError(
                    "A generator can be read only once; for more epochs, make it "
                    f"endless and pass `steps_per_epoch`. Received: epochs={epochs}"
                )
            return first + 1 if epochs is None else epochs, None
        if epochs is not None:
            return epochs, steps
        count = steps or streams.count_batches(data)
        passes = self.min_passes
        if count:
            wanted = min(math.ceil(self.updates / count), self.max_passes)
            passes = max(passes, wanted, math.ceil(self.min_updates / count))
        epochs = max(passes, _MIN_EPOCHS)
        if first >= epochs:
            raise ValueError(
                f"`initial_epoch` must be below the default of {epochs} epochs; pass "
                f"`epochs` too. Received: initial_epoch={first}"
            )
        if steps is None and isinstance(data, Batches) and passes < epochs:
            steps = math.ceil(passes * len(data) / epochs)
        return epochs, steps

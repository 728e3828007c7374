"""Picks `batch_size` and `epochs` where the user leaves them out."""

import math
from dataclasses import dataclass

# The learning rate decays between epochs, so it needs a few of them.
_MIN_EPOCHS = 10


@dataclass(frozen=True)
class Budget:
    """How much training a model wants.

    Attributes:
        batch_size: The batch size that suits it, give or take a third.
        updates: The number of updates that it needs.
        max_epochs: Keeps a few rows from being given all of those updates.
    """

    batch_size: int
    updates: int
    max_epochs: int

    def pick_batch_size(self, row_count: int, whole: bool = False) -> int:
        """Prefers a size that leaves no short batch, which would be compiled apart.

        If only `whole` batches will be run, it leaves the fewest rows over.
        """
        sizes = range(math.ceil(self.batch_size / 1.5), int(self.batch_size * 1.5) + 1)
        if row_count < sizes.stop:
            return row_count
        left_over = {n: row_count % n if whole else row_count % n > 0 for n in sizes}
        return min(sizes, key=lambda n: (left_over[n], abs(n - self.batch_size)))

    def pick_epochs(self, steps_per_epoch: int | None) -> int:
        """Spreads the updates over epochs, if the length of an epoch is known."""
        epochs = math.ceil(self.updates / steps_per_epoch) if steps_per_epoch else 0
        return max(min(epochs, self.max_epochs), _MIN_EPOCHS)

"""A user's examples, checked but not yet encoded."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from kerakit.arguments import check_same_length


@dataclass(frozen=True)
class Rows:
    """Inputs, with their targets and weights if there are any.

    Each is an array, or else has a length and a `take` as arrays do.
    """

    x: Any
    y: Any = None
    weights: Any = None

    def __post_init__(self) -> None:
        parts = {"x": self.x, "y": self.y, "sample_weight": self.weights}
        check_same_length(**{k: v for k, v in parts.items() if v is not None})

    def __len__(self) -> int:
        return len(self.x)

    def take(self, indices: np.ndarray) -> "Rows":
        """Returns the rows at `indices`."""
        parts = (self.x, self.y, self.weights)
        return Rows(*(p if p is None else p.take(indices, axis=0) for p in parts))

    def head(self, batch_size: int | None, steps: int | None) -> "Rows":
        """Returns the rows of the first `steps` batches, or all if that is `None`."""
        if steps is None:
            return self
        return self.take(np.arange(min(steps * (batch_size or 32), len(self))))

    def weighted(self, sample_weight: Any) -> Self:
        """Returns these rows with a weight for each, if `sample_weight` is given."""
        if sample_weight is None:
            return self
        rule = "`sample_weight` must hold one finite number, 0 or more, for each row."
        try:
            weights = np.asarray(sample_weight, np.float32)
        except (TypeError, ValueError) as error:
            raise ValueError(f"{rule} Received: {error}") from None
        if weights.ndim == 0 or weights.size != len(weights):
            raise ValueError(f"{rule} Received: sample_weight.shape={weights.shape}")
        weights = weights.ravel()
        for row in np.flatnonzero(~np.isfinite(weights) | (weights < 0))[:1]:
            raise ValueError(f"{rule} Received: {weights[row]} in row {row}")
        return replace(self, weights=weights)

    def without_weightless(self) -> "Rows":
        """Returns the rows whose weight is not 0, or all if there are none such."""
        if self.weights is None or self.weights.all() or not self.weights.any():
            return self
        return self.take(np.flatnonzero(self.weights))

    def effective_count(self) -> float:
        """Returns how many equal rows would hold as much evidence (Kish's measure)."""
        if not isinstance(self.weights, np.ndarray) or not self.weights.any():
            return len(self)
        weights = self.weights.astype(float)
        return weights.sum() ** 2 / np.square(weights).sum()

    def split(self, fraction: float, seed: int | None) -> tuple["Rows", "Rows"]:
        """Returns the rows to train on, and a `fraction` that is held out.

        The choice depends on `seed` and the number of rows alone. Without a seed
        it is the tail.
        """
        kept = int(len(self) * (1 - fraction) + 1e-9)
        if not 0 < kept < len(self):
            raise ValueError(
                "`validation_split` must leave at least one row on each side. "
                f"Received: validation_split={fraction} with {len(self)} rows"
            )
        order = np.arange(len(self))
        if seed is not None:
            np.random.default_rng(seed).shuffle(order)
        return self.take(np.sort(order[:kept])), self.take(np.sort(order[kept:]))


def object_array(items: list[Any]) -> np.ndarray:
    """Returns a 1-D array of the items, even if they are lists of one length."""
    return np.fromiter(items, object, len(items))

"""The interface between a model and the form that its users' data has."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from kerakit.data.rows import Rows

Inputs = dict[str, np.ndarray]
Shape = tuple[int, ...]


class Spec(NamedTuple):
    """The type and the shape of an array; `None` is an axis of any length."""

    dtype: str
    shape: tuple[int | None, ...]


class Codec(ABC):
    """What was learned from the training rows, and the encoding that uses it.

    A codec never changes once it is made, so a model can check all its data
    with a new one before it commits to it.
    """

    #: The name and the number of axes of each array in an encoded `x`.
    input_ranks: ClassVar[dict[str, int]]
    #: The same for those that it also has when it is encoded with its `y`.
    forcing_ranks: ClassVar[dict[str, int]] = {}
    #: Whether rows differ in size, so that batches can differ in shape.
    pads: ClassVar[bool] = False
    #: Whether to encode each block as it is needed, rather than hold every row's.
    encodes_lazily: ClassVar[bool] = False

    @classmethod
    @abstractmethod
    def read(cls, x: Any, y: Any = None) -> Rows:
        """Checks everything about a user's data that needs nothing learned."""

    @classmethod
    def weigh(cls, rows: Rows, sample_weight: Any) -> Rows:
        """Returns the rows with the user's weights, if there are any."""
        return rows.weighted(sample_weight)

    @classmethod
    def split(cls, rows: Rows, fraction: float, seed: int | None) -> tuple[Rows, Rows]:
        """Returns the rows to train on, and those of `validation_split`."""
        return rows.split(fraction, seed)

    @classmethod
    @abstractmethod
    def learn(cls, rows: Rows) -> Self:
        """Learns vocabularies, names and scales from the training rows."""

    @abstractmethod
    def check(self, rows: Rows) -> None:
        """Raises an error that names the row if any cannot be encoded."""

    def check_trainable(self, rows: Rows) -> None:  # noqa: B027
        """Refuses rows that `check` has passed for scoring, but that cannot teach."""

    def select(self, x: Any) -> Any:
        """Returns the parts of a user's `x` that were learned of, ready for `read`."""
        return x

    def weigh_classes(self, rows: Rows, class_weight: Any) -> Rows:
        """Returns the rows with each one's weight multiplied by that of its class."""
        raise ValueError(
            "This model has no classes to weight; use `sample_weight`. "
            f"Received: class_weight={class_weight}"
        )

    def pieces(self, rows: Rows, training: bool) -> Rows:
        """Returns what goes into batches: the rows, or the pieces of long ones."""
        return rows

    def sizes(self, rows: Rows) -> np.ndarray:
        """Returns each row's length on each axis that needs padding: (rows, axes)."""
        return np.zeros((len(rows), 0), int)

    def padded_sizes(self, rows: Rows) -> np.ndarray:
        """Returns `sizes` rounded up to a few values, so that little is compiled."""
        return round_up(self.sizes(rows))

    def costs(self, sizes: np.ndarray) -> np.ndarray:
        """Returns the work that a row of each size takes, in any unit."""
        return sizes.prod(axis=1, dtype=float)

    def repays_compilation(self, saved: float, total: float) -> bool:
        """Whether one more shape of batch is worth it, for so much of a pass's work."""
        return saved >= total / 3

    @abstractmethod
    def encode(self, rows: Rows, shape: Shape) -> tuple[Any, ...]:
        """Returns `(x,)`, `(x, y)` or `(x, y, weights)`, padded to `shape`."""

    def input_specs(self) -> dict[str, Spec]:
        """Describes the arrays of an encoded `x` that has no `y`. Most are of ids."""
        ranks = self.input_ranks.items()
        return {name: Spec("int32", (None,) * rank) for name, rank in ranks}

    @abstractmethod
    def get_config(self) -> dict[str, Any]:
        """Returns the constructor's arguments as plain JSON."""

    def describe(self) -> dict[str, Any]:
        """Returns all that a client of an exported model needs, as plain JSON."""
        return self.get_config()

    @classmethod
    def from_config(cls, config: dict[str, Any], version: int) -> Self:
        """Returns the codec whose config was saved in that version of the format."""
        return cls(**config)


def round_up(lengths: Any) -> np.ndarray:
    """Rounds up to the next of 8, 16, 32, 64, 128, 192, 256, 384, 512, 768, ..."""
    lengths = np.maximum(lengths, 8)
    power = 2 ** np.ceil(np.log2(lengths)).astype(int)
    between = power // 4 * 3
    return np.where((power > 128) & (lengths <= between), between, power)

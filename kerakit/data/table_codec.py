"""The one encoder of tables, for every tabular model."""

import itertools
import zlib
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np

from kerakit.data.codec import Codec, Shape, Spec
from kerakit.data.columns import Number, column_from_config, learn_any, read_table
from kerakit.data.rows import Rows
from kerakit.data.table import MAX_COLUMNS, Table
from kerakit.data.targets import Labels, Quantities


class TableCodec(Codec):
    """Columns of numbers, booleans, dates and categories, with their targets.

    The encoded `x` is `{"features": (rows, slots)}`. A category takes one slot
    however many values it has: the network's `OneHotColumns` spreads it out.

    Args:
        names: The names of a DataFrame's columns, by which they are matched.
        columns: The config of each `Column` of `x`.
        targets: The config of the `target_class`.
    """

    input_ranks: ClassVar = {"features": 2}
    target_class: ClassVar[Any]

    def __init__(
        self,
        names: list[str] | None,
        columns: list[dict[str, Any]],
        targets: dict[str, Any],
    ) -> None:
        self.names = None if names is None else list(names)
        self.columns = [column_from_config(**config) for config in columns]
        self.targets = self.target_class(**targets)
        #: For each slot, its categories' frequencies, or `None` if it is a number.
        self.slots = [slot for column in self.columns for slot in column.slots]
        #: The column that each slot comes from.
        self.owners = [i for i, c in enumerate(self.columns) for _ in c.slots]

    @classmethod
    def read(cls, x: Any, y: Any = None) -> Rows:
        if not isinstance(x, Table):
            x = read_table(x, "x")
        return Rows(x, y if y is None else cls.target_class.read(y))

    @classmethod
    def learn(cls, rows: Rows) -> Self:
        rows = rows.without_weightless()
        columns = list(map(learn_any, rows.x.columns))
        if not any(column.is_informative for column in columns):
            raise ValueError(
                "`x` must have a column of numbers, of dates, or of text that repeats; "
                "convert those that are meant as numbers or dates. Received: "
                f"{rows.x.columns[0][:3].tolist()} in column {rows.x.labels[0]!r}"
            )
        targets = cls.target_class.learn(rows.y).get_config()
        codec = cls(rows.x.names, [column.get_config() for column in columns], targets)
        if (width := sum(len(slot or [0]) for slot in codec.slots)) > 5 * MAX_COLUMNS:
            raise ValueError(
                f"`x` may have at most {5 * MAX_COLUMNS:,} numeric columns and "
                f"categories in all; drop some columns. Received: {width:,}"
            )
        return codec

    def select(self, x: Any) -> Table:
        if isinstance(x, Table):
            return x
        table = Table.of(x, "x").matched(self.names, len(self.columns), "x")
        return table.read((column.read for column in self.columns), "x")

    def check(self, rows: Rows) -> None:
        if rows.y is not None:
            self.targets.check(rows.y)

    def encode(self, rows: Rows, shape: Shape) -> tuple[Any, ...]:
        features = np.empty((len(rows), len(self.slots)), np.float32)
        slots = itertools.chain.from_iterable(
            column.encode(values)
            for column, values in zip(self.columns, rows.x.columns, strict=True)
        )
        for index, slot in enumerate(slots):
            features[:, index] = slot
        if rows.y is None:
            return ({"features": features},)
        encoded = {"features": features}, self.targets.encode(rows.y)
        return encoded if rows.weights is None else (*encoded, rows.weights)

    def input_specs(self) -> dict[str, Spec]:
        return {"features": Spec("float32", (None, len(self.slots)))}

    def unscaled(self) -> Self:
        """Returns a codec that leaves numeric columns and targets as they are."""
        config = self.get_config()
        for column in config["columns"]:
            if column["kind"] == Number.kind:
                column |= {"mean": 0.0, "scale": 1.0, "logarithm": None}
        if isinstance(self.targets, Quantities):
            count = len(self.targets)
            config["targets"] |= {"mean": [0.0] * count, "scale": [1.0] * count}
        return type(self)(**config)

    def get_config(self) -> dict[str, Any]:
        return {
            "names": self.names,
            "columns": [column.get_config() for column in self.columns],
            "targets": self.targets.get_config(),
        }


class RegressionCodec(TableCodec):
    """A table whose encoded `y` is the scaled targets, (rows, outputs)."""

    target_class: ClassVar = Quantities

    @classmethod
    def from_config(cls, config: dict[str, Any], version: int) -> Self:
        if version == 1:  # Every column was a number, with none missing.
            features = config["features"]
            numbers = map(Number, features["mean"], features["scale"])
            columns = [number.get_config() for number in numbers]
            return cls(features["names"], columns, config["targets"])
        return cls(**config)


class ClassificationCodec(TableCodec):
    """A table whose encoded `y` is each row's class number, (rows,)."""

    target_class: ClassVar = Labels

    def weigh_classes(self, rows: Rows, class_weight: Any) -> Rows:
        weights = self.targets.weights(rows.y, class_weight)
        if rows.weights is not None:
            weights = weights * rows.weights
        return replace(rows, weights=weights.astype(np.float32))


class NumberedCodec(TableCodec):
    """With its `y`, the encoded `x` also has `"rows"`: a lasting number for each."""

    forcing_ranks: ClassVar = {"rows": 1}

    def encode(self, rows: Rows, shape: Shape) -> tuple[Any, ...]:
        x, *rest = super().encode(rows, shape)
        if rest:
            # Or else a stream of single rows would give them all one number.
            first = (
                zlib.crc32(x["features"][:1].tobytes() + rest[0][:1].tobytes()) % 2**16
            )
            x["rows"] = first + np.random.default_rng(0).permutation(len(rows)).astype(
                np.int32
            )
        return x, *rest


class NumberedRegressionCodec(NumberedCodec, RegressionCodec):
    pass


class NumberedClassificationCodec(NumberedCodec, ClassificationCodec):
    pass

"""What the two attention models share: the gate, and its reports."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from keras import ops

from kerakit.arguments import check_choice, check_integer
from kerakit.data.codec import Inputs
from kerakit.data.rows import Rows
from kerakit.data.table import Table
from kerakit.layers.feature_attention import FeatureAttention
from kerakit.layers.swap_lesson import SwapLesson
from kerakit.models.lasso_model import LassoModel, Restraint
from kerakit.tensors import softmax

_GATE_UNITS = (32,)
# Each column is shuffled in about this many rows, repeated or sampled.
_SHUFFLED_ROWS = 16_384


class AttentionModel(LassoModel):
    """A table model whose features pass through a `FeatureAttention` gate."""

    # A lasso at full strength from the start would prune the network before it found
    # an effect that no column shows alone, such as a product. The noise keeps it from
    # memorising the rows in the meantime.
    _restraint = Restraint(strength=1.5, warm_up=800, noise=0.4)

    def __init__(
        self,
        hidden_units: Sequence[int] = (64, 64),
        activation: Any = "silu",
        seed: int | None = None,
        gate: str = "faithful",
        sparsity: float = 1.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(hidden_units, activation, sparsity, seed, **kwargs)
        self.gate = check_choice("gate", gate, ["faithful", "plain"])

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"gate": self.gate}

    def attention(self, x: Any, batch_size: int | None = None) -> pd.DataFrame:
        """Returns the gate's weight for each of `x`'s columns, in each of its rows.

        Each row sums to 1. A column that the model was not trained on gets 0.
        """
        weights = self._map_table("attend", self._attend, x, batch_size=batch_size)
        weights = weights.astype(np.float64).reshape(-1, len(self.codec.columns))
        weights /= weights.sum(axis=1, keepdims=True)
        index = x.index if isinstance(x, pd.DataFrame | pd.Series) else None
        return self._by_column(weights, x, index)

    def importance(self, x: Any, y: Any, seed: int = 0) -> pd.DataFrame:
        """Sets two measures of each column side by side, to see whether they agree.

        Use rows that the model was not trained on, if you have them.

        Returns:
            A row for each of `x`'s columns, the most attended first. `attention` is
            its mean attention. `permutation` is how much the default loss rises when
            it is shuffled: in nats for labels, and as a share of the training
            targets' variance for numbers.
        """
        self._check_adapted()
        rng = np.random.default_rng(check_integer("seed", seed, minimum=0))
        rows = self._read_examples(x, y)
        self.codec.check(rows)
        attention = self.attention(rows.x).to_numpy().mean(axis=0)

        repeats = min(math.ceil(_SHUFFLED_ROWS / len(rows)), 100)
        chosen = rng.permutation(len(rows) * repeats)[:_SHUFFLED_ROWS] % len(rows)
        rows = rows.take(chosen)
        targets = self.codec.targets.encode(rows.y)

        def loss(columns: list[np.ndarray]) -> float:
            outputs = self._predict_outputs(replace(rows.x, columns=columns))
            losses = self._row_losses(targets, outputs.astype(np.float32))
            return ops.convert_to_numpy(losses).mean(dtype=np.float64)

        columns, order = rows.x.columns, rng.permutation(len(rows))
        shuffled = [
            loss([*columns[:i], column[order], *columns[i + 1 :]])
            for i, column in enumerate(columns)
        ]
        measures = np.array([attention, np.subtract(shuffled, loss(columns))])
        table = self._by_column(measures, x, ["attention", "permutation"]).T
        return table.sort_values("attention", ascending=False, kind="stable")

    def _build_front(self, width: int) -> int:
        is_faithful = self.gate == "faithful"
        groups = np.take(self.codec.owners, self.one_hot.sources)
        self.feature_attention = FeatureAttention(
            _GATE_UNITS if is_faithful else (),
            groups=None if width == len(self.codec.columns) else groups,
            dtype=self.dtype_policy,
            name="feature_attention",
        )
        self.feature_attention.build((None, width))
        if is_faithful:
            self.lesson = SwapLesson(self.codec.owners, name="lesson")
        return super()._build_front(width)

    def _outputs(self, slots: Any, training: bool) -> Any:
        if self.gate == "plain":
            features = self.one_hot(slots)
            gated = self.feature_attention(features)
            return self._run_network(features, gated, training)
        outputs, logits = self._faithful_pass(slots, training)
        if training:
            self.lesson.teach(
                slots,
                logits,
                lambda other: self._as_answers(self._faithful_pass(other, False)[0]),
            )
        return outputs

    def _faithful_pass(self, slots: Any, training: bool) -> tuple[Any, Any]:
        features = self.one_hot(slots)
        logits = self.feature_attention.scorer(features)
        weights = ops.cast(ops.stop_gradient(softmax(logits)), features.dtype)
        # A column is doubled at the most and is never shut: the network would not learn
        # to use one that was shut too early, and the gate would never reopen it.
        gains = 1 + weights / (weights + 1 / len(self.codec.columns))
        gated = self.feature_attention.weigh(features, gains)
        return self._run_network(features, gated, training), logits

    def _serve(self, x: Inputs) -> dict[str, Any]:
        return super()._serve(x) | {"attention": ops.cast(self._attend(x), "float32")}

    def _attend(self, inputs: Inputs) -> Any:
        features = self.one_hot(inputs["features"])
        return self.feature_attention(features, return_attention_scores=True)[1]

    def _initialize(self, rows: Rows) -> None:
        super()._initialize(rows)
        if self.gate == "faithful":
            self.lesson.choose_stand_ins(self._sample(rows)[0])

    def _by_column(self, values: np.ndarray, x: Any, index: Any) -> pd.DataFrame:
        """Lays out values for the training data's columns under those of `x`."""
        names, count = self.codec.names, len(self.codec.columns)
        if not isinstance(x, pd.DataFrame):
            return pd.DataFrame(values, index, names)
        laid_out = np.zeros((len(values), x.shape[1]))
        laid_out[:, Table.of(x, "x").positions(names, count, "x")] = values
        return pd.DataFrame(laid_out, index, x.columns)

"""The lesson that makes a `FeatureAttention` report what its model depends on."""

from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from kerakit.arguments import resolve_seed
from kerakit.tensors import gradient_only

_STAND_INS = 64
# Each stands for a slice of its column. The slices narrow towards the ends, where a
# rare value, such as a flag on one row in a thousand, may matter most.
_EDGES = (1 - np.cos(np.linspace(0, np.pi, _STAND_INS + 1))) / 2
_WEIGHTS = (np.diff(_EDGES) * _STAND_INS).astype(np.float32)


class SwapLesson(keras.layers.Layer):
    """Teaches a gate each column's share of the changes in a model's answer.

    In each row one random column is given a stand-in value, and the gate's
    log-weight for that column is raised in proportion to the squared change in the
    answer. That loss is least when the weights are proportional to the expected
    squared changes. As it is the gate's only loss, the gate gains nothing by
    signalling the answer.

    Args:
        owners: The column that each slot of the inputs belongs to.
    """

    def __init__(self, owners: Sequence[int], **kwargs: Any) -> None:
        super().__init__(**kwargs | {"dtype": "float32"})
        self._owners = np.array(owners, np.int32)
        self._column_count = max(owners) + 1
        self.seed_generator = keras.random.SeedGenerator(resolve_seed(None))
        self.stand_ins = self.add_weight(
            (_STAND_INS, len(owners)), "zeros", trainable=False, name="stand_ins"
        )
        self.built = True

    def choose_stand_ins(self, slots: np.ndarray) -> None:
        """Keeps quantiles of each column of some rows."""
        ranks = ((_EDGES[:-1] + _EDGES[1:]) / 2 * len(slots)).astype(int)
        columns = np.split(slots, np.flatnonzero(np.diff(self._owners)) + 1, axis=1)
        quantiles = [column[np.lexsort(column.T[::-1])[ranks]] for column in columns]
        self.stand_ins.assign(np.hstack(quantiles))

    def teach(self, slots: Any, logits: Any, answer: Callable[[Any], Any]) -> None:
        """Adds the gate's loss, as a term whose value is 0.

        Args:
            slots: The model's inputs, (rows, slots).
            logits: The gate's weights before their softmax, (rows, columns).
            answer: Returns the model's answers to such inputs, (rows, outputs).
        """
        choices = self._column_count * _STAND_INS
        draws = keras.random.randint(
            ops.shape(slots)[:1], 0, choices, seed=self.seed_generator
        )
        columns, ranks = (draws // _STAND_INS)[:, None], draws % _STAND_INS
        stand_ins = ops.take(self.stand_ins, ranks, axis=0)
        swapped = ops.where(ops.equal(columns, self._owners), stand_ins, slots)
        both = ops.stop_gradient(answer(ops.concatenate([slots, swapped])))
        changes = ops.subtract(*ops.split(ops.cast(both, "float32"), 2))
        picked = ops.equal(columns, ops.arange(self._column_count))
        log_weights = ops.log_softmax(ops.cast(logits, "float32"))
        surprises = -ops.sum(ops.where(picked, log_weights, 0.0), axis=1)
        stakes = ops.sum(ops.square(changes), axis=1) * ops.take(_WEIGHTS, ranks)
        loss = ops.mean(stakes * surprises)
        self.add_loss(gradient_only(loss * self._column_count))

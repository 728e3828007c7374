"""An embedding that also learns what to make of a token that it has never seen."""

from typing import Any

import keras
import numpy as np
from keras import ops

from kerakit.data.vocabulary import UNKNOWN
from kerakit.layers.dropout import seeded_dropout


class TokenEmbedding(keras.layers.Layer):
    """In training, rare tokens sometimes stand in for the unknown one.

    That is the word dropout of Kiperwasser and Goldberg (2016).
    """

    def __init__(
        self, vocabulary_size: int, units: int, dropout: float, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.units = units
        self.table = keras.layers.Embedding(
            vocabulary_size,
            units,
            keras.initializers.RandomNormal(stddev=0.5),
            dtype=self.dtype_policy,
        )
        self.dropout = seeded_dropout(dropout, self.dtype_policy)
        self.seeds = keras.random.SeedGenerator()

    def build(self, ids_shape: Any = None) -> None:
        self.table.build()
        self.hiding_rates = self.add_weight(
            (self.table.input_dim,), "zeros", trainable=False, name="hiding_rates"
        )

    def call(self, ids: Any, training: bool = False) -> Any:
        ids = ops.cast(ids, "int32")
        embedded = self.table(self.hide(ids) if training else ids)
        return self.dropout(embedded, training=training)

    def hide(self, ids: Any) -> Any:
        """Returns the ids with some of the rare ones made unknown."""
        draws = keras.random.uniform(ops.shape(ids), seed=self.seeds)
        rates = ops.cast(ops.take(self.hiding_rates, ids), draws.dtype)
        return ops.where(draws < rates, UNKNOWN, ids)

    def set_counts(self, counts: np.ndarray, strength: float = 0.25) -> None:
        """Sets how often each id is hidden, from its count in the training rows."""
        self.hiding_rates.assign(np.where(counts, strength / (strength + counts), 0))


def share_unknown(head: keras.layers.Dense, first_new: int) -> None:
    """Shares the unknown token's probability with new ids that copy its weights."""
    bias = head.bias.numpy().copy()
    bias[[UNKNOWN, *range(first_new, len(bias))]] -= np.log1p(len(bias) - first_new)
    head.bias.assign(bias)

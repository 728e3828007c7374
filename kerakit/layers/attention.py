"""Softmax attention over an encoder's outputs."""

from typing import Any

import keras
from keras import ops


@keras.saving.register_keras_serializable(package="kerakit")
class MultiplicativeAttention(keras.layers.Layer):
    """Averages a memory, weighting each step by its product with a learned query.

    Call arguments:
        query: (batch, queries, features): one for each decoder step or hypothesis.
        memory: (batch, steps, memory features).
        memory_mask: (batch, steps), false on padding, which gets no weight.

    Returns:
        The averages, (batch, queries, memory features), and the weights, (batch,
        queries, steps).

    Example:

    >>> query, memory = keras.ops.ones((4, 2, 3)), keras.ops.ones((4, 5, 8))
    >>> averages, weights = MultiplicativeAttention()(query, memory)
    >>> tuple(averages.shape), tuple(weights.shape)
    ((4, 2, 8), (4, 2, 5))
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.supports_masking = True

    def build(self, query_shape: Any, memory_shape: Any) -> None:
        self.kernel = self.add_weight(
            (query_shape[-1], memory_shape[-1]), name="kernel"
        )

    def call(self, query: Any, memory: Any, memory_mask: Any = None) -> Any:
        scores = ops.einsum("bqf,bsf->bqs", ops.matmul(query, self.kernel), memory)
        if memory_mask is not None:
            # Finite, even in float16, so that an empty memory gives no NaN.
            scores = ops.where(memory_mask[:, None], scores, -3e4)
        weights = ops.softmax(scores)
        return ops.matmul(weights, memory), weights

    def compute_mask(self, query: Any, query_mask: Any = None) -> Any:
        return query_mask, query_mask

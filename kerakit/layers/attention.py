"""Softmax attention over an encoder's outputs."""

from abc import ABC, abstractmethod
from typing import Any

import keras
from keras import ops

from kerakit.arguments import check_integer
from kerakit.tensors import softmax


class Attention(keras.layers.Layer, ABC):
    """Averages a memory, weighting each of its steps by how well it suits a query."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.supports_masking = True

    def call(
        self, query: Any, memory: Any, memory_mask: Any = None, keys: Any = None
    ) -> Any:
        scores = self._scores(query, self.keys(memory) if keys is None else keys)
        if memory_mask is not None:
            # Finite, even in float16, so that an empty memory gives no NaN.
            scores = ops.where(memory_mask[:, None], scores, -3e4)
        weights = softmax(scores)
        return ops.matmul(weights, memory), weights

    def compute_mask(self, query: Any, query_mask: Any = None) -> Any:
        return query_mask, query_mask

    @abstractmethod
    def keys(self, memory: Any) -> Any:
        """Does the work that needs no query, which a search need do only once."""

    @abstractmethod
    def _scores(self, query: Any, keys: Any) -> Any:
        """Returns (batch, queries, steps)."""


@keras.saving.register_keras_serializable(package="kerakit")
class MultiplicativeAttention(Attention):
    """Luong's attention: a step's score is `query @ kernel @ step`.

    Call arguments:
        query: (batch, queries, features): one for each decoder step or hypothesis.
        memory: (batch, steps, memory features).
        memory_mask: (batch, steps), false on padding, which gets no weight.
        keys: `layer.keys(memory)`, if you have it already.

    Returns:
        The averages, (batch, queries, memory features), and the weights, (batch,
        queries, steps).

    Example:

    >>> query, memory = keras.ops.ones((4, 2, 3)), keras.ops.ones((4, 5, 8))
    >>> averages, weights = MultiplicativeAttention()(query, memory)
    >>> tuple(averages.shape), tuple(weights.shape)
    ((4, 2, 8), (4, 2, 5))
    """

    def build(self, query_shape: Any, memory_shape: Any) -> None:
        self.kernel = self.add_weight(
            (query_shape[-1], memory_shape[-1]), name="kernel"
        )

    def keys(self, memory: Any) -> Any:
        return ops.matmul(memory, ops.transpose(ops.cast(self.kernel, memory.dtype)))

    def _scores(self, query: Any, keys: Any) -> Any:
        return ops.einsum("bqf,bsf->bqs", query, keys)


@keras.saving.register_keras_serializable(package="kerakit")
class AdditiveAttention(Attention):
    """Bahdanau's attention: a small network scores each pair of query and step.

    It is called as `MultiplicativeAttention` is, and needs `units` times the memory.

    Args:
        units: The width of the network's hidden layer.

    Example:

    >>> query, memory = keras.ops.ones((4, 2, 3)), keras.ops.ones((4, 5, 8))
    >>> averages, weights = AdditiveAttention(16)(query, memory)
    >>> tuple(averages.shape), tuple(weights.shape)
    ((4, 2, 8), (4, 2, 5))
    """

    def __init__(self, units: int = 64, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = check_integer("units", units)
        policy = self.dtype_policy
        self.query_projection = keras.layers.Dense(units, use_bias=False, dtype=policy)
        self.key_projection = keras.layers.Dense(units, dtype=policy)

    def build(self, query_shape: Any, memory_shape: Any) -> None:
        self.query_projection.build(query_shape)
        self.key_projection.build(memory_shape)
        self.scale = self.add_weight((self.units,), name="scale")

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"units": self.units}

    def keys(self, memory: Any) -> Any:
        return self.key_projection(memory)

    def _scores(self, query: Any, keys: Any) -> Any:
        hidden = ops.tanh(self.query_projection(query)[:, :, None] + keys[:, None])
        return ops.sum(hidden * self.scale, axis=-1)


ATTENTION_LAYERS = {
    "multiplicative": MultiplicativeAttention,
    "additive": AdditiveAttention,
}

"""The network of `Seq2Seq`."""

from typing import Any

import keras
from keras import ops

from kerakit.data.vocabulary import BOUNDARY, UNKNOWN
from kerakit.layers.dropout import seeded_dropout
from kerakit.layers.recurrent_decoder import RecurrentDecoder
from kerakit.layers.recurrent_encoder import RecurrentEncoder
from kerakit.layers.token_embedding import TokenEmbedding
from kerakit.tensors import scan


class Seq2SeqNetwork(keras.layers.Layer):
    """An encoder and a decoder. Calling it is teacher forcing; `start` is search."""

    def __init__(
        self,
        source_size: int,
        target_size: int,
        units: int,
        layer_counts: tuple[int, int],
        embedding_units: int,
        cell: str,
        attention: str | None,
        bidirectional: bool,
        dropout: float,
        samples_inputs: bool,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        policy = self.dtype_policy
        self.attends = attention is not None
        self.source_embedding, self.target_embedding = (
            TokenEmbedding(size, embedding_units, dropout, dtype=policy)
            for size in (source_size, target_size)
        )
        self.encoder = RecurrentEncoder(
            units, layer_counts[0], bidirectional, dropout, cell, dtype=policy
        )
        self.decoder = RecurrentDecoder(
            units,
            layer_counts[1],
            cell,
            attention or "multiplicative",
            dropout,
            dtype=policy,
        )
        self.dropout = seeded_dropout(dropout, policy)
        self.head = keras.layers.Dense(target_size, dtype="float32")
        self.seeds = keras.random.SeedGenerator() if samples_inputs else None

    def build(self, source_shape: Any = None) -> None:
        embedded = (None, None, self.source_embedding.units)
        hidden = (None, None, self.decoder.units)
        self.source_embedding.build()
        self.target_embedding.build()
        self.encoder.build(embedded)
        self.decoder.build(embedded, hidden if self.attends else None)
        self.head.build(hidden)
        #: In training, the chance that the decoder reads a draw of its own.
        self.sampling_rate = self.add_weight(
            (), "zeros", trainable=False, autocast=False, name="sampling_rate"
        )

    def call(self, source: Any, previous: Any, training: bool = False) -> Any:
        """Returns the logits, and the attention weights if there are any."""
        state, memory = self._encode(source, training)
        if training and self.seeds is not None:
            previous = self._with_own_draws(previous, state, memory)
        outputs, weights = self.decoder(
            self.target_embedding(previous, training=training),
            initial_state=state,
            return_attention_scores=True,
            training=training,
            **memory,
        )
        return self.head(self.dropout(outputs, training=training)), weights

    def start(self, source: Any, width: int) -> tuple[Any, Any]:
        """Returns a search's step function, and its first state."""
        return self._start(*self._encode(source), width)

    def _encode(self, source: Any, training: bool = False) -> tuple[Any, Any]:
        mask = source != BOUNDARY
        embedded = self.source_embedding(source, training=training)
        outputs, states = self.encoder(embedded, mask=mask, training=training)
        # The stacks are matched from the top. Any lower decoder layers start from 0.
        zeros = keras.tree.map_structure(ops.zeros_like, states[0])
        count = self.decoder.num_layers
        state = ((zeros,) * count + states)[-count:]
        return state, {"memory": outputs, "memory_mask": mask} if self.attends else {}

    def _start(self, state: Any, memory: Any, width: int) -> tuple[Any, Any]:
        if self.attends:
            memory = memory | {"keys": self.decoder.attention.keys(memory["memory"])}

        def step(previous: Any, state: Any) -> tuple[Any, Any, Any]:
            embedded = self.target_embedding(previous, training=False)
            outputs, state = self.decoder.step(embedded, state, **memory)
            logits = self.head(outputs)
            allowed = ops.arange(logits.shape[-1]) != UNKNOWN
            return logits, ops.broadcast_to(allowed, ops.shape(logits)), state

        return step, self.decoder.start(None, width, state)

    def _with_own_draws(self, previous: Any, state: Any, memory: Any) -> Any:
        """Scheduled sampling (Bengio et al., 2015), done before the pass that learns.

        No gradient passes through a draw, so the result is the same as in one pass.
        """
        state = keras.tree.map_structure(ops.stop_gradient, state)
        if self.attends:
            memory = memory | {"memory": ops.stop_gradient(memory["memory"])}
        step, state = self._start(state, memory, width=1)
        given = ops.transpose(ops.cast(previous, "int32"))[..., None]
        coins, draws = ops.unstack(
            keras.random.uniform((2, *ops.shape(given)), seed=self.seeds), 2
        )

        def choose_next(carried: Any, inputs: Any) -> Any:
            following, coin, draw = inputs
            logits, _, state = step(*carried)
            # It draws among the real tokens: the row goes on whatever it thinks.
            totals = ops.cumsum(ops.softmax(logits[..., UNKNOWN + 1 :]), axis=-1)
            passed = ops.cast(totals[..., :-1] < draw[..., None], "int32")
            drawn = UNKNOWN + 1 + ops.sum(passed, axis=-1)
            carried = ops.where(coin < self.sampling_rate, drawn, following), state
            return carried, carried

        inputs = ops.roll(given, -1, axis=0), coins, draws
        _, (chosen, _) = scan(choose_next, (given[0], state), inputs)
        return ops.transpose(ops.concatenate([given[:1], chosen[:-1]])[..., 0])

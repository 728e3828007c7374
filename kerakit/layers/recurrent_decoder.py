"""A stacked recurrent decoder with a training mode and an inference mode."""

from typing import Any

import keras
from keras import ops

from kerakit.arguments import check_choice, check_integer
from kerakit.layers.attention import ATTENTION_LAYERS
from kerakit.layers.dropout import seeded_dropout
from kerakit.layers.recurrent import RECURRENT_LAYERS


@keras.saving.register_keras_serializable(package="kerakit")
class RecurrentDecoder(keras.layers.Layer):
    """Stacked LSTM or GRU layers that attend to a memory, if they are given one.

    Calling the layer runs whole teacher-forced sequences. `step` advances a
    search's hypotheses by one token, with the same weights and the same results.

    Args:
        units: The size of each layer's output and state.
        num_layers: The height of the stack.
        cell: `"lstm"` or `"gru"`.
        attention: `"multiplicative"` or `"additive"`: how to read a memory.
        dropout: The dropout rate on each layer's outputs, in training.

    Call arguments:
        inputs: (batch, steps, features): the embedded previous tokens, with
            anything else that the decoder is to read. Pad on the right.
        initial_state: A state for each layer, as a `RecurrentEncoder` returns them;
            zeros by default.
        memory: (batch, source steps, features) to attend to. Give it on every
            call or on none.
        memory_mask: (batch, source steps), false on padding.
        return_attention_scores: Whether also to return the weight of each source
            step, (batch, steps, source steps).

    Returns:
        (batch, steps, units), ready for a `Dense` layer that gives the logits.

    Example:

    >>> decoder = RecurrentDecoder(8)
    >>> tuple(decoder(keras.ops.ones((4, 6, 3))).shape)
    (4, 6, 8)
    >>> state = decoder.start(batch_size=4, width=5)
    >>> outputs, state = decoder.step(keras.ops.ones((4, 5, 3)), state)
    """

    def __init__(
        self,
        units: int,
        num_layers: int = 1,
        cell: str = "lstm",
        attention: str = "multiplicative",
        dropout: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.supports_masking = True
        self.units = check_integer("units", units)
        self.num_layers = check_integer("num_layers", num_layers)
        self.cell = check_choice("cell", cell, RECURRENT_LAYERS)
        self.attention_kind = check_choice("attention", attention, ATTENTION_LAYERS)
        self.dropout = seeded_dropout(dropout, self.dtype_policy)
        self.stack = [
            RECURRENT_LAYERS[cell](units, dtype=self.dtype_policy)
            for _ in range(num_layers)
        ]

    def build(self, inputs_shape: Any, memory_shape: Any = None) -> None:
        shape = inputs_shape
        for layer in self.stack:
            layer.build(shape)
            shape = (*shape[:-1], self.units)
        self.attends = memory_shape is not None
        if self.attends:
            policy = self.dtype_policy
            self.attention = ATTENTION_LAYERS[self.attention_kind](dtype=policy)
            self.attention.build(shape, memory_shape)
            self.merge = keras.layers.Dense(self.units, "tanh", dtype=policy)
            self.merge.build((*shape[:-1], self.units + memory_shape[-1]))

    def call(
        self,
        inputs: Any,
        initial_state: Any = None,
        memory: Any = None,
        memory_mask: Any = None,
        return_attention_scores: bool = False,
        training: bool = False,
    ) -> Any:
        states = initial_state or [None] * self.num_layers
        for layer, state in zip(self.stack, states, strict=True):
            inputs = self.dropout(layer(inputs, state)[0], training=training)
        outputs, weights = self._attend(inputs, memory, memory_mask)
        return (outputs, weights) if return_attention_scores else outputs

    def read(self, inputs: Any, mask: Any = None) -> Any:
        """Returns the state after a prompt, which can be an `initial_state`."""
        states = []
        for layer in self.stack:
            inputs, state = layer(inputs, mask=mask)
            states.append(state)
        return tuple(states)

    def start(self, batch_size: Any, width: int, initial_state: Any = None) -> Any:
        """Returns the state for `step`, with `width` hypotheses for each row."""
        if initial_state is None:
            initial_state = tuple(layer.zero_state(batch_size) for layer in self.stack)
        return keras.tree.map_structure(
            lambda tensor: ops.tile(tensor[:, None], (1, width, 1)), initial_state
        )

    def step(
        self,
        inputs: Any,
        state: Any,
        memory: Any = None,
        memory_mask: Any = None,
        keys: Any = None,
    ) -> tuple[Any, Any]:
        """Takes (batch, width, features); returns the outputs and the new state.

        A row's hypotheses share its `memory`, which is not repeated. Pass
        `keys=decoder.attention.keys(memory)` to spare each step that work.
        """
        new_states = []
        for layer, layer_state in zip(self.stack, state, strict=True):
            inputs, layer_state = layer.step(inputs, layer_state)
            new_states.append(layer_state)
        return self._attend(inputs, memory, memory_mask, keys)[0], tuple(new_states)

    def compute_output_spec(
        self,
        inputs: Any,
        initial_state: Any = None,
        memory: Any = None,
        memory_mask: Any = None,
        return_attention_scores: bool = False,
        training: bool = False,
    ) -> Any:
        def with_width(width: int | None) -> keras.KerasTensor:
            return keras.KerasTensor((*inputs.shape[:-1], width), self.compute_dtype)

        if return_attention_scores:
            return with_width(self.units), with_width(memory.shape[1])
        return with_width(self.units)

    def compute_output_shape(self, inputs_shape: Any) -> Any:
        return (*inputs_shape[:-1], self.units)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "units": self.units,
            "num_layers": self.num_layers,
            "cell": self.cell,
            "attention": self.attention_kind,
            "dropout": self.dropout.rate,
        }

    def _attend(
        self, outputs: Any, memory: Any, memory_mask: Any, keys: Any = None
    ) -> tuple[Any, Any]:
        if self.attends != (memory is not None):
            raise ValueError(
                "A decoder must be given `memory` on every call or on none. Received: "
                + ("no memory" if self.attends else "a memory")
                + ", unlike on its first call"
            )
        if not self.attends:
            return outputs, None
        context, weights = self.attention(
            outputs, memory, memory_mask=memory_mask, keys=keys
        )
        return self.merge(ops.concatenate([outputs, context], axis=-1)), weights

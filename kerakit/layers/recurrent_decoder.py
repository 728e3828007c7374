"""A stacked LSTM decoder with a training mode and an inference mode."""

from typing import Any

import keras
from keras import ops

from kerakit.arguments import check_integer
from kerakit.layers.attention import MultiplicativeAttention
from kerakit.layers.lstm import LSTM


@keras.saving.register_keras_serializable(package="kerakit")
class RecurrentDecoder(keras.layers.Layer):
    """Stacked LSTM layers that attend to a memory, if they are given one.

    Calling the layer runs whole teacher-forced sequences. `step` advances a
    search's hypotheses by one token, with the same weights and the same results.

    Args:
        units: The size of each layer's output and state.
        num_layers: The height of the stack.

    Call arguments:
        inputs: (batch, steps, features): the embedded previous tokens, with
            anything else that the decoder is to read. Pad on the right.
        initial_state: A pair of (batch, units) for each layer; zeros by default.
        memory: (batch, source steps, features) to attend to. Give it on every
            call or on none.
        memory_mask: (batch, source steps), false on padding.

    Returns:
        (batch, steps, units), ready for a `Dense` layer that gives the logits.

    Example:

    >>> decoder = RecurrentDecoder(8)
    >>> tuple(decoder(keras.ops.ones((4, 6, 3))).shape)
    (4, 6, 8)
    >>> state = decoder.start(batch_size=4, width=5)
    >>> outputs, state = decoder.step(keras.ops.ones((4, 5, 3)), state)
    """

    def __init__(self, units: int, num_layers: int = 1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.supports_masking = True
        self.units = check_integer("units", units)
        self.num_layers = check_integer("num_layers", num_layers)
        self.stack = [LSTM(units, dtype=self.dtype_policy) for _ in range(num_layers)]

    def build(self, inputs_shape: Any, memory_shape: Any = None) -> None:
        shape = inputs_shape
        for lstm in self.stack:
            lstm.build(shape)
            shape = (*shape[:-1], self.units)
        self.attends = memory_shape is not None
        if self.attends:
            self.attention = MultiplicativeAttention(dtype=self.dtype_policy)
            self.attention.build(shape, memory_shape)
            self.merge = keras.layers.Dense(self.units, "tanh", dtype=self.dtype_policy)
            self.merge.build((*shape[:-1], self.units + memory_shape[-1]))

    def call(
        self,
        inputs: Any,
        initial_state: Any = None,
        memory: Any = None,
        memory_mask: Any = None,
    ) -> Any:
        states = initial_state or [None] * self.num_layers
        for lstm, state in zip(self.stack, states, strict=True):
            inputs, _ = lstm(inputs, state)
        return self._attend(inputs, memory, memory_mask)

    def start(self, batch_size: Any, width: int, initial_state: Any = None) -> Any:
        """Returns the state for `step`, with `width` hypotheses for each row."""
        if initial_state is None:
            zeros = ops.zeros((batch_size, self.units), self.compute_dtype)
            initial_state = ((zeros, zeros),) * self.num_layers
        return keras.tree.map_structure(
            lambda tensor: ops.tile(tensor[:, None], (1, width, 1)), initial_state
        )

    def step(
        self, inputs: Any, state: Any, memory: Any = None, memory_mask: Any = None
    ) -> tuple[Any, Any]:
        """Takes (batch, width, features); returns the outputs and the new state.

        A row's hypotheses share its `memory`, which is not repeated.
        """
        new_states = []
        for lstm, layer_state in zip(self.stack, state, strict=True):
            inputs, layer_state = lstm.step(inputs, layer_state)
            new_states.append(layer_state)
        return self._attend(inputs, memory, memory_mask), tuple(new_states)

    def compute_output_shape(self, inputs_shape: Any) -> Any:
        return (*inputs_shape[:-1], self.units)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "units": self.units,
            "num_layers": self.num_layers,
        }

    def _attend(self, outputs: Any, memory: Any, memory_mask: Any) -> Any:
        if self.attends != (memory is not None):
            raise ValueError(
                "A decoder must be given `memory` on every call or on none. Received: "
                + ("no memory" if self.attends else "a memory")
                + ", unlike on its first call"
            )
        if not self.attends:
            return outputs
        context, _ = self.attention(outputs, memory, memory_mask=memory_mask)
        return self.merge(ops.concatenate([outputs, context], axis=-1))

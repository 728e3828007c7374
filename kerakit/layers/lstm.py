"""The LSTM that the recurrent encoder and decoder are stacked from."""

from typing import Any

import keras
from keras import ops

#: The output and the memory of one LSTM layer.
State = tuple[Any, Any]


class _Recurrence(keras.layers.Layer):
    """The part of an LSTM step that depends on the step before."""

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = self.output_size = units
        self.state_size = [units, units]

    def build(self, input_shape: Any) -> None:
        self.kernel = self.add_weight(
            (self.units, 4 * self.units), "orthogonal", name="kernel"
        )

    def call(self, projected: Any, states: Any) -> Any:
        output, memory = states
        gates = projected + ops.matmul(output, self.kernel)
        write, keep, content, show = ops.split(gates, 4, axis=-1)
        # The offset makes a new layer start out remembering.
        memory = ops.sigmoid(keep + 1) * memory + ops.sigmoid(write) * ops.tanh(content)
        output = ops.sigmoid(show) * ops.tanh(memory)
        return output, [output, memory]


class LSTM(keras.layers.Layer):
    """An LSTM that projects all its inputs in one product, before its loop.

    That trains about twice as fast as `keras.layers.LSTM` on a CPU. Outputs are
    in the order of the inputs in either direction, and 0 on masked steps.
    """

    def __init__(self, units: int, go_backwards: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.supports_masking = True
        self.projection = keras.layers.Dense(4 * units, dtype=self.dtype_policy)
        self.loop = keras.layers.RNN(
            _Recurrence(units, dtype=self.dtype_policy),
            return_sequences=True,
            return_state=True,
            go_backwards=go_backwards,
            zero_output_for_mask=True,
            dtype=self.dtype_policy,
        )
        self.loop.supports_masking = True  # It uses a mask, yet would warn of one.

    def build(self, inputs_shape: Any) -> None:
        self.projection.build(inputs_shape)
        self.loop.build(self.projection.compute_output_shape(inputs_shape))

    def call(self, inputs: Any, state: Any = None, mask: Any = None) -> Any:
        """Runs (batch, steps, features); returns the outputs and the last state."""
        outputs, *state = self.loop(self.projection(inputs), state, mask=mask)
        if self.loop.go_backwards:
            outputs = ops.flip(outputs, axis=1)
        return outputs, tuple(state)

    def step(self, inputs: Any, state: State) -> tuple[Any, State]:
        """Takes one step. All tensors may have any leading axes."""
        output, new_state = self.loop.cell(self.projection(inputs), state)
        return output, tuple(new_state)

"""The recurrent layers that the encoder and the decoder are stacked from."""

from typing import Any, ClassVar

import keras
from keras import ops

from kerakit.layers.cells import Cell, GRUCell, LSTMCell, State
from kerakit.tensors import scan


class _Loop(keras.layers.Layer):
    """Runs a cell along the first axis, with a gradient that is written out.

    Automatic differentiation would add to the kernel's gradient at every step.
    Here it is one product after the loop, which trains up to twice as fast.
    """

    def __init__(self, cell: Cell, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.cell = cell

    def build(self, projected_shape: Any = None) -> None:
        self.cell.build()

    def run(self, projected: Any, is_real: Any, state: State) -> tuple[Any, State]:
        """Returns every output and the last state. Padding repeats the state."""
        kernel = ops.cast(ops.convert_to_tensor(self.cell.kernel), projected.dtype)
        run = ops.custom_gradient(self._run_with_gradient)
        results = run(projected, kernel, is_real, *state)
        steps = ops.shape(projected)[0]
        last = tuple(results[steps - 1 + part] for part in range(len(state)))
        return results[:steps], last

    def _run_with_gradient(
        self, projected: Any, kernel: Any, is_real: Any, *first: Any
    ) -> Any:
        # On TensorFlow, what a scan stacks must be the same as what it carries.
        def forward(carried: Any, step: Any) -> Any:
            old, (projected, is_real) = carried[1], step
            sums, new = self.cell.forward(projected, ops.matmul(old[0], kernel), old)
            carried = sums, _choose(is_real, new, old)
            return carried, carried

        no_sums = ops.tile(ops.zeros_like(first[0]), (1, 4))
        (_, last), (sums, states) = scan(
            forward, (no_sums, first), (projected, is_real)
        )

        def gradient(*arguments: Any, upstream: Any = None) -> Any:
            upstream = arguments[0] if upstream is None else upstream
            steps, (units, width) = ops.shape(projected)[0], kernel.shape
            transposed = ops.transpose(kernel)
            olds = tuple(
                ops.concatenate([start[None], later[:-1]])
                for start, later in zip(first, states, strict=True)
            )

            def backward(carried: Any, step: Any) -> Any:
                d_output, is_real, sums, old, new = step
                d_new = (carried[1][0] + d_output, *carried[1][1:])
                d_sums, d_old = self.cell.backward(sums, old, new, d_new)
                d_sums = d_sums * is_real
                recurrent = ops.matmul(d_sums[:, -width:], transposed)
                d_old = (d_old[0] + recurrent, *d_old[1:])
                carried = d_sums, _choose(is_real, d_old, d_new)
                return carried, carried

            d_memory = (upstream[steps + part] for part in range(len(first) - 1))
            (_, d_first), (d_sums, _) = scan(
                backward,
                (no_sums, (ops.zeros_like(first[0]), *d_memory)),
                (upstream[:steps], is_real, sums, olds, states),
                reverse=True,
            )
            d_kernel = ops.matmul(
                ops.transpose(ops.reshape(olds[0], (-1, units))),
                ops.reshape(d_sums[..., -width:], (-1, width)),
            )
            return d_sums[..., :width], d_kernel, ops.zeros_like(is_real), *d_first

        # On PyTorch a custom gradient has one output, so the last memory is appended.
        results = ops.concatenate([states[0], *(part[None] for part in last[1:])])
        return results, gradient


def _choose(is_real: Any, if_real: State, if_padding: State) -> State:
    pairs = zip(if_real, if_padding, strict=True)
    return tuple(ops.where(is_real > 0, *pair) for pair in pairs)


class Recurrent(keras.layers.Layer):
    """A recurrent layer that projects all its inputs in one product, before its loop.

    Outputs are in the order of the inputs in either direction, and 0 on masked steps.
    """

    cell_class: ClassVar[type[Cell]]

    def __init__(self, units: int, go_backwards: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.supports_masking = True
        self.go_backwards = go_backwards
        cell = self.cell_class(units, dtype=self.dtype_policy)
        self.projection = keras.layers.Dense(
            cell.gates * units, dtype=self.dtype_policy
        )
        self.loop = _Loop(cell, dtype=self.dtype_policy)

    def build(self, inputs_shape: Any) -> None:
        self.projection.build(inputs_shape)
        self.loop.build()

    def call(self, inputs: Any, state: Any = None, mask: Any = None) -> Any:
        """Runs (batch, steps, features); returns the outputs and the last state."""
        is_real = ops.ones_like(inputs[..., :1])
        if mask is not None:
            is_real = ops.cast(mask, inputs.dtype)[..., None]

        def in_order(tensor: Any) -> Any:
            return ops.flip(tensor, axis=1) if self.go_backwards else tensor

        outputs, state = self.loop.run(
            self.projection(ops.swapaxes(in_order(inputs), 0, 1)),
            ops.swapaxes(in_order(is_real), 0, 1),
            tuple(state or self.zero_state(ops.shape(inputs)[0])),
        )
        return in_order(ops.swapaxes(outputs, 0, 1)) * is_real, state

    def zero_state(self, batch_size: Any) -> State:
        """Returns the state before any input."""
        cell = self.loop.cell
        zeros = ops.zeros((batch_size, cell.units), self.compute_dtype)
        return (zeros,) * cell.state_parts

    def step(self, inputs: Any, state: State) -> tuple[Any, State]:
        """Takes one step. All tensors may have any leading axes."""
        cell = self.loop.cell
        kernel = ops.cast(ops.convert_to_tensor(cell.kernel), self.compute_dtype)
        recurrent = ops.matmul(state[0], kernel)
        _, state = cell.forward(self.projection(inputs), recurrent, state)
        return state[0], state


class LSTM(Recurrent):
    cell_class = LSTMCell


class GRU(Recurrent):
    cell_class = GRUCell


RECURRENT_LAYERS = {"lstm": LSTM, "gru": GRU}

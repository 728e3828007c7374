"""One step of an LSTM or a GRU, and the derivative of that step."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import keras
from keras import ops

#: A cell's output, and then its memory if it has one.
State = tuple[Any, ...]


class Cell(keras.layers.Layer, ABC):
    """The part of a recurrent step that depends on the step before.

    A step has two linear terms: the *projected* input, and the *recurrent* product
    of the last output and `kernel`. From them it works out four *sums*, each as
    wide as the output. The first `gates` sums hold the projected term, and the
    last `gates` hold the recurrent one.
    """

    gates: ClassVar[int]
    state_parts: ClassVar[int]

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = units

    def build(self, input_shape: Any = None) -> None:
        self.kernel = self.add_weight(
            (self.units, self.gates * self.units), "orthogonal", name="kernel"
        )

    @abstractmethod
    def forward(self, projected: Any, recurrent: Any, old: State) -> tuple[Any, State]:
        """Returns the sums and the new state."""

    @abstractmethod
    def backward(
        self, sums: Any, old: State, new: State, upstream: State
    ) -> tuple[Any, State]:
        """Turns the new state's gradient into those of the sums and the old state.

        The old output's leaves out what reaches it through the recurrent term.
        """


class LSTMCell(Cell):
    gates = 4
    state_parts = 2

    def forward(self, projected: Any, recurrent: Any, old: State) -> tuple[Any, State]:
        sums = projected + recurrent
        write, keep, content, show = self._activate(sums)
        memory = keep * old[1] + write * content
        return sums, (show * ops.tanh(memory), memory)

    def backward(
        self, sums: Any, old: State, new: State, upstream: State
    ) -> tuple[Any, State]:
        write, keep, content, show = self._activate(sums)
        shown = ops.tanh(new[1])
        d_output, d_memory = upstream
        d_memory = d_memory + d_output * show * (1 - shown * shown)
        d_sums = [
            d_memory * content * write * (1 - write),
            d_memory * old[1] * keep * (1 - keep),
            d_memory * write * (1 - content * content),
            d_output * shown * show * (1 - show),
        ]
        return ops.concatenate(d_sums, -1), (ops.zeros_like(d_output), d_memory * keep)

    @staticmethod
    def _activate(sums: Any) -> tuple[Any, ...]:
        write, keep, content, show = ops.split(sums, 4, axis=-1)
        # The offset makes a new layer start out remembering.
        return _sigmoid(write), _sigmoid(keep + 1), ops.tanh(content), _sigmoid(show)


class GRUCell(Cell):
    gates = 3
    state_parts = 1

    def forward(self, projected: Any, recurrent: Any, old: State) -> tuple[Any, State]:
        content, keep, reset = ops.split(projected, 3, axis=-1)
        more_keep, more_reset, recalled = ops.split(recurrent, 3, axis=-1)
        sums = [content, keep + more_keep, reset + more_reset, recalled]
        content, keep, _ = self._activate(*sums)
        return ops.concatenate(sums, -1), (keep * old[0] + (1 - keep) * content,)

    def backward(
        self, sums: Any, old: State, new: State, upstream: State
    ) -> tuple[Any, State]:
        sums = ops.split(sums, 4, axis=-1)
        content, keep, reset = self._activate(*sums)
        (d_output,) = upstream
        d_content = d_output * (1 - keep) * (1 - content * content)
        d_sums = [
            d_content,
            d_output * (old[0] - content) * keep * (1 - keep),
            d_content * sums[3] * reset * (1 - reset),
            d_content * reset,
        ]
        return ops.concatenate(d_sums, -1), (d_output * keep,)

    @staticmethod
    def _activate(content: Any, keep: Any, reset: Any, recalled: Any) -> Any:
        reset = _sigmoid(reset)
        return ops.tanh(content + reset * recalled), _sigmoid(keep), reset


def _sigmoid(values: Any) -> Any:
    return ops.tanh(values * 0.5) * 0.5 + 0.5  # XLA's tanh is quicker than its exp.

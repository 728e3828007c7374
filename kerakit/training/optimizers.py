"""The optimizers that a model makes when the user brings none."""

import math
from typing import Any

import keras
from keras import ops

# A narrower kernel has too few directions to gain by evening them out.
_NARROWEST = 8


class DefaultOptimizer(keras.optimizers.Optimizer):
    """An optimizer whose rate `fit` may decay.

    Its rate stays a plain number, so that stock callbacks can set it. A checkpoint
    made during a decay holds the rate from before it, from which `fit` restarts.
    """

    undecayed_rate: float | None = None

    def current_rate(self) -> float:
        """Returns the learning rate as a Python number."""
        return float(ops.convert_to_numpy(self.learning_rate))

    def save_own_variables(self, store: Any) -> None:
        rate = self.current_rate()
        self.learning_rate = self.undecayed_rate or rate
        try:
            super().save_own_variables(store)
        finally:
            self.learning_rate = rate


@keras.saving.register_keras_serializable(package="kerakit")
class DefaultAdam(DefaultOptimizer, keras.optimizers.Adam):
    pass


@keras.saving.register_keras_serializable(package="kerakit")
class DefaultMuon(DefaultOptimizer, keras.optimizers.Muon):
    """Muon, made quick for a CPU. It also takes an ensemble's stacked kernels."""

    def __init__(
        self, learning_rate: float, decay: float | None = None, **kwargs: Any
    ) -> None:
        defaults = {"weight_decay": decay, "adam_weight_decay": decay}
        defaults |= {"momentum": 0.9, "ns_steps": 3}
        super().__init__(learning_rate, **defaults | kwargs)

    def build(self, var_list: list[keras.Variable]) -> None:
        super().build(var_list)
        for index, variable in enumerate(var_list):
            is_stack = variable.ndim == 3 and variable.name == "kernel"
            if is_stack and min(variable.shape[1:]) >= _NARROWEST:
                self.adam_velocities[index] = None  # Muon then takes it for a matrix.

    def lr_adjust(self, x: Any) -> Any:
        return x * (self.rms_rate * math.sqrt(max(x.shape[-2:])))

    def zeropower_via_newtonschulz5(self, x: Any, steps: int) -> Any:
        """Keras's iteration, run on the small square `x @ x.T` rather than on `x`."""
        is_tall = x.shape[-2] > x.shape[-1]
        wide = ops.swapaxes(x, -1, -2) if is_tall else x
        gram = ops.matmul(wide, ops.swapaxes(wide, -1, -2))
        # A closer bound on the top singular value than Keras's, so fewer steps do.
        bound = ops.sqrt(ops.sum(gram * gram, axis=(-2, -1), keepdims=True)) + 1e-20
        gram, identity = gram / bound, ops.eye(gram.shape[-1], dtype=gram.dtype)
        total = None
        for step in range(steps):
            factor = self.muon_a * identity + self.muon_b * gram
            factor = factor + self.muon_c * ops.matmul(gram, gram)
            total = factor if total is None else ops.matmul(factor, total)
            if step < steps - 1:
                gram = ops.matmul(ops.matmul(factor, gram), factor)
        wide = ops.matmul(total / ops.sqrt(bound), wide)
        return ops.swapaxes(wide, -1, -2) if is_tall else wide

"""The optimizers that a model makes when the user brings none."""

from typing import Any, Self

import keras
from keras import ops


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
    """It takes a tagger or a language model to a loss in half of Adam's updates."""

    @classmethod
    def for_recurrent_layers(cls, learning_rate: float) -> Self:
        """Returns one with the settings that suit them."""
        return cls(
            learning_rate,
            adam_beta_2=0.98,
            adam_weight_decay=0.1,
            weight_decay=0.1,
            global_clipnorm=1.0,
            momentum=0.9,
            ns_steps=3,
        )

    def zeropower_via_newtonschulz5(self, x: Any, steps: int) -> Any:
        """Keras's iteration, run on the small square `x @ x.T` rather than on `x`."""
        is_tall = x.shape[0] > x.shape[1]
        wide = ops.transpose(x) if is_tall else x
        gram = ops.matmul(wide, ops.transpose(wide))
        # A closer bound on the top singular value than Keras's, so fewer steps do.
        bound = ops.sqrt(ops.sum(gram * gram)) + 1e-20
        gram, identity = gram / bound, ops.eye(gram.shape[0], dtype=gram.dtype)
        total = None
        for step in range(steps):
            factor = self.muon_a * identity + self.muon_b * gram
            factor = factor + self.muon_c * ops.matmul(gram, gram)
            total = factor if total is None else ops.matmul(factor, total)
            if step < steps - 1:
                gram = ops.matmul(ops.matmul(factor, gram), factor)
        wide = ops.matmul(total / ops.sqrt(bound), wide)
        return ops.transpose(wide) if is_tall else wide

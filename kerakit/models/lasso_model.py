"""The base of the table models that are one dense network under a lasso."""

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import keras
from keras import ops

from kerakit.arguments import check_number
from kerakit.layers.feed_forward import FeedForward
from kerakit.layers.lasso import Lasso
from kerakit.models.base import Plan
from kerakit.models.table_model import TableModel
from kerakit.tensors import gradient_only


class Restraint(NamedTuple):
    """How a kind of model is kept from fitting noise, at a `sparsity` of 1."""

    strength: float = 1.0  #: Multiplies the lasso.
    warm_up: int = 1  #: The updates over which the lasso first rises to that.
    noise: float = 0.0  #: In the hidden layers, if a nat is worth 1 of the loss.


class LassoModel(TableModel):
    """A table model whose penalty follows the amount of data and its noise.

    Args:
        hidden_units: The size of each hidden layer.
        activation: The activation of the hidden layers.
        sparsity: Multiplies the lasso. At 0 the network is a plain stack, with
            no penalty, noise or linear shortcut.
        seed: Makes training repeatable.
    """

    _restraint: ClassVar[Restraint] = Restraint()

    def __init__(
        self,
        hidden_units: Sequence[int],
        activation: Any,
        sparsity: float,
        seed: int | None,
        **kwargs: Any,
    ) -> None:
        super().__init__(hidden_units, activation, seed, **kwargs)
        self.sparsity = check_number("sparsity", sparsity)

    def compute_loss(
        self,
        x: Any = None,
        y: Any = None,
        y_pred: Any = None,
        sample_weight: Any = None,
        training: bool = True,
    ) -> Any:
        loss = super().compute_loss(x, y, y_pred, sample_weight, training)
        if not training or not self.sparsity:
            return loss
        # The penalty is in the units of the default loss. A user's loss or weights
        # change those units, which must not change how much it counts.
        rate = self._loss_per_row_loss(x, y, y_pred, sample_weight)
        penalty = self.lasso.penalty(self.network) * ops.stop_gradient(rate)
        return loss + gradient_only(penalty)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"sparsity": self.sparsity}

    def _build_network(self, width: int) -> None:
        strength, warm_up, noise = self._restraint
        self.network = FeedForward(
            self._output_units(),
            self.hidden_units,
            self.activation,
            shortcut=bool(self.sparsity and self.hidden_units),
            noise=noise if self.sparsity else 0.0,
            dtype=self.dtype_policy,
            name="network",
        )
        for layer in filter(None, (self.network.stack[-1], self.network.bypass)):
            # Mixed precision would round each prediction to two or three digits.
            layer.dtype_policy = self.variable_dtype
        self.network.build((None, width))
        if self.sparsity:
            self.lasso = Lasso(self.sparsity * strength, warm_up, name="lasso")

    def _outputs(self, slots: Any, training: bool) -> Any:
        features = self.one_hot(slots)
        return self._run_network(features, features, training)

    def _run_network(self, features: Any, gated: Any, training: bool) -> Any:
        """Returns the outputs, given the features before and after any gate."""
        inputs = self._network_inputs(features, gated)
        if training and self.network.noise:
            scale = ops.sqrt(self.lasso.loss_per_nat)
            return self._finish(self.network(inputs, training=True, noise_scale=scale))
        return self._finish(self.network(inputs, training=False))

    def _needs_loss_per_nat(self) -> bool:
        return bool(self.sparsity)

    def _set_loss_per_nat(self, value: float) -> None:
        self.lasso.loss_per_nat.assign(value)

    def _prepare(self, plan: Plan) -> list[keras.callbacks.Callback]:
        if self.sparsity:
            self.lasso.row_share.assign(1 / plan.row_count if plan.row_count else 0)
        return []

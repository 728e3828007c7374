"""The base of the models whose rows are a table's."""

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import keras
import numpy as np
from keras import ops

from kerakit.arguments import check_number
from kerakit.data import survey
from kerakit.data.codec import Inputs
from kerakit.data.rows import Rows
from kerakit.layers.feed_forward import FeedForward, check_hidden_units
from kerakit.layers.lasso import Lasso
from kerakit.layers.one_hot_columns import OneHotColumns
from kerakit.models.base import BaseModel
from kerakit.tensors import gradient_only
from kerakit.training.budget import Budget
from kerakit.training.chunks import Chunk
from kerakit.training.decay import DefaultAdam

_MAX_ROWS_PER_CALL = 4096
_MAX_FEATURES_PER_CALL = 2**24


class Restraint(NamedTuple):
    """How a kind of model is kept from fitting noise, at a `sparsity` of 1."""

    strength: float = 1.0  #: Multiplies the lasso.
    warm_up: int = 1  #: The updates over which the lasso first rises to that.
    noise: float = 0.0  #: In the hidden layers, if a nat is worth 1 of the loss.


class TableModel(BaseModel):
    """Encodes a table's columns, and ends in a dense network under a lasso.

    A `Regressor` or a `Classifier` says what the outputs mean.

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
        super().__init__(seed=seed, **kwargs)
        self.autocast = False  # Half precision would confuse categories' codes.
        self.hidden_units = check_hidden_units(hidden_units)
        self.activation = keras.activations.get(activation)
        self.sparsity = check_number("sparsity", sparsity)

    def build(self, input_shape: Any) -> None:
        self._check_adapted()
        self.one_hot = OneHotColumns(self.codec.slots, dtype="float32", name="one_hot")
        self.one_hot.build((None, len(self.codec.slots)))
        width = self._build_front(len(self.one_hot.sources))
        self.network = FeedForward(
            self._output_units(),
            self.hidden_units,
            self.activation,
            shortcut=bool(self.sparsity and self.hidden_units),
            noise=self._restraint.noise if self.sparsity else 0.0,
            dtype=self.dtype_policy,
            name="network",
        )
        self.network.build((None, width))
        self.lasso = None
        if self.sparsity:
            strength, warm_up, _ = self._restraint
            self.lasso = Lasso(self.sparsity * strength, warm_up, name="lasso")

    def call(self, inputs: Inputs, training: bool = False) -> Any:
        self._check_encoded(inputs)
        return self._outputs(inputs["features"], training)

    def compute_output_shape(self, input_shape: Any) -> Any:
        return input_shape["features"][0], len(self.codec.targets)

    def compute_loss(
        self,
        x: Any = None,
        y: Any = None,
        y_pred: Any = None,
        sample_weight: Any = None,
        training: bool = True,
    ) -> Any:
        loss = super().compute_loss(x, y, y_pred, sample_weight, training)
        if not training or self.lasso is None:
            return loss
        # The penalty is in the units of the default loss. A user's loss or weights
        # change those units, which must not change how much it counts.
        rate = self._loss_per_default_loss(x, y, y_pred, sample_weight)
        penalty = self.lasso.penalty(self.network) * ops.stop_gradient(rate)
        return loss + gradient_only(penalty) / self._runner.backend.replica_count()

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "hidden_units": list(self.hidden_units),
            "activation": keras.activations.serialize(self.activation),
            "sparsity": self.sparsity,
        }

    def _build_front(self, width: int) -> int:
        """Makes the layers before the network, and returns their output's width."""
        return width

    def _outputs(self, slots: Any, training: bool) -> Any:
        """Returns what `model(x)` does, given `x["features"]`."""
        features = self.one_hot(slots)
        return self._run_network(features, features, training)

    def _output_units(self) -> int:
        raise NotImplementedError

    def _run_network(self, features: Any, gated: Any, training: bool) -> Any:
        """Returns the outputs, given the features before and after any gate."""
        if not (training and self.lasso is not None and self.network.noise):
            return self.network(gated, training=False)
        scale = ops.sqrt(self.lasso.loss_per_nat)
        return self.network(gated, training=True, noise_scale=scale)

    def _as_answers(self, outputs: Any) -> Any:
        """Returns outputs on the scale where equal changes matter equally."""
        return outputs

    def _row_losses(self, y: Any, outputs: Any) -> Any:
        """Returns each row's default loss, given its encoded target."""
        raise NotImplementedError

    def _default_optimizer(self) -> DefaultAdam:
        return DefaultAdam(0.01)

    def _budget(self, rows: Rows | None) -> Budget:
        batch_size = 32 if rows is None else min(max(len(rows) // 100, 32), 512)
        return Budget(batch_size, updates=4000, max_epochs=1000)

    def _expect_rows(self, count: float | None) -> None:
        if self.lasso is not None:
            self.lasso.row_share.assign(1 / count if count else 0)

    def _loss_per_default_loss(self, x: Any, y: Any, y_pred: Any, weights: Any) -> Any:
        return ops.mean(ops.cast(1 if weights is None else weights, "float32"))

    def _sample(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """Returns the encoded `x` and `y` of a few rows that count, shuffled."""
        rows = rows.without_weightless()
        size = min(len(rows), self._max_rows(survey.WAVE_ROWS))
        chosen = np.random.default_rng(0).choice(len(rows), size, replace=False)
        x, y, *_ = self.codec.encode(rows.take(chosen), ())
        return x["features"], y

    def _max_rows(self, limit: int) -> int:
        return min(limit, _MAX_FEATURES_PER_CALL // len(self.one_hot.sources))

    def _map_table(self, name: str, function: Any, x: Any, **options: Any) -> Any:
        """Returns `function(encoded x)` for every row; `name` must identify it."""

        def run(chunk: Chunk) -> np.ndarray:
            return self._runner.call(name, function, chunk.arrays[0])

        return self._map_rows(
            run, x, max_rows=lambda _: self._max_rows(_MAX_ROWS_PER_CALL), **options
        )

    def _predict_outputs(self, x: Any, **options: Any) -> np.ndarray:
        outputs = self._map_table("predict", self, x, **options)
        return outputs.astype(np.float64).reshape(-1, len(self.codec.targets))

"""A dense network for fitting curves."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from kerakit.data.codec import Inputs
from kerakit.data.rows import Rows
from kerakit.data.table_codec import TableCodec
from kerakit.layers.feed_forward import FeedForward, check_hidden_units
from kerakit.models.base import BaseModel
from kerakit.training.budget import Budget
from kerakit.training.chunks import Chunk
from kerakit.training.decay import DefaultAdam
from kerakit.training.objectives import ignores_offsets

_MAX_ROWS_PER_CALL = 4096


@keras.saving.register_keras_serializable(package="kerakit")
class CurveRegressor(BaseModel):
    """Fits numbers to numbers, with a dense network whose output is linear.

    `x` and `y` are lists, arrays or DataFrames of finite numbers; a 1-D one is a
    single column. Both are scaled for you. The default loss is the mean squared
    error of the scaled targets; a loss or a metric that you pass to `compile`
    sees the original units.

    `model(x)` takes `model.encode(x)` and returns the scaled targets, (rows,
    outputs).

    Args:
        hidden_units: The size of each hidden layer.
        activation: The activation of the hidden layers.
        seed: Makes training repeatable.

    Example:

    >>> x = np.linspace(0, 1, 50)
    >>> curve = CurveRegressor(seed=0)
    >>> history = curve.fit(x, 100 + 10 * x**2, verbose=0)
    >>> curve.predict([0.0, 1.0]).round()
    array([100., 110.])
    """

    codec_class = TableCodec

    def __init__(
        self,
        hidden_units: Sequence[int] = (64, 64),
        activation: Any = "gelu",
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(seed=seed, **kwargs)
        self.hidden_units = check_hidden_units(hidden_units)
        self.activation = keras.activations.get(activation)

    def build(self, input_shape: Any) -> None:
        self._check_adapted()
        self.network = FeedForward(
            len(self.codec.targets),
            self.hidden_units,
            self.activation,
            dtype=self.dtype_policy,
            name="network",
        )
        self.network.build((None, len(self.codec.features)))

    def call(self, inputs: Inputs) -> Any:
        self._check_encoded(inputs)
        return self.network(inputs["features"])

    def compute_output_shape(self, input_shape: Any) -> Any:
        return input_shape["features"][0], len(self.codec.targets)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "hidden_units": list(self.hidden_units),
            "activation": keras.activations.serialize(self.activation),
        }

    def predict(
        self,
        x: Any,
        batch_size: int | None = None,
        verbose: int | str = "auto",
        steps: int | None = None,
        callbacks: Any = None,
    ) -> np.ndarray:
        """Returns float64 numbers in the units and the shape that `y` had."""

        def predict_chunk(chunk: Chunk) -> np.ndarray:
            return self._runner.call("predict", self, chunk.arrays[0])

        standardized = self._map_rows(
            predict_chunk,
            x,
            max_rows=lambda shape: _MAX_ROWS_PER_CALL,
            batch_size=batch_size,
            verbose=verbose,
            steps=steps,
            callbacks=callbacks,
        )
        return self.codec.targets.restore(standardized)

    def _default_loss(self) -> keras.losses.Loss:
        return keras.losses.MeanSquaredError()

    def _default_optimizer(self) -> DefaultAdam:
        return DefaultAdam(0.01)

    def _budget(self, rows: Rows | None) -> Budget:
        batch_size = 32 if rows is None else min(max(len(rows) // 100, 32), 512)
        return Budget(batch_size, updates=4000, max_epochs=1000)

    def _accept_objectives(self, losses: list[Any], metrics: list[Any]) -> None:
        # float32 would round small errors away beside a large mean, so the mean is
        # left out wherever that cannot change the result.
        self._loss_needs_mean = not all(map(ignores_offsets, losses))
        self._metrics_need_mean = not all(map(ignores_offsets, metrics))

    def _loss_arguments(self, x: Inputs, y: Any, y_pred: Any) -> tuple[Any, Any]:
        if self._has_default_loss:
            return y, y_pred
        return self._in_original_units(y, y_pred, self._loss_needs_mean)

    def _metric_arguments(self, x: Inputs, y: Any, y_pred: Any) -> tuple[Any, Any]:
        return self._in_original_units(y, y_pred, self._metrics_need_mean)

    def _in_original_units(
        self, y: Any, y_pred: Any, add_mean: bool
    ) -> tuple[Any, Any]:
        scale = self.codec.targets.scale.astype("float32")
        mean = self.codec.targets.mean.astype("float32") * add_mean
        if (np.spacing(np.abs(mean)) > scale / 4).any():
            raise ValueError(
                "This loss or metric sees the targets in float32, which cannot tell "
                "them apart; subtract their mean, or use one such as 'mse' or 'mae'. "
                f"Received: targets with mean {mean} and standard deviation {scale}"
            )
        y, y_pred = (
            ops.add(ops.multiply(ops.cast(t, "float32"), scale), mean)
            for t in (y, y_pred)
        )
        return y, y_pred

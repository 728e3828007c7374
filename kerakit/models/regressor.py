"""The base of the table models that predict numbers."""

from typing import Any

import keras
import numpy as np
from keras import ops

from kerakit.data import survey
from kerakit.data.codec import Inputs
from kerakit.data.rows import Rows
from kerakit.data.table_codec import RegressionCodec
from kerakit.layers.fourier_features import FourierFeatures
from kerakit.models.table_model import TableModel
from kerakit.training.objectives import ignores_offsets

DEFAULT_WAVES = 32


class Regressor(TableModel):
    """Trains on scaled targets, and shows users their original units."""

    codec_class = RegressionCodec
    waves: int  # The sine and cosine pairs that the network sees beside the features.

    def predict(
        self,
        x: Any,
        batch_size: int | None = None,
        verbose: int | str = "auto",
        steps: int | None = None,
        callbacks: Any = None,
    ) -> np.ndarray:
        """Returns float64 numbers in the units and the shape that `y` had."""
        scaled = self._predict_outputs(
            x, batch_size=batch_size, verbose=verbose, steps=steps, callbacks=callbacks
        )
        return self.codec.targets.restore(scaled)

    def _serve(self, x: Inputs) -> dict[str, Any]:
        return {"prediction": self._restored(self._point(self(x)))}

    def _restored(self, scaled: Any, add_mean: bool = True) -> Any:
        """Returns a float64 tensor in the targets' units, and with their last axis."""
        targets = self.codec.targets
        values = ops.cast(scaled, "float64") * targets.scale + targets.mean * add_mean
        return values[..., 0] if targets.flat else values

    def _output_units(self) -> int:
        return len(self.codec.targets)

    def _default_loss(self) -> keras.losses.Loss:
        return keras.losses.MeanSquaredError()

    def _row_losses(self, y: Any, outputs: Any) -> Any:
        return ops.mean(ops.square(ops.subtract(y, outputs)), axis=1)

    def _build_front(self, width: int) -> int:
        if self.waves:
            # Half precision would lose the phase after a few cycles.
            self.fourier = FourierFeatures(self.waves, dtype="float32", name="fourier")
            self.fourier.build((None, width))
        return width + 2 * self.waves

    def _network_inputs(self, features: Any, gated: Any) -> Any:
        if not self.waves:
            return gated
        waves = self.fourier(features)  # A gate would bend their frequencies.
        return ops.concatenate([ops.cast(gated, waves.dtype), waves], axis=1)

    def _initialize(self, rows: Rows) -> None:
        if not (self.waves or self._needs_loss_per_nat()):
            return
        x, y = self._sample_features(rows)
        found, smoothness = survey.survey(x, y, limit=(self.waves + 3) // 4)
        if self._needs_loss_per_nat():
            # Many columns to few rows offer many ways to fit the noise by chance.
            caution = min(1 + 12 * x.var(axis=0).sum() / len(rows), 4)
            # But a handful of rows could be anything, and are expected to be followed.
            caution *= min(len(rows) / 10, 1) ** 5
            noise = smoothness.noise_variance * caution
            # A Gaussian's log density is the squared error over twice the variance.
            self._set_loss_per_nat(2 * noise / y.shape[1])
        if self.waves:
            detail = survey.detail_scale(x, y, smoothness)
            scale, height = (detail, 2.0) if detail else (smoothness.length_scale, 0.5)
            self._tune_waves(x.var(axis=0), found, scale, height)

    def _tune_waves(
        self,
        variances: np.ndarray,
        found: list[survey.Wave],
        length_scale: float,
        height: float,
    ) -> None:
        # Random frequencies on this scale make up the kernel that suited the data.
        frequencies = self.fourier.get_frequencies() / length_scale
        frequencies[variances == 0] = 0
        # They mix the columns, so the more columns there are, the less they help.
        amplitudes = np.full(self.waves, height / max(variances.sum(), 1))
        for index, wave in enumerate(found):
            frequencies[:, index] = 0
            frequencies[wave.feature, index], amplitudes[index] = wave.frequency, 1
        self.fourier.set_waves(frequencies, amplitudes)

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

    def _loss_per_row_loss(self, x: Any, y: Any, y_pred: Any, weights: Any) -> Any:
        if self._has_default_loss:
            return super()._loss_per_row_loss(x, y, y_pred, weights)
        # Some losses, such as Poisson's, are not 0 for a perfect prediction.
        actual, perfect = (
            TableModel.compute_loss(self, x, y, guess, weights, training=False)
            for guess in (y_pred, y)
        )
        excess = ops.relu(actual - perfect)
        return ops.divide_no_nan(excess, ops.mean(self._row_losses(y, y_pred)))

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

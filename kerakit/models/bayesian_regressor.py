"""A regressor that says how sure it is."""

from collections.abc import Sequence
from typing import Any, Self

import keras
import numpy as np
from keras import ops
from scipy import special

from kerakit.arguments import check_integer, check_number
from kerakit.data.codec import Inputs
from kerakit.data.table_codec import NumberedRegressionCodec
from kerakit.losses import normal_log_probs
from kerakit.models.bayesian_model import BayesianModel
from kerakit.models.regressor import Regressor
from kerakit.predictive import Predictive
from kerakit.training.optimizers import DefaultMuon

# In standard deviations of the targets. Clean data would drive the noise to 0.
_LEAST_NOISE = 1e-3
# A member's 90% interval may miss this often, as the others' spread will widen it.
_MEMBER_MISSES = 0.18


@keras.saving.register_keras_serializable(package="kerakit")
class BayesianRegressor(BayesianModel, Regressor):
    """Predicts a distribution for each target, with variational networks.

    `x` is a list, an array or a DataFrame, and `y` has one number for each row, or
    several. The default loss is `nll + kl`, for the scaled targets, and both parts
    are logged.

    `model(x)` takes `model.encode(x)` and returns (rows, draws, 2 * outputs): each
    drawn function's scaled values, and then the noise's standard deviations.

    Args:
        hidden_units: The size of each hidden layer; by default (50, 50).
        activation: Their activation.
        seed: Makes training repeatable.
        members: The number of networks, which are trained as one product.
        temperature: Multiplies the KL divergence; 1 gives the exact ELBO. `"auto"`
            sets it from rows that are hidden from one member each.
        prior: As for `DenseVariational`.
        samples: The Monte Carlo samples in each update, for each member.
        warm_up: The share of the first `fit` over which the KL is brought in.
        unexplored: Multiplies the doubt that is added away from the training rows:
            by default 1, or 0 if you give `hidden_units`.
        scaling: Whether to scale numeric columns and targets.
        num_examples: The number of training rows, where `fit` cannot count them.
        noise: `"input"`, for noise that depends on the input; `"learned"`, for one
            level for each output; or its standard deviation, in the targets' units.
        waves: The sine and cosine pairs that the networks see, as in
            `CurveRegressor`: by default 8, or 0 if you give `hidden_units`.
        tails: The degrees of freedom of Student's t, whose tails the predicted noise
            is given if it depends on the input; `None` keeps it normal.

    Example:

    >>> x = np.linspace(0, 1, 100)
    >>> y = 5 * x + np.random.default_rng(0).normal(0, 0.5, 100)
    >>> model = BayesianRegressor(seed=0)
    >>> history = model.fit(x, y, verbose=0)
    >>> low, high = model.predict_distribution([0.5]).interval(0.9)
    >>> bool(1 < low[0] < 2), bool(3 < high[0] < 4)  # Truly 1.7 and 3.3.
    (True, True)
    """

    codec_class = NumberedRegressionCodec
    _coldest = 0.05

    def __init__(
        self,
        hidden_units: Sequence[int] | None = None,
        activation: Any = "gelu",
        seed: int | None = None,
        *,
        members: int = 8,
        temperature: float | str = "auto",
        prior: Any = "learned",
        samples: int = 1,
        warm_up: float = 0.4,
        unexplored: float | None = None,
        scaling: bool = True,
        num_examples: int | None = None,
        noise: str | float = "input",
        waves: int | None = None,
        tails: float | None = 6.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            hidden_units,
            activation,
            seed,
            members=members,
            temperature=temperature,
            prior=prior,
            samples=samples,
            warm_up=warm_up,
            unexplored=unexplored,
            scaling=scaling,
            num_examples=num_examples,
            **kwargs,
        )
        is_level = not isinstance(noise, str) and check_number("noise", noise) > 0
        if not is_level and not (
            isinstance(noise, str) and noise in ("input", "learned")
        ):
            raise ValueError(
                '`noise` must be "input", "learned" or a positive standard deviation. '
                f"Received: noise={noise!r}"
            )
        self.noise = float(noise) if is_level else noise
        if waves is None:
            waves = 8 if hidden_units is None else 0
        self.waves = check_integer("waves", waves, minimum=0)
        if tails is not None and check_number("tails", tails) <= 2:
            raise ValueError(
                f"`tails` must be above 2, or `None`. Received: tails={tails}"
            )
        self.tails = tails and float(tails)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "noise": self.noise,
            "waves": self.waves,
            "tails": self.tails,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        # A model that was saved without it had normal noise.
        return super().from_config({"tails": None} | config, custom_objects)

    def predict_distribution(self, x: Any, batch_size: int | None = None) -> Predictive:
        """Returns the distribution of each row's targets, in their own units."""
        self._check_adapted()
        return self._as_predictive(self._draws_at(x, None, batch_size))

    def _serve(self, x: Inputs) -> dict[str, Any]:
        means, scales = ops.split(self(x), 2, axis=-1)
        variances = ops.var(means, axis=1) + ops.mean(ops.square(scales), axis=1)
        return {
            "prediction": self._restored(ops.mean(means, axis=1)),
            "stddev": self._restored(ops.sqrt(variances), add_mean=False),
            "means": self._restored(means),
            "scales": self._restored(scales, add_mean=False),
        }

    def _as_predictive(self, outputs: np.ndarray) -> Predictive:
        targets = self.codec.targets
        means, scales = np.split(outputs.transpose(1, 0, 2), 2, axis=2)
        if targets.flat:
            means, scales = means[..., 0], scales[..., 0]
        return Predictive(means, scales, targets.mean, targets.scale, targets.names)

    def _as_functions(self, outputs: np.ndarray) -> np.ndarray:
        draws = outputs[..., : len(self.codec.targets)].transpose(1, 0, 2)
        return np.stack([self.codec.targets.restore(draw) for draw in draws])

    def _default_optimizer(self) -> DefaultMuon:
        return DefaultMuon(0.01, exclude_layers=["fourier"])

    def _values_per_draw(self) -> int:
        return 2 * len(self.codec.targets)

    def _network_units(self) -> int:
        return len(self.codec.targets) * (2 if self.noise == "input" else 1)

    def _build_network(self, width: int) -> None:
        super()._build_network(width)
        if self.noise == "learned":
            shape = (len(self.codec.targets),)
            self.raw_noise = self.add_weight(
                shape, "zeros", "float32", autocast=False, name="raw_noise"
            )

    def _outputs(self, slots: Any, training: bool) -> Any:
        outputs = super()._outputs(slots, training)
        if training or self.noise != "input" or self.tails is None:
            return outputs
        # A noise level learned for each input is now and then far too low.
        means, scales = ops.split(outputs, 2, axis=-1)
        factors = _student_factors(self.tails, self.network.draws)
        return ops.concatenate([means, ops.multiply(scales, factors[:, None])], axis=-1)

    def _finish(self, outputs: Any) -> Any:
        means = outputs[..., : len(self.codec.targets)]
        if isinstance(self.noise, float):
            scales = (self.noise / self.codec.targets.scale).astype("float32")
        else:
            # Noise that starts low and moves slowly cannot swallow the signal first.
            is_constant = self.noise == "learned"
            raw = (
                self.raw_noise * 2
                if is_constant
                else outputs[..., means.shape[-1] :] * 0.3
            )
            scales = ops.softplus(raw - 2) + _LEAST_NOISE
        return ops.concatenate(
            [means, ops.broadcast_to(scales, ops.shape(means))], axis=-1
        )

    def _point(self, outputs: Any) -> Any:
        return ops.mean(self._watched(outputs), axis=1)

    def _watched(self, outputs: Any) -> Any:
        return outputs[..., : len(self.codec.targets)]

    def _log_probs(self, y: Any, outputs: Any) -> Any:
        means, scales = ops.split(outputs, 2, axis=-1)
        return ops.sum(normal_log_probs(y[:, None], means, scales), axis=-1)

    def _overconfidence(self, y: Any, outputs: Any, hidden: Any) -> Any:
        means, scales = ops.split(outputs, 2, axis=-1)
        outside = ops.cast(ops.abs(y[:, None] - means) > 1.645 * scales, "float32")
        return ops.mean(outside, axis=-1) - _MEMBER_MISSES

    def _nll_of_noise(self, y: Any, outputs: Any, weights: Any) -> Any:
        means, scales = ops.split(outputs, 2, axis=-1)
        held = ops.concatenate([ops.stop_gradient(means), scales], axis=-1)
        nll = -ops.mean(self._log_probs(y, held) * weights)
        return ops.divide_no_nan(nll, ops.mean(weights))

    def _row_loss_per_nat(self, y: Any, outputs: Any) -> Any:
        # A Gaussian's log density is the squared error over twice the variance.
        return 2 * ops.mean(self._row_losses(y, outputs)) / len(self.codec.targets)


def _student_factors(freedom: float, count: int) -> np.ndarray:
    """Returns scales that mix normals into Student's t, with the same 90% interval."""
    squares = special.chdtri(freedom, (np.arange(count) + 0.5) / count)
    narrowing = special.ndtri(0.95) / special.stdtrit(freedom, 0.95)
    return (narrowing * np.sqrt(freedom / squares)).astype(np.float32)

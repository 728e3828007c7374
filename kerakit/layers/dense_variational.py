"""A dense layer with a distribution over its weights."""

import math
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

from kerakit.arguments import (
    check_choice,
    check_integer,
    check_number,
    check_seed,
    resolve_seed,
)
from kerakit.layers.priors import get_prior

_ESTIMATORS = ("local", "flipout", "reparameterization")
# Keeps a logarithm and a square root finite, however low a raw scale goes.
_LEAST_STDDEV = 1e-12


class Normal(NamedTuple):
    """Independent normal distributions, one for each weight."""

    mean: Any
    stddev: Any


@keras.saving.register_keras_serializable(package="kerakit")
class DenseVariational(keras.layers.Layer):
    """A dense layer whose kernel and bias have independent normal posteriors.

    It samples its weights in training, and otherwise uses their means; for draws of
    a whole model, see `kerakit.sample_functions`. It adds `kl_weight * KL /
    num_examples` to the loss, once however often it is called. With a loss that is
    a negative log-likelihood for each row, such as `GaussianNLL`, the total is minus
    the evidence lower bound for each row.

    Args:
        units: The size of the output.
        activation: Its activation.
        num_examples: The number of training rows. It must be given.
        prior: The standard deviation of a normal prior; `"learned"`, for one that is
            fitted to each input's weights; or `(share, standard deviation)` pairs,
            for a scale mixture.
        estimator: How training draws. `"local"` draws each row's outputs, and has
            the least noisy gradients; `"flipout"` flips the signs of one draw of
            the weights for each row; `"reparameterization"` shares that one draw.
        use_bias: Whether there is a bias.
        kl_weight: Multiplies the KL divergence; 1 is exact.
        initial_stddev: The posterior's first standard deviation.
        members: Makes this many independent layers, run as one product. The weights
            and the outputs gain an axis for them, and the KL is their mean.
        seed: Fixes the draws in training.

    Call arguments:
        inputs: (batch, ..., features). With `members`, (batch, features) or
            (..., members, batch, features).
        training: Whether to sample.

    Returns:
        (batch, ..., units), or (..., members, batch, units).

    Example:

    >>> layer = DenseVariational(2, num_examples=100)
    >>> tuple(layer(ops.ones((4, 3))).shape), layer.posterior()["kernel"].stddev.shape
    ((4, 2), (3, 2))
    """

    def __init__(
        self,
        units: int,
        activation: Any = None,
        num_examples: int | None = None,
        prior: Any = 1.0,
        estimator: str = "local",
        use_bias: bool = True,
        kl_weight: float = 1.0,
        initial_stddev: float = 0.05,
        members: int | None = None,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if num_examples is None:
            raise ValueError(
                "`num_examples` must be the number of training rows, which sets the "
                "prior's weight against the data. Received: num_examples=None"
            )
        self.supports_masking = members is None
        self.units = check_integer("units", units)
        self.activation = keras.activations.get(activation)
        self.num_examples = check_integer("num_examples", num_examples)
        self.prior = get_prior(prior)
        self._prior_argument = np.array(prior).tolist()
        self.estimator = check_choice("estimator", estimator, _ESTIMATORS)
        self.use_bias = use_bias
        self.kl_weight = check_number("kl_weight", kl_weight)
        self.initial_stddev = check_number("initial_stddev", initial_stddev, below=50)
        self.members = None if members is None else check_integer("members", members)
        self.seed = check_seed(seed)
        self.seed_generator = keras.random.SeedGenerator(resolve_seed(seed))

    def build(self, input_shape: Any) -> None:
        leading = () if self.members is None else (self.members,)
        limit = math.sqrt(6 / (input_shape[-1] + self.units))  # Glorot's.
        raw_scale = keras.initializers.Constant(
            math.log(math.expm1(max(self.initial_stddev, _LEAST_STDDEV)))
        )
        shape = (*leading, input_shape[-1], self.units)
        self.kernel = self.add_weight(
            shape,
            keras.initializers.RandomUniform(-limit, limit),
            # Keras counts a regularizer once, but `add_loss` once for each call.
            regularizer=_Divergence(self),
            name="kernel",
        )
        self.kernel_raw_scale = self.add_weight(
            shape, raw_scale, name="kernel_raw_scale"
        )
        if self.use_bias:
            shape = (*leading, 1, self.units) if leading else (self.units,)
            self.bias = self.add_weight(shape, "zeros", name="bias")
            self.bias_raw_scale = self.add_weight(
                shape, raw_scale, name="bias_raw_scale"
            )
        #: Multiplies the KL divergence too. `KLWarmUp` raises it from 0 to 1.
        self.kl_factor = self.add_weight(
            (), "ones", trainable=False, autocast=False, name="kl_factor"
        )

    def call(self, inputs: Any, training: bool = False) -> Any:
        outputs = ops.matmul(inputs, self.kernel)
        if self.use_bias:
            outputs = outputs + self.bias
        if training:
            outputs = outputs + self._deviations(inputs, outputs)
        return self.activation(outputs)

    def compute_output_shape(self, input_shape: Any) -> Any:
        if self.members is None:
            return *input_shape[:-1], self.units
        return *input_shape[:-3], self.members, input_shape[-2], self.units

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "units": self.units,
            "activation": keras.activations.serialize(self.activation),
            "num_examples": self.num_examples,
            "prior": self._prior_argument,
            "estimator": self.estimator,
            "use_bias": self.use_bias,
            "kl_weight": self.kl_weight,
            "initial_stddev": self.initial_stddev,
            "members": self.members,
            "seed": self.seed,
        }

    def normals(self) -> dict[str, Normal]:
        """Returns the posterior of `"kernel"` and any `"bias"`, as tensors."""
        parts = {"kernel": (self.kernel, self.kernel_raw_scale)}
        if self.use_bias:
            parts["bias"] = self.bias, self.bias_raw_scale
        return {
            name: Normal(ops.convert_to_tensor(mean), ops.softplus(raw) + _LEAST_STDDEV)
            for name, (mean, raw) in parts.items()
        }

    def posterior(self) -> dict[str, Normal]:
        """Returns the `mean` and `stddev` of `"kernel"` and any `"bias"`, in NumPy."""
        return keras.tree.map_structure(ops.convert_to_numpy, self.normals())

    def kl_divergence(self) -> Any:
        """Returns the posterior's KL divergence from the prior, in nats."""
        parts = (self.prior.divergence(*normal) for normal in self.normals().values())
        return sum(parts) / (self.members or 1)

    def _deviations(self, inputs: Any, outputs: Any) -> Any:
        """Returns what a draw of the weights adds to the outputs of their means."""
        inputs = ops.cast(inputs, "float32")  # A variance underflows in half precision.
        stddevs = [ops.cast(n.stddev, "float32") for n in self.normals().values()]
        kernel, bias = stddevs[0], stddevs[1] if self.use_bias else 0.0
        shape = list(ops.shape(outputs))
        if self.members is not None:
            shape[-3] = 1  # Members never meet, so they can share their noise.
        if self.estimator == "local":
            variances = ops.matmul(ops.square(inputs), ops.square(kernel)) + bias**2
            deviations = ops.sqrt(variances + _LEAST_STDDEV) * self._normal(shape)
        else:
            flips = self.estimator == "flipout"
            inputs = inputs * self._signs(ops.shape(inputs)) if flips else inputs
            deviations = ops.matmul(inputs, kernel * self._normal(kernel.shape))
            deviations = deviations + bias * self._normal((self.units,))
            deviations = deviations * self._signs(shape) if flips else deviations
        return ops.cast(deviations, outputs.dtype)

    def _normal(self, shape: Any) -> Any:
        return keras.random.normal(
            tuple(shape), dtype="float32", seed=self.seed_generator
        )

    def _signs(self, shape: Any) -> Any:
        return ops.where(self._normal(shape) > 0, 1.0, -1.0)


class _Divergence(keras.regularizers.Regularizer):
    """A layer's loss term."""

    def __init__(self, layer: DenseVariational) -> None:
        self.layer = layer

    def __call__(self, kernel: Any) -> Any:
        layer = self.layer
        if not layer.kl_weight:
            return ops.zeros(())
        share = layer.kl_weight / layer.num_examples
        return layer.kl_divergence() * layer.kl_factor * share


def variational_layers(model: keras.Layer) -> list[DenseVariational]:
    """Returns the `DenseVariational` layers of a built model, however nested."""
    terms = (weight.regularizer for weight in model.weights)
    layers = [term.layer for term in terms if isinstance(term, _Divergence)]
    if not layers:
        raise ValueError(
            "The model must have a `DenseVariational` layer, and be built: start it "
            "with `keras.Input`, or call it once. "
            f"Received: {model.name!r}, with no such weights"
        )
    return layers

"""A stack of dense layers."""

import math
from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from kerakit.arguments import check_integer, check_list, check_number, resolve_seed


@keras.saving.register_keras_serializable(package="kerakit")
class FeedForward(keras.layers.Layer):
    """Hidden dense layers, and then a linear one.

    Args:
        units: The size of the output.
        hidden_units: The size of each hidden layer.
        activation: The activation of the hidden layers.
        shortcut: Whether to add a linear function of the inputs to the output.
        noise: The standard deviation of noise added before each hidden activation
            in training. It drowns what small weights would memorise.

    Call arguments:
        inputs: (batch, ..., features).
        training: Whether to add the noise.
        noise_scale: A number or a tensor that multiplies it.

    Returns:
        (batch, ..., units).

    Example:

    >>> tuple(FeedForward(1, (7, 7), "sigmoid")(keras.ops.ones((4, 3))).shape)
    (4, 1)
    """

    def __init__(
        self,
        units: int,
        hidden_units: Sequence[int],
        activation: Any,
        shortcut: bool = False,
        noise: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.supports_masking = True
        self.units = check_integer("units", units)
        self.hidden_units = check_hidden_units(hidden_units)
        self.activation = keras.activations.get(activation)
        self.noise = check_number("noise", noise)
        if self.noise:
            self.seed_generator = keras.random.SeedGenerator(resolve_seed(None))
        # Glorot and Bengio's factor for the sigmoid's slope of a quarter. Without it
        # a deep stack starts out flat, and can stay so for thousands of steps.
        gain = 4 if self.activation is keras.activations.sigmoid else 1
        self.stack = [
            keras.layers.Dense(
                size,
                kernel_initializer=keras.initializers.VarianceScaling(
                    gain**2, "fan_avg", "uniform"
                ),
                dtype=self.dtype_policy,
            )
            for size in self.hidden_units
        ] + [keras.layers.Dense(units, dtype=self.dtype_policy)]
        self.bypass = None
        if shortcut:
            self.bypass = keras.layers.Dense(
                units,
                use_bias=False,
                kernel_initializer="zeros",
                dtype=self.dtype_policy,
            )

    def build(self, input_shape: Any) -> None:
        if self.bypass is not None:
            self.bypass.build(input_shape)
        for layer in self.stack:
            layer.build(input_shape)
            input_shape = layer.compute_output_shape(input_shape)

    def call(self, inputs: Any, training: bool = False, noise_scale: Any = 1.0) -> Any:
        hidden = inputs
        for layer in self.stack[:-1]:
            hidden = layer(hidden)
            if self.noise and training:
                # Uniform noise is the quickest to draw.
                draws = keras.random.uniform(
                    ops.shape(hidden), -1.0, 1.0, hidden.dtype, self.seed_generator
                )
                size = ops.cast(noise_scale, hidden.dtype) * (self.noise * math.sqrt(3))
                hidden = hidden + draws * size
            hidden = self.activation(hidden)
        outputs = self.stack[-1](hidden)
        return outputs if self.bypass is None else outputs + self.bypass(inputs)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "units": self.units,
            "hidden_units": list(self.hidden_units),
            "activation": keras.activations.serialize(self.activation),
            "shortcut": self.bypass is not None,
            "noise": self.noise,
        }


def check_hidden_units(hidden_units: Any) -> tuple[int, ...]:
    """Returns the sizes of hidden layers, if they are positive integers."""
    sizes = check_list("hidden_units", hidden_units, of="layer sizes")
    return tuple(check_integer("hidden_units", size) for size in sizes)

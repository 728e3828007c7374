"""A stack of dense layers."""

from collections.abc import Sequence
from typing import Any

import keras

from kerakit.arguments import check_integer, check_list


@keras.saving.register_keras_serializable(package="kerakit")
class FeedForward(keras.layers.Layer):
    """Hidden dense layers, and then a linear one.

    Args:
        units: The size of the output.
        hidden_units: The size of each hidden layer.
        activation: The activation of the hidden layers.

    Call arguments:
        inputs: (batch, ..., features).

    Returns:
        (batch, ..., units).

    Example:

    >>> tuple(FeedForward(1, (7, 7), "sigmoid")(keras.ops.ones((4, 3))).shape)
    (4, 1)
    """

    def __init__(
        self, units: int, hidden_units: Sequence[int], activation: Any, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.supports_masking = True
        self.units = check_integer("units", units)
        self.hidden_units = check_hidden_units(hidden_units)
        self.activation = keras.activations.get(activation)
        # Glorot and Bengio's factor for the sigmoid's slope of a quarter. Without it
        # a deep stack starts out flat, and can stay so for thousands of steps.
        gain = 4 if self.activation is keras.activations.sigmoid else 1
        self.stack = [
            keras.layers.Dense(
                size,
                self.activation,
                kernel_initializer=keras.initializers.VarianceScaling(
                    gain**2, "fan_avg", "uniform"
                ),
                dtype=self.dtype_policy,
            )
            for size in self.hidden_units
        ] + [keras.layers.Dense(units, dtype=self.dtype_policy)]

    def build(self, input_shape: Any) -> None:
        for layer in self.stack:
            layer.build(input_shape)
            input_shape = layer.compute_output_shape(input_shape)

    def call(self, inputs: Any) -> Any:
        for layer in self.stack:
            inputs = layer(inputs)
        return inputs

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "units": self.units,
            "hidden_units": list(self.hidden_units),
            "activation": keras.activations.serialize(self.activation),
        }


def check_hidden_units(hidden_units: Any) -> tuple[int, ...]:
    """Returns the sizes of hidden layers, if they are positive integers."""
    sizes = check_list("hidden_units", hidden_units, of="layer sizes")
    return tuple(check_integer("hidden_units", size) for size in sizes)

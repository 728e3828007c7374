"""An ensemble of variational networks, and whole functions drawn from it."""

import math
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from kerakit.layers.dense_variational import DenseVariational, Normal

#: A prediction mixes about this many functions.
DRAWS = 64


class BayesianNetwork(keras.layers.Layer):
    """Hidden `DenseVariational` layers and a linear one, for each of `members`.

    A *draw* of it is a list with each layer's kernel, (draws, inputs, units), and
    bias, (draws, 1, units). Its layers add no loss: the model weighs their KL.
    """

    def __init__(
        self,
        units: int,
        hidden_units: Sequence[int],
        activation: Any,
        members: int,
        prior: Any,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs | {"dtype": "float32"})
        self.members = members
        #: Each member is drawn equally often, in opposite pairs.
        self.draws = 2 * members * math.ceil(DRAWS / 2 / members)
        activations = [activation] * len(hidden_units) + [None]
        self.stack = [
            DenseVariational(
                size,
                each,
                num_examples=1,
                prior=prior,
                kl_weight=0,
                initial_stddev=0.005,
                members=members,
                dtype="float32",
            )
            for size, each in zip([*hidden_units, units], activations, strict=True)
        ]

    def build(self, input_shape: Any) -> None:
        for layer in self.stack:
            layer.build(input_shape)
            input_shape = None, layer.units
        # Predictions use the same noise for good, on whichever backend.
        self.noise = [
            self.add_weight(
                (self.draws // 2, *normal.mean.shape[1:]),
                keras.initializers.RandomNormal(stddev=1.0),
                trainable=False,
                name=f"noise_{index}",
            )
            for index, normal in enumerate(self.normals())
        ]

    def call(self, inputs: Any, samples: int = 1) -> Any:
        """Samples as training does, and returns (samples * members, rows, units)."""
        hidden = ops.tile(inputs[None, None], (samples, 1, 1, 1))
        for layer in self.stack:
            hidden = layer(hidden, training=True)
        return ops.reshape(hidden, (samples * self.members, -1, hidden.shape[-1]))

    def apply(self, inputs: Any, draw: list[Any]) -> Any:
        """Returns the drawn functions' values, (draws, rows, units)."""
        hidden = inputs[None]
        for layer, kernel, bias in zip(self.stack, draw[::2], draw[1::2], strict=True):
            hidden = layer.activation(ops.matmul(hidden, kernel) + bias)
        return hidden

    def normals(self) -> list[Normal]:
        """Returns the members' posteriors, in the order of a draw."""
        return [normal for layer in self.stack for normal in layer.normals().values()]

    def usual_draw(self) -> list[Any]:
        """Returns the draw behind every prediction."""
        draw = []
        signs = ops.reshape(ops.array([1.0, -1.0]), (2, 1, 1, 1, 1))
        for (mean, stddev), half in zip(self.normals(), self.noise, strict=True):
            # Broadcasting over the members is four times as quick as gathering them.
            spread = ops.reshape(half, (-1, *mean.shape)) * stddev
            draw.append(ops.reshape(mean + signs * spread, (-1, *mean.shape[1:])))
        return draw

    def new_draw(self, count: int, prior: bool, rng: np.random.Generator) -> list[Any]:
        """Returns `count` independent functions, from members taken in turn."""
        first = int(rng.integers(self.members))
        turns = (first + np.arange(count, dtype=np.int32)) % self.members
        normals = [
            [ops.take(part, turns, axis=0) for part in n] for n in self.normals()
        ]
        if prior:
            return [self.stack[0].prior.sample(m, s, rng) for m, s in normals]
        return [
            mean + ops.multiply(stddev, rng.standard_normal(mean.shape, "float32"))
            for mean, stddev in normals
        ]

    def weighted_divergence(self, training: bool) -> Any:
        """Returns the members' mean KL; in training, as far as it has warmed up."""
        return sum(
            layer.kl_divergence() * (layer.kl_factor if training else 1.0)
            for layer in self.stack
        )

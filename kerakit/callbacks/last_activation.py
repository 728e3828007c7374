"""Works out which activation a model's outputs came through, however it was written."""

import math
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import activations, ops

from kerakit import probing
from kerakit.layer_calls import Call, is_stock, watching

_RANGES = {
    activations.sigmoid: (0, 1),
    activations.softmax: (0, 1),
    activations.tanh: (-1, 1),
    activations.relu: (0, math.inf),
    activations.softplus: (0, math.inf),
    activations.exponential: (0, math.inf),
    activations.hard_sigmoid: (0, 1),
    activations.softsign: (-1, 1),
    activations.relu6: (0, 6),
    activations.elu: (-1, math.inf),
    activations.log_softmax: (-math.inf, 0),
}


class Activation(NamedTuple):
    """A function by its name, with the least and the most that it can put out."""

    name: str
    low: float = -math.inf
    high: float = math.inf


def last_activations(
    model: keras.Model, batch: Any, sizes: set[int]
) -> list[Activation | None]:
    """Returns the activation of each output in training, or `None` where unsure.

    It looks for a layer whose values reach the output unchanged, or through just one
    activation, as in `ops.sigmoid(self.dense(x))`. Only layers that put out one of
    `sizes` values for `batch` can be that one.
    """
    candidates = []

    def listen(call: Call) -> None:
        for tensor in keras.tree.flatten(call.outputs)[:1]:
            values = probing.value_of(tensor)
            fits = values is not None and values.size in sizes
            if fits and keras.backend.is_float_dtype(tensor.dtype):
                candidates.append((call.layer, tensor))

    # A factor that starts at 1, or a term at 0, would hide that more follows.
    nudged = [(w, w + 0.1) for w in model.trainable_weights if ops.max(w) == ops.min(w)]
    with keras.StatelessScope(nudged), watching(model, listen):
        outputs = model(batch, training=True)
    return [_explain(output, candidates) for output in keras.tree.flatten(outputs)]


def _explain(
    output: Any, candidates: list[tuple[keras.Layer, Any]]
) -> Activation | None:
    values = _flat(output)
    for layer, tensor in reversed(candidates):
        if math.prod(tensor.shape) != values.size:
            continue
        if _equal(tensor, values):
            layer = (
                layer.layer
                if isinstance(layer, keras.layers.TimeDistributed)
                else layer
            )
            # Another's layer may well apply its `activation` somewhere inside.
            function: Any = (
                getattr(layer, "activation", None) if is_stock(layer) else None
            )
            if function is activations.linear and isinstance(layer, keras.layers.Dense):
                return None if layer.kernel_constraint else Activation("linear")
            functions = [function] if function in _RANGES else []
        else:
            functions = [f for f in _RANGES if _turns_into(f, tensor, values)]
        for function in functions:
            low, high = _RANGES[function]
            if low <= values.min() and values.max() <= high:
                return Activation(function.__name__, low, high)
    return None


def _turns_into(function: Any, tensor: Any, values: np.ndarray) -> bool:
    if (
        function in (activations.softmax, activations.log_softmax)
        and tensor.shape[-1] == 1
    ):
        return function is activations.softmax and bool((values == 1).all())
    return _equal(function(tensor), values)


def _equal(tensor: Any, values: np.ndarray) -> bool:
    return np.allclose(_flat(tensor), values, rtol=2e-6, atol=0)


def _flat(tensor: Any) -> np.ndarray:
    return ops.convert_to_numpy(tensor).astype(np.float64).ravel()

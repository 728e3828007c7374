"""Draws whole functions from any model with variational layers."""

from typing import Any

import keras
import numpy as np

from kerakit import probing
from kerakit.arguments import check_integer, resolve_seed
from kerakit.layers.dense_variational import variational_layers


def sample_functions(
    model: keras.Model,
    x: Any,
    count: int = 10,
    prior: bool = False,
    seed: int | None = None,
    batch_size: int | None = None,
) -> Any:
    """Returns a model's outputs under `count` draws of its weights, (count, rows, ...).

    Each draw is one function, used for all the rows. The noise comes from NumPy, so
    training's random state is left alone, and `seed` gives the same draws on every
    backend. Nothing in the model changes.

    Args:
        model: A model with `DenseVariational` layers, or a Bayesian model.
        x: Its inputs: an array or a list of rows, or a tuple or a dict of arrays.
        count: The number of functions.
        prior: Whether to draw from the prior, and not from the posterior.
        seed: Makes the draws repeatable.
        batch_size: The most rows in one call; it has no effect on the result.

    Example:

    >>> from kerakit.layers import DenseVariational
    >>> layer = DenseVariational(1, num_examples=5)
    >>> model = keras.Sequential([keras.Input((1,)), layer])
    >>> sample_functions(model, np.ones((5, 1)), 3, seed=0).shape
    (3, 5, 1)
    """
    if hasattr(model, "sample_functions"):
        return model.sample_functions(x, count, prior, seed, batch_size)
    rng = np.random.default_rng(resolve_seed(seed))
    if isinstance(x, list) and len(getattr(model, "inputs", None) or [x]) == 1:
        x = np.asarray(x)  # Its rows, and not several inputs.
    batch_size = check_integer("batch_size", batch_size or 4096)
    arrays = probing.as_columns(x)
    batches = probing.batches(model, arrays, batch_size)
    probing.ensure_built(model, batches[0])
    layers = variational_layers(model)
    functions = []
    for _ in range(check_integer("count", count)):
        draw = [
            (
                getattr(layer, name),
                layer.prior.sample(*normal, rng) if prior else rng.normal(*normal),
            )
            for layer in layers
            for name, normal in layer.posterior().items()
        ]
        # Outside training a layer uses its means, for which the draw stands in.
        with keras.StatelessScope(draw):
            functions.append(probing.run(model, batches))
    return keras.tree.map_structure(lambda *each: np.stack(each), *functions)

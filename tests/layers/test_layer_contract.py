"""Every public layer works in a user's own model."""

import keras
import numpy as np
import pytest
from cases import to_numpy

from kerakit import layers

pytestmark = pytest.mark.brief
rng = np.random.default_rng(0)


def floats(*shape):
    return rng.uniform(0.5, 2, shape).astype("float32")


CELLS = np.array([[[3, 5, 1], [2, 1, 4]], [[4, 5, 3], [0, 0, 0]]], "int32")
EXAMPLES = {
    "AdditiveAttention": (
        {"units": 3},
        {"query": floats(2, 3, 4), "memory": floats(2, 5, 6)},
    ),
    "CellSequenceEncoder": ({"vocabulary_size": 6, "units": 4}, {"cells": CELLS}),
    "DenseVariational": (
        {"units": 2, "num_examples": 10, "prior": [(1, 1.0), (1, 0.1)]},
        {"inputs": floats(2, 3, 4)},
    ),
    "FeatureAttention": (
        {"hidden_units": (3,), "groups": [0, 1, 1, 2]},
        {"inputs": floats(2, 3, 4)},
    ),
    "FeedForward": (
        {"units": 2, "hidden_units": (3, 3), "activation": "tanh"}
        | {"shortcut": True, "noise": 0.1},
        {"inputs": floats(2, 5)},
    ),
    "FourierFeatures": ({"waves": 3, "scale": 2.0}, {"inputs": floats(2, 5)}),
    "MultiplicativeAttention": (
        {},
        {"query": floats(2, 3, 4), "memory": floats(2, 5, 6)},
    ),
    "OneHotColumns": (
        {"frequencies": [None, [0.5, 0.3, 0.2]]},
        {"inputs": floats(4, 2).round()},
    ),
    "RecurrentDecoder": (
        {"units": 4, "num_layers": 2},
        {"inputs": floats(2, 3, 5), "memory": floats(2, 4, 6)},
    ),
    "RecurrentEncoder": (
        {"units": 4, "num_layers": 2, "dropout": 0.1},
        {"inputs": floats(2, 3, 5)},
    ),
    "SpellingEncoder": ({"vocabulary_size": 6, "units": 4}, {"spellings": CELLS}),
    "TourLength": (
        {"units": 4, "num_layers": 1},
        {"distances": floats(2, 4, 4), "stops": np.ones((2, 4, 4), bool)},
    ),
    "ValueEncoder": ({"vocabulary_size": 6}, {"cells": CELLS}),
    "ValuePolicy": ({}, {"regrets": floats(2, 3, 7), "features": floats(2, 3, 4)}),
    "ValuePropagation": ({}, {"costs": floats(2, 2, 3), "goals": CELLS == 4}),
}


@pytest.mark.parametrize("name", layers.__all__)
def test_it_runs_trains_and_saves_in_a_functional_model(name, tmp_path):
    options, arrays = EXAMPLES[name]
    layer = getattr(layers, name)(**options)
    inputs = {
        k: keras.Input(a.shape[1:], dtype=a.dtype, name=k) for k, a in arrays.items()
    }
    symbolic = keras.tree.flatten(layer(**inputs))
    model = keras.Model(inputs, symbolic)
    outputs = keras.tree.flatten(model.predict_on_batch(arrays))
    assert [o.shape[1:] for o in outputs] == [s.shape[1:] for s in symbolic]

    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    reloaded = keras.tree.flatten(to_numpy(loaded(arrays)))
    for before, after in zip(outputs, reloaded, strict=True):
        np.testing.assert_allclose(before, after, atol=1e-5)

    if layer.weights:
        weights = [weight.numpy() for weight in layer.trainable_weights]
        trained = keras.Model(inputs, keras.ops.minimum(symbolic[0], 50))
        trained.compile("adam", "mse")
        assert np.isfinite(trained.train_on_batch(arrays, floats(*outputs[0].shape)))
        for old, new in zip(weights, to_numpy(layer.trainable_weights), strict=True):
            assert np.isfinite(new).all()
            assert not np.array_equal(old, new)

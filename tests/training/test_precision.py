"""Mixed precision changes how a network computes, and not what it is trained for."""

import keras
import numpy as np
import pytest
from cases import CASES, curve_data, to_numpy, updates

import kerakit as kk

HALVES = ["float16", "bfloat16"]
BY_NAME = {case.name: case for case in CASES}


@pytest.fixture(autouse=True)
def restore_the_policy():
    yield
    keras.config.set_dtype_policy("float32")


def dtype_of(tensor):
    return keras.backend.standardize_dtype(tensor.dtype)


@pytest.mark.brief
@pytest.mark.parametrize("half", HALVES)
def test_losses_of_half_precision_outputs_are_taken_in_float32(half):
    keras.config.set_dtype_policy(f"mixed_{half}")
    # The id is one that neither half can hold, and the square overflows float16.
    logits = keras.ops.cast(10 * keras.ops.one_hot([[2049]], 2050), half)
    loss = kk.losses.SequenceLoss()([[2049]], logits)
    assert to_numpy(loss) == pytest.approx(np.log1p(2049 / np.e**10), rel=1e-3)
    nll = kk.losses.GaussianNLL(scale=1.0)([[1001.0]], keras.ops.zeros((1, 1), half))
    assert to_numpy(nll) == pytest.approx(1001**2 / 2 + 0.919)
    assert dtype_of(loss) == dtype_of(nll) == "float32"


@pytest.mark.brief
@pytest.mark.parametrize("half", HALVES)
def test_a_variational_layers_divergence_stays_float32(half):
    terms = []
    for policy in ("float32", f"mixed_{half}"):
        keras.utils.set_random_seed(0)
        layer = kk.layers.DenseVariational(
            4096, num_examples=1, initial_stddev=1e-9, dtype=policy
        )
        outputs = layer(np.ones((3, 2), "float32"), training=True)
        terms += layer.losses
    assert (dtype_of(outputs), dtype_of(terms[1])) == (half, "float32")
    assert to_numpy(terms[1]) == pytest.approx(to_numpy(terms[0]))
    assert to_numpy(terms[1]) > np.finfo(np.float16).max


@pytest.mark.brief
def test_a_regressors_predictions_are_not_rounded_to_half_precision():
    model = kk.CurveRegressor((8,), sparsity=1, seed=0, dtype="mixed_bfloat16")
    x, y = curve_data(4)
    model.adapt(x, y)
    assert model.network.stack[0].compute_dtype == "bfloat16"
    assert dtype_of(model(model.encode(x))) == "float32"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "half"),
    [
        ("attention-regressor", "bfloat16"),
        ("value-planner", "bfloat16"),
        ("seq2seq", "float16"),
        ("language-model", "float16"),
    ],
)
def test_a_mixed_model_trains_and_reloads(name, half, tmp_path):
    case = BY_NAME[name]
    x, y = case.data(8)
    keras.config.set_dtype_policy(f"mixed_{half}")
    model = case.make()
    model.compile(jit_compile=False)
    losses = model.fit(x, y, batch_size=8, epochs=12, verbose=0).history["loss"]
    assert losses[-1] < losses[0]
    model.save(tmp_path / "model.keras")
    keras.config.set_dtype_policy("float32")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert (loaded.compute_dtype, updates(loaded)) == (half, updates(model))
    np.testing.assert_allclose(
        case.answers(loaded, x, y), case.answers(model, x, y), rtol=1e-5
    )


def test_an_agent_stays_float32():
    keras.config.set_dtype_policy("mixed_float16")
    agent = kk.MacroQLearner(None, macros=False, units=4)
    agent.adapt(["SLD"])
    assert dtype_of(agent(agent.encode(["SLD"]))) == "float32"

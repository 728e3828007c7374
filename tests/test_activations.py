import keras
import numpy as np
import pandas as pd
import pytest
from cases import drive, route_data, table_data, to_numpy
from hypothesis import given, settings
from hypothesis import strategies as st
from keras import layers, ops

import kerakit as kk

X = np.random.default_rng(0).normal(size=(6, 3, 2)).astype("float32")


class Block(keras.Layer):
    def __init__(self):
        super().__init__()
        self.parts = [layers.Dense(2), layers.Dense(2, name="named")]

    def call(self, x):
        return {"sum": self.parts[0](x) + self.parts[1](x), "none": None}


@keras.saving.register_keras_serializable(package="tests")
class Tangle(keras.Model):
    """Has nested, shared and state-returning layers, and a cell that it holds too."""

    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.shared, self.block = layers.Dense(2, "tanh"), Block()
        self.cell = layers.LSTMCell(4)
        self.rnn = layers.RNN(self.cell, return_state=True)
        self.head = keras.Sequential([layers.Dense(3), layers.Dense(1)])

    def call(self, x):
        output, _, _ = self.rnn(self.block(self.shared(self.shared(x)))["sum"])
        return self.head(output)

    def encode(self, x):
        raise AssertionError("A method of this name does not make it one of ours.")


class Shapes(keras.Model):
    """Its layers put the rows second, merge them with the steps, or have none."""

    def __init__(self):
        super().__init__()
        self.turned = layers.Lambda(lambda x: ops.transpose(x, (1, 0, 2)))
        self.merged, self.places = layers.Identity(), layers.Embedding(3, 2)

    def call(self, x):
        self.turned(x), self.merged(ops.reshape(x, (-1, 2)))
        return x + self.places(ops.arange(3))


def built(model, x=X):
    model(x)
    return model


@pytest.mark.brief
def test_a_reloaded_subclass_gives_every_call_under_the_same_names(tmp_path):
    model = built(Tangle())
    model.save(tmp_path / "m.keras")
    reloaded = keras.saving.load_model(tmp_path / "m.keras")
    attributes = set(vars(reloaded.shared))
    found = kk.activations(reloaded, X, batch_size=4)
    assert list(found) == [
        *("shared", "shared#2", "block/parts_0", "block/named", "block:sum"),
        *("rnn", "rnn:1", "rnn:2", "head/dense", "head/dense_1", "head"),
    ]
    for name, array in kk.activations(model, X).items():
        np.testing.assert_allclose(found[name], array, atol=1e-5)
    kernel, bias = model.shared.get_weights()
    once = np.tanh(X @ kernel + bias)
    np.testing.assert_allclose(
        found["shared#2"], np.tanh(once @ kernel + bias), atol=1e-5
    )
    np.testing.assert_allclose(found["head"], reloaded.predict(X, verbose=0), atol=1e-5)
    assert set(vars(reloaded.shared)) == attributes
    reloaded.save(tmp_path / "again.keras")


@pytest.mark.brief
def test_a_functional_model_with_named_inputs_and_a_nested_one():
    a, b = keras.Input((2,), name="a"), keras.Input((3, 2), name="b")
    inner = keras.Sequential([layers.Dense(2), layers.Dropout(0.9)], name="inner")
    steps = layers.TimeDistributed(layers.Dense(2), name="steps")(b)
    total = layers.Add(name="total")([inner(a), ops.sum(steps, axis=1)])
    model = keras.Model({"a": a, "b": b}, total)
    found = kk.activations(model, {"a": pd.DataFrame(X[:, 0]), "b": X})
    dense, dropout = (f"inner/{layer.name}" for layer in inner.layers)
    assert set(found) == {dense, dropout, "inner", "steps", "total"}
    np.testing.assert_array_equal(found[dense], found[dropout])
    expected = found["inner"] + found["steps"].sum(axis=1)
    np.testing.assert_allclose(found["total"], expected, atol=1e-5)


@settings(max_examples=20)
@given(rows=st.integers(1, 6), batch_size=st.integers(1, 7))
def test_the_batch_size_has_no_effect_wherever_the_rows_are(rows, batch_size):
    model, x = built(Shapes()), X[:rows]
    found = kk.activations(model, x, batch_size=batch_size)
    np.testing.assert_array_equal(found["turned"], x.transpose(1, 0, 2))
    np.testing.assert_array_equal(found["merged"], x.reshape(-1, 2))
    np.testing.assert_array_equal(found["places"], model.places.get_weights()[0])


def test_outputs_that_pair_the_rows_need_one_batch():
    model = keras.Sequential([layers.Lambda(lambda x: x @ ops.transpose(x))])
    with pytest.raises(ValueError, match="Received: batch_size=2"):
        kk.activations(built(model, X[:, 0]), X[:, 0], batch_size=2)
    (pairs,) = kk.activations(model, np.ones((300, 2))).values()
    assert pairs.shape == (300, 300)


def test_a_summary_of_the_rows_covers_them_all():
    model = keras.Sequential(
        [keras.Input((1,)), layers.Lambda(lambda x: ops.max(x, 0))]
    )
    (most,) = kk.activations(model, np.arange(300.0)[:, None]).values()
    assert most == 299


def test_layers_are_chosen_by_path_name_class_or_themselves():
    model = built(Tangle())

    def names(chosen):
        return list(kk.activations(model, X, chosen))

    assert names("named") == names(["block/named"]) == ["block/named"]
    assert names([model.shared, Block]) == ["shared", "shared#2", "block:sum"]
    with pytest.raises(ValueError, match=r"'block/named'.*Received: 'nmaed'"):
        names("nmaed")
    with pytest.raises(ValueError, match=r"within an RNN.*Received: layers='cell'"):
        names("cell")


def test_an_error_leaves_no_hook_behind():
    model = built(Tangle())
    with pytest.raises(ValueError, match="incompatible"):
        kk.activations(model, X[..., :1])
    assert "call" not in vars(model.shared)


@pytest.mark.parametrize(
    ("x", "received"),
    [(X, "model="), (X[:0], "no rows"), (iter(X), "x of type"), ([X, X[:1]], "parts")],
)
def test_bad_input_is_named(x, received):
    with pytest.raises((TypeError, ValueError), match=f"Received: {received}"):
        kk.activations(Tangle(), x)


@pytest.mark.brief
def test_a_stateful_rnn_runs_at_its_own_batch_size_and_keeps_its_state():
    rnn = layers.SimpleRNN(2, stateful=True, name="rnn")
    model = built(keras.Sequential([keras.Input(batch_shape=(2, 3, 2)), rnn]), X[:2])
    found = kk.activations(model, X)["rnn"]
    expected = [to_numpy(model(batch)) for batch in np.split(X, 3)]
    np.testing.assert_allclose(found, np.concatenate(expected), atol=1e-6)


@pytest.mark.brief
def test_a_layer_within_a_traced_loop_does_not_break_it():
    class Scanner(keras.Model):
        def __init__(self):
            super().__init__()
            self.step, self.last = layers.Activation("tanh"), layers.Identity()

        def call(self, x):
            return self.last(ops.fori_loop(0, 2, lambda _, x: self.step(x), x))

    found = kk.activations(built(Scanner()), X)
    np.testing.assert_allclose(found["last"], np.tanh(np.tanh(X)), atol=1e-6)


def test_a_quantized_layer_is_recorded():
    model = keras.Sequential([keras.Input((3, 2)), layers.Dense(4, name="small")])
    model.quantize("int8")
    np.testing.assert_array_equal(kk.activations(model, X)["small"], to_numpy(model(X)))


def test_a_table_model_takes_raw_rows_and_shows_its_hidden_activations():
    x, y = table_data(10)
    model = kk.CurveRegressor((4,), "tanh")
    model.adapt(x, y)
    found = kk.activations(model, x)
    after = found["network/stack_0/activation"]
    np.testing.assert_allclose(after, np.tanh(found["network/stack_0"]), atol=1e-6)
    kernel, bias = model.network.stack[1].get_weights()
    np.testing.assert_allclose(found["network"], after @ kernel + bias, atol=1e-5)


@pytest.mark.brief
def test_a_sequence_model_takes_its_targets_too():
    x, y = route_data(3)
    model = kk.Seq2SeqPlanner(encoder="lstm", units=4, num_layers=1)
    model.adapt(x, y)
    *_, last = kk.activations(model, x, y=y).values()
    np.testing.assert_allclose(last, to_numpy(model(model.encode(x, y)[0])), atol=1e-5)
    drive(kk.callbacks.SanityCheck(x, y), model, epochs=1)


def test_a_language_model_takes_texts_alone():
    model = kk.LanguageModel(units=4)
    model.adapt(["abcab"])
    *_, last = kk.activations(model, ["abc"]).values()
    np.testing.assert_allclose(
        last, to_numpy(model(model.encode(["abc"])[0])), atol=1e-5
    )
    drive(kk.callbacks.SanityCheck(["abcab"]), model, epochs=1)

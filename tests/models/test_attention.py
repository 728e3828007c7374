import keras
import numpy as np
import pandas as pd
import pytest
from cases import SMALL, labelled_data
from scipy import special, stats

import kerakit as kk


def switching_rows(count, seed):
    """Yoon and others' Syn4: the last column picks which of the others matter."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(count, 11))
    left = x[:, 10:] < 0
    f = np.where(left[:, 0], x[:, 0] * x[:, 1], (x[:, 2:6] ** 2).sum(axis=1) - 4)
    relevant = np.where(left, np.isin(range(11), [0, 1, 10]), False)
    relevant |= ~left & np.isin(range(11), [2, 3, 4, 5, 10])
    return x, rng.random(count) < special.expit(-f), special.expit(-f), relevant


def auc(y, scores):
    return stats.mannwhitneyu(scores[y], scores[~y]).statistic / y.sum() / (~y).sum()


def test_attention_follows_the_columns_that_matter_in_each_row():
    model = kk.AttentionClassifier(seed=0)
    model.fit(*switching_rows(10_000, seed=0)[:2], verbose=0)
    x, y, truth, relevant = switching_rows(4096, seed=1)
    assert auc(y, model.predict_proba(x)[:, 1]) > auc(y, truth) - 0.02
    weights = model.attention(x)
    top = weights.rank(axis=1, ascending=False).to_numpy() <= relevant.sum(1)[:, None]
    assert (top & relevant).sum() / relevant.sum() > 0.9
    table = model.importance(x, y)
    assert set(table.index[-4:]) == {6, 7, 8, 9}
    assert table.permutation.iloc[-4:].abs().max() < 0.01
    assert table.permutation.iloc[:7].min() > 0.02


def test_labels_of_pure_noise_are_not_memorised():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(128, 20)), rng.integers(0, 3, 128)
    model = kk.AttentionClassifier(seed=0)
    model.fit(x, y, verbose=0)
    new = rng.normal(size=(1024, 20)), rng.integers(0, 3, 1024)
    assert model.evaluate(*new) < np.log(3) + 0.3


def test_a_rare_flag_gets_the_attention_that_its_effect_earns():
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.normal(size=4096), rng.random(4096) < 0.005])
    y = x[:, 0] + 30 * x[:, 1]
    model = kk.AttentionRegressor(seed=0)
    model.fit(x, y, verbose=0)
    change = 900 * x[:, 1].mean()
    expected = np.mean(change / (change + 1 + x[:, 0] ** 2))
    assert model.attention(x)[1].mean() == pytest.approx(expected, abs=0.1)


def test_a_handful_of_rows_is_followed():
    x = [[0, 0], [0, 1], [1, 0], [1, 1]]
    model = kk.AttentionClassifier(seed=0)
    model.fit(x, [0, 1, 1, 0], verbose=0)
    assert model.predict(x).tolist() == [0, 1, 1, 0]


@pytest.fixture(scope="module")
def additive():
    """Its effects have variances of 9, 4, 1 and 0, and the rows are sorted by one."""
    rng = np.random.default_rng(0)
    x = pd.DataFrame(
        {
            "noise": rng.normal(size=2048),
            "large": np.sort(rng.normal(size=2048)),
            "shop": rng.choice(list("abcd"), 2048),
            "small": rng.normal(size=2048),
        },
        index=np.arange(2048) + 100,
    )
    y = 3 * x.large + np.where(x.shop < "c", 2, -2) + x.small
    model = kk.AttentionRegressor(seed=0)
    model.fit(x, y, verbose=0)
    return model, x, y


def test_attention_is_each_columns_share_of_the_expected_squared_change(additive):
    model, x, _ = additive
    changes = pd.DataFrame(
        {"noise": 0, "large": 9 + 9 * x.large**2, "shop": 8, "small": 1 + x.small**2}
    )
    expected = changes.div(changes.sum(axis=1), axis=0)
    weights = model.attention(x)
    assert (weights - expected).abs().mean().max() < 0.03
    np.testing.assert_allclose(weights.sum(axis=1), 1)


def test_permutation_importance_is_twice_each_share_of_the_variance(additive):
    model, x, y = additive
    table = model.importance(x, y)
    assert table.index.tolist() == ["large", "shop", "small", "noise"]
    expected = np.array([18, 8, 2, 0]) / y.var()
    assert table.permutation.tolist() == pytest.approx(expected, abs=0.05)
    assert table.attention.to_dict() == pytest.approx(
        model.attention(x).mean().to_dict()
    )


def test_attention_has_the_rows_and_the_columns_of_x(additive):
    model, x, _ = additive
    given = x.iloc[:8, ::-1].assign(unused="text")
    expected = model.attention(x[:8]).assign(unused=0.0)[given.columns]
    pd.testing.assert_frame_equal(model.attention(given), expected)
    assert model.attention(x[:8].to_numpy()).columns.tolist() == x.columns.tolist()
    assert model.attention(x[:0]).shape == (0, 4)


@pytest.mark.brief
@pytest.mark.parametrize("kind", [kk.AttentionClassifier, kk.AttentionRegressor])
def test_shuffling_a_constant_column_changes_nothing(kind):
    x, y = {"constant": np.ones(8), "varied": np.arange(8)}, np.arange(8) // 4
    model = kind(seed=0, **SMALL)
    model.adapt(x, y)
    assert (model.importance(x, y).permutation != 0).to_dict() == {
        "constant": False,
        "varied": True,
    }


def test_the_plain_gate_is_the_reference_network():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(8, 5)), np.arange(8) % 2
    model = kk.AttentionClassifier((6,), "linear", gate="plain", sparsity=0)
    model.adapt(x, y)
    stock = keras.Sequential([keras.Input((5,)), kk.layers.FeatureAttention()])
    stock.add(keras.layers.Dense(6))
    stock.add(keras.layers.Dense(1, "sigmoid"))
    stock.set_weights(model.get_weights())
    expected = stock.predict_on_batch(model.encode(x)["features"])
    np.testing.assert_allclose(model.predict_proba(x)[:, 1:], expected, atol=1e-6)
    with pytest.raises(ValueError, match="gate='soft'"):
        kk.AttentionRegressor(gate="soft")


def adapted(classes):
    x, _ = labelled_data(24)
    y = np.resize(list("bca"[:classes]), 24)
    model = kk.AttentionClassifier(seed=0, **SMALL)
    model.adapt(x, y)
    return model, x, y, model.predict_proba(x), y[:, None] == model.classes


@pytest.mark.parametrize(
    ("classes", "loss"),
    [
        (2, None),
        (2, "binary_crossentropy"),
        (2, keras.losses.BinaryCrossentropy(from_logits=True)),
        (2, "categorical_crossentropy"),
        (2, "sparse_categorical_crossentropy"),
        (3, "crossentropy"),
        (3, keras.losses.SparseCategoricalCrossentropy(from_logits=True)),
    ],
)
def test_every_spelling_of_the_cross_entropy_is_the_true_one(classes, loss):
    model, x, y, probabilities, marks = adapted(classes)
    model.compile(loss=loss, metrics=["accuracy"], jit_compile=False)
    expected = [-np.log(probabilities[marks]).mean(), np.mean(model.predict(x) == y)]
    assert model.evaluate(x, y) == pytest.approx(expected, rel=1e-4)


def test_two_class_metrics_see_the_second_class():
    model, x, y, probabilities, marks = adapted(2)
    model.compile(metrics=[keras.metrics.AUC(5000), "recall"], jit_compile=False)
    expected = (
        auc(marks[:, 1], probabilities[:, 1]),
        np.mean(model.predict(x)[y == "c"] == "c"),
    )
    assert model.evaluate(x, y)[1:] == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"loss": "binary_crossentropy"}, "does not measure 3 classes"),
        ({"metrics": ["auc", "sparse_categorical_accuracy"]}, "in one form"),
    ],
)
def test_objectives_that_would_misread_the_classes_are_refused(arguments, message):
    model = kk.AttentionClassifier()
    model.compile(**arguments)
    with pytest.raises(ValueError, match=message):
        model.fit([1, 2, 3], ["a", "b", "c"])
    assert not model.built


@pytest.mark.brief
def test_class_weights_move_the_probabilities_and_spare_validation():
    x, y = np.zeros(16), np.resize(["no", "no", "no", "yes"], 16)
    model = kk.AttentionClassifier(seed=0, **SMALL)
    weighted = {"class_weight": {"yes": 9}, "validation_data": (x, y)}
    history = model.fit(x, y, epochs=150, verbose=0, **weighted).history
    assert model.predict_proba(x[:1])[0] == pytest.approx([0.25, 0.75], abs=0.05)
    assert history["val_loss"][-1] == pytest.approx(model.evaluate(x, y))

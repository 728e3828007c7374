import keras
import numpy as np
import pytest
from cases import to_numpy
from scipy import special

from kerakit import layers

pytestmark = pytest.mark.brief
X = np.random.default_rng(0).normal(size=(6, 4)).astype("float32")


def test_the_gate_is_a_softmax_of_the_row_multiplied_into_it():
    gate = layers.FeatureAttention(groups=[0, 1, 1, 2])
    gated, weights = to_numpy(gate(X, return_attention_scores=True))
    kernel, bias = gate.get_weights()
    expected = special.softmax(X @ kernel + bias, axis=1)
    np.testing.assert_allclose(weights, expected, atol=1e-6)
    np.testing.assert_allclose(gated, X * expected[:, [0, 1, 1, 2]], atol=1e-6)


@pytest.mark.parametrize(
    ("groups", "message"), [([0, 2, 2, 2], "every number"), ([0, 1], "4 features")]
)
def test_groups_that_do_not_fit_are_refused(groups, message):
    with pytest.raises(ValueError, match=message):
        layers.FeatureAttention(groups=groups)(X)


def test_the_gate_works_first_in_a_sequential_model():
    model = keras.Sequential([layers.FeatureAttention(), keras.layers.Dense(1)])
    model.compile(keras.optimizers.SGD(0.1), "mse")
    losses = [model.train_on_batch(X, X[:, :1]) for _ in range(3)]
    assert losses[-1] < losses[0]


def test_one_hot_features_are_centred_and_an_unknown_code_is_average():
    layer = layers.OneHotColumns([[0.5, 0.25, 0.25], None])
    assert to_numpy(layer(np.array([[2, 2], [0, 1], [4, -3]], "float32"))).tolist() == [
        [-0.5, 0.75, -0.25, 2],
        [0, 0, 0, 1],
        [0, 0, 0, -3],
    ]


def test_fourier_features_have_the_frequencies_that_were_set():
    layer = layers.FourierFeatures(2)
    layer.build((None, 4))
    frequencies, amplitudes = np.arange(8.0).reshape(4, 2), np.array([1, 0.5])
    layer.set_waves(frequencies, amplitudes)
    expected = np.hstack([amplitudes * f(X @ frequencies) for f in (np.sin, np.cos)])
    np.testing.assert_allclose(to_numpy(layer(X)), expected, atol=1e-4)
    np.testing.assert_allclose(layer.get_frequencies(), frequencies, atol=1e-5)


def test_hidden_noise_has_its_size_and_is_for_training_alone():
    layer = layers.FeedForward(1, (1,), "linear", noise=0.5)
    zeros = np.zeros((4000, 1), "float32")
    assert not to_numpy(layer(zeros)).any()
    layer.set_weights([np.ones_like(w) for w in layer.get_weights()])
    noisy = to_numpy(layer(zeros, training=True, noise_scale=4.0))
    assert (noisy.mean(), noisy.std()) == pytest.approx((2, 2), abs=0.1)

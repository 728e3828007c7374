import keras
import numpy as np
import pytest
from cases import assert_same_weights, to_numpy
from scipy import integrate, optimize, stats

import kerakit as kk
from kerakit.layers import DenseVariational

X = np.random.default_rng(0).normal(size=(12, 3)).astype("float32")


def built(units=2, **options):
    layer = DenseVariational(units, **{"num_examples": 10} | options)
    layer.build((None, 3))
    rng = np.random.default_rng(1)
    for weight in layer.trainable_weights:
        weight.assign(
            rng.normal(-1 if "scale" in weight.name else 0, 0.5, weight.shape)
        )
    return layer


def small_model(seed=0):
    keras.utils.set_random_seed(seed)
    layers = [DenseVariational(3, "tanh", 12), DenseVariational(1, num_examples=12)]
    model = keras.Sequential([keras.Input((1,)), *layers])
    model.compile(
        "adam", kk.losses.GaussianNLL(0.1), metrics=[kk.losses.GaussianNLL(0.1)]
    )
    return model


def test_the_kl_is_that_of_tensorflow_probability():
    from tensorflow_probability import distributions as tfd

    layer = built(prior=0.7, kl_weight=0.5)
    parts = (tfd.Normal(*normal) for normal in layer.posterior().values())
    expected = sum(
        np.sum(tfd.kl_divergence(part, tfd.Normal(0, 0.7))) for part in parts
    )
    assert to_numpy(layer.losses) == [pytest.approx(expected * 0.5 / 10, rel=1e-5)]


@pytest.mark.brief
def test_a_learned_prior_has_the_least_kl_of_any_scale():
    layer = built(4, prior="learned", use_bias=False)
    mean, stddev = layer.posterior()["kernel"]

    def divergence(log_scales):
        scales = np.exp(log_scales)[:, None]
        return np.sum(
            np.log(scales / stddev) + (mean**2 + stddev**2) / 2 / scales**2 - 0.5
        )

    least = optimize.minimize(divergence, np.zeros(3)).fun
    assert to_numpy(layer.kl_divergence()) == pytest.approx(least, rel=1e-4)


@pytest.mark.brief
def test_a_mixtures_kl_is_its_defining_integral():
    layer = built(1, prior=[(1, 1.0), (3, 0.01)], use_bias=False)

    def integrand(w, mean, stddev):
        prior = stats.norm.pdf(w, 0, 1) / 4 + 3 * stats.norm.pdf(w, 0, 0.01) / 4
        return stats.norm.pdf(w, mean, stddev) * (
            stats.norm.logpdf(w, mean, stddev) - np.log(prior)
        )

    weights = np.reshape(layer.posterior()["kernel"], (2, -1)).T
    expected = sum(
        integrate.quad(integrand, -6, 6, tuple(w), points=[-0.05, 0, 0.05])[0]
        for w in weights
    )
    assert to_numpy(layer.kl_divergence()) == pytest.approx(expected, rel=1e-3)


@pytest.mark.brief
@pytest.mark.parametrize("estimator", ["local", "flipout", "reparameterization"])
def test_every_estimator_draws_the_outputs_true_distribution(estimator):
    layer = built(400, estimator=estimator, seed=0)
    (kernel, kernel_stddev), (bias, bias_stddev) = layer.posterior().values()
    rows = np.repeat(X[:1], 30, axis=0)
    np.testing.assert_allclose(to_numpy(layer(rows)), rows @ kernel + bias, atol=1e-5)
    draws = np.array([to_numpy(layer(rows, training=True)) for _ in range(10)])
    z = (draws - rows @ kernel - bias) / np.sqrt(
        rows**2 @ kernel_stddev**2 + bias_stddev**2
    )
    assert (z.mean(), z.std()) == pytest.approx((0, 1), abs=0.05)
    shared = np.mean(z[:, :-1] * z[:, 1:])
    assert shared == pytest.approx(int(estimator == "reparameterization"), abs=0.08)


@pytest.mark.brief
def test_the_kl_counts_once_however_often_the_layer_is_called():
    layer, inputs = built(3), keras.Input((10, 3))
    model = keras.Model(
        inputs, keras.layers.TimeDistributed(layer)(layer(layer(inputs)))
    )
    model.compile(keras.optimizers.SGD(0.0), lambda y, outputs: 0 * outputs)
    rows = np.ones((2, 10, 3), "float32")
    expected = to_numpy(layer.kl_divergence()) / 10
    assert model.train_on_batch(rows, rows) == pytest.approx(expected, rel=1e-5)


@pytest.mark.brief
@pytest.mark.parametrize("prior", [1.0, "learned", [(1, 1.0), (1, 0.01)]])
def test_a_vanished_scale_and_a_row_of_zeros_leave_training_finite(prior):
    layer = DenseVariational(1, num_examples=4, prior=prior, use_bias=False)
    model = keras.Sequential([keras.Input((3,)), layer])
    layer.kernel_raw_scale.assign(np.full((3, 1), -100.0))
    model.compile("adam", kk.losses.GaussianNLL(1.0))
    assert np.isfinite(model.train_on_batch(np.zeros((2, 3)), np.full(2, 1e6)))
    assert all(np.isfinite(weight).all() for weight in model.get_weights())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"num_examples": None}, "`num_examples` must be the number of training rows"),
        ({"prior": 0}, "prior=0"),
        ({"prior": [1.0, 0.1]}, "pairs"),
        ({"estimator": "flip"}, "estimator='flip'"),
    ],
)
def test_bad_arguments_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        built(**options)


@pytest.mark.brief
def test_the_gaussian_loss_sums_over_outputs():
    y, means, raw = X[:, :2], X[:, 1:], X[::-1, :2]
    for loss, outputs, scales in [
        (kk.losses.GaussianNLL(0.3), means, 0.3),
        (kk.losses.GaussianNLL(), np.hstack([means, raw]), np.logaddexp(0, raw)),
    ]:
        expected = -stats.norm.logpdf(y, means, scales).sum(axis=1).mean()
        assert to_numpy(loss(y, outputs)) == pytest.approx(expected, rel=1e-4)
    with pytest.raises(ValueError, match="2 values for each target"):
        kk.losses.GaussianNLL()(y, means)


@pytest.mark.brief
def test_drawn_functions_are_whole_repeatable_and_of_the_right_spread(tmp_path):
    layer = built(1, prior=2.0)
    model = keras.Sequential([keras.Input((3,)), layer])
    draws = kk.sample_functions(model, X, 20, seed=0, batch_size=7)
    assert len(np.unique(draws[:, 0])) == 20
    design = np.column_stack([X, np.ones(12)])
    assert np.linalg.lstsq(design, draws[..., 0].T)[1].max() < 1e-8  # Each is a plane.
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    np.testing.assert_allclose(
        kk.sample_functions(loaded, X, 20, seed=0), draws, atol=1e-5
    )
    for prior, expected in [(True, 2.0), (False, layer.posterior()["bias"].stddev[0])]:
        biases = kk.sample_functions(model, [[0.0, 0, 0]], 200, prior, seed=1)
        assert biases.std() == pytest.approx(expected, rel=0.15)
    with pytest.raises(ValueError, match="DenseVariational"):
        kk.sample_functions(
            keras.Sequential([keras.Input((3,)), keras.layers.Dense(1)]), X
        )


@pytest.mark.brief
def test_a_warm_up_really_scales_the_kl_in_a_compiled_model():
    model = small_model()
    model.optimizer.learning_rate = 0.0
    warm_up = kk.callbacks.KLWarmUp(4)
    logs = model.fit(
        X[:, :1], X[:, 1], epochs=5, callbacks=[warm_up], verbose=0
    ).history
    assert logs["kl_factor"] == [0.25, 0.5, 0.75, 1, 1]
    full = sum(to_numpy(layer.kl_divergence()) for layer in model.layers) / 12
    expected = np.multiply(logs["kl_factor"], full)
    assert logs["kl"] == pytest.approx(expected, rel=1e-4)
    assert np.subtract(logs["loss"], logs["nll"]) == pytest.approx(expected, rel=1e-3)


@pytest.mark.brief
def test_plotting_the_posterior_leaves_training_as_it_was(tmp_path):
    x, y = X[:, :1], X[:, 1]
    plot = kk.callbacks.PosteriorPlot(x, y, tmp_path / "{epoch}.png", every=1, count=2)
    plain, watched = small_model(), small_model()
    plain.fit(x, y, epochs=2, shuffle=False, verbose=0)
    watched.fit(x, y, epochs=2, shuffle=False, verbose=0, callbacks=[plot])
    assert_same_weights(plain, watched, tolerance=0)
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "0.png",
        "1.png",
        "2.png",
    ]

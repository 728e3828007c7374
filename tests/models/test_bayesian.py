import keras
import numpy as np
import pandas as pd
import pytest
from cases import TINY_ENSEMBLE, assert_same_weights, labelled_data, to_numpy
from scipy import special

import kerakit as kk

NOISE, PRIOR = 2.0, 0.2


def linear_model():
    exact = {"members": 1, "temperature": 1, "scaling": False}
    return kk.BayesianRegressor(
        (), seed=0, prior=PRIOR, noise=NOISE, samples=8, **exact
    )


def linear_rows(correlation=0.0):
    """Returns rows, and the exact posterior's mean and covariance, the bias last."""
    rng = np.random.default_rng(0)
    basis = np.linalg.qr(np.column_stack([np.ones(200), rng.normal(size=(200, 2))]))[0]
    x = basis[:, 1:] * [14, 7] @ [[1, correlation], [0, 1]]
    y = x @ [1.5, -2] + 1 + rng.normal(0, NOISE, 200)
    design = np.column_stack([x, np.ones(200)])
    covariance = np.linalg.inv(design.T @ design / NOISE**2 + np.eye(3) / PRIOR**2)
    return x, y, covariance @ design.T @ y / NOISE**2, covariance


@pytest.mark.parametrize("batch_size", [16, 200])
def test_the_exact_elbo_finds_the_closed_form_posterior(batch_size):
    x, y, mean, covariance = linear_rows()
    model = linear_model()
    model.fit(x, y, batch_size, epochs=40, steps_per_epoch=100, verbose=0)
    kernel, bias = model.network.stack[0].posterior().values()
    assert np.append(kernel.mean, bias.mean) == pytest.approx(mean, rel=0.05)
    stddevs = np.append(kernel.stddev, bias.stddev)
    assert stddevs == pytest.approx(np.sqrt(np.diag(covariance)), rel=0.05)


@pytest.mark.brief
def test_the_kl_is_scaled_for_the_rows_trained_on_and_logged_apart():
    x, y, *_ = linear_rows()
    model = linear_model()
    model.compile(keras.optimizers.SGD(0.0))
    logs = model.fit(x, y, 40, epochs=5, validation_split=0.2, verbose=0).history
    kl = to_numpy(model.network.stack[0].kl_divergence()) / 160
    assert logs["kl"] == pytest.approx([kl / 2, kl, kl, kl, kl], rel=1e-4)
    assert logs["loss"] == pytest.approx(np.add(logs["nll"], logs["kl"]), rel=1e-4)
    results = model.evaluate(x, y, 40, return_dict=True)
    expected = -model.predict_distribution(x).log_prob(y).mean()
    assert (results["nll"], results["kl"]) == pytest.approx((expected, kl), rel=1e-4)


def test_nuts_finds_the_correlation_that_the_approximation_misses():
    x, y, mean, covariance = linear_rows(correlation=2.0)
    model = linear_model()
    model.fit(x, y, 200, epochs=20, steps_per_epoch=100, verbose=0)
    posterior = model.sample_posterior(x, y, draws=500, seed=0)
    assert posterior.r_hat == pytest.approx(1, abs=0.02)
    assert (posterior.effective_sample_size > 400, posterior.divergences) == (True, 0)
    new = np.array([[1.0, 2.0, 1], [3.0, -3.0, 1]])
    exact = np.sqrt(np.diag(new @ covariance @ new.T))
    predictive = posterior.predict_distribution(new[:, :2])
    assert predictive.mean() == pytest.approx(new @ mean, abs=0.07)
    assert predictive.epistemic_stddev() == pytest.approx(exact, rel=0.1)
    assert model.predict_distribution(new[:, :2]).epistemic_stddev()[1] < 0.8 * exact[1]
    assert posterior.sample_functions(new[:, :2], 3, seed=0).shape == (3, 2)
    with pytest.raises(TypeError, match="predict_distribution"):
        posterior.predict_proba(x)


def test_nuts_says_that_it_needs_tensorflow(monkeypatch):
    model = linear_model()
    model.adapt([1, 2], [1, 2])
    monkeypatch.setattr(keras.config, "backend", lambda: "jax")
    with pytest.raises(ValueError, match="needs the TensorFlow backend"):
        model.sample_posterior([1, 2], [1, 2])


def test_doubt_grows_in_a_gap_and_outside_and_shrinks_when_the_gap_is_filled():
    rng = np.random.default_rng(0)
    x = np.append(rng.uniform(-4, -2, 64), rng.uniform(2, 4, 64))
    model = kk.BayesianRegressor(seed=0)
    model.fit(x, 1e6 + np.sin(x) + rng.normal(0, 0.1, 128), verbose=0)
    inside = model.predict_distribution(x)
    assert inside.aleatoric_stddev().mean() == pytest.approx(0.1, rel=0.25)
    assert np.abs(inside.mean() - 1e6 - np.sin(x)).mean() < 0.05
    np.testing.assert_allclose(inside.mean(), model.predict(x), rtol=0, atol=1e-4)
    gap, far = model.predict_distribution([0, 12]).epistemic_stddev()
    assert gap > 3 * inside.epistemic_stddev().mean()
    assert far > 10 * inside.epistemic_stddev().mean()

    x = np.linspace(-2, 2, 128)
    model.fit(x, 1e6 + np.sin(x), epochs=0, verbose=0)
    filled, old = model.predict_distribution([0, 3]).epistemic_stddev()
    assert filled < gap
    assert old < 2 * inside.epistemic_stddev().mean()


@pytest.mark.parametrize(("noise", "loss"), [("learned", None), ("input", "mse")])
def test_each_outputs_noise_is_learned_under_any_loss(noise, loss):
    rng = np.random.default_rng(0)
    x = rng.normal(size=512)
    y = pd.DataFrame({"a": x, "b": -3 * x}) + rng.normal(0, [0.5, 1.5], (512, 2))
    model = kk.BayesianRegressor(seed=0, noise=noise, **TINY_ENSEMBLE)
    model.compile(loss=loss)
    model.fit(x, y, verbose=0)
    predictive = model.predict_distribution(x)
    assert predictive.aleatoric_stddev().mean(axis=0) == pytest.approx(
        [0.5, 1.5], rel=0.15
    )
    assert kk.metrics.coverage(predictive, y) == pytest.approx(0.9, abs=0.04)
    if loss:
        assert model.evaluate(x, y)[0] == pytest.approx(
            np.mean((model.predict(x) - y) ** 2), rel=1e-3
        )


@pytest.mark.brief
def test_drawn_functions_do_not_depend_on_the_batch_or_on_a_reload(tmp_path):
    x = np.linspace(0, 1, 8)
    model = kk.BayesianRegressor(seed=0, unexplored=1, **TINY_ENSEMBLE)
    model.adapt(x, x)
    draws = model.sample_functions(x, 20, seed=0)
    assert (draws.shape, len(np.unique(draws[:, 0]))) == ((20, 8), 20)
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    again = kk.sample_functions(loaded, x[::-1], 20, seed=0, batch_size=7)
    np.testing.assert_allclose(again[:, ::-1], draws, atol=1e-5)


def test_noise_among_many_columns_is_not_memorised():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(812, 10))
    y = x[:, 0] + rng.normal(size=812)
    model = kk.BayesianRegressor(seed=0)
    model.fit(x[:300], y[:300], verbose=0)
    predictive = model.predict_distribution(x[300:])
    assert kk.metrics.coverage(predictive, y[300:]) == pytest.approx(0.9, abs=0.06)
    assert predictive.log_prob(y[300:]).mean() > -1.65  # The truth scores -1.42.


def test_mixed_precision_leaves_it_in_float32():
    keras.config.set_dtype_policy("mixed_float16")
    try:
        model = kk.BayesianRegressor(**TINY_ENSEMBLE)
        model.adapt([1, 2], [1, 2])
        assert to_numpy(model(model.encode([1.5]))).dtype == np.float32
    finally:
        keras.config.set_dtype_policy("float32")


def test_prior_functions_need_no_training():
    model = linear_model()
    model.adapt([0, 1], [0, 1])
    draws = model.sample_functions([0, 3], 2000, prior=True, seed=0)
    assert draws.std(axis=0) == pytest.approx(PRIOR * np.sqrt([1, 10]), rel=0.05)


def test_a_plot_of_the_posterior_changes_no_weight(tmp_path):
    x = np.arange(8.0)
    plain, watched = (kk.BayesianRegressor(seed=0, **TINY_ENSEMBLE) for _ in range(2))
    plot = kk.callbacks.PosteriorPlot(x, x, tmp_path / "posterior.png", every=1)
    plain.fit(x, x, epochs=2, verbose=0)
    watched.fit(x, x, epochs=2, verbose=0, callbacks=[plot])
    assert_same_weights(plain, watched, tolerance=0)
    assert (tmp_path / "posterior.png").exists()


def test_a_classifier_tells_mixed_labels_from_unknown_ground():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(512, 2))
    y = np.where(rng.logistic(size=512) < 4 * x[:, 0], "yes", "no")
    model = kk.BayesianClassifier(seed=0)
    model.fit(x, y, verbose=0)
    errors = model.predict_proba(x)[:, 1] - special.expit(4 * x[:, 0])
    assert np.abs(errors).mean() < 0.05
    new = [[0, 0], [1.5, 0], [0, 30]]
    border, sure, unknown = model.uncertainty(new).itertuples()
    assert border.aleatoric > 0.6 > 0.15 > sure.total
    assert unknown.epistemic > 5 * border.epistemic
    entropies = special.entr(model.predict_proba(new)).sum(axis=1)
    assert [border.total, sure.total, unknown.total] == pytest.approx(
        entropies, abs=1e-5
    )
    assert model.sample_functions(new, 4).sum(axis=2) == pytest.approx(np.ones((4, 3)))


@pytest.mark.brief
def test_a_users_cross_entropy_is_that_of_the_predictions():
    x, y = labelled_data(8)
    model = kk.BayesianClassifier(seed=0, **TINY_ENSEMBLE)
    model.compile(loss="binary_crossentropy")
    model.fit(x, y, epochs=3, class_weight="balanced", verbose=0)
    expected = -np.log(model.predict_proba(x)[y[:, None] == model.classes]).mean()
    assert model.evaluate(x, y)[0] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    "options", [{"noise": "fixed"}, {"noise": 0}, {"prior": "wide"}, {"members": 0}]
)
def test_bad_arguments_are_refused(options):
    with pytest.raises(ValueError, match=f"Received: {next(iter(options))}="):
        kk.BayesianRegressor(**options)


def test_tails_are_students_with_the_normals_90_percent_interval():
    model = kk.BayesianRegressor((), members=1)
    model.adapt([0.0, 1.0], [0.0, 1.0])
    for layer in model.network.stack:  # Leaves no doubt about the function.
        for raw_scale in (layer.kernel_raw_scale, layer.bias_raw_scale):
            raw_scale.assign(np.full(raw_scale.shape, -100.0))
    plain = kk.BayesianRegressor.from_config(model.get_config() | {"tails": None})
    plain.set_weights(model.get_weights())
    heavy, normal = (each.predict_distribution([0.5]) for each in (model, plain))
    ratios = [
        (heavy.quantile(p) - heavy.mean()) / (normal.quantile(p) - normal.mean())
        for p in (0.95, 0.995)
    ]
    # From tables of t with 6 degrees of freedom, and of the normal.
    expected = [1, (3.707 / 1.943) / (2.576 / 1.645)]
    np.testing.assert_allclose(np.ravel(ratios), expected, rtol=0.03)

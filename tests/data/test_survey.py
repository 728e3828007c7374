import numpy as np
import pytest
from scipy import optimize, stats

from kerakit.data import survey


def sample(function, noise, rows=400, columns=1, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-(3**0.5), 3**0.5, (rows, columns))
    return x, function(x[:, :1]) + noise * rng.normal(size=(rows, 1))


@pytest.mark.parametrize("noise", [0.01, 0.1, 1.0])
def test_the_noise_is_measured(noise):
    smoothness = survey.measure_smoothness(*sample(lambda x: np.sin(4 * x), noise))
    assert smoothness.noise_variance**0.5 == pytest.approx(noise, rel=0.15)


@pytest.mark.parametrize("columns", [1, 3, 10, 50])
def test_pure_noise_is_not_taken_for_signal(columns):
    for seed in range(10):
        x, y = sample(np.zeros_like, 1, rows=100, columns=columns, seed=seed)
        waves, smoothness = survey.find_waves(x, y / y.std(), limit=8)
        assert waves == []
        assert smoothness.noise_variance > 0.6


def test_the_deviance_is_that_of_a_gaussian_process():
    x, y = sample(np.sin, 0.2, rows=30)
    deviance, scale, *_ = survey.measure_smoothness(x, y)
    kernel = np.exp(-((x - x.T) ** 2) / (2 * scale**2))

    def negative_log_evidence(logs):
        covariance = np.exp(logs[0]) * kernel + np.exp(logs[1]) * np.eye(30)
        return -stats.multivariate_normal(cov=covariance).logpdf(y.T)

    least = optimize.minimize(negative_log_evidence, [0, -2]).fun
    assert deviance + 30 * (1 + np.log(2 * np.pi)) == pytest.approx(2 * least, abs=0.2)


def test_waves_are_found_along_their_column_beside_a_trend():
    def seasons(x):
        return 5 * x**2 + np.sin(90 * x) + 0.3 * np.cos(211 * x)

    x, y = sample(seasons, 0.1, rows=2000, columns=3)
    waves, _ = survey.find_waves(x[:, ::-1], y, limit=2)
    assert waves == [(2, pytest.approx(90, abs=0.2)), (2, pytest.approx(211, abs=0.2))]


def test_gross_outliers_are_not_taken_for_noise_in_every_row():
    x, y = sample(lambda x: np.sin(4 * x), 0.1)
    y[::50] += 300
    _, smoothness = survey.survey(x, y, limit=8)
    assert smoothness.noise_variance**0.5 == pytest.approx(0.1, rel=0.2)


def test_a_bump_is_not_a_wave():
    x, y = sample(lambda x: np.exp(-((x / 0.2) ** 2)), 0.02)
    assert survey.find_waves(x, y, limit=8)[0] == []


@pytest.mark.parametrize("rows", [1, 2, 50])
def test_constants_can_be_measured(rows):
    waves, smoothness = survey.find_waves(np.zeros((rows, 2)), np.zeros((rows, 1)), 8)
    assert (waves, smoothness.noise_variance) == ([], 0)
    assert smoothness.length_scale > 0


@pytest.mark.parametrize("height", [0, 1])
def test_neighbours_tell_fine_detail_from_noise(height):
    rng = np.random.default_rng(0)
    x = rng.uniform(-1.7, 1.7, (8000, 3))
    detail = height * np.sin(7 * x).prod(axis=1)
    y = (x[:, 0] + detail + rng.normal(0, 0.1, len(x)))[:, None]
    smoothness = survey.measure_smoothness(x, y)
    assert (survey.detail_scale(x, y, smoothness) is not None) == height

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

import kerakit as kk


def mixture(seed=0, shape=(5, 4, 2), **options):
    rng = np.random.default_rng(seed)
    means, scales = 3 * rng.normal(size=shape), np.exp(2 * rng.normal(size=shape))
    return kk.Predictive(means, scales, **options)


def test_it_agrees_with_tensorflow_probability():
    ours = mixture(offset=[1e6, 0], unit=[10, 0.1])
    theirs, y = ours.to_tfp(), ours.sample(1, seed=0)[0]
    assert tuple(theirs.batch_shape) == ours.shape == (4, 2)
    for name, arguments in {
        "mean": (),
        "stddev": (),
        "log_prob": [y],
        "cdf": [y],
    }.items():
        expected = getattr(theirs, name)(*arguments)
        np.testing.assert_allclose(getattr(ours, name)(*arguments), expected, rtol=1e-6)


@given(st.integers(0, 10**6), st.floats(1e-6, 1 - 1e-6), st.integers(1, 6))
def test_a_quantile_inverts_the_cdf(seed, probability, draws):
    predictive = mixture(seed, (draws, 3))
    found = predictive.cdf(predictive.quantile(probability))
    np.testing.assert_allclose(found, probability, atol=1e-8)


def test_one_normal_has_its_textbook_interval():
    low, high = kk.Predictive([[1.0]], [[2.0]], offset=1e9, unit=10).interval(0.95)
    expected = stats.norm(10, 20).interval(0.95)
    assert (low[0] - 1e9, high[0] - 1e9) == pytest.approx(expected)


def test_the_crps_is_its_defining_integral():
    predictive = kk.Predictive([[-1.0], [2.0]], [[0.5], [1.5]], offset=7, unit=3)
    below = integrate.quad(lambda t: predictive.cdf([t])[0] ** 2, -60, 8)[0]
    above = integrate.quad(lambda t: (1 - predictive.cdf([t])[0]) ** 2, 8, 80)[0]
    assert kk.metrics.crps(predictive, [8]) == pytest.approx(below + above)


def test_its_own_samples_are_calibrated_and_wider_ones_are_not():
    predictive = mixture(shape=(3, 100_000))  # More rows than are handled at a time.
    y = predictive.sample(seed=1)[0]
    assert kk.metrics.calibration_error(predictive, y) < 0.005
    low, high = predictive.interval(0.8)
    inside = np.mean((low <= y) & (y <= high))
    assert (
        kk.metrics.coverage(predictive, y, 0.8)
        == inside
        == pytest.approx(0.8, abs=0.01)
    )
    assert kk.metrics.calibration_error(predictive, y + 1e9) == pytest.approx(0.5)


def test_targets_are_matched_by_name_and_never_broadcast():
    predictive, y = mixture(names=["a", "b"]), np.arange(8.0).reshape(4, 2)
    swapped = pd.DataFrame(y, columns=["a", "b"])[["b", "a"]]
    np.testing.assert_array_equal(predictive.cdf(swapped), predictive.cdf(y))
    assert mixture(shape=(5, 4)).log_prob(y[:, :1]).shape == (4,)
    with pytest.raises(ValueError, match=r"y.shape=\(2, 4\)"):
        predictive.log_prob(y.T)
    with pytest.raises(ValueError, match="a blank in row 2"):
        kk.metrics.coverage(predictive, np.where(y == 5, np.nan, y))
    with pytest.raises(ValueError, match="level=90"):
        predictive.interval(90)
    assert mixture(shape=(5, 0)).interval()[0].shape == (0,)

import keras
import numpy as np
import pandas as pd
import pytest
from cases import curve_data

import kerakit as kk


def quick(x, y, **compile_arguments):
    model = kk.CurveRegressor((8,), seed=0)
    model.compile(**compile_arguments)
    model.fit(x, y, epochs=5, verbose=0)
    return model


def fitted(x, y, **arguments):
    model = kk.CurveRegressor(seed=0)
    model.fit(x, y, verbose=0, **arguments)
    return model


def rms(errors):
    return np.sqrt(np.mean(np.square(errors)))


def test_the_defaults_fit_a_sine_on_huge_offsets():
    model = fitted(1.7e9 + np.arange(100), 1e9 + np.sin(np.linspace(0, 2 * np.pi, 100)))
    between = np.linspace(0, 99, 1000)
    truth = 1e9 + np.sin(between / 99 * 2 * np.pi)
    assert np.abs(model.predict(1.7e9 + between) - truth).max() < 0.01


def test_the_defaults_fit_many_periods_and_a_sharp_peak_at_once():
    def truth(x):
        return np.column_stack([np.sin(60 * np.pi * x), 1 / (1 + (x * 100 - 40) ** 2)])

    x, between = np.linspace(0, 1, 1000), np.linspace(0, 1, 3001)
    assert np.abs(fitted(x, truth(x)).predict(between) - truth(between)).max() < 0.05


@pytest.mark.parametrize("loss", [None, "mae"])
def test_noise_is_not_fitted_whatever_the_units_of_the_loss_and_the_weights(loss):
    rng = np.random.default_rng(0)
    x = rng.random(120)
    truth = 1000 * np.sin(7 * x)
    y = truth + 400 * rng.normal(size=120)
    y[:20] = 5000
    model = kk.CurveRegressor(seed=0)
    model.compile(loss=loss)
    model.fit(x, y, sample_weight=1e-3 * (y != 5000), verbose=0)
    assert rms(model.predict(x) - truth) < 400 / 3


def test_columns_of_every_kind_are_learned_from():
    def rows(rng):
        day = pd.Timestamp("2020-01-01") + pd.to_timedelta(
            rng.integers(0, 900, 800), "D"
        )
        x = pd.DataFrame(
            {
                "day": day,
                "shop": rng.choice(["north", "south", "east"], 800),
                "sale": rng.random(800) < 0.3,
                "stock": np.where(
                    rng.random(800) < 0.2, np.nan, 10 ** rng.normal(size=800)
                ),
            }
        )
        shop = x.shop.map({"north": 0, "south": 2, "east": -1})
        return x, (day.day_of_week > 4) + shop * x.sale + np.log10(x.stock).fillna(3)

    rng = np.random.default_rng(0)
    model, (x, y) = fitted(*rows(rng)), rows(rng)
    assert rms(model.predict(x) - y) < y.std() / 20


def test_a_stray_value_in_x_and_one_in_y_spoil_nothing():
    rng = np.random.default_rng(0)
    years = rng.uniform(1990, 2020, 200)
    x, y = years.copy(), np.sin(years / 2) + rng.normal(0, 0.1, 200)
    x[3], y[100] = 9999, 999
    model = kk.CurveRegressor(seed=0)
    model.compile(loss="mae")
    model.fit(x, y, verbose=0)
    assert rms(model.predict(years) - np.sin(years / 2)) < 0.1


def test_many_columns_and_few_rows_are_not_overfitted():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(812, 50))
    y = x.sum(axis=1) + rng.normal(0, 3, 812)
    least_squares = x[300:] @ np.linalg.lstsq(x[:300], y[:300])[0]
    errors = fitted(x[:300], y[:300]).predict(x[300:]) - y[300:]
    assert rms(errors) < 1.15 * rms(least_squares - y[300:])


def test_a_handful_of_rows_is_followed():
    x, y = [1, 2, 3], [1, 4, 9]
    assert fitted(x, y).predict(x) == pytest.approx(y, abs=0.2)


def test_given_layers_make_that_plain_network():
    model = kk.CurveRegressor((7, 7, 7), "sigmoid")
    model.adapt([0, 1], [0, 1])
    assert model.count_params() == 14 + 56 + 56 + 8


@pytest.mark.parametrize("shape", [(12,), (12, 1), (12, 3)])
def test_predictions_have_the_shape_that_y_had(shape):
    x = curve_data(12)[0]
    model = kk.CurveRegressor()
    model.adapt(x.tolist(), np.random.default_rng(0).random(shape).tolist())
    assert model.predict(x).shape == shape
    assert model.predict([]).shape == (0, *shape[1:])


def test_users_losses_and_metrics_see_the_original_units():
    x, y = curve_data(40)
    y = 1e6 + 100 * y
    model = quick(x, y, loss="mse", metrics=["mae"])
    errors = model.predict(x) - y
    expected = [np.mean(errors**2), np.mean(np.abs(errors))]
    assert model.evaluate(x, y) == pytest.approx(expected, rel=1e-3)


def test_a_huge_mean_loses_no_digits_or_is_refused():
    x, y = curve_data(40)
    y = y + 1.7e9
    model = quick(x, y, loss=keras.losses.MeanAbsoluteError(), metrics=["r2_score"])
    errors = model.predict(x) - y
    expected = [np.mean(np.abs(errors)), 1 - np.mean(errors**2) / y.var()]
    assert model.evaluate(x, y) == pytest.approx(expected, rel=1e-3)
    with pytest.raises(ValueError, match="cannot tell them apart"):
        quick(x, y, loss="mape")


def test_a_metric_of_the_targets_themselves_sees_their_mean():
    x, y = curve_data(40)
    model = quick(x, y, metrics=["mape"])
    expected = 100 * np.mean(np.abs(model.predict(x) / y - 1))
    assert model.evaluate(x, y)[1] == pytest.approx(expected, rel=1e-3)
    model.compile()
    assert list(model.evaluate(x, y, return_dict=True)) == ["loss"]


def test_the_default_loss_is_scaled_even_after_a_reload(tmp_path):
    x, y = curve_data(40)
    model = quick(x, y)
    model.save(tmp_path / "model.keras")
    expected = np.mean((model.predict(x) - y) ** 2) / y.var()
    for each in (model, keras.saving.load_model(tmp_path / "model.keras")):
        assert each.evaluate(x, y) == pytest.approx(expected, rel=1e-4)


def test_a_constant_column_and_a_constant_target_are_fitted():
    x = np.column_stack([np.arange(10.0), np.full(10, 0.1)])
    assert quick(x, np.full(10, 7.0)).predict(x) == pytest.approx(7, abs=0.5)


def test_columns_are_matched_by_name():
    x, y = curve_data(12)
    table = pd.DataFrame(x, columns=["a", "b"])
    model = kk.CurveRegressor(seed=0)
    model.adapt(table, pd.Series(y))
    shuffled = table[["b", "a"]].assign(unused="text")
    np.testing.assert_array_equal(model.predict(shuffled), model.predict(x))
    with pytest.raises(ValueError, match="no column 'b'"):
        model.predict(table[["a"]])
    with pytest.raises(ValueError, match=r"shape \(rows, 2\)"):
        model.predict(x[0])


def test_many_batch_sizes_compile_a_few_functions_and_only_once(monkeypatch):
    x, y = curve_data(100)
    model = kk.CurveRegressor((8,))
    model.adapt(x, y)
    traces, call = [], model.network.call
    monkeypatch.setattr(
        model.network, "call", lambda x, training: traces.append(1) or call(x)
    )
    for _ in range(2):
        for count in range(1, 101):
            model.predict(x[:count])
        assert len(traces) == 3  # For 1, 8 and 64 rows.

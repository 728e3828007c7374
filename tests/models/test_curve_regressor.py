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


def test_the_defaults_fit_a_sine_on_huge_offsets():
    seconds = 1.7e9 + np.arange(100.0)
    y = 1e9 + np.sin(np.arange(100) / 99 * 2 * np.pi)
    model = kk.CurveRegressor(seed=0)
    model.fit(seconds, y, verbose=0)
    assert np.abs(model.predict(seconds) - y).max() < 0.03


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


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        ([1, 2, 3], [1, np.nan, 3], "`y` .* 'nan' in row 1, column 0"),
        ([[1, 2], [3, np.inf]], [1, 2], "`x` .* 'inf' in row 1, column 1"),
        ([1, 2], [1, None], "'None' in row 1"),
        (pd.DataFrame({"size": [1, "big"]}), [1, 2], "'big' in row 1, column 'size'"),
        (np.array(["2024-01-01"], "datetime64[ns]"), [1], "finite numbers"),
        ([[1, 2], [3]], [1, 2], "same number of columns"),
        (np.ones((2, 2, 2)), [1, 2], r"shape \(2, 2, 2\)"),
        ("input.csv", [1], "must be a list, array or DataFrame"),
    ],
)
def test_what_is_not_a_table_of_numbers_is_refused(x, y, message):
    with pytest.raises(ValueError, match=message):
        kk.CurveRegressor().fit(x, y)


def test_many_batch_sizes_compile_a_few_functions_and_only_once(monkeypatch):
    x, y = curve_data(100)
    model = kk.CurveRegressor((8,))
    model.adapt(x, y)
    traces, call = [], model.network.call
    monkeypatch.setattr(model.network, "call", lambda x: traces.append(1) or call(x))
    for _ in range(2):
        for count in range(1, 101):
            model.predict(x[:count])
        assert len(traces) == 4

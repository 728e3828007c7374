import keras
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import kerakit as kk

AWKWARD = r"_cost in $ \oops $"


@pytest.fixture
def ax():
    axes = Figure(layout="constrained").subplots()
    yield axes
    axes.figure.draw_without_rendering()  # Text that was taken for maths fails here.


def texts(items):
    return [item.get_text() for item in items]


def test_a_curve_runs_from_left_to_right_above_its_residuals(ax):
    x, y = pd.DataFrame({AWKWARD: [3, 1, 2]}), pd.Series([9, 1, 5], name=AWKWARD)
    assert kk.plots.curve(x, y, {AWKWARD: [9, 1, 4]}, ax) is ax
    below = ax.figure.axes[1]
    assert ax.lines[1].get_xydata().tolist() == [[1, 1], [2, 4], [3, 9]]
    assert below.lines[1].get_xydata().tolist() == [[3, 0], [1, 0], [2, 1]]
    assert below.get_xlabel() == ax.get_ylabel() == AWKWARD
    assert texts(ax.get_legend().get_texts()) == ["data", AWKWARD]


def test_a_function_is_drawn_between_the_rows(ax):
    kk.plots.curve([0, 3], [0, 0], np.sin, ax, residuals=False)
    x, y = ax.lines[1].get_data()
    assert np.diff(x).max() < 0.01
    np.testing.assert_allclose(y, np.sin(x))
    assert len(ax.figure.axes) == 1


def test_a_model_is_drawn_along_dates_with_a_gap(ax):
    x = pd.DataFrame({"day": ["2024-01-01", "", "2024-03-01"]})
    model = kk.CurveRegressor((4,))
    model.adapt(x, [1, 2, 3])
    days, values = kk.plots.curve(x, [1, 2, 3], model.predict, ax).lines[1].get_data()
    assert (str(days[0])[:10], str(days[-2])[:10]) == ("2024-01-01", "2024-03-01")
    assert values[0] == pytest.approx(model.predict(x)[0], abs=1e-5)


def test_many_inputs_are_drawn_against_the_prediction(ax):
    y = pd.DataFrame({"a": [1, 2], "b": [3, 4]})
    kk.plots.curve(np.ones((2, 3)), y, [[1, 5], [2, 6]], ax)
    assert ax.lines[1].get_xydata().tolist() == [[5, 3], [6, 4]]
    assert texts(ax.get_legend().get_texts()) == ["a", "b", "perfect fit"]


def test_predictions_that_would_broadcast_are_refused(ax):
    with pytest.raises(ValueError, match=r"shape \(1, 2\)"):
        kk.plots.curve([1, 2], [1, 2], [[1, 2]], ax)


def test_bars_are_sorted_means_and_the_least_share_one(ax):
    weights = pd.DataFrame([[0.1, 0.5, 0.1, 0.3], [0.1, 0.7, 0.1, 0.1]])
    kk.plots.attention(weights.set_axis(["a", AWKWARD, "c", "d"], axis=1), ax, 3)
    assert texts(ax.get_yticklabels()) == [AWKWARD, "d", "2 others"]
    assert [bar.get_width() for bar in ax.patches] == pytest.approx([0.6, 0.2, 0.2])


def test_importance_is_drawn_as_shares(ax):
    table = pd.DataFrame({"attention": [0.2, 0.8, 0], "permutation": [1, 3, -0.1]})
    kk.plots.importance(table, ax)
    widths = [bar.get_width() for bar in ax.patches]
    assert widths == pytest.approx([0.8, 0.2, 0, 0.75, 0.25, 0])
    with pytest.raises(ValueError, match=r"plots\.importance"):
        kk.plots.attention(table, ax)


def test_functions_are_drawn_in_order_over_the_data(ax):
    data = pd.DataFrame({AWKWARD: [1.5]}), [7]
    kk.plots.functions([2, 1], [[[4], [3]], [[6], [5]]], ax, data)
    points = [line.get_xydata().tolist() for line in ax.lines]
    assert points == [[[1, 3], [2, 4]], [[1, 5], [2, 6]], [[1.5, 7]]]
    assert ax.get_xlabel() == AWKWARD
    with pytest.raises(ValueError, match="one output"):
        kk.plots.functions([2, 1], np.ones((3, 2, 2)), ax)


def test_bands_reach_the_ends_of_their_intervals(ax):
    kk.plots.bands([1, 0], kk.Predictive([[10.0, 0.0]], 1.0), ax, levels=[0.95])
    corners = np.unique(ax.collections[0].get_paths()[0].vertices.round(2), axis=0)
    assert corners.tolist() == [[0, -1.96], [0, 1.96], [1, 8.04], [1, 11.96]]


def test_calibration_is_coverage_against_level(ax):
    kk.plots.calibration(kk.Predictive(np.zeros((1, 2)), 1.0), [0, 1], ax)
    levels, shares = ax.lines[0].get_data()
    assert shares.tolist() == np.where(levels < 0.68, 0.5, 1).tolist()


def test_unsorted_bars_keep_the_columns_order(ax):
    kk.plots.attention([0.3, 0.05, 0.5, 0.15], ax, max_bars=3, sort=False)
    assert texts(ax.get_yticklabels()) == ["0", "2", "2 others"]


def test_a_history_places_sparse_validation_at_its_epochs(ax):
    kk.plots.history({"mae": [9, 1, 0.1, 0.05, 0.01], "val_mae": [2, 1]}, ax, "mae")
    assert ax.lines[1].get_xydata().tolist() == [[2, 2], [4, 1]]
    assert ax.get_yscale() == "log"
    with pytest.raises(ValueError, match="Received: name='loss'"):
        kk.plots.history({"mae": [1]}, ax)


def test_a_history_does_not_guess_its_epochs(ax):
    resumed = keras.callbacks.History()
    resumed.epoch = list(range(4, 14))
    resumed.history = {"loss": [1] * 10, "val_loss": [2, 3]}
    with pytest.raises(ValueError, match="Received: validation_freq=None"):
        kk.plots.history(resumed, ax)
    *_, training, validation = kk.plots.history(resumed, ax, validation_freq=4).lines
    assert training.get_xdata().tolist() == list(range(5, 15))
    assert validation.get_xdata().tolist() == [8, 12]


def test_a_long_history_is_thinned_without_losing_a_spike(ax):
    values = np.zeros(100_003)
    values[[777, 4321, -1]] = 5, -3, np.nan
    epochs, drawn = kk.plots.history({"loss": values}, ax).lines[0].get_data()
    assert len(epochs) <= 2002
    assert (epochs[0], epochs[-1]) == (1, 100_003)
    assert (drawn[epochs == 778], drawn[epochs == 4322]) == (5, -3)


def test_activations_are_drawn_as_quartiles_with_their_faults(ax):
    outputs = {AWKWARD: np.arange(5), "b": [[0, 1], [0, 2]], "c": [np.nan, 1]}
    kk.plots.activations(outputs, ax)
    labels = [AWKWARD, "b (50% dead)", "c (50% not finite)"]
    assert texts(ax.get_yticklabels()) == labels
    spans = [each.get_segments()[0][:, 0].tolist() for each in ax.collections]
    assert spans == [[0, 4], [1, 3]]


def test_one_layers_activations_are_a_grid_of_rows_and_units(ax):
    kk.plots.activations([[[1, -4], [3, -2]]], ax)
    assert ax.images[0].get_array().tolist() == [[2, -3]]
    assert ax.images[0].get_clim() == (-3, 3)

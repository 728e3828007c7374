"""What each ready-made plot shows."""

import keras
import numpy as np
import pandas as pd
import pytest
from cases import drive, labelled_data, to_numpy
from keras import layers

import kerakit as kk
from kerakit.callbacks import AttentionPlot, CurvePlot, LossPlot, PosteriorPlot

AWKWARD = r"_cost in $ \oops $"
RNG = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def first_axes(plot, model):
    """Returns the axes of a plot's first picture, which is really rendered."""
    plot.set_model(model)
    plot.on_train_begin()
    return plot._frame.figure.axes


def texts(items):
    return [item.get_text() for item in items]


def widths(ax):
    return [bar.get_width() for bar in ax.patches]


def test_each_logged_number_has_a_panel_that_is_drawn_on_again():
    plot = LossPlot(every=1)
    first_axes(plot, keras.Sequential())
    plot.on_epoch_end(0, {AWKWARD: 1, "loss": 40.0, "f1": np.ones(3), "note": "a"})
    axes = plot._frame.figure.axes
    plot.on_epoch_end(1, {AWKWARD: 2, "loss": 3.0, "val_loss": np.float32(5)})
    assert plot._frame.figure.axes == axes
    assert [ax.get_ylabel() for ax in axes] == ["loss", AWKWARD]
    lines = [line.get_xydata().tolist() for line in axes[0].lines]
    assert lines == [[[1, 40], [2, 3]], [[2, 5]]]
    assert texts(axes[0].get_legend().get_texts()) == ["training: 3", "validation: 5"]


@pytest.mark.parametrize(("initial_epoch", "values"), [(0, [7]), (2, [9, 8, 7])])
def test_losses_carry_on_only_in_a_resumed_fit(initial_epoch, values):
    plot, model = LossPlot(every=1, metrics=["val_loss", "typo"]), keras.Sequential()
    drive(plot, model, logs=[{"loss": 9}, {"loss": 8}])
    first_axes(plot, model)
    plot.on_epoch_end(initial_epoch, {"loss": 7})
    loss, typo = plot._frame.figure.axes
    assert loss.lines[0].get_ydata().tolist() == values
    assert texts(typo.texts) == ["not in the logs"]


class Doubler(keras.Model):
    def call(self, x):
        return 2 * keras.ops.sum(x[0] if isinstance(x, list) else x, axis=1)


@pytest.mark.brief
def test_a_stock_models_curve_is_drawn_from_a_sample_of_many_rows():
    x = pd.DataFrame({AWKWARD: np.arange(5000.0)})
    ax, _ = first_axes(CurvePlot(x, x[AWKWARD] + 1), Doubler())
    (data_x, data_y), (line_x, line_y) = (line.get_data() for line in ax.lines)
    assert len(data_x) == 2000
    assert np.ptp(data_x) > 4900
    np.testing.assert_array_equal(data_y, data_x + 1)
    np.testing.assert_allclose(line_y, 2 * line_x, rtol=1e-6)


def test_with_several_inputs_the_targets_are_drawn_against_the_predictions():
    x = [np.array([[1.0, 2], [3, 4]]), np.ones((2, 5, 5))]
    ax, _ = first_axes(CurvePlot(x, [5, 15]), Doubler())
    assert ax.lines[0].get_xydata().tolist() == [[6, 5], [14, 15]]


@pytest.mark.parametrize("form", ["dicts", "lists", "named outputs"])
def test_each_of_several_outputs_is_drawn_against_its_own_target(form):
    x, inputs = np.array([[1.0, 2], [3, 4]]), keras.Input((2,))
    z, a = layers.Identity(name="z")(inputs[:, :1]), layers.Identity(name="a")(inputs)
    outputs, y = {
        "dicts": ({"z": z, "a": a}, {"z": x[:, 0], "a": x}),
        "lists": ([z, a], [x[:, :1], x]),
        "named outputs": ([z, a], {"a": x, "z": x[:, 0]}),
    }[form]
    _, residuals = first_axes(CurvePlot(x, y), keras.Model(inputs, outputs))
    assert [list(line.get_ydata()) for line in residuals.lines[1:]] == [[0, 0]] * 3


def test_a_curve_needs_one_output_for_each_target_beside_any_scales():
    x, model = np.array([[1.0, 2], [3, 4]]), keras.Sequential([layers.Identity()])
    with pytest.raises(ValueError, match="Received: 2 outputs for 1 targets"):
        first_axes(CurvePlot(x, [5, 6]), model)
    model.compile("adam", kk.losses.GaussianNLL())
    ax, _ = first_axes(CurvePlot(x, [5, 6]), model)
    assert ax.lines[0].get_xydata().tolist() == [[1, 5], [3, 6]]


def test_our_own_models_are_given_raw_data():
    x, y = labelled_data(20)
    model = kk.AttentionRegressor((4,))
    model.adapt(x, y == "high")
    plot = kk.callbacks.Plot([AttentionPlot(x), CurvePlot(x, y == "high")])
    bars, curve, _ = first_axes(plot, model)
    assert texts(bars.get_yticklabels()) == list(x)
    assert widths(bars) == pytest.approx(model.attention(x).mean().tolist())
    np.testing.assert_allclose(curve.lines[0].get_xdata(), model.predict(x))


def test_the_posterior_of_a_model_that_also_puts_out_its_noise():
    model = keras.Sequential([kk.layers.DenseVariational(2, num_examples=3)])
    model.compile("adam", kk.losses.GaussianNLL())
    (ax,) = first_axes(PosteriorPlot([0, 1, 3], [0, 1, 4], count=2), model)
    grid, values = ax.lines[1].get_data()
    assert (grid[0], grid[-1]) == pytest.approx((-1, 4))
    np.testing.assert_allclose(
        values, kk.sample_functions(model, grid, 2, seed=0)[1, :, 0]
    )


@pytest.mark.brief
def test_bars_come_from_a_gate_in_a_stock_model():
    x = pd.DataFrame(RNG.normal(size=(300, 3)), columns=["b", AWKWARD, "a"])
    gate = kk.layers.FeatureAttention()
    (ax,) = first_axes(AttentionPlot(x), keras.Sequential([gate, layers.Dense(1)]))
    weights = to_numpy(gate(x.to_numpy(), return_attention_scores=True)[1])
    assert texts(ax.get_yticklabels()) == list(x)
    assert widths(ax) == pytest.approx(weights.mean(axis=0), abs=1e-6)


def test_any_layer_can_be_named_as_the_weights():
    x = RNG.normal(size=(5, 3))
    model = keras.Sequential([layers.Dense(3, "softmax", name="gate")])
    with pytest.raises(ValueError, match=r"\['gate'\]. Received: layer=None"):
        first_axes(AttentionPlot(x), model)
    (ax,) = first_axes(AttentionPlot(x, layer="gate"), model)
    assert widths(ax) == pytest.approx(to_numpy(model(x)).mean(axis=0), abs=1e-6)


class Reader(keras.Model):
    def __init__(self):
        super().__init__()
        self.attention = layers.MultiHeadAttention(2, 4)

    def call(self, x):
        return self.attention(x[:, :2], x)


@pytest.mark.brief
def test_alignments_come_from_a_stock_attention_layer():
    x, model = RNG.normal(size=(17, 5, 3)).astype("float32"), Reader()
    axes = first_axes(AttentionPlot(x[:2]), model)
    _, heads = to_numpy(model.attention(x[:, :2], x, return_attention_scores=True))
    drawn = [ax.images[0].get_array() for ax in axes if ax.images]
    np.testing.assert_allclose(drawn, heads[:2].mean(axis=1), atol=1e-6)
    with pytest.raises(ValueError, match="Received: 17 rows"):
        first_axes(AttentionPlot(x), model)


class Aligner(keras.Model):
    """Attends evenly. Its own outputs are empty, as an untrained model's may be."""

    def attention(self, x, y=None):
        pairs = zip(x, y or [[]] * len(x), strict=True)
        return [pd.DataFrame(1 / len(s), list(t), list(s)) for s, t in pairs]


def test_a_long_first_output_does_not_squeeze_the_later_alignments():
    model, lengths, seen = Aligner(), iter([30, 2]), []

    def draw(_, ax):
        seen.append(kk.plots.alignment(np.ones((next(lengths), 3)), ax))

    drive(kk.callbacks.Plot(draw, "a.gif"), model, epochs=1)
    assert [ax.get_ylim() for ax in seen] == [(29.5, -0.5), (1.5, -0.5)]


def test_alignments_come_from_a_models_own_method():
    plot = AttentionPlot(["chat", "eau"], [[AWKWARD, "a"], ["o"]])
    first, second = (ax for ax in first_axes(plot, Aligner()) if ax.images)
    assert texts(first.get_yticklabels()) == [AWKWARD, "a"]
    assert texts(second.get_xticklabels()) == ["e", "a", "u"]
    (ax,) = first_axes(AttentionPlot(["chat"]), Aligner())
    assert texts(ax.texts) == ["the output is empty"]

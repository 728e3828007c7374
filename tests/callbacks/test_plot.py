"""The mechanism: when pictures are drawn, where they go, and what they leave alone."""

import gc
import random
import weakref

import keras
import matplotlib
import numpy as np
import pytest
from cases import ROOT, assert_same_weights, drive
from hypothesis import given
from hypothesis import strategies as st
from keras import layers
from matplotlib import pyplot
from PIL import Image, ImageSequence
from scipy import sparse

import kerakit as kk
from kerakit.callbacks import CurvePlot, LossPlot, Plot, SanityCheck, animation, pace
from kerakit.training import hooks

X = np.linspace(0, 1, 24, dtype="float32")[:, None]
Y = np.sin(6 * X)
SMALL = (2, 1.5)


def blank(model, ax):
    ax.set_axis_off()


def pixels(path):
    with Image.open(path) as film:
        return [np.array(each.convert("RGB")) for each in ImageSequence.Iterator(film)]


@pytest.fixture
def model():
    return keras.Sequential([keras.Input((1,)), layers.Dense(1)])


@pytest.mark.brief
def test_the_weights_are_the_same_whatever_a_plot_does(tmp_path):
    def meddle(model, ax):
        model(X, training=True)  # Moves the averages, and the dropout's seed.
        model.predict(X, verbose=0)
        ax.plot([np.random.rand(), random.random()])

    def train(*callbacks):
        keras.utils.set_random_seed(0)
        noisy = [layers.BatchNormalization(), layers.Dropout(0.5)]
        model = keras.Sequential([layers.Dense(4), *noisy, layers.Dense(1)])
        model.compile("sgd", "mse")
        model.fit(X, Y, batch_size=8, epochs=2, verbose=0, callbacks=list(callbacks))
        return model

    backend = matplotlib.get_backend()
    plot = Plot([CurvePlot(X, Y), meddle, LossPlot()], tmp_path / "all.png", every=1)
    assert_same_weights(train(), train(plot, SanityCheck(X, Y)), tolerance=0)
    assert Image.open(tmp_path / "all.png").width > 1500
    assert (pyplot.get_fignums(), matplotlib.get_backend()) == ([], backend)


@pytest.mark.brief
def test_random_operations_with_no_seed_are_left_where_they_were(tmp_path, model):
    def noise_after(draw):
        keras.utils.set_random_seed(0)
        drive([Plot(draw, tmp_path / "a.svg")] if draw else [], model, epochs=1)
        return float(keras.random.normal(()))

    def meddle(model, ax):
        keras.random.normal((2,))
        blank(model, ax)

    assert noise_after(meddle) == noise_after(None)


def test_the_fast_path_stays_on():
    callbacks = [Plot(blank), LossPlot(), CurvePlot(X, Y), SanityCheck(X, Y)]
    assert not hooks.need_single_batches(callbacks, "train")
    assert not hooks.need_single_batches(callbacks, "test")


def test_frames_are_numbered_and_other_braces_are_kept(tmp_path, model):
    drive(Plot(blank, tmp_path / "{a}" / "{epoch:03d}.svg", 2), model, epochs=3)
    names = sorted(path.name for path in (tmp_path / "{a}").iterdir())
    assert names == ["000.svg", "002.svg", "003.svg"]
    assert "before training" in (tmp_path / "{a}" / "000.svg").read_text()
    assert "after epoch 3" in (tmp_path / "{a}" / "003.svg").read_text()


@pytest.mark.parametrize("name", ["a.png", "a.PDF", "a.gif"])
def test_a_reader_keeps_a_whole_file_while_it_is_replaced(tmp_path, model, name):
    path = tmp_path / name
    plot = Plot(blank, path, size=SMALL)
    plot.set_model(model)
    plot.on_train_begin()
    first = path.read_bytes()
    assert name[2:].upper().encode() in first[:4]
    with path.open("rb") as reader:
        plot.on_epoch_end(0)
        plot.on_train_end()
        assert reader.read() == first != path.read_bytes()
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("name", ["folder.png", "file/a.gif"])
def test_an_unwritable_path_costs_no_training(tmp_path, model, name):
    (tmp_path / "folder.png").mkdir()
    (tmp_path / "file").touch()
    model.compile("sgd", "mse")
    with pytest.raises(OSError, match="Received: filepath="):
        model.fit(X, Y, verbose=0, callbacks=[Plot(blank, tmp_path / name)])
    assert int(model.optimizer.iterations.numpy()) == 0
    assert len(list(tmp_path.iterdir())) == 2


def test_later_errors_warn_once_and_the_animation_is_still_made(tmp_path, model):
    values = iter([1, 2])
    plot = Plot(
        lambda _, ax: ax.bar(0, next(values)), tmp_path / "a.gif", 1, size=SMALL
    )
    with pytest.warns(UserWarning, match="after epoch 2.*StopIteration") as caught:
        drive(plot, model, epochs=5)
    assert len(caught) == 1
    assert len(pixels(tmp_path / "a.gif")) == 2


def test_an_interrupted_fits_animation_is_written_at_exit(tmp_path, model, monkeypatch):
    def interrupt(epoch, logs):
        if epoch == 2:
            raise KeyboardInterrupt

    at_exit = []
    monkeypatch.setattr(animation.atexit, "register", at_exit.append)
    stop = keras.callbacks.LambdaCallback(on_epoch_begin=interrupt)
    plots = [Plot(blank, tmp_path / name, 1, size=SMALL) for name in ("a.gif", "b.gif")]
    with pytest.raises(KeyboardInterrupt):
        drive([stop, *plots], model, epochs=9)
    drive(Plot(blank, tmp_path / "b.gif", size=SMALL), model, epochs=1)
    for function in at_exit:
        function()
    assert [len(pixels(tmp_path / name)) for name in ("a.gif", "b.gif")] == [3, 2]


def test_a_first_error_is_raised_unless_the_model_has_no_weights_yet(tmp_path, model):
    plot = Plot(lambda model, ax: model.get_weights()[5], tmp_path / "a.svg")
    with pytest.raises(IndexError):
        drive(plot, model, epochs=1)
    plot.set_model(keras.Sequential([layers.Dense(1)]))
    plot.on_train_begin()
    assert "not built yet" in (tmp_path / "a.svg").read_text()


@pytest.mark.parametrize(
    ("make", "received"),
    [
        (lambda: Plot("loss"), "draw='loss'"),
        (lambda: Plot([LossPlot]), "draw=<class"),
        (lambda: Plot(blank, "a.jpg"), "filepath='a.jpg'"),
        (lambda: Plot(blank, "{epoch}.gif"), "filepath="),
        (lambda: Plot(blank, "{epoch:s}.png"), "filepath="),
        (lambda: Plot(blank, 3), "filepath=3"),
        (lambda: Plot(blank, every=0), "every=0"),
        (lambda: Plot(blank, size=(640, 480)), "size="),
        (lambda: LossPlot(metrics="mae"), "metrics of type str"),
        (lambda: CurvePlot(X, Y[:3]), r"len\(x\)=24, len\(y\)=3"),
        (lambda: CurvePlot(iter(X), Y), "x of type iterator"),
        (lambda: CurvePlot(sparse.csr_matrix(X), Y), "x of type csr_matrix"),
        (lambda: CurvePlot(X, None), "y of type NoneType"),
        (lambda: drive(Plot([]), keras.Sequential(), 1), "0 panels"),
        (lambda: drive(Plot(blank, None), keras.Sequential(), 1), "filepath=None"),
    ],
)
def test_bad_arguments_are_named(make, received):
    with pytest.raises((TypeError, ValueError), match=f"Received: {received}"):
        make()


def test_tensorboard_gets_an_image_for_each_frame(tmp_path, model):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    drive(Plot(blank, tmp_path / "a.png", 2, tmp_path / "logs", SMALL), model, epochs=3)
    images = EventAccumulator(str(tmp_path / "logs")).Reload().Images("blank")
    assert [image.step for image in images] == [0, 2, 3]
    assert images[-1].encoded_image_string == (tmp_path / "a.png").read_bytes()


def test_in_a_notebook_one_output_is_updated_in_place(tmp_path):
    import nbclient
    import nbformat

    class Client(nbclient.NotebookClient):
        updates = 0

        def process_message(self, message, *arguments):
            self.updates += message["msg_type"] == "update_display_data"
            return super().process_message(message, *arguments)

    notebook = nbformat.read(ROOT / "examples" / "live_plots.ipynb", as_version=4)
    client = Client(notebook, resources={"metadata": {"path": str(tmp_path)}})
    client.execute()
    (cell,) = [cell for cell in notebook.cells if "model.fit(" in cell.source]
    (picture,) = [each for each in cell.outputs if each.output_type != "stream"]
    assert "image/png" in picture.data
    assert client.updates >= 3
    assert not list(tmp_path.iterdir())


def test_an_animations_axes_stand_still(tmp_path, model):
    heights = iter([1, 3000, 20, 20])

    def draw(model, ax):
        ax.plot([0, 1], [0, next(heights)])

    drive(Plot(draw, tmp_path / "a.gif", 1, size=(3, 2)), model, epochs=3)
    frames = [frame[35:].astype(int) for frame in pixels(tmp_path / "a.gif")]
    assert len(frames) == 4
    inks = [(frame.max(axis=2) < 60) for frame in frames]  # Spines, ticks and labels.
    assert inks[0].sum() > 500
    assert all((ink != inks[0]).sum() < 20 for ink in inks)
    rises = [np.ptp(np.nonzero(f[..., 2] - f[..., 0] > 100)[0]) for f in frames]
    assert rises[1] > 100 > 5 > rises[2]


def test_earlier_frames_take_the_last_ones_scale_and_colours(tmp_path, model):
    seen, sizes = [], iter([1, 9, 4])

    def draw(model, ax):
        ax.figure.colorbar(ax.imshow([[0, next(sizes)]]))
        seen.append(ax)

    loss = LossPlot()
    loss._draw = lambda *a, draw=loss._draw: (draw(*a), seen.append(a[1]))
    logs = [{"loss": 5.0}, {"loss": 0.001}]
    plot = Plot([draw, loss], tmp_path / "a.gif", 1, size=(3, 2))
    drive(plot, model, logs=logs)
    assert {ax.images[0].get_clim() for ax in seen[::2]} == {(0, 9)}
    assert {ax.get_ylim() for ax in seen[::2]} == {(0.5, -0.5)}
    assert len({(ax.get_yscale(), ax.get_ylim()) for ax in seen[1::2]}) == 1
    assert seen[1].get_yscale() == "log"


def test_a_long_animation_keeps_few_frames_evenly_spaced(tmp_path, model, monkeypatch):
    monkeypatch.setattr(animation, "MAX_FRAMES", 6)
    figures, alive = [], []

    def draw(model, ax):
        blank(model, ax)
        figures.append(weakref.ref(ax.figure))
        if len(figures) == 40:
            gc.collect()
            alive.extend(i for i, figure in enumerate(figures) if figure())

    drive(Plot(draw, tmp_path / "a.gif", 1, size=SMALL), model, epochs=39)
    assert alive == [0, 8, 16, 24, 32, 38, 39]
    assert len(pixels(tmp_path / "a.gif")) == 6


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


@given(
    costs=st.lists(st.floats(0.01, 0.1), min_size=1, max_size=3),
    closing=st.floats(0, 0.05),
    epochs=st.integers(1, 400),
    seconds=st.floats(10, 1000),
)
def test_pacing_keeps_to_a_tenth_on_a_simulated_clock(costs, closing, epochs, seconds):
    clock, frames = Clock(), 0
    plots = [object() for _ in costs]

    def draw():
        nonlocal frames
        frames += 1
        for plot, cost in zip(plots, costs, strict=True):
            clock.now += cost
            budget.charge(plot, cost, closing * (frames + 2))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pace, "perf_counter", clock)
        budget = pace.Pace()
        draw()
        for epoch in range(1, epochs + 1):
            clock.now += seconds / epochs
            if budget.is_due(epoch):
                draw()
        draw()
    spent = frames * (sum(costs) + closing * len(costs))
    assert spent <= 0.1 * (seconds + spent)
    assert frames > 4 or seconds < 60 or epochs < 10


def test_the_plots_of_one_fit_share_one_budget(tmp_path, model, monkeypatch):
    clock, drawn = Clock(), []
    monkeypatch.setattr(pace, "perf_counter", clock)
    monkeypatch.setattr(kk.callbacks.plot, "perf_counter", clock)

    def slow(model, ax):
        blank(model, ax)
        clock.now += 1
        drawn.append(ax)

    def train(epoch, logs):
        clock.now += 1

    plots = [Plot(slow, tmp_path / f"{n}.png", size=SMALL) for n in range(2)]
    training = keras.callbacks.LambdaCallback(on_epoch_begin=train)
    drive([training, *plots], model, epochs=200)
    assert 10 <= len(drawn) <= 0.1 * clock.now

"""Times `LossPlot` beside livelossplot, and the share of a `fit` that plots take.

For a frame, each side gets the same logs and writes a PNG of the same size after every
epoch, and they take turns. livelossplot is spared its printed table and the tenth of a
second that it pauses in a script, and its figures are closed for it, off the clock.
"""

import argparse
import contextlib
import io
import statistics
import tempfile
import time
import warnings
from pathlib import Path

import keras
import matplotlib
import numpy as np
from PIL import Image

import kerakit as kk
from kerakit.callbacks import CurvePlot, LossPlot, Plot


class Timed(keras.callbacks.Callback):
    """Adds up the time that another callback takes."""

    def __init__(self, callback):
        super().__init__()
        self.callback, self.seconds = callback, 0.0
        for hook in ("on_train_begin", "on_epoch_end", "on_train_end"):
            setattr(self, hook, self.timed(getattr(callback, hook)))

    def set_model(self, model):
        self.callback.set_model(model)

    def set_params(self, params):
        self.callback.set_params(params)

    def timed(self, hook):
        def run(*arguments, **keywords):
            start = time.perf_counter()
            hook(*arguments, **keywords)
            self.seconds += time.perf_counter() - start

        return run


class StopAfter(keras.callbacks.Callback):
    def __init__(self, seconds):
        super().__init__()
        self.end = time.perf_counter() + seconds

    def on_epoch_end(self, epoch, logs=None):
        self.model.stop_training = time.perf_counter() > self.end


def make_task():
    keras.utils.set_random_seed(0)
    x = np.random.uniform(-3, 3, (1000, 1))
    hidden = [keras.layers.Dense(32, "tanh") for _ in range(2)]
    model = keras.Sequential([keras.Input((1,)), *hidden, keras.layers.Dense(1)])
    model.compile(keras.optimizers.Adam(0.01), "mse", metrics=["mae"])
    return model, x, np.sin(2 * x)


def time_frames(folder, frames, repeats):
    from livelossplot.inputs.keras import PlotLossesCallback
    from livelossplot.outputs import MatplotlibPlot
    from matplotlib import pyplot

    model, x, y = make_task()
    history = model.fit(x, y, epochs=frames, validation_split=0.2, verbose=0).history
    results = {"livelossplot": [], "LossPlot, .png": [], "LossPlot, .gif": []}
    for _ in range(repeats):
        peer = MatplotlibPlot(figpath=str(folder / "peer.png"), figsize=(10, 4.1))
        sides = [
            Timed(PlotLossesCallback(outputs=[peer], mode="notebook")),
            Timed(LossPlot(folder / "ours.png", every=1)),
            Timed(LossPlot(folder / "ours.gif", every=1)),
        ]
        listener = keras.callbacks.CallbackList(sides, model=model, epochs=frames)
        listener.on_train_begin()
        for epoch in range(frames):
            with contextlib.redirect_stdout(io.StringIO()):  # The peer clears the line.
                listener.on_epoch_end(epoch, {k: v[epoch] for k, v in history.items()})
            pyplot.close("all")
        listener.on_train_end()
        # Ours also draw the state before training, which is not counted as a frame.
        for times, side in zip(results.values(), sides, strict=True):
            times.append(1000 * side.seconds / frames)
    sizes = {Image.open(folder / name).size for name in ("peer.png", "ours.png")}
    assert len(sizes) == 1, sizes
    theirs = statistics.median(results["livelossplot"])
    for name, times in results.items():
        median = statistics.median(times)
        spread = f"{min(times):.0f} to {max(times):.0f}"
        print(f"{name}: {median:.0f} ms a frame ({spread}), {median / theirs:.2f}x")


def time_shares(folder, seconds):
    _, x, y = make_task()
    cases = {
        "LossPlot, .png": lambda: [LossPlot(folder / "a.png")],
        "CurvePlot, .gif": lambda: [CurvePlot(x, y, folder / "a.gif")],
        "both, in one .png": lambda: [
            Plot([LossPlot(), CurvePlot(x, y)], folder / "a.png")
        ],
        "both, in two .png files": lambda: [
            LossPlot(folder / "a.png"),
            CurvePlot(x, y, folder / "b.png"),
        ],
    }
    for name, make_plots in cases.items():
        model, plots = make_task()[0], [Timed(plot) for plot in make_plots()]
        start = time.perf_counter()
        callbacks = [StopAfter(seconds), *plots]
        model.fit(
            x, y, epochs=10**6, validation_split=0.2, callbacks=callbacks, verbose=0
        )
        total = time.perf_counter() - start
        print(f"{name}: {sum(p.seconds for p in plots) / total:.1%} of {total:.1f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=50)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--seconds", type=float, nargs="*", default=[10, 30])
    options = parser.parse_args()
    matplotlib.use("agg")
    warnings.filterwarnings("ignore", ".*non-interactive")  # From the peer's `show`.
    print(f"kerakit {kk.__version__} on {keras.backend.backend()}")
    with tempfile.TemporaryDirectory() as folder:
        for seconds in options.seconds:
            time_shares(Path(folder), seconds)
        time_frames(Path(folder), options.frames, options.repeats)


if __name__ == "__main__":
    main()

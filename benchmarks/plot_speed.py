"""Times `LossPlot` beside livelossplot, and measures what plots cost a `fit`.

For a frame, each side gets the same logs and writes a PNG of the same size after every
epoch, and they take turns. livelossplot is spared its printed table and the tenth of a
second that it pauses in a script, and its figures are closed for it, off the clock.
"""

import argparse
import contextlib
import io
import resource
import statistics
import tempfile
import time
import warnings

import keras
import matplotlib
import numpy as np
from PIL import Image

import kerakit as kk
from kerakit.callbacks import (
    AttentionPlot,
    CurvePlot,
    LossPlot,
    PlanPlot,
    PosteriorPlot,
    animation,
    pace,
)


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


def time_frames(frames, repeats):
    from livelossplot.inputs.keras import PlotLossesCallback
    from livelossplot.outputs import MatplotlibPlot
    from matplotlib import pyplot

    model, x, y = make_task()
    history = model.fit(x, y, epochs=frames, validation_split=0.2, verbose=0).history
    results = {"livelossplot": [], "LossPlot, .png": [], "LossPlot, .gif": []}
    start, busy = time.perf_counter(), time.process_time()
    for _ in range(repeats):
        peer = MatplotlibPlot(figpath="peer.png", figsize=(10, 4.1))
        sides = [
            Timed(PlotLossesCallback(outputs=[peer], mode="notebook")),
            Timed(LossPlot("ours.png", every=1)),
            Timed(LossPlot("ours.gif", every=1)),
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
    sizes = {Image.open(name).size for name in ("peer.png", "ours.png")}
    assert len(sizes) == 1, sizes
    theirs = statistics.median(results["livelossplot"])
    for name, times in results.items():
        median = statistics.median(times)
        spread = f"{min(times):.0f} to {max(times):.0f}"
        print(f"{name}: {median:.0f} ms a frame ({spread}), {median / theirs:.2f}x")
    print(cores_used(start, busy))


def stock_fit(make_plots):
    model, x, y = make_task()
    return model, (x, y), make_plots(x, y)


def planner_fit():
    worlds, plans = kk.worlds.sample(2000, size=8, seed=0)
    return kk.Seq2SeqPlanner(seed=0), (worlds, plans), [PlanPlot(worlds[0])]


def bayesian_fit():
    _, x, y = make_task()
    return kk.BayesianRegressor(seed=0), (x, y), [PosteriorPlot(x, y)]


def sequence_fit():
    x = [str(number) for number in range(10_000, 12_000)]
    return kk.Seq2Seq(seed=0), (x, [each[::-1] for each in x]), [AttentionPlot(x[:1])]


FITS = {
    "LossPlot, .png": lambda: stock_fit(lambda x, y: [LossPlot()]),
    "LossPlot, .gif": lambda: stock_fit(lambda x, y: [LossPlot("a.gif")]),
    "CurvePlot, .gif": lambda: stock_fit(lambda x, y: [CurvePlot(x, y, "a.gif")]),
    "both, in two .png files": lambda: stock_fit(
        lambda x, y: [LossPlot(), CurvePlot(x, y)]
    ),
    "PlanPlot": planner_fit,
    "PosteriorPlot": bayesian_fit,
    "AttentionPlot": sequence_fit,
}


def time_shares(names, seconds):
    for name in names:
        model, data, plots = FITS[name]()
        plots = [Timed(plot) for plot in plots]
        start, busy = time.perf_counter(), time.process_time()
        callbacks = [StopAfter(seconds), *plots]
        model.fit(
            *data, epochs=10**5, validation_split=0.2, callbacks=callbacks, verbose=0
        )
        total = time.perf_counter() - start
        share = sum(plot.seconds for plot in plots) / total
        print(f"{name}: {share:.1%} of {total:.1f} s", cores_used(start, busy))


def cores_used(start, busy):
    """On one core, less than 1 shows that something else was running."""
    return f"({(time.process_time() - busy) / (time.perf_counter() - start):.2f} cores)"


def measure_memory():
    model, x, y = make_task()
    plot = CurvePlot(x, y, "a.gif", every=1)
    listener = keras.callbacks.CallbackList([plot], model=model)
    listener.on_train_begin()
    start = peak_megabytes()
    for epoch in range(1200):
        listener.on_epoch_end(epoch)
        if epoch + 1 in (150, 300, 600, 1200):
            print(f"{epoch + 1} frames: {peak_megabytes() - start:.0f} MB more")
    listener.on_train_end()
    print(f"written: {peak_megabytes() - start:.0f} MB more")


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024  # On Linux.


def main():
    parts = ["memory", "shares", "frames"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--fits", nargs="+", choices=FITS, default=list(FITS))
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--frames", type=int, default=50)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument(
        "--cpu-clock",
        action="store_true",
        help="pace and time by this process's CPU time: for one core that is shared",
    )
    options = parser.parse_args()
    if options.cpu_clock:
        for module in (time, animation, pace, kk.callbacks.plot):
            module.perf_counter = time.process_time
    matplotlib.use("agg")
    warnings.filterwarnings("ignore", ".*non-interactive")  # From the peer's `show`.
    print(f"kerakit {kk.__version__} on {keras.backend.backend()}")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        if "memory" in options.only:  # First, as a peak never falls.
            measure_memory()
        if "shares" in options.only:
            time_shares(options.fits, options.seconds)
        if "frames" in options.only:
            time_frames(options.frames, options.repeats)


if __name__ == "__main__":
    main()

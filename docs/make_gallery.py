"""Trains some small models, and draws every picture in `gallery.md`."""

import argparse
from pathlib import Path

import keras
import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from PIL import Image

import kerakit as kk
from kerakit import callbacks


def draw(path, plot, *arguments, size=(5.6, 4.2), **options):
    figure = Figure(size, layout="constrained")
    plot(*arguments, ax=figure.subplots(), **options)
    figure.savefig(path)


def stock(folder, rng):
    x = rng.uniform(-3, 3, (250, 1))
    y = np.sin(2 * x) + rng.normal(0, 0.1, x.shape)
    names = ("first", "second", "third")
    hidden = [keras.layers.Dense(24, "relu", name=name) for name in names]
    output = keras.layers.Dense(1, name="output")
    model = keras.Sequential([keras.Input((1,)), *hidden, output])
    model.compile(keras.optimizers.Adam(0.004), "mse", metrics=["mae"])

    def kernel(model, ax):
        weights = model.get_layer("second").get_weights()[0]
        ax.hist(weights.ravel(), bins=30)
        ax.set(xlabel="weight in the second layer", ylabel="count")

    both = [callbacks.LossPlot(metrics=["loss"]), callbacks.CurvePlot(x, y)]
    plots = [
        callbacks.Plot(both, folder / "training.gif", every=4, size=(4.8, 3.6)),
        callbacks.LossPlot(folder / "loss.png"),
        callbacks.Plot(kernel, folder / "own.png"),
    ]
    model.fit(x, y, epochs=60, validation_split=0.2, callbacks=plots, verbose=0)
    outputs = kk.activations(model, np.sort(x, axis=0))
    draw(folder / "activations.png", kk.plots.activations, outputs, size=(5.6, 3))
    draw(folder / "units.png", kk.plots.activations, outputs["third"], size=(5.6, 3))


def bayesian(folder, rng):
    def make_rows(count):
        x = rng.uniform(-3, 3, count)
        return x, np.cos(x) + rng.normal(0, 0.1, count)

    x, y = make_rows(50)
    model = keras.Sequential(
        [
            kk.layers.DenseVariational(8, "tanh", len(x), initial_stddev=0.5),
            kk.layers.DenseVariational(1, num_examples=len(x), initial_stddev=0.5),
        ]
    )
    model.compile(keras.optimizers.Adam(0.02), kk.losses.GaussianNLL(scale=0.1))
    plot = callbacks.PosteriorPlot(x, y, folder / "posterior.png")
    repeated = np.tile(x, 20)[:, None], np.tile(y, 20)
    model.fit(*repeated, batch_size=50, epochs=100, callbacks=[plot], verbose=0)

    model, grid = kk.BayesianRegressor(seed=0), np.linspace(-5, 5, 300)
    model.fit(x, y, verbose=0)
    belief = model.predict_distribution(grid)
    draw(folder / "bands.png", kk.plots.bands, grid, belief, data=(x, y))
    new_x, new_y = make_rows(1000)
    belief = model.predict_distribution(new_x)
    draw(
        folder / "calibration.png", kk.plots.calibration, belief, new_y, size=(4.4, 4.2)
    )


def tables(folder, rng):
    names = ["area", "age", "floor", "distance", "rooms", "postcode"]
    x = pd.DataFrame(rng.normal(size=(600, len(names))), columns=names)
    y = 300 + 60 * x["area"] - 40 * np.tanh(2 * x["distance"]) - 20 * x["age"]
    y = (y + rng.normal(0, 10, len(x))).rename("price")
    model = kk.AttentionRegressor(seed=0)
    plots = [
        callbacks.AttentionPlot(x, filepath=folder / "attention.png"),
        callbacks.CurvePlot(x, y, folder / "predictions.png"),
    ]
    model.fit(x, y, callbacks=plots, verbose=0)
    table = model.importance(x, y)
    draw(folder / "importance.png", kk.plots.importance, table, size=(5, 4.1))


def sequences(folder, rng):
    days = pd.Timestamp("1950") + pd.to_timedelta(rng.integers(0, 36500, 3000), "D")
    x, y = list(days.strftime("%d %b %Y")), list(days.strftime("%Y-%m-%d"))
    model = kk.Seq2Seq(units=48, num_layers=1, dropout=0.1, seed=0)
    plot = callbacks.AttentionPlot(["14 Mar 1987"], filepath=folder / "alignment.png")
    model.fit(x, y, batch_size=32, epochs=12, callbacks=[plot], verbose=0)


def plans(folder, rng):
    world = kk.worlds.sample(8, size=10, seed=1)[0]
    longest = max(world, key=lambda each: len(kk.worlds.solve(each)))
    plot = callbacks.PlanPlot(longest, folder / "plan.png")
    rows = kk.worlds.sample(2000, size=range(5, 9), seed=0)
    kk.Seq2SeqPlanner(seed=0).fit(*rows, callbacks=[plot], verbose=0)


SECTIONS = {each.__name__: each for each in (stock, bayesian, tables, sequences, plans)}


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--output", type=Path, default=Path(__file__).parent / "gallery"
    )
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    options = parser.parse_args(arguments)
    options.output.mkdir(parents=True, exist_ok=True)
    with matplotlib.rc_context({"figure.dpi": 80}):
        for name in options.only:
            keras.utils.set_random_seed(0)
            SECTIONS[name](options.output, np.random.default_rng(0))
    for path in options.output.glob("*.png"):  # A palette makes them far smaller.
        with Image.open(path) as image:
            small = image.convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE)
        small.save(path, optimize=True)


if __name__ == "__main__":
    main()

"""An ordinary Keras script, with kerakit's callbacks added.

Its first network ends in a sigmoid, and `SanityCheck` says why it cannot fit a sine.
The second is trained, filmed, and looked into.
"""

import argparse
from pathlib import Path

import keras
import numpy as np
from matplotlib.figure import Figure

import kerakit as kk


def make_model(last_activation):
    model = keras.Sequential(
        [
            keras.Input((1,)),
            keras.layers.Dense(32, "relu", name="first"),
            keras.layers.Dense(32, "relu", name="second"),
            keras.layers.Dense(1, last_activation, name="output"),
        ]
    )
    model.compile(keras.optimizers.Adam(0.005), "mse")
    return model


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=Path("output"))
    parser.add_argument("--epochs", type=int, default=60)
    options = parser.parse_args(arguments)

    keras.utils.set_random_seed(0)
    x = np.random.uniform(-3, 3, (400, 1))
    y = np.sin(2 * x) + np.random.normal(0, 0.1, x.shape)
    film = options.output / "training.gif"
    plots = [kk.callbacks.LossPlot(), kk.callbacks.CurvePlot(x, y)]
    callbacks = [
        kk.callbacks.SanityCheck(x, y),
        kk.callbacks.Plot(plots, film, every=3),
    ]

    try:
        make_model("sigmoid").fit(x, y, callbacks=callbacks)
    except ValueError as error:
        print(error)

    model = make_model(None)
    model.fit(
        x,
        y,
        epochs=options.epochs,
        validation_split=0.2,
        callbacks=callbacks,
        verbose=0,
    )
    print(f"Without the sigmoid, the loss is {model.evaluate(x, y, verbose=0):.3f}")

    figure = Figure(figsize=(6, 2.4), layout="constrained")
    kk.plots.activations(kk.activations(model, x), figure.subplots())
    figure.savefig(options.output / "activations.png")
    print(f"Drew {film} and {options.output / 'activations.png'}")


if __name__ == "__main__":
    main()

"""The sine reference experiment: a sigmoid output cannot go below 0, and a linear can.

Both networks have three sigmoid layers of 7, and see 30,000 shuffled batches of 4.
"""

import argparse
from pathlib import Path

import keras
import numpy as np

import kerakit as kk

ROWS, BATCH_SIZE = 100, 4


def fit_stock_network(x, y, steps):
    layers = [keras.layers.Dense(units, "sigmoid") for units in (7, 7, 7, 1)]
    network = keras.Sequential([keras.Input((1,)), *layers])
    network.compile(keras.optimizers.Adam(0.001), "mse", steps_per_execution=50)
    # Keras is slow to start an epoch, so all the shuffled passes are made into one.
    rng = np.random.default_rng(0)
    passes = [rng.permutation(ROWS) for _ in range(steps * BATCH_SIZE // ROWS)]
    order = np.concatenate(passes)
    x, y = x.to_numpy()[order], y.to_numpy()[order]
    network.fit(x, y, batch_size=BATCH_SIZE, shuffle=False, verbose=0)
    return network


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=Path("output"))
    parser.add_argument("--steps", type=int, default=30_000)
    options = parser.parse_args(arguments)
    options.output.mkdir(parents=True, exist_ok=True)
    keras.utils.set_random_seed(0)

    grid, path = np.linspace(0, 1, ROWS), options.output / "sine.csv"
    np.savetxt(path, np.column_stack([grid, np.sin(2 * np.pi * grid)]), delimiter=",")
    x, y = kk.read_csv(path)

    curve = kk.CurveRegressor(hidden_units=(7, 7, 7), activation="sigmoid")
    curve.compile(keras.optimizers.Adam(0.001))
    epochs = options.steps * BATCH_SIZE // ROWS
    curve.fit(x, y, batch_size=BATCH_SIZE, epochs=epochs, verbose=0)
    stock = fit_stock_network(x, y, options.steps)

    fits = {
        "linear output": curve.predict(x),
        "sigmoid output": stock.predict(x.to_numpy(), verbose=0)[:, 0],
    }
    for name, predictions in fits.items():
        print(f"Squared error with a {name}: {np.mean((predictions - y) ** 2):.5f}")
    picture = options.output / "sine_reference.png"
    kk.plots.curve(x.to_numpy(), y.to_numpy(), fits).figure.savefig(picture)
    print(f"Drew {picture}")


if __name__ == "__main__":
    main()

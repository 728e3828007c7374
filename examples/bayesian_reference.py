"""The Bayesian reference experiment: a 1-2-1 tanh network on 50 points of a cosine.

It has N(0, 1) priors and noise fixed at 0.1, and takes 1,000 steps of 5 samples on the
exact ELBO. Ten functions are drawn before training, and ten after it.
"""

import argparse
from pathlib import Path

import keras
import numpy as np
from matplotlib import pyplot

import kerakit as kk


def make_model(seed):
    model = kk.BayesianRegressor(
        (2,),
        "tanh",
        seed,
        members=1,
        temperature=1,
        warm_up=0,
        prior=1.0,
        noise=0.1,
        samples=5,
        scaling=False,
    )
    model.compile(keras.optimizers.Adam(0.05))
    return model


def make_rows():
    x = np.linspace(-3, 3, 50)
    return x, np.cos(x) + np.random.default_rng(0).normal(0, 0.1, 50)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=Path("output"))
    options = parser.parse_args(arguments)
    options.output.mkdir(parents=True, exist_ok=True)

    (x, y), grid, model = make_rows(), np.linspace(-5, 5, 400), make_model(seed=0)
    model.adapt(x, y)
    before = model.sample_functions(grid, 10, prior=True, seed=0)
    model.fit(x, y, batch_size=50, epochs=20, steps_per_epoch=50, verbose=0)
    after = model.sample_functions(grid, 10, seed=0)

    errors = (after - np.cos(grid))[:, np.abs(grid) <= 3]
    print(f"Inside the data, the draws miss the cosine by {np.abs(errors).mean():.3f}")
    figure, axes = pyplot.subplots(
        1, 2, figsize=(10, 4), sharey=True, layout="constrained"
    )
    for ax, draws, title in zip(
        axes, (before, after), ("prior", "posterior"), strict=True
    ):
        kk.plots.functions(grid, draws, ax, data=(x, y)).set_title(title, loc="right")
    picture = options.output / "bayesian_reference.png"
    figure.savefig(picture)
    print(f"Drew {picture}")


if __name__ == "__main__":
    main()

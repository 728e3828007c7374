"""Fits curves with CurveRegressor's defaults, and with its peers at their best.

Each peer's settings are picked by the very error that is reported, which favours it.
Times are the median for one fit, and kerakit's include compilation.
"""

import argparse
import itertools
import math
import re
import time
import warnings
from pathlib import Path

import numpy as np
from scipy.interpolate import make_smoothing_spline
from sklearn.compose import TransformedTargetRegressor
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import kerakit as kk


def sine(periods, rows):
    """One split: a clean grid to fit, and a finer one for the largest error."""
    x, fine = np.linspace(0, 1, rows), np.linspace(0, 1, 10_001)
    split = x, np.sin(2 * np.pi * periods * x), fine, np.sin(2 * np.pi * periods * fine)
    return [split], lambda errors: np.abs(errors).max()


def five_folds(x, y, seed, unit=1.0):
    folds = np.array_split(np.random.default_rng(seed).permutation(len(x)), 5)
    splits = [(np.delete(x, f), np.delete(y, f), x[f], y[f]) for f in folds]
    return splits, lambda errors: np.sqrt(np.mean(errors**2)) / unit


def tasks(folder, seed):
    yield "sin(2 pi x), largest error", *sine(1, 100)
    yield "sin(20 pi x), largest error", *sine(10, 1000)
    if folder is None:
        return
    for path in sorted(folder.glob("nist-strd/*.dat")):
        certified = re.search(r"Residual Standard Deviation:\s+(\S+)", path.read_text())
        y, x = np.loadtxt(path, skiprows=60, unpack=True)
        name = f"{path.stem}, RMSE over the certified SD"
        yield name, *five_folds(x, y, seed, float(certified[1]))
    x, y = kk.read_csv(folder / "curves/mcycle.csv")
    yield "mcycle, RMSE", *five_folds(x["times"].to_numpy(), y.to_numpy(), seed)
    path = folder / "curves/co2-mm-mlo.csv"
    x, y = np.loadtxt(path, delimiter=",", skiprows=1, usecols=(1, 2), unpack=True)
    yield "Mauna Loa CO2, RMSE", *five_folds(x, y, seed)


def kerakit(seed, updates=None):
    def fit(x, y):
        model, options = kk.CurveRegressor(seed=seed), {}
        if updates:  # One endless epoch would get no decay, so there are twenty.
            size = next(n for n in range(32, len(x) + 1) if len(x) % n == 0)
            options = {"batch_size": size, "epochs": 20}
            options["steps_per_epoch"] = math.ceil(updates / 20)
        model.fit(x, y, verbose=0, **options)
        return model.predict

    return fit


def scikit_learn(regressor):
    def fit(x, y):
        scaled = make_pipeline(StandardScaler(), regressor)
        model = TransformedTargetRegressor(scaled, transformer=StandardScaler())
        model.fit(x[:, None], y)
        return lambda new: model.predict(new[:, None])

    return fit


def spline(x, y):
    """Rows with one x are averaged, as SciPy needs; it picks the smoothness by GCV."""
    places, groups, counts = np.unique(x, return_inverse=True, return_counts=True)
    steps = (len(places) - 1) / np.ptp(places)  # Its search suits a spacing near 1.
    fitted = make_smoothing_spline(
        places * steps, np.bincount(groups, y) / counts, counts
    )
    return lambda new: fitted(new * steps)


def peers(seed):
    common = {"hidden_layer_sizes": (64, 64), "random_state": seed}
    lbfgs = {"solver": "lbfgs", "max_iter": 3000, "tol": 1e-8}
    adam = {"learning_rate_init": 0.003, "batch_size": 32, "max_iter": 1000}
    adam |= {"n_iter_no_change": 100, "tol": 1e-6}
    settings = [lbfgs | {"alpha": 1e-4}, lbfgs | {"alpha": 1e-2}, adam]
    yield (
        "MLPRegressor",
        [
            scikit_learn(MLPRegressor(activation=activation, **common, **options))
            for activation, options in itertools.product(("tanh", "relu"), settings)
        ],
    )
    shapes = [
        shape
        for scale in (0.02, 0.5)
        for shape in (kernels.RBF(scale), kernels.Matern(scale, nu=2.5))
    ]
    noise = kernels.WhiteKernel(0.01, (1e-9, 10))
    yield (
        "Gaussian process",
        [scikit_learn(GaussianProcessRegressor(1.0 * s + noise)) for s in shapes],
    )
    yield "smoothing spline", [spline]


def run(fit, splits, score):
    """Returns the score over all the held-out rows, and the seconds for a fit."""
    errors, seconds = [], []
    for x, y, new_x, new_y in splits:
        start = time.perf_counter()
        predict = fit(x, y)
        seconds.append(time.perf_counter() - start)
        errors.append(predict(new_x) - new_y)
    return score(np.concatenate(errors)), np.median(seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="holds nist-strd/ and curves/")
    parser.add_argument("--seed", type=int, default=1000)
    parser.add_argument("--no-peers", action="store_true")
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # The peers' notes on convergence.
    threadpool_limits(1, "blas")  # The peers' small products are quickest so.

    for name, *task in tasks(options.data, options.seed):
        error, seconds = run(kerakit(options.seed), *task)
        print(f"{name}\n  kerakit: {error:.4f} in {seconds:.2f} s", flush=True)
        if options.no_peers:
            continue
        best = {}
        for peer, fits in peers(options.seed):
            best[peer], seconds = min(run(fit, *task) for fit in fits)
            print(f"  {peer}: {best[peer]:.4f} in {seconds:.2f} s", flush=True)
        for updates in (250, 1000, 4000):
            error, seconds = run(kerakit(options.seed, updates), *task)
            if error <= best["MLPRegressor"]:
                print(f"  kerakit beats it in {updates} updates: {seconds:.2f} s")
                break


if __name__ == "__main__":
    main()

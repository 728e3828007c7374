"""Scores the Bayesian models' defaults on published splits and on made-up gaps."""

import argparse
import time
from pathlib import Path

import numpy as np
from attention_quality import real
from sklearn.datasets import load_digits
from sklearn.metrics import roc_auc_score

import kerakit as kk

SETS = ("concrete", "energy", "kin8nm", "power-plant", "yacht")


def uci_split(folder, split):
    """Returns x and y to train on, and x and y to test on."""
    table = np.loadtxt(folder / "data.txt")
    features, target, train, test = (
        np.loadtxt(folder / f"index_{part}.txt", dtype=int)
        for part in ("features", "target", f"train_{split}", f"test_{split}")
    )
    x, y = table[:, features], table[:, target]
    return x[train], y[train], x[test], y[test]


def uci(options):
    for name in options.sets:
        results = []
        for split in range(options.splits):
            x, y, new_x, new_y = uci_split(options.data / "uci" / name, split)
            model, start = kk.BayesianRegressor(seed=1000 + split), time.perf_counter()
            model.fit(x, y, verbose=0)
            seconds, p = time.perf_counter() - start, model.predict_distribution(new_x)
            error = np.sqrt(np.mean((p.mean() - new_y) ** 2))
            covered = kk.metrics.coverage(p, new_y)
            results.append([p.log_prob(new_y).mean(), error, covered, seconds])
        likelihood, error, covered, seconds = np.mean(results, axis=0)
        margin = np.std(results, axis=0, ddof=1)[0] / np.sqrt(len(results))
        print(
            f"{name}: log-likelihood {likelihood:.3f} +- {margin:.3f}, "
            f"RMSE {error:.3f}, coverage {covered:.1%}, {seconds:.1f} s",
            flush=True,
        )


def gaps(options):
    """The model's own SD between two clusters and far outside, over that inside."""
    curves = {"sine": lambda x: np.sin(1.5 * x), "cubic": lambda x: x**3 / 50}
    for name, curve in (curves | {"line": lambda x: x / 3}).items():
        ratios = []
        for seed in range(1000, 1003):
            rng = np.random.default_rng(seed)
            x = rng.uniform(2, 4, 100) * rng.choice([-1, 1], 100)
            model = kk.BayesianRegressor(seed=seed)
            model.fit(x, curve(x) + rng.normal(0, 0.1, 100), verbose=0)
            inside, gap, far = (
                model.predict_distribution(places).epistemic_stddev().mean()
                for places in (x, np.linspace(-0.5, 0.5, 8), [-12, 12])
            )
            ratios.append([gap / inside, far / inside])
        gap, far = np.min(ratios, axis=0)
        print(f"{name}: at least {gap:.1f}x in the gap, {far:.0f}x outside", flush=True)


def classes(options):
    real([1000], kk.BayesianClassifier)
    x, y = load_digits(return_X_y=True)
    rng = np.random.default_rng(1000)
    is_test, unknown = rng.random(len(y)) < 0.3, np.isin(y, rng.choice(10, 3, False))
    model = kk.BayesianClassifier(seed=1000)
    model.fit(x[~is_test & ~unknown], y[~is_test & ~unknown], verbose=0)
    score = roc_auc_score(unknown[is_test], model.uncertainty(x[is_test]).epistemic)
    print(f"three digits held out: AUROC {score:.3f}")


def main():
    tasks = {task.__name__: task for task in (uci, gaps, classes)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="holds uci/")
    parser.add_argument("--tasks", nargs="+", choices=tasks, default=list(tasks))
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--splits", type=int, default=20)
    options = parser.parse_args()
    for name in options.tasks:
        tasks[name](options)


if __name__ == "__main__":
    main()

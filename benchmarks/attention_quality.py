"""Checks the attention models' defaults on tables whose relevant columns are known."""

import argparse
import time
import warnings

import numpy as np
from scipy.special import expit
from sklearn import datasets
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import StratifiedKFold
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import kerakit as kk

ROWS = 10_000
# Yoon, Jordon and van der Schaar (2019): each effect, and the columns that it reads.
EFFECTS = [
    (lambda x: x[0] * x[1], range(2)),
    (lambda x: np.square(x[2:6]).sum(axis=0) - 4, range(2, 6)),
    (
        lambda x: -10 * np.sin(0.2 * x[6]) + abs(x[7]) + x[8] + np.exp(-x[9]) - 2.4,
        range(6, 10),
    ),
]
# The effect where the last column is negative, and where it is not.
SETS = [(0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2)]


def synthetic(effects, rng):
    """Returns x, y, the true probabilities, and which cells are relevant."""
    x = rng.normal(size=(ROWS, 11))
    logits, relevant = np.zeros(ROWS), np.zeros(x.shape, bool)
    for effect, rows in zip(effects, (x[:, 10] < 0, x[:, 10] >= 0), strict=True):
        function, columns = EFFECTS[effect]
        logits[rows] = -function(x[rows].T)
        relevant[np.ix_(rows, columns)] = True
    relevant[:, 10] = effects[0] != effects[1]
    return x, rng.random(ROWS) < expit(logits), expit(logits), relevant


def score_attention(model, train, test):
    x, y, _, relevant = test
    start = time.perf_counter()
    model.fit(*train[:2], verbose=0)
    seconds = time.perf_counter() - start
    ranks = model.attention(x).rank(axis=1, ascending=False).to_numpy()
    counts = relevant.sum(axis=1)
    found = ((ranks <= counts[:, None]) & relevant).sum(axis=1) / counts
    return roc_auc_score(y, model.predict_proba(x)[:, 1]), found.mean(), seconds


def syn(seeds):
    for number, effects in enumerate(SETS, start=1):
        results = []
        for seed in seeds:
            rng = np.random.default_rng([seed, number])
            train, test = synthetic(effects, rng), synthetic(effects, rng)
            start = time.perf_counter()
            trees = HistGradientBoostingClassifier(
                learning_rate=0.03, max_iter=1000, early_stopping=True, random_state=0
            ).fit(*train[:2])
            seconds = time.perf_counter() - start
            plain = kk.AttentionClassifier(seed=seed, gate="plain")
            results.append(
                [
                    roc_auc_score(test[1], test[2]),
                    *score_attention(kk.AttentionClassifier(seed=seed), train, test),
                    *score_attention(plain, train, test)[:2],
                    roc_auc_score(test[1], trees.predict_proba(test[0])[:, 1]),
                    seconds,
                ]
            )
        true, auc, top, seconds, plain, plain_top, trees, trees_seconds = np.transpose(
            results
        )
        print(
            f"Syn{number}: true AUC {true.mean():.3f}; kerakit {auc.mean():.3f}, worst "
            f"gap {max(true - auc):.4f}, worst top k {top.min():.1%}, "
            f"{np.median(seconds):.1f} s; plain gate {plain.mean():.3f}, top k "
            f"{plain_top.mean():.1%}; boosted trees {trees.mean():.3f}, "
            f"{np.median(trees_seconds):.1f} s",
            flush=True,
        )


def label_column(seeds):
    """One of 32 columns of noise is replaced by the label."""
    for seed in range(seeds[0], seeds[0] + 10):
        rng = np.random.default_rng(seed)
        x, y = rng.normal(size=(2 * ROWS, 32)), rng.integers(0, 2, 2 * ROWS)
        column = rng.integers(32)
        x[:, column] = y
        model = kk.AttentionClassifier(seed=seed)
        model.fit(x[:ROWS], y[:ROWS], validation_split=0.5, verbose=0)
        means = model.attention(x[ROWS:]).mean()
        print(f"column {column}: {means.idxmax()} is first, with {means.max():.4f}")


def real(seeds, kind=kk.AttentionClassifier):
    """Five-fold log loss on scikit-learn's bundled tables."""
    warnings.simplefilter("ignore")  # The peers' notes on convergence.
    peers = {
        "logistic regression": LogisticRegression(max_iter=1000),
        "MLPClassifier": MLPClassifier(max_iter=1000, random_state=0),
    }
    for load in (datasets.load_wine, datasets.load_breast_cancer, datasets.load_digits):
        x, y = load(return_X_y=True)
        losses = {name: [] for name in ("kerakit", *peers)}
        for train, test in StratifiedKFold(shuffle=True, random_state=seeds[0]).split(
            x, y
        ):
            models = {"kerakit": kind(seed=seeds[0])}
            models["kerakit"].fit(x[train], y[train], verbose=0)
            for name, peer in peers.items():
                scaled = make_pipeline(StandardScaler(), peer)
                models[name] = scaled.fit(x[train], y[train])
            for name, model in models.items():
                losses[name].append(log_loss(y[test], model.predict_proba(x[test])))
        means = (f"{name} {np.mean(each):.3f}" for name, each in losses.items())
        print(f"{load.__name__.removeprefix('load_')}: {', '.join(means)}", flush=True)


def main():
    tasks = {task.__name__: task for task in (syn, label_column, real)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", choices=tasks, default=list(tasks))
    parser.add_argument("--seeds", nargs="+", type=int, default=range(1000, 1005))
    options = parser.parse_args()
    for name in options.tasks:
        tasks[name](options.seeds)


if __name__ == "__main__":
    main()

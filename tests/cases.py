"""A small instance of every model, with data, for the contract suite."""

import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import keras
import numpy as np
import pandas as pd

import kerakit as kk

ROOT = Path(__file__).parent.parent


def curve_data(count, seed=0):
    x = np.random.default_rng(seed).uniform(-2, 2, (count, 2))
    return x, 50 + 10 * np.sin(x[:, 0]) + x[:, 1]


def table_data(count, seed=0):
    """A column of each kind, and a gap. The first two rows have both categories."""
    x, y = curve_data(count, seed)
    table = pd.DataFrame(
        {
            "size": np.where(np.arange(count) == 3, np.nan, x[:, 0]),
            "colour": np.resize(["red", "blue"], count),
            "fresh": x[:, 1] > 0,
            "day": [
                f"2024-{1 + row % 12:02}-{1 + row % 28:02}" for row in range(count)
            ],
        }
    )
    return table, y


def labelled_data(count, seed=0):
    table, y = table_data(count, seed)
    return table, np.where(y > 50, "high", "low")


def route_data(count, seed=0):
    # The first world has every cell kind, so that any sample teaches them all.
    first = kk.GridWorld("SE.\n.#L\n..D")
    worlds, plans = kk.worlds.sample(count, size=range(3, 5), seed=seed)
    return [first, *worlds][:count], [kk.worlds.solve(first), *plans][:count]


def words(count, seed=0):
    """The first has every letter, so that any sample teaches them all."""
    rng = np.random.default_rng(seed)
    others = (rng.choice([*"abcd"], rng.integers(1, 6)) for _ in range(count))
    return ["abcd", *map("".join, others)][:count]


def reversal_data(count, seed=0):
    x = words(count, seed)
    return x, [[letter.upper() * 2 for letter in word[::-1]] for word in x]


def tagged_data(count, seed=0):
    x = [[letter + "x" for letter in word] for word in words(count, seed)]
    return x, [[{"ax": "O", "bx": "B-X"}.get(word, "B-Y") for word in row] for row in x]


def text_data(count, seed=0):
    return words(count, seed), None


@dataclass
class Case:
    name: str
    model_class: type
    data: Callable
    options: dict = field(default_factory=dict)
    metric: str = "accuracy"

    def make(self, seed=0):
        return self.model_class(seed=seed, **self.options)

    def answers(self, model, x, y):
        """Numbers that change with any weight."""
        if hasattr(model, "log_prob"):
            return model.log_prob(x) if y is None else model.log_prob(x, y)
        answers = getattr(model, "predict_proba", model.predict)(x)
        if isinstance(answers, list):
            return np.concatenate(answers)
        if hasattr(model, "predict_distribution"):
            return np.column_stack([answers, model.predict_distribution(x).stddev()])
        if hasattr(model, "attention"):
            return np.column_stack([answers, model.attention(x)])
        return answers


SMALL, ADAPTIVE = {"hidden_units": (8,)}, {"waves": 4, "sparsity": 1}
TINY_ENSEMBLE = {"hidden_units": (4,), "members": 2}
TINY_RECURRENT = {"units": 8, "num_layers": 1, "embedding_units": 4}
QUICK_TO_COMPILE = {"bidirectional": False, "dropout": 0}
CASES = [
    Case("curve", kk.CurveRegressor, curve_data, SMALL | ADAPTIVE, "mae"),
    Case("attention-classifier", kk.AttentionClassifier, labelled_data, SMALL),
    Case("attention-regressor", kk.AttentionRegressor, table_data, SMALL, "mae"),
    Case("bayesian-classifier", kk.BayesianClassifier, labelled_data, TINY_ENSEMBLE),
    Case(
        "bayesian-regressor",
        kk.BayesianRegressor,
        curve_data,
        TINY_ENSEMBLE | {"waves": 2, "unexplored": 1},
        "mae",
    ),
    Case("value-planner", kk.Seq2SeqPlanner, route_data),
    Case(
        "lstm-planner",
        kk.Seq2SeqPlanner,
        route_data,
        {"encoder": "lstm", "units": 8, "num_layers": 1},
    ),
    Case("seq2seq", kk.Seq2Seq, reversal_data, TINY_RECURRENT | QUICK_TO_COMPILE),
    Case(
        "tagger",
        kk.SequenceTagger,
        tagged_data,
        TINY_RECURRENT | QUICK_TO_COMPILE | {"spelling_units": 4},
    ),
    Case("language-model", kk.LanguageModel, text_data, TINY_RECURRENT),
]


def to_numpy(tensors):
    return keras.tree.map_structure(keras.ops.convert_to_numpy, tensors)


def assert_same_weights(first, second, tolerance=1e-5):
    for a, b in zip(first.get_weights(), second.get_weights(), strict=True):
        np.testing.assert_allclose(a, b, atol=tolerance)


def assert_same_outputs(first, second, tolerance=1e-4):
    if isinstance(first, np.ndarray) and first.dtype.kind == "f":
        np.testing.assert_allclose(first, second, atol=tolerance)
    else:
        assert list(first) == list(second)


def updates(model):
    return int(to_numpy(model.optimizer.iterations))


def learning_rate(model):
    return float(to_numpy(model.optimizer.learning_rate))


def drive(callbacks, model, epochs=None, logs=None, initial_epoch=0):
    """Calls callbacks as `fit` would, with no training. Returns each epoch's logs."""
    logs = [{} for _ in range(epochs)] if logs is None else logs
    listener = keras.callbacks.CallbackList(callbacks, epochs=initial_epoch + len(logs))
    for callback in listener.callbacks:
        callback.set_model(model)
    listener.on_train_begin()
    for epoch, each in enumerate(logs, initial_epoch):
        listener.on_epoch_begin(epoch)
        for callback in listener.callbacks:
            callback.on_epoch_end(epoch, each)
    listener.on_train_end()
    return logs


def run_python(*arguments, cwd=None, **environment):
    """Runs a fresh interpreter that can import the test helpers; returns its output."""
    path = os.pathsep.join([str(ROOT / "tests"), str(ROOT)])
    environment |= {"PYTHONPATH": path, "MPLBACKEND": "agg"}
    result = subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=cwd,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 0, result.stdout[-5000:] + result.stderr[-3000:]
    return result.stdout

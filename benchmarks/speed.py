"""Times kerakit beside its peers. Each entry runs alone, in a new process.

Imports are not timed. "first" includes compilation; "warm" is the median of later
calls. Run it on an idle machine.
"""

import argparse
import functools
import os
import runpy
import statistics
import subprocess
import sys
import tempfile
import timeit
import warnings
from pathlib import Path

import keras
import numpy as np
from timing import measure, memory
from workloads import table

import kerakit as kk

X = np.linspace(0, 1, 100)[:, None]
Y = np.sin(2 * np.pi * X[:, 0])
SINE = {"batch_size": 4, "epochs": 1200, "verbose": 0}  # 30,000 steps


def stock_sine_model():
    hidden = [keras.layers.Dense(7, "sigmoid") for _ in range(3)]
    return keras.Sequential([keras.Input((1,)), *hidden, keras.layers.Dense(1)])


def sine_kerakit(folder):
    model = kk.CurveRegressor((7, 7, 7), "sigmoid", seed=0)
    model.compile(keras.optimizers.Adam(0.001))
    measure("30,000 steps", lambda: model.fit(X, Y, **SINE))
    print(f"  squared error {np.mean((model.predict(X) - Y) ** 2):.1e}")


def sine_scikit_learn(folder):
    from sklearn.neural_network import MLPRegressor

    warnings.simplefilter("ignore")  # It is told never to call itself converged.
    model = MLPRegressor(
        hidden_layer_sizes=(7, 7, 7),
        activation="logistic",
        alpha=0,
        batch_size=4,
        max_iter=1200,
        n_iter_no_change=1200,
        random_state=0,
    )
    measure("30,000 steps", lambda: model.fit(X, Y))


def sine_stock_keras(folder, **settings):
    model = stock_sine_model()
    model.compile(keras.optimizers.Adam(0.001), "mse", **settings)
    measure("30,000 steps", lambda: model.fit(X, Y, **SINE))


def predict_stock_keras(folder):
    model = stock_sine_model()
    measure("one row", lambda: model.predict(X[:1], verbose=0), 50)


def fit_reference_gate(model, **options):
    rng = np.random.default_rng(1000)
    x, y = rng.normal(size=(10_000, 32)), rng.integers(0, 2, 10_000)
    x[:, 5] = y
    model.compile("adam", "binary_crossentropy", **options)
    settings = {"batch_size": 64, "epochs": 20, "validation_split": 0.5, "verbose": 0}
    history = measure("20 epochs", lambda: model.fit(x, y, **settings))
    print(f"  validation loss {history.history['val_loss'][-1]:.4f}")


def gate_kerakit(folder):
    fit_reference_gate(
        kk.AttentionClassifier((64,), "linear", gate="plain", sparsity=0)
    )


def gate_stock_keras(folder, **options):
    inputs = keras.Input((32,))
    gated = inputs * keras.layers.Dense(32, "softmax")(inputs)
    outputs = keras.layers.Dense(1, "sigmoid")(keras.layers.Dense(64)(gated))
    fit_reference_gate(keras.Model(inputs, outputs), **options)


def table_calls(folder, rows):
    x, y = table(rows)
    curve, attentive = kk.CurveRegressor(seed=0), kk.AttentionRegressor(seed=0)
    measure("CurveRegressor.fit", lambda: curve.fit(x, y, verbose=0))
    measure("predict", lambda: curve.predict(x), 2)
    measure("predict one row", lambda: curve.predict(x[:1]), 100)
    measure("AttentionRegressor.fit", lambda: attentive.fit(x, y, verbose=0))
    measure("attention", lambda: attentive.attention(x), 2)
    measure("importance", lambda: attentive.importance(x, y), 1)


def planner_fit(folder):
    planner = kk.Seq2SeqPlanner(seed=0)
    worlds, plans = kk.worlds.sample(5000, 5, seed=1000)
    measure("fit on 5,000 5x5 routes", lambda: planner.fit(worlds, plans, verbose=0))
    measure("evaluate on them", lambda: planner.evaluate(worlds, plans), 5)
    measure("save", lambda: planner.save(folder / "planner.keras"))


def time_planning(predict):
    worlds, _ = kk.worlds.sample(1000, 5, seed=1001)
    large, _ = kk.worlds.sample(1, 256, seed=1001)
    plans = measure("1,000 5x5 worlds", lambda: predict(worlds), 50)
    measure("one 5x5 world", lambda: predict(worlds[:1]), 200)
    measure("one 256x256 world", lambda: predict(large), 5)
    print(f"  optimal: {kk.worlds.score(worlds, plans)['optimal']:.1%}")


def plan_kerakit(folder):
    time_planning(load(folder).predict)


def plan_pytorch(folder):
    from torch_planner import TorchPlanner

    planner = load(folder)
    peer = TorchPlanner(planner)
    time_planning(peer.predict)
    worlds, _ = kk.worlds.sample(1000, 5, seed=1001)
    same = sum(map(list.__eq__, peer.predict(worlds), planner.predict(worlds)))
    print(f"  the same plan as kerakit's: {same} of {len(worlds)}")


def plan_in_turns(folder):
    """Warm calls in alternation, so that a change in the machine's speed hits all."""
    from torch_planner import TorchPlanner

    planner = load(folder)
    rivals = {
        "kerakit": planner.predict,
        "PyTorch": TorchPlanner(planner).predict,
        "SciPy": kk.worlds.solver.solve_all,
    }
    for count, size, calls in [(1000, 5, 10), (1, 5, 50), (100, 64, 2), (1, 256, 3)]:
        worlds, _ = kk.worlds.sample(count, size, seed=1001)
        seconds = {name: [] for name in rivals}
        for _ in range(10):
            for name, predict in rivals.items():
                turn = functools.partial(predict, worlds)
                seconds[name] += timeit.repeat(
                    turn, "gc.enable()", repeat=calls, number=1
                )
        medians = (
            f"{n} {statistics.median(s) * 1000:.2f} ms" for n, s in seconds.items()
        )
        print(f"  {count} of {size}x{size}: {', '.join(medians)}", flush=True)


def plan_scipy_dijkstra(folder):
    time_planning(kk.worlds.solver.solve_all)


def plan_hard_cases(folder):
    planner = load(folder)
    rows = ["." * 256, "#" * 255 + ".", "." * 256, "." + "#" * 255] * 64
    winding = "S" + "\n".join(rows)[1:-256] + "D" + "#" * 255
    (plan,) = measure("a 256x256 corridor", lambda: planner.predict([winding]), 1)
    print(f"  its plan has {len(plan):,} steps")
    largest, _ = kk.worlds.sample(1, 1024, seed=1001)
    measure("one 1024x1024 world", lambda: planner.predict(largest), 1)
    worlds, _ = kk.worlds.sample(1000, 5, seed=1001)
    beam = kk.Beam(5)
    measure("1,000 5x5, Beam(5)", lambda: planner.predict(worlds, search=beam), 10)


def memory_growth(folder):
    planner = load(folder)
    planner.predict(["S.\n.D"])
    before = memory("VmRSS")
    for _ in range(10_000):
        planner.predict(["S.\n.D"])
    growth = memory("VmRSS") - before
    print(f"  10,000 one-world calls: {growth:+.1f} MB")


def main_job(folder):
    example = runpy.run_path(Path(__file__).parents[1] / "examples/train_planner.py")
    measure("the README's job", lambda: example["main"](["--output", str(folder)]))


def load(folder):
    return keras.saving.load_model(folder / "planner.keras")


BOTH, TENSORFLOW = ("tensorflow", "jax"), ("tensorflow",)
ENTRIES = {
    "sine_kerakit": (sine_kerakit, BOTH),
    "sine_scikit_learn": (sine_scikit_learn, TENSORFLOW),
    "sine_stock_keras": (sine_stock_keras, BOTH),
    "sine_tuned_keras": (
        functools.partial(sine_stock_keras, jit_compile=True, steps_per_execution=25),
        BOTH,
    ),
    "predict_stock_keras": (predict_stock_keras, BOTH),
    "gate_kerakit": (gate_kerakit, BOTH),
    "gate_stock_keras": (gate_stock_keras, BOTH),
    "gate_tuned_keras": (
        functools.partial(gate_stock_keras, jit_compile=True, steps_per_execution=79),
        BOTH,
    ),
    "small_table": (functools.partial(table_calls, rows=1000), BOTH),
    "large_table": (functools.partial(table_calls, rows=1_000_000), BOTH),
    "planner_fit": (planner_fit, BOTH),
    "plan_kerakit": (plan_kerakit, BOTH),
    "plan_pytorch": (plan_pytorch, TENSORFLOW),
    "plan_scipy_dijkstra": (plan_scipy_dijkstra, TENSORFLOW),
    "plan_in_turns": (plan_in_turns, BOTH),
    "plan_hard_cases": (plan_hard_cases, BOTH),
    "memory_growth": (memory_growth, BOTH),
    "main_job": (main_job, TENSORFLOW),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--entries",
        nargs="+",
        choices=ENTRIES,
        default=list(ENTRIES),
        help="those that plan need planner_fit before them",
    )
    parser.add_argument("--in-this-process", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.in_this_process:
        ENTRIES[options.entries[0]][0](options.in_this_process)
        return
    with tempfile.TemporaryDirectory() as folder:
        for name in options.entries:
            for backend in ENTRIES[name][1]:
                print(f"{name} ({backend})", flush=True)
                subprocess.run(
                    [
                        sys.executable,
                        __file__,
                        "--entries",
                        name,
                        "--in-this-process",
                        folder,
                    ],
                    env=os.environ | {"KERAS_BACKEND": backend},
                    check=True,
                )


if __name__ == "__main__":
    main()

"""Times every model's public calls, for one row, the usual number and ten times that.

Each model has a process of its own on each backend. "first" is the first call at that
size, with any compilation; "warm" is the median of later ones; "peak" is the process's
memory so far. A `fit` is one epoch. Run it on an idle machine.
"""

import argparse
import functools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

BACKENDS = ["tensorflow", "jax", "torch"]
COLUMNS = ["backend", "model", "call", "size", "rows", "first s", "warm ms", "peak MB"]


def time_model(name, folder):
    """Yields a row of the table for each call."""
    import keras

    start = time.perf_counter()
    import kerakit as kk

    yield "import", "", 0, time.perf_counter() - start, None, None
    from timing import time_calls
    from workloads import WORKLOADS

    make, data, usual, others = WORKLOADS[name]
    model, (x, y) = make(), data(10 * usual)
    sizes = {"10x": 10 * usual, "usual": usual, "one": 1}
    calls = {
        "fit": lambda model, x, y: model.fit(x, y, epochs=1, verbose=0),
        "evaluate": lambda model, x, y: model.evaluate(x, y),
        "predict": lambda model, x, y: model.predict(x),
        "encode": lambda model, x, y: model.encode(x, y),
    }
    for call, function in (calls | others).items():
        weights = None
        for size, rows in sizes.items():
            part = x[:rows], None if y is None else y[:rows]
            yield (
                call,
                size,
                rows,
                *time_calls(functools.partial(function, model, *part)),
            )
            weights = weights or model.get_weights()
        model.set_weights(weights)  # Training on one row would spoil the later calls.

    path = folder / "model.keras"
    yield "save", "", 0, *time_calls(lambda: model.save(path))
    yield "load", "", 0, *time_calls(lambda: kk.load_model(path))
    if keras.config.backend() == "tensorflow" and name != "MacroQLearner":
        export = functools.partial(model.export, folder / "served", verbose=False)
        yield "export", "", 0, *time_calls(export, repeats=False)

    stock = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)])
    predict = functools.partial(stock.predict, pd.DataFrame([0.0]).values, verbose=0)
    yield "stock Keras predict", "one", 1, *time_calls(predict)


def summarise(table):
    """Prints the figures that there are targets for."""
    warm = table.pivot(index=["model", "call"], columns=["size", "backend"])["warm ms"]
    calls = warm.index.get_level_values("call")
    sections = {
        "A warm predict of one row, in ms": warm["one"][calls.str.endswith("predict")],
        "Ten times the rows, over the usual": (warm["10x"] / warm["usual"]).dropna(),
        "Peak MB": table.pivot_table("peak MB", "model", "backend", "max"),
        "import kerakit, in s": table[table["call"] == "import"].pivot_table(
            "first s", "call", "backend", "median"
        ),
    }
    for title, figures in sections.items():
        print(f"\n{title}\n{figures.round(2).to_string()}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backends", nargs="+", choices=BACKENDS, default=BACKENDS)
    parser.add_argument("--models", nargs="+", help="names from workloads.py")
    parser.add_argument("--output", type=Path, default=Path("output/every_call.csv"))
    parser.add_argument(
        "--in-this-process", action="store_true", help=argparse.SUPPRESS
    )
    options = parser.parse_args()
    if options.in_this_process:
        (name,), (backend,) = options.models, options.backends
        with tempfile.TemporaryDirectory() as folder:
            rows = [(backend, name, *row) for row in time_model(name, Path(folder))]
        table = pd.DataFrame(rows, columns=COLUMNS).round(3)
        table.to_csv(options.output, mode="a", header=False, index=False)
        print(table.to_string(index=False, na_rep=""), flush=True)
        return

    from workloads import WORKLOADS

    options.output.parent.mkdir(parents=True, exist_ok=True)
    options.output.write_text(",".join(COLUMNS) + "\n")
    for backend in options.backends:
        for name in options.models or WORKLOADS:
            choice = [
                "--backends",
                backend,
                "--models",
                name,
                "--output",
                options.output,
            ]
            subprocess.run(
                [sys.executable, __file__, "--in-this-process", *choice],
                env=os.environ | {"KERAS_BACKEND": backend},
                check=True,
            )
    summarise(pd.read_csv(options.output))


if __name__ == "__main__":
    main()

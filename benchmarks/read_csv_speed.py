"""Times `kk.read_csv` beside `pandas.read_csv`, which is told each file's layout.

The two take turns, and the medians are printed. Run it on an idle machine.
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import kerakit as kk


def make_cases(rows):
    """Yields each case's name, its table, and how pandas writes and reads it."""
    random = np.random.default_rng(0)
    numbers = pd.DataFrame(random.normal(size=(rows, 4)).round(6), columns=[*"abcd"])
    european = {"sep": ";", "decimal": ","}
    cities = random.choice(["Oslo", "New York", "Köln", "Lima", "Osaka"], rows)
    start = pd.Timestamp("2015-01-01")
    days = start + pd.to_timedelta(random.integers(3650, size=rows), unit="D")
    times = pd.date_range(start, periods=rows, freq="min")
    dated = {"parse_dates": ["when"]}
    dotted = european | {"date_format": "%d.%m.%Y"}
    yield "numbers", numbers, {}, {}
    yield "decimal commas", numbers, european, european
    yield "categories", numbers.assign(city=cities), {}, {}
    yield "distinct text", numbers.assign(id=[f"id{i}" for i in range(rows)]), {}, {}
    yield "distinct times", numbers.assign(when=times), {}, dated
    yield "mixed", numbers.assign(city=cities, when=days), dotted, dotted | dated


def seconds(function, *arguments, **options):
    start = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        for name, table, writing, reading in make_cases(arguments.rows):
            table.to_csv(path, index=False, **writing)
            turns = [
                (seconds(kk.read_csv, path), seconds(pd.read_csv, path, **reading))
                for _ in range(arguments.repeats)
            ]
            ours, theirs = map(statistics.median, zip(*turns, strict=True))
            print(f"{name}: {ours:.2f} s, pandas {theirs:.2f} s, {ours / theirs:.2f}x")


if __name__ == "__main__":
    main()

"""The share of optimal plans at default settings, on worlds that were not trained on.

The defaults were chosen on seeds below 1,000; this script uses none of them.
"""

import argparse
import time
from pathlib import Path

from tasks import mazes, spoil, terrain_worlds

import kerakit as kk
from kerakit.worlds import read_movingai, sample, score

TERRAIN_COSTS = [
    {"~": 3, "^": 5, "%": 10},
    {"~": 0.5, "^": 2, "%": 7},
    {"~": 1.7, "^": 4.3, "%": 12.9},
]
MOVINGAI_FILES = [
    ("arena.map", "arena.map.scen"),
    ("random-32-32-10.map", "random-32-32-10-random-1.scen"),
]


def train(task, worlds, plans, seed, **options):
    planner = kk.Seq2SeqPlanner(seed=seed, **options)
    start = time.perf_counter()
    planner.fit(worlds, plans, verbose=0)
    print(f"{task}: fit in {time.perf_counter() - start:.1f} s", flush=True)
    seen = set(map(str, worlds))

    def test(name, new_worlds, search=None):
        new_worlds = [world for world in new_worlds if str(world) not in seen]
        scores = score(new_worlds, planner.predict(new_worlds, search=search))
        print(f"  {name}: {scores['optimal']:.2%} of {len(new_worlds)}", flush=True)

    return test


def small(seed, options):
    test = train("5x5", *sample(5000, 5, seed), seed)
    test("5x5", sample(10_000, 5, seed + 1)[0])


def sizes(seed, options):
    test = train("sizes 5 to 12", *sample(5000, range(5, 13), seed), seed)
    for size in (16, 32, 64, 128, (8, 100), (60, 20)):
        test(f"size {size}", sample(1000, size, seed + 1)[0])
    test("size 64, Beam(5)", sample(1000, 64, seed + 1)[0], kk.Beam(5))
    if options.data:
        folder = options.data / "movingai"
        files = [read_movingai(folder / m, folder / s) for m, s in MOVINGAI_FILES]
        test("MovingAI", [world for worlds in files for world in worlds])


def maze(seed, options):
    test = train("mazes, 15x15", *mazes(1000, 15, seed), seed)
    for size in (15, 28):
        test(f"{size}x{size}", mazes(2000, size, seed + 1)[0])


def terrain(seed, options):
    for costs in TERRAIN_COSTS:
        worlds, plans = terrain_worlds(300, 10, seed, costs)
        larger = terrain_worlds(1000, 20, seed + 1, costs)[0]
        texts = list(map(str, worlds))  # Without their costs.
        for poor in (None, "wandering", "blind"):
            routes = spoil(worlds, plans, poor, seed) if poor else plans
            task = f"terrains {costs}, poor routes: {poor}"
            train(task, texts, routes, seed)("20x20", larger)


def lstm(seed, options):
    test = train("5x5, encoder='lstm'", *sample(5000, 5, seed), seed, encoder="lstm")
    for size in (5, 8, 16):
        test(f"{size}x{size}", sample(2000, size, seed + 1)[0])


def main():
    tasks = {task.__name__: task for task in (small, sizes, maze, terrain, lstm)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", choices=tasks, default=list(tasks))
    parser.add_argument("--seeds", nargs="+", type=int, default=[1000, 2000, 3000])
    parser.add_argument("--data", type=Path, help="the folder that holds movingai/")
    options = parser.parse_args()
    for seed in options.seeds:
        print(f"Seed {seed}")
        for name in options.tasks:
            tasks[name](seed, options)


if __name__ == "__main__":
    main()

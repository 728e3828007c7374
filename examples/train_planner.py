"""Trains a planner on small maps, scores it on larger ones, draws it and saves it."""

import argparse
from pathlib import Path

from matplotlib.figure import Figure

import kerakit as kk


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("map", nargs="?", help="a MovingAI .map file to plan on")
    parser.add_argument("scenarios", nargs="?", help="its .scen file")
    parser.add_argument("--output", type=Path, default=Path("output"))
    parser.add_argument("--routes", type=int, default=5000, help="to learn from")
    parser.add_argument("--epochs", type=int, help="by default, the planner's choice")
    options = parser.parse_args(arguments)
    scenarios = []
    if options.map:
        if not options.scenarios:
            parser.error("a map needs its scenario file")
        try:
            scenarios = kk.worlds.read_movingai(options.map, options.scenarios)
        except (OSError, ValueError) as error:
            parser.error(str(error))

    worlds, plans = kk.worlds.sample(options.routes, size=range(5, 13), seed=0)
    unseen, _ = kk.worlds.sample(500, size=16, seed=1)
    planner = kk.Seq2SeqPlanner(seed=0)
    planner.adapt(worlds, plans)
    untrained = report("Before training, on new 16x16 maps", planner, unseen)

    picture = options.output / "plans.png"
    print(f"Learning from {len(plans):,} routes on 5x5 to 12x12 maps. Watch {picture}")
    callbacks = [
        kk.callbacks.PlanScore(unseen),
        kk.callbacks.PlanPlot(unseen[:4], picture),
    ]
    planner.fit(worlds, plans, epochs=options.epochs, callbacks=callbacks)
    planner.save(options.output / "planner.keras")
    print(f"Saved {options.output / 'planner.keras'}")
    costs = planner.cell_costs()
    print(
        f"Learned costs: space {costs['.']:.2f}, enemy {costs['E']:.2f}, "
        f"life {costs['L']:.2f} (the rules say 1, 3 and 0.5)"
    )
    trained = report("After training, on new 16x16 maps", planner, unseen)
    routes = {"before training": untrained, "after training": trained}
    draw_longest(unseen, routes, options.output / "before_and_after.png")
    report("On new 64x64 maps", planner, kk.worlds.sample(100, size=64, seed=2)[0])

    if scenarios:
        found = report(f"On {options.map}", planner, scenarios)
        draw_longest(scenarios, {"network": found}, options.output / "movingai.png")


def draw_longest(worlds, plans_by_name, path):
    """Draws the world whose best plan is longest, with each set's plan for it."""
    best = [kk.worlds.solve(world) for world in worlds]
    index = max(range(len(worlds)), key=lambda index: len(best[index] or []))
    routes = {name: p[index] for name, p in ({"solver": best} | plans_by_name).items()}
    figure = Figure(figsize=(8, 5), layout="compressed")
    kk.plots.plan(worlds[index], routes, figure.subplots())
    figure.savefig(path)
    print(f"Drew {path}")


def report(title, planner, worlds):
    plans = planner.predict(worlds)
    scores = kk.worlds.score(worlds, plans)
    print(
        f"{title}: {scores['optimal']:.1%} of {len(plans)} plans are optimal, "
        f"and {scores['reached']:.1%} arrive"
    )
    return plans


if __name__ == "__main__":
    main()

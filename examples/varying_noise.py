"""Fits data whose noise varies, and checks the intervals on rows that were held out.

Give it a CSV file with one input and one target, or it makes up a damped wave.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import pyplot

import kerakit as kk


def make_rows(rng):
    time = rng.uniform(0, 10, 600)
    noise = rng.normal(0, 0.03 + 0.4 * np.exp(-((time - 6) ** 2) / 2))
    swing = np.exp(-time / 5) * np.sin(2 * time) + noise
    return pd.DataFrame({"time": time}), pd.Series(swing, name="swing")


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, nargs="?")
    parser.add_argument("--output", type=Path, default=Path("output"))
    options = parser.parse_args(arguments)
    options.output.mkdir(parents=True, exist_ok=True)

    rng = np.random.default_rng(0)
    x, y = kk.read_csv(options.file) if options.file else make_rows(rng)
    held_out = rng.random(len(x)) < 0.3
    model = kk.BayesianRegressor(seed=0)
    model.fit(x[~held_out], y[~held_out])

    predictive, targets = model.predict_distribution(x[held_out]), y[held_out]
    print(f"90% intervals hold {kk.metrics.coverage(predictive, targets):.1%}")
    print(f"CRPS {kk.metrics.crps(predictive, targets):.3f}")
    figure, (left, right) = pyplot.subplots(
        1, 2, figsize=(11, 4.2), width_ratios=(2, 1), layout="constrained"
    )
    kk.plots.bands(x, model.predict_distribution(x), left, data=(x, y))
    kk.plots.calibration(predictive, targets, right)
    picture = options.output / "varying_noise.png"
    figure.savefig(picture)
    print(f"Drew {picture}")


if __name__ == "__main__":
    main()

"""The attention reference experiment: 32 columns of noise, but column 5 is the label.

A softmax gate is multiplied into the input, before 64 linear units and a sigmoid.
The default model is fitted to the same rows for comparison.
"""

import argparse
from pathlib import Path

import numpy as np
from matplotlib import pyplot

import kerakit as kk


def make_rows(count, rng, column=5):
    x, y = rng.normal(size=(count, 32)), rng.integers(0, 2, count)
    x[:, column] = y
    return x, y


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=Path("output"))
    options = parser.parse_args(arguments)
    options.output.mkdir(parents=True, exist_ok=True)

    rng = np.random.default_rng(0)
    (x, y), (test_x, test_y) = make_rows(10_000, rng), make_rows(10_000, rng)
    plain = kk.AttentionClassifier((64,), "linear", seed=0, gate="plain", sparsity=0)
    plain.compile("adam", "binary_crossentropy")
    default = kk.AttentionClassifier(seed=0)
    models = {"The plain gate": plain, "The default": default}

    figure, axes = pyplot.subplots(1, 2, figsize=(9, 6), layout="constrained")
    for (name, model), ax in zip(models.items(), axes, strict=True):
        model.fit(x, y, batch_size=64, epochs=20, validation_split=0.5, verbose=0)
        weights = model.attention(test_x)
        accuracy = np.mean(model.predict(test_x) == test_y)
        means = weights.mean()
        print(
            f"{name}: accuracy {accuracy:.1%}; column {means.idxmax()} has the most "
            f"attention, {means.max():.2f}"
        )
        kk.plots.attention(weights, ax, max_bars=32).set_title(name)
    picture = options.output / "attention_reference.png"
    figure.savefig(picture)
    print(f"Drew {picture}")


if __name__ == "__main__":
    main()

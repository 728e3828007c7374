"""The characters reference experiment: an 8-unit LSTM turns `hihell` into `ihello`."""

import argparse
from pathlib import Path

import keras
from matplotlib import pyplot

import kerakit as kk

X, Y = ["hihell"], ["ihello"]


def train(seed):
    """Returns the tagger and its history, which has one update to an epoch."""
    tagger = kk.SequenceTagger(
        units=8,
        num_layers=1,
        embedding_units=None,
        bidirectional=False,
        dropout=0,
        seed=seed,
    )
    tagger.compile(keras.optimizers.Adam(0.1))
    stop = kk.callbacks.StopAt("val_accuracy", 1.0)
    history = tagger.fit(
        X, Y, epochs=200, validation_data=(X, Y), callbacks=[stop], verbose=0
    )
    return tagger, history


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--output", type=Path, default=Path("output"))
    options = parser.parse_args(arguments)
    options.output.mkdir(parents=True, exist_ok=True)

    tagger, history = train(options.seed)
    learned, other = tagger.predict([*X, "hellhi"])
    print(f"hihell -> {learned} after {len(history.epoch)} updates")
    print(f"hellhi -> {other}")

    figure, ax = pyplot.subplots(figsize=(6, 3.6), layout="constrained")
    right = [6 * share for share in history.history["val_accuracy"]]
    ax.plot(range(1, len(right) + 1), right, "o-", color="#0072B2")
    ax.set(xlabel="updates", ylabel="characters right, of 6", ylim=(-0.2, 6.2))
    ax.xaxis.get_major_locator().set_params(integer=True)
    ax.set_title(f"hihell → {learned}, and hellhi → {other}")
    picture = options.output / "characters_reference.png"
    figure.savefig(picture)
    print(f"Drew {picture}")


if __name__ == "__main__":
    main()

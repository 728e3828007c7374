"""The planner's reference experiment: a plain LSTM encoder-decoder on 5x5 worlds.

It has no attention, no positions and no legality mask, so it must learn the geometry
and the rules from 2,000 routes. Dropout and weight decay keep it from memorising them.
"""

import argparse
from pathlib import Path

import keras

import kerakit as kk

BATCH_SIZE = 50


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=Path("output"))
    parser.add_argument("--epochs", type=int, default=90)
    options = parser.parse_args(arguments)

    worlds, plans = kk.worlds.sample(2000, size=5, walls=0, seed=0)
    new_worlds, new_plans = kk.worlds.sample(1000, size=5, walls=0, seed=1)
    planner = kk.Seq2SeqPlanner(
        encoder="lstm",
        units=64,
        num_layers=2,
        attention=False,
        positions=False,
        bidirectional=False,
        mask_illegal=False,
        augment=False,
        dropout=0.3,
        seed=0,
    )
    updates = options.epochs * len(worlds) // BATCH_SIZE
    rate = keras.optimizers.schedules.CosineDecay(0.005, updates)
    planner.compile(
        keras.optimizers.Adam(rate, clipvalue=5.0, weight_decay=0.6),
        kk.losses.SequenceLoss(),
    )
    picture = options.output / "planner_reference.png"
    history = planner.fit(
        worlds,
        plans,
        batch_size=BATCH_SIZE,
        epochs=options.epochs,
        validation_data=(new_worlds, new_plans),
        callbacks=[kk.callbacks.PlanPlot(new_worlds[:4], picture)],
    )
    scores = kk.worlds.score(new_worlds, planner.predict(new_worlds))
    print(f"Validation loss: {history.history['val_loss'][-1]:.3f}")
    print(f"Optimal plans: {scores['optimal']:.1%}; arriving: {scores['reached']:.1%}")
    print(f"Drew {picture}")


if __name__ == "__main__":
    main()

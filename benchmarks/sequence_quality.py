"""Scores the sequence models' defaults on the test rows of public sets."""

import argparse
import runpy
import time
from pathlib import Path

import corpora
import keras
import numpy as np

import kerakit as kk

SEED = 1000


def fitted(model, *data, **options):
    start = time.perf_counter()
    model.fit(*data, verbose=0, **options)
    print(f"  fit in {time.perf_counter() - start:.0f} s", flush=True)
    return model


def share_wrong(outputs, truths):
    return np.mean([a != b for a, b in zip(outputs, truths, strict=True)])


def g2p(options):
    errors = []
    for language in options.languages:
        model = fitted(
            kk.Seq2Seq(seed=SEED), *corpora.g2p(options.data, language, "train")
        )
        x, y = corpora.g2p(options.data, language, "test")
        errors.append(share_wrong(model.predict(x, search=kk.Beam(5)), y))
        print(f"  {language}: word error rate {errors[-1]:.2%}", flush=True)
    print(f"  mean: {np.mean(errors):.2%}")


def scan(options):
    model = fitted(kk.Seq2Seq(seed=SEED), *corpora.scan(options.data, "train"))
    x, y = corpora.scan(options.data, "test")
    print(f"  exact: {1 - share_wrong(model.predict(x), y):.2%}")


def irish(options):
    model = fitted(kk.SequenceTagger(seed=SEED), *corpora.irish(options.data, "train"))
    x, y = corpora.irish(options.data, "test")
    wrong = share_wrong(np.concatenate(model.predict(x)), np.concatenate(y))
    print(f"  accuracy: {1 - wrong:.2%}")


def chunks(options):
    model = fitted(
        kk.SequenceTagger(seed=SEED), *corpora.chunks(options.conll, "train")
    )
    x, y = corpora.chunks(options.conll, "test")
    print(f"  span F1: {kk.metrics.span_f1(y, model.predict(x)):.2%}")


def shakespeare(options):
    """The weights are kept after each epoch, and scored once the clock has stopped."""
    text, held_out = corpora.shakespeare(options.data)
    model, start, kept = kk.LanguageModel(seed=SEED), time.perf_counter(), {}
    keeper = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda *_: kept.update(
            {time.perf_counter() - start: keeper.model.get_weights()}
        )
    )
    fitted(model, [text], callbacks=[keeper])
    for seconds, weights in kept.items():
        model.set_weights(weights)
        nats = -model.log_prob([held_out])[0] / len(held_out)
        print(f"  {seconds:.0f} s: {nats:.3f} nats", flush=True)
    print(*model.generate(["ROMEO:"], 300, kk.Sample(0.8, seed=0)))


def characters(options):
    path = Path(__file__).parents[1] / "examples" / "characters_reference.py"
    runs = list(map(runpy.run_path(path)["train"], range(SEED, SEED + 20)))
    right = sum(tagger.predict(["hihell"]) == ["ihello"] for tagger, _ in runs)
    updates = [len(history.epoch) for _, history in runs]
    print(
        f"  right in {right} of 20, after a median of {np.median(updates)} updates "
        f"and at most {max(updates)}"
    )


def main():
    tasks = {t.__name__: t for t in (g2p, scan, irish, chunks, shakespeare, characters)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="+", choices=tasks)
    parser.add_argument("--data", type=Path, help="holds g2p/, scan/ and the others")
    parser.add_argument("--conll", type=Path, help="holds train.txt and test.txt")
    parser.add_argument("--languages", nargs="+", default=["fre", "hun", "dut"])
    options = parser.parse_args()
    for name in options.tasks:
        print(name, flush=True)
        tasks[name](options)


if __name__ == "__main__":
    main()

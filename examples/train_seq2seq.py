"""Trains Seq2Seq on a UTF-8 file with a source, a tab and a target on each line.

It holds out a tenth of the lines, and saves the model and an alignment.
"""

import argparse
import re
from pathlib import Path

import numpy as np

import kerakit as kk

QUOTED = re.compile(r'"([^"]|"")*"')


def read_pairs(path):
    """Every cell is taken as typed: "null" and "1" are words like any other."""
    pairs = []
    for number, line in enumerate(path.read_text("utf-8-sig").split("\n"), start=1):
        if line.strip():
            pairs.append([cell.strip() for cell in line.rstrip().split("\t")])
            if len(pairs[-1]) != 2:
                raise SystemExit(
                    f"Line {number} of {path} must be a source, a tab and a target. "
                    f"Received: {line!r:.80}"
                )
    if len(pairs) < 2:
        raise SystemExit(f"{path} must have two pairs or more. Received: {len(pairs)}")
    # A spreadsheet quotes every cell, or only those with a quote, which it doubles.
    all_quoted = all(QUOTED.fullmatch(cell) for pair in pairs for cell in pair)

    def unquote(cell):
        is_quoted = all_quoted or (QUOTED.fullmatch(cell) and '""' in cell[1:-1])
        return cell[1:-1].replace('""', '"') if is_quoted else cell

    return [list(map(unquote, pair)) for pair in pairs]


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    for side in ("sources", "targets"):
        parser.add_argument(
            f"--split-{side}",
            action="store_true",
            help=f"the {side} are tokens between spaces, rather than characters",
        )
    parser.add_argument("--header", action="store_true", help="skip the first line")
    parser.add_argument("--units", type=int, default=kk.Seq2Seq().units)
    parser.add_argument("--epochs", type=int)
    parser.add_argument("--output", type=Path, default=Path("output"))
    options = parser.parse_args(arguments)
    options.output.mkdir(parents=True, exist_ok=True)

    pairs = read_pairs(options.file)[options.header :]
    np.random.default_rng(0).shuffle(pairs)
    x = [source.split() if options.split_sources else source for source, _ in pairs]
    y = [target.split() if options.split_targets else target for _, target in pairs]
    held = max(len(pairs) // 10, 1)

    model = kk.Seq2Seq(options.units, seed=0)
    samples = kk.callbacks.LogSamples(x[:held][:3], y[:held][:3])
    model.fit(x[held:], y[held:], epochs=options.epochs, callbacks=[samples])
    model.save(options.output / "seq2seq.keras")

    scores = model.evaluate(x[:held], y[:held], return_dict=True)
    print(
        f"{scores['exact_match']:.1%} of {held} held-out rows are right, "
        f"with {scores['edit_distance']:.2f} edits a row"
    )
    ax = kk.plots.alignment(model.attention(x[:1], y[:1])[0])
    ax.figure.savefig(options.output / "alignment.png")
    print(f"Saved the model and an alignment in {options.output}")


if __name__ == "__main__":
    main()

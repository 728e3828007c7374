"""Learns the style of a UTF-8 text file, and writes some more of it."""

import argparse
from pathlib import Path

import kerakit as kk


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument(
        "--lines", action="store_true", help="each line is an item, such as a name"
    )
    parser.add_argument("--prompt", default="")
    parser.add_argument("--length", type=int, default=500, help="in characters")
    parser.add_argument("--temperature", type=float, default=0.8)
    parser.add_argument("--units", type=int, default=kk.LanguageModel().units)
    parser.add_argument("--epochs", type=int)
    parser.add_argument("--output", type=Path, default=Path("output"))
    options = parser.parse_args(arguments)
    options.output.mkdir(parents=True, exist_ok=True)

    text = options.file.read_text("utf-8-sig")
    x = [*filter(None, map(str.strip, text.splitlines()))] if options.lines else [text]
    search = kk.Sample(options.temperature, seed=0)
    model = kk.LanguageModel(options.units, seed=0)
    samples = kk.callbacks.LogSamples([options.prompt], max_length=80, search=search)
    history = model.fit(
        x, epochs=options.epochs, validation_split=0.05, callbacks=[samples]
    )
    model.save(options.output / "language_model.keras")

    print(f"Held-out perplexity: {history.history['val_perplexity'][-1]:.2f}\n")
    prompts = [options.prompt] * (20 if options.lines else 1)
    print(*model.generate(prompts, options.length, search), sep="\n")


if __name__ == "__main__":
    main()

"""Reads the public sets that the sequence models are scored on."""

import itertools


def g2p(folder, language, part):
    lines = (folder / "g2p" / f"{language}_{part}.tsv").read_text("utf-8").splitlines()
    pairs = [line.split("\t") for line in lines]
    return [word for word, _ in pairs], [phones.split() for _, phones in pairs]


def scan(folder, part):
    lines = (folder / "scan" / f"tasks_{part}_simple.txt").read_text().splitlines()
    pairs = [line.removeprefix("IN:").split("OUT:") for line in lines]
    return [words.split() for words, _ in pairs], [acts.split() for _, acts in pairs]


def tagged(path, word_column, tag_column, separator):
    """Reads a word on each line, with blank lines between sentences."""
    x, y = [], []
    for is_sentence, lines in itertools.groupby(
        path.read_text("utf-8").split("\n"), bool
    ):
        rows = [line.split(separator) for line in lines]
        if is_sentence:
            x.append([row[word_column] for row in rows])
            y.append([row[tag_column] for row in rows])
    return x, y


def irish(folder, part):
    return tagged(folder / "ud-irish" / f"ga-ud-{part}.conllu", 1, 3, "\t")


def chunks(folder, part):
    return tagged(folder / f"{part}.txt", 0, 2, " ")


def shakespeare(folder):
    text = (folder / "tinyshakespeare" / "input.txt").read_text("utf-8")
    cut = int(len(text) * 0.9)
    return text[:cut], text[cut:]

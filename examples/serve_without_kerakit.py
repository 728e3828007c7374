"""Answers with an exported model, using only TensorFlow, NumPy and pandas.

    python serve_without_kerakit.py FOLDER '["chat", "eau"]'

The rows are JSON: strings, token lists, map texts, frames, or a table's rows as lists
or objects. They must be clean, with dates in ISO form: `predict`'s checks are not here.
Copy the function for your kind of model into your own client.
"""

import contextlib
import json
import sys
from pathlib import Path
from unicodedata import normalize

import numpy as np
import pandas as pd
import tensorflow as tf


class Client:
    """Gives what `predict` gave, from the folder that `export` wrote."""

    def __init__(self, folder: str | Path) -> None:
        self.encoding = json.loads(Path(folder, "encoding.json").read_text("utf-8"))
        self.model = tf.saved_model.load(str(folder))
        self.inputs = self.model.signatures["serve"].structured_input_signature[1]

    def serve(self, **x: np.ndarray) -> dict[str, np.ndarray]:
        """Runs the graph on the arrays that it asks for."""
        answers = self.model.serve({name: x[name] for name in self.inputs})
        return {name: tensor.numpy() for name, tensor in answers.items()}

    def predict(self, rows: list, seed: int = 0) -> list:
        """Returns an answer for each row. `seed` is for a model that samples."""
        if "source" in self.inputs:
            return self.translate(rows, seed)
        if "previous" in self.inputs:
            return self.continue_texts(rows, seed)
        if "cells" in self.inputs:
            return self.plan(rows, seed)
        return self.tag(rows) if "mask" in self.inputs else self.look_up(rows)

    def look_up(self, rows: list) -> list:
        table = pd.DataFrame(rows, dtype=object)
        if self.encoding["names"] and isinstance(rows[0], dict):
            table = table.rename(columns=str)[self.encoding["names"]]
        columns = zip(self.encoding["columns"], table.items(), strict=True)
        slots = [slot for rule, (_, cells) in columns for slot in to_slots(rule, cells)]
        answers = self.serve(features=np.column_stack(slots).astype("float32"))
        if "prediction" in answers:
            return answers["prediction"].tolist()
        classes, form = (self.encoding["targets"][n] for n in ("classes", "form"))
        if form == "one_hot":
            return np.eye(len(classes), dtype=int)[answers["label"]].tolist()
        labels = [classes[place] for place in answers["label"]]
        return labels if form == "flat" else [[label] for label in labels]

    def translate(self, rows: list, seed: int) -> list:
        ids = numbered(self.encoding["sources"])
        source = pad([to_ids(row, ids) for row in rows])
        return self.decode(self.encoding["targets"], 2, seed, source=source)

    def continue_texts(self, prompts: list, seed: int) -> list:
        vocabulary = self.encoding["vocabulary"]
        ids = numbered(vocabulary)
        previous = pad([[0, *to_ids(prompt, ids)] for prompt in prompts])
        return self.decode(vocabulary, 2, seed, previous=previous)

    def plan(self, maps: list[str], seed: int) -> list:
        ids = {symbol: n for n, symbol in enumerate(self.encoding["symbols"], 1)}
        grids = [[[ids[cell] for cell in line] for line in m.split()] for m in maps]
        actions = {"tokens": self.encoding["actions"], "is_text": False}
        return self.decode(actions, 1, seed, cells=pad(grids))

    def tag(self, rows: list) -> list:
        x = {"mask": pad([[True] * len(row) for row in rows], "bool")}
        words, letters = (numbered(self.encoding[n]) for n in ("tokens", "letters"))
        if self.encoding["scaling"]:
            mean, scale = self.encoding["scaling"]
            frames = [(np.reshape(row, (-1, len(mean))) - mean) / scale for row in rows]
            x["frames"] = pad(frames, "float32")
        elif letters:
            x["tokens"] = pad([to_ids([*map(lower, row)], words) for row in rows])
            spellings = [[spell(word, letters) for word in row] for row in rows]
            x["spellings"] = pad([np.reshape(row, (-1, 12)) for row in spellings])
        else:
            x["tokens"] = pad([to_ids(list(row), words) for row in rows])
        answers = zip(self.serve(**x)["labels"], rows, strict=True)
        labels = self.encoding["labels"]
        return [to_tokens(numbers[: len(row)], labels) for numbers, row in answers]

    def decode(
        self, vocabulary: dict, first_id: int, seed: int, **x: np.ndarray
    ) -> list:
        if "noise" in self.inputs:
            (ids,), limit = x.values(), self.encoding["length_limit"]
            steps = limit["growth"] * ids[0].size + limit["slack"] + 1
            rngs = (np.random.default_rng([seed, row]) for row in range(len(ids)))
            x["noise"] = np.stack([rng.random(steps, "float32") for rng in rngs])
        found = self.serve(**x)
        must_finish = self.encoding.get("stops", True)
        rows = zip(found["tokens"], found["length"], found["finished"], strict=True)
        return [
            to_tokens(ids[:length] - first_id, vocabulary)
            if finished or not must_finish
            else None
            for ids, length, finished in rows
        ]


def to_slots(rule: dict, cells: pd.Series) -> list[np.ndarray]:
    """Encodes one column of a table."""
    if rule["kind"] == "blank":
        return [np.zeros(len(cells))]
    if rule["kind"] == "category":
        texts = ["" if pd.isna(cell) else composed(str(cell).strip()) for cell in cells]
        codes = {text: code for code, text in enumerate(rule["categories"], 1)}
        alike = {loosely(text): code for text, code in reversed(codes.items())}
        return [np.array([codes.get(t) or alike.get(loosely(t), 0) for t in texts])]
    if rule["kind"] == "date":
        dates = pd.to_datetime(cells, utc=True, format="ISO8601")
        cells = (dates - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
    values = cells.to_numpy(float, na_value=np.nan)
    slots = [(values - rule["mean"]) / rule["scale"]]
    if rule["logarithm"]:
        centre, unit, mean, scale = rule["logarithm"]
        slots.append((np.arcsinh((values - centre) / unit) - mean) / scale)
    angles = [2 * np.pi * values / period for period in rule.get("periods") or []]
    slots += [*map(np.sin, angles), *map(np.cos, angles)]
    return [*np.nan_to_num(slots), *[np.isnan(values)] * rule["marks_missing"]]


def loosely(text: str) -> str | float:
    """The same for "Red" and "red", and for "7" and "7.0"."""
    with contextlib.suppress(ValueError):
        if abs(number := float(text)) < 2**53:
            return number
    return text.casefold()


def numbered(vocabulary: dict | None) -> dict:
    """Numbers tokens from 2. An unknown one is 1, and 0 is padding."""
    tokens = vocabulary["tokens"] if vocabulary else []
    return {composed(token): number for number, token in enumerate(tokens, 2)}


def to_ids(row: str | list, ids: dict) -> list[int]:
    return [ids.get(composed(token), 1) for token in composed(row)]


def to_tokens(places: np.ndarray, vocabulary: dict) -> str | list:
    tokens = [vocabulary["tokens"][place] for place in places]
    return "".join(tokens) if vocabulary["is_text"] else tokens


def spell(word: str | int, letters: dict) -> list[int]:
    """Returns 12 ids; those of a longer word's first five and last seven letters."""
    text = str(composed(word))
    return [*to_ids(list(text[:5] + text[5:][-7:]), letters), *[0] * 12][:12]


def lower(word: str | int) -> str | int:
    return word.lower() if isinstance(word, str) else word


def composed(text: str | int | list) -> str | int | list:
    return normalize("NFC", text) if isinstance(text, str) else text


def pad(rows: list, dtype: str = "int32") -> np.ndarray:
    """Stacks arrays, with zeros after each on every axis."""
    shape = np.max([np.shape(row) for row in rows], axis=0)
    padded = np.zeros((len(rows), *shape), dtype)
    for place, row in zip(padded, rows, strict=True):
        place[*map(slice, np.shape(row))] = row
    return padded


def main(arguments: list[str]) -> None:
    if len(arguments) != 2:
        sys.exit(__doc__)
    folder, rows = arguments
    print(json.dumps(Client(folder).predict(json.loads(rows))))


if __name__ == "__main__":
    main(sys.argv[1:])

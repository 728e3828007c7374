"""A job for each model, on made-up data that no default was chosen on."""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

import kerakit as kk

SEED = 2000
BEAM, SAMPLE = kk.Beam(5), kk.Sample(seed=0)


class Workload(NamedTuple):
    make: Callable  #: Returns the model, with its defaults.
    data: Callable  #: Returns so many rows of `x`, and of `y`.
    usual_rows: int
    calls: dict[str, Callable]  #: Beside `fit`, `evaluate` and `predict`.


def table(rows):
    """Sixteen columns of numbers with gaps, three of categories and one of dates."""
    rng = np.random.default_rng(SEED)
    numbers = rng.normal(size=(rows, 16))
    y = np.sin(numbers[:, 0]) + numbers[:, 1] * numbers[:, 2] + rng.normal(0, 0.1, rows)
    x = pd.DataFrame(np.where(rng.random(numbers.shape) < 0.01, np.nan, numbers))
    for count in (3, 30, 300):
        x[f"one of {count}"] = rng.choice([f"kind {i}" for i in range(count)], rows)
    x["day"] = np.datetime64("2020-01-01") + rng.integers(0, 2000, rows)
    return x, y


def labelled_table(rows):
    x, y = table(rows)
    return x, np.array(["low", "middle", "high"])[np.digitize(y, [-0.5, 0.5])]


def words(count):
    rng = np.random.default_rng(SEED)
    syllables = [first + vowel for first in "bdfgklmnprst" for vowel in "aeiou"]
    return ["".join(rng.choice(syllables, n)) for n in rng.integers(2, 6, count)]


def spellings(rows):
    """Words of 4 to 10 letters, and their syllables as tokens."""
    x = words(rows)
    return x, [[word[i : i + 2].upper() for i in range(0, len(word), 2)] for word in x]


def sentences(rows):
    """Each has 5 to 25 of 3,000 words."""
    rng, known = np.random.default_rng(SEED), np.array(words(3000))
    return [rng.choice(known, n).tolist() for n in rng.integers(5, 26, rows)]


def tagged_sentences(rows):
    def tags(sentence):
        is_name = [False, *(word[0] in "bdf" for word in sentence)]
        pairs = itertools.pairwise(is_name)
        return [("I" if before else "B") if now else "O" for before, now in pairs]

    x = sentences(rows)
    return x, list(map(tags, x))


def lines(rows):
    return [" ".join(sentence[:7]) for sentence in sentences(rows)], None


def routes(size):
    return lambda rows: kk.worlds.sample(rows, size, seed=SEED)


def tours(rows):
    return kk.worlds.sample(rows, 8, SEED, task="collect", num_lives=4)[0], None


def agent():
    planner = kk.Seq2SeqPlanner(seed=0)
    planner.fit(*kk.worlds.sample(640, 8, seed=0), epochs=20, verbose=0)
    return kk.MacroQLearner(planner, seed=0)


ATTENTION = {
    "attention": lambda model, x, y: model.attention(x),
    "importance": lambda model, x, y: model.importance(x, y),
}
PROBABILITIES = {"predict_proba": lambda model, x, y: model.predict_proba(x)}
DRAWS = {"sample_functions": lambda model, x, y: model.sample_functions(x, seed=0)}
SEARCH = {
    "decode, Beam(5)": lambda model, x, y: model.decode(x, search=BEAM),
    "log_prob": lambda model, x, y: model.log_prob(x, y),
    "extend": lambda model, x, y: model.extend(x, y),
}
WORKLOADS = {
    "CurveRegressor": Workload(lambda: kk.CurveRegressor(seed=0), table, 3000, {}),
    "AttentionRegressor": Workload(
        lambda: kk.AttentionRegressor(seed=0), table, 3000, ATTENTION
    ),
    "AttentionClassifier": Workload(
        lambda: kk.AttentionClassifier(seed=0),
        labelled_table,
        3000,
        PROBABILITIES | ATTENTION,
    ),
    "BayesianRegressor": Workload(
        lambda: kk.BayesianRegressor(seed=0),
        table,
        1000,
        DRAWS | {"interval": lambda m, x, y: m.predict_distribution(x).interval(0.9)},
    ),
    "BayesianClassifier": Workload(
        lambda: kk.BayesianClassifier(seed=0),
        labelled_table,
        1000,
        DRAWS | PROBABILITIES | {"uncertainty": lambda m, x, y: m.uncertainty(x)},
    ),
    "Seq2SeqPlanner": Workload(
        lambda: kk.Seq2SeqPlanner(seed=0), routes(10), 500, SEARCH
    ),
    "Seq2SeqPlanner-lstm": Workload(
        lambda: kk.Seq2SeqPlanner("lstm", seed=0), routes(5), 100, SEARCH
    ),
    "Seq2Seq": Workload(
        lambda: kk.Seq2Seq(seed=0),
        spellings,
        500,
        SEARCH | {"attention": lambda model, x, y: model.attention(x, y)},
    ),
    "SequenceTagger": Workload(
        lambda: kk.SequenceTagger(seed=0), tagged_sentences, 150, PROBABILITIES
    ),
    "LanguageModel": Workload(
        lambda: kk.LanguageModel(seed=0),
        lines,
        100,
        {
            "generate": lambda model, x, y: model.generate(
                x, 50, SAMPLE, min_length=50
            ),
            "log_prob": lambda model, x, y: model.log_prob(x),
            "extend": lambda model, x, y: model.extend(x),
        },
    ),
    "MacroQLearner": Workload(
        agent, tours, 50, {"q_values": lambda model, x, y: model.q_values(x[0])}
    ),
}

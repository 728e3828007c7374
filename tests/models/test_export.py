"""An exported model must answer as `predict` does, where there is no kerakit."""

import json
from pathlib import Path

import keras
import numpy as np
import pandas as pd
import pytest
from cases import CASES, ROOT, TINY_RECURRENT, run_python, table_data

import kerakit as kk

SAVED = Path(__file__).parent / "saved"
CLIENT = """
import json, runpy, sys
sys.modules["kerakit"] = None  # Makes importing it an error.
Client = runpy.run_path(sys.argv[1])["Client"]
jobs = json.loads(open(sys.argv[2]).read())
print(json.dumps([Client(folder).predict(rows, seed=3) for folder, rows in jobs]))
"""
MAPS = ["S#D", "SD", "SE..\n.#L.\n...D", "S" + "." * 40 + "\n" + "E" * 40 + "D"]
TEXTS = ["", "a", "dcb", "abxcd", "abcd" * 5]
TABLE = table_data(6, seed=5)[0].assign(colour=["red", "green", None] * 2)
TABLE_ROWS = json.loads(TABLE.iloc[:, ::-1].to_json(orient="records"))


def saved(name):
    return keras.saving.load_model(SAVED / f"{name}-2.keras")


def adapted(model, *data):
    """Untrained weights answer in more varied ways than briefly trained ones."""
    model.adapt(*data)
    return model


def check_client(folder, jobs):
    """Takes `(model, rows, options)`, and runs all the exports in one process."""
    folders = [str(folder / str(number)) for number in range(len(jobs))]
    for path, (model, _, options) in zip(folders, jobs, strict=True):
        model.export(path, verbose=False, **options)
    rows = [job[1] for job in jobs]
    (folder / "jobs.json").write_text(json.dumps([*zip(folders, rows, strict=True)]))
    client = ROOT / "examples" / "serve_without_kerakit.py"
    output = run_python("-c", CLIENT, client, folder / "jobs.json")
    for served, (model, x, options) in zip(json.loads(output), jobs, strict=True):
        expected = model.predict(x, **options)
        if isinstance(expected, np.ndarray) and expected.dtype.kind == "f":
            np.testing.assert_allclose(served, expected, rtol=0, atol=1e-3)
        else:
            assert served == np.array(expected, object).tolist()


@pytest.mark.slow
def test_tables_and_taggers_are_served(tmp_path):
    rng = np.random.default_rng(0)
    odd = {
        "size": np.exp(rng.normal(0, 4, 200)),
        "time": np.datetime64("2020-01-01T00") + rng.integers(0, 30_000, 200),
        "empty": [None] * 200,
    }
    curve = adapted(kk.CurveRegressor((8,), seed=0), odd, 1e9 + rng.random((200, 2)))
    frames = [rng.normal(5, 2, (steps, 3)).tolist() for steps in (4, 9, 1)]
    words = [["ax", "BX", "cx", "unheard-of-and-long"], [], ["dx"] * 11]
    small = TINY_RECURRENT | {"seed": 0}
    bio = [["O", "B-X", "I-X", "B-Y", "I-Y"]]
    towns = pd.DataFrame({"town": ["Zürich", "Paris "] * 3, "code": [1, 2, 3] * 2})
    towns = adapted(kk.CurveRegressor((8,), seed=0), towns.astype("category"), range(6))
    odd_towns = [("Zu\u0308rich", None), (" PARIS", 1), ("Paris", 2.0)]
    one_hot = adapted(kk.AttentionClassifier((8,), seed=0), [1, 2, 3], np.eye(3))
    jobs = [
        (towns, [{"town": town, "code": code} for town, code in odd_towns]),
        (one_hot, [[-9], [9]]),
        (curve, [{"size": 1e4, "time": "2024-02-29T13:00", "empty": 1}]),
        (saved("attention-classifier"), TABLE_ROWS),
        (saved("attention-regressor"), TABLE_ROWS),
        (saved("bayesian-classifier"), TABLE_ROWS),
        (saved("bayesian-regressor"), [[0.5, -1], [30, 2]]),
        (saved("tagger"), words),
        (saved("tagger"), [[]]),
        (adapted(kk.SequenceTagger(**small), ["abcde"], bio), TEXTS),
        (adapted(kk.SequenceTagger(**small), frames[:1], ["wxyz"]), frames),
    ]
    check_client(tmp_path, [(*job, {}) for job in jobs])


@pytest.mark.slow
def test_searches_are_served(tmp_path):
    endless = adapted(kk.LanguageModel(**TINY_RECURRENT, seed=0), ["abcd" * 9])
    allowed = [["AA"], ["BB", "AA"], ["DD", "CC", "BB"]]
    sample = kk.Sample(0.8, seed=3, top_k=3, top_p=0.9)
    jobs = [
        (saved("value-planner"), MAPS, {"search": kk.Beam(3)}),
        (saved("lstm-planner"), MAPS, {}),
        (saved("seq2seq"), TEXTS, {"search": kk.Beam(4, length_penalty=1)}),
        (saved("seq2seq"), TEXTS, {"allowed": allowed}),
        (saved("seq2seq"), [""], {"search": sample}),
        (
            saved("language-model"),
            TEXTS,
            {"prefix": "b", "banned": "c", "min_length": 3},
        ),
        (endless, [*TEXTS, "abc" * 400], {"search": sample, "max_length": 12}),
    ]
    check_client(tmp_path, jobs)


def serve(model, x, folder):
    import tensorflow as tf

    model.export(folder, verbose=False)
    loaded = tf.saved_model.load(str(folder))
    answers = loaded.serve(model.encode(x))
    return {name: tensor.numpy() for name, tensor in answers.items()}


def test_the_other_answers_are_those_of_the_models_methods(tmp_path):
    def check(served, expected):
        np.testing.assert_allclose(served, expected, atol=1e-4)

    model, x = saved("bayesian-regressor"), [[0.5, -1], [30, 2]]
    answers = serve(model, x, tmp_path)
    mixture = kk.Predictive(answers["means"].T, answers["scales"].T)
    check(answers["stddev"], model.predict_distribution(x).stddev())
    check(mixture.interval(0.9), model.predict_distribution(x).interval(0.9))

    model = saved("bayesian-classifier")
    answers = serve(model, TABLE, tmp_path)
    check(answers["probabilities"], model.predict_proba(TABLE))
    for part in ("aleatoric", "epistemic"):
        check(answers[part], model.uncertainty(TABLE)[part])

    model = saved("attention-regressor")
    check(serve(model, TABLE, tmp_path)["attention"], model.attention(TABLE))


@pytest.mark.slow
def test_another_backend_exports_by_way_of_tensorflow(tmp_path):
    pytest.importorskip("torch")
    script = f"""
import json, keras, kerakit as kk
model = keras.saving.load_model({str(SAVED / "seq2seq-2.keras")!r})
model.export("served", verbose=False, search=kk.Beam(2))
print(json.dumps(model.predict({TEXTS}, search=kk.Beam(2))))
"""
    expected = run_python("-c", script, cwd=tmp_path, KERAS_BACKEND="torch")
    client = ROOT / "examples" / "serve_without_kerakit.py"
    assert run_python(client, tmp_path / "served", json.dumps(TEXTS)) == expected


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("curve", {"format": "onnx"}, "format='onnx'"),
        ("curve", {"search": kk.Beam()}, "does not search"),
        ("seq2seq", {"prefix": [["AA"], ["BB"]]}, "2 prefixes"),
        ("seq2seq", {"serch": kk.Beam()}, "no such arguments.*serch"),
    ],
)
def test_a_bad_export_writes_nothing(name, arguments, message, tmp_path):
    with pytest.raises((ValueError, TypeError), match=message):
        saved(name).export(tmp_path / "served", **arguments)
    with pytest.raises(ValueError, match="has seen no data"):
        CASES[0].make().export(tmp_path / "served")
    assert not list(tmp_path.iterdir())

"""Files saved by a released kerakit must open, whole, in every later one.

Never remake a file in `saved/`. For a new format or model, add files with
`python tests/models/test_saved_files.py`, with `tests` on the `PYTHONPATH`.
"""

import io
import json
import zipfile
from pathlib import Path

import keras
import numpy as np
import pytest
from cases import CASES, assert_same_weights, run_python, updates

import kerakit as kk
from kerakit.models.codec_model import FORMAT_VERSION

SAVED = Path(__file__).parent / "saved"


@pytest.mark.brief
@pytest.mark.parametrize("path", sorted(SAVED.glob("*.keras")), ids=lambda p: p.stem)
def test_released_files_answer_the_same(path):
    (case,) = (case for case in CASES if case.name == path.stem.rpartition("-")[0])
    record = json.loads(path.with_suffix(".json").read_text())
    model = keras.saving.load_model(path)
    answers = case.answers(model, record["x"], record["y"])
    np.testing.assert_allclose(answers, record["answers"], atol=1e-3)
    assert updates(model) == record["updates"]
    assert model.jit_compile == (keras.backend.backend() != "torch")


def test_every_model_has_a_file_in_the_present_format():
    for case in CASES:
        assert (SAVED / f"{case.name}-{FORMAT_VERSION}.keras").exists()


def test_a_curve_in_format_1_trains_on_and_saves_again(tmp_path):
    record = json.loads((SAVED / "curve-1.json").read_text())
    x, y = record["x"], record["y"]
    model = keras.saving.load_model(SAVED / "curve-1.keras")
    loss = model.evaluate(x, y)
    model.fit(x, y, epochs=20, verbose=0)
    assert model.evaluate(x, y) < loss
    model.save(tmp_path / "again.keras")
    again = keras.saving.load_model(tmp_path / "again.keras")
    np.testing.assert_array_equal(again.predict(x), model.predict(x))

    adapted = kk.CurveRegressor(hidden_units=(8,))
    adapted.adapt(x, y)
    adapted.load_weights(SAVED / "curve-1.keras")
    np.testing.assert_allclose(adapted.predict(x), record["answers"], atol=1e-3)


def test_a_save_that_fails_leaves_the_earlier_file_whole(tmp_path):
    model, path = CASES[0].make(), tmp_path / "model.keras"
    model.adapt(*CASES[0].data(8))
    path.write_bytes(b"older")
    model.save(path)
    earlier = path.read_bytes()
    assert keras.saving.load_model(path).get_config() == model.get_config()

    def fill_the_disk(store):
        raise OSError("No space left on device")

    model.save_own_variables = fill_the_disk
    with pytest.raises(OSError, match="No space"):
        model.save(path)
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (earlier, [path])


def as_zip(content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("data.pkl", content)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda whole: whole[:0], "cut short, at 0 bytes"),
        (lambda whole: whole[:-30], "cut short"),
        (lambda whole: whole[:-900] + b"rot" + whole[-897:], "h5 fails its checksum"),
        (lambda whole: b"<!DOCTYPE html>", "another kind of file.*DOCTYPE"),
        (as_zip, "without config.json"),
    ],
)
def test_a_file_that_is_not_whole_is_named_for_what_it_is(tmp_path, spoil, message):
    model, path = kk.load_model(SAVED / "curve-2.keras"), tmp_path / "model.keras"
    path.write_bytes(spoil((SAVED / "curve-2.keras").read_bytes()))
    for load in (kk.load_model, model.load_weights):
        with pytest.raises(ValueError, match=message):
            load(path)


def test_foreign_weights_are_refused_and_change_nothing(tmp_path):
    model = kk.load_model(SAVED / "curve-2.keras")
    stock = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)])
    stock.save(tmp_path / "stock.keras")
    rescaled = CASES[0].make(seed=1)
    rescaled.adapt(*CASES[0].data(9, seed=1))
    rescaled.save(tmp_path / "rescaled.keras")
    for path, message in [
        (tmp_path / "stock.keras", "not kerakit's"),
        (SAVED / "seq2seq-2.keras", "another kind of model"),
        (tmp_path / "rescaled.keras", "another vocabulary or scaling"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.load_weights(path)
        assert_same_weights(model, kk.load_model(SAVED / "curve-2.keras"), 0)


def test_a_file_from_a_later_kerakit_is_refused():
    config = CASES[0].make().get_config() | {"format_version": FORMAT_VERSION + 1}
    with pytest.raises(ValueError, match="upgrade"):
        CASES[0].model_class.from_config(config)


def test_a_new_process_needs_only_the_file(planner, tmp_path):
    planner.save(tmp_path / "planner.keras")
    script = """
import warnings, keras, kerakit
warnings.simplefilter("error", UserWarning)
planner = keras.saving.load_model("planner.keras")
print(planner.cell_costs(), planner.predict(["SE.\\n.L.\\n#.D"]))
"""
    output = run_python("-c", script, cwd=tmp_path, PYTHONHASHSEED="12345")
    plans = planner.predict(["SE.\n.L.\n#.D"])
    assert output.strip() == f"{planner.cell_costs()} {plans}"


def save_missing_files():
    SAVED.mkdir(exist_ok=True)
    for case in CASES:
        path = SAVED / f"{case.name}-{FORMAT_VERSION}.keras"
        if not path.exists():
            x, y = case.data(8)
            model = case.make()
            model.fit(x, y, epochs=30, verbose=0)
            model.save(path)
            answers = case.answers(model, x, y)
            x = x.to_dict("list") if hasattr(x, "columns") else x
            record = {"x": x, "y": y, "answers": answers, "updates": updates(model)}
            text = json.dumps(
                record, default=lambda o: getattr(o, "tolist", o.__str__)()
            )
            path.with_suffix(".json").write_text(text + "\n")


if __name__ == "__main__":
    save_missing_files()

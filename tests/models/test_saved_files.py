"""Files saved by a released kerakit must open, whole, in every later one.

Never remake a file in `saved/`. For a new format or model, add files with
`python tests/models/test_saved_files.py`, with `tests` on the `PYTHONPATH`.
"""

import json
from pathlib import Path

import keras
import numpy as np
import pytest
from cases import CASES, run_python, updates

from kerakit.models.codec_model import FORMAT_VERSION

SAVED = Path(__file__).parent / "saved"


@pytest.mark.brief
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_released_files_answer_the_same(case, version):
    path = SAVED / f"{case.name}-{version}.keras"
    record = json.loads(path.with_suffix(".json").read_text())
    model = keras.saving.load_model(path)
    answers = case.answers(model, record["x"], record["y"])
    np.testing.assert_allclose(answers, record["answers"], atol=1e-3)
    assert updates(model) == record["updates"]
    assert model.jit_compile == (keras.backend.backend() != "torch")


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
            record = {"x": x, "y": y, "answers": answers, "updates": updates(model)}
            text = json.dumps(
                record, default=lambda o: getattr(o, "tolist", o.__str__)()
            )
            path.with_suffix(".json").write_text(text + "\n")


if __name__ == "__main__":
    save_missing_files()

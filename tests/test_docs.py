"""Runs the manual's snippets and the examples, as a reader would."""

import re
import runpy

import keras
import pytest
from cases import ROOT
from matplotlib import pyplot

import kerakit as kk
from kerakit.training.backend import TensorFlow

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def snippets(page):
    return re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def run_example(name, *arguments):
    runpy.run_path(ROOT / "examples" / name)["main"](list(map(str, arguments)))


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    pyplot.close("all")


@pytest.mark.parametrize("page", [*filter(snippets, PAGES)], ids=lambda page: page.name)
def test_a_pages_snippets_run_in_order(page):
    keras.utils.set_random_seed(0)
    exec(compile("\n".join(snippets(page)), page.name, "exec"), {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / target).exists()


@pytest.mark.slow
def test_the_main_job(tmp_path, capsys):
    (tmp_path / "a.map").write_text("type octile\nheight 2\nwidth 3\nmap\n.T.\n...\n")
    (tmp_path / "a.scen").write_text("version 1\n0 a.map 3 2 0 0 2 0 4\n")
    run_example("train_planner.py", "a.map", "a.scen", "--routes", 640, "--epochs", 20)
    assert "On a.map: 100.0% of 1 plans are optimal" in capsys.readouterr().out
    names = {path.name for path in (tmp_path / "output").iterdir()}
    assert names == {
        "planner.keras",
        "plans.png",
        "before_and_after.png",
        "movingai.png",
    }


@pytest.mark.slow
def test_the_sine_reference_experiment(tmp_path, capsys):
    run_example("sine_reference.py")
    linear, sigmoid = map(float, re.findall(r"output: (\S+)", capsys.readouterr().out))
    assert linear < 0.01
    assert sigmoid > 0.24  # The mean square of the negative half.
    assert (tmp_path / "output" / "sine_reference.png").exists()


@pytest.mark.slow
def test_the_attention_reference_experiment(tmp_path, capsys):
    run_example("attention_reference.py")
    plain, default = re.findall(r"column 5 .*, (\S+)", capsys.readouterr().out)
    assert float(plain) > 3 / 32
    assert float(default) > 0.8
    assert (tmp_path / "output" / "attention_reference.png").exists()


@pytest.mark.slow
def test_the_bayesian_reference_experiment(tmp_path, capsys):
    run_example("bayesian_reference.py")
    assert float(re.search(r"cosine by (\S+)", capsys.readouterr().out)[1]) < 0.12
    assert (tmp_path / "output" / "bayesian_reference.png").exists()


@pytest.mark.slow
def test_the_example_with_varying_noise(tmp_path, capsys):
    run_example("varying_noise.py")
    assert 85 < float(re.search(r"hold (\S+)%", capsys.readouterr().out)[1]) < 95
    assert (tmp_path / "output" / "varying_noise.png").exists()


@pytest.mark.slow
def test_the_example_that_trains_on_a_file_of_pairs(tmp_path, capsys):
    lines = [f"{word}\t{' '.join(word.upper())}" for word in ("ab", "null", '"a', "1")]
    (tmp_path / "pairs.tsv").write_text("\n".join(lines * 10))
    options = ["--split-targets", "--units", 16, "--epochs", 150]
    run_example("train_seq2seq.py", "pairs.tsv", *options)
    assert "100.0% of 4 held-out rows" in capsys.readouterr().out
    assert (tmp_path / "output" / "alignment.png").exists()


@pytest.mark.parametrize(
    ("text", "source"),
    [('"a"\t"b"\n', "a"), ('"a"\tb\n', '"a"'), ('"say ""a"""\tb\n', 'say "a"')],
)
def test_that_example_removes_only_a_spreadsheets_quotes(tmp_path, text, source):
    (tmp_path / "pairs.tsv").write_text(text * 2)
    read_pairs = runpy.run_path(ROOT / "examples" / "train_seq2seq.py")["read_pairs"]
    assert read_pairs(tmp_path / "pairs.tsv") == [[source, "b"]] * 2


@pytest.mark.slow
def test_the_characters_reference_experiment(tmp_path, capsys):
    run_example("characters_reference.py")
    output = capsys.readouterr().out
    assert int(re.search(r"hihell -> ihello after (\d+)", output)[1]) < 30
    assert (tmp_path / "output" / "characters_reference.png").exists()


@pytest.mark.slow
def test_the_example_that_writes_text(tmp_path, capsys):
    (tmp_path / "a.txt").write_text("round and " * 800)
    run_example("write_text.py", "a.txt", "--units", 32, "--prompt", "round")
    assert "round and round and round" in capsys.readouterr().out


@pytest.mark.slow
def test_the_planner_reference_experiment(tmp_path, capsys):
    run_example("planner_reference.py", "--epochs", 2)
    loss = re.search(r"Validation loss: (\S+)", capsys.readouterr().out)[1]
    assert float(loss) < 1.8  # Guessing among seven tokens scores 1.95.
    assert (tmp_path / "output" / "planner_reference.png").exists()


@pytest.mark.slow
def test_the_example_of_a_stock_model(tmp_path, capsys):
    run_example("watch_keras_model.py", "--epochs", 4)
    assert "sigmoid, gives values from 0 to 1" in capsys.readouterr().out
    names = {path.name for path in (tmp_path / "output").iterdir()}
    assert names == {"training.gif", "activations.png"}


@pytest.mark.slow
def test_the_example_of_an_agent(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(TensorFlow, "prefers_jit", lambda self: False)  # Compiles less.
    planner = ROOT / "tests" / "models" / "saved" / "value-planner-2.keras"
    run_example("train_agent.py", "--planner", planner, "--size", 4, "--updates", 40)
    assert "With routes: 100.0% of 128" in capsys.readouterr().out
    names = {path.name for path in (tmp_path / "output").iterdir()}
    assert names == {"agent.keras", "learning_curves.png", "episode.gif"}


@pytest.mark.slow
def test_the_gallery_has_every_plot_and_its_script_runs(tmp_path):
    page = (ROOT / "docs" / "gallery.md").read_text("utf-8")
    plots = [f"kk.plots.{name}" for name in kk.plots.__all__]
    plots += [name for name in kk.callbacks.__all__ if name.endswith("Plot")]
    assert [name for name in plots if f"{name}(" not in page] == []
    run_example("../docs/make_gallery.py", "--only", "stock", "--output", tmp_path)
    pictures = [f"(gallery/{path.name})" for path in tmp_path.iterdir()]
    assert len(pictures) == 5
    assert all(picture in page for picture in pictures)

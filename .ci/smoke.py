"""Uses every required dependency once, through the installed package."""

import io
import platform
import tempfile
from pathlib import Path

import keras
import numpy as np

import kerakit as kk


def check_planner() -> None:
    planner = kk.Seq2SeqPlanner(seed=0)
    planner.fit(*kk.worlds.sample(64, seed=0), epochs=20, verbose=0)
    assert planner.predict(["SE\n.D"]) == [["down", "right"]]


def check_environment() -> None:
    env = kk.worlds.GridEnv("SD", render_mode="rgb_array")
    env.reset(seed=0)
    assert env.step(kk.worlds.ACTIONS.index("right"))[-1]["is_success"]
    assert env.render().std() > 0


def check_table(folder: Path) -> None:
    text = "Größe;Preis\n" + "".join(f"{i},5;{2 * i}\n" for i in range(32))
    x, y = kk.read_csv(io.BytesIO(text.encode("cp1252")))
    assert x["Größe"].iloc[-1] == 31.5

    model = kk.BayesianRegressor(seed=0)
    model.fit(x, y, epochs=100, verbose=0)
    predictive = model.predict_distribution(x)
    assert np.corrcoef(predictive.mean(), y)[0, 1] > 0.9
    np.testing.assert_allclose(predictive.to_tfp().mean(), predictive.mean())

    kk.plots.bands(x, predictive).figure.savefig(folder / "bands.png")
    model.save(folder / "model.keras")
    loaded = keras.saving.load_model(folder / "model.keras")
    np.testing.assert_allclose(loaded.predict(x), model.predict(x), atol=1e-3)


def check_edit_distance() -> None:
    model = kk.Seq2Seq(units=4, num_layers=1, seed=0)
    x, y = ["ab"], ["abcdefgh"]
    model.adapt(x, y)  # Untrained, as training would take long to compile.
    assert model.evaluate(x, y, return_dict=True, verbose=0)["edit_distance"] > 0


def main() -> None:
    package = Path(kk.__file__).parent
    assert "site-packages" in package.parts
    assert (package / "py.typed").exists()
    check_planner()
    check_environment()
    with tempfile.TemporaryDirectory() as folder:
        check_table(Path(folder))
    check_edit_distance()
    python, backend = platform.python_version(), keras.backend.backend()
    print(f"The wheel works on Python {python}, with {backend}.")


if __name__ == "__main__":
    main()

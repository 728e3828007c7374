import keras
import matplotlib
import pytest
from cases import assert_same_weights, drive, route_data
from matplotlib import pyplot

import kerakit as kk
from kerakit.callbacks import PlanPlot, PlanScore


class Scripted(keras.Model):
    """A user's own model, whose plans for "S.\\n.D" follow a script."""

    def __init__(self, *plans):
        super().__init__()
        self.plans = iter(plans)

    def predict(self, worlds, verbose):
        return [next(self.plans) for _ in worlds]


def test_the_score_comes_from_running_the_plans():
    model = Scripted(None, ["up"], ["down", "up", "down", "right"], ["down", "right"])
    assert drive(PlanScore(["S.\n.D"]), model, epochs=3) == [
        {"plan_reached": 0, "plan_optimal": 0},
        {"plan_reached": 1, "plan_optimal": 0},
        {"plan_reached": 1, "plan_optimal": 1},
    ]


def test_unknown_costs_leave_out_what_needs_the_solver(tmp_path):
    plans = [["right", "right"]] * 9
    assert drive(PlanScore(["S~D"]), Scripted(*plans), 1) == [{"plan_reached": 1}]
    drive(PlanPlot("S~D", tmp_path / "plan.svg"), Scripted(*plans), 1)
    picture = (tmp_path / "plan.svg").read_text()
    assert "network: arrives" in picture
    assert "solver" not in picture


def test_pictures_are_drawn_first_last_and_as_often_as_asked(tmp_path):
    callback = PlanPlot(["S.\n.D"] * 2, tmp_path / "new" / "{epoch}.png", every=2)
    drive(callback, Scripted(*[None] * 99), epochs=5)
    names = sorted(path.name for path in (tmp_path / "new").iterdir())
    assert names == ["0.png", "2.png", "4.png", "5.png"]


def test_a_path_that_cannot_be_written_fails_before_training(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(OSError, match="file"):
        drive(PlanPlot("SD", tmp_path / "file" / "plan.png"), Scripted(None), 0)
    with pytest.raises(ValueError, match="must end in"):
        PlanPlot("SD", "plan.txt")


def test_a_later_drawing_error_is_only_a_warning(tmp_path):
    with pytest.warns(UserWarning, match="Could not draw"):
        drive(PlanPlot("SD", tmp_path / "plan.png"), Scripted(None), epochs=1)
    assert [path.name for path in tmp_path.iterdir()] == ["plan.png"]


def test_in_a_real_fit_they_stop_it_and_change_nothing_else(tmp_path):
    data, (held_out, _) = route_data(64), route_data(64, seed=1)
    backend = matplotlib.get_backend()
    watched, plain = kk.Seq2SeqPlanner(seed=0), kk.Seq2SeqPlanner(seed=0)
    for model in (watched, plain):
        model.compile(keras.optimizers.Adam(0.01))
    callbacks = [
        keras.callbacks.EarlyStopping("plan_optimal", mode="max", patience=20),
        PlanScore(held_out),
        PlanPlot(held_out[0], tmp_path / "plan.png"),
    ]
    history = watched.fit(*data, epochs=200, callbacks=callbacks, verbose=0)
    optimal = history.history["plan_optimal"]
    assert len(optimal) < 200
    assert (
        optimal[-1] == kk.worlds.score(held_out, watched.predict(held_out))["optimal"]
    )
    assert (tmp_path / "plan.png").read_bytes().startswith(b"\x89PNG")
    assert (pyplot.get_fignums(), matplotlib.get_backend()) == ([], backend)
    plain.fit(*data, epochs=len(optimal), verbose=0)
    assert_same_weights(watched, plain, tolerance=0)

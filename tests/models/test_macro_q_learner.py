"""The agent takes no targets and no streams, so its promises are tested here."""

import inspect
import json
import pickle
from pathlib import Path

import keras
import numpy as np
import pytest
from cases import assert_same_weights, drive, to_numpy, updates
from small_world import DISCOUNT, WORLD, q_by_value_iteration

import kerakit as kk
from kerakit.worlds import ACTIONS, sample

SAVED = Path(__file__).parent / "saved" / "agent" / "macro-q-learner-2.keras"
WORLDS, _ = sample(64, 5, seed=0, task="collect", num_lives=3)


@pytest.fixture(scope="module")
def planner():
    """Untrained, it already arrives by the fewest steps."""
    planner = kk.Seq2SeqPlanner(seed=0)
    planner.adapt(*sample(20, seed=0))
    return planner


@pytest.fixture(scope="module")
def agent(planner):
    """A trained agent that the tests share, and may train on, to compile less."""
    agent = kk.MacroQLearner(
        planner, units=16, discount=DISCOUNT, exploration=0.6, seed=0
    )
    agent.fit([WORLD] * 64 + WORLDS[:32], epochs=8, verbose=0)
    return agent


def test_the_network_learns_the_values_of_value_iteration(agent):
    routes = {
        "life (1, 0)": ["down", "take"],
        "life (0, 2)": ["right", "attack", "right", "take"],
    }
    values = agent.q_values(WORLD)
    assert list(values) == [*ACTIONS, "destination", "life (0, 2)", "life (1, 0)"]
    for name in (*ACTIONS, *routes):
        truth = q_by_value_iteration([], routes.get(name, [name]))
        assert values[name] == pytest.approx(truth, abs=0.5), name
    last = agent.q_values(WORLD, after=["down", "take", "right", "right"])
    assert list(last)[len(ACTIONS) :] == ["life (0, 2)"]


def test_it_collects_cheaply_on_new_worlds(agent):
    unseen, _ = sample(100, 7, seed=1, enemies=0, task="collect")
    scores = kk.worlds.score(unseen, agent.predict(unseen), task="collect")
    assert scores["reached"] == 1
    assert scores["excess_cost"] < 0.6


def test_a_row_does_not_depend_on_its_batch(agent):
    worlds = [*WORLDS[:6], "SD", "S#D", "SD#L", "SD"]
    plans = agent.predict(worlds)
    assert plans[6:] == [["right"], None, None, ["right"]]
    assert agent.predict(worlds, batch_size=1) == plans
    assert agent.predict(worlds[::-1]) == plans[::-1]
    assert agent.predict(worlds, batch_size=2, steps=2) == plans[:4]
    assert agent.predict([]) == []


def test_calling_it_gives_the_named_values_whatever_the_padding(agent):
    x = agent.encode([WORLD, "SD" + "L" * 5])
    values = to_numpy(agent(x))
    assert values.shape == agent.compute_output_shape({"openings": (2, 7)}) == (2, 13)
    np.testing.assert_allclose(
        values[0, :9], [*agent.q_values(WORLD).values()], atol=1e-4
    )
    assert (values[0, 9:] == -np.inf).all()


def test_logs_validation_and_stock_callbacks(agent):
    steps, start = int(agent.environment_steps.numpy()), updates(agent)
    stop = keras.callbacks.EarlyStopping("success", mode="max", min_delta=1, patience=1)
    logs = agent.fit(
        WORLDS,
        epochs=5,
        steps_per_epoch=8,
        verbose=0,
        callbacks=[stop],
        validation_data=WORLDS,
    ).history
    assert updates(agent) == start + 16
    assert steps + 8 * 64 <= logs["environment_steps"][0] < logs["environment_steps"][1]
    assert logs["return"][-1] < logs["val_return"][-1]  # Training also explores.

    plans = agent.predict(WORLDS)
    costs = [w.run(p).cost for w, p in zip(WORLDS, plans, strict=True)]
    results = agent.evaluate(WORLDS, return_dict=True)
    assert results == {
        name: logs[f"val_{name}"][-1] for name in ("loss", "return", "success")
    }
    assert results["return"] == pytest.approx(10 - np.mean(costs))


def test_a_seed_repeats_a_run_with_or_without_batch_hooks(agent):
    variables = agent.variables + agent.optimizer.variables
    start = [variable.numpy() for variable in variables]
    seen = []
    spy = keras.callbacks.LambdaCallback(
        on_train_batch_end=lambda i, logs: seen.append(i)
    )

    def weights_after_fit(*callbacks):
        for variable, value in zip(variables, start, strict=True):
            variable.assign(value)
        agent.fit(WORLDS, epochs=1, steps_per_epoch=6, verbose=0, callbacks=callbacks)
        return np.concatenate([weight.ravel() for weight in agent.get_weights()])

    np.testing.assert_allclose(weights_after_fit(), weights_after_fit(spy), atol=1e-5)
    assert seen == [*range(6)]
    before = updates(agent)
    assert np.isfinite(agent.train_on_batch(WORLDS))
    assert updates(agent) == before + 1


def test_one_file_holds_it_all_and_the_planner_is_left_alone(agent, planner, tmp_path):
    assert_same_weights(agent.planner, planner, tolerance=0)
    assert planner.trainable_weights
    agent.save(tmp_path / "agent.keras")
    loaded = keras.saving.load_model(tmp_path / "agent.keras")
    assert loaded.get_config() == agent.get_config()
    assert_same_weights(loaded, agent, tolerance=0)
    assert len(loaded.trainable_weights) == len(agent.network.weights)
    assert updates(loaded) == updates(agent)
    flat = pickle.loads(pickle.dumps(kk.MacroQLearner(None, macros=False)))
    flat.adapt([WORLD])
    assert not flat.encode([WORLD])["openings"].any()


@pytest.mark.brief
def test_the_released_file_answers_the_same_and_trains_on():
    """It was made by `save_missing_file`, and is never remade."""
    record = json.loads(SAVED.with_suffix(".json").read_text())
    agent = keras.saving.load_model(SAVED)
    agent.run_eagerly = agent.planner.run_eagerly = True  # Quicker, for so few calls.
    assert agent.predict(record["x"]) == record["plans"]
    assert agent.q_values(record["x"][0]) == pytest.approx(record["values"], abs=1e-3)
    assert updates(agent) == record["updates"]
    if keras.backend.backend() != "tensorflow":  # There the tests above have trained.
        x = record["x"]
        logs = agent.fit(x, epochs=2, steps_per_epoch=4, verbose=0, validation_data=x)
        assert logs.history["val_success"] == [1, 1]
        assert agent.q_values(x[0]) != pytest.approx(record["values"], abs=1e-3)


@pytest.mark.parametrize("method", ["fit", "evaluate", "predict", "compile"])
def test_keras_arguments_keep_their_order(method):
    ours, theirs = (
        list(inspect.signature(getattr(cls, method)).parameters)
        for cls in (kk.MacroQLearner, keras.Model)
    )
    assert ours == theirs


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"x": []}, "at least one row"),
        ({"x": "SD"}, "must be a list"),
        ({"y": [["right"]]}, "from reward alone"),
        ({"x": ["S#D", "SD#L"]}, "cut one off in all 2 worlds"),
        ({"x": ["SD" + "L" * 65]}, "at most 64 lives"),
        ({"x": ["SD" + "." * 3000]}, "2,048 on a side"),
        ({"x": [kk.GridWorld("S~D", {"~": 2})]}, "'~' in world 0"),
        ({"x": (world for world in ["SD"])}, "makes its own batches"),
        ({"validation_data": (["SD"], [["right"]])}, "In `validation_data`"),
        ({"sample_weight": [1, 1]}, r"len\(sample_weight\)=2"),
        ({"epochs": -1}, "epochs=-1"),
    ],
)
def test_bad_input_leaves_the_agent_as_it_was(planner, arguments, message):
    agent = kk.MacroQLearner(planner)
    with pytest.raises((TypeError, ValueError), match=message):
        agent.fit(**{"x": ["SD"]} | arguments)
    assert (agent.codec, agent.built, agent.compiled) == (None, False, False)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda a: kk.MacroQLearner(None), "planner of type NoneType"),
        (lambda a: kk.MacroQLearner(kk.Seq2SeqPlanner()), "Planner has seen no data"),
        (lambda a: kk.MacroQLearner(a.planner).predict(["SD"]), "Learner has seen no"),
        (lambda a: kk.MacroQLearner(a.planner, discount=1), "discount=1"),
        (lambda a: kk.MacroQLearner(a.planner, discount=0), "discount=0"),
        (lambda a: kk.MacroQLearner(None, False).fit(["S~D"]), "no cost for '~'"),
        (lambda a: a.q_values("SD", after=["up"]), "leaves the map"),
        (lambda a: a(np.ones((2, 2))), r"model\.encode"),
    ],
)
def test_misuse_is_named(agent, call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(agent)


def save_missing_file():
    if not SAVED.exists():
        planner = kk.Seq2SeqPlanner(units=2, seed=0)
        planner.fit(*sample(200, seed=0), epochs=30, verbose=0)
        agent = kk.MacroQLearner(planner, units=4, seed=0)
        agent.fit(WORLDS, epochs=5, verbose=0)
        SAVED.parent.mkdir(exist_ok=True)
        agent.save(SAVED)
        x = list(map(str, WORLDS[:4]))
        record = {"x": x, "plans": agent.predict(x), "values": agent.q_values(x[0])}
        text = json.dumps(record | {"updates": updates(agent)})
        SAVED.with_suffix(".json").write_text(text + "\n")


if __name__ == "__main__":
    save_missing_file()


def test_the_plan_callbacks_and_the_sanity_check_know_its_task(agent, tmp_path):
    worlds = ["LSD", "SDL"]  # To reach costs 1, and to collect 2.5.
    picture = kk.callbacks.PlanPlot(worlds, tmp_path / "plans.png")
    callbacks = [kk.callbacks.PlanScore(worlds), kk.callbacks.SanityCheck(worlds)]
    (logs,) = drive([*callbacks, picture], agent, epochs=1)
    assert logs == {"plan_reached": 1, "plan_optimal": 1}
    assert picture._panels()[0].draw.args[1]["solver"] == agent.predict(worlds)[0]


def test_it_has_a_summary_and_a_clone_asks_for_the_planners_weights(agent, capsys):
    agent.summary()
    assert "Seq2SeqPlanner" in capsys.readouterr().out
    clone = keras.models.clone_model(agent)
    with pytest.raises(ValueError, match="untrained planner"):
        clone.fit(WORLDS)
    clone.set_weights(agent.get_weights())
    assert clone.fit(WORLDS, epochs=0, verbose=0).epoch == []

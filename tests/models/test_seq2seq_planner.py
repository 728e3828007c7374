import keras
import numpy as np
import pytest
from cases import route_data, to_numpy, updates

import kerakit as kk
from kerakit.worlds import sample, score

TERRAINS = {"walls": 0.1, "enemies": 0, "lives": 0, "terrains": {"~": 0.2, "=": 0.2}}
COSTS = {"~": 5, "=": 0.4}


def untrained(encoder, **options):
    model = kk.Seq2SeqPlanner(encoder, units=8, num_layers=1, seed=0, **options)
    model.adapt(*route_data(1))
    return model


@pytest.fixture(scope="module", params=["value", "lstm"])
def either(request):
    model = untrained(request.param)
    rng = np.random.default_rng(0)  # No weight is left at zero, where it could hide.
    model.set_weights([w + rng.normal(0, 0.05, w.shape) for w in model.get_weights()])
    return model


def test_the_true_costs_are_learned(planner):
    assert planner.cell_costs() == pytest.approx({".": 1, "E": 3, "L": 0.5}, abs=0.08)


@pytest.mark.parametrize("size", [5, 32, (3, 70)])
def test_plans_are_optimal_on_new_maps_of_other_sizes(planner, size):
    worlds, _ = sample(200, size, seed=1)
    assert score(worlds, planner.predict(worlds))["optimal"] >= 0.995


def test_a_long_winding_route_is_followed_to_its_end(planner):
    rows = ["." * 32, "#" * 31 + ".", "." * 32, "." + "#" * 31] * 8
    text = "S" + "\n".join(rows[:-1])[1:]
    world = kk.GridWorld(text[:-32] + "D" + text[-31:])
    assert planner.predict([world]) == [kk.worlds.solve(world)]


def test_preferences_come_from_the_routes_and_not_from_the_worlds(monkeypatch):
    worlds, plans = sample(300, 8, seed=0, costs=COSTS, **TERRAINS)
    # One route in ten goes there and back before it sets out.
    back = {"left": "right", "right": "left", "up": "down", "down": "up"}
    for index in range(0, 300, 10):
        plans[index] = [plans[index][0], back[plans[index][0]], *plans[index]]
    misleading = [kk.GridWorld(str(world), {"~": 0.1, "=": 9}) for world in worlds]
    larger, _ = sample(200, 16, seed=1, costs=COSTS, **TERRAINS)
    model = kk.Seq2SeqPlanner(seed=0)
    with monkeypatch.context() as patch:
        patch.delattr(kk.worlds.solver, "_solve_together")
        model.fit(misleading, plans, verbose=0)
        found = model.predict([str(world) for world in larger])
    assert model.cell_costs() == pytest.approx({".": 1} | COSTS, rel=0.2)
    assert score(larger, found)["optimal"] >= 0.95


def test_extend_keeps_the_old_answers_and_learns_new_kinds(planner):
    worlds, plans = sample(300, 8, seed=0, costs=COSTS, **TERRAINS)
    with pytest.raises(ValueError, match=r"extend.*'~' in world 1, at .* \(0, 1\)"):
        planner.predict(["SD", "S~D"])
    bigger = planner.extend(worlds, plans)
    old = sample(20, seed=2)
    np.testing.assert_allclose(bigger.log_prob(*old), planner.log_prob(*old), atol=1e-6)
    bigger.fit(worlds, plans, verbose=0)
    assert bigger.cell_costs() == pytest.approx(planner.cell_costs() | COSTS, rel=0.2)
    assert "~" not in planner.cell_costs()


def test_extend_works_for_the_lstm_encoder():
    model = untrained("lstm")
    plan = ["right", "right"]
    bigger = model.extend(["S~D"], [plan])
    as_space = model.log_prob(["S.D"], [plan])[0]
    assert bigger.log_prob(["S~D", "S.D"], [plan] * 2) == pytest.approx([as_space] * 2)


@pytest.mark.parametrize("search", [kk.Greedy(), kk.Beam(3), kk.Sample(100, seed=0)])
def test_only_legal_plans_that_arrive_are_returned(either, search):
    worlds = [*sample(62, 3, seed=0, enemies=0.3, lives=0.3)[0]]
    *plans, shut_in, cut_off = either.predict([*worlds, "S#D", "S.#D"], search=search)
    assert shut_in is cut_off is None
    found = [(w, plan) for w, plan in zip(worlds, plans, strict=True) if plan]
    assert found
    assert all(world.run(plan).reached for world, plan in found)


@pytest.mark.brief
def test_searching_and_teacher_forcing_give_the_same_log_probs(either):
    # Hot samples wander over cleared enemies and lives, and through the destination.
    worlds = sample(64, 3, seed=1, enemies=0.3, lives=0.3)[0]
    for search in (kk.Beam(3), kk.Sample(100, seed=0)):
        results = zip(worlds, either.decode(worlds, search=search), strict=True)
        found = [(w, h) for w, row in results for h in row if h.finished]
        assert len(found) > 10
        forced = either.log_prob([w for w, _ in found], [h.tokens for _, h in found])
        np.testing.assert_allclose([h.log_prob for _, h in found], forced, atol=1e-3)


def test_padding_changes_neither_the_loss_nor_its_gradients(either):
    import tensorflow as tf

    x, y = either.encode(*route_data(4))

    def loss_and_gradients(padding):
        grow = lambda a: np.pad(a, [(0, 0)] + [(0, padding)] * (a.ndim - 1))  # noqa: E731
        inputs, targets = keras.tree.map_structure(grow, (x, y))
        with tf.GradientTape() as tape:
            loss = either.compute_loss(inputs, targets, either(inputs))
        gradients = tape.gradient(loss, either.trainable_weights)
        return to_numpy([loss, *map(tf.convert_to_tensor, gradients)])

    either.compile()
    for plain, padded in zip(loss_and_gradients(0), loss_and_gradients(3), strict=True):
        np.testing.assert_allclose(plain, padded, atol=1e-5)


@pytest.mark.brief
def test_stock_losses_and_metrics_skip_the_padding():
    model = untrained("lstm")
    worlds, plans = route_data(6)
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(loss=loss, metrics=["accuracy"])
    x, y = model.encode(worlds, plans)
    accuracy = (to_numpy(model(x)).argmax(-1) == y)[x["mask"]].mean()
    per_step = -model.log_prob(worlds, plans).sum() / x["mask"].sum()
    assert model.evaluate(worlds, plans) == pytest.approx([per_step, accuracy], 1e-4)


def test_it_trains_and_plans_the_same_without_xla():
    data = route_data(4)
    compiled, plain = untrained("value"), untrained("value")
    plain.compile(run_eagerly=True)
    for model in (compiled, plain):
        model.fit(*data, epochs=3, verbose=0)
    assert plain.cell_costs() == pytest.approx(compiled.cell_costs(), rel=1e-3)
    assert all(
        w.run(p).reached for w, p in zip(data[0], plain.predict(data[0]), strict=True)
    )


def test_a_row_with_no_weight_does_not_count(planner):
    worlds, plans = route_data(2)
    expected = -planner.log_prob(worlds, plans)[1] / (len(plans[1]) + 1)
    loss = planner.evaluate(worlds, plans, sample_weight=[0, 3])
    assert loss == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    "loss",
    [
        "sparse_categorical_crossentropy",
        "SparseCategoricalCrossentropy",
        keras.losses.SparseCategoricalCrossentropy(),
        keras.losses.sparse_categorical_crossentropy,
    ],
)
def test_a_loss_that_expects_probabilities_is_refused(loss):
    with pytest.raises(ValueError, match="from_logits=True"):
        kk.Seq2SeqPlanner().compile(loss=loss)


def test_a_metric_must_take_logits_too():
    crossentropy = keras.metrics.SparseCategoricalCrossentropy
    kk.Seq2SeqPlanner().compile(metrics=[crossentropy(from_logits=True)])
    with pytest.raises(ValueError, match="from_logits=True"):
        kk.Seq2SeqPlanner().compile(metrics=["accuracy", crossentropy()])


@pytest.mark.parametrize("encoder", ["value", "lstm"])
def test_a_streams_batches_may_change_shape_at_any_time(encoder):
    model = untrained(encoder)
    model.compile(jit_compile=encoder == "value")
    parts = [route_data(4), route_data(4), sample(4, (3, 12), seed=0)]

    class Stream(keras.utils.PyDataset):
        def __len__(self):
            return 3

        def __getitem__(self, index):
            return model.encode(*parts[index])

    assert len(model.fit(Stream(), epochs=2, verbose=0).epoch) == 2
    assert updates(model) == 6
    total = -sum(model.log_prob(x, y).sum() for x, y in parts)
    tokens = sum(len(plan) + 1 for _, plans in parts for plan in plans)
    generator = (model.encode(*part) for part in parts)
    assert model.evaluate(generator) == pytest.approx(total / tokens, rel=1e-4)


def test_a_stream_that_is_not_what_encode_gives_is_explained(planner):
    x, y = planner.encode(*route_data(2))
    row = keras.tree.map_structure(lambda array: array[0], (x, y))
    for batch, message in [
        (x, "no `y`"),
        (row, "batched"),
        (({"cells": x["cells"]}, y), "`y` too"),
    ]:
        with pytest.raises(ValueError, match=message):
            planner.evaluate(item for item in [batch])
    with pytest.raises(TypeError, match="must come in a stream"):
        planner.predict(x)


def test_without_the_mask_illegal_plans_are_still_never_returned():
    model = untrained("lstm", mask_illegal=False, attention=False, positions=False)
    worlds = [kk.GridWorld("SL\nDE")] * 512
    results = model.decode(worlds, search=kk.Sample(seed=0))
    reached = [worlds[0].run(row[0].tokens).reached for row in results]
    finished = [row[0].finished for row in results]
    assert 0 < sum(finished) < 100
    assert all(r for r, f in zip(reached, finished, strict=True) if f)


def test_a_plan_longer_than_the_limit_is_not_passed_off_as_whole(planner):
    assert planner.predict(["S..D"], max_length=3) == [["right"] * 3]
    assert planner.predict(["S..D"], max_length=2) == [None]
    ((cut,),) = planner.decode(["S..D"], max_length=2)
    assert (cut.tokens, cut.finished) == (["right"] * 2, False)


def test_samples_differ_by_row_and_seed_but_not_by_batch_size(planner):
    worlds = ["S...\n....\n....\n...D"] * 8
    plans = planner.predict(worlds, search=kk.Sample(seed=0))
    assert len(set(map(tuple, plans))) > 2
    assert planner.predict(worlds, batch_size=1, search=kk.Sample(seed=0)) == plans
    assert planner.predict(worlds, search=kk.Sample(seed=1)) != plans


def test_lengths_1_to_100_compile_a_few_loops_and_only_once(monkeypatch):
    model = untrained("value")
    traces, start = [], model.network.start
    monkeypatch.setattr(
        model.network, "start", lambda *a: traces.append(1) or start(*a)
    )
    for _ in range(2):
        for length in range(1, 101):
            assert model.predict([f"S{'.' * (length - 1)}D"]) == [["right"] * length]
        assert len(traces) == 5


@pytest.mark.parametrize(
    ("worlds", "plans", "message"),
    [
        (["SD", "S#\n.D"], [["right"], ["right"]], r"plan 1, in which step 0 .* wall"),
        (["SED"], [["right", "right"]], r"plan 0, in which step 1 .* 'attack' is due"),
        (["S.D"], [["right"]], "not on the destination"),
        (["SD"], [["east"]], "not one of the actions"),
        (["SD"], [None], r"y\[0\]"),
        (["SD"], ["right"], r"y\[0\]"),
        ("SD", [["right"]], "even if there is only one"),
        (["SD", "S."], [["right"]] * 2, "World 1 of `x`.*destination"),
    ],
)
def test_a_bad_demonstration_is_named(worlds, plans, message):
    with pytest.raises((ValueError, TypeError), match=message):
        kk.Seq2SeqPlanner().fit(worlds, plans)


@pytest.mark.parametrize(("encoder", "side"), [("value", 1025), ("lstm", 65)])
def test_a_map_past_the_limit_is_refused(encoder, side):
    text = "SD" + "\n".join(["." * side] * side)[2:]
    with pytest.raises(ValueError, match=f"at most .* world 0, which is {side}x{side}"):
        untrained(encoder).predict([text])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"encoder": "cnn"}, "'value', 'lstm'"),
        ({"attention": False}, "applies only to"),
        ({"encoder": "lstm", "units": 7}, "must be even"),
        ({"num_layers": 0}, "num_layers=0"),
        ({"seed": -1}, "seed=-1"),
    ],
)
def test_bad_options_are_refused_at_once(options, message):
    with pytest.raises(ValueError, match=message):
        kk.Seq2SeqPlanner(**options)


def test_misuse_is_explained(planner):
    with pytest.raises(TypeError, match="search='beam'"):
        planner.predict(["SD"], search="beam")
    with pytest.raises(ValueError, match="narrow the beam"):
        planner.predict(["SD"], search=kk.Beam(1000), max_length=10**6)
    with pytest.raises(ValueError, match="Only `encoder='value'`"):
        untrained("lstm").cell_costs()

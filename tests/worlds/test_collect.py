import heapq
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kerakit.worlds import GridWorld, collect_solver, sample, score, solve
from kerakit.worlds.episode import can_collect


@st.composite
def worlds(draw):
    height, width = draw(st.integers(1, 4)), draw(st.integers(2, 4))
    count = height * width - 2
    others = draw(st.lists(st.sampled_from("..#EEL~"), min_size=count, max_size=count))
    cells = "".join(draw(st.permutations(["S", "D", *others])))
    text = "\n".join(cells[i : i + width] for i in range(0, len(cells), width))
    return GridWorld(text, {"~": draw(st.sampled_from([0.1, 2, 7.3]))})


def cheapest_by_brute_force(world):
    """Tries every state of the map, with no bound and no pruning."""
    cells = {
        (r, c): symbol
        for r, row in enumerate(world.rows)
        for c, symbol in enumerate(row)
        if symbol != "#"
    }
    lives = {cell for cell in cells if cells[cell] == "L"}
    first_costs = {"E": 3, "L": 0.5} | world.costs
    queue, seen = [(0, world.source, ())], set()
    while queue:
        cost, here, cleared = heapq.heappop(queue)
        if here == world.destination and lives <= set(cleared):
            return cost
        if (here, cleared) not in seen:
            seen.add((here, cleared))
            for cell in (cell for cell in cells if math.dist(cell, here) == 1):
                step = 1 if cell in cleared else first_costs.get(cells[cell], 1)
                gone = {*cleared, cell} if cells[cell] in "EL" else cleared
                heapq.heappush(queue, (cost + step, cell, tuple(sorted(gone))))
    return math.inf


def assert_optimal(world):
    outcome = world.run(solve(world, task="collect"), task="collect")
    cost = outcome.cost if outcome.reached else math.inf
    assert cost == pytest.approx(cheapest_by_brute_force(world))
    assert can_collect(world) == outcome.reached


@given(worlds())
def test_the_solver_equals_brute_force(world):
    assert_optimal(world)


def test_it_does_on_crowded_maps_too():
    for world in sample(40, (4, 5), seed=0, enemies=0.35, task="collect")[0]:
        assert_optimal(world)


def test_an_enemy_is_worth_attacking_for_the_way_back():
    # One way, the marsh is cheaper: 2.5 against 3. There and back it is not.
    assert "attack" not in solve(GridWorld(".~.\nS#D\n.E.", {"~": 2.5}))
    world = GridWorld("#.~.\nDS#L\n#.E.", {"~": 2.5})
    plan = solve(world, "collect")
    assert (plan.count("attack"), world.run(plan).cost) == (1, 10.5)


def test_a_plan_that_leaves_a_life_has_not_collected():
    world = GridWorld("SDL")
    assert world.run(["right"]).reached
    assert world.run(["right"], "collect").error == "it leaves the life at (0, 2)"
    best = ["right", "right", "take", "left"]
    plans = [best, [*best, "left", "right"], ["right"], None]
    assert score([world] * 4, plans, task="collect") == {
        "reached": 0.5,
        "optimal": 0.25,
        "excess_cost": 1.0,
    }


def test_samples_have_the_lives_asked_for():
    def life_counts(size=6, **options):
        return {str(w).count("L") for w in sample(20, size, seed=0, **options)[0]}

    assert life_counts(task="collect") == {4}
    assert life_counts(2, task="collect") == {2}
    assert life_counts(num_lives=7) == {7}
    assert life_counts(task="collect", num_lives=0) == {0}
    assert len(life_counts(task="collect", lives=0.05)) > 1
    drawn, plans = sample(20, 6, seed=0, task="collect")
    assert all(w.run(p, "collect").reached for w, p in zip(drawn, plans, strict=True))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: solve("SD", task="gather"), "task='gather'"),
        (lambda: score(["S~D"], [None], task=None), "task=None"),
        (lambda: solve("S~D", "collect"), "no cost for '~'"),
        (lambda: solve("SD" + "L" * 11, "collect"), "at most 10 lives.* 11 lives"),
        (lambda: sample(1, 65, task="collect"), "a 65x65 map"),
        (lambda: sample(1, lives=4), "`num_lives`, a count"),
        (lambda: sample(1, lives=0.1, num_lives=2), "either"),
        (lambda: sample(1, 2, num_lives=3), "room for 2 lives"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_search_that_takes_too_long_is_given_up(monkeypatch):
    monkeypatch.setattr(collect_solver, "MAX_COMPARISONS", 30)
    with pytest.raises(ValueError, match="2 lives and 3 enemies"):
        solve("LESED\n.E..L", "collect")

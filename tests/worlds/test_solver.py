import collections
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kerakit.worlds import GridWorld, sample, score, solve
from kerakit.worlds.solver import solve_all

CROSSING = {".": 1, "D": 1, "E": 3, "L": 0.5}


@st.composite
def worlds(draw):
    height, width = draw(st.integers(1, 4)), draw(st.integers(2, 4))
    others = st.lists(
        st.sampled_from("..#EL~"),
        min_size=height * width - 2,
        max_size=height * width - 2,
    )
    cells = "".join(draw(st.permutations(["S", "D", *draw(others)])))
    text = "\n".join(cells[i : i + width] for i in range(0, len(cells), width))
    return GridWorld(text, {"~": draw(st.sampled_from([0.1, 2, 7.3]))})


def cheapest_by_brute_force(world):
    costs = CROSSING | world.costs

    def search(cell, unvisited):
        if cell == world.destination:
            return 0
        steps = [n for n in unvisited if math.dist(n, cell) == 1]
        totals = (
            costs[world.rows[r][c]] + search((r, c), unvisited - {(r, c)})
            for r, c in steps
        )
        return min(totals, default=math.inf)

    cells = {
        (r, c)
        for r, row in enumerate(world.rows)
        for c, s in enumerate(row)
        if s in costs
    }
    return search(world.source, cells)


@given(st.lists(worlds(), min_size=1, max_size=4))
def test_the_solver_equals_brute_force_alone_and_in_a_group(group):
    for world, plan in zip(group, solve_all(group), strict=True):
        assert plan == solve(world)
        outcome = world.run(plan)
        cost = outcome.cost if outcome.reached else math.inf
        assert cost == pytest.approx(cheapest_by_brute_force(world))


def test_a_cost_too_small_to_add_still_gives_a_plan():
    world = GridWorld("S~~~^D", {"~": 1e-30, "^": 1e30})
    assert solve(world) == ["right"] * 5


def test_an_unknown_cost_is_named():
    with pytest.raises(ValueError, match="no cost for '~'"):
        solve("S.D\n~..")


def test_both_short_routes_are_optimal_and_a_detour_is_not():
    detour = ["right", "left", "down", "right"]
    plans = [["right", "down"], ["down", "right"], detour, ["up"], None]
    scores = score(["S.\n.D"] * 5, plans)
    assert scores == pytest.approx(
        {"reached": 0.6, "optimal": 0.4, "excess_cost": 2 / 3}
    )


def test_rounding_does_not_make_a_tie_a_loss():
    world = GridWorld("Sab\nb#c\ncaD", {"a": 0.1, "b": 0.2, "c": 0.7})
    routes = [["right"] * 2 + ["down"] * 2, ["down"] * 2 + ["right"] * 2]
    assert score([world] * 2, routes)["optimal"] == 1


def test_scores_that_cannot_be_known_are_nan():
    scores = score(["S~D"], [["right", "right"]])
    assert scores["reached"] == 1
    assert math.isnan(scores["optimal"])
    assert math.isnan(score(["SD"], [None])["excess_cost"])
    with pytest.raises(ValueError, match=r"len\(worlds\)=1, len\(plans\)=2"):
        score(["SD"], [None, None])


def test_sampled_worlds_are_solved_repeatable_and_as_dense_as_asked():
    drawn, plans = sample(60, 20, seed=0)
    assert (drawn, plans) == sample(60, 20, seed=0)
    assert drawn != sample(60, 20, seed=1)[0]
    assert score(drawn, plans)["optimal"] == 1
    counts = collections.Counter("".join(map(str, drawn)))
    shares = [counts[symbol] / (60 * 400) for symbol in "#EL"]
    assert shares == pytest.approx([0.2, 0.1, 0.1], abs=0.01)


def test_every_form_of_size():
    def shapes(size):
        return {world.shape for world in sample(30, size, seed=0)[0]}

    assert shapes((1, 4)) == {(1, 4)}
    assert shapes(range(3, 6)) == {(3, 3), (4, 4), (5, 5)}
    assert sample(0) == ([], [])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"size": 1}, "two cells"),
        ({"size": range(5, 5)}, "not empty"),
        ({"size": 10**5}, "at most"),
        ({"walls": 0.9}, "sum to at most 1"),
        ({"terrains": {"~": 0.5}}, "no cost for '~'"),
        ({"terrains": {"E": 0.1}}, "A terrain must be"),
        ({"size": (1, 9000), "walls": 1, "enemies": 0, "lives": 0}, "fewer walls"),
    ],
)
def test_impossible_samples_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        sample(5, seed=0, **arguments)

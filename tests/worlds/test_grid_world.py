import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kerakit import GridWorld

CLEAN = "S.E\n.#L\n~.D"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n") + "\r\n",
        "\n\n    S.E\n    .#L  \n\t~.D\n   \n",
        "\ufeff" + CLEAN,
    ],
)
def test_a_map_as_people_type_it_reads_as_the_clean_one(text):
    world = GridWorld.parse(text)
    assert str(world) == CLEAN
    assert world == GridWorld(CLEAN)
    assert (world.shape, world.source, world.destination) == ((3, 3), (0, 0), (2, 2))


def test_an_accent_typed_either_way_is_one_terrain():
    assert GridWorld("Se\u0301D", {"\u00e9": 2}) == GridWorld(
        "S\u00e9D", {"e\u0301": 2}
    )


@pytest.mark.parametrize(
    ("text", "costs", "message"),
    [
        ("\nS..\n.D\n...", None, "2 cells on line 3"),
        ("S.D\n.S.", None, r"sources at \(row, column\) \(0, 0\) and \(1, 1\)"),
        ("s.D", None, "one source, a capital 'S'"),
        ("S.", None, "one destination"),
        ("S D", None, r"' ' at \(row, column\) \(0, 1\)"),
        (" \n", None, "empty text"),
        (["S.", ".D"], None, "one string"),
        ("S~D", {"~": 0}, "positive"),
        ("S~D", {"~": math.inf}, "finite"),
        ("S~D", {"~": "4"}, "number"),
        ("SED", {"E": 9}, "whose costs are fixed"),
    ],
)
def test_a_bad_map_is_an_error_that_names_the_cause(text, costs, message):
    with pytest.raises((ValueError, TypeError), match=message):
        GridWorld.parse(text, costs)


def test_a_map_past_the_limit_is_refused():
    with pytest.raises(ValueError, match="4097x4096"):
        GridWorld("\n".join(["." * 4096] * 4097))


@given(st.text("SD.#EL~ \t\r\n\u0301\0", max_size=8))
def test_any_text_gives_a_world_or_a_value_error(text):
    try:
        world = GridWorld("S" + text + "D")
    except ValueError:
        return
    assert GridWorld(str(world)) == world


@pytest.mark.parametrize(
    ("plan", "cost", "error"),
    [
        ("right right attack down take down", 5.5, None),
        ("down down right right", 7, None),
        ("right right attack left right down take down", 7.5, None),
        ("down down right right left right", 9, None),
        ("up", 0, "step 0 ('up') leaves the map"),
        ("right down", 1, "step 1 ('down') walks into the wall at (1, 1)"),
        ("right right down", 2, "'attack' is due"),
        ("right right take", 2, "'attack' is due"),
        ("right right attack attack", 4, "is not due"),
        ("jump", 0, "not one of the actions"),
        ("down", 1, "it stops at (1, 0)"),
        ("down down right right left", 8, "not on the destination"),
    ],
)
def test_costs_and_errors_worked_out_by_hand(plan, cost, error):
    outcome = GridWorld(CLEAN, {"~": 4}).run(plan.split())
    assert (outcome.reached, outcome.cost) == (error is None, cost)
    assert outcome.error is None if error is None else error in outcome.error


def test_a_plan_over_unknown_terrain_is_checked_but_has_no_cost():
    outcome = GridWorld("S~D").run(["right", "right"])
    assert (outcome.reached, outcome.path) == (True, [(0, 0), (0, 1), (0, 2)])
    assert math.isnan(outcome.cost)


def test_a_recorded_path_becomes_a_plan():
    path = [(0, 0), (0, 1), (0, 1), (0, 2), (0, 1), (0, 2), (1, 2), (2, 2)]
    expected = ["right", "right", "attack", "left", "right", "down", "take", "down"]
    assert GridWorld(CLEAN).plan_along(np.array(path, float)) == expected


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ([], "must start on the source"),
        ([(0, 1)], "must start on the source"),
        ([(0, 0), (1, 1)], r"path\[1\]=\(1, 1\), which is not next to"),
        ([(0, 0), (0, 1), (1, 1)], "walks into the wall"),
        ([(0, 0), (-1, 0)], "leaves the map"),
    ],
)
def test_a_path_that_cannot_be_walked_is_an_error(path, message):
    with pytest.raises(ValueError, match=message):
        GridWorld(CLEAN).plan_along(path)

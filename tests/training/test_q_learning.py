"""The update, with tables in place of the networks, against value iteration."""

import collections
import types

import numpy as np
import pytest
from small_world import DISCOUNT, WORLD, q_by_value_iteration

from kerakit.data.observer import Observer
from kerakit.data.route_codec import RouteCodec
from kerakit.training.coach import double_q_targets
from kerakit.training.player import Game
from kerakit.training.practice import Practice, Transition
from kerakit.worlds import ACTIONS, GridWorld
from kerakit.worlds.episode import Episode
from kerakit.worlds.grid_world import Walk
from kerakit.worlds.solver import solve_all

ROWS = RouteCodec.read([WORLD])
CODEC = RouteCodec.learn(ROWS)


def key(state):
    return state.arrays["view"].tobytes()  # It shows the whole of so small a map.


class TablePlayer:
    agent = types.SimpleNamespace(discount=DISCOUNT)

    def __init__(self, planner, max_steps):
        self.observe = Observer(CODEC, planner)
        self.begin = lambda world: Episode(world, "collect", max_steps)
        self.table = collections.defaultdict(lambda: np.zeros(9))

    def choose(self, states):
        return [max(s.choices(), key=self.table[key(s)].__getitem__) for s in states]

    def target_values(self, states):
        return [self.table[key(state)] for state in states]


@pytest.mark.parametrize("planner", [solve_all, None], ids=["macros", "flat"])
def test_the_updates_settle_on_the_values_of_value_iteration(planner):
    player = TablePlayer(planner, max_steps=14 if planner else 60)
    practice = Practice(player, ROWS, np.random.default_rng(0))
    practice.play(8000, exploration=1)
    assert not all(episode.walk.is_finished for episode in practice.ended)
    # A route that was cut short is a fair sample too, but of a smaller choice.
    by_length = sorted(practice.memory, key=lambda each: -each.carry)
    distinct = list({(key(t.before), t.choice): t for t in by_length}.values())
    for _ in range(150):
        for each, target in zip(
            distinct, double_q_targets(player, distinct), strict=True
        ):
            player.table[key(each.before)][each.choice] = target

    for plan in ([], ["right"], ["down"], ["right", "attack", "right", "take"]):
        walk = Walk(WORLD, "collect")
        walk.follow(plan)
        (state,) = player.observe([walk])
        for choice in state.choices():
            truth = q_by_value_iteration(plan, state.actions(choice))
            assert player.table[key(state)][choice] == pytest.approx(truth, abs=1e-4)
        assert (len(state.choices()) > len(ACTIONS)) == bool(planner)


def test_one_network_chooses_and_the_other_appraises():
    player = types.SimpleNamespace(
        choose=lambda states: [1] * len(states),
        target_values=lambda states: [[100, 7]] * len(states),
    )
    transitions = [Transition(None, 0, -2.0, carry, None, 0) for carry in (0.5, 0)]
    assert double_q_targets(player, transitions).tolist() == [1.5, -2]


def test_routes_begin_with_what_is_due_and_end_on_first_meeting_their_goal():
    def overshoot(worlds):
        return [[*plan, "left", "right"] for plan in solve_all(worlds)]

    walk = Walk(GridWorld("SELLD"), "collect")
    walk.follow(["right"])
    (state,) = Observer(CODEC, overshoot)([walk])
    assert state.goals == [(0, 4), (0, 2), (0, 3)]
    assert state.routes[1] == ["attack", "right", "take"]
    assert state.routes[2] == ["attack", "right", "take", "right", "take"]
    assert state.arrays["lives_left"].sum(axis=1).tolist() == [0, 1, 0]
    assert state.arrays["links"].sum(axis=2).tolist() == [
        [0, 2, 1],
        [2, 0, 1],
        [1, 1, 0],
    ]


def test_a_game_that_goes_round_in_circles_is_played_out_without_more_decisions():
    game = Game(Episode(WORLD, "collect", max_steps=50), DISCOUNT)
    (state,) = Observer(CODEC, None)([game.episode.walk])
    game.play(state, ACTIONS.index("up"))
    assert (game.episode.is_over, game.episode.total_reward) == (True, -50)
    assert game.discounted_return == pytest.approx(-sum(DISCOUNT ** np.arange(50)))

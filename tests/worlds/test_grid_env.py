import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st

import kerakit as kk
from kerakit.worlds import ACTIONS, GridEnv, GridWorld, sample
from kerakit.worlds.episode import Episode

NAME = "kerakit.worlds.grid_env:kerakit/Grid-v0"
MIXED = ["SLD", GridWorld("S~\nED", {"~": 4})]


def play(env, *names):
    """Returns the reward, `terminated` and `truncated` of each step."""
    env.reset(seed=0)
    return [env.step(ACTIONS.index(name))[1:4] for name in names]


@pytest.mark.parametrize("task", ["reach", "collect"])
@pytest.mark.parametrize("worlds", [None, MIXED], ids=["random", "given"])
def test_it_passes_gymnasiums_checks_when_made_by_name(task, worlds):
    env = gymnasium.make(NAME, worlds=worlds, task=task, render_mode="rgb_array")
    assert isinstance(env.unwrapped, kk.worlds.GridEnv)
    check_env(env.unwrapped)


def test_collecting_goes_on_past_the_destination():
    assert play(GridEnv("SDL"), "right") == [(9, True, False)]
    env = GridEnv("SDL", "collect", bonus=5)
    steps = play(env, "right", "right", "take", "left")
    assert [reward for reward, *_ in steps] == [-1, -1, 0.5, 4]
    assert [terminated for _, terminated, _ in steps] == [False, False, False, True]


def test_an_illegal_action_wastes_a_step_and_the_limit_truncates():
    env = GridEnv("SED", max_steps=4)
    steps = play(env, "up", "right", "right", "attack")
    assert steps == [(-1, False, False)] * 3 + [(-2, False, True)]
    assert env.episode.plan == ["right", "attack"]
    assert play(GridEnv("SD", max_steps=1), "right") == [(9, True, False)]
    assert play(GridEnv("SD"), *["up"] * 8)[-2:] == [
        (-1, False, False),
        (-1, False, True),
    ]


@given(st.integers(0, 99), st.lists(st.integers(0, 5), max_size=30))
def test_rewards_masks_and_observations_agree_with_running_the_plan(seed, actions):
    (world,), _ = sample(1, 3, seed, enemies=0.3, task="collect", num_lives=2)
    env = GridEnv(world, "collect")
    observation, info = env.reset()
    legal, total, wasted = [], 0, 0
    for action in actions:
        error = world.run([*legal, ACTIONS[action]]).error or ""
        assert info["action_mask"][action] == (not error.startswith("step"))
        wasted += error.startswith("step")
        legal += [] if error.startswith("step") else [ACTIONS[action]]
        observation, reward, terminated, _, info = env.step(action)
        total += reward
        outcome = world.run(legal, "collect")
        assert terminated == info["is_success"] == outcome.reached
        assert total == 10 * outcome.reached - outcome.cost - wasted
        assert np.argwhere(observation[0]).tolist() == [list(outcome.path[-1])]
        assert observation[2].sum() == str(world).count("E") - legal.count("attack")
        assert observation[3].sum() == 2 - legal.count("take")
        if terminated:
            break


def test_a_sequence_is_discounted_by_the_step_and_only_finishing_ends_the_future():
    route = ["right", "attack", "right"]
    world = GridWorld("SE.D")
    assert Episode(world, "reach").follow(route, 0.5) == (-1 - 1 - 0.25, 0.125)
    assert Episode(world, "reach", max_steps=2).follow(route, 0.5) == (-2, 0.25)
    assert Episode(world, "reach").follow([*route, "right"], 0.5) == (-1.125, 0)


def test_small_maps_are_filled_out_with_walls_and_terrains_get_planes():
    env = GridEnv(MIXED)
    observation, _ = env.reset(options={"world": MIXED[1]})
    assert env.symbols == ("#", "E", "L", "D", "~")
    assert observation[1].tolist() == [[0, 0, 1], [0, 0, 1]]
    assert observation[5].tolist() == [[0, 1, 0], [0, 0, 0]]
    assert env.step(ACTIONS.index("right"))[1] == -4
    assert len({env.reset(seed=seed)[0].tobytes() for seed in range(9)}) == 2


def test_both_renderings_follow_the_episode():
    text, picture = (GridEnv("SL\n#D", render_mode=m) for m in ("ansi", "rgb_array"))
    play(picture)
    before = picture.render()
    for env in (text, picture):
        play(env, "right", "take", "left")
    assert text.render() == "@.\n#D\n"
    assert (before.shape, before.dtype) == ((80, 80, 3), np.uint8)
    assert before[3, 75].tolist() == [0xCC, 0xDD, 0xAA]
    assert picture.render()[3, 75].tolist() == [255, 255, 255]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: GridEnv([]), "at least one world"),
        (lambda: GridEnv("S~D"), "no cost for '~'"),
        (lambda: GridEnv(task="flee"), "task='flee'"),
        (lambda: GridEnv(max_steps=0), "max_steps=0"),
        (lambda: GridEnv(render_mode="human"), "render_mode='human'"),
        (lambda: GridEnv().step(6), "action=6"),
        (lambda: GridEnv("SD").reset(options={"world": "S.D"}), r"a \(1, 3\) map"),
        (lambda: GridEnv().reset(options={"map": "SD"}), "options='map'"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_stepping_needs_an_episode_in_play():
    with pytest.raises(gymnasium.error.ResetNeeded, match="No episode"):
        GridEnv().step(0)
    with pytest.raises(gymnasium.error.ResetNeeded, match="is over"):
        play(GridEnv("SD"), "right", "left")

"""A small world's true Q-values, from its own copy of the rules."""

import functools
import itertools

from kerakit.worlds import ACTIONS, GridWorld

WORLD = GridWorld("SEL\nL.D")
DISCOUNT = 0.9
_SHIFTS = {"left": (0, -1), "right": (0, 1), "up": (-1, 0), "down": (1, 0)}
_DUE = {(0, 1): ("attack", -2), (0, 2): ("take", 0.5), (1, 0): ("take", 0.5)}
_CELLS = list(itertools.product(range(2), range(3)))


def _is_end(state):
    return state[0] == (1, 2) and state[1] <= {(0, 1)}


def _step(state, action):
    """A state is the walker's cell, and the cells that still hold something."""
    cell, full = state
    if cell in full:
        due, reward = _DUE[cell]
        return ((cell, full - {cell}), reward) if action == due else (state, -1)
    down, right = _SHIFTS.get(action, (0, 0))
    there = (cell[0] + down, cell[1] + right)
    state = (there if there in _CELLS else cell, full)
    return state, -1 + 10 * _is_end(state)


@functools.cache
def _values():
    sets = [frozenset(c) for n in range(4) for c in itertools.combinations(_DUE, n)]
    values = dict.fromkeys(itertools.product(_CELLS, sets), 0.0)
    for _ in range(30):
        for state in itertools.filterfalse(_is_end, values):
            steps = (_step(state, action) for action in ACTIONS)
            values[state] = max(r + DISCOUNT * values[after] for after, r in steps)
    return values


def q_by_value_iteration(plan_so_far, actions):
    """The value of taking some actions after a plan, and the best ones from then on."""
    state, value = ((0, 0), frozenset(_DUE)), 0
    for action in plan_so_far:
        state, _ = _step(state, action)
    for index, action in enumerate(actions):
        state, reward = _step(state, action)
        value += DISCOUNT**index * reward
    return value + DISCOUNT ** len(actions) * _values()[state]

"""Episodes that explore, and the memory of their transitions."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kerakit.data.observation_codec import Observation
from kerakit.data.rows import Rows
from kerakit.training.player import Player
from kerakit.worlds.episode import Episode

_EPISODES_AT_ONCE = 64
_EPISODES_KEPT = 100
_TRANSITIONS_KEPT = 50_000


class Transition(NamedTuple):
    """One choice, and what came of it."""

    before: Observation
    choice: int
    reward: float  #: Discounted within the choice.
    carry: float  #: The weight of the value of `after`; 0 if the task is done.
    after: Observation
    row: int  #: Its world's.


class Practice:
    """Plays many episodes side by side, taking the worlds in random order.

    Args:
        player: The agent.
        rows: The worlds.
        rng: Draws the order of the worlds, the exploring and the replay.

    Attributes:
        ended: The latest episodes to end.
        memory: The latest transitions.
    """

    def __init__(self, player: Player, rows: Rows, rng: np.random.Generator) -> None:
        self.player, self.rng = player, rng
        self.ended: deque[Episode] = deque(maxlen=_EPISODES_KEPT)
        self.memory: deque[Transition] = deque(maxlen=_TRANSITIONS_KEPT)
        self._starts = self._endless(rows)
        self._playing = [next(self._starts) for _ in range(_EPISODES_AT_ONCE)]
        self._states = player.observe([episode.walk for episode, _ in self._playing])
        self._steps_owed = 0

    def play(self, steps: int, exploration: float) -> int:
        """Plays about `steps` primitive steps, and returns how many it took.

        Any excess is taken off later calls.
        """
        self._steps_owed += steps
        taken = 0
        while taken < self._steps_owed:
            taken += self._decide_once(exploration)
        self._steps_owed -= taken
        return taken

    def latest(self) -> list[Episode]:
        """Returns the latest episodes to end; until one has, those under way."""
        return list(self.ended) or [episode for episode, _ in self._playing]

    def replay(self, count: int) -> list[Transition]:
        """Returns random transitions from the memory."""
        indices = self.rng.integers(len(self.memory), size=count).tolist()
        return [self.memory[index] for index in indices]

    def _decide_once(self, exploration: float) -> int:
        """Makes one choice in every episode, and replaces those that end."""
        playing, before = self._playing, self._states
        choices = self.player.choose(before)
        explores = self.rng.random(len(choices)) < exploration
        for index in np.flatnonzero(explores).tolist():
            offered = before[index].choices()
            choices[index] = offered[self.rng.integers(len(offered))]
        episodes = [episode for episode, _ in playing]
        steps_before = sum(episode.steps for episode in episodes)
        results = [
            episode.follow(state.actions(choice), self.player.agent.discount)
            for episode, state, choice in zip(episodes, before, choices, strict=True)
        ]

        over = [index for index, episode in enumerate(episodes) if episode.is_over]
        fresh = [next(self._starts) for _ in over]
        # An episode that ran out of steps is observed too, to bootstrap from.
        states = self.player.observe([episode.walk for episode, _ in playing + fresh])
        for index, (_, row) in enumerate(playing):
            outcome = (*results[index], states[index], row)
            self.memory.append(Transition(before[index], choices[index], *outcome))
        self._states, fresh_states = states[: len(playing)], states[len(playing) :]
        for index, start, state in zip(over, fresh, fresh_states, strict=True):
            self.ended.append(episodes[index])
            playing[index], self._states[index] = start, state
        return sum(episode.steps for episode in episodes) - steps_before

    def _endless(self, rows: Rows) -> Iterator[tuple[Episode, int]]:
        while True:
            for row in self.rng.permutation(len(rows)).tolist():
                yield self.player.begin(rows.x[row]), row

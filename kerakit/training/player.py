"""An agent's networks at play: its choices, and whole episodes without exploring."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kerakit.data.codec import Inputs, Shape
from kerakit.data.observation_codec import OBSERVATIONS, Observation
from kerakit.data.observer import Observer
from kerakit.data.rows import object_array
from kerakit.training import passes
from kerakit.training.batches import Batches
from kerakit.training.chunks import Chunk, chunks_by_shape
from kerakit.training.runner import Runner
from kerakit.worlds.episode import Episode
from kerakit.worlds.grid_world import ACTIONS, GridWorld

# A route ties with its own first action, so noise alone would pick that action half
# the time, and at times a worse one. To be chosen, it must save this much of a step.
_MARGIN = 0.5
# Rounding, which may differ from batch to batch, must not settle a tie.
_TIE = 1e-3
_EDGES_PER_CALL = 2**13
_GAMES_AT_ONCE = 512


class Game:
    """An episode under a fixed policy, which need not be asked twice in one state."""

    first_state: Observation
    first_choice: int

    def __init__(self, episode: Episode, discount: float) -> None:
        self.episode, self.discount = episode, discount
        self.discounted_return = 0.0
        self._decisions: dict[object, list[str]] = {}

    def play(self, state: Observation, choice: int) -> None:
        """Follows a choice, and then any that were made before in the same states."""
        if not self._decisions:
            self.first_state, self.first_choice = state, choice
        self._decisions[self._situation()] = state.actions(choice)
        episode = self.episode
        while not episode.is_over and self._situation() in self._decisions:
            weight = self.discount**episode.steps
            reward, _ = episode.follow(
                self._decisions[self._situation()], self.discount
            )
            self.discounted_return += weight * reward

    def _situation(self) -> object:
        return self.episode.walk.cell, len(self.episode.walk.cleared)


class Player:
    """Runs a `MacroQLearner`'s networks on observations.

    Args:
        runner: The agent's.
        observe: Turns walks into observations.
    """

    def __init__(self, runner: Runner, observe: Observer) -> None:
        self.runner, self.agent, self.observe = runner, runner.model, observe

    def begin(self, world: GridWorld) -> Episode:
        """Returns a new episode."""
        return Episode(world, "collect", self.agent.max_steps)

    def play(self, worlds: Sequence[GridWorld]) -> list[Game]:
        """Plays one episode in each world to its end, side by side."""
        games = [Game(self.begin(world), self.agent.discount) for world in worlds]
        for start in range(0, len(games), _GAMES_AT_ONCE):
            live = games[start : start + _GAMES_AT_ONCE]
            while live := [game for game in live if not game.episode.is_over]:
                states = self.observe([game.episode.walk for game in live])
                choices = self.choose(states)
                for game, state, choice in zip(live, states, choices, strict=True):
                    game.play(state, choice)
        return games

    def choose(self, states: Sequence[Observation]) -> list[int]:
        """Returns the best choice in each state, as the online network sees it."""
        choices = []
        for delays, _ in self._run(self.agent.network, states):
            delays[: len(ACTIONS)] += _MARGIN
            choices.append(int(np.argmax(delays <= delays.min() + _TIE)))
        return choices

    def q_values(self, states: Sequence[Observation]) -> list[np.ndarray]:
        """Returns the online network's value of each choice in each state."""
        return [values for _, values in self._run(self.agent.network, states)]

    def target_values(self, states: Sequence[Observation]) -> list[np.ndarray]:
        """Returns the target network's."""
        return [values for _, values in self._run(self.agent.target_network, states)]

    def _run(self, network: Any, states: Sequence[Observation]) -> np.ndarray:
        """Returns each state's delays and Q-values."""

        def function(inputs: Inputs) -> Any:
            delays = network(inputs)
            return delays, network.values(delays)

        def max_rows(shape: Shape) -> int:
            return max(_EDGES_PER_CALL // shape[0] ** 3 // 8 * 8, 1)

        def run(chunk: Chunk) -> np.ndarray:
            (x,) = chunk.arrays
            # A full chunk takes a moment, and every other size a compilation.
            rows = np.arange(max_rows(x["is_life"].shape[1:])) % chunk.real_rows
            x = {name: array[rows] for name, array in x.items()}
            results = self.runner.call(network.name, function, x)
            return object_array(list(np.stack(results, axis=1)))

        rows = OBSERVATIONS.read(states)
        chunks = chunks_by_shape(OBSERVATIONS, rows, len(rows), max_rows)
        return passes.predict(self.agent, run, chunks, verbose=0, callbacks=None)


def batches_of(
    states: Sequence[Observation], truths: Any, weights: Any, batch_size: int
) -> Batches:
    """Returns batches of states, each with a `(choice, its true value)`."""
    rows = OBSERVATIONS.read(states, truths).weighted(weights)
    return Batches(OBSERVATIONS, rows, batch_size, OBSERVATIONS.padded_sizes(rows))


def scores(episodes: Sequence[Episode], weights: Any = None) -> dict[str, float]:
    """Returns the episodes' mean undiscounted return, and the share that finished."""
    results = [(each.total_reward, each.walk.is_finished) for each in episodes]
    weights = weights if weights is not None and weights.any() else None
    mean_return, success = np.average(results, axis=0, weights=weights).tolist()
    return {"return": mean_return, "success": success}

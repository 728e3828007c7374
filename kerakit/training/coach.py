"""Semi-Markov double Q-learning: turns practice into batches for `fit`."""

from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np

from kerakit.arguments import resolve_seed
from kerakit.data.rows import Rows
from kerakit.training.batches import Batches
from kerakit.training.budget import Budget
from kerakit.training.player import Player, batches_of, scores
from kerakit.training.practice import Practice, Transition

UPDATES_PER_EPOCH = 100
# The targets of a round are worked out together, before its updates.
_UPDATES_PER_ROUND = 4
_UPDATES_PER_TARGET_COPY = 20
_UPDATES_OF_FALLING_EXPLORATION = 300


class ReplayBudget(Budget):
    """A batch is drawn from the replay memory, however few the worlds are."""

    def pick_batch_size(self, row_count: int, whole: bool = False) -> int:
        return self.batch_size


class Coach(keras.callbacks.Callback):
    """Supplies the batches of one `fit`, and logs how the episodes are going.

    The agent plays one primitive step for each transition that it replays.

    Args:
        make_player: Called at the first round, by when the agent has been built.
        rows: The worlds, with any weights.
        batch_size: The transitions in each update.
    """

    def __init__(
        self, make_player: Callable[[], Player], rows: Rows, batch_size: int
    ) -> None:
        super().__init__()
        self._make_player, self._rows, self._batch_size = make_player, rows, batch_size
        self._practice: Practice | None = None

    def next_round(self) -> Batches:
        """Plays on, and returns replayed transitions with their targets."""
        player = self._practice.player if self._practice else self._make_player()
        agent = player.agent
        # Schedules follow the count of updates, so that a resumed run keeps to them.
        updates = int(agent.optimizer.iterations.numpy())
        if self._practice is None:
            rng = np.random.default_rng([resolve_seed(agent.seed), updates])
            self._practice = Practice(player, self._rows, rng)
        if updates % _UPDATES_PER_TARGET_COPY < _UPDATES_PER_ROUND:
            agent.target_network.set_weights(agent.network.get_weights())

        count = _UPDATES_PER_ROUND * self._batch_size
        falling = 1 - updates / _UPDATES_OF_FALLING_EXPLORATION
        steps = self._practice.play(count, max(falling, agent.exploration))
        agent.environment_steps.assign(agent.environment_steps.numpy() + steps)

        replayed = self._practice.replay(count)
        choices = [each.choice for each in replayed]
        truths = np.column_stack([choices, double_q_targets(player, replayed)])
        weights = self._rows.take(np.array([each.row for each in replayed])).weights
        states = [each.before for each in replayed]
        return batches_of(states, truths, weights, self._batch_size)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if self._practice:
            logs.update(scores(self._practice.latest()))
            logs["environment_steps"] = float(self.model.environment_steps.numpy())


def double_q_targets(player: Player, transitions: Sequence[Transition]) -> np.ndarray:
    """Returns the targets: the online network chooses, and the other appraises."""
    targets = np.array([each.reward for each in transitions])
    going_on = [index for index, each in enumerate(transitions) if each.carry]
    states = [transitions[index].after for index in going_on]
    for index, choice, values in zip(
        going_on, player.choose(states), player.target_values(states), strict=True
    ):
        targets[index] += transitions[index].carry * values[choice]
    return targets

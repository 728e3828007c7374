"""Rewards and a step limit, on top of the rules."""

from typing import Any

import numpy as np

from kerakit.arguments import check_integer
from kerakit.worlds.grid_world import LIFE, WALL, GridWorld, Walk

BONUS = 10.0
#: What an illegal action costs. If it were free, standing still would beat walking.
WASTED_STEP_COST = 1.0
# A tour of every cell, with an attack on each, takes three.
_STEPS_PER_CELL = 4


class Episode:
    """One attempt at a task. `GridEnv` and `MacroQLearner` both play these.

    Args:
        world: The map.
        task: `"reach"` or `"collect"`.
        max_steps: The step limit; by default, four for each cell of the map.
        bonus: The reward for finishing.

    Attributes:
        walk: The state of the world.
        plan: The legal actions so far.
        steps: The number of actions so far, legal or not.
        total_reward: The undiscounted sum of their rewards.
    """

    def __init__(
        self,
        world: GridWorld,
        task: str,
        max_steps: int | None = None,
        bonus: float = BONUS,
    ) -> None:
        self.walk = Walk(world, task)
        self.max_steps = max_steps or _STEPS_PER_CELL * world.shape[0] * world.shape[1]
        self.bonus = bonus
        self.plan: list[str] = []
        self.steps = 0
        self.total_reward = 0.0

    @property
    def is_over(self) -> bool:
        """Whether the task is done, or the steps have run out."""
        return self.steps >= self.max_steps or self.walk.is_finished

    def step(self, action: str) -> float:
        """Takes an action, or wastes a step if it is illegal; returns the reward."""
        self.steps += 1
        if self.walk.fault(action):
            reward = -WASTED_STEP_COST
        else:
            self.plan.append(action)
            reward = -self.walk.advance(action) + self.bonus * self.walk.is_finished
        self.total_reward += reward
        return reward

    def follow(self, actions: list[str], discount: float) -> tuple[float, float]:
        """Takes actions until they or the episode end.

        Returns:
            Their discounted reward, and the weight of whatever comes after them:
            `discount` to the power of the steps taken, or 0 if the task is done.
            Running out of steps does not make the future worthless.
        """
        reward, weight = 0.0, 1.0
        for action in actions:
            if self.is_over:
                break
            reward += weight * self.step(action)
            weight *= discount
        return reward, 0.0 if self.walk.is_finished else weight


def check_max_steps(max_steps: Any) -> int | None:
    """Returns a step limit as an `int`, or `None` for the default."""
    return None if max_steps is None else check_integer("max_steps", max_steps)


def can_collect(world: GridWorld) -> bool:
    """Whether walls cut the source off from neither a life nor the destination."""
    from scipy import ndimage  # Imported here to keep `import kerakit` quick.

    symbols = np.array(world.rows).view("U1").reshape(world.shape)
    regions, _ = ndimage.label(symbols != WALL)
    needed = np.append(regions[symbols == LIFE], regions[world.destination])
    return bool((needed == regions[world.source]).all())

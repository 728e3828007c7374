"""The grid world as a Gymnasium environment. Importing this module registers it."""

from collections.abc import Iterable
from typing import Any

import gymnasium
import numpy as np

from kerakit.arguments import check_choice, check_number
from kerakit.worlds import rendering
from kerakit.worlds.episode import BONUS, Episode, check_max_steps
from kerakit.worlds.generators import sample
from kerakit.worlds.grid_world import (
    ACTIONS,
    DESTINATION,
    ENEMY,
    ENTRY_COSTS,
    LIFE,
    WALL,
    GridWorld,
    as_world,
    as_worlds,
    check_costs_known,
    check_task,
)

_RANDOM_SHAPE = (8, 8)


class GridEnv(gymnasium.Env):
    """Plays grid worlds one action at a time, by the rules of `GridWorld`.

    An action is an index into `kerakit.worlds.ACTIONS`. Its reward is minus its cost,
    plus `bonus` if it finishes the task. An illegal action changes nothing, and costs
    1. An observation is (planes, rows, columns) of 0 and 1: a plane for the walker,
    and then one for each of `symbols`. Smaller maps are filled out with walls.

    `info` has `"action_mask"`, which is 1 for the legal actions, and `"is_success"`.
    `reset(options={"world": world})` plays a world of your choice.

    Args:
        worlds: A world or a map text, or a list from which each episode draws one.
            By default each episode has a new 8x8 world from `sample`.
        task: `"reach"` ends on the destination; `"collect"` ends there only once
            every life is taken.
        max_steps: When an episode is truncated; by default after four steps for each
            cell of its map.
        bonus: The reward for finishing.
        render_mode: `"rgb_array"`, `"ansi"` or `None`.

    Attributes:
        symbols: Wall, enemy, life, destination, and then the worlds' terrains.

    Example:

    >>> env = GridEnv("SLD", task="collect", render_mode="ansi")
    >>> observation, info = env.reset(seed=0)
    >>> [env.step(ACTIONS.index(name))[1] for name in ("right", "take", "right")]
    [-1.0, 0.5, 9.0]
    >>> env.render()
    'S.@\\n'
    """

    metadata = {"render_modes": ["rgb_array", "ansi"], "render_fps": 4}  # noqa: RUF012

    def __init__(
        self,
        worlds: GridWorld | str | Iterable[GridWorld | str] | None = None,
        task: str = "reach",
        max_steps: int | None = None,
        bonus: float = BONUS,
        render_mode: str | None = None,
    ) -> None:
        self.task = check_task(task)
        self.max_steps = check_max_steps(max_steps)
        self.bonus = check_number("bonus", bonus)
        self.render_mode = check_choice(
            "render_mode", render_mode, [*self.metadata["render_modes"], None]
        )
        if isinstance(worlds, GridWorld | str):
            worlds = [worlds]
        self.worlds = [] if worlds is None else as_worlds(worlds)
        if worlds is not None and not self.worlds:
            raise ValueError("`worlds` must hold at least one world. Received: none")
        check_costs_known(self.worlds, "The reward")

        shapes = [world.shape for world in self.worlds] or [_RANDOM_SHAPE]
        rows, columns = np.max(shapes, axis=0).tolist()
        self._shape = (rows, columns)
        seen = {symbol for world in self.worlds for symbol in world.symbols}
        terrains = sorted(seen.difference(ENTRY_COSTS))
        self.symbols = (WALL, ENEMY, LIFE, DESTINATION, *terrains)
        self.action_space = gymnasium.spaces.Discrete(len(ACTIONS))
        self.observation_space = gymnasium.spaces.Box(
            0, 1, (1 + len(self.symbols), rows, columns), np.float32
        )
        self._episode: Episode | None = None

    @property
    def episode(self) -> Episode:
        """The episode in play: its `walk.world`, `plan`, `steps` and `total_reward`."""
        if self._episode is None:
            raise gymnasium.error.ResetNeeded("No episode has begun; call `reset`.")
        return self._episode

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Begins an episode, and returns its first observation and `info`."""
        super().reset(seed=seed)
        for name in options or {}:
            check_choice("options", name, ["world"])
        if options:
            world = self._fitting(as_world(options["world"]))
        elif self.worlds:
            world = self.worlds[self.np_random.integers(len(self.worlds))]
        else:
            world_seed = int(self.np_random.integers(2**63))
            (world,), _ = sample(1, _RANDOM_SHAPE, world_seed, task=self.task)
        self._episode = Episode(world, self.task, self.max_steps, self.bonus)

        symbols = np.full(self._shape, WALL)
        symbols[: world.shape[0], : world.shape[1]] = self._episode.walk.symbols()
        self._planes = np.zeros((1 + len(self.symbols), *self._shape), np.float32)
        self._planes[1:] = symbols == np.reshape(self.symbols, (-1, 1, 1))
        return self._observe()

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        """Returns the observation, the reward, `terminated`, `truncated` and `info`."""
        if not self.action_space.contains(action):
            raise ValueError(
                f"`action` must be an integer, the index of one of {ACTIONS}. "
                f"Received: action={action!r}"
            )
        episode, walk = self.episode, self.episode.walk
        if episode.is_over:
            raise gymnasium.error.ResetNeeded("The episode is over; call `reset`.")
        reward = episode.step(ACTIONS[action])
        if walk.cell in walk.cleared:
            self._planes[:, *walk.cell] = 0
        observation, info = self._observe()
        truncated = episode.is_over and not walk.is_finished
        return observation, reward, walk.is_finished, truncated, info

    def render(self) -> Any:
        """Returns a picture or a text of the episode, as `render_mode` asks."""
        if self.render_mode == "ansi":
            return rendering.as_text(self.episode.walk)
        if self.render_mode == "rgb_array":
            return rendering.as_pixels(self.episode.walk, self._shape)
        return None

    def _observe(self) -> tuple[np.ndarray, dict[str, Any]]:
        walk = self.episode.walk
        observation = self._planes.copy()
        observation[0, *walk.cell] = 1
        legal = np.array([not walk.fault(action) for action in ACTIONS], np.int8)
        return observation, {"action_mask": legal, "is_success": walk.is_finished}

    def _fitting(self, world: GridWorld) -> GridWorld:
        check_costs_known([world], "The reward")
        is_larger = np.greater(world.shape, self._shape).any()
        if is_larger or world.symbols.difference(ENTRY_COSTS, self.symbols):
            raise ValueError(
                f"This environment observes maps of up to {self._shape} cells, with "
                f"the terrains {list(self.symbols[4:])}; make one with `GridEnv(world)`"
                f". Received: a {world.shape} map of {sorted(world.symbols)}"
            )
        return world


gymnasium.register("kerakit/Grid-v0", f"{__name__}:GridEnv")

"""Grid worlds: the rules, an exact solver, generators, map files and an environment."""

from typing import TYPE_CHECKING, Any

from kerakit.worlds.generators import sample
from kerakit.worlds.grid_world import ACTIONS, GridWorld, Outcome
from kerakit.worlds.movingai import read_movingai
from kerakit.worlds.scoring import score
from kerakit.worlds.solver import solve

if TYPE_CHECKING:
    from kerakit.worlds.grid_env import GridEnv

__all__ = [
    "ACTIONS",
    "GridEnv",
    "GridWorld",
    "Outcome",
    "read_movingai",
    "sample",
    "score",
    "solve",
]


def __getattr__(name: str) -> Any:
    # Loaded on first use, as Gymnasium's import and its registry are global state.
    if name == "GridEnv":
        from kerakit.worlds.grid_env import GridEnv

        return GridEnv
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

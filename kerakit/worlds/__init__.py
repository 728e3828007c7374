"""Grid worlds: the rules, an exact solver, generators and map files."""

from kerakit.worlds.generators import sample
from kerakit.worlds.grid_world import ACTIONS, GridWorld, Outcome
from kerakit.worlds.movingai import read_movingai
from kerakit.worlds.scoring import score
from kerakit.worlds.solver import solve

__all__ = [
    "ACTIONS",
    "GridWorld",
    "Outcome",
    "read_movingai",
    "sample",
    "score",
    "solve",
]

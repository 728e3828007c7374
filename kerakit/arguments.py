"""Checks of plain arguments, with errors worded as Keras words them."""

import math
import numbers
import os
import random
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np


def check_integer(name: str, value: Any, minimum: int = 1) -> int:
    """Returns `value` as an `int`, if it is a whole number of `minimum` or more."""
    message = (
        f"`{name}` must be an integer of at least {minimum}. Received: {name}={value!r}"
    )
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(message)
    if int(value) < minimum:
        raise ValueError(message)
    return int(value)


def check_number(name: str, value: Any, below: float = math.inf) -> float:
    """Returns `value` as a `float`, if it is at least 0 and less than `below`."""
    limit = "finite" if below == math.inf else f"less than {below}"
    message = (
        f"`{name}` must be a number that is at least 0 and {limit}. "
        f"Received: {name}={value!r}"
    )
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(message)
    if not 0 <= float(value) < below:
        raise ValueError(message)
    return float(value)


def check_choice(name: str, value: Any, choices: Iterable[Any]) -> Any:
    """Returns `value`, if it is one of the `choices`."""
    choices = list(choices)
    if not any(isinstance(value, type(one)) and value == one for one in choices):
        raise ValueError(
            f"`{name}` must be one of {', '.join(map(repr, choices))}. "
            f"Received: {name}={value!r}"
        )
    return value


def check_path(name: str, value: Any) -> Path:
    """Returns `value` as a `Path`, in which `~` is the home folder."""
    if not isinstance(value, str | os.PathLike):
        raise TypeError(
            f"`{name}` must be the path of a file. "
            f"Received: {name} of type {type(value).__name__}"
        )
    if "\0" in str(value):
        raise ValueError(
            f"`{name}` must be a file's path, not its contents. "
            f"Received: {name}={str(value)[:80]!r}"
        )
    return Path(os.path.expanduser(value))


def check_seed(seed: Any) -> int | None:
    """Returns `seed` as an `int`, or `None` if there is none."""
    return None if seed is None else check_integer("seed", seed, minimum=0)


def resolve_seed(seed: Any) -> int:
    """Returns `seed`, or else one that `keras.utils.set_random_seed` governs."""
    return random.getrandbits(31) if seed is None else check_integer("seed", seed, 0)


def check_list(name: str, value: Any, of: str) -> list[Any]:
    """Returns the items of an ordered collection; a bare string is not one."""
    unordered_or_table = isinstance(value, dict | set) or hasattr(value, "columns")
    single = isinstance(value, str | bytes) or not isinstance(value, Iterable)
    if unordered_or_table or single:
        raise TypeError(
            f"`{name}` must be a list of {of}, even if there is only one. "
            f"Received: {name} of type {type(value).__name__}"
        )
    return value.tolist() if isinstance(value, np.ndarray) else list(value)


def check_same_length(**collections: Any) -> None:
    """Raises an error with every length unless they are all the same."""
    lengths = {name: len(items) for name, items in collections.items()}
    if len(set(lengths.values())) > 1:
        names = " and ".join(f"`{name}`" for name in lengths)
        received = ", ".join(f"len({name})={n}" for name, n in lengths.items())
        raise ValueError(
            f"{names} must have the same number of rows. Received: {received}"
        )

"""Keeps the processes of a multi-worker `fit` in step. With one, it does nothing."""

import io
import json
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np

from kerakit.training import streams
from kerakit.training.backend import Backend
from kerakit.training.batches import Batches

Arrays = dict[str, Any]


def from_chief(backend: Backend, arrays: Arrays) -> Arrays:
    """Returns the first worker's arrays."""
    if not backend.has_peers:
        return arrays
    return _exchange(backend, arrays if backend.is_chief else {})[0]


def check_alike(backend: Backend, data: Any, **settings: Any) -> None:
    """Raises an error on every worker unless they are about to do the same thing."""
    if not backend.has_peers:
        return
    summary: Arrays = {n: json.dumps(each, default=int) for n, each in settings.items()}
    learned = keras.tree.flatten(backend.model.codec.get_config())
    # Another processor may round a mean differently, so numbers are compared apart.
    summary["scaling"] = np.array([leaf for leaf in learned if type(leaf) is float])
    summary["vocabulary"] = json.dumps([n for n in learned if type(n) is not float])
    if isinstance(data, Batches):
        ends = keras.tree.flatten([data[0], data[len(data) - 1]])
        summary["number of rows"] = str(len(data.rows))
        summary["rows"] = np.concatenate([np.ravel(a) for a in ends], dtype=float)
    first, *others = _exchange(backend, summary)
    for number, other in enumerate(others, 1):
        for name in first | other:
            if not _agree(first.get(name), other.get(name)):
                raise ValueError(
                    "Every worker must pass the same data and arguments; the batches "
                    f"are shared out for you. Received: a difference in `{name}` "
                    f"between workers 0 and {number}"
                )


def one_pass(backend: Backend, stream: Any, shuffle: bool = False) -> Iterator[Any]:
    """Yields the first worker's batches in NumPy, as another's order may differ."""
    batches = streams.in_numpy(stream, shuffle)
    if not backend.has_peers:
        yield from batches
        return
    while True:
        arrays = {}
        if backend.is_chief and (batch := next(batches, None)):
            arrays = {f"x.{name}": part for name, part in batch[0].items()}
            arrays |= dict(zip(("y", "weights"), batch[1:], strict=False))
        if not (arrays := from_chief(backend, arrays)):
            return
        rest = [arrays.pop(name) for name in ("y", "weights") if name in arrays]
        yield {name.removeprefix("x."): part for name, part in arrays.items()}, *rest


def _exchange(backend: Backend, arrays: Arrays) -> list[Arrays]:
    file = io.BytesIO()
    np.savez(file, **arrays)
    return [dict(np.load(io.BytesIO(m))) for m in backend.exchange(file.getvalue())]


def _agree(first: Any, second: Any) -> bool:
    if first is None or second is None or first.shape != second.shape:
        return False
    if first.dtype.kind != "f":
        return bool(first == second)
    return np.allclose(first, second, atol=1e-4, equal_nan=True)

"""A fixed set of outputs, as a tree that a compiled search can walk.

Nodes are numbered level by level, so a node's children are consecutive and in the
order of their tokens. A node then needs only its first child and the set of tokens
that it branches on, and most nodes share their set with many others.
"""

import itertools
from typing import Any

import numpy as np
from keras import ops

from kerakit.data.codec import round_up
from kerakit.data.vocabulary import BOUNDARY

_MAX_BYTES = 2**30


def build_trie(ids: np.ndarray, lengths: np.ndarray, size: int) -> dict[str, Any]:
    """Returns the arrays for outputs whose `ids`, below `size`, are end to end.

    Node 0 stands before the start token, which leads to the root.
    """
    ends = lengths.cumsum()
    ids = np.insert(ids, ends, BOUNDARY)
    places, nodes = ends - lengths + np.arange(len(ends)), np.ones(len(ends), int)
    edges, count = [np.array([BOUNDARY])], 2  # Each is `parent * size + token`.
    while len(places):
        level, children = np.unique(nodes * size + ids[places], return_inverse=True)
        goes_on = ids[places] != BOUNDARY
        places, nodes = places[goes_on] + 1, children[goes_on] + count
        edges.append(level)
        count += len(level)

    parents, tokens = np.divmod(np.concatenate(edges), size)
    first_edges = np.searchsorted(parents, np.arange(round_up(count) + 1))
    bounds, listed = first_edges.tolist(), tokens.tolist()
    sets: dict[tuple[int, ...], int] = {}
    set_numbers = [
        sets.setdefault(tuple(listed[start:stop]), len(sets))
        for start, stop in itertools.pairwise(bounds)
    ]
    if len(sets) * size > _MAX_BYTES:
        raise ValueError(
            f"The tree of `allowed` may take at most {_MAX_BYTES:,} bytes; allow fewer "
            f"outputs. Received: {len(lengths):,} that need {len(sets) * size:,}"
        )
    branches = np.zeros((round_up(len(sets)), size), bool)
    for members, number in sets.items():
        branches[number, list(members)] = True
    return {
        "first_children": np.minimum(first_edges[:-1] + 1, count - 1).astype(np.int32),
        "set_numbers": np.array(set_numbers, np.int32),
        "branches": branches,
    }


def follow_trie(trie: dict[str, Any], nodes: Any, tokens: Any) -> tuple[Any, Any]:
    """Returns the nodes that `tokens` lead to, and which tokens may come next."""

    def branches_at(nodes: Any) -> Any:
        return ops.take(trie["branches"], ops.take(trie["set_numbers"], nodes), axis=0)

    earlier = ops.arange(trie["branches"].shape[1], dtype="int32") < tokens[..., None]
    rank = ops.sum(ops.cast(branches_at(nodes) & earlier, "int32"), axis=-1)
    # A hypothesis that is over is still stepped, and must stay inside the arrays.
    last = trie["set_numbers"].shape[0] - 1
    nodes = ops.minimum(ops.take(trie["first_children"], nodes) + rank, last)
    return nodes, branches_at(nodes)

"""Returns what each layer of any model puts out."""

import collections
import itertools
from collections.abc import Iterator, Mapping
from typing import Any

import keras
import numpy as np

from kerakit import probing
from kerakit.arguments import check_integer
from kerakit.layer_calls import Call, layer_paths, watching
from kerakit.layers.feed_forward import FeedForward


def activations(
    model: keras.Model,
    x: Any,
    layers: Any = None,
    batch_size: int | None = None,
    y: Any = None,
) -> dict[str, np.ndarray]:
    """Returns `{layer path: array}` for every call of a layer, as the calls ended.

    The model runs as in `predict`, uncompiled, and is left as it was. All the arrays
    are held in memory, so on a large model choose some `layers`.

    A path joins the names of nested layers, as in `"encoder/hidden"`. Where a
    subclass holds a layer that was given no name, its attribute names it, so paths
    are the same after saving and loading. A layer's second call is `"hidden#2"`, and
    its further outputs are `"lstm:1"` and `"lstm:2"`, or `"block:key"` from a dict.
    An RNN is recorded whole, without the layers inside its loop.

    Args:
        model: A built Sequential, Functional or subclassed model, or one of ours.
        x: What its `predict` takes, other than a stream.
        layers: Which to record: a path, a name, a layer or a class, or a list of them.
        batch_size: The most rows in one call, by default 256; or all of them,
            if a layer's width depends on the batch, as `TextVectorization`'s may.
        y: The targets, for a `Seq2Seq` or a planner, whose layers read them.

    Example:

    >>> hidden = keras.layers.Dense(4, "relu", name="hidden")
    >>> out = keras.layers.Dense(1, name="out")
    >>> model = keras.Sequential([keras.Input((3,)), hidden, out])
    >>> {k: v.shape for k, v in activations(model, np.ones((5, 3))).items()}
    {'hidden': (5, 4), 'out': (5, 1)}
    """
    if not isinstance(model, keras.Layer):
        raise TypeError(
            f"`model` must be a Keras model. Received: a {type(model).__name__}"
        )
    if batch_size is not None:
        check_integer("batch_size", batch_size)
    arrays = probing.model_inputs(model, x, y)
    if not model.built:
        raise ValueError(
            "The model must be built: train it, start it with `keras.Input`, or call "
            f"it once. Received: model={model.name!r}, which is not built"
        )
    paths = layer_paths(model)
    chosen = set(paths) if layers is None else choose_layers(paths, layers)
    with probing.undisturbed(model):
        found = _record_batches(model, arrays, chosen, batch_size)
        unjoined = [name for name, array in found.items() if array is None]
        if unjoined and batch_size is None:
            return _record(model, arrays, chosen)
    if unjoined:
        raise ValueError(
            f"The outputs of {unjoined[0]!r} depend on the batch, so they cannot be "
            "joined. Leave it out of `layers`, or leave out `batch_size`. "
            f"Received: batch_size={batch_size}"
        )
    if layers is not None and not found:
        raise ValueError(
            "`layers` must hold a layer that the model calls, outside any loop. For "
            "one within an RNN or a `TimeDistributed`, name that. "
            f"Received: layers={layers!r}"
        )
    return found


def choose_layers(paths: Mapping[str, keras.Layer], layers: Any) -> set[str]:
    """Returns the paths that some paths, names, layers or classes pick out."""
    chosen = set()
    for wanted in layers if isinstance(layers, list | tuple | set) else [layers]:
        if isinstance(wanted, str) and wanted in paths:
            found = {wanted}
        else:
            found = {path for path, layer in paths.items() if _matches(layer, wanted)}
        if not found:
            raise ValueError(
                "A layer must be given by its path, its name, its class or itself. "
                f"This model's paths are {list(paths)[:50]}. Received: {wanted!r}"
            )
        chosen |= found
    return chosen


def _matches(layer: keras.Layer, wanted: Any) -> bool:
    if isinstance(wanted, str):
        return wanted in (layer.name, layer.path)
    return isinstance(layer, wanted) if isinstance(wanted, type) else layer is wanted


def _record(model: keras.Model, batch: Any, chosen: set[str]) -> dict[str, np.ndarray]:
    """Runs one batch."""
    arrays = {}
    counts: collections.Counter[str] = collections.Counter()
    # These `Dense` layers are linear, and their parent applies the activation.
    afterwards = {
        id(dense): parent.activation
        for parent in (model, *layer_paths(model).values())
        if isinstance(parent, FeedForward)
        for dense in parent.stack[:-1]
    }

    def keep(path: str, outputs: Any) -> None:
        if found := dict(_named_arrays(outputs)):
            counts[path] += 1
            name = path if counts[path] == 1 else f"{path}#{counts[path]}"
            arrays.update({name + suffix: array for suffix, array in found.items()})

    def listen(call: Call) -> None:
        if call.path in chosen:
            keep(call.path, call.outputs)
            if activation := afterwards.get(id(call.layer)):
                keep(f"{call.path}/activation", activation(call.outputs))

    with watching(model, listen):
        model(batch, training=False)
    return arrays


def _named_arrays(outputs: Any) -> Iterator[tuple[str, np.ndarray]]:
    """Yields each output that has a value, with the suffix that names it."""
    for index, (keys, tensor) in enumerate(keras.tree.flatten_with_path(outputs)):
        if (array := probing.value_of(tensor)) is None:
            continue
        if any(isinstance(key, str) for key in keys):
            yield ":" + ".".join(map(str, keys)), array
        else:
            yield f":{index}" if index else "", array


def _record_batches(
    model: keras.Model, arrays: Any, chosen: set[str], batch_size: int | None
) -> dict[str, Any]:
    """Runs all the batches. Outputs that cannot be joined are `None`."""
    batches = probing.batches(model, arrays, batch_size)
    results = [_record(model, batch, chosen) for batch in batches]
    if len(results) == 1:
        return results[0]
    # An output need not have the rows first, or at all. Beside a batch of another
    # size, the axis that holds them shows.
    size, other = probing.count_rows(batches[0], "x"), results[-1]
    if probing.required_batch_size(model):
        other = {name: array[:0] for name, array in other.items() if array.ndim}
    elif probing.count_rows(batches[-1], "x") == size:
        few = probing.take_rows(arrays, np.arange(3 if size == 2 else 2))
        other = _record(model, few, chosen)
    return {
        name: _join([result.get(name) for result in results], other.get(name))
        for name in dict.fromkeys(itertools.chain(*results))
    }


def _join(parts: list[Any], other: np.ndarray | None) -> np.ndarray | None:
    """Joins along the one axis, if any, whose length varies among these and `other`."""
    if any(part is None for part in parts):
        return None
    shapes = {each.shape for each in (*parts, other) if each is not None}
    if len(shapes) == 1:  # It has no rows, but may be a summary of them.
        return parts[0] if all(np.array_equal(p, parts[0]) for p in parts) else None
    if len(set(map(len, shapes))) > 1:
        return None
    axes = np.flatnonzero(np.ptp(list(shapes), axis=0))
    return np.concatenate(parts, axes[0]) if len(axes) == 1 else None

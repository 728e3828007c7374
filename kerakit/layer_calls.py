"""Finds every layer in a model, under a name that survives saving, and watches it."""

import collections
import contextlib
import functools
import re
from collections.abc import Callable, Container, Iterator, Mapping
from typing import Any, NamedTuple

import keras

_LOOPS = (keras.layers.RNN, keras.layers.TimeDistributed)


class Call(NamedTuple):
    """One finished call of a layer."""

    path: str
    layer: keras.Layer
    outputs: Any
    #: The layer's `call`, with the arguments that it was given.
    function: functools.partial[Any]


def layer_paths(model: keras.Layer) -> dict[str, keras.Layer]:
    """Returns each layer once, by the names that lead to it from `model`.

    Keras's own `layer.path` depends on where a layer was first called, and holds
    names such as `dense_7`, which change whenever a constructor runs again.
    """
    paths: dict[str, keras.Layer] = {}
    seen = {id(model)}
    queue = collections.deque([("", model, True)])
    while queue:
        prefix, parent, names_are_saved = queue.popleft()
        names_are_saved = names_are_saved and _is_graph(parent)
        for attribute, layer in _children(parent):
            if id(layer) in seen:
                continue
            seen.add(id(layer))
            name = layer.name
            if not names_are_saved and _has_automatic_name(layer):
                name = attribute or re.sub(r"_\d+$", "", name)
            path = _unused(prefix + name, paths)
            paths[path] = layer
            queue.append((f"{path}/", layer, names_are_saved))
    return paths


@contextlib.contextmanager
def watching(model: keras.Layer, listener: Callable[[Call], None]) -> Iterator[None]:
    """Tells `listener` of each call of a layer in `model`, as the call ends.

    Calls within an RNN or a `TimeDistributed` are left out: there is one for each
    step, and some backends only trace them.
    """
    open_loops = 0

    def watched(path: str, layer: keras.Layer, method: Any) -> Any:
        is_loop = isinstance(layer, _LOOPS)

        @functools.wraps(method)
        def call(*args: Any, **kwargs: Any) -> Any:
            nonlocal open_loops
            open_loops += is_loop
            try:
                outputs = method(*args, **kwargs)
            finally:
                open_loops -= is_loop
            if not open_loops:
                function = functools.partial(method, *args, **kwargs)
                listener(Call(path, layer, outputs, function))
            return outputs

        return call

    with contextlib.ExitStack() as undo:
        for path, layer in layer_paths(model).items():
            is_quantized = layer.quantization_mode is not None
            name = "quantized_call" if is_quantized else "call"
            # Through `vars`, so that no backend's attribute tracking sees it.
            own = vars(layer)
            if name in own:
                undo.callback(own.__setitem__, name, own[name])
            else:
                undo.callback(own.pop, name)
            own[name] = watched(path, layer, getattr(layer, name))
        yield


def is_stock(thing: Any) -> bool:
    """Whether a layer, a loss or a function is one of Keras's own."""
    return (getattr(thing, "__module__", None) or "").startswith("keras.")


def _is_graph(layer: keras.Layer) -> bool:
    return isinstance(layer, keras.Sequential | keras.Function)


def _children(parent: keras.Layer) -> list[tuple[str | None, keras.Layer]]:
    """Returns the layers directly in `parent`, with any attribute that names them."""
    if _is_graph(parent):
        return [(None, layer) for layer in parent.layers]
    # PyTorch keeps layers apart from other attributes.
    attributes = vars(parent) | dict(getattr(parent, "named_children", dict)())
    named: list[tuple[str | None, keras.Layer]] = []
    nameless: list[tuple[str | None, keras.Layer]] = []
    for name, value in sorted(attributes.items(), key=lambda item: item[0]):
        # Private collections include Keras's own list of every child.
        is_private = name.startswith("_") and not isinstance(value, keras.Layer)
        for label, layer in _layers_in(value, name.lstrip("_")):
            if is_private:
                nameless.append((None, layer))
            else:
                named.append((label, layer))
    return named + nameless


def _layers_in(value: Any, label: str) -> Iterator[tuple[str, keras.Layer]]:
    if isinstance(value, keras.Layer):
        yield label, value
    elif isinstance(value, Mapping | list | tuple):
        items = value.items() if isinstance(value, Mapping) else enumerate(value)
        for key, item in items:
            if isinstance(item, keras.Layer | Mapping | list | tuple):
                yield from _layers_in(item, f"{label}_{key}")


def _has_automatic_name(layer: keras.Layer) -> bool:
    kind = type(layer).__name__.replace("_", "").lower()
    pattern = rf"(forward|backward)?{kind}\d*"  # `Bidirectional` adds a direction.
    return bool(re.fullmatch(pattern, layer.name.replace("_", "")))


def _unused(name: str, taken: Container[str]) -> str:
    candidate, number = name, 0
    while candidate in taken:
        number += 1
        candidate = f"{name}_{number}"
    return candidate

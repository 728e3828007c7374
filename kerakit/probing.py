"""Runs any model on some of a user's rows, and leaves no trace of having done so."""

import contextlib
import math
import random
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import keras
import numpy as np
import pandas as pd
from keras import ops

from kerakit.arguments import check_same_length
from kerakit.layer_calls import layer_paths

_BATCH_SIZE = 256
_MOST_DRAWN_ROWS = 2000
# Larger variables are frozen kernels, which no call changes and are slow to copy.
_LARGEST_STATE = 2**16


def takes_raw_data(model: keras.Model) -> bool:
    """Whether this is a kerakit model. Many others have an `encode` method too."""
    return hasattr(model, "codec_class")


def is_several(data: Any) -> bool:
    """Whether `data` holds several inputs or targets, as opposed to rows."""
    if isinstance(data, list | tuple):
        return bool(data) and all(_is_array(part) for part in data)
    return isinstance(data, Mapping)


def count_rows(data: Any, argument: str) -> int:
    """Returns the number of rows in what a user passed as `x` or `y`: at least one."""
    if is_several(data):
        parts = data.values() if isinstance(data, Mapping) else data
        counts = [count_rows(part, argument) for part in parts]
        if len(set(counts)) != 1:
            raise ValueError(
                f"The parts of `{argument}` must have the same number of rows; if they "
                f"are rows, stack them. Received: parts of lengths {counts[:10]}"
            )
        return counts[0]
    if not (isinstance(data, list | tuple | range) or _is_array(data)):
        raise TypeError(
            f"`{argument}` must be an array, a list or a DataFrame; from a stream, "
            f"take a batch. Received: {argument} of type {type(data).__name__}"
        )
    if hasattr(data, "toarray"):
        raise TypeError(
            f"`{argument}` must be dense; pass some rows, as `{argument}[:1000]"
            f".toarray()`. Received: {argument} of type {type(data).__name__}"
        )
    if not len(data):
        raise ValueError(f"`{argument}` must have at least one row. Received: no rows")
    return len(data)


def count_examples(x: Any, y: Any) -> int:
    """Returns the number of rows in `x`, which any `y` must have too."""
    count = count_rows(x, "x")
    if y is not None:
        check_same_length(x=range(count), y=range(count_rows(y, "y")))
    return count


def take_rows(data: Any, rows: np.ndarray) -> Any:
    """Returns some of the rows, in the form that they had."""
    if is_several(data):
        return _map_parts(lambda part: take_rows(part, rows), data)
    if isinstance(data, pd.DataFrame | pd.Series):
        return data.iloc[rows]
    if isinstance(data, list | tuple | range):
        return [data[row] for row in rows]
    return as_arrays(data)[rows]


def choose_rows(count: int, limit: int) -> np.ndarray:
    """Returns up to `limit` row numbers, in order, and the same ones every time."""
    return np.sort(np.random.default_rng(0).choice(count, min(count, limit), False))


def sample_examples(x: Any, y: Any) -> tuple[Any, Any]:
    """Returns as many rows of `x` as a picture can show, and those of any `y`."""
    rows = choose_rows(count_examples(x, y), _MOST_DRAWN_ROWS)
    return take_rows(x, rows), None if y is None else take_rows(y, rows)


def as_arrays(data: Any) -> Any:
    """Returns the array, or the structure of arrays, that a stock model takes."""
    if is_several(data):
        return _map_parts(as_arrays, data)
    if isinstance(data, pd.DataFrame | pd.Series):
        kinds = pd.DataFrame(data).dtypes
        if all(map(pd.api.types.is_numeric_dtype, kinds)):
            array = data.to_numpy()  # Booleans beside numbers come out as objects.
            return data.astype(float).to_numpy() if array.dtype == object else array
    return ops.convert_to_numpy(data) if ops.is_tensor(data) else np.asarray(data)


def model_inputs(model: keras.Model, x: Any, y: Any = None) -> Any:
    """Returns what `model(...)` takes, given what its `predict` takes."""
    if takes_raw_data(model):
        # A language model makes its own targets, so it gives a pair without `y` too.
        x = keras.utils.unpack_x_y_sample_weight(model.encode(x, y))[0]
    count_rows(x, "x")
    return as_arrays(x)


def as_columns(data: Any) -> Any:
    """As `as_arrays`, with each 1-D array taken for one column."""
    return keras.tree.map_structure(
        lambda array: array[:, None] if array.ndim == 1 else array, as_arrays(data)
    )


def required_batch_size(model: keras.Model) -> int | None:
    """Returns the only batch size that a model with a stateful RNN can take."""
    return next((state.shape[0] for state in _rnn_states(model)), None)


def batches(model: keras.Model, arrays: Any, size: int | None = None) -> list[Any]:
    """Cuts an array, or a structure of them, into batches for `model`."""
    size = size or required_batch_size(model) or _BATCH_SIZE
    rows = len(keras.tree.flatten(arrays)[0])
    return [
        keras.tree.map_structure(lambda a, i=start: a[i : i + size], arrays)
        for start in range(0, max(rows, 1), size)
    ]


def ensure_built(model: keras.Model, batch: Any) -> None:
    """Builds a model, which TensorFlow's `fit` leaves until its first step."""
    if model.built:
        return
    if isinstance(model, keras.Sequential) and not is_several(batch):
        model.build((None, *batch.shape[1:]))  # A call would record its batch size.
    else:
        model(batch)


def run(model: keras.Model, batches: list[Any]) -> Any:
    """Returns the outputs for some batches, joined, in NumPy.

    Unlike `predict` it compiles nothing, and on TensorFlow it saves 30 ms a call.
    """
    ensure_built(model, batches[0])
    outputs = [to_numpy(model(batch, training=False)) for batch in batches]
    return keras.tree.map_structure(lambda *parts: np.concatenate(parts), *outputs)


def output_names(model: keras.Model, outputs: Any) -> list[Any]:
    """Returns the keys, names or numbers of `outputs`, as they are flattened."""
    if isinstance(outputs, Mapping):
        return [keys[0] for keys, _ in keras.tree.flatten_with_path(outputs)]
    count, names = len(keras.tree.flatten(outputs)), getattr(model, "output_names", ())
    return list(names if len(names) == count else range(count))


def to_numpy(tensors: Any) -> Any:
    """Converts a tensor, or a structure of them."""
    return keras.tree.map_structure(ops.convert_to_numpy, tensors)


def value_of(tensor: Any) -> np.ndarray | None:
    """Returns a copy of a tensor, or `None` if it is only being traced or is none."""
    if not ops.is_tensor(tensor):
        return None
    try:
        return np.array(ops.convert_to_numpy(tensor))
    except (TypeError, RuntimeError):  # Each backend refuses in its own way.
        return None


@contextlib.contextmanager
def undisturbed(model: keras.Model) -> Iterator[None]:
    """Afterwards puts back whatever calling a model can change, and training reads.

    That is its seeds, moving averages and RNN states, and the global generators
    that shuffle the rows and serve random operations that have no seed.
    """
    small = [
        v for v in model.non_trainable_variables if math.prod(v.shape) <= _LARGEST_STATE
    ]
    state = [
        (variable, np.array(variable.numpy()))
        for variable in (*small, *_rnn_states(model), _global_seed())
    ]
    weight_count = len(model.weights)
    python_state, numpy_state = random.getstate(), np.random.get_state()
    # Each `predict` on PyTorch makes a loader, which takes a seed from its generator.
    torch = sys.modules.get("torch")
    torch_state = torch.get_rng_state() if torch else None
    try:
        yield
    finally:
        for variable, value in state:
            if not np.array_equal(variable.numpy(), value):
                variable.assign(value)
        # New weights took their seeds from it, as they would have in the first step.
        if len(model.weights) == weight_count:
            random.setstate(python_state)
        np.random.set_state(numpy_state)
        if torch:
            torch.set_rng_state(torch_state)


class _UpdateFinder(keras.StatelessScope):
    """Notes which variable is assigned to, and leaves it as it is."""

    def add_update(self, update: tuple[keras.Variable, Any]) -> None:
        self.variable = update[0]


def _global_seed() -> keras.Variable:
    """Returns the state of `keras.random` without a seed. It has no public name."""
    python_state = random.getstate()  # On first use, Keras seeds it from this.
    finder = _UpdateFinder()
    with finder:
        keras.random.uniform(())
    random.setstate(python_state)
    return finder.variable


def _is_array(data: Any) -> bool:
    return bool(getattr(data, "ndim", 0))


def _map_parts(function: Any, data: Any) -> Any:
    if isinstance(data, Mapping):
        return {name: function(part) for name, part in data.items()}
    parts = [function(part) for part in data]
    return parts if isinstance(data, list) else tuple(parts)


def _rnn_states(model: keras.Model) -> list[keras.Variable]:
    """Returns the states of stateful RNNs, which a model's `variables` leave out."""
    rnns = [
        each
        for each in layer_paths(model).values()
        if isinstance(each, keras.layers.RNN)
    ]
    return keras.tree.flatten([rnn.states or [] for rnn in rnns])

"""Data that comes as encoded batches: `tf.data`, `PyDataset`, loaders, generators."""

import itertools
import random
import types
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np

from kerakit.training.chunks import Chunk


def is_stream(data: Any) -> bool:
    """Whether `data` is something that Keras reads batch by batch."""
    return (
        isinstance(data, keras.utils.PyDataset | types.GeneratorType)
        # By their attributes, so as to import neither TensorFlow nor PyTorch.
        or hasattr(data, "element_spec")
        or hasattr(data, "batch_sampler")
    )


def count_batches(stream: Any) -> int | None:
    """Returns the length of a stream, if it knows it."""
    try:
        is_py_dataset = isinstance(stream, keras.utils.PyDataset)
        return stream.num_batches if is_py_dataset else len(stream)
    except (TypeError, NotImplementedError):
        return None


def peek(stream: Any) -> tuple[Any, Any]:
    """Returns the first `(x, y, weights)`, and a stream that still has it."""
    if type(stream).__name__.startswith("DistributedDataset"):
        raise TypeError(
            "A stream must yield whole batches, which are shared out for you; pass the "
            f"`tf.data.Dataset` itself. Received: a {type(stream).__name__}"
        )
    first = next(iter(stream), None)
    if first is None:
        raise ValueError("A stream must yield at least one batch. Received: none")
    if isinstance(stream, types.GeneratorType):
        stream = (batch for batch in itertools.chain([first], stream))
    return keras.utils.unpack_x_y_sample_weight(first), stream


def first_batch(stream: Any) -> tuple[Any, Any]:
    """As `peek`, with the batch as `in_numpy` gives it."""
    first, stream = peek(stream)
    return next(in_numpy([first], shuffle=False)), stream


def count_rows(stream: Any, steps: int | None) -> tuple[float | None, Any]:
    """Returns about how many rows an epoch has, if that is known, and the stream."""
    (x, _, _), stream = peek(stream)
    batches = count_batches(stream) or steps
    return batches and batches * len(keras.tree.flatten(x)[0]), stream


def one_epoch(dataset: keras.utils.PyDataset, shuffle: bool) -> Iterator[Any]:
    """Yields a `PyDataset`'s batches, and calls its hooks, as Keras would."""
    count = count_batches(dataset)
    order = itertools.count() if count is None else range(count)
    dataset.on_epoch_begin()
    for index in random.sample(range(count), count) if shuffle and count else order:
        yield dataset[index]
    dataset.on_epoch_end()


def in_numpy(stream: Any, shuffle: bool) -> Iterator[Any]:
    """Yields a pass over a stream as `(x, y)` or `(x, y, weights)`."""
    if isinstance(stream, keras.utils.PyDataset):
        stream = one_epoch(stream, shuffle)
    for batch in stream:
        x, y, weights = keras.utils.unpack_x_y_sample_weight(batch)
        parts = keras.utils.pack_x_y_sample_weight(dict(x), y, weights)
        yield keras.tree.map_structure(_as_keras_would, parts)


def _as_keras_would(part: Any) -> np.ndarray:
    array = np.asarray(part)
    return array.astype(np.float32) if array.dtype == np.float64 else array


def can_be_read_again(stream: Any) -> bool:
    """Whether a second pass starts from the first batch."""
    return not isinstance(stream, types.GeneratorType)


def chunks(
    stream: Any, steps: int | None, with_targets: bool = False
) -> Iterator[Chunk]:
    """Yields the first `steps` batches, or all, ready for prediction."""
    start = 0
    for batch in itertools.islice(stream, steps):
        parts = keras.utils.unpack_x_y_sample_weight(batch)[: 1 + with_targets]
        arrays = keras.tree.map_structure(np.asarray, parts)
        count = len(keras.tree.flatten(arrays)[0])
        yield Chunk(arrays, np.arange(start, start + count), count)
        start += count

"""What a model learns from its data before training, and how that is saved."""

import contextlib
import json
import math
import os
import random
import zlib
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Self

import keras
import numpy as np

from kerakit.arguments import check_seed
from kerakit.data.codec import Codec
from kerakit.data.rows import Rows
from kerakit.files import replacing
from kerakit.loading import check_archive
from kerakit.training import streams
from kerakit.training.backend import backend_for

#: Raise it, with a migration in a `from_config`, when older files would not load.
FORMAT_VERSION = 2


class CodecModel(keras.Model):
    """A model that is built from a codec, which it learns from its first data.

    Args:
        seed: Makes the first weights, the shuffling and the hold-out repeatable.
    """

    codec_class: ClassVar[type[Codec]]
    _takes_targets: ClassVar[bool] = True

    def __init__(self, seed: int | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.seed = check_seed(seed)
        self.codec: Any = None
        self._blank_checksum: int | None = None

    def adapt(self, x: Any, y: Any = None) -> None:
        """Learns vocabularies, column names and scaling, and builds the network.

        The first `fit` does this by itself. They are then kept: a later call only
        checks that its data agrees with them.
        """
        self._adopt(*self._study(self._read_examples(x, y)))

    def encode(self, x: Any, y: Any = None) -> Any:
        """Returns the arrays that a `tf.data.Dataset` or a `PyDataset` must yield.

        That is `(x, y)`, or `x` alone if there is no `y`. The encoded `x` is a
        dict of arrays, and is what `model(x)` takes.
        """
        rows = self._read_known(x, y)
        rows = self.codec.pieces(rows, training=True)
        shape = self.codec.padded_sizes(rows).max(axis=0, initial=0)
        encoded = self.codec.encode(rows, tuple(shape))
        return encoded[0] if len(encoded) == 1 else encoded

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "seed": self.seed,
            "codec": self.codec and self.codec.get_config(),
            "frozen": [i for i, w in enumerate(self.weights) if not w.trainable],
            "format_version": FORMAT_VERSION,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        config = dict(config)
        version = _check_version(config.pop("format_version"))
        codec_config, frozen = config.pop("codec"), config.pop("frozen")
        model = cls(**config)
        if codec_config is not None:
            model._adopt(cls.codec_class.from_config(codec_config, version))
            model._blank_checksum = model._checksum()
        for index in frozen:
            model.weights[index].trainable = False
        return model

    def get_build_config(self) -> dict[str, Any] | None:
        # KerasTuner rebuilds its best model from this alone.
        codec = self.codec and self.codec.get_config()
        return codec and {"codec": codec, "format_version": FORMAT_VERSION}

    def build_from_config(self, config: dict[str, Any]) -> None:
        version = _check_version(config["format_version"])
        self._adopt(self.codec_class.from_config(config["codec"], version))

    def save(
        self, filepath: Any, overwrite: bool = True, zipped: Any = None, **kwargs: Any
    ) -> None:
        """As in Keras, but if it fails, an earlier local file stays whole."""
        is_path = isinstance(filepath, str | os.PathLike)
        if not (overwrite and is_path and os.path.isfile(filepath)):
            return super().save(filepath, overwrite, zipped, **kwargs)
        with replacing(filepath) as draft:
            return super().save(draft, zipped=zipped, **kwargs)

    def save_weights(
        self, filepath: Any, overwrite: bool = True, max_shard_size: Any = None
    ) -> None:
        """As in Keras, but a local file is never left half written, unless sharded."""
        is_path = isinstance(filepath, str | os.PathLike)
        is_local = is_path and os.path.isdir(os.path.dirname(filepath) or ".")
        if not (overwrite and is_local) or max_shard_size is not None:
            return super().save_weights(filepath, overwrite, max_shard_size)
        with replacing(filepath) as draft:
            return super().save_weights(draft)

    def load_weights(
        self, filepath: Any, skip_mismatch: bool = False, **kwargs: Any
    ) -> None:
        """As in Keras, after `adapt` on the rows that the weights were trained on.

        If it fails, the model keeps the weights that it had.
        """
        self._check_adapted()
        check_archive(filepath)
        variables = self.weights + (self.optimizer.variables if self.compiled else [])
        before = [variable.numpy() for variable in variables]
        try:
            super().load_weights(filepath, skip_mismatch, **kwargs)
        except BaseException:
            # Keras loads all that it can before it complains of the rest.
            for variable, value in zip(variables, before, strict=True):
                variable.assign(value)
            raise

    def save_own_variables(self, store: Any) -> None:
        super().save_own_variables(store)
        # A file of weights alone has no config, yet is wrong under another codec.
        text = json.dumps(self.codec and self.codec.get_config())
        store["codec"] = np.frombuffer(text.encode(), np.uint8)
        store["format_version"] = np.array(FORMAT_VERSION)

    def load_own_variables(self, store: Any) -> None:
        names = set(store.keys())
        if "codec" not in names:
            raise ValueError(
                f"A {type(self).__name__} loads only weights that such a model saved. "
                "Received: those of a model that is not kerakit's"
            )
        saved = json.loads(np.asarray(store["codec"]).tobytes())
        version = store["format_version"] if "format_version" in names else 1
        version = _check_version(int(np.asarray(version)))
        with contextlib.suppress(KeyError, TypeError):  # Another kind of model's.
            saved = saved and self.codec_class.from_config(saved, version).get_config()
        if not _nearly_equal(saved, self.codec and self.codec.get_config()):
            raise ValueError(
                "These weights were trained under another vocabulary or scaling, or "
                "by another kind of model. `adapt` on the same training rows, or load "
                "a whole `.keras` file with `keras.saving.load_model`. "
                f"Received: weights for {str(saved)[:300]}"
            )
        names -= {"codec", "format_version"}
        super().load_own_variables({name: store[name] for name in names})

    def _check_rows(self, rows: Rows) -> None:
        """Refuses rows that the codec could encode but this network cannot take."""

    def _initialize(self, rows: Rows) -> None:
        """Suits the new network's first weights to the rows that it was adapted to."""

    def _codec_for(self, rows: Rows) -> Codec:
        return self.codec or self.codec_class.learn(rows)

    def _study(
        self, rows: Rows, class_weight: Any = None, with_held_out: Rows | None = None
    ) -> tuple[Codec, Rows]:
        """Checks rows to train on; returns their codec, and the rows with weights."""
        codec = self._codec_for(rows)
        codec.check(with_held_out or rows)
        codec.check_trainable(rows)
        if class_weight is not None:
            rows = codec.weigh_classes(rows, class_weight)
        return codec, rows

    def _adopt(self, codec: Codec, rows: Rows | None = None) -> None:
        """Commits to a codec, once all the data has been checked with it."""
        is_blank = self.codec is None
        if is_blank:
            self.codec = codec
            with _seeded_initializers(self.seed), backend_for(self).scope():
                self.build(None)
        if rows is not None:
            # A clone has a codec, but has never been suited to its data.
            checksum, self._blank_checksum = self._blank_checksum, None
            if is_blank or (checksum is not None and checksum == self._checksum()):
                self._initialize(rows)

    def _checksum(self) -> int:
        return zlib.crc32(b"".join(weight.tobytes() for weight in self.get_weights()))

    def _copy(self) -> Self:
        """Returns a copy with these weights, which is not compiled."""
        copy = self.from_config(self.get_config())
        copy.set_weights(self.get_weights())
        return copy

    def _extended(self, x: Any, y: Any, like: int) -> Self:
        """Returns a copy whose new tokens start with the weights of the id `like`."""
        self._check_adapted()
        codec = self.codec.extended(self.codec.read(x, y))
        bigger = self.from_config(self.get_config() | {"codec": codec.get_config()})
        for old, new in zip(self.weights, bigger.weights, strict=True):
            values = old.numpy()
            for axis in np.flatnonzero(np.not_equal(old.shape, new.shape)):
                ids = np.arange(new.shape[axis])
                values = values.take(np.where(ids < old.shape[axis], ids, like), axis)
            new.assign(values)
        return bigger

    def _check_adapted(self) -> None:
        if self.codec is None:
            raise ValueError(
                f"This {type(self).__name__} has seen no data yet. Call `fit(x, y)` "
                "first, or `adapt(x, y)` to build it without training."
            )

    def _check_encoded(self, inputs: Any, with_targets: bool = True) -> None:
        self._check_adapted()
        if not isinstance(inputs, Mapping):
            raise TypeError(
                "`model(x)` and streams take the dict that `model.encode` returns; to "
                "use data as you have it, pass it to `fit` or `predict` as a list or "
                f"an array. Received: x of type {type(inputs).__name__}"
            )
        ranks = self.codec.input_ranks | (
            self.codec.forcing_ranks if with_targets else {}
        )
        for name, rank in ranks.items():
            if name not in inputs:
                raise ValueError(
                    "`x` must be as `model.encode(x, y)` returns it, given `y` too. "
                    f"Received: a dict without {name!r}"
                )
            if len(inputs[name].shape) != rank:
                raise ValueError(
                    f"`x[{name!r}]` must have {rank} axes, the first for its rows; is "
                    f"the stream batched? Received: shape {tuple(inputs[name].shape)}"
                )

    def _checked_stream(
        self, stream: Any, *other_arguments: Any, with_targets: bool = True
    ) -> Any:
        if any(argument is not None for argument in other_arguments):
            raise ValueError(
                "A stream must yield its own targets and weights, and cannot be split. "
                "Received: a stream with `y`, `sample_weight`, `class_weight` or "
                "`validation_split`"
            )
        (x, y, _), stream = streams.peek(stream)
        if with_targets and y is None:
            raise ValueError(
                "A stream to train or evaluate on must yield what `model.encode(x, y)` "
                "returns. Received: batches with no `y`"
            )
        self._check_encoded(x, with_targets)
        return stream

    def _read(self, x: Any, y: Any) -> Rows:
        if isinstance(x, Mapping) and set(self.codec_class.input_ranks) <= set(x):
            raise TypeError(
                "Encoded data must come in a stream, such as a `tf.data.Dataset`; "
                "otherwise pass it as it was. Received: the dict from `model.encode`"
            )
        rows = self.codec_class.read(self.codec.select(x) if self.codec else x, y)
        self._check_rows(rows)
        return rows

    def _read_known(self, x: Any, y: Any = None) -> Rows:
        self._check_adapted()
        if isinstance(x, Rows):
            return x
        rows = self._read(x, y)
        self.codec.check(rows)
        return rows

    def _read_examples(self, x: Any, y: Any, sample_weight: Any = None) -> Rows:
        rows = self._read(x, require_targets(y) if self._takes_targets else y)
        rows = self.codec_class.weigh(rows, sample_weight)
        if not len(rows):
            raise ValueError("`x` must have at least one row. Received: no rows")
        return rows

    def _read_validation(self, data: Any, codec: Codec) -> Rows:
        if isinstance(data, Rows):
            return data
        if not self._takes_targets and not isinstance(data, tuple):
            data = (data,)
        if not self._takes_targets and len(data) == 1:
            data = (*data, None)
        if not isinstance(data, tuple | list) or len(data) not in (2, 3):
            raise ValueError(
                "`validation_data` must be `(x, y)`, `(x, y, sample_weight)` or a "
                f"stream. Received: validation_data of type {type(data).__name__}"
            )
        try:
            rows = self._read_examples(codec.select(data[0]), *data[1:])
            codec.check(rows)
        except (TypeError, ValueError) as error:
            raise type(error)(f"In `validation_data`: {error}") from None
        return rows


def require_targets(y: Any) -> Any:
    """Returns `y`, unless it was left out."""
    if y is None:
        raise ValueError("`y` must hold a target for each row. Received: y=None")
    return y


def _check_version(version: int) -> int:
    if version > FORMAT_VERSION:
        raise ValueError(
            f"This kerakit reads saved models up to format {FORMAT_VERSION}; "
            f"upgrade it to load this one. Received: format_version={version}"
        )
    return version


def _nearly_equal(first: Any, second: Any) -> bool:
    """Compares JSON, allowing for sums that another machine rounds differently."""
    first, second = keras.tree.flatten(first), keras.tree.flatten(second)
    return len(first) == len(second) and all(
        math.isclose(a, b, rel_tol=1e-13) if type(a) is type(b) is float else a == b
        for a, b in zip(first, second, strict=True)
    )


@contextlib.contextmanager
def _seeded_initializers(seed: int | None) -> Iterator[None]:
    """Keras draws each unseeded initializer's seed from Python's `random`."""
    if seed is None:
        yield
        return
    state = random.getstate()
    random.seed(seed)
    try:
        yield
    finally:
        random.setstate(state)

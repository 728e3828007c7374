"""The base of every model: users' data in, Keras's own `fit` inside."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np

from kerakit.arguments import check_integer, check_number, resolve_seed
from kerakit.data.codec import Codec, Shape
from kerakit.data.rows import Rows
from kerakit.models.compiled_model import CompiledModel
from kerakit.training import hooks, passes, streams
from kerakit.training.batches import Batches
from kerakit.training.budget import Budget
from kerakit.training.chunks import chunks_by_shape
from kerakit.training.grouping import Grouping


class Plan(NamedTuple):
    """The training that is about to begin."""

    rows: Rows | None = None  #: All of them, unless they come batch by batch.
    row_count: float | None = None  #: In an epoch, if that is known.
    epochs: int = 0
    callbacks: Sequence[keras.callbacks.Callback] = ()
    has_default_epochs: bool = False
    is_first: bool = False  #: Whether it starts, or resumes, the first training.


class BaseModel(CompiledModel):
    """Gives a network its defaults, and the compiled fast path.

    A subclass names its `codec_class`, and writes `build`, which makes every layer
    from `self.codec`; `call`, on encoded inputs; `compute_output_shape`;
    `get_config`; `predict`; and the methods, here and in `CompiledModel`, that raise
    `NotImplementedError`.
    """

    def _budget(self, rows: Rows | None) -> Budget:
        """Returns the default training for some rows, or for a stream if `None`."""
        raise NotImplementedError

    def _prepare(self, plan: Plan) -> list[keras.callbacks.Callback]:
        """Readies the model for some training, and returns callbacks of its own."""
        return []

    def _score_outputs(self, data: Any, steps: int | None) -> dict[str, float]:
        """Returns what `evaluate` adds to the metrics, for `Rows` or a stream."""
        return {}

    def fit(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        epochs: int | None = None,
        verbose: int | str = "auto",
        callbacks: Any = None,
        validation_split: float = 0.0,
        validation_data: Any = None,
        shuffle: bool = True,
        class_weight: Any = None,
        sample_weight: Any = None,
        initial_epoch: int = 0,
        steps_per_epoch: int | None = None,
        validation_steps: int | None = None,
        validation_batch_size: int | None = None,
        validation_freq: Any = 1,
    ) -> keras.callbacks.History:
        """Trains the model. The arguments are Keras's, with these differences.

        Args:
            x: The inputs as you have them, or a stream of what `encode` returns.
            batch_size: Picked from the data if it is left out.
            epochs: Picked from the data if it is left out.
            verbose: `"auto"` and 1 show one bar for all the epochs, and 2 reports
                each one.
            class_weight: For a classifier, a weight for each label, or `"balanced"`.
            validation_split: Holds out random rows, which depend only on their
                number and on `seed`; or the last rows, if `shuffle` is false.

        Raises:
            FloatingPointError: If the loss stops being finite.
        """
        callbacks = hooks.as_list(callbacks)
        self._runner.backend.check_placement()
        _check_counts(
            batch_size=batch_size,
            steps_per_epoch=steps_per_epoch,
            validation_steps=validation_steps,
            validation_batch_size=validation_batch_size,
        )
        _check_counts(0, epochs=epochs, initial_epoch=initial_epoch)
        if not isinstance(validation_freq, list):
            check_integer("validation_freq", validation_freq)
        check_number("validation_split", validation_split, below=1)
        validation_batch_size = validation_batch_size or batch_size

        if streams.is_stream(x):
            x = self._checked_stream(
                x, y, sample_weight, class_weight, validation_split or None
            )
            rows, codec, budget = None, self.codec, self._budget(None)
            row_count, x = streams.count_rows(x, steps_per_epoch)
        else:
            rows = every_row = self._read_examples(x, y, sample_weight)
            if validation_split and validation_data is None:
                split_seed = (self.seed or 0) if shuffle else None
                rows, validation_data = self.codec_class.split(
                    rows, validation_split, split_seed
                )
            codec, rows = self._study(rows, class_weight, every_row)
            pieces = codec.pieces(rows, training=True)
            budget, row_count = self._budget(pieces), rows.effective_count()
            # Where the choice is ours, we spare the compilation of a short batch.
            whole = batch_size is epochs is None and shuffle and not codec.pads
            batch_size = batch_size or budget.pick_batch_size(len(pieces), whole)
            seed = resolve_seed(self.seed) if shuffle else None
            grouping = Grouping.BY_SIZE if shuffle else Grouping.LONG_APART
            x = self._batches_to_train(
                codec, pieces, batch_size, codec.sizes(pieces), grouping, seed, whole
            )
        if streams.is_stream(validation_data):
            validation_data = self._checked_stream(validation_data)
        elif validation_data is not None:
            held_out = self._read_validation(validation_data, codec)
            validation_data = self._batches_to_evaluate(
                codec, held_out, validation_batch_size, validation_steps
            )
            validation_steps = None

        has_default_epochs = epochs is None
        epochs, steps_per_epoch = budget.settle(
            x, epochs, steps_per_epoch, initial_epoch
        )

        self._adopt(codec, rows)
        plan = Plan(rows, row_count, epochs, callbacks, has_default_epochs)
        return passes.fit(
            self._compiled_runner(),
            x,
            epochs=epochs,
            verbose=verbose,
            callbacks=callbacks,
            prepare=lambda is_first: self._prepare(plan._replace(is_first=is_first)),
            shuffle=shuffle,
            steps_per_epoch=steps_per_epoch,
            initial_epoch=initial_epoch,
            validation_data=validation_data,
            validation_steps=validation_steps,
            validation_freq=validation_freq,
        )

    def evaluate(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        verbose: int | str = "auto",
        sample_weight: Any = None,
        steps: int | None = None,
        callbacks: Any = None,
        return_dict: bool = False,
        **kwargs: Any,
    ) -> Any:
        """Returns the loss and metrics, as in Keras. `verbose="auto"` is silent."""
        _check_counts(batch_size=batch_size, steps=steps)
        self._check_adapted()
        if not streams.is_stream(x):
            rows = self._read_examples(x, y, sample_weight)
            self.codec.check(rows)
            x = self._batches_to_evaluate(self.codec, rows, batch_size, steps)
            steps = None
        elif not isinstance(callbacks, keras.callbacks.CallbackList):  # Else `fit` has.
            x = self._checked_stream(x, y, sample_weight)
        logs = passes.evaluate(
            self._compiled_runner(), x, verbose, steps, callbacks, **kwargs
        )
        if streams.can_be_read_again(x):
            logs |= self._score_outputs(x.rows if isinstance(x, Batches) else x, steps)
        return _as_result(logs, return_dict)

    def train_on_batch(
        self,
        x: Any,
        y: Any = None,
        sample_weight: Any = None,
        class_weight: Any = None,
        return_dict: bool = False,
    ) -> Any:
        """Makes one update, at the undecayed rate, from data such as `fit` takes."""
        rows = self._read_examples(x, y, sample_weight)
        codec, rows = self._study(rows, class_weight)
        self._adopt(codec, rows)
        self._prepare(Plan())
        rows = codec.pieces(rows, training=True)
        sizes = codec.padded_sizes(rows)
        batches = self._batches_to_train(codec, rows, len(rows), sizes, Grouping.NONE)
        runner = self._compiled_runner()
        runner.build_optimizer()
        runner.build_metrics(batches[0])
        self.reset_metrics()
        runner.expect(batches, 1, training=True)
        runner.run_steps(batches.cursor(), 1, training=True)
        return _as_result(passes.current_logs(self), return_dict)

    def test_on_batch(
        self,
        x: Any,
        y: Any = None,
        sample_weight: Any = None,
        return_dict: bool = False,
    ) -> Any:
        """The same as `evaluate`."""
        return self.evaluate(x, y, sample_weight=sample_weight, return_dict=return_dict)

    def predict_on_batch(self, x: Any) -> Any:
        """The same as `predict`."""
        return self.predict(x)

    def _map_rows(
        self,
        function: passes.BatchFunction,
        x: Any,
        y: Any = None,
        *,
        max_rows: Callable[[Shape], int],
        batch_size: int | None = None,
        verbose: int | str = "auto",
        steps: int | None = None,
        callbacks: Any = None,
    ) -> np.ndarray:
        """Applies `function` to batches of `x`, and returns its results in order.

        `max_rows` gives the default batch size for rows of one padded shape.
        """
        _check_counts(batch_size=batch_size, steps=steps)
        if streams.is_stream(x):
            chunks = streams.chunks(
                self._checked_stream(x, y, with_targets=False), steps
            )
        else:
            rows = self._read_known(x, y).head(batch_size, steps)
            few_sizes = self._runner.backend.compiles_shapes
            chunks = chunks_by_shape(self.codec, rows, batch_size, max_rows, few_sizes)
        return passes.predict(self, function, chunks, verbose, callbacks)

    def _map_examples(
        self,
        function: passes.BatchFunction,
        data: Any,
        steps: int | None,
        max_rows: Callable[[Shape], int],
    ) -> np.ndarray:
        """As `_map_rows`, for the `Rows` or the stream that `evaluate` has scored."""
        if isinstance(data, Rows):
            return self._map_rows(function, data, max_rows=max_rows)
        chunks = streams.chunks(data, steps, with_targets=True)
        return passes.predict(self, function, chunks, verbose=0, callbacks=None)

    def _batches_to_train(
        self, codec: Codec, rows: Rows, batch_size: int, *arrangement: Any
    ) -> Batches:
        return Batches(codec, rows, batch_size, *arrangement)

    def _batches_to_evaluate(
        self, codec: Codec, rows: Rows, batch_size: int | None, steps: int | None
    ) -> Batches:
        rows = codec.pieces(rows, training=False).head(batch_size, steps)
        batch_size = batch_size or self._evaluation_batch_size(codec, rows)
        sizes = codec.padded_sizes(rows)
        return Batches(codec, rows, batch_size, sizes, Grouping.BY_SIZE)

    def _evaluation_batch_size(self, codec: Codec, rows: Rows) -> int:
        return self._budget(rows).pick_batch_size(len(rows))


def _check_counts(minimum: int = 1, **counts: Any) -> None:
    for name, count in counts.items():
        if count is not None:
            check_integer(name, count, minimum)


def _as_result(logs: dict[str, Any], return_dict: bool) -> Any:
    if return_dict:
        return logs
    return list(logs.values()) if len(logs) > 1 else logs["loss"]

"""Runs a model's compiled functions, and remembers each by its input shapes."""

import math
import time
from collections.abc import Hashable
from typing import Any

import keras
import numpy as np
from keras import ops

from kerakit.training.backend import Function, backend_for
from kerakit.training.batches import Batches, Cursor
from kerakit.training.haste import Haste
from kerakit.training.progress import Progress

Logs = dict[str, Any]

# Python sees Ctrl-C only between blocks.
_BLOCK_SECONDS = 0.2


class Runner:
    """The compiled side of one model, from one `compile` to the next.

    Unless it `may_hurry`, every step gets a full compilation.
    """

    def __init__(self, model: keras.Model, may_hurry: bool = True) -> None:
        self.model = model
        self._may_hurry, self._must_hurry = may_hurry, False
        self.backend = backend_for(model)
        #: The metrics' results after the last block of a `fit`, until they are taken.
        self.unread_logs: Logs | None = None
        #: That of the `fit` which is running.
        self.progress: Progress | None = None
        #: Its validation generator, if Keras was given a stand-in to peek at.
        self.held_out: tuple[Any, Any] = None, None
        self.has_metrics_built = False
        self._trainable: list[int] = []
        self._functions: dict[Hashable, Function] = {}
        self._haste = {True: Haste(), False: Haste()}
        self._block_limits: dict[Hashable, int] = {}

    def call(self, name: Hashable, function: Function, *arrays: Any) -> Any:
        """Returns `function(*arrays)` in NumPy. `name` must identify the function."""
        key = (name, _signature(arrays))
        if key not in self._functions:
            self._functions[key] = self.backend.compile(function)
        results = self._functions[key](*arrays)
        return keras.tree.map_structure(ops.convert_to_numpy, results)

    def build_optimizer(self) -> None:
        """Ties the optimizer to the weights that are trainable now."""
        model = self.model
        self.backend.check_placement()
        trainable = list(map(id, model.trainable_variables))
        self._trainable = self._trainable or trainable
        if trainable != self._trainable:
            raise ValueError(
                "Layers were frozen or unfrozen since this model last trained. Call "
                "`compile()` first, which makes a new optimizer."
            )
        if not model.optimizer.built:
            with self.backend.scope():
                model.optimizer.build(model.trainable_variables)

    def build_metrics(self, batch: Any) -> None:
        """Makes the variables that a compiled loop could not make for itself."""
        model = self.model
        with self.backend.scope():
            if not self.has_metrics_built and model.metrics_names != ["loss"]:
                x, y, weights = keras.utils.unpack_x_y_sample_weight(batch)
                shapes = keras.tree.map_structure(np.shape, x)
                y_pred = ops.zeros(model.compute_output_shape(shapes))
                x, y = keras.tree.map_structure(ops.convert_to_tensor, (x, y))
                model.compute_metrics(x, y, y_pred, weights)
            self.has_metrics_built = True

    def take_unread_logs(self) -> Logs | None:
        """Returns `unread_logs`, and forgets them."""
        logs, self.unread_logs = self.unread_logs, None
        return logs

    def run_batch(self, batch: Any, training: bool) -> Logs:
        """Runs `train_step` or `test_step` on one batch."""
        self.unread_logs = None
        block = keras.tree.map_structure(lambda array: array[None], batch)
        return as_numbers(self._block_function(block, training)(block, np.int32(1)))

    def expect(self, batches: Batches, steps: int, training: bool) -> None:
        """Announces all the steps of a job, before `run_steps` takes the first."""
        self._haste[training].expect(batches, steps)

    def run_steps(self, cursor: Cursor, steps: int, training: bool) -> Logs:
        """Runs `train_step` or `test_step` on the next batches, many to a call."""
        self.unread_logs = None
        while True:
            bucket, indices = cursor.peek(steps)
            block = np.zeros((bucket.capacity(indices.shape[1]), indices.shape[1]), int)
            block[: len(indices)] = indices
            batches = bucket.take(block)
            haste, rows = self._haste[training], indices.shape[1]
            expected = haste.steps_of(_signature(batches), bucket, rows)
            hastily = expected < self._steps_to_repay()
            function = self._block_function(batches, training, hastily)

            count = min(len(indices), self._block_limits.get(function, 1))
            start = time.perf_counter()
            try:
                logs = as_numbers(function(batches, np.int32(count)))
            except self.backend.refusals():
                # What works in a short job, without XLA, must work in a long one too.
                if hastily or not self._may_hurry or function in self._block_limits:
                    raise
                self._must_hurry = True
                continue
            seconds = time.perf_counter() - start
            self._block_limits[function] = int(count * _BLOCK_SECONDS / seconds) + 1

            cursor.skip(count)
            steps -= count
            if not steps:
                return logs

    def _steps_to_repay(self) -> float:
        if self._must_hurry:
            return math.inf
        return self.backend.steps_to_repay() if self._may_hurry else 0

    def _block_function(
        self, block: Any, training: bool, hastily: bool = False
    ) -> Function:
        key = (training, hastily, _signature(block))
        if key not in self._functions:
            self._functions[key] = self.backend.compile_block(training, hastily)
        return self._functions[key]


def _signature(arrays: Any) -> Hashable:
    return tuple((leaf.shape, leaf.dtype) for leaf in keras.tree.flatten(arrays))


def as_numbers(logs: Logs) -> Logs:
    """Returns the logs with Python numbers, or lists of them, for their tensors."""
    return {name: ops.convert_to_numpy(value).tolist() for name, value in logs.items()}

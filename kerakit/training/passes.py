"""The loops of `fit`, `evaluate` and `predict`, over data that is already encoded."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import keras
import numpy as np

from kerakit.training import hooks, interrupts, streams, workers
from kerakit.training.backend import Function
from kerakit.training.batches import Batches
from kerakit.training.chunks import Chunk
from kerakit.training.decay import CosineDecay
from kerakit.training.progress import Progress
from kerakit.training.runner import Logs, Runner, as_numbers

#: Returns an array with a result for at least the real rows of a chunk.
BatchFunction = Callable[[Chunk], np.ndarray]


def fit(
    runner: Runner,
    data: Any,
    verbose: int | str,
    callbacks: list[keras.callbacks.Callback],
    prepare: Callable[[bool], list[keras.callbacks.Callback]],
    shuffle: bool,
    steps_per_epoch: int | None,
    **arguments: Any,
) -> keras.callbacks.History:
    """Runs Keras's own `fit`, with our steps unless one device reads a stream.

    `prepare` is told whether this run began with the model's first update, and
    returns the model's own callbacks.
    """
    model, backend = runner.model, runner.backend
    runner.build_optimizer()
    workers.check_alike(
        backend,
        data,
        steps_per_epoch=steps_per_epoch,
        shuffle=shuffle,
        **arguments | {"validation_data": arguments["validation_data"] is None},
    )
    with interrupts.never_dropped(), contextlib.ExitStack() as undo:
        # After a resume Keras would start every later `fit` at the restored epoch,
        # silently skipping those before it. There is no public way to clear that.
        undo.callback(setattr, model, "_initial_epoch", None)
        undo.callback(setattr, runner, "progress", None)
        undo.callback(runner.take_unread_logs)
        progress = Progress(backend, data, arguments["initial_epoch"], callbacks)
        runner.progress = progress
        if isinstance(data, Batches) or backend.is_distributed() or progress.backups:
            first_batch, data = streams.first_batch(data)
            runner.build_metrics(first_batch)
        progress.resume()
        first = [hooks.FiniteLoss(bool(callbacks)), *prepare(not progress.first_update)]

        if isinstance(data, Batches):
            steps_per_epoch = steps_per_epoch or len(data)
            epochs = arguments["epochs"] - arguments["initial_epoch"]
            runner.expect(data, epochs * steps_per_epoch, training=True)
            single = hooks.need_single_batches(callbacks, "train")
            steps_per_call = 1 if single else steps_per_epoch
            steps_per_epoch //= steps_per_call
            function = _on_blocks(runner, progress, data, steps_per_call)
            data = backend.placeholder(first_batch)
        elif backend.is_distributed():
            batches = _endlessly(runner, data, shuffle, marks_ends=not steps_per_epoch)
            function = _on_stream(runner, progress, batches)
            data = backend.placeholder(first_batch)
        else:
            data = _for_keras(runner, data, shuffle)
            model.make_train_function()
            function = model.train_function
            if progress.backups:
                function = _resuming(runner, progress, function)
        undo.callback(setattr, model, "train_function", model.train_function)
        model.train_function = function
        arguments["validation_data"] = _to_validate(
            runner, arguments["validation_data"]
        )
        undo.callback(setattr, runner, "held_out", (None, None))

        # Mixed precision wraps the optimizer.
        optimizer = getattr(model.optimizer, "inner_optimizer", model.optimizer)
        if CosineDecay.applies(optimizer, callbacks):
            decay = CosineDecay(optimizer)
            undo.callback(decay.restore)
            first.append(decay)
        has_bar = any(isinstance(c, keras.callbacks.ProgbarLogger) for c in callbacks)
        if verbose in ("auto", 1) and not has_bar:
            callbacks, verbose = [*callbacks, hooks.EpochBar()], 0
        return keras.Model.fit(
            model,
            data,
            verbose=verbose,
            callbacks=progress.around(first + callbacks),
            shuffle=shuffle and isinstance(data, keras.utils.PyDataset),
            steps_per_epoch=steps_per_epoch,
            **arguments,
        )


def _for_keras(runner: Runner, stream: Any, shuffle: bool = False) -> Any:
    if runner.model.codec.pads and not isinstance(stream, Batches):
        return runner.backend.allow_any_shape(stream, shuffle)
    return stream


def _to_validate(runner: Runner, data: Any) -> Any:
    """Returns the data for Keras to pass on to `evaluate`."""
    if data is not None and not runner.backend.is_distributed():
        return _for_keras(runner, data)
    if streams.can_be_read_again(data):
        return data
    batch, data = streams.first_batch(data)  # Keras would use up the first few.
    runner.held_out = (each for each in itertools.repeat(batch)), data
    return runner.held_out[0]


def _on_blocks(
    runner: Runner, progress: Progress, batches: Batches, steps: int
) -> Function:
    # The order follows the count of updates, so that another `fit` goes on with it.
    cursor = None

    def run() -> Logs:
        nonlocal cursor
        cursor = cursor or batches.cursor(progress.position())
        due = progress.steps_due(steps)
        logs = runner.run_steps(cursor, due, training=True) if due else progress.logs
        runner.unread_logs = logs
        return logs

    return runner.backend.as_train_function(run)


def _endlessly(
    runner: Runner, stream: Any, shuffle: bool, marks_ends: bool
) -> Iterator[Any]:
    """Yields pass after pass over a stream; `None` at each end, or once it is spent."""
    while True:
        batch = None
        for batch in workers.one_pass(runner.backend, stream, shuffle):
            yield batch
        if marks_ends or batch is None:
            yield None


def _on_stream(runner: Runner, progress: Progress, batches: Iterator[Any]) -> Function:
    def run() -> Logs:
        if (batch := next(batches)) is None:
            raise StopIteration  # Keras's sign that the epoch is over.
        due = progress.steps_due(1)
        runner.unread_logs = runner.run_batch(batch, True) if due else progress.logs
        return runner.unread_logs

    return runner.backend.as_train_function(run)


def _resuming(runner: Runner, progress: Progress, train: Function) -> Function:
    """Makes Keras's function pass over a stream's batches from before a backup."""
    idle = runner.backend.as_train_function(lambda: progress.logs)

    def train_function(*arguments: Any) -> Any:
        if progress.is_catching_up():
            next(iter(arguments[-1]))
            results, runner.unread_logs = idle(*arguments), progress.logs
        else:
            runner.unread_logs = None
            results = train(*arguments)
        progress.steps_due(1)
        return results

    return train_function


def evaluate(
    runner: Runner,
    data: Any,
    verbose: int | str,
    steps: int | None,
    callbacks: Any,
    **keras_arguments: Any,
) -> Logs:
    """Returns the loss and the metrics over `Batches` or a stream."""
    model, backend = runner.model, runner.backend
    backend.check_placement()
    if not isinstance(data, Batches) and not backend.is_distributed():
        keras.Model.evaluate(
            model,
            _for_keras(runner, data),
            verbose=0 if verbose == "auto" else verbose,
            steps=steps,
            callbacks=callbacks,
            **keras_arguments,
        )
        return current_logs(model)
    if unknown := sorted(name for name in keras_arguments if name[0] != "_"):
        raise TypeError(f"`evaluate` has no such arguments. Received: {unknown}")

    data = runner.held_out[1] if data is runner.held_out[0] else data
    workers.check_alike(backend, data, steps=steps)
    if not runner.has_metrics_built:
        first_batch, data = streams.first_batch(data)
        runner.build_metrics(first_batch)
    count = steps or streams.count_batches(data)
    listener = hooks.for_one_pass(model, callbacks, verbose, count)
    if isinstance(data, Batches):
        single = hooks.need_single_batches(hooks.as_list(listener), "test")
        size = 1 if single else len(data)
        runner.expect(data, len(data), training=False)
        run: Function = functools.partial(runner.run_steps, data.cursor())
        calls: Iterable[Any] = [size] * (len(data) // size)
    else:
        run = runner.run_batch
        calls = itertools.islice(workers.one_pass(backend, data), steps)
    model.stop_evaluating = False
    listener.on_test_begin()
    model.reset_metrics()
    for index, work in enumerate(calls):
        listener.on_test_batch_begin(index)
        listener.on_test_batch_end(index, run(work, training=False))
        if model.stop_evaluating:
            break
    logs = current_logs(model)
    listener.on_test_end(logs)
    return logs


def current_logs(model: keras.Model) -> Logs:
    """Returns the metrics' results as plain numbers, the loss first."""
    return as_numbers(model.get_metrics_result())


def predict(
    model: keras.Model,
    function: BatchFunction,
    chunks: Iterable[Chunk],
    verbose: int | str,
    callbacks: Any,
) -> np.ndarray:
    """Returns `function`'s results for the real rows, in the user's order."""
    listener = hooks.for_one_pass(model, callbacks, verbose, steps=None)
    results, row_numbers = [], []
    model.stop_predicting = False
    listener.on_predict_begin()
    for index, chunk in enumerate(chunks):
        listener.on_predict_batch_begin(index)
        results.append(function(chunk)[: chunk.real_rows])
        row_numbers.append(chunk.row_numbers[: chunk.real_rows])
        listener.on_predict_batch_end(index, {"outputs": results[-1]})
        if model.stop_predicting:
            break
    listener.on_predict_end()
    if not results:
        return np.zeros(0)
    return np.concatenate(results)[np.argsort(np.concatenate(row_numbers))]

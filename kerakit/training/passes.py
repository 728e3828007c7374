"""The loops of `fit`, `evaluate` and `predict`, over data that is already encoded."""

import contextlib
import itertools
from collections.abc import Callable, Iterable
from typing import Any

import keras
import numpy as np

from kerakit.training import hooks
from kerakit.training.batches import Batches, Endless
from kerakit.training.chunks import Chunk
from kerakit.training.decay import CosineDecay
from kerakit.training.runner import Logs, Runner, as_numbers

#: Returns an array with a result for at least the real rows of a chunk.
BatchFunction = Callable[[Chunk], np.ndarray]


def fit(
    runner: Runner,
    data: Any,
    verbose: int | str,
    callbacks: list[keras.callbacks.Callback],
    own_callbacks: list[keras.callbacks.Callback],
    shuffle: bool,
    steps_per_epoch: int | None,
    **arguments: Any,
) -> keras.callbacks.History:
    """Runs Keras's own `fit`, with our blocks as its steps if `data` is `Batches`."""
    model = runner.model
    runner.build_optimizer()
    with contextlib.ExitStack() as undo:
        if isinstance(data, Batches):
            runner.build_metrics(data)
            shuffle = False  # They shuffle themselves.
            steps_per_epoch = steps_per_epoch or len(data)
            if runner.backend.is_distributed():
                data = Endless(data, _updates_made(model))
            else:
                single = hooks.need_single_batches(callbacks, "train")
                steps_per_call = 1 if single else steps_per_epoch
                steps_per_epoch //= steps_per_call
                undo.callback(setattr, model, "train_function", model.train_function)
                undo.callback(runner.take_unread_logs)
                model.train_function = _train_function(runner, data, steps_per_call)
                # Keras needs something to iterate over, but its values go unused.
                data = (batch for batch in itertools.repeat(data[0]))
        else:
            data = _for_keras(runner, data, shuffle)
        if not isinstance(arguments["validation_data"], Batches | None):
            arguments["validation_data"] = _for_keras(
                runner, arguments["validation_data"]
            )

        first = [hooks.FiniteLoss(bool(callbacks)), *own_callbacks]
        # Mixed precision wraps the optimizer.
        optimizer = getattr(model.optimizer, "inner_optimizer", model.optimizer)
        if CosineDecay.applies(optimizer, callbacks):
            decay = CosineDecay(optimizer)
            undo.callback(decay.restore)
            first.append(decay)
        has_bar = any(isinstance(c, keras.callbacks.ProgbarLogger) for c in callbacks)
        if verbose in ("auto", 1) and not has_bar:
            callbacks, verbose = [*callbacks, hooks.EpochBar()], 0
        # After a resume Keras would start every later `fit` at the restored epoch,
        # silently skipping those before it. There is no public way to clear that.
        undo.callback(setattr, model, "_initial_epoch", None)
        return keras.Model.fit(
            model,
            data,
            verbose=verbose,
            callbacks=first + callbacks,
            shuffle=shuffle and isinstance(data, keras.utils.PyDataset),
            steps_per_epoch=steps_per_epoch,
            **arguments,
        )


def _for_keras(runner: Runner, stream: Any, shuffle: bool = False) -> Any:
    if runner.model.codec.pads and not isinstance(stream, Batches):
        return runner.backend.allow_any_shape(stream, shuffle)
    return stream


def _train_function(runner: Runner, batches: Batches, steps: int) -> Callable[..., Any]:
    cursor = None

    def run() -> Logs:
        nonlocal cursor
        # The order follows the count of updates, which a callback may just have
        # restored, so a resumed run goes on as if it had never stopped.
        cursor = cursor or batches.cursor(_updates_made(runner.model))
        logs = runner.unread_logs = runner.run_steps(cursor, steps, training=True)
        return logs

    return runner.backend.as_train_function(run)


def _updates_made(model: keras.Model) -> int:
    return int(keras.ops.convert_to_numpy(model.optimizer.iterations))


def evaluate(
    runner: Runner,
    data: Any,
    verbose: int | str,
    steps: int | None,
    callbacks: Any,
    **keras_arguments: Any,
) -> Logs:
    """Returns the loss and the metrics over `Batches` or a stream."""
    model = runner.model
    if not isinstance(data, Batches) or runner.backend.is_distributed():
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

    runner.build_metrics(data)
    listener = hooks.for_one_pass(model, callbacks, verbose, len(data))
    single = hooks.need_single_batches(hooks.as_list(listener), "test")
    steps_per_call = 1 if single else len(data)
    cursor = data.cursor()
    model.stop_evaluating = False
    listener.on_test_begin()
    model.reset_metrics()
    for index in range(len(data) // steps_per_call):
        listener.on_test_batch_begin(index)
        logs = runner.run_steps(cursor, steps_per_call, training=False)
        listener.on_test_batch_end(index, logs)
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

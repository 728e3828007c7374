"""Checks that need several devices, and so a process of their own.

python replicas.py {mirrored,workers,jax} FOLDER CHECK...
"""

import json
import os
import signal
import sys
from pathlib import Path

import keras
import numpy as np
import pytest
from cases import CASES, assert_same_weights, curve_data, updates

import kerakit as kk

BY_NAME = {case.name: case for case in CASES}
WORKER = json.loads(os.environ.get("TF_CONFIG", "{}")).get("task", {}).get("index", 0)
# Two batches that do not divide evenly, and one with fewer rows than there are devices.
X, Y = curve_data(11)
FIT = {"batch_size": 5, "epochs": 2, "verbose": 0}


def make_scope(engine):
    if engine == "jax":
        import jax

        jax.config.update("jax_num_cpu_devices", 3)
        return keras.distribution.DataParallel().scope
    import tensorflow as tf

    if engine == "workers":
        return tf.distribute.MultiWorkerMirroredStrategy().scope
    tf.config.set_logical_device_configuration(
        tf.config.list_physical_devices("CPU")[0],
        [tf.config.LogicalDeviceConfiguration()] * 2,
    )
    return tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"]).scope


def without_noise(patch):
    def constant(value, usual_dtype):
        def draw(shape, low=0, high=1, dtype=usual_dtype, seed=None):
            return keras.ops.cast(keras.ops.ones(shape) * value, dtype)

        return draw

    patch.setattr(keras.random, "normal", constant(0.3, "float32"))
    patch.setattr(keras.random, "uniform", constant(0.6, "float32"))
    patch.setattr(keras.random, "randint", constant(1, "int32"))
    patch.setattr(keras.layers.Dropout, "call", lambda _, x, training=False: x)


def as_one_device(scope, run):
    """Compares the model and the logs from `run()`, and returns the shared model."""
    with pytest.MonkeyPatch.context() as patch:
        without_noise(patch)
        single, expected = run()
        with scope():
            shared, logs = run()
    assert_same_weights(shared, single, 5e-5)
    assert updates(shared) == updates(single)
    assert list(logs) == list(expected)
    for name in logs:
        np.testing.assert_allclose(logs[name], expected[name], 1e-4, 1e-5, err_msg=name)
    return shared


def compiled(model, *arguments, **options):
    model.compile(*arguments, jit_compile=keras.config.backend() == "jax", **options)
    return model


def a_case(case, scope, folder):
    x, y = case.data(11)

    def run():
        model = compiled(case.make())
        held_out = {"validation_data": (x[:6], y if y is None else y[:6])}
        weights = np.linspace(0.2, 2, 11)
        return model, model.fit(x, y, sample_weight=weights, **held_out | FIT).history

    shared = as_one_device(scope, run)
    if WORKER == 0:  # It must not wait for the others.
        shared.save(folder / "model.keras")
        loaded = keras.saving.load_model(folder / "model.keras")
        assert_same_weights(loaded, shared, 0)


def own_objectives(scope, folder):
    """Keras divides neither loss between replicas, and would add up their counts."""
    x, y = BY_NAME["attention-classifier"].data(11)
    for loss in (
        keras.losses.BinaryCrossentropy(reduction="sum"),
        lambda y, y_pred: keras.ops.max(keras.ops.abs(y - y_pred)),
    ):

        def run(loss=loss):
            model = BY_NAME["attention-classifier"].make()
            count = keras.metrics.TruePositives(0.01, name="count")
            compiled(model, keras.optimizers.SGD(0.1), loss, metrics=[count])
            history = model.fit(x, y, **FIT).history
            return model, history | {"scores": model.evaluate(x, y)}

        as_one_device(scope, run)


def clipping(scope, folder):
    def run():
        clipping = keras.optimizers.SGD(0.1, global_clipnorm=0.1)
        optimizer = keras.optimizers.LossScaleOptimizer(clipping)
        model = compiled(kk.CurveRegressor((8,), seed=0), optimizer)
        return model, model.fit(X, Y, **FIT).history

    as_one_device(scope, run)


def streams(scope, folder):
    def run():
        model = compiled(kk.CurveRegressor((8,), seed=0))
        model.adapt(X, Y)
        batches = [model.encode(X[i : i + 5], Y[i : i + 5]) for i in (0, 5, 10)]
        # The other workers' streams are not the ones that count.
        batches = batches[:0:-1] if WORKER and runs else batches
        runs.append(model)
        fitted = model.fit(
            (batch for batch in batches),
            validation_data=(batch for batch in batches),
            verbose=0,
        )
        return model, fitted.history | {"score": model.evaluate(b for b in batches)}

    runs = []
    as_one_device(scope, run)


def own_noise(scope, folder):
    """Equal rows on different devices must not get equal noise."""

    def spread(y, y_pred):
        return keras.ops.std(y_pred) + 0 * y

    with scope():
        model = compiled(kk.AttentionRegressor((8,), gate="plain"), metrics=[spread])
        model.adapt(X, Y)
        logs = model.train_on_batch(X[[0, 0]], Y[[0, 0]], return_dict=True)
    assert logs["spread"] > 1e-3


def own_model(scope, folder):
    def run():
        keras.utils.set_random_seed(0)
        layer = kk.layers.DenseVariational(1, num_examples=12)
        net = keras.Sequential([keras.Input((2,)), layer])
        net.compile("sgd", kk.losses.GaussianNLL(10.0))
        return net, net.fit(*curve_data(12), 6, 2, verbose=0, shuffle=False).history

    as_one_device(scope, run)


def misplaced(scope, folder):
    outside, optimizer = kk.CurveRegressor(), keras.optimizers.SGD()
    with scope():
        with pytest.raises(ValueError, match="make or load the model in its"):
            outside.fit(X, Y)
        inside = compiled(kk.CurveRegressor((8,)), optimizer)
    assert outside.codec is None
    with pytest.raises(ValueError, match="Make the optimizer and the metrics in"):
        inside.fit(X, Y)


def rows_are_split(scope, folder):
    import jax

    seen = []

    def loss(y, y_pred):
        jax.debug.inspect_array_sharding(y_pred, callback=seen.append)
        return keras.losses.mean_squared_error(y, y_pred)

    with scope():
        compiled(kk.CurveRegressor((8,)), loss=loss).fit(X[:6], Y[:6], 6, 1, verbose=0)
    assert {sharding.shard_shape((6, 1)) for sharding in seen} == {(2, 1)}


def different_rows(scope, folder):
    with scope():
        model = kk.CurveRegressor((8,))
    with pytest.raises(ValueError, match="difference in `rows` between workers 0 and"):
        model.fit(X[::-1] if WORKER else X, Y, **FIT)


def unseeded_fit(scope, folder, *callbacks):
    with scope():
        model = kk.AttentionRegressor((8,))
    backup = keras.callbacks.BackupAndRestore(folder / f"backup-{WORKER}", 2)
    model.fit(X, Y, 4, 3, verbose=0, callbacks=[backup, *callbacks])
    return model


def die_mid_epoch(scope, folder):
    def kill(batch, logs):
        if batch == 2:
            os.kill(os.getpid(), signal.SIGKILL)

    keras.utils.set_random_seed(WORKER)
    killer = keras.callbacks.LambdaCallback(on_train_batch_begin=kill)
    unseeded_fit(scope, folder, *[killer] * (WORKER == 0))


def resume(scope, folder):
    """The first worker's seeds and backup must be the ones that all go by."""
    resumed = unseeded_fit(scope, folder)
    keras.utils.set_random_seed(0)
    assert_same_weights(resumed, unseeded_fit(scope, folder), 1e-6)
    assert updates(resumed) == 9


if __name__ == "__main__":
    engine, folder, *names = sys.argv[1:]
    scope = make_scope(engine)
    for name in names:
        print(name, flush=True)
        if name in BY_NAME:
            a_case(BY_NAME[name], scope, Path(folder))
        else:
            globals()[name](scope, Path(folder))

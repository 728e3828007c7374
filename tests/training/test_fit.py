"""The training path that all models share, driven through the quickest of them."""

import gc
import signal

import keras
import numpy as np
import pandas as pd
import pytest
from cases import assert_same_weights, curve_data, learning_rate, updates

import kerakit as kk
from kerakit.training import hooks
from kerakit.training.backend import TensorFlow

X, Y = curve_data(12)


def make(optimizer=None, seed=0, **arguments):
    model = kk.CurveRegressor((8,), seed=seed)
    if optimizer or arguments:
        model.compile(optimizer, **arguments)
    return model


def fit(model, *callbacks, epochs=4, **arguments):
    arguments = {"batch_size": 4, "verbose": 0} | arguments
    return model.fit(X, Y, epochs=epochs, callbacks=list(callbacks), **arguments)


def rates_during_fit(model, *callbacks):
    rates = []
    spy = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda *_: rates.append(learning_rate(model))
    )
    fit(model, spy, *callbacks)
    return rates


@pytest.mark.brief
def test_blocks_train_exactly_as_stock_keras_does():
    model = make(keras.optimizers.Adam(0.01), steps_per_execution=2)
    model.adapt(X, Y)
    stock = keras.Sequential(
        [keras.Input((2,)), keras.layers.Dense(8, "gelu"), keras.layers.Dense(1)]
    )
    stock.set_weights(model.get_weights())
    stock.compile(keras.optimizers.Adam(0.01), "mse")
    x, y = model.encode(X, Y)
    same = {"batch_size": 5, "epochs": 3, "shuffle": False, "verbose": 0}
    weights = np.arange(12.0)
    ours = model.fit(X, Y, sample_weight=weights, **same)
    theirs = stock.fit(x["features"], y, sample_weight=weights, **same)
    assert_same_weights(model, stock)
    assert ours.history["loss"] == pytest.approx(theirs.history["loss"], rel=1e-5)


@pytest.mark.brief
@pytest.mark.parametrize("setting", [{"run_eagerly": True}, {"jit_compile": False}])
def test_it_trains_the_same_without_xla(setting):
    compiled = make(jit_compile=keras.backend.backend() != "torch")
    plain = make(**setting)
    fit(compiled, epochs=2)
    fit(plain, epochs=2)
    assert_same_weights(compiled, plain)
    np.testing.assert_allclose(compiled.predict(X), plain.predict(X), rtol=1e-5)


def test_only_shapes_that_run_often_get_a_full_compilation(monkeypatch):
    made, compile_block = [], TensorFlow.compile_block

    def spy(backend, training, hastily):
        made.append("hasty" if hastily else "full")
        return compile_block(backend, training, hastily)

    monkeypatch.setattr(TensorFlow, "compile_block", spy)
    model = make()
    for expected in (["hasty"], [], ["full"], []):  # They add up to 1,000.
        fit(model, epochs=1, steps_per_epoch=400)
        assert made == expected
        made.clear()
    fit(make(), epochs=1, batch_size=5, steps_per_epoch=1500)
    fit(make(jit_compile=True), epochs=1)
    assert made == ["full", "hasty", "full"]  # The short batch has only 500 turns.


def test_a_metric_that_xla_refuses_works_in_a_long_fit_too():
    import tensorflow as tf

    def in_numpy(y, y_pred):
        return tf.ensure_shape(tf.numpy_function(np.ones_like, [y], y.dtype), y.shape)

    model = make(metrics=[in_numpy])
    assert fit(model, epochs=1, steps_per_epoch=1000).history["in_numpy"] == [1]
    assert updates(model) == 1000


def test_the_default_decay_restarts_with_each_fit():
    model = make()
    expected = 0.01 * (1 + np.cos(np.pi * np.arange(4) / 4)) / 2
    assert rates_during_fit(model) == pytest.approx(expected)
    assert rates_during_fit(model) == pytest.approx(expected)
    model.optimizer.learning_rate = 0.1
    assert rates_during_fit(model) == pytest.approx(expected * 10)


def test_a_users_optimizer_is_not_decayed():
    assert rates_during_fit(make("sgd")) == pytest.approx([0.01] * 4)


@pytest.mark.parametrize("optimizer", [None, "sgd"])
def test_stock_callbacks_set_the_rate(optimizer):
    halve = keras.callbacks.LearningRateScheduler(lambda epoch, rate: rate / 2)
    rates = rates_during_fit(make(optimizer), halve)
    assert rates == pytest.approx([0.005, 0.0025, 0.00125, 0.000625])
    plateau = keras.callbacks.ReduceLROnPlateau("loss", patience=2, min_delta=1e9)
    rates = rates_during_fit(make(optimizer), plateau)
    assert rates == pytest.approx([0.01, 0.01, 0.01, 0.001])


def test_the_decay_yields_to_any_callback_that_sets_the_rate():
    model = make()
    setter = keras.callbacks.LambdaCallback(
        on_train_begin=lambda _: model.optimizer.learning_rate.assign(0.003)
    )
    assert rates_during_fit(model, setter) == pytest.approx([0.003] * 4)
    assert learning_rate(model) == pytest.approx(0.003)


@pytest.mark.brief
@pytest.mark.parametrize("optimizer", [None, "adam"])
def test_a_restored_run_ends_as_an_unbroken_one(optimizer, tmp_path):
    def crash(epoch, logs):
        if epoch == 2:
            raise RuntimeError("power cut")

    def run(model, *callbacks):
        backup = keras.callbacks.BackupAndRestore(tmp_path / "backup")
        return fit(model, backup, *callbacks, validation_split=0.3)

    unbroken, resumed = make(optimizer), make(optimizer)
    run(unbroken)
    with pytest.raises(RuntimeError, match="power cut"):
        run(make(optimizer), keras.callbacks.LambdaCallback(on_epoch_begin=crash))
    assert run(resumed).epoch == [2, 3]
    assert_same_weights(resumed, unbroken)
    assert fit(resumed, epochs=2).epoch == [0, 1]


@pytest.mark.timeout(30)
def test_a_ctrl_c_that_lands_in_the_garbage_collector_still_stops_the_fit():
    def interrupted(phase, info):
        gc.callbacks.remove(interrupted)
        raise KeyboardInterrupt

    signal.signal(signal.SIGINT, signal.default_int_handler)
    press = keras.callbacks.LambdaCallback(
        on_epoch_begin=lambda *_: (gc.callbacks.append(interrupted), gc.collect(0))
    )
    with pytest.raises(KeyboardInterrupt):
        fit(make(), press, steps_per_epoch=10**9)


def test_csv_logger_gets_a_row_for_each_epoch(tmp_path):
    logger = keras.callbacks.CSVLogger(tmp_path / "log.csv")
    history = fit(make(), logger, validation_split=0.3).history
    table = pd.read_csv(tmp_path / "log.csv")
    assert table["val_loss"].tolist() == pytest.approx(history["val_loss"])


def test_validation_keeps_its_frequency_and_its_hooks():
    batches = []

    class Spy(keras.callbacks.Callback):
        def on_test_batch_end(self, batch, logs=None):
            batches.append(batch)

    history = fit(
        make(), Spy(), validation_data=(X, Y), validation_freq=2, validation_steps=2
    )
    assert len(history.history["val_loss"]) == 2
    assert batches == [0, 1, 0, 1]


def test_scaling_is_learned_from_the_training_rows_alone():
    x = np.arange(100.0)

    def mean_of_training_rows(seed, **arguments):
        model = make(seed=seed)
        model.fit(x, x, epochs=0, validation_split=0.2, verbose=0, **arguments)
        return model.codec.columns[0].mean

    assert mean_of_training_rows(0, shuffle=False) == pytest.approx(39.5)
    assert mean_of_training_rows(None) == mean_of_training_rows(0)
    assert mean_of_training_rows(1) != mean_of_training_rows(0)
    assert 45 < mean_of_training_rows(0) < 54


def test_steps_per_epoch_and_initial_epoch_are_kept():
    model = make()
    assert fit(model, epochs=5, initial_epoch=3, steps_per_epoch=7).epoch == [3, 4]
    assert updates(model) == 14


def test_default_training_has_no_short_batch_and_leaves_no_row_out():
    seen = []

    def spy(y, y_pred):
        seen.append(y.numpy()[:, 0].round().tolist())
        return keras.losses.mean_squared_error(y, y_pred)

    model, rows = make(loss=spy, run_eagerly=True), np.arange(101.0)
    stop = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda epoch, _: setattr(model, "stop_training", epoch == 2)
    )
    model.fit(rows, rows, verbose=0, callbacks=[stop])
    assert list(map(len, seen)) == [25] * 12
    assert set(np.ravel(seen)) == set(rows)


def test_train_on_batch_takes_the_users_own_data():
    stepped, fitted = make("sgd"), make("sgd")
    loss = stepped.train_on_batch(X, Y)
    assert [loss] == pytest.approx(fit(fitted, epochs=1, batch_size=12).history["loss"])
    assert_same_weights(stepped, fitted)
    assert stepped.test_on_batch(X, Y) < loss


@pytest.mark.brief
def test_a_loss_that_is_not_finite_is_an_error_and_is_never_saved(tmp_path):
    checkpoint = keras.callbacks.ModelCheckpoint(tmp_path / "model.keras")
    with pytest.raises(FloatingPointError, match="stopped being finite in epoch 1"):
        fit(make(keras.optimizers.SGD(1e30)), checkpoint)
    assert not (tmp_path / "model.keras").exists()


def test_a_last_update_that_ruins_the_weights_is_an_error_too():
    model = make(loss=lambda y, y_pred: keras.ops.sqrt(y_pred * 0))
    with pytest.raises(FloatingPointError, match="an update that ruined"):
        fit(model, epochs=1, batch_size=12)


def test_a_generator_is_read_once():
    model = make()
    model.adapt(X, Y)

    def batches():
        return (model.encode(X[i : i + 4], Y[i : i + 4]) for i in (0, 4, 8))

    assert model.fit(batches(), verbose=0).epoch == [0]
    assert updates(model) == 3
    compiled = model.train_function
    model.fit(batches(), verbose=0)
    assert model.train_function is compiled is not None  # A new one would take memory.
    with pytest.raises(ValueError, match="only once"):
        model.fit(batches(), epochs=2)


@pytest.mark.brief
def test_frozen_layers_stay_frozen_even_through_a_file(tmp_path):
    model = make()
    fit(model)
    model.network.stack[0].trainable = False
    with pytest.raises(ValueError, match="frozen or unfrozen"):
        fit(model)
    model.compile()
    before = model.get_weights()
    fit(model)
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    fit(loaded)
    unchanged = list(map(np.array_equal, before, loaded.get_weights()))
    assert (unchanged, updates(loaded)) == ([True, True, False, False], 24)


def test_weights_alone_load_only_under_the_same_scaling(tmp_path):
    trained, same, other, path = make(), make(), make(), tmp_path / "a.weights.h5"
    fit(trained)
    trained.save_weights(path)
    with pytest.raises(ValueError, match="has seen no data"):
        same.load_weights(path)
    same.adapt(X, Y)
    same.load_weights(path)
    assert_same_weights(same, trained)
    other.adapt(X, Y + 1)
    with pytest.raises(ValueError, match="another vocabulary or scaling"):
        other.load_weights(path)


def test_a_long_fit_shows_one_bar(capsys):
    fit(make(), epochs=500, verbose="auto")
    output = capsys.readouterr().out
    assert output.count("\n") == 1
    assert "500/500" in output
    assert "loss" in output


def test_verbose_2_shows_each_epoch_and_0_nothing(capsys):
    model = make()
    fit(model, verbose=2)
    assert capsys.readouterr().out.count("loss") == 4
    fit(model, verbose=0)
    model.predict(X), model.evaluate(X, Y)
    assert capsys.readouterr().out == ""


def test_only_callbacks_that_use_batches_slow_the_fit(tmp_path):
    stock, path = keras.callbacks, tmp_path / "model.keras"
    by_epoch = [
        stock.ModelCheckpoint(path),
        stock.BackupAndRestore(tmp_path),
        stock.EarlyStopping(),
        stock.TerminateOnNaN(),
        stock.LambdaCallback(on_epoch_end=print),
        kk.callbacks.PlanScore(["SD"]),
    ]
    assert not hooks.need_single_batches(by_epoch, "train")
    for callback in (
        stock.ModelCheckpoint(path, save_freq=5),
        stock.LambdaCallback(on_train_batch_begin=print),
        stock.LambdaCallback(on_batch_end=print),
    ):
        assert hooks.need_single_batches([callback], "train")


def test_a_tf_dataset_trains_with_default_epochs():
    import tensorflow as tf

    x, y = curve_data(640)
    model = make()
    model.adapt(x[:100], y[:100])
    dataset = tf.data.Dataset.from_tensor_slices(model.encode(x, y)).batch(4)
    model.fit(dataset, verbose=0)
    assert np.abs(model.predict(dataset) - y).mean() < 0.5
    with pytest.raises(ValueError, match="cannot be split"):
        model.fit(dataset, validation_split=0.1)

"""A run that `BackupAndRestore` resumes ends as an unbroken one does."""

import signal
import subprocess
import sys

import keras
import numpy as np
import pytest
import resumed_runs
from cases import ROOT, assert_same_weights, curve_data, updates
from keras.callbacks import BackupAndRestore, LambdaCallback

import kerakit as kk
from kerakit.training import hooks

X, Y = curve_data(12)


class PowerCutError(Exception):
    pass


def cut_after(count):
    """Returns a callback that fails after so many batches."""
    left = iter(range(count - 1))

    def on_batch_end(batch, logs):
        if next(left, None) is None:
            raise PowerCutError

    return LambdaCallback(on_train_batch_end=on_batch_end)


def fit(model, folder, *callbacks, data=(X, Y), save_freq=2):
    backup = BackupAndRestore(folder, save_freq)
    size = {"batch_size": 4} if len(data) == 2 else {}
    return model.fit(*data, epochs=4, verbose=0, callbacks=[backup, *callbacks], **size)


def make(seed=0):
    model = kk.CurveRegressor((8,), seed=seed)
    model.compile(jit_compile=keras.config.backend() == "jax")
    return model


@pytest.mark.brief
def test_a_run_resumes_mid_epoch_again_and_again_without_a_seed(tmp_path):
    keras.utils.set_random_seed(0)
    fit(unbroken := make(None), tmp_path)
    keras.utils.set_random_seed(0)
    for batches in (5, 3):  # The second backup is of an epoch's last batch.
        with pytest.raises(PowerCutError):
            fit(make(None), tmp_path, cut_after(batches))
    (tmp_path / "training_metadata.json").write_text("")  # As a kill can leave it.
    history = fit(resumed := make(None), tmp_path)
    assert (history.epoch, updates(resumed)) == ([1, 2, 3], 12)
    assert history.history["loss"][0] > 0
    assert_same_weights(resumed, unbroken, 0)


@pytest.mark.brief
def test_a_stream_resumes_at_its_next_batch(tmp_path):
    import tensorflow as tf

    def run(*callbacks):
        model = make()
        model.adapt(X, Y)
        stream = tf.data.Dataset.from_tensor_slices(model.encode(X, Y)).batch(4)
        fit(model, tmp_path, *callbacks, data=[stream])
        return model

    with pytest.raises(PowerCutError):
        run(cut_after(5))
    resumed, unbroken = run(), run()
    assert_same_weights(resumed, unbroken, 0)


def test_the_best_epoch_may_be_one_before_the_backup(tmp_path):
    def run(*callbacks):
        model = make()
        model._prepare = lambda plan: [score, hooks.KeepBest("score")]
        fit(model, tmp_path, *callbacks, save_freq="epoch")
        return model

    score = LambdaCallback(on_epoch_end=lambda n, logs: logs.update(score=1 - n / 9))
    with pytest.raises(PowerCutError):
        run(cut_after(8))
    resumed, unbroken = run(), run()
    assert_same_weights(resumed, unbroken, 0)


def test_a_failure_in_save_weights_leaves_the_earlier_file(tmp_path, monkeypatch):
    model, path = make(), tmp_path / "model.weights.h5"
    model.adapt(X, Y)
    model.save_weights(path)
    before = path.read_bytes()
    monkeypatch.setattr(model, "save_own_variables", None)
    with pytest.raises(TypeError):
        model.save_weights(path)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [before]


@pytest.mark.slow
def test_the_same_model_resumes_its_warm_up(tmp_path):
    model = kk.BayesianRegressor((2,), members=1, warm_up=0.9, seed=0)
    model.compile(jit_compile=False)
    with pytest.raises(PowerCutError):
        fit(model, tmp_path, cut_after(4), save_freq="epoch")
    factors = fit(model, tmp_path, save_freq="epoch").history["kl_factor"]
    np.testing.assert_allclose(factors, [0.5, 0.75, 1])


@pytest.mark.slow
def test_each_family_resumes_after_a_kill(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    command = [sys.executable, resumed_runs.__file__, tmp_path]
    child = subprocess.run(command, capture_output=True, timeout=120, check=False)
    assert child.returncode == -signal.SIGKILL, child.stderr[-3000:]
    for run in resumed_runs.RUNS:
        resumed = run.fit(tmp_path)
        assert resumed.history.epoch == [1, 2, 3], run
        assert updates(resumed) == resumed_runs.EPOCHS * resumed_runs.STEPS, run
        if run.case is not resumed_runs.AGENT:  # Its replay memory is not saved.
            assert_same_weights(resumed, run.fit(tmp_path), 1e-6)

"""Other libraries' hold on our models, beyond what `docs/ecosystem.md` runs."""

import keras
import numpy as np
import pytest
from cases import CASES, curve_data
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import kerakit as kk


def test_tensorboard_gets_the_logs_and_the_weights(tmp_path):
    model, data = CASES[0].make(), curve_data(12)
    board = keras.callbacks.TensorBoard(tmp_path, histogram_freq=1)
    model.fit(*data, epochs=3, validation_data=data, verbose=0, callbacks=[board])
    train, validation = (
        EventAccumulator(str(tmp_path / name)).Reload()
        for name in ("train", "validation")
    )
    for events in (train, validation):
        assert [event.step for event in events.Tensors("epoch_loss")] == [0, 1, 2]
    assert any("kernel" in tag for tag in train.Tags()["tensors"])


@pytest.mark.slow
def test_the_wrappers_take_the_bayesian_models():
    x, y = curve_data(90)
    labels = np.array(["low", "middle", "high"])[np.digitize(y, [46, 54])]
    for wrapper, model, targets in [
        (keras.wrappers.SKLearnRegressor, kk.BayesianRegressor((8,), members=2), y),
        (
            keras.wrappers.SKLearnClassifier,
            kk.BayesianClassifier((8,), members=2),
            labels,
        ),
    ]:
        model.compile()
        keras.utils.set_random_seed(0)
        fitted = wrapper(model).fit(x, targets, epochs=200, verbose=0)
        assert fitted.score(x, targets) > 0.8
        assert model.codec is None

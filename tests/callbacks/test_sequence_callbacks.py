import keras
import numpy as np
import pytest

import kerakit as kk

X = np.ones((2, 1))


class Echo(keras.Sequential):
    """A stock model that logs the scores that it is given, and reverses words."""

    def __init__(self, scores=()):
        super().__init__([keras.Input((1,)), keras.layers.Dense(1)])
        self.compile("sgd", "mse", run_eagerly=True)
        self.scorer = keras.callbacks.LambdaCallback(
            on_epoch_end=lambda epoch, logs: logs.update(score=scores[epoch])
        )

    def predict(self, x, verbose, max_length=99):
        return [word[::-1] if len(word) <= max_length else None for word in x]

    def run(self, callback, epochs):
        return self.fit(
            X, X, epochs=epochs, verbose=0, callbacks=[self.scorer, callback]
        )


@pytest.mark.parametrize(
    ("value", "mode", "stopped"),
    [(0.9, "max", 2), (0.1, "min", 1), (2, "max", None)],
)
def test_stop_at_ends_the_first_epoch_that_reaches_the_value(value, mode, stopped):
    stop = kk.callbacks.StopAt("score", value, mode)
    history = Echo([0.5, 0.1, np.float32(0.9), 1]).run(stop, epochs=4)
    assert (stop.stopped_epoch, history.epoch[-1]) == (stopped, stopped or 3)


def test_stop_at_says_when_it_cannot_work():
    with pytest.raises(ValueError, match='mode="max"'):
        kk.callbacks.StopAt("score", 1)
    with pytest.raises(ValueError, match=r"one of \['loss', 'score'\]"):
        Echo([0]).run(kk.callbacks.StopAt("accuracy", 1), epochs=1)
    with pytest.warns(UserWarning, match="never saw 'val_loss'"):
        Echo([0]).run(kk.callbacks.StopAt("val_loss", 1), epochs=1)


def test_samples_are_logged_now_and_then_and_at_the_end():
    reports = []
    callback = kk.callbacks.LogSamples(
        ["ab", "cd", "long"], ["ba", "cd", "x"], 2, reports.append, max_length=3
    )
    Echo([0] * 5).run(callback, epochs=5)
    assert callback.samples == dict.fromkeys([2, 4, 5], ["ba", "dc", None])  # noqa: RUF024
    assert reports[0].splitlines()[1:] == [
        "After epoch 2:",
        "  ab -> ba",
        "  cd -> dc   (should be cd)",
        "  long -> (unfinished)   (should be x)",
    ]

import keras
import numpy as np
import pandas as pd
import pytest
from cases import drive, table_data
from keras import layers, losses, ops
from keras.layers import Dense

import kerakit as kk
from kerakit.callbacks import SanityCheck

RNG = np.random.default_rng(0)
X = RNG.normal(size=(40, 3)).astype("float32")
STEPS = RNG.normal(size=(40, 4, 3)).astype("float32")
SINE = np.sin(np.linspace(0, 2 * np.pi, 40))
LABELS, BITS = np.arange(40) % 3, np.arange(40) % 2
ONE_HOT = np.eye(3)[LABELS]
SPARSE, CATEGORICAL = "sparse_categorical_crossentropy", "categorical_crossentropy"
SPARSE_LOGITS = losses.SparseCategoricalCrossentropy(from_logits=True)
BINARY_LOGITS = losses.BinaryCrossentropy(from_logits=True)


def spoiled(array, place, value=np.nan):
    array = np.array(array, float)
    array[place] = value
    return array


class Finished(keras.Model):
    """A dense layer, and then a function that no layer declares."""

    def __init__(self, finish, units=1):
        super().__init__()
        self.dense, self.finish = Dense(units), finish
        self.factor = self.add_weight((), "ones")

    def call(self, x):
        return self.finish(self.dense(x), self.factor)


class Unsqueezed(losses.Loss):
    def call(self, y_true, y_pred):
        return ops.square(y_true - y_pred)


class OwnLoss(keras.Sequential):
    def compute_loss(self, x, y, y_pred, sample_weight=None, training=True):
        return ops.mean(ops.square(2 * y_pred - 1 - y))


def masked(y_true, y_pred):
    return ops.square(ops.where(ops.isnan(y_true), y_pred, y_true) - y_pred)


def pinball(y_true, y_pred):
    errors, levels = y_true - y_pred, ops.convert_to_tensor([0.1, 0.5, 0.9])
    return ops.maximum(levels * errors, (levels - 1) * errors)


def rescaling(y_true, y_pred):
    return ops.square(y_true - (2 * y_pred - 1))


def two_heads(activation):
    inputs = keras.Input((3,))
    kind = Dense(3, "softmax", name="kind")(inputs)
    return keras.Model(inputs, [kind, Dense(1, activation, name="size")(inputs)])


def stateful():
    rnn = layers.SimpleRNN(2, stateful=True)
    return [keras.Input(batch_shape=(8, 4, 3)), rnn, Dense(1)]


def per_token(mask_zero):
    return [layers.Embedding(4, 2, mask_zero=mask_zero), Dense(1, "sigmoid")]


def case(model, loss, y, x=X, says=None):
    return model, loss, x, y, says


HEADS = {"kind": SPARSE, "size": "mse"}, {"kind": LABELS, "size": SINE}
TOKENS = spoiled(RNG.integers(1, 4, (400, 3)), (123, 2), 0).astype(int)
PADDED = np.where(TOKENS, TOKENS % 2, -100)[..., None]
REACH = "cannot reach the targets"
DOOMED = {
    "sine": case(lambda: [Dense(1, "sigmoid")], "mse", SINE, says=f"sigmoid.*{REACH}"),
    "relu layer": case(lambda: [Dense(1), layers.ReLU()], "mae", SINE, says="relu"),
    "reshaped": case(
        lambda: [Dense(3), layers.Activation("tanh"), layers.Reshape((3, 1))],
        losses.Huber(),
        9 * X[..., None],
        says=f"tanh.*{REACH}",
    ),
    "lstm": case(lambda: [layers.LSTM(1)], "mse", 50 + SINE, STEPS, REACH),
    "per step": case(
        lambda: [layers.TimeDistributed(Dense(3, "sigmoid"))],
        "mse",
        STEPS,
        STEPS,
        REACH,
    ),
    "in call": case(
        lambda: Finished(lambda h, _: ops.sigmoid(h)), "mse", SINE, X, REACH
    ),
    "own loss": case(lambda: [Dense(1, "sigmoid")], masked, SINE, says=REACH),
    "one head": case(lambda: two_heads("sigmoid"), *HEADS, says=f"'size'.*{REACH}"),
    "softmax": case(
        lambda: [Dense(3, "softmax")], SPARSE_LOGITS, LABELS, X, "s logits"
    ),
    "sigmoid": case(lambda: [Dense(1, "sigmoid")], BINARY_LOGITS, BITS, X, "s logits"),
    "softmax in call": case(
        lambda: Finished(lambda h, _: ops.softmax(h), 3),
        SPARSE_LOGITS,
        LABELS,
        says="expects logits",
    ),
    "logits": case(lambda: [Dense(3)], CATEGORICAL, ONE_HOT, says="fed logits"),
    "one class": case(lambda: [Dense(1, "sigmoid")], CATEGORICAL, BITS, X, "one unit"),
    "wide output": case(lambda: [Dense(3)], "mse", SINE[:, None], says="broadcast"),
    "wide target": case(lambda: [Dense(1)], losses.MeanAbsoluteError(), X, X, "broadc"),
    "every step": case(
        lambda: [Dense(1)], "mse", SINE[:, None], STEPS, r"\(40, 4, 1\)"
    ),
    "all pairs": case(lambda: [Dense(1)], Unsqueezed(), SINE, says="broadcasts"),
    "not one-hot": case(
        lambda: [Dense(3, "softmax")], CATEGORICAL, LABELS, X, "use `sp"
    ),
    "one-hot": case(lambda: [Dense(3, "softmax")], SPARSE, ONE_HOT, says="use `categ"),
    "from 1": case(lambda: [Dense(3)], SPARSE_LOGITS, LABELS + 1, says="from 0 to 2"),
    "signs": case(
        lambda: [Dense(1, "sigmoid")], "bce", 2 * BITS - 1, X, "from -1 to 1"
    ),
    "no mask": case(lambda: per_token(False), "bce", PADDED, TOKENS, "from -100"),
    "beside a mask": case(lambda: per_token(True), "mse", 9 * PADDED, TOKENS, "0 to 9"),
    "nan in x": case(
        lambda: [Dense(1)],
        "mse",
        SINE,
        pd.DataFrame(spoiled(X, (39, 1)), columns=list("abc")),
        "nan in row 39, column 'b'",
    ),
    "inf behind tanh": case(
        lambda: [Dense(2, "tanh"), Dense(1)],
        "mse",
        SINE,
        spoiled(X, (7, 0), np.inf),
        "inf",
    ),
    "nan in y": case(
        lambda: [Dense(1)], "mse", spoiled(SINE, 5), X, "`y`.*nan in row 5"
    ),
    "log of less": case(lambda: [Dense(1)], "poisson", LABELS, says="loss=nan"),
    "nan outputs": case(
        lambda: Finished(lambda h, _: ops.log(h)), "mse", SINE, X, "NaN"
    ),
}
SOUND = {
    "linear": case(lambda: [Dense(4, "sigmoid"), Dense(1)], "mse", 100 * SINE),
    "lists": case(lambda: [Dense(1)], "mae", SINE.tolist(), X.tolist()),
    "noise past tanh": case(lambda: [Dense(1, "tanh")], "mse", SINE + 0.1 * X[:, 0]),
    "binary": case(lambda: [Dense(1, "sigmoid")], "binary_crossentropy", BITS == 1),
    "binary logits": case(
        lambda: [Dense(1, kernel_initializer="zeros")], BINARY_LOGITS, BITS
    ),
    "multi-label": case(lambda: [Dense(3, "sigmoid")], "binary_crossentropy", X > 0),
    "sparse": case(lambda: [Dense(3, "softmax")], SPARSE, LABELS[:, None]),
    "softmax within": case(
        lambda: [Dense(3, "softmax"), Dense(3)], SPARSE_LOGITS, LABELS
    ),
    "log-softmax": case(lambda: [Dense(3, "log_softmax")], SPARSE_LOGITS, LABELS),
    "one-hot": case(lambda: [Dense(3), layers.Softmax()], CATEGORICAL, ONE_HOT),
    "chosen by Keras": case(lambda: [Dense(3, "softmax")], "crossentropy", LABELS),
    "ignored label": case(
        lambda: [layers.Embedding(3, 3)],
        losses.SparseCategoricalCrossentropy(from_logits=True, ignore_class=-1),
        LABELS.reshape(10, 4) - 1,
        LABELS.reshape(10, 4),
    ),
    "images": case(
        lambda: [layers.Conv2D(1, 1, activation="sigmoid")],
        "bce",
        STEPS > 0,
        STEPS[..., None],
    ),
    "rescaled": case(
        lambda: [Dense(1, "sigmoid"), layers.Rescaling(2, -1)], "mse", SINE
    ),
    "normalised": case(
        lambda: [Dense(1, "relu"), layers.BatchNormalization()], "mse", SINE
    ),
    "learned factor": case(
        lambda: Finished(lambda h, f: f * ops.tanh(h)), "mse", 9 * SINE
    ),
    "inner activation": case(
        lambda: [kk.layers.FeedForward(1, (4,), "relu")], "mse", SINE
    ),
    "counts": case(lambda: [Dense(1, "exponential")], "poisson", LABELS),
    "hinge": case(lambda: [Dense(1)], "hinge", 2 * BITS - 1),
    "cosine": case(lambda: [Dense(3, "tanh")], "cosine_similarity", 9 * X),
    "quantiles": case(lambda: [Dense(3)], pinball, SINE[:, None]),
    "mean and scale": case(lambda: [Dense(2)], kk.losses.GaussianNLL(), SINE),
    "known scale": case(lambda: [Dense(1)], kk.losses.GaussianNLL(0.1), SINE),
    "rescaling loss": case(lambda: [Dense(1, "sigmoid")], rescaling, SINE),
    "own compute_loss": case(lambda: OwnLoss([Dense(1, "sigmoid")]), "mse", SINE),
    "zero residuals": case(lambda: [Dense(3)], "mse", np.zeros((40, 1))),
    "masked targets": case(lambda: [Dense(1)], masked, spoiled(SINE, 5)),
    "filled inputs": case(
        lambda: [layers.Lambda(ops.nan_to_num), Dense(1)],
        "mse",
        SINE,
        spoiled(X, (3, 1)),
    ),
    "masked padding": case(lambda: per_token(True), "bce", PADDED, TOKENS),
    "two heads": case(lambda: two_heads(None), *HEADS),
    "heads in order": case(lambda: two_heads("tanh"), [SPARSE, "mse"], [LABELS, SINE]),
    "stateful": case(stateful, "mse", SINE, STEPS),
    "half precision": case(
        lambda: [Dense(3, "softmax", dtype="mixed_bfloat16")], SPARSE, LABELS
    ),
}


def check(make, loss, x, y):
    keras.utils.set_random_seed(0)
    model = make()
    model = keras.Sequential(model) if isinstance(model, list) else model
    model.compile("sgd", loss)
    drive(SanityCheck(x, y), model, epochs=1)
    return model


@pytest.mark.brief
@pytest.mark.parametrize("name", DOOMED)
def test_a_doomed_run_is_stopped_with_its_cause(name):
    *arguments, says = DOOMED[name]
    with pytest.raises(ValueError, match=f"(?s)cannot succeed.*{says}") as caught:
        check(*arguments)
    assert "Received: " in str(caught.value)


@pytest.mark.brief
@pytest.mark.parametrize("name", SOUND)
def test_a_sound_model_raises_no_alarm(name):
    assert check(*SOUND[name][:4]).built


def test_our_own_models_take_raw_data_with_gaps():
    x, y = table_data(20)
    model = kk.CurveRegressor((4,))
    model.adapt(x, y)
    drive(SanityCheck(x, y), model, epochs=1)
    with pytest.raises(ValueError, match="row 2"):
        drive(SanityCheck(x, spoiled(y, 2)), model, epochs=1)


def test_a_layer_that_changes_its_kernel_in_training_is_left_alone():
    model = keras.Sequential(
        [keras.Input((3,)), layers.SpectralNormalization(Dense(1))]
    )
    model.compile("sgd", "mse")
    before = model.get_weights()
    drive(SanityCheck(X, SINE), model, epochs=1)
    np.testing.assert_equal(model.get_weights(), before)


def test_a_run_that_diverges_is_stopped():
    model = keras.Sequential([Dense(1)])
    model.compile(keras.optimizers.SGD(1e12), "mse")
    with pytest.raises(FloatingPointError, match=r"in epoch \d\. Lower"):
        model.fit(X, SINE, epochs=50, verbose=0, callbacks=[SanityCheck(X, SINE)])

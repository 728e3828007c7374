"""What every model promises."""

import _thread
import inspect
import json
import pickle
import signal
import threading

import keras
import numpy as np
import pytest
from cases import (
    CASES,
    assert_same_outputs,
    assert_same_weights,
    learning_rate,
    updates,
)

import kerakit as kk
from kerakit.training.backend import TensorFlow


@pytest.fixture(scope="module", params=CASES, ids=lambda case: case.name)
def case(request):
    return request.param


@pytest.fixture(scope="module")
def data(case):
    return case.data(12)


@pytest.fixture(scope="module")
def model(case, data):
    """A trained model that the tests share, and may train on, to compile less."""
    trained = case.make()
    trained.compile(metrics=[case.metric])
    trained.fit(*data, batch_size=4, epochs=2, verbose=0)
    return trained


def fit(model, data, epochs=1, **arguments):
    return model.fit(*data, batch_size=4, epochs=epochs, verbose=0, **arguments)


def evaluate(model, data):
    return model.evaluate(*data, batch_size=4, return_dict=True)


class Spy(keras.callbacks.Callback):
    def __init__(self):
        super().__init__()
        self.batches = []

    def on_train_batch_end(self, batch, logs=None):
        self.batches.append(batch)


def test_the_suite_covers_every_public_model():
    public = [getattr(kk, name) for name in kk.__all__]
    models = {m for m in public if inspect.isclass(m) and issubclass(m, keras.Model)}
    models.remove(kk.MacroQLearner)  # It makes its own batches, and has its own tests.
    assert models == {case.model_class for case in CASES}


@pytest.mark.parametrize("method", ["fit", "evaluate", "predict", "compile"])
def test_keras_arguments_keep_their_order(case, method):
    def positional(cls):
        parameters = inspect.signature(getattr(cls, method)).parameters.values()
        return [p.name for p in parameters if p.kind == p.POSITIONAL_OR_KEYWORD]

    assert positional(case.model_class) == positional(keras.Model)


@pytest.mark.brief
def test_blocks_and_single_batches_make_the_same_updates(case):
    model, data, spy = case.make(), case.data(11), Spy()
    model.fit(*data, epochs=0, verbose=0)
    variables = model.variables + model.optimizer.variables
    start = [variable.numpy() for variable in variables]

    def weights_after_fit(*callbacks):
        for variable, value in zip(variables, start, strict=True):
            variable.assign(value)
        model.fit(*data, batch_size=2, epochs=2, verbose=0, callbacks=callbacks)
        assert updates(model) == 12
        return np.concatenate([weight.ravel() for weight in model.get_weights()])

    np.testing.assert_allclose(weights_after_fit(), weights_after_fit(spy), atol=1e-5)
    assert spy.batches == [*range(6), *range(6)]


@pytest.mark.brief
def test_training_lowers_the_loss_and_predictions_follow(case, model, data):
    loss, answers = evaluate(model, data)["loss"], case.answers(model, *data)
    fit(model, data, epochs=15)
    assert evaluate(model, data)["loss"] < loss
    assert not np.allclose(case.answers(model, *data), answers)


def test_a_long_fit_is_fully_compiled_and_learns_too(case, data):
    model = case.make()
    history = fit(model, data, epochs=4, steps_per_epoch=1000).history
    assert [hastily for _, hastily, _ in model._runner._functions] == [False]
    assert history["loss"][-1] < history["loss"][0]


@pytest.mark.brief
def test_a_row_does_not_depend_on_its_batch(case, model, data):
    x = data[0]
    together = model.predict(x)
    assert len(together) == len(x)
    assert_same_outputs(model.predict(x), together, tolerance=0)
    assert_same_outputs(model.predict(x, batch_size=1), together)
    assert_same_outputs(model.predict(x[::-1])[::-1], together)
    assert_same_outputs(model.predict(x, batch_size=1, steps=3), together[:3])
    assert_same_outputs(model.predict_on_batch(x), together)


def test_no_rows_in_gives_no_rows_out(model, data):
    assert len(model.predict(data[0][:0])) == len(model.predict([])) == 0


@pytest.mark.brief
def test_a_saved_model_answers_the_same_and_trains_on(case, model, data, tmp_path):
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert loaded.get_config() == model.get_config()
    assert_same_outputs(case.answers(loaded, *data), case.answers(model, *data))
    for old, new in zip(
        model.optimizer.variables, loaded.optimizer.variables, strict=True
    ):
        np.testing.assert_array_equal(old.numpy(), new.numpy())
    loaded.adapt(*data)
    assert_same_weights(loaded, model, tolerance=0)
    fit(loaded, data)
    assert updates(loaded) == updates(model) + 3


def test_models_can_be_pickled_and_summarised(case, model, capsys):
    assert_same_weights(pickle.loads(pickle.dumps(model)), model)
    assert pickle.loads(pickle.dumps(case.make())).codec is None
    model.summary()
    count = sum(weight.numpy().size for weight in model.trainable_weights)
    assert f"Trainable params: {count:,}" in capsys.readouterr().out


def test_a_clone_starts_as_a_new_model_would(case, model, data):
    new, clone = case.make(), keras.models.clone_model(model)
    assert clone.compiled
    for each in (new, clone):
        each.adapt(*data)
    assert_same_weights(clone, new, tolerance=0)


def test_a_build_config_and_weights_make_the_model_again(case, model, tmp_path):
    model.save_weights(tmp_path / "model.weights.h5")
    rebuilt = case.make()
    rebuilt.build_from_config(json.loads(json.dumps(model.get_build_config())))
    rebuilt.load_weights(tmp_path / "model.weights.h5")
    assert_same_weights(rebuilt, model, tolerance=0)


def test_a_seed_fixes_the_first_weights(case, data):
    def first_weights(seed, global_seed):
        keras.utils.set_random_seed(global_seed)
        model = case.make(seed)
        model.adapt(*data)
        return np.concatenate([v.numpy().ravel() for v in model.variables])

    assert np.array_equal(first_weights(1, 0), first_weights(1, 5))
    assert np.array_equal(first_weights(None, 3), first_weights(None, 3))
    assert not np.array_equal(first_weights(1, 0), first_weights(2, 0))
    assert not np.array_equal(first_weights(None, 3), first_weights(None, 4))


@pytest.mark.brief
def test_validation_and_metrics_agree_with_evaluate(case, model, data):
    logs = fit(model, data, validation_data=data).history
    results = evaluate(model, data)
    own = ("kl", "nll", "exact_match", "edit_distance", "span_f1")
    assert [name for name in results if name not in own] == ["loss", case.metric]
    for name, value in results.items():
        assert logs[f"val_{name}"] == [pytest.approx(value)]
    assert model.evaluate(*data, batch_size=4) == pytest.approx(list(results.values()))


def test_one_row_trains(case):
    model = case.make()
    history = model.fit(*case.data(1), epochs=2, verbose=0)
    assert updates(model) == 2
    assert np.isfinite(history.history["loss"]).all()


@pytest.mark.parametrize(
    ("rows", "arguments", "message"),
    [
        ((0, 0), {}, "at least one row"),
        ((5, 4), {}, r"len\(x\)=5, len\(y\)=4"),
        ((5, 5), {"y": None}, "y=None"),
        ((5, 5), {"epochs": -1}, "epochs=-1"),
        ((5, 5), {"initial_epoch": 5000}, "pass `epochs` too"),
        ((5, 5), {"batch_size": 2.5}, "batch_size=2.5"),
        ((5, 5), {"validation_split": 1.0}, "validation_split=1.0"),
        ((1, 1), {"validation_split": 0.5}, "one row on each side"),
        ((5, 5), {"validation_data": ([], [])}, "In `validation_data`"),
        ((5, 5), {"validation_data": "rows"}, "`validation_data` must be"),
        ((5, 5), {"sample_weight": [1, 1]}, r"len\(sample_weight\)=2"),
        ((2, 2), {"sample_weight": [1, -1]}, "-1.0 in row 1"),
        ((5, 5), {"class_weight": {0: 2}}, "class_weight={0: 2}"),
        ((5, 5), {"callbacks": [print]}, "`callbacks` must be"),
    ],
)
def test_bad_input_leaves_the_model_as_it_was(case, data, rows, arguments, message):
    model = case.make()
    if data[1] is None and ("y" in arguments or rows[0] != rows[1]):
        pytest.skip("This model has no targets.")
    if data[1] is None and "validation_data" in arguments:
        message = "In `validation_data`"
    if case.name in ("tagger", "language-model") and rows == (1, 1):
        arguments = {"validation_split": 0.9}  # One row is split by its steps.
        message = "one step on each side"
    y = None if data[1] is None else data[1][: rows[1]]
    given = {"x": data[0][: rows[0]], "y": y} | arguments
    with pytest.raises((ValueError, TypeError), match=message):
        model.fit(**given)
    assert (model.codec, model.built, model.compiled) == (None, False, False)


def test_a_model_that_has_seen_no_data_says_so(case, data):
    model = case.make()
    for use in (model.predict, model.encode, lambda x: model.evaluate(x, data[1])):
        with pytest.raises(ValueError, match="has seen no data"):
            use(data[0])


@pytest.mark.brief
def test_streams_of_encoded_batches_train_and_predict(model, data):
    encoded, start = model.encode(*data), updates(model)

    class Stream(keras.utils.PyDataset):
        def __len__(self):
            return 3

        def __getitem__(self, index):
            return keras.tree.map_structure(lambda a: a[4 * index :][:4], encoded)

    history = model.fit(Stream(), epochs=2, validation_data=Stream(), verbose=0)
    assert updates(model) == start + 6
    loss, *_ = model.evaluate(Stream())
    assert loss == pytest.approx(history.history["val_loss"][-1])
    assert loss == pytest.approx(evaluate(model, data)["loss"], rel=0.1)
    assert_same_outputs(model.predict(Stream()), model.predict(data[0]))


def test_data_that_is_not_encoded_is_refused_where_it_would_be_misread(model):
    with pytest.raises(TypeError, match=r"model\.encode"):
        model.fit((np.ones((4, 2)), np.ones(4)) for _ in range(3))
    with pytest.raises(TypeError, match=r"model\.encode"):
        model(np.ones((4, 2)))


def test_calling_the_model_gives_the_stated_shape(model, data):
    x, _ = model.encode(*data)
    shapes = keras.tree.map_structure(np.shape, x)
    assert tuple(model(x).shape) == model.compute_output_shape(shapes)


def test_checkpoints_hold_the_undecayed_rate(model, data, tmp_path):
    rate, start = learning_rate(model), updates(model)
    checkpoint = keras.callbacks.ModelCheckpoint(tmp_path / "{epoch}.keras")
    fit(model, data, epochs=3, callbacks=[checkpoint])
    loaded = keras.saving.load_model(tmp_path / "2.keras")
    assert (learning_rate(loaded), updates(loaded)) == (rate, start + 6)


def test_early_stopping_restores_the_best_weights(model, data):
    weights = []

    def worsen(epoch, logs):
        weights.append(model.get_weights())
        logs["badness"] = abs(epoch - 1)

    stop = keras.callbacks.EarlyStopping(
        "badness", patience=2, mode="min", restore_best_weights=True
    )
    callbacks = [keras.callbacks.LambdaCallback(on_epoch_end=worsen), stop]
    assert fit(model, data, epochs=20, callbacks=callbacks).epoch == [0, 1, 2, 3]
    for kept, best in zip(model.get_weights(), weights[1], strict=True):
        np.testing.assert_array_equal(kept, best)


@pytest.mark.brief
@pytest.mark.timeout(60)
def test_ctrl_c_leaves_a_model_that_works(case, model, data, tmp_path, monkeypatch):
    monkeypatch.setattr(TensorFlow, "steps_to_repay", lambda _: np.inf)  # No compiling.
    fit(model, data)
    rate = learning_rate(model)
    # A background job ignores the interrupt unless it is told not to.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    stopped = threading.Event()

    def press_until_stopped():
        # Keras has a few bare `except` clauses, which an interrupt may land in.
        pause = 0.3
        while not stopped.wait(pause):
            _thread.interrupt_main()
            pause = 5

    user = threading.Thread(target=press_until_stopped, daemon=True)
    start = keras.callbacks.LambdaCallback(on_epoch_begin=lambda *_: user.start())
    # One endless epoch: only the gaps between blocks can let the interrupt in.
    with pytest.raises(KeyboardInterrupt):
        fit(model, data, steps_per_epoch=10**9, callbacks=[start])
    stopped.set()
    assert np.isfinite(case.answers(model, *data)).all()
    assert learning_rate(model) == rate
    model.save(tmp_path / "model.keras")
    assert_same_weights(keras.saving.load_model(tmp_path / "model.keras"), model)

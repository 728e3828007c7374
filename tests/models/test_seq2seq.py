import itertools

import keras
import numpy as np
import pandas as pd
import pytest
from cases import TINY_RECURRENT, reversal_data, to_numpy, words

import kerakit as kk

SMALL = {"units": 32, "num_layers": 1, "embedding_units": 16, "dropout": 0, "seed": 0}


@pytest.fixture(scope="module")
def model():
    """It reverses words, and writes `a` as `AA`. Tests must not train it further."""
    trained = kk.Seq2Seq(**SMALL)
    trained.fit(*reversal_data(640), epochs=40, verbose=0)
    return trained


def test_it_learns_words_that_it_has_not_seen(model):
    x, y = reversal_data(60, seed=1)
    assert model.predict(x) == model.predict(x, search=kk.Beam(1))
    assert np.mean([a == b for a, b in zip(model.predict(x), y, strict=True)]) > 0.95


def test_a_wide_beam_equals_teacher_forcing_on_every_output(model):
    tokens = ["AA", "BB", "CC"]
    every = [list(t) for n in range(4) for t in itertools.product(tokens, repeat=n)]
    scores = model.log_prob(["cab"] * len(every), every)
    (found,) = model.decode(["cab"], search=kk.Beam(128), max_length=3, banned=["DD"])
    finished = [h for h in found if h.finished]
    assert [h.tokens for h in finished] == [every[i] for i in np.argsort(-scores)]
    assert [h.log_prob for h in finished] == pytest.approx(-np.sort(-scores), abs=1e-4)


def test_evaluate_scores_what_predict_gives_at_any_batch_size(model):
    x = ["ab", "abc", "dd", "abcda"]
    y = [
        ["BB", "AA"],
        ["CC", "AA"],
        ["new", "DD", "AA"],
        ["AA", "DD", "CC", "BB", "AA"],
    ]
    logs = model.evaluate(x, y, return_dict=True)
    assert (logs["exact_match"], logs["edit_distance"]) == (0.5, 0.75)
    steps = sum(len(row) + 1 for row in y)
    perplexity = np.exp(-model.log_prob(x, y).sum() / steps)
    assert logs["perplexity"] == pytest.approx(perplexity, rel=1e-4)
    assert model.evaluate(x, y, batch_size=1, return_dict=True) == pytest.approx(
        logs, rel=1e-4
    )


def test_padding_changes_nothing(model):
    x, y = model.encode(*reversal_data(4))
    wide_x, wide_y = keras.tree.map_structure(
        lambda a: np.pad(a, ((0, 0), (0, 20))), (x, y)
    )
    losses = (model.compute_loss(a, b, model(a)) for a, b in ((x, y), (wide_x, wide_y)))
    assert float(next(losses)) == pytest.approx(float(next(losses)), rel=1e-5)


def test_a_row_that_is_cut_off_is_never_passed_off_as_complete(model):
    assert model.predict(["ab", "abcd"], max_length=2) == [["BB", "AA"], None]
    assert model.decode(["abcd"], max_length=2)[0][0][::2] == (["DD", "CC"], False)


def test_the_default_limit_grows_with_the_source_and_the_constraints(model):
    growth, slack = model._length_rule()
    assert 60 * growth + slack > 120 > growth + slack
    ((best, *_),) = model.decode(["a"], min_length=40)
    assert len(best.tokens) >= 40


def test_constraints_hold_for_each_row(model):
    x = ["ab", "abc", "d"]
    prefixes = [["DD"], [], ["AA", "AA"]]
    for output, prefix in zip(model.predict(x, prefix=prefixes), prefixes, strict=True):
        assert output[: len(prefix)] == prefix
    allowed = [["DD"], ["CC", "BB", "AA"], ["BB", "AA"], ["unseen"]]
    assert model.predict(x, allowed=allowed) == allowed[2::-1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prefix": ["ZZ"]}, "'ZZ' in prefix 0"),
        ({"prefix": ["AA"], "banned": ["AA"]}, "not banned"),
        ({"prefix": [["AA"], ["BB"]]}, "2 prefixes for 1 rows"),
        ({"prefix": "AA"}, "must hold token lists"),
        ({"banned": "AA"}, "must be a list of tokens"),
        ({"allowed": []}, "none such"),
        ({"allowed": [["AA"]], "min_length": 2}, "none such"),
        ({"min_length": 3, "max_length": 2}, "max_length=2"),
    ],
)
def test_constraints_that_cannot_be_met_are_refused(model, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        model.predict(["ab"], **options)


def test_unseen_tokens_and_empty_rows_get_answers_of_known_tokens(model):
    rows = model.decode(["", "a?b", "<pad>"], search=kk.Sample(100, seed=0))
    assert {t for (h,) in rows for t in h.tokens} <= {"AA", "BB", "CC", "DD"}
    assert np.isfinite(model.log_prob(["", "a?"], [[], ["??"]])).all()


def test_attention_follows_the_reversal(model):
    table, empty = model.attention(["abcd", ""])
    assert (list(table.index), list(table)) == (["DD", "CC", "BB", "AA"], [*"abcd"])
    np.testing.assert_allclose(table.sum(axis=1), 1, atol=1e-5)
    assert table.iloc[0, 2:].sum() > table.iloc[-1, 2:].sum()
    assert empty.empty
    assert model.attention(["ab"], [["AA"]])[0].shape == (1, 2)


def test_new_tokens_need_extend_which_keeps_what_was_learned(model):
    x, y = ["ea", "be"], [["AA", "EE"], ["EE", "BB"]]
    with pytest.raises(ValueError, match=r"extend.*'EE' in row 0"):
        model.fit(x, y)
    bigger = model.extend(x, y)
    assert bigger.predict(words(8)) == model.predict(words(8))
    bigger.fit(x, y, epochs=150, verbose=0)
    assert bigger.predict(x) == y


def test_a_column_of_strings_is_read_as_those_strings(model):
    table = pd.DataFrame({"word": ["ab", "abc"]})
    for x in (table, table.to_numpy(), table["word"]):
        assert model.predict(x) == [["BB", "AA"], ["CC", "BB", "AA"]]


def test_additive_attention_refuses_rows_that_would_not_fit_in_memory():
    with pytest.raises(ValueError, match=r"multiplicative.*1,001 in row 0"):
        kk.Seq2Seq(attention="additive").fit(["a" * 1001], ["b"])


def test_a_string_is_refused_where_the_tokens_are_words():
    model = kk.Seq2Seq(**TINY_RECURRENT)
    model.adapt([["walk", "twice"]], ["ww"])
    with pytest.raises(TypeError, match=r"token lists.*'twice'"):
        model.predict(["walk twice"])
    with pytest.raises(ValueError, match=r"single characters.*'ww'"):
        model.predict([["walk"]], banned=["ww"])
    with pytest.raises(ValueError, match="8,001 in row 0"):
        model.predict([["walk"] * 8001])


@pytest.mark.brief
def test_the_other_options_learn_and_the_best_epoch_is_kept():
    options = {"cell": "gru", "attention": "additive", "scheduled_sampling": 0.5}
    model = kk.Seq2Seq(**SMALL | options | {"num_layers": (1, 2)}, bidirectional=False)
    x, y = ["ab", "ba", "a"], ["x", "yyx", ""]

    def ruin_the_last_epoch(epoch, logs):
        if epoch == callback.params["epochs"] - 1:
            callback.model.set_weights([0 * w for w in callback.model.get_weights()])

    callback = keras.callbacks.LambdaCallback(on_epoch_begin=ruin_the_last_epoch)
    history = model.fit(
        x,
        y,
        validation_data=(x, y),
        validation_freq=50,
        callbacks=[callback],
        verbose=0,
    )
    assert history.history["val_exact_match"][-1] < 1
    assert model.predict(x) == y


def test_scheduled_sampling_feeds_the_decoder_its_own_tokens():
    model = kk.Seq2Seq(**SMALL, attention=None, scheduled_sampling=1.0)
    model.adapt(["aaa"] * 999, ["xyx"] * 999)
    model.network.head.bias.assign([0, 0, 0, 50])  # It can only think of "y".
    forced, own = (model.encode(["aaa"], [y])[0] for y in ("xxx", "yyy"))
    for rate, expected in ((0.0, forced), (1.0, own)):
        model.network.sampling_rate.assign(rate)
        found, wanted = to_numpy((model(forced, training=True), model(expected)))
        np.testing.assert_allclose(found[:, :4], wanted[:, :4], atol=1e-4)

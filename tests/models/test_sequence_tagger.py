import itertools

import keras
import numpy as np
import pandas as pd
import pytest
from cases import TINY_RECURRENT, to_numpy
from hypothesis import given
from hypothesis import strategies as st

import kerakit as kk
from kerakit.data import spans
from kerakit.data.tag_codec import TagCodec
from kerakit.decoding.viterbi import best_paths

SMALL = {"units": 16, "num_layers": 1, "dropout": 0, "seed": 0}
BIO = ["B-X", "B-Y", "I-X", "I-Y", "O"]


def sentences(count, seed):
    """Made-up words, in which a capital starts a name and `-son` continues it."""
    rng = np.random.default_rng(seed)
    x, y = [], []
    for _ in range(count):
        stems = ["".join(rng.choice([*"aeiklmt"], 5)) for _ in range(5)]
        place = rng.integers(4)
        stems[place : place + 2] = stems[place].title(), stems[place + 1] + "son"
        x.append(stems)
        y.append(["O"] * place + ["B-NAME", "I-NAME"] + ["O"] * (3 - place))
    return x, y


def test_unseen_words_are_tagged_by_their_spelling_and_scored_by_span():
    tagger = kk.SequenceTagger(**SMALL, spelling_units=16)
    tagger.fit(*sentences(128, seed=0), epochs=40, verbose=0)
    x, y = sentences(8, seed=1)
    assert tagger.predict([*x[:7], []]) == [*y[:7], []]
    (probabilities,) = tagger.predict_proba(x[:1])
    assert [tagger.classes[i] for i in probabilities.argmax(axis=1)] == y[0]
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-5)

    y[0] = ["B-NAME" if tag != "O" else tag for tag in y[0]]
    logs = tagger.evaluate(x, y, return_dict=True)
    assert logs["span_f1"] == pytest.approx(2 * 7 / (8 + 9))
    assert logs["accuracy"] == pytest.approx(39 / 40)

    tagger.head.bias.assign([0, 99, 0])  # Now it would say I-NAME everywhere.
    assert tagger.predict(x[:1]) == [["B-NAME"] + ["I-NAME"] * 4]


def test_one_way_tags_never_depend_on_later_steps():
    tagger = kk.SequenceTagger(**SMALL, embedding_units=None, bidirectional=False)
    tagger.adapt(["abcab"], [["B-X", "I-X", "B-Y", "I-Y", "O"]])
    rows = ["abcabca"[:length] for length in range(8)]
    for results in (tagger.predict(rows), tagger.predict_proba(rows)):
        for result in results:
            assert result == pytest.approx(results[-1][: len(result)], abs=1e-6)


@pytest.mark.brief
def test_frames_with_a_large_offset_learn_from_the_steps_that_have_weight():
    rng = np.random.default_rng(0)
    x = [1e9 + rng.choice([-1.0, 1.0], (rng.integers(4, 9), 2)) for _ in range(32)]
    y = [(row[:, 0] > 1e9).astype(int) for row in x]
    weights = [rng.random(len(row)) < 0.4 for row in x]
    spoiled = [np.where(w, row, 1 - row) for row, w in zip(y, weights, strict=True)]
    tagger = kk.SequenceTagger(**SMALL)
    tagger.fit(x, spoiled, sample_weight=weights, epochs=150, verbose=0)
    assert tagger.predict(x) == [row.tolist() for row in y]
    with pytest.raises(ValueError, match=r"frames of 2 .* frames of 3"):
        tagger.predict(np.ones((1, 4, 3)))


def test_frames_in_tables_are_matched_by_name():
    table = pd.DataFrame({"a": [1, 3], "b": [100, 300]})
    tagger = kk.SequenceTagger(**TINY_RECURRENT)
    tagger.adapt([table, table[["b", "a"]]], ["xy", "xy"])
    for rows in ([table[["b", "a"]]], [[[1, 100], [3, 300]]]):
        assert tagger.encode(rows)["frames"][0, :2].tolist() == [[-1, -1], [1, 1]]
    with pytest.raises(ValueError, match="no 'b' in row 1"):
        tagger.predict([table, table[["a"]]])


def test_one_long_row_is_split_at_its_tail_and_trained_on_in_pieces():
    steps = list(range(1500))
    rows = TagCodec.weigh(TagCodec.read([steps], [steps]), [steps])
    kept, held_out = TagCodec.split(rows, 0.2, seed=0)
    assert held_out.x.tolist() == held_out.y.tolist() == [steps[1200:]]
    pieces = TagCodec.learn(kept).pieces(kept, training=True)
    thirds = [steps[start : start + 400] for start in (0, 400, 800)]
    assert pieces.x.tolist() == pieces.y.tolist() == thirds
    assert pieces.weights.flat().ravel().tolist() == steps[:1200]


def test_a_kind_with_no_b_tag_may_start_with_its_i():
    assert spans.may_follow(["B-P", "I-L", "I-P", "O"])[-1].tolist() == [1, 1, 0, 1]


def test_class_weights_multiply_each_steps_weight():
    tagger = kk.SequenceTagger(**TINY_RECURRENT)
    rows = tagger._read_examples(["ab", "c"], ["xy", "y"], [2, 3])
    codec, rows = tagger._study(rows, {"y": 10})
    assert codec.encode(rows, (2,))[2].tolist() == [[2, 20], [30, 0]]


@pytest.mark.parametrize(
    ("x", "y", "weights", "message"),
    [
        (["ab", "abc"], ["xy", "xy"], None, "row 1, with 3 steps and 2 labels"),
        (["ab"], ["xy"], [[1]], "row 0, with 2 steps and 1 weights"),
        (["a", "ab"], ["x", "xy"], [[1], [1, -1]], r"-1\.\] in row 1"),
        ([[[0.5]], [[np.nan]]], ["x", "y"], None, "nan in row 1"),
        ([[[0.5]], [[1, 2]]], ["x", "y"], None, "then 2 in row 1"),
        ([["a"], [np.nan]], ["x", "y"], None, "nan in row 1"),
        ([""], [""], None, "only empty rows"),
    ],
)
def test_bad_rows_are_named(x, y, weights, message):
    with pytest.raises((TypeError, ValueError), match=message):
        kk.SequenceTagger().fit(x, y, sample_weight=weights)


def test_a_new_label_is_an_error_and_the_older_iob_scheme_is_left_alone():
    tagger = kk.SequenceTagger(**TINY_RECURRENT)
    tagger.adapt(["abcd"], [["I-X", "B-X", "O", "I-X"]])
    assert not tagger.codec.keeps_bio
    with pytest.raises(ValueError, match="'I-Y' in row 0"):
        tagger.evaluate(["a"], [["I-Y"]])


@given(st.integers(0, 2**32), st.integers(0, 4))
def test_viterbi_equals_brute_force(seed, length):
    log_probs = np.random.default_rng(seed).normal(size=(1, 4, len(BIO)))
    mask = np.arange(4)[None] < length

    def is_well_formed(path):
        tags = ["O", *(BIO[label] for label in path)]
        return all(b[0] != "I" or a[1:] == b[1:] for a, b in itertools.pairwise(tags))

    paths = filter(is_well_formed, itertools.product(range(len(BIO)), repeat=length))
    best = max(paths, key=lambda path: log_probs[0, range(length), list(path)].sum())
    tensors = keras.ops.array(log_probs, "float32"), keras.ops.array(mask)
    found, hasty = (
        to_numpy(best_paths(*tensors, spans.may_follow(BIO), looks_ahead))[0, :length]
        for looks_ahead in (True, False)
    )
    assert tuple(found) == best
    assert is_well_formed(hasty)


def test_spans_are_scored_as_conll_scores_them():
    true = [["B-X", "I-X", "B-X", "O", "B-Y"], ["B-Y"]]
    predicted = [["I-X", "I-X", "I-Y", "O", "I-Y"], ["O"]]
    assert kk.metrics.span_f1(true, predicted) == pytest.approx(2 * 2 / (4 + 3))
    with pytest.raises(ValueError, match="in row 0"):
        kk.metrics.span_f1([["NOUN"]], [["NOUN"]])

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kerakit.data.codec import round_up
from kerakit.data.sequences import Sequences
from kerakit.data.vocabulary import BOUNDARY, UNKNOWN, OpenVocabulary, Vocabulary

tokens = st.sampled_from(["<pad>", "0", 0, 1, "", "a", "é"])
COMPOSED, DECOMPOSED = "\u00e9", "e\u0301"


@given(
    st.lists(st.lists(tokens, max_size=5), max_size=4)
    | st.lists(st.text("ab\x00\U0001f600\ud800 ", max_size=5), max_size=4)
)
def test_any_tokens_survive_the_round_trip_and_avoid_the_reserved_ids(rows):
    sequences = Sequences.read("x", rows)
    config = json.loads(json.dumps(OpenVocabulary.learn(sequences).get_config()))
    vocabulary = OpenVocabulary(**config)
    backwards = sequences.take(np.arange(len(rows))[::-1])
    ids = vocabulary.pad(backwards, 5)
    assert UNKNOWN not in ids
    assert vocabulary.decode(ids, (ids != BOUNDARY).sum(axis=1)) == rows[::-1]


@pytest.mark.parametrize("wrap", [str, lambda token: [token]])
@pytest.mark.parametrize("learned", [COMPOSED, DECOMPOSED])
def test_an_accent_is_one_token_and_comes_back_as_it_was_learned(wrap, learned):
    vocabulary = OpenVocabulary.learn(Sequences.read("x", [wrap(learned)]))
    ids = vocabulary.pad(vocabulary.read("x", [wrap(COMPOSED), wrap(DECOMPOSED)]), 1)
    assert vocabulary.decode(ids, np.ones(2, int)) == [wrap(learned)] * 2


def test_only_the_rows_that_were_taken_are_learned():
    first = Sequences.read("x", ["ab", "c"]).take(np.array([0]))
    assert OpenVocabulary.learn(first).tokens == ("a", "b")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("abc", "even if there is only one"),
        (["ab", None], "None in row 1"),
        (["ab", ["a"]], r"\['a'\] in row 1, but 'ab' in row 0"),
        ([b"ab"], "b'ab' in row 0"),
        ([["a"], ["b", 0.5]], "0.5 in row 1"),
        ([[["a"]]], r"\['a'\] in row 0"),
    ],
)
def test_rows_that_are_not_sequences_are_refused(rows, message):
    with pytest.raises(TypeError, match=message):
        Sequences.read("x", rows)


def test_extending_keeps_the_old_ids():
    assert Vocabulary("ca").extended("dab").ids == {"c": 1, "a": 2, "b": 3, "d": 4}


def test_lengths_round_up_to_a_few_sizes():
    lengths = np.arange(1, 1025)
    assert (round_up(lengths) >= lengths).all()
    assert set(round_up(lengths)) == {8, 16, 32, 64, 128, 192, 256, 384, 512, 768, 1024}

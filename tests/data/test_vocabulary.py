import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from kerakit.data.codec import round_up
from kerakit.data.vocabulary import BOUNDARY, Vocabulary

tokens = st.sampled_from(["<pad>", "0", "", "a", "é"])


@given(st.lists(st.lists(tokens, max_size=5), max_size=4))
def test_any_tokens_survive_the_round_trip_and_avoid_the_reserved_id(sequences):
    vocabulary = Vocabulary(token for sequence in sequences for token in sequence)
    ids = vocabulary.encode(sequences, 5)
    assert vocabulary.decode(ids, (ids != BOUNDARY).sum(axis=1)) == sequences


def test_extending_keeps_the_old_ids():
    assert Vocabulary("ca").extended("dab").ids == {"c": 1, "a": 2, "b": 3, "d": 4}


def test_lengths_round_up_to_a_few_sizes():
    lengths = np.arange(1, 1025)
    assert (round_up(lengths) >= lengths).all()
    assert set(round_up(lengths)) == {8, 16, 32, 64, 128, 192, 256, 384, 512, 768, 1024}

import numpy as np
import pytest
from cases import TINY_RECURRENT, to_numpy
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import log_softmax

import kerakit as kk
from kerakit.data.text_codec import TextCodec

NAMES = ["anna", "bert", "cleopatra", "bo"]


def coin_text(length, seed):
    """After an `a` comes a fair coin's `b` or `c`, so the perplexity is √2."""
    coins = np.random.default_rng(seed).choice([*"bc"], length // 2)
    return "".join("a" + coin for coin in coins)


@pytest.fixture(scope="module")
def endless():
    model = kk.LanguageModel(**TINY_RECURRENT, dropout=0, seed=0)
    model.fit([coin_text(30_000, 0)], verbose=0)
    return model


@pytest.fixture(scope="module")
def names():
    model = kk.LanguageModel(units=32, dropout=0, seed=0)
    model.fit(NAMES * 16, verbose=0)
    return model


def test_perplexity_reaches_the_sources_own_and_is_that_of_one_unbroken_pass(endless):
    text = coin_text(2500, 1)
    perplexity = endless.evaluate([text], return_dict=True)["perplexity"]
    assert perplexity == pytest.approx(2**0.5, abs=0.03)
    ids = endless.codec.outputs.find(text)
    x = {"previous": np.r_[0, ids[:-1]][None], "mask": np.ones((1, 2500), bool)}
    logits = endless._runner.call("whole", endless, x)[0]
    unbroken = log_softmax(to_numpy(logits).astype(float), -1)[range(2500), ids].sum()
    assert endless.log_prob([text]) == pytest.approx([unbroken], rel=1e-4)
    assert perplexity == pytest.approx(np.exp(-unbroken / 2500), rel=1e-4)


def test_prompts_of_any_length_are_continued_as_log_prob_scores_them(endless):
    prompts = ["", "a", "abacab", "ab?a"]
    results = endless.decode(prompts, search=kk.Sample(seed=0), max_length=9)
    texts = [p + best.tokens for p, (best,) in zip(prompts, results, strict=True)]
    assert endless.generate(prompts, 9, kk.Sample(seed=0)) == texts
    assert [len(text) for text in texts] == [len(prompt) + 9 for prompt in prompts]
    gains = endless.log_prob(texts) - endless.log_prob(prompts)
    assert [best.log_prob for (best,) in results] == pytest.approx(gains, abs=1e-4)
    assert endless.generate(["ab" * 2000], 1) == ["ab" * 2000 + "a"]


def test_it_learns_where_items_stop(names):
    assert names.generate(["a", "cle", "bo"]) == ["anna", "cleopatra", "bo"]
    assert names.predict(["a", "cle"], max_length=3) == ["nna", None]
    (best,) = names.decode([""], search=kk.Beam(4))
    assert {h.tokens for h in best} == set(NAMES)
    assert np.exp(names.log_prob(NAMES)) == pytest.approx([0.25] * 4, abs=0.05)


def test_new_tokens_are_scored_but_need_extend_to_be_learned(names):
    assert np.isfinite(names.evaluate(["zoe"])).all()
    with pytest.raises(ValueError, match="'z' in row 0"):
        names.fit(["zoe"])
    bigger = names.extend(["zoe", "".join(map(chr, range(300, 800)))])
    assert "z" in bigger.codec.outputs.tokens
    np.testing.assert_allclose(bigger.log_prob(NAMES), names.log_prob(NAMES), atol=1e-4)
    with pytest.raises(ValueError, match="from `x` alone"):
        names.fit(["anna"], ["bert"])


def test_the_length_limit_follows_later_training():
    model = kk.LanguageModel(**TINY_RECURRENT)
    model.adapt(["ab", "ba"])
    model.fit(["ab" * 50, "a"], epochs=0, verbose=0)
    assert model._length_rule()[1] > 100


def test_no_text_outside_allowed_is_given(endless, names):
    with pytest.raises(ValueError, match="never ends"):
        endless.predict(["a"], allowed=["b"])
    assert names.generate(["b"], allowed=["ert"], prefix="er") == ["bert"]
    assert names.generate(["b"], allowed=["ert"], prefix="eo") == [None]


def test_validation_holds_out_the_tails_of_long_texts():
    _, tails = TextCodec.split(TextCodec.read(["a" * 500, "b" * 9000]), 0.1, seed=0)
    assert tails.x.texts.lengths.tolist() == [50, 900]
    kept, held_out = TextCodec.split(TextCodec.read([[*"abcdefghij"]]), 0.2, seed=0)
    assert (kept.x.texts.tolist(), held_out.x.texts.tolist()) == (
        [[*"abcdefgh"]],
        [[*"ij"]],
    )


@given(
    st.lists(st.integers(0, 2700), min_size=1, max_size=3), st.booleans(), st.booleans()
)
def test_every_token_is_scored_once_after_the_one_before(lengths, stops, training):
    texts = [list(range(length)) for length in lengths]
    vocabulary = {"tokens": list(range(2700)), "is_text": False}
    codec = TextCodec(vocabulary, stops)
    pieces = codec.pieces(codec.read(texts), training)
    x, y = codec.encode(pieces, (codec.sizes(pieces).max(),))
    ids = [[token + 2 for token in text] for text in texts]
    assert y[x["mask"]].tolist() == [i for row in ids for i in row + [0] * stops]
    before = [i for row in ids for i in [0, *row][: len(row) + stops]]
    assert x["previous"][x["mask"]].tolist() == before

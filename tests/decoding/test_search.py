"""The search loop on a toy model, against brute force."""

import collections
import functools
import itertools

import keras
import numpy as np
import pytest
from cases import to_numpy
from hypothesis import given, settings
from hypothesis import strategies as st
from keras import ops
from scipy.special import log_softmax
from scipy.stats import chisquare

import kerakit as kk
from kerakit.decoding import collect_hypotheses, search_loop

pytestmark = pytest.mark.brief
few = settings(max_examples=5 if keras.backend.backend() == "tensorflow" else 1)
seeds = st.integers(0, 2**32)
SIZE = 4  # The end token and three others.


class Toy:
    """Logits that depend on the whole prefix, which the state holds as a number."""

    def __init__(self, seed, max_length, share_allowed=1.0):
        rng = np.random.default_rng(seed)
        self.max_length = max_length
        self.logits = rng.normal(0, 1.5, (SIZE**6, SIZE)).astype("float32")
        self.allowed = rng.random(self.logits.shape) < share_allowed

    def step(self, tokens, prefix):
        prefix = (prefix * SIZE + tokens) % len(self.logits)
        logits, allowed = (ops.take(t, prefix, 0) for t in (self.logits, self.allowed))
        return logits, allowed, prefix

    def log_prob(self, tokens):
        total, prefix = 0.0, 0
        for token in tokens:
            if not self.allowed[prefix, token]:
                return -np.inf
            total += log_softmax(self.logits[prefix])[token]
            prefix = prefix * SIZE + token
        return total

    @functools.cached_property
    def outputs(self):
        """Every allowed output that ends within the limit, with its log-prob."""
        every = itertools.chain.from_iterable(
            itertools.product(range(1, SIZE), repeat=length)
            for length in range(self.max_length + 1)
        )
        scored = {tokens: self.log_prob([*tokens, 0]) for tokens in every}
        return {tokens: score for tokens, score in scored.items() if score > -np.inf}

    def decode(self, search, rows=1):
        steps = self.max_length + 1
        inputs = search.inputs(np.arange(rows), steps)
        found, _ = search_loop(
            self.step,
            ops.zeros((rows, search.width), "int32"),
            search,
            keras.tree.map_structure(ops.convert_to_tensor, inputs),
            ops.full((rows,), self.max_length, "int32"),
            steps,
        )

        def as_tuples(ids, lengths):
            return [tuple(r[:n].tolist()) for r, n in zip(ids, lengths, strict=True)]

        return collect_hypotheses(to_numpy(found), search, as_tuples, rows)


@pytest.mark.parametrize("length_penalty", [0, 1.5])
@pytest.mark.parametrize("share_allowed", [1, 0.7])
@few
@given(seeds)
def test_a_wide_beam_equals_brute_force(length_penalty, share_allowed, seed):
    toy = Toy(seed, 4, share_allowed)
    (found,) = toy.decode(kk.Beam(256, length_penalty))
    expected = sorted(
        toy.outputs, key=lambda t: -toy.outputs[t] / (len(t) + 1) ** length_penalty
    )
    finished, rest = found[: len(expected)], found[len(expected) :]
    assert [(h.tokens, h.finished) for h in finished] == [(t, True) for t in expected]
    assert [h.log_prob for h in finished] == pytest.approx(
        [toy.outputs[tokens] for tokens in expected], abs=1e-4
    )
    assert len({h.tokens for h in rest}) == len(rest)
    for hypothesis in rest:
        assert not hypothesis.finished
        assert hypothesis.log_prob == pytest.approx(
            toy.log_prob(hypothesis.tokens), abs=1e-4
        )


@few
@given(seeds)
def test_greedy_takes_the_likeliest_allowed_token(seed):
    toy = Toy(seed, 5, share_allowed=0.8)
    tokens = []
    while len(tokens) <= 5 and 0 not in tokens:
        scores = [toy.log_prob([*tokens, token]) for token in range(SIZE)]
        if max(scores) == -np.inf:
            break
        tokens.append(int(np.argmax(scores)))
    ((greedy,),) = toy.decode(kk.Greedy())
    assert greedy.tokens == tuple(filter(None, tokens[:5]))
    assert greedy.finished == (0 in tokens)
    for same in (kk.Beam(1), kk.Sample(0), kk.Sample(1e-6, seed=0)):
        assert toy.decode(same) == [[greedy]]


def test_a_beam_wider_than_the_allowed_outputs_has_no_filler():
    toy = Toy(0, 4)
    toy.allowed[:] = False
    toy.allowed[0, [1, 3]] = toy.allowed[[1, 3], 0] = True
    assert sorted(h.tokens for h in toy.decode(kk.Beam(8))[0]) == [(1,), (3,)]


def test_a_row_with_nothing_allowed_is_unfinished():
    toy = Toy(0, 4, share_allowed=0)
    for search in (kk.Greedy(), kk.Beam(3), kk.Sample()):
        assert toy.decode(search) == [[kk.Hypothesis((), 0.0, False)]]


@pytest.mark.parametrize("temperature", [0.7, 1, 100])
def test_samples_follow_the_tempered_distribution(temperature):
    toy = Toy(1, 1)
    toy.allowed[0, 2] = False
    rows = toy.decode(kk.Sample(temperature, seed=0), rows=3000)
    counts = collections.Counter(row[0].tokens for row in rows)
    assert set(counts) == {(), (1,), (3,)}
    chances = np.exp(log_softmax(toy.logits[0, [0, 1, 3]].astype(float) / temperature))
    assert chisquare([counts[()], counts[1,], counts[3,]], 3000 * chances).pvalue > 0.01
    for (drawn,) in rows[:50]:
        tokens = [*drawn.tokens, 0] if drawn.finished else drawn.tokens
        assert drawn.log_prob == pytest.approx(toy.log_prob(tokens), abs=1e-5)


@pytest.mark.parametrize(
    ("search", "argument"),
    [(kk.Sample, -1), (kk.Sample, np.nan), (kk.Beam, 0), (kk.Beam, 10**6)],
)
def test_bad_settings_are_refused(search, argument):
    with pytest.raises(ValueError, match=f"Received: .*={argument}"):
        search(argument)

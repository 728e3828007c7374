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
from kerakit.data.vocabulary import Vocabulary
from kerakit.decoding import collect_hypotheses, search_loop
from kerakit.decoding.constraints import Constraints, constrain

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

    def decode(self, search, rows=1, **rules):
        steps, shape = self.max_length + 1, (rows, search.width)
        inputs = search.inputs(np.arange(rows), steps)
        constraints = Constraints(Vocabulary(range(1, SIZE)), **rules)
        rules = constraints.inputs(np.arange(rows))
        rules = keras.tree.map_structure(ops.convert_to_tensor, rules)
        found, _ = search_loop(
            *constrain(self.step, ops.zeros(shape, "int32"), rules, shape),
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
    ("options", "kept"),
    [
        ({"top_k": 1}, [2]),
        ({"top_k": 2}, [2, 0]),
        ({"top_p": 0.85}, [2, 0, 3]),
        ({"top_k": 2, "top_p": 0.6}, [2]),
        ({"top_k": 99, "top_p": 1e-9}, [2]),
    ],
)
def test_truncated_samples_keep_only_the_likeliest_in_proportion(options, kept):
    toy, chances = Toy(1, 1), np.array([0.3, 0.05, 0.5, 0.15])
    toy.logits[0] = np.log(chances)
    rows = toy.decode(kk.Sample(seed=0, **options), rows=2000)
    counts = collections.Counter([*row[0].tokens, 0][0] for row in rows)
    assert set(counts) == set(kept)
    shares = [counts[token] / 2000 for token in kept]
    np.testing.assert_allclose(shares, chances[kept] / chances[kept].sum(), atol=0.04)


outputs = st.lists(st.integers(1, SIZE - 1), max_size=4)


@settings(max_examples=20 if keras.backend.backend() == "tensorflow" else 2)
@given(
    seeds,
    st.integers(0, 2),
    st.booleans(),
    st.lists(st.integers(1, 2), max_size=2),
    st.none() | st.lists(outputs, max_size=12),
)
def test_constraints_leave_exactly_what_brute_force_does(
    seed, min_length, bans, prefix, allowed
):
    toy = Toy(seed, 4)
    allowed = allowed if allowed is None else [*allowed, [*prefix, 1, 2]]
    rules = {"min_length": min_length, "prefix": prefix, "allowed": allowed}
    rules["banned"] = [3] if bans else None
    expected = [
        tokens
        for tokens in sorted(toy.outputs, key=toy.outputs.get, reverse=True)
        if len(tokens) >= min_length
        and not (bans and 3 in tokens)
        and list(tokens[: len(prefix)]) == prefix
        and (allowed is None or list(tokens) in allowed)
    ]
    (found,) = toy.decode(kk.Beam(256), **rules)
    assert [h.tokens for h in found if h.finished] == expected
    drawn = [row[0] for row in toy.decode(kk.Sample(5, seed=0), rows=30, **rules)]
    assert {h.tokens for h in drawn if h.finished} <= set(expected)
    if allowed is not None:  # No search is stranded, and no beam has filler.
        assert all(h.finished for h in drawn + found)


@pytest.mark.parametrize(
    ("search", "argument"),
    [(kk.Sample, -1), (kk.Sample, np.nan), (kk.Beam, 0), (kk.Beam, 10**6)],
)
def test_bad_settings_are_refused(search, argument):
    with pytest.raises(ValueError, match=f"Received: .*={argument}"):
        search(argument)

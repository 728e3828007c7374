import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import log_softmax

from kerakit.losses import SequenceLoss
from kerakit.metrics import Perplexity, TokenAccuracy

pytestmark = pytest.mark.brief


def logits_whose_losses_are(losses):
    """Two-token logits under which token 0 costs each of `losses`."""
    chances = np.exp(-np.array(losses, "float32"))
    return np.log(np.stack([chances, 1 - chances], axis=-1))


@pytest.mark.parametrize(
    ("weights", "expected"),
    [([1, 1, 0], 1.5), ([2, 1, 0], 4 / 3), ([0, 0, 0], 0), (None, 2)],
)
def test_values_worked_out_by_hand(weights, expected):
    logits = logits_whose_losses_are([[1, 2, 3]])
    loss = SequenceLoss()(np.zeros((1, 3), int), logits, weights and [weights])
    assert float(loss) == pytest.approx(expected, abs=1e-6)


def test_a_weight_for_each_row_counts_for_each_of_its_steps():
    logits = logits_whose_losses_are([[1, 2], [3, 5]])
    loss = SequenceLoss()([[0, 0], [0, -1]], logits, [1.0, 2.0])
    assert float(loss) == pytest.approx((1 + 2 + 2 * 3) / 4)


@given(st.integers(0, 2**32), st.integers(0, 20))
def test_it_matches_scipy_however_much_padding_there_is(seed, padding):
    rng = np.random.default_rng(seed)
    logits = rng.normal(0, 5, (2, 3 + padding, 4)).astype("float32")
    ids = np.pad(
        rng.integers(4, size=(2, 3)), ((0, 0), (0, padding)), constant_values=-1
    )
    picked = np.take_along_axis(
        log_softmax(logits[:, :3], axis=-1), ids[:, :3, None], -1
    )
    assert float(SequenceLoss()(ids, logits)) == pytest.approx(-picked.mean(), rel=1e-5)


@pytest.mark.parametrize(
    ("reduction", "expected"), [("per_token", 9 / 4), ("per_sequence", 4.5), ("sum", 9)]
)
def test_each_reduction_survives_serialization(reduction, expected):
    config = keras.losses.serialize(SequenceLoss(name="mine", reduction=reduction))
    loss = keras.losses.deserialize(config)
    logits = logits_whose_losses_are([[1, 2], [3, 5]])
    assert loss.name == "mine"
    assert float(loss([[0, 0], [0, -1]], logits, [1.0, 2.0])) == pytest.approx(expected)


def test_label_smoothing_equals_kerass_and_skips_tokens_that_are_ruled_out():
    logits = np.random.default_rng(0).normal(size=(1, 3, 4)).astype("float32")
    stock = keras.losses.CategoricalCrossentropy(from_logits=True, label_smoothing=0.2)
    expected = float(stock(np.eye(4)[[[0, 3, 1]]], logits))
    with_illegal = np.pad(logits, ((0, 0), (0, 0), (0, 1)), constant_values=-1e9)
    for each in (logits, with_illegal):
        found = SequenceLoss(label_smoothing=0.2)([[0, 3, 1]], each)
        assert float(found) == pytest.approx(expected)


def test_the_metrics_weigh_every_real_step_alike_across_batches():
    perplexity, accuracy = Perplexity(), TokenAccuracy()
    for ids, losses in (([[0, 0, -1]], [[0.5, 2, 9]]), ([[0]], [[3.5]])):
        for metric in (perplexity, accuracy):
            metric.update_state(np.array(ids), logits_whose_losses_are(losses))
    assert float(perplexity.result()) == pytest.approx(np.exp(2), rel=1e-5)
    assert float(accuracy.result()) == pytest.approx(1 / 3)


def test_an_id_that_has_no_logit_is_not_scored_as_perfect():
    loss, logits = SequenceLoss(), np.zeros((1, 2, 3), "float32")
    assert np.isnan(float(loss([[1, 7]], logits)))
    assert float(loss([[1, 7]], logits, [[1, 0]])) == pytest.approx(np.log(3))

import keras
import numpy as np
import pytest
from cases import to_numpy
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse.csgraph import dijkstra

from kerakit import layers

pytestmark = pytest.mark.brief
few = settings(max_examples=8 if keras.backend.backend() == "tensorflow" else 2)
SHAPE = (4, 5)


def random_grid(seed):
    rng = np.random.default_rng(seed)
    costs = np.where(rng.random(SHAPE) < 0.25, np.inf, rng.uniform(0.2, 5, SHAPE))
    goals = rng.random(SHAPE) < 0.1
    goals[0, 0] = True
    return costs, goals


def exact_values(costs, goals):
    places = np.argwhere(np.ones(SHAPE))
    adjacent = np.abs(places[:, None] - places).sum(axis=-1) == 1
    graph = np.where(adjacent, costs.ravel(), np.inf)
    return dijkstra(graph)[:, goals.ravel()].min(axis=1).reshape(SHAPE) + costs


@few
@given(st.integers(0, 2**32))
def test_values_equal_dijkstras(seed):
    costs, goals = random_grid(seed)
    values = to_numpy(layers.ValuePropagation()(costs[None], goals[None]))
    np.testing.assert_allclose(values[0], exact_values(costs, goals), rtol=1e-5)


@few
@given(st.integers(0, 2**32))
def test_the_gradient_equals_finite_differences(seed):
    costs, goals = random_grid(seed)
    weights = np.random.default_rng(seed).normal(size=SHAPE)

    def exact_total(costs):
        return (np.nan_to_num(exact_values(costs, goals), posinf=0) * weights).sum()

    def total(costs):
        values = layers.ValuePropagation()(costs[None], goals[None])[0]
        finite = keras.ops.where(values < np.inf, values, 0)
        return keras.ops.sum(keras.ops.multiply(finite, weights.astype("float32")))

    nudges = 1e-6 * np.eye(costs.size).reshape(-1, *SHAPE)
    expected = [(exact_total(costs + n) - exact_total(costs)) / 1e-6 for n in nudges]
    gradient = keras.ops.grad(total)(keras.ops.convert_to_tensor(costs, "float32"))
    np.testing.assert_allclose(to_numpy(gradient).ravel(), expected, atol=1e-4)


def test_no_decoder_can_favour_an_action_with_real_regret():
    rng = np.random.default_rng(0)
    regrets = np.tile(np.float32([0.05, 0, 3, np.inf]), (200, 1, 1))
    features = rng.normal(size=(200, 1, 3)).astype("float32")
    policy = layers.ValuePolicy()
    policy(regrets, features)
    kernel, bias = policy.preferences.get_weights()
    policy.preferences.set_weights([rng.normal(0, 100, kernel.shape), bias])
    chances = np.exp(to_numpy(policy(regrets, features)))
    assert (chances.argmax(axis=-1) == 1).all()
    assert not chances[..., 3].any()
    np.testing.assert_allclose(chances.sum(axis=-1), 1, atol=1e-5)

import keras
import numpy as np
import pytest
from cases import to_numpy

from kerakit.training.optimizers import DefaultMuon


@pytest.mark.brief
@pytest.mark.parametrize("shape", [(8, 20), (20, 8), (3, 8, 20)])
def test_muon_keeps_a_gradients_directions_and_evens_out_their_sizes(shape):
    rng = np.random.default_rng(0)
    left, _, right = np.linalg.svd(rng.normal(size=shape), full_matrices=False)
    gradient = np.float32(left * np.geomspace(1, 0.05, 8) @ right)
    kernel = keras.Variable(np.zeros(shape, "float32"), name="kernel")
    DefaultMuon(1.0).apply([keras.ops.convert_to_tensor(gradient)], [kernel])
    step = -to_numpy(kernel) / (0.2 * 20**0.5)
    sizes = left.swapaxes(-1, -2) @ step @ right.swapaxes(-1, -2)
    np.testing.assert_allclose(sizes * (1 - np.eye(8)), 0, atol=1e-3)
    np.testing.assert_allclose(np.diagonal(sizes, 0, -2, -1), 1, atol=0.35)

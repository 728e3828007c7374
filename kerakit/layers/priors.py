"""The priors of a variational layer, and a normal posterior's divergence from each."""

import math
import numbers
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from keras import ops

from kerakit.losses import normal_log_probs

# Gauss and Legendre's, for the range from 0 to 1.
_NODES, _NODE_WEIGHTS = (
    (np.polynomial.legendre.leggauss(48) + np.array([[1], [0]])) / 2
).astype("float32")


class Prior(ABC):
    """A mixture of normals with mean 0, over each weight alone."""

    @abstractmethod
    def components(self, mean: Any, stddev: Any) -> list[tuple[float, Any]]:
        """Returns each one's share and standard deviation, given the posterior."""

    def divergence(self, mean: Any, stddev: Any) -> Any:
        """Returns the KL divergence of the posterior from it, summed over weights."""
        ((_, scale),) = self.components(mean, stddev)
        spread = (ops.square(mean) + ops.square(stddev)) / (2 * scale**2)
        return ops.sum(ops.log(scale / stddev) + spread - 0.5)

    def log_prob(self, values: Any, mean: Any, stddev: Any) -> Any:
        """Returns the log density of each value."""
        terms = [
            math.log(share) + normal_log_probs(values, 0.0, scale)
            for share, scale in self.components(mean, stddev)
        ]
        return ops.logsumexp(ops.stack(terms), axis=0)

    def sample(self, mean: Any, stddev: Any, rng: np.random.Generator) -> np.ndarray:
        """Returns one draw of the weights."""
        shares, scales = zip(*self.components(mean, stddev), strict=True)
        shape = tuple(mean.shape)
        picks = rng.choice(len(shares), shape, p=shares)
        scale = np.choose(picks, [ops.convert_to_numpy(scale) for scale in scales])
        return (scale * rng.normal(size=shape)).astype(np.float32)


class FixedPrior(Prior):
    def __init__(self, scale: float) -> None:
        self.scale = scale

    def components(self, mean: Any, stddev: Any) -> list[tuple[float, Any]]:
        return [(1.0, ops.convert_to_tensor(self.scale, "float32"))]


class LearnedPrior(Prior):
    """One scale for each input's weights, always at the value that the ELBO prefers."""

    def components(self, mean: Any, stddev: Any) -> list[tuple[float, Any]]:
        squares = ops.square(mean) + ops.square(stddev)
        return [(1.0, ops.sqrt(ops.mean(squares, axis=-1, keepdims=True)))]

    def divergence(self, mean: Any, stddev: Any) -> Any:
        # At that scale, the divergence's other terms cancel.
        ((_, scale),) = self.components(mean, stddev)
        return ops.sum(ops.log(scale)) * mean.shape[-1] - ops.sum(ops.log(stddev))


class MixturePrior(Prior):
    """Its divergence has no closed form, so it is found by quadrature."""

    def __init__(self, pairs: np.ndarray) -> None:
        self.shares, self.scales = pairs[:, 0] / pairs[:, 0].sum(), pairs[:, 1]

    def components(self, mean: Any, stddev: Any) -> list[tuple[float, Any]]:
        scales = (ops.convert_to_tensor(float(s), "float32") for s in self.scales)
        return list(zip(self.shares.tolist(), scales, strict=True))

    def divergence(self, mean: Any, stddev: Any) -> Any:
        # The widest component's part has a closed form. What the others add matters
        # only near 0, so the nodes are spent where that overlaps the posterior.
        (widest, share), *rest = sorted(
            zip(self.scales.tolist(), self.shares.tolist(), strict=True), reverse=True
        )
        narrowing = 1 / rest[0][0] ** 2 - 1 / widest**2 if rest else 0
        reach = 8 / math.sqrt(max(narrowing, 1e-12))
        low, high = (ops.clip(mean + k * stddev, -reach, reach) for k in (-6, 6))
        low, width = (ops.stop_gradient(t)[..., None] for t in (low, high - low))
        values = low + ops.multiply(width, _NODES)
        added = self.log_prob(values, mean, stddev) - math.log(share)
        added = added - normal_log_probs(values, 0.0, widest)
        densities = ops.exp(
            normal_log_probs(values, mean[..., None], stddev[..., None])
        )
        weights = ops.multiply(densities * width, _NODE_WEIGHTS)
        wide = FixedPrior(widest).divergence(mean, stddev)
        return wide - math.log(share) * math.prod(mean.shape) - ops.sum(added * weights)


def get_prior(prior: Any) -> Prior:
    """Returns the `Prior` that a user's `prior` argument describes."""
    if isinstance(prior, str):
        if prior == "learned":
            return LearnedPrior()
    elif isinstance(prior, numbers.Real):
        if 0 < float(prior) < math.inf:
            return FixedPrior(float(prior))
    elif isinstance(prior, list | tuple):
        are_pairs = all(np.shape(pair) == (2,) for pair in prior)
        pairs = np.array(prior if are_pairs else [], float)
        if pairs.size and (np.isfinite(pairs) & (pairs > 0)).all():
            return MixturePrior(pairs)
    raise ValueError(
        '`prior` must be a positive standard deviation, "learned", or a list of '
        f"positive (share, standard deviation) pairs. Received: prior={prior!r}"
    )

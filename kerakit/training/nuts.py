"""Runs TensorFlow Probability's No-U-Turn sampler over a network's weights."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import keras
import numpy as np

from kerakit.arguments import check_integer


class Settings(NamedTuple):
    """The arguments of `sample_posterior`."""

    draws: int
    chains: int
    burn_in: int
    max_tree_depth: int

    def checked(self) -> Self:
        """Returns these, unless they or the backend would not do."""
        if (backend := keras.config.backend()) != "tensorflow":
            raise ValueError(
                "`sample_posterior` needs the TensorFlow backend; save the model, and "
                f"load it with KERAS_BACKEND=tensorflow. Received: backend {backend!r}"
            )
        for name, value, least in zip(self._fields, self, (4, 2, 20, 1), strict=True):
            check_integer(name, value, least)
        return self


class Run(NamedTuple):
    """The kept draws of all the chains, and how far to trust them."""

    weights: list[np.ndarray]
    r_hat: float
    effective_sample_size: float
    divergences: int


def run(
    log_density: Callable[[list[Any]], Any],
    normals: list[tuple[Any, Any]],
    watched: Callable[[list[Any]], Any],
    settings: Settings,
    seed: int,
) -> Run:
    """Samples from a density, starting from draws of a normal approximation to it.

    Args:
        log_density: Takes weights whose first axis is the chain, and gives (chains,).
        normals: The approximation's mean and standard deviation for each array of
            weights, with a first axis of 1.
        watched: Takes weights, and gives what must converge, (rows, chains, values).
        settings: How long to run.
        seed: Fixes the run.
    """
    import tensorflow as tf
    import tensorflow_probability as tfp

    sizes = [math.prod(mean.shape) for mean, _ in normals]

    def weights_at(position: Any) -> list[Any]:
        """A position is measured in the approximation's standard deviations."""
        parts = zip(normals, tf.split(position, sizes, axis=1), strict=True)
        return [
            mean + stddev * tf.reshape(part, [-1, *mean.shape[1:]])
            for (mean, stddev), part in parts
        ]

    @tf.function(autograph=False, jit_compile=True)
    def sample(start: Any, scale: Any, tuning: Any, key: Any) -> Any:
        sampler = tfp.mcmc.NoUTurnSampler(
            lambda position: log_density(weights_at(position * scale)),
            step_size=0.1,
            max_tree_depth=settings.max_tree_depth,
        )
        kernel = tfp.mcmc.DualAveragingStepSizeAdaptation(
            sampler, tuning, target_accept_prob=0.9
        )
        positions, diverged = tfp.mcmc.sample_chain(
            half + settings.draws,
            start / scale,
            kernel=kernel,
            trace_fn=lambda _, results: results.inner_results.has_divergence,
            seed=key,
        )
        return positions * scale, diverged

    rng = np.random.default_rng(seed)
    keys = rng.integers(2**31, size=(2, 2), dtype=np.int32)
    half = settings.burn_in // 2
    start = rng.standard_normal((settings.chains, sum(sizes)), "float32")
    # The approximation is too narrow along some weights, so a first pass measures them.
    early, _ = sample(start, np.ones(sum(sizes), "float32"), np.int32(half), keys[0])
    scale = np.maximum(early.numpy()[half // 2 :].std(axis=0).mean(axis=0), 0.1)
    positions, diverged = (
        part[half:]
        for part in sample(early[-1].numpy(), scale, np.int32(half), keys[1])
    )

    values = tf.stack(
        [tf.transpose(watched(weights_at(p)), (1, 0, 2)) for p in positions]
    )
    r_hat = tfp.mcmc.potential_scale_reduction(values, split_chains=True)
    effective = tfp.mcmc.effective_sample_size(
        values, filter_beyond_positive_pairs=True, cross_chain_dims=1
    )
    weights = weights_at(tf.reshape(positions, [-1, sum(sizes)]))
    return Run(
        [each.numpy() for each in weights],
        # TensorFlow Probability gives the ratio of variances, and not its root.
        float(np.sqrt(np.max(r_hat))),
        float(np.min(effective)),
        int(np.sum(diverged)),
    )

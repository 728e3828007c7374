"""A Bayesian model's exact posterior, as draws from a Markov chain."""

from typing import Any

import numpy as np

from kerakit.arguments import check_integer, resolve_seed
from kerakit.predictive import Predictive
from kerakit.training.nuts import Run


class Posterior:
    """What `sample_posterior` returns.

    Attributes:
        r_hat: The worst split R-hat among the network's outputs at up to 100 training
            rows. Above about 1.05, the chains disagree: run them for longer.
        effective_sample_size: The least among those outputs, for all the chains.
        divergences: The number of kept steps whose integration failed.
        weights: Each layer's kernels and biases, with an axis for the draws first.
    """

    def __init__(self, model: Any, run: Run) -> None:
        self._model = model
        self.weights, self.r_hat, self.effective_sample_size, self.divergences = run

    def __repr__(self) -> str:
        return (
            f"Posterior({len(self.weights[0])} draws, r_hat={self.r_hat:.3f}, "
            f"effective_sample_size={self.effective_sample_size:.0f}, "
            f"divergences={self.divergences})"
        )

    def predict_distribution(self, x: Any, batch_size: int | None = None) -> Predictive:
        """For a regressor, returns the mixture over all the draws."""
        self._require("predict_distribution", instead="predict_proba")
        return self._model._as_predictive(self._outputs(x, slice(None), batch_size))

    def predict_proba(self, x: Any, batch_size: int | None = None) -> np.ndarray:
        """For a classifier, returns the mean probabilities over all the draws."""
        self._require("predict_proba", instead="predict_distribution")
        return self._model._as_functions(
            self._outputs(x, slice(None), batch_size)
        ).mean(0)

    def sample_functions(
        self,
        x: Any,
        count: int = 10,
        prior: bool = False,
        seed: int | None = None,
        batch_size: int | None = None,
    ) -> np.ndarray:
        """As the model's `sample_functions`, from among the chains' draws."""
        if prior:
            return self._model.sample_functions(x, count, prior, seed, batch_size)
        order = np.random.default_rng(resolve_seed(seed)).permutation(
            len(self.weights[0])
        )
        chosen = np.resize(order, check_integer("count", count))
        return self._model._as_functions(self._outputs(x, chosen, batch_size))

    def _outputs(self, x: Any, chosen: Any, batch_size: int | None) -> np.ndarray:
        draw: Any = [weights[chosen] for weights in self.weights], []
        return self._model._draws_at(x, draw, batch_size)

    def _require(self, method: str, instead: str) -> None:
        if not hasattr(self._model, method):
            raise TypeError(
                f"The posterior of a {type(self._model).__name__} has `{instead}`. "
                f"Received: a call of `{method}`"
            )

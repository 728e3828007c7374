"""A classifier that says how sure it is, and why."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import keras
import numpy as np
import pandas as pd
from keras import ops
from scipy import special

from kerakit.data.codec import Inputs
from kerakit.data.rows import Rows
from kerakit.data.table_codec import NumberedClassificationCodec
from kerakit.losses import token_log_probs
from kerakit.models.bayesian_model import BayesianModel
from kerakit.models.classifier import Classifier
from kerakit.training.budget import Budget

# In nats, between a member's losses on rows that it has and has not been trained on.
_ALLOWED_GAP = 0.15


@keras.saving.register_keras_serializable(package="kerakit")
class BayesianClassifier(BayesianModel, Classifier):
    """Predicts labels with variational networks, and splits its doubt by cause.

    `x` is a list, an array or a DataFrame. `y` holds labels of two or more classes:
    text, numbers, booleans or one-hot rows. The default loss is `nll + kl`, and both
    parts are logged.

    `model(x)` takes `model.encode(x)` and returns each drawn function's logits,
    (rows, draws, classes).

    Args:
        hidden_units: The size of each hidden layer; by default (50, 50).
        activation: Their activation.
        seed: Makes training repeatable.
        members: The number of networks, which are trained as one product.
        temperature: Multiplies the KL divergence; 1 gives the exact ELBO. `"auto"`
            sets it from rows that are hidden from one member each.
        prior: As for `DenseVariational`.
        samples: The Monte Carlo samples in each update, for each member.
        warm_up: The share of the first `fit` over which the KL is brought in.
        unexplored: Multiplies the doubt that is added away from the training rows:
            by default 1, or 0 if you give `hidden_units`.
        scaling: Whether to scale numeric columns.
        num_examples: The number of training rows, where `fit` cannot count them.

    Example:

    >>> x = np.random.default_rng(0).normal(size=200)
    >>> model = BayesianClassifier(seed=0)
    >>> history = model.fit(x, np.where(x > 0, "up", "down"), epochs=100, verbose=0)
    >>> model.predict([1.0]).tolist(), model.uncertainty([1.0]).columns.tolist()
    (['up'], ['total', 'aleatoric', 'epistemic'])
    """

    codec_class = NumberedClassificationCodec
    _coldest = 0.1

    def __init__(
        self,
        hidden_units: Sequence[int] | None = None,
        activation: Any = "gelu",
        seed: int | None = None,
        *,
        members: int = 8,
        temperature: float | str = "auto",
        prior: Any = 0.3,
        samples: int = 1,
        warm_up: float = 0.4,
        unexplored: float | None = None,
        scaling: bool = True,
        num_examples: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            hidden_units,
            activation,
            seed,
            members=members,
            temperature=temperature,
            prior=prior,
            samples=samples,
            warm_up=warm_up,
            unexplored=unexplored,
            scaling=scaling,
            num_examples=num_examples,
            **kwargs,
        )

    def uncertainty(self, x: Any, batch_size: int | None = None) -> pd.DataFrame:
        """Splits the entropy of each row's prediction, in nats.

        Returns:
            `total`, and its two parts. `aleatoric` is the data's: the drawn functions'
            mean entropy. `epistemic` is the model's: how much they disagree.
        """
        results = self._map_table(
            "entropies", self._entropies, x, batch_size=batch_size
        )
        total, aleatoric = results.astype(float).reshape(-1, 2).T
        return pd.DataFrame(
            {"total": total, "aleatoric": aleatoric, "epistemic": total - aleatoric},
            x.index if isinstance(x, pd.DataFrame | pd.Series) else None,
        )

    def _entropies(self, x: Inputs) -> Any:
        """Returns each row's total entropy, and the data's part of it."""
        outputs = self(x)
        total = _entropy(self._point(outputs))
        aleatoric = ops.mean(_entropy(outputs), axis=1)
        # Only rounding can make the part more than the whole.
        return ops.stack([total, ops.minimum(aleatoric, total)], axis=1)

    def _serve(self, x: Inputs) -> dict[str, Any]:
        total, aleatoric = ops.unstack(self._entropies(x), 2, axis=1)
        parts = {"aleatoric": aleatoric, "epistemic": total - aleatoric}
        return super()._serve(x) | parts

    def _budget(self, rows: Rows | None) -> Budget:
        return replace(super()._budget(rows), updates=1500, max_passes=500)

    def _as_functions(self, outputs: np.ndarray) -> np.ndarray:
        return special.softmax(outputs.transpose(1, 0, 2).astype(float), axis=-1)

    def _values_per_draw(self) -> int:
        return len(self.codec.targets)

    def _point(self, outputs: Any) -> Any:
        return ops.logsumexp(ops.log_softmax(outputs), axis=1) - math.log(
            outputs.shape[1]
        )

    def _watched(self, outputs: Any) -> Any:
        return ops.log_softmax(outputs)

    def _log_probs(self, y: Any, outputs: Any) -> Any:
        return token_log_probs(y[:, None], outputs)

    def _overconfidence(self, y: Any, outputs: Any, hidden: Any) -> Any:
        losses = ops.minimum(-self._log_probs(y, outputs), 5.0)
        familiar = ops.sum(losses * (1 - hidden)) / ops.sum(1 - hidden)
        return losses - familiar - _ALLOWED_GAP


def _entropy(logits: Any) -> Any:
    log_probs = ops.log_softmax(logits)
    return -ops.sum(ops.exp(log_probs) * log_probs, axis=-1)

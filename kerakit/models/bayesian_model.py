"""What the two Bayesian models share: the ELBO, and draws of whole functions."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import keras
import numpy as np
from keras import ops

from kerakit.arguments import check_integer, check_number, resolve_seed
from kerakit.callbacks.kl_warm_up import KLWarmUp
from kerakit.data.codec import Codec, Inputs
from kerakit.data.rows import Rows
from kerakit.layers.bayesian_network import BayesianNetwork
from kerakit.layers.priors import get_prior
from kerakit.layers.thermostat import Thermostat
from kerakit.layers.unexplored import FEATURES, Unexplored
from kerakit.metrics import UnsavedMean
from kerakit.models.base import Plan
from kerakit.models.codec_model import require_targets
from kerakit.models.posterior import Posterior
from kerakit.models.table_model import TableModel
from kerakit.tensors import gradient_only
from kerakit.training import nuts

# In standard deviations of the targets, or in logits.
_UNEXPLORED_STDDEV = 3.0

#: The weights of some whole functions: the network's, and then `Unexplored`'s.
Draw = tuple[list[Any], list[Any]]


class BayesianModel(TableModel):
    """An ensemble of variational networks. `model(x)` has an axis for its draws."""

    _coldest: ClassVar[float]

    def __init__(
        self,
        hidden_units: Sequence[int] | None,
        activation: Any,
        seed: int | None,
        *,
        members: int,
        temperature: float | str,
        prior: Any,
        samples: int,
        warm_up: float,
        unexplored: float | None,
        scaling: bool,
        num_examples: int | None,
        **kwargs: Any,
    ) -> None:
        adaptive = hidden_units is None
        units = (50, 50) if hidden_units is None else hidden_units
        kwargs["dtype"] = "float32"  # Half precision would round the doubt away.
        super().__init__(units, activation, seed, **kwargs)
        get_prior(prior)
        self.members = check_integer("members", members)
        if temperature != "auto":
            temperature = check_number("temperature", temperature)
        self.temperature = temperature
        self.prior = np.array(prior).tolist()
        self.samples = check_integer("samples", samples)
        self.warm_up = check_number("warm_up", warm_up, below=1)
        unexplored = float(adaptive) if unexplored is None else unexplored
        self.unexplored = check_number("unexplored", unexplored)
        if not isinstance(scaling, bool):
            raise TypeError(
                f"`scaling` must be a boolean. Received: scaling={scaling!r}"
            )
        self.scaling = scaling
        if num_examples is not None:
            num_examples = check_integer("num_examples", num_examples)
        self.num_examples = num_examples
        self.nll_tracker = UnsavedMean(name="nll")
        self.kl_tracker = UnsavedMean(name="kl")

    def compute_output_shape(self, input_shape: Any) -> Any:
        return input_shape["features"][0], self.network.draws, self._values_per_draw()

    def compute_loss(
        self,
        x: Any = None,
        y: Any = None,
        y_pred: Any = None,
        sample_weight: Any = None,
        training: bool = True,
    ) -> Any:
        log_probs = self._log_probs(y, y_pred)  # (rows, draws)
        weights = ops.cast(1 if sample_weight is None else sample_weight, "float32")
        if training:
            shares = self._shares(x, y, y_pred, weights)
            nll = -ops.mean(log_probs * shares)
        else:  # That of the mixture, which is what users get.
            mixed = ops.logsumexp(log_probs, axis=1) - math.log(log_probs.shape[1])
            nll = -ops.mean(mixed * weights)
        kl = self.network.weighted_divergence(training) * self._temperature()
        kl = kl * self.row_share
        self.nll_tracker.update_state(nll, ops.shape(y)[0])
        self.kl_tracker.update_state(kl * ops.mean(weights), ops.shape(y)[0])

        if self._has_default_loss:
            if self._runner.backend.is_distributed():  # Keras wants its loss built.
                super().compute_loss(x, y, self._point(y_pred), sample_weight, False)
            return nll + kl * ops.mean(weights)
        if not training:
            return super().compute_loss(x, y, self._point(y_pred), sample_weight, False)
        # Each draw is a row of its own, or the members would learn to lean on others.
        rest = kl + self._nll_of_noise(y, y_pred, shares)
        y, y_pred = ops.repeat(y, log_probs.shape[1], axis=0), self._as_rows(y_pred)
        sample_weight = ops.reshape(shares, (-1,))
        loss = super().compute_loss(x, y, y_pred, sample_weight, True)
        rate = self._loss_per_row_loss(x, y, y_pred, sample_weight)
        rate = ops.stop_gradient(rate * self._row_loss_per_nat(y, y_pred))
        return loss + gradient_only(rest * rate)

    def compute_metrics(
        self, x: Any, y: Any, y_pred: Any, sample_weight: Any = None
    ) -> Any:
        return super().compute_metrics(x, y, self._point(y_pred), sample_weight)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "members": self.members,
            "temperature": self.temperature,
            "prior": self.prior,
            "samples": self.samples,
            "warm_up": self.warm_up,
            "unexplored": self.unexplored,
            "scaling": self.scaling,
            "num_examples": self.num_examples,
        }

    def sample_functions(
        self,
        x: Any,
        count: int = 10,
        prior: bool = False,
        seed: int | None = None,
        batch_size: int | None = None,
    ) -> np.ndarray:
        """Returns `count` whole functions at `x`, without noise: (count, rows, ...).

        A regressor's are shaped like `y`, and a classifier's are probabilities.

        Args:
            x: The inputs.
            count: The number of functions.
            prior: Whether to draw from the prior, which needs only `adapt`.
            seed: Gives the same functions again, whatever `x` and the backend are.
            batch_size: The most rows in one call; it has no effect on the result.
        """
        self._check_adapted()
        rng = np.random.default_rng(resolve_seed(seed))
        weights = self.network.new_draw(check_integer("count", count), prior, rng)
        extra = []
        if self.unexplored:
            shape = count, FEATURES, self._output_units()
            noise = rng.standard_normal(shape, "float32")
            extra = [noise if prior else self.beyond.root.numpy() @ noise]
        draw = keras.tree.map_structure(ops.convert_to_numpy, (weights, extra))
        return self._as_functions(self._draws_at(x, draw, batch_size))

    def sample_posterior(
        self,
        x: Any,
        y: Any,
        draws: int = 250,
        chains: int = 4,
        burn_in: int = 250,
        max_tree_depth: int = 8,
        seed: int | None = None,
    ) -> Posterior:
        """Runs TensorFlow Probability's NUTS, to check the variational approximation.

        Its target is the exact posterior of one member's network, untempered, and
        it starts from that member. A learned prior, a learned constant noise and the
        waves stay as they are. It needs the TensorFlow backend.

        Args:
            x: The training inputs.
            y: Their targets.
            draws: The draws to keep from each chain.
            chains: The number of chains.
            burn_in: The earlier steps, in which the sampler is tuned.
            max_tree_depth: A step takes up to `2 ** max_tree_depth` gradients.
            seed: Makes it repeatable.

        Returns:
            The chains' draws and diagnostics, with the model's `sample_functions` and
            its predictions under them.
        """
        self._check_adapted()
        settings = nuts.Settings(draws, chains, burn_in, max_tree_depth).checked()
        inputs, targets = self.encode(x, require_targets(y))
        features = self.one_hot(inputs["features"])
        normals = [(mean[:1], stddev[:1]) for mean, stddev in self.network.normals()]
        prior = self.network.stack[0].prior

        def values(weights: list[Any], rows: slice = slice(None)) -> Any:
            return self._apply(features[rows], (weights, []))

        def log_density(weights: list[Any]) -> Any:
            log_priors = (
                ops.sum(prior.log_prob(each, *normal), axis=(1, 2))
                for each, normal in zip(weights, normals, strict=True)
            )
            return sum(log_priors) + ops.sum(
                self._log_probs(targets, values(weights)), 0
            )

        # A network's weights can trade places, so its outputs show convergence better.
        watched = slice(None, None, len(targets) // 100 + 1)
        run = nuts.run(
            log_density,
            normals,
            lambda weights: self._watched(values(weights, watched)),
            settings,
            resolve_seed(seed),
        )
        return Posterior(self._copy(), run)

    def current_temperature(self) -> float:
        """Returns the factor on the KL divergence, which `"auto"` sets in training."""
        self._check_adapted()
        return float(ops.convert_to_numpy(self._temperature()))

    def _temperature(self) -> Any:
        if self.thermostat is not None:
            return ops.exp(self.thermostat.log_temperature)
        return 1.0 if self.temperature == "auto" else self.temperature

    def _shares(self, x: Inputs, y: Any, outputs: Any, weights: Any) -> Any:
        """Returns each row's weight for each draw in training, and tends the heat."""
        weights = ops.reshape(weights, (-1, 1)) * ops.ones_like(outputs[..., 0])
        if self.thermostat is None:
            return weights
        hidden = self.thermostat.hidden(x["rows"], outputs.shape[1])
        self.thermostat.adjust(
            self._overconfidence(y, outputs, hidden), weights * hidden
        )
        return weights * (1 - hidden) * (self.members / (self.members - 1))

    def _overconfidence(self, y: Any, outputs: Any, hidden: Any) -> Any:
        """Returns (rows, draws), above 0 on the `hidden` if members are too sure."""
        raise NotImplementedError

    def _values_per_draw(self) -> int:
        raise NotImplementedError

    def _network_units(self) -> int:
        """The network's outputs. The first `_output_units` are the function's."""
        return self._output_units()

    def _log_probs(self, y: Any, outputs: Any) -> Any:
        """Returns each row's log-likelihood under each draw, (rows, draws)."""
        raise NotImplementedError

    def _as_functions(self, outputs: np.ndarray) -> np.ndarray:
        """Turns (rows, draws, values) into what `sample_functions` returns."""
        raise NotImplementedError

    def _watched(self, outputs: Any) -> Any:
        """Returns the part of (rows, draws, values) that must converge under NUTS."""
        raise NotImplementedError

    def _as_rows(self, outputs: Any) -> Any:
        """Returns each draw's prediction as a row of its own."""
        width = len(self.codec.targets)
        return ops.reshape(outputs[..., :width], (-1, width))

    def _nll_of_noise(self, y: Any, outputs: Any, weights: Any) -> Any:
        """Returns a loss for what a user's own loss would leave untrained."""
        return 0.0

    def _row_loss_per_nat(self, y: Any, outputs: Any) -> Any:
        return 1.0

    def _build_network(self, width: int) -> None:
        self.network = BayesianNetwork(
            self._network_units(),
            self.hidden_units,
            self.activation,
            self.members,
            self.prior,
            name="network",
        )
        self.network.build((None, width))
        self.row_share = self.add_weight(
            (), "ones", "float32", trainable=False, autocast=False, name="row_share"
        )
        self.thermostat = None
        if self.temperature == "auto" and self.members > 1:
            self.thermostat = Thermostat(self.members, self._coldest, name="thermostat")
        if self.unexplored:
            self.beyond = Unexplored(
                self.unexplored * _UNEXPLORED_STDDEV, name="unexplored"
            )
            self.beyond.build((None, len(self.one_hot.sources)))
            self.beyond_noise = self.add_weight(
                (self.network.draws // 2, FEATURES, self._output_units()),
                keras.initializers.RandomNormal(stddev=1.0),
                "float32",
                trainable=False,
                autocast=False,
                name="unexplored_noise",
            )

    def _outputs(self, slots: Any, training: bool) -> Any:
        features = self.one_hot(slots)
        if training:
            inputs = self._network_inputs(features, features)
            return self._by_row(self.network(inputs, samples=self.samples))
        extra = []
        if self.unexplored:
            half = ops.matmul(self.beyond.root[None], self.beyond_noise)
            extra = [ops.concatenate([half, -half])]
        return self._apply(features, (self.network.usual_draw(), extra))

    def _apply(self, features: Any, draw: Draw) -> Any:
        weights, extra = draw
        outputs = self.network.apply(self._network_inputs(features, features), weights)
        if extra:
            shift = ops.matmul(self.beyond(features)[None], extra[0])
            rest = outputs.shape[-1] - shift.shape[-1]
            outputs = outputs + ops.pad(shift, [(0, 0), (0, 0), (0, rest)])
        return self._by_row(outputs)

    def _by_row(self, outputs: Any) -> Any:
        return self._finish(ops.transpose(outputs, (1, 0, 2)))

    def _draws_at(
        self, x: Any, draw: Draw | None, batch_size: int | None
    ) -> np.ndarray:
        """Returns (rows, draws, values) for a draw in NumPy, or for the usual one."""

        def apply(inputs: Inputs, draw: Draw) -> Any:
            return self._apply(self.one_hot(inputs["features"]), draw)

        count = self.network.draws if draw is None else len(draw[0][0])
        function, extra = (self, ()) if draw is None else (apply, (draw,))
        outputs = self._map_table(
            "draws", function, x, *extra, copies=count, batch_size=batch_size
        )
        return outputs.reshape(-1, count, self._values_per_draw())

    def _copies(self) -> int:
        return self.network.draws

    def _codec_for(self, rows: Rows) -> Codec:
        codec: Any = super()._codec_for(rows)
        return codec if self.scaling or self.codec else codec.unscaled()

    def _initialize(self, rows: Rows) -> None:
        super()._initialize(rows)
        if self.unexplored:
            self.beyond.suit(self._sample_features(rows)[0].var(axis=0))
        self._prepare(Plan(row_count=rows.effective_count()))

    def _prepare(self, plan: Plan) -> list[keras.callbacks.Callback]:
        if count := self.num_examples or plan.row_count:
            self.row_share.assign(1 / count)
        if self.unexplored and plan.rows is not None:
            self.beyond.pin(self._sample_features(plan.rows)[0])
        epochs = round(self.warm_up * plan.epochs)
        has_own = any(isinstance(each, KLWarmUp) for each in plan.callbacks)
        for layer in self.network.stack:  # An interrupted warm-up leaves it low.
            layer.kl_factor.assign(1.0)
        return [KLWarmUp(epochs)] if epochs and plan.is_first and not has_own else []

"""The strategies that choose each step's tokens."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
from keras import ops

from kerakit.arguments import check_integer, check_number, resolve_seed
from kerakit.tensors import take_per_row


class Options(NamedTuple):
    """What a search chooses from at one step."""

    index: Any  #: The step, from 0.
    scores: Any  #: (rows, width): each hypothesis's log-probability so far.
    log_probs: Any  #: (rows, width, tokens): -inf where a token is not allowed.
    lengths: Any  #: (rows, width): the number of tokens scored, this step's too.


class Search(ABC):
    """A way to choose tokens.

    Numbers reach the compiled loop as `inputs`, so that changing a temperature or
    a seed compiles nothing.
    """

    #: The number of hypotheses kept for each row.
    width = 1

    @property
    def compilation_key(self) -> Hashable:
        """Equal for searches that can share a compiled loop."""
        return type(self), self.width

    def inputs(self, row_numbers: np.ndarray, steps: int) -> dict[str, np.ndarray]:
        """Returns the arrays that `select` needs, for these rows of the input."""
        return {}

    @abstractmethod
    def select(self, options: Options, inputs: dict[str, Any]) -> Any:
        """Returns (rows, width) choices, each `hypothesis * tokens + token`."""

    def rank(self, scores: Any, lengths: Any) -> Any:
        """Returns the figure by which results are sorted; higher is better."""
        return scores

    def __repr__(self) -> str:
        arguments = ", ".join(f"{name}={value}" for name, value in vars(self).items())
        return f"{type(self).__name__}({arguments})"


class Greedy(Search):
    """Takes the likeliest token at each step."""

    def select(self, options: Options, inputs: dict[str, Any]) -> Any:
        return ops.argmax(options.log_probs, axis=-1)


class Beam(Search):
    """Keeps the `width` likeliest hypotheses at each step.

    A hypothesis that has ended keeps its score, and its place until better ones
    push it out.

    Args:
        width: The number of hypotheses for each row, at most 1,024.
        length_penalty: Hypotheses are ranked by `log_prob / length **
            length_penalty`, where the length counts the end token. At 0 the
            likeliest wins; higher values favour longer ones.
    """

    MAX_WIDTH = 1024

    def __init__(self, width: int = 5, length_penalty: float = 0.0) -> None:
        self.width = check_integer("width", width)
        self.length_penalty = check_number("length_penalty", length_penalty)
        if width > self.MAX_WIDTH:
            raise ValueError(
                f"`width` must be at most {self.MAX_WIDTH}. Received: width={width}"
            )

    def inputs(self, row_numbers: np.ndarray, steps: int) -> dict[str, np.ndarray]:
        return {"length_penalty": np.array(self.length_penalty, np.float32)}

    def select(self, options: Options, inputs: dict[str, Any]) -> Any:
        if self.width == 1:  # Adding a large score would round near ties together.
            return Greedy().select(options, inputs)
        penalties = ops.power(
            ops.cast(options.lengths, "float32"), inputs["length_penalty"]
        )
        ranks = (options.scores[..., None] + options.log_probs) / penalties[..., None]
        choices = ops.reshape(ranks, (-1, self.width * ranks.shape[-1]))
        return ops.top_k(choices, self.width)[1]

    def rank(self, scores: Any, lengths: Any) -> Any:
        return scores / lengths**self.length_penalty


class Sample(Search):
    """Draws each token from the model's distribution.

    Each row of the input has its own noise, from NumPy, so equal rows draw apart
    and a seed gives the same draws on every backend and at every batch size.

    Args:
        temperature: Divides the log-probabilities. 0 is greedy, and high values
            approach a uniform choice among the allowed tokens.
        seed: Fixes the draws. Without one, each new `Sample` picks its own.
        top_k: Draws only from this many of the likeliest tokens.
        top_p: Draws only from the fewest likeliest tokens that have this share of
            the probability, after `temperature` and `top_k`.
    """

    def __init__(
        self,
        temperature: float = 1.0,
        seed: int | None = None,
        top_k: int | None = None,
        top_p: float = 1.0,
    ) -> None:
        self.temperature = check_number("temperature", temperature)
        self.seed = resolve_seed(seed)
        self.top_k = None if top_k is None else check_integer("top_k", top_k)
        self.top_p = check_number("top_p", top_p)
        if not 0 < top_p <= 1:
            raise ValueError(
                f"`top_p` must be above 0 and at most 1. Received: top_p={top_p}"
            )

    @property
    def compilation_key(self) -> Hashable:
        return super().compilation_key, self.top_k, self.top_p < 1

    def inputs(self, row_numbers: np.ndarray, steps: int) -> dict[str, np.ndarray]:
        noise = [
            np.random.default_rng([self.seed, row]).random(steps, np.float32)
            for row in row_numbers.tolist()
        ]
        # Outside these bounds float32 would give 0 / 0 or inf / inf.
        temperature = np.clip(self.temperature, 1e-30, 1e30)
        return {
            "noise": np.stack(noise),
            "temperature": np.array(temperature, np.float32),
            "top_p": np.array(max(self.top_p, 1e-30), np.float32),
        }

    def select(self, options: Options, inputs: dict[str, Any]) -> Any:
        log_probs, size = options.log_probs, options.log_probs.shape[-1]
        if self.top_k is None and self.top_p == 1:
            return self._draw(log_probs, options.index, inputs)
        best, tokens = ops.top_k(log_probs, min(self.top_k or size, size))
        return take_per_row(tokens[:, 0], self._draw(best, options.index, inputs))

    def _draw(self, log_probs: Any, index: Any, inputs: dict[str, Any]) -> Any:
        gaps = log_probs - ops.max(log_probs, axis=-1, keepdims=True)
        weights = ops.exp(gaps / inputs["temperature"])
        totals = ops.cumsum(weights, axis=-1)
        if self.top_p < 1:
            is_needed = totals - weights < inputs["top_p"] * totals[..., -1:]
            weights = ops.where(is_needed, weights, 0.0)
            totals = ops.cumsum(weights, axis=-1)
        # Without noise the first of any equally likely tokens wins, as in Greedy.
        noise = ops.where(inputs["temperature"] > 1e-30, inputs["noise"][:, index], 0.0)
        threshold = noise[:, None, None] * totals[..., -1:]
        chosen = ops.logical_and(totals >= threshold, weights > 0)
        return ops.cast(ops.argmax(ops.cast(chosen, "int32"), axis=-1), "int32")

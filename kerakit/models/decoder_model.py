"""The base of the models that write their output one token at a time."""

from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

from kerakit.arguments import check_integer
from kerakit.data.codec import Inputs, Shape, round_up
from kerakit.data.rows import object_array
from kerakit.decoding import Greedy, Hypothesis, Search, collect_hypotheses, search_loop
from kerakit.decoding.loop import Found, Step
from kerakit.losses import SequenceLoss, token_log_probs
from kerakit.models.base import BaseModel
from kerakit.models.codec_model import require_targets
from kerakit.training.chunks import Chunk
from kerakit.training.objectives import expects_probabilities

_MAX_LENGTH = 4_000_000
_MAX_TOKENS_PER_CALL = 2**26


class Decoding(NamedTuple):
    """A model's inference mode, for one batch."""

    step: Step
    state: Any
    #: Given the last state, says which ended hypotheses count as finished.
    accepts: Callable[[Any], Any]


class DecoderModel(BaseModel):
    """Adds searching and scoring to a model whose `call` is teacher-forced.

    `call` takes an encoded `x` whose `"mask"` marks the real steps, and returns
    logits, (rows, steps, tokens).
    """

    def __init__(self, seed: int | None = None, **kwargs: Any) -> None:
        super().__init__(seed=seed, **kwargs)
        self.step_mask = _AttachMask(dtype="float32", name="step_mask")

    def _start_decoding(self, inputs: Inputs, width: int) -> Decoding:
        """Encodes the inputs, ready for `width` hypotheses of each."""
        raise NotImplementedError

    def _default_max_lengths(self, inputs: Inputs) -> tuple[np.ndarray, int]:
        """Returns each row's length limit, and the most that its shape allows."""
        raise NotImplementedError

    def _max_hypotheses(self, shape: Shape) -> int:
        """Returns how many hypotheses for rows of a padded shape fit in one call."""
        raise NotImplementedError

    def predict(
        self,
        x: Any,
        batch_size: int | None = None,
        verbose: int | str = "auto",
        steps: int | None = None,
        callbacks: Any = None,
        *,
        search: Search | None = None,
        max_length: int | None = None,
    ) -> list[Any]:
        """Returns each row's best finished output, or `None` if it has none.

        The arguments are those of `decode`.
        """
        results = self.decode(
            x,
            batch_size,
            verbose,
            steps,
            callbacks,
            search=search,
            max_length=max_length,
        )
        return [best.tokens if best.finished else None for best, *_ in results]

    def decode(
        self,
        x: Any,
        batch_size: int | None = None,
        verbose: int | str = "auto",
        steps: int | None = None,
        callbacks: Any = None,
        *,
        search: Search | None = None,
        max_length: int | None = None,
    ) -> list[list[Hypothesis]]:
        """Returns each row's hypotheses: the finished ones first, the best first.

        The first five arguments are those of Keras's `predict`.

        Args:
            search: `Greedy()`, the default; a `Beam`; or a `Sample`.
            max_length: The most tokens in an output. By default it grows with the
                row's input.
        """
        search = Greedy() if search is None else search
        if not isinstance(search, Search):
            raise TypeError(
                "`search` must be `Greedy()`, `Beam(...)` or `Sample(...)`. "
                f"Received: search={search!r}"
            )
        if (
            max_length is not None
            and check_integer("max_length", max_length, 0) > _MAX_LENGTH
        ):
            raise ValueError(
                f"`max_length` must be at most {_MAX_LENGTH:,}. "
                f"Received: max_length={max_length}"
            )

        def max_rows(shape: Shape) -> int:
            fitting = _MAX_TOKENS_PER_CALL // round_up((max_length or 0) + 1)
            return max(min(self._max_hypotheses(shape), fitting) // search.width, 1)

        return self._map_rows(
            lambda chunk: self._decode_chunk(chunk, search, max_length),
            x,
            max_rows=max_rows,
            batch_size=batch_size,
            verbose=verbose,
            steps=steps,
            callbacks=callbacks,
        ).tolist()

    def log_prob(self, x: Any, y: Any, batch_size: int | None = None) -> np.ndarray:
        """Returns each output's log-probability, its end included, as (rows,)."""
        require_targets(y)

        def score(inputs: Inputs, targets: Any) -> Any:
            log_probs = token_log_probs(targets, self(inputs))
            return ops.sum(ops.where(inputs["mask"], log_probs, 0), axis=1)

        return self._map_rows(
            lambda chunk: self._runner.call("log_prob", score, *chunk.arrays),
            x,
            y,
            max_rows=self._max_hypotheses,
            batch_size=batch_size,
        )

    def _decode_chunk(
        self, chunk: Chunk, search: Search, max_length: int | None
    ) -> np.ndarray:
        inputs = chunk.arrays[0]
        max_lengths, longest = self._default_max_lengths(inputs)
        if max_length is not None:
            max_lengths = np.full_like(max_lengths, max_length)
            longest = max(longest, int(round_up(max_length)))

        if search.width * longest > _MAX_TOKENS_PER_CALL:
            raise ValueError(
                f"A beam's width times the longest output it may need ({longest:,} "
                f"here) must be at most {_MAX_TOKENS_PER_CALL:,}; narrow the beam. "
                f"Received: search={search!r}"
            )

        def run_search(inputs: Inputs, search_inputs: Any, max_lengths: Any) -> Found:
            step, state, accepts = self._start_decoding(inputs, search.width)
            found, state = search_loop(
                step, state, search, search_inputs, max_lengths, longest + 1
            )
            return found._replace(finished=found.finished & accepts(state))

        found = self._runner.call(
            (search.compilation_key, longest),
            run_search,
            inputs,
            search.inputs(chunk.row_numbers, longest + 1),
            max_lengths,
        )
        return object_array(
            collect_hypotheses(found, search, self.codec.decode, chunk.real_rows)
        )

    def _accept_objectives(self, losses: list[Any], metrics: list[Any]) -> None:
        for objective in filter(expects_probabilities, losses + metrics):
            raise ValueError(
                "A sequence model gives logits, but this loss or metric expects "
                "probabilities; use `SparseCategoricalCrossentropy(from_logits=True)`. "
                f"Received: {objective!r}"
            )

    def _default_loss(self) -> keras.losses.Loss:
        return SequenceLoss()

    def _loss_arguments(self, x: Inputs, y: Any, y_pred: Any) -> tuple[Any, Any]:
        # Stock losses and metrics skip the steps that a Keras mask hides.
        return y, self.step_mask(y_pred, mask=x["mask"])

    _metric_arguments = _loss_arguments


class _AttachMask(keras.layers.Layer):
    def compute_mask(self, inputs: Any, mask: Any = None) -> Any:
        return mask

    def call(self, inputs: Any, mask: Any = None) -> Any:
        return inputs + 0  # A new tensor, so that the caller's stays unmasked.

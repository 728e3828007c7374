"""The base of the models that write their output one token at a time."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from keras import ops

from kerakit.data.codec import Inputs, Shape, round_up
from kerakit.data.rows import object_array
from kerakit.decoding import Greedy, Hypothesis, Search, collect_hypotheses, search_loop
from kerakit.decoding.constraints import Constraints, constrain
from kerakit.decoding.loop import Found, Step
from kerakit.losses import token_log_probs
from kerakit.models.codec_model import require_targets
from kerakit.models.token_model import TokenModel
from kerakit.training import streams
from kerakit.training.chunks import Chunk

_MAX_TOKENS_PER_CALL = 2**26


class Decoding(NamedTuple):
    """A model's inference mode, for one batch."""

    step: Step
    state: Any
    #: Given the last state, says which ended hypotheses count as finished.
    accepts: Callable[[Any], Any] = lambda state: True


class DecoderModel(TokenModel):
    """Adds searching and scoring to a model whose `call` is teacher-forced."""

    def _start_decoding(self, inputs: Inputs, width: int) -> Decoding:
        """Encodes the inputs, ready for `width` hypotheses of each."""
        raise NotImplementedError

    def _default_max_lengths(self, inputs: Inputs) -> tuple[np.ndarray, int]:
        """Returns each row's length limit, and the most that its shape allows."""
        raise NotImplementedError

    def _max_hypotheses(self, shape: Shape) -> int:
        """Returns how many hypotheses for rows of a padded shape fit in one call."""
        raise NotImplementedError

    def _ends_outputs(self) -> bool:
        """False for a model that always writes up to the length limit."""
        return True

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
        min_length: int = 0,
        banned: Any = None,
        prefix: Any = None,
        allowed: Any = None,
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
            min_length=min_length,
            banned=banned,
            prefix=prefix,
            allowed=allowed,
        )
        ends = self._ends_outputs()
        return [b.tokens if b.finished or not ends else None for b, *_ in results]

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
        min_length: int = 0,
        banned: Any = None,
        prefix: Any = None,
        allowed: Any = None,
    ) -> list[list[Hypothesis]]:
        """Returns each row's hypotheses: the finished ones first, the best first.

        The first five arguments are those of Keras's `predict`.

        Args:
            search: `Greedy()`, the default; a `Beam`; or a `Sample`.
            max_length: The most tokens in an output. By default it grows with the
                row's input.
            min_length: The fewest.
            banned: Tokens that no output may hold.
            prefix: The start of every output, in the form that a row of `y` had; or
                a list with one for each row.
            allowed: The only outputs that may be given, in the form that `y` had.
        """
        search = Greedy() if search is None else search
        if not isinstance(search, Search):
            raise TypeError(
                "`search` must be `Greedy()`, `Beam(...)` or `Sample(...)`. "
                f"Received: search={search!r}"
            )
        self._check_adapted()
        if allowed is not None and not self._ends_outputs():
            raise ValueError(
                "This model never ends an output, so none can be one of `allowed`; "
                f"rank them by `log_prob` instead. Received: allowed={allowed!r:.60}"
            )
        constraints = Constraints(
            self.codec.outputs, min_length, max_length, banned, prefix, allowed
        )
        x = self._read_inputs(x)
        constraints.check_row_count(None if streams.is_stream(x) else len(x))
        decode = self.codec.outputs.decode

        def max_rows(shape: Shape) -> int:
            fitting = _MAX_TOKENS_PER_CALL // round_up((max_length or 0) + 1)
            return max(min(self._max_hypotheses(shape), fitting) // search.width, 1)

        return self._map_rows(
            lambda chunk: self._decode_chunk(chunk, search, constraints, decode),
            x,
            max_rows=max_rows,
            batch_size=batch_size,
            verbose=verbose,
            steps=steps,
            callbacks=callbacks,
        ).tolist()

    def log_prob(self, x: Any, y: Any, batch_size: int | None = None) -> np.ndarray:
        """Returns each output's log-probability, its end included, as (rows,)."""
        return self._log_probs(x, require_targets(y), batch_size)

    def _log_probs(self, x: Any, y: Any, batch_size: int | None) -> np.ndarray:
        def score(inputs: Inputs, targets: Any) -> Any:
            log_probs = token_log_probs(targets, self(inputs))
            return ops.sum(ops.where(inputs["mask"], log_probs, 0), axis=1)

        return self._map_rows(
            lambda chunk: self._runner.call("log_prob", score, *chunk.arrays[:2]),
            x,
            y,
            max_rows=self._max_hypotheses,
            batch_size=batch_size,
        )

    def _read_inputs(self, x: Any) -> Any:
        return x if streams.is_stream(x) else self._read_known(x)

    def _decode_chunk(
        self,
        chunk: Chunk,
        search: Search,
        constraints: Constraints,
        decode: Callable[[np.ndarray, np.ndarray], list[Any]],
    ) -> np.ndarray:
        inputs = {name: chunk.arrays[0][name] for name in self.codec.input_ranks}
        defaults, longest = self._default_max_lengths(inputs)
        max_lengths = constraints.max_lengths(defaults, chunk.row_numbers)
        if max_lengths.max() > longest:
            longest = int(round_up(max_lengths.max()))
        if search.width * longest > _MAX_TOKENS_PER_CALL:
            raise ValueError(
                f"A beam's width times the longest output it may need ({longest:,} "
                f"here) must be at most {_MAX_TOKENS_PER_CALL:,}; narrow the beam. "
                f"Received: search={search!r}"
            )

        def run_search(inputs: Inputs, choices: Any, rules: Any, limits: Any) -> Found:
            step, state, accepts = self._start_decoding(inputs, search.width)
            shape = (ops.shape(limits)[0], search.width)
            step, state = constrain(step, state, rules, shape)
            found, state = search_loop(
                step, state, search, choices, limits, longest + 1
            )
            return found._replace(finished=found.finished & accepts(state[0]))

        rules = constraints.inputs(chunk.row_numbers)
        found = self._runner.call(
            (search.compilation_key, longest, *rules),
            run_search,
            inputs,
            search.inputs(chunk.row_numbers, longest + 1),
            rules,
            max_lengths,
        )
        return object_array(collect_hypotheses(found, search, decode, chunk.real_rows))

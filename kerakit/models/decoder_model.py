"""The base of the models that write their output one token at a time."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

from kerakit.data.codec import Inputs, Shape, Spec, round_up
from kerakit.data.rows import object_array
from kerakit.data.vocabulary import BOUNDARY
from kerakit.decoding import Greedy, Hypothesis, Search, collect_hypotheses, search_loop
from kerakit.decoding.constraints import Constraints, constrain
from kerakit.decoding.hypothesis import best_hypotheses
from kerakit.decoding.loop import Found, Step
from kerakit.losses import token_log_probs
from kerakit.models.codec_model import require_targets
from kerakit.models.token_model import TokenModel
from kerakit.training import streams
from kerakit.training.chunks import Chunk
from kerakit.training.export import Endpoint

_MAX_TOKENS_PER_CALL = 2**26


class Decoding(NamedTuple):
    """A model's inference mode, for one batch."""

    step: Step
    state: Any
    #: Given the last state, says which ended hypotheses count as finished.
    accepts: Callable[[Any], Any] = lambda state: True


class DecoderModel(TokenModel):
    """Adds searching and scoring to a model whose `call` is teacher-forced."""

    def _start_decoding(self, ids: Any, width: int) -> Decoding:
        """Reads the one array of an encoded `x`, for `width` hypotheses of each row."""
        raise NotImplementedError

    def _length_rule(self) -> tuple[int, int]:
        """Returns the most output tokens for each input token, and how many more."""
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
        search, constraints = self._checked_search(
            search, max_length, min_length, banned, prefix, allowed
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

    def _checked_search(
        self,
        search: Search | None = None,
        max_length: int | None = None,
        min_length: int = 0,
        banned: Any = None,
        prefix: Any = None,
        allowed: Any = None,
    ) -> tuple[Search, Constraints]:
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
        return search, Constraints(
            self.codec.outputs, min_length, max_length, banned, prefix, allowed
        )

    def _search(
        self,
        search: Search,
        ids: Any,
        choices: Any,
        rules: Any,
        limits: Any,
        steps: Any,
    ) -> Found:
        step, state, accepts = self._start_decoding(ids, search.width)
        step, state = constrain(step, state, rules, (ops.shape(ids)[0], search.width))
        found, state = search_loop(step, state, search, choices, limits, steps)
        return found._replace(finished=found.finished & accepts(state[0]))

    def _decode_chunk(
        self,
        chunk: Chunk,
        search: Search,
        constraints: Constraints,
        decode: Callable[[np.ndarray, np.ndarray], list[Any]],
    ) -> np.ndarray:
        (ids,) = (chunk.arrays[0][name] for name in self.codec.input_ranks)
        growth, slack = self._length_rule()
        terms = constraints.length_limit(growth, slack, chunk.row_numbers)
        # Every search of this shape shares one compilation, unless it needs more room.
        longest = growth * ids[0].size + slack
        if (needed := int(terms[0] * ids[0].size + terms[1].max())) > longest:
            longest = int(round_up(needed))
        if search.width * longest > _MAX_TOKENS_PER_CALL:
            raise ValueError(
                f"A beam's width times the longest output it may need ({longest:,} "
                f"here) must be at most {_MAX_TOKENS_PER_CALL:,}; narrow the beam. "
                f"Received: search={search!r}"
            )

        def run(ids: Any, choices: Any, rules: Any, terms: Any) -> Found:
            limits = _max_lengths(ids, *terms)
            return self._search(search, ids, choices, rules, limits, longest + 1)

        rules = constraints.inputs(chunk.row_numbers)
        found = self._runner.call(
            (search.compilation_key, longest, *rules),
            run,
            ids,
            search.inputs(chunk.row_numbers, longest + 1),
            rules,
            terms,
        )
        return object_array(collect_hypotheses(found, search, decode, chunk.real_rows))

    def _endpoint(self, **options: Any) -> Endpoint:
        if (
            unknown := options.keys()
            - inspect.signature(self._checked_search).parameters
        ):
            raise TypeError(f"`export` has no such arguments. Received: {[*unknown]}")
        search, constraints = self._checked_search(**options)
        constraints.check_row_count(None)
        one_row = np.zeros(1, int)
        terms = constraints.length_limit(*self._length_rule(), one_row)
        arrays = search.inputs(one_row, 1), constraints.inputs(one_row), terms
        specs = self.codec.input_specs()
        (name,) = specs
        if "noise" in arrays[0]:
            specs["noise"] = Spec("float32", (None, None))

        def serve(x: Inputs) -> dict[str, Any]:
            choices, rules, terms = keras.tree.map_structure(
                ops.convert_to_tensor, arrays
            )
            ids = self._as_served(x[name])
            limits = _max_lengths(ids, *terms)
            if "prefix" in rules:
                rules["prefix"] = ops.tile(rules["prefix"], (ops.shape(ids)[0], 1))
            if "noise" in x:
                choices["noise"] = x["noise"]
                limits = ops.minimum(limits, ops.shape(x["noise"])[1] - 1)
            steps = ops.max(limits, initial=0) + 1
            found = self._search(search, ids, choices, rules, limits, steps)
            return best_hypotheses(found, search)

        limit = {"growth": terms[0].item(), "slack": terms[1].item()}
        return Endpoint(specs, serve, {"length_limit": limit})

    def _as_served(self, ids: Any) -> Any:
        """Returns a client's ids as `predict` would have prepared them."""
        return ids


def _max_lengths(ids: Any, growth: Any, slack: Any) -> Any:
    is_real = ops.cast(ids != BOUNDARY, "int32")
    return growth * ops.sum(is_real, axis=tuple(range(1, ops.ndim(ids)))) + slack

"""A model of which token comes next."""

import math
from dataclasses import replace
from typing import Any, Self

import keras
import numpy as np
from keras import ops

from kerakit.arguments import check_choice, check_integer, check_number
from kerakit.data.codec import Inputs, Shape
from kerakit.data.rows import Rows
from kerakit.data.sequences import as_rows
from kerakit.data.text_codec import SCORING_WINDOW, TRAINING_WINDOW, TextCodec
from kerakit.data.vocabulary import BOUNDARY, UNKNOWN
from kerakit.decoding import Search
from kerakit.layers.length_limit import LengthLimit
from kerakit.layers.recurrent import RECURRENT_LAYERS
from kerakit.layers.recurrent_decoder import RecurrentDecoder
from kerakit.layers.token_embedding import TokenEmbedding, share_unknown
from kerakit.metrics import Perplexity
from kerakit.models.base import Plan
from kerakit.models.decoder_model import DecoderModel, Decoding
from kerakit.tensors import gradient_only, take_per_row
from kerakit.training import streams
from kerakit.training.budget import Budget
from kerakit.training.optimizers import DefaultMuon

_TOKENS_PER_BATCH = 1536
_NUMBERS_PER_CALL = 2**25
_DEFAULT_LENGTH = 200
# A small text gets its updates from small batches, as more passes would overfit.
_MIN_BATCHES = 32


@keras.saving.register_keras_serializable(package="kerakit")
class LanguageModel(DecoderModel):
    """Learns to continue a text, or to make up items like those that it is shown.

    `x` is a list of strings, whose tokens are their characters, or of token lists;
    there is no `y`. From many items, of 2,000 tokens or fewer on average, the model
    also learns where to stop. From one text or a few long ones, it never stops.

    `generate` returns each prompt with its continuation. `predict` and `decode`
    return the continuations alone.

    `model(x)` takes the `x` from `model.encode(texts)`, and returns logits, (windows,
    steps, ids): for the end, for any unknown token, and then for each of
    `model.codec.outputs.tokens`.

    Args:
        units: The size of the recurrent layers.
        num_layers: The height of their stack.
        embedding_units: The size of each token's embedding.
        cell: `"lstm"` or `"gru"`.
        dropout: The dropout rate on each recurrent layer's outputs.
        seed: Makes training repeatable.

    Example:

    >>> model = LanguageModel(units=32, seed=0)
    >>> history = model.fit(["anna", "bert", "cleo"] * 20, verbose=0)
    >>> model.generate(["a", "cl"])
    ['anna', 'cleo']
    """

    codec_class = TextCodec
    _takes_targets = False

    def __init__(
        self,
        units: int = 384,
        num_layers: int = 1,
        embedding_units: int = 64,
        cell: str = "lstm",
        dropout: float = 0.1,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(seed=seed, **kwargs)
        self.units = check_integer("units", units)
        self.num_layers = check_integer("num_layers", num_layers)
        self.embedding_units = check_integer("embedding_units", embedding_units)
        self.cell = check_choice("cell", cell, RECURRENT_LAYERS)
        self.dropout = check_number("dropout", dropout, below=1)

    def build(self, input_shape: Any) -> None:
        self._check_adapted()
        size, policy = len(self.codec.outputs), self.dtype_policy
        self.embedding = TokenEmbedding(size, self.embedding_units, 0.0, dtype=policy)
        self.decoder = RecurrentDecoder(
            self.units, self.num_layers, self.cell, dropout=self.dropout, dtype=policy
        )
        self.head = keras.layers.Dense(size, dtype="float32")
        self.embedding.build()
        self.decoder.build((None, None, self.embedding_units))
        self.head.build((None, None, self.units))
        self.length_limit = LengthLimit(name="length_limit")

    def call(self, inputs: Inputs, training: bool = False) -> Any:
        self._check_encoded(inputs)
        embedded = self.embedding(inputs["previous"], training=training)
        return self.head(self.decoder(embedded, training=training))

    def compute_output_shape(self, input_shape: Any) -> Any:
        return (*input_shape["previous"], len(self.codec.outputs))

    def compute_loss(
        self,
        x: Any = None,
        y: Any = None,
        y_pred: Any = None,
        sample_weight: Any = None,
        training: bool = True,
    ) -> Any:
        if training:  # This is how it learns the chance of a token it has never seen.
            y = self.embedding.hide(ops.cast(y, "int32"))
        loss = super().compute_loss(x, y, y_pred, sample_weight, training)
        if not (training and isinstance(self.optimizer, DefaultMuon)):
            return loss
        # Under a mean over each batch, the tokens of short items would count for more,
        # and the model would write too many of them. Muon ignores the overall scale.
        steps = ops.mean(ops.sum(ops.cast(x["mask"], loss.dtype), axis=1))
        return loss + gradient_only(loss * (steps / TRAINING_WINDOW - 1))

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "units": self.units,
            "num_layers": self.num_layers,
            "embedding_units": self.embedding_units,
            "cell": self.cell,
            "dropout": self.dropout,
        }

    def generate(
        self,
        prompts: Any,
        max_length: int | None = None,
        search: Search | None = None,
        **options: Any,
    ) -> list[Any]:
        """Returns each prompt with its continuation, even if that was cut off.

        Args:
            prompts: A list of strings or of token lists, which may be empty ones.
                The model reads the last 1,024 tokens of each.
            max_length: The most new tokens. By default it is 200, or, for a model
                that stops, a limit well above the longest training item.
            search: `Greedy()`, the default; a `Beam`; or a `Sample`.
            **options: The other arguments of `decode`.
        """
        prompts = as_rows("prompts", prompts)
        results = self.decode(prompts, max_length=max_length, search=search, **options)
        join = "".join if self.codec.outputs.is_text else list
        must_finish = options.get("allowed") is not None
        return [
            join([*prompt, *best.tokens]) if best.finished or not must_finish else None
            for prompt, (best, *_) in zip(prompts, results, strict=False)
        ]

    def log_prob(self, x: Any, batch_size: int | None = None) -> np.ndarray:  # type: ignore[override]
        """Returns each text's log-probability, with its end if the model stops."""
        rows = self._read_known(x)
        pieces = self.codec.pieces(rows, training=False)
        scores = self._log_probs(pieces, None, batch_size)
        return np.bincount(pieces.x.owners, scores, len(rows))

    def extend(self, x: Any) -> Self:
        """Returns a copy that also knows the tokens in `x`.

        Until you `fit` it, they share the probability of an unknown token.
        """
        bigger = self._extended(x, None, like=UNKNOWN)
        share_unknown(bigger.head, len(self.codec.outputs))
        return bigger

    def _initialize(self, rows: Rows) -> None:
        counts = self.codec.outputs.count(rows.x.texts)
        # New tokens are about as common as those seen once (Good and Turing).
        share_seen_once = np.mean(counts[UNKNOWN + 1 :] == 1)
        self.embedding.set_counts(counts, float(np.clip(share_seen_once, 0.01, 0.5)))
        self._prepare(Plan(rows))

    def _prepare(self, plan: Plan) -> list[keras.callbacks.Callback]:
        if plan.rows is not None and self.codec.stops:
            lengths = plan.rows.x.texts.lengths
            self.length_limit.make_room_for(0 * lengths, lengths)
        return []

    def _read_inputs(self, x: Any) -> Any:
        x = super()._read_inputs(x)
        return x if streams.is_stream(x) else replace(x, x=x.x.last(SCORING_WINDOW))

    def _ends_outputs(self) -> bool:
        return self.codec.stops

    def _start_decoding(self, ids: Any, width: int) -> Decoding:
        previous = ops.cast(ids, "int32")
        steps = ops.arange(ops.shape(previous)[1], dtype="int32")
        last = ops.max(ops.where(previous != BOUNDARY, steps, 0), axis=1, keepdims=True)
        state = self.decoder.read(self.embedding(previous), mask=steps < last)
        last_tokens = take_per_row(previous, last)
        every = ops.arange(len(self.codec.outputs))
        allowed = every != UNKNOWN if self.codec.stops else every > UNKNOWN

        def step(tokens: Any, state: Any) -> tuple[Any, Any, Any]:
            # A search starts from the boundary; here it stands for the prompt's end.
            tokens = ops.where(tokens == BOUNDARY, last_tokens, tokens)
            outputs, state = self.decoder.step(self.embedding(tokens), state)
            logits = self.head(outputs)
            return logits, ops.broadcast_to(allowed, ops.shape(logits)), state

        return Decoding(step, self.decoder.start(None, width, state))

    def _length_rule(self) -> tuple[int, int]:
        return 0, self.length_limit.terms()[1] if self.codec.stops else _DEFAULT_LENGTH

    def _as_served(self, ids: Any) -> Any:
        steps = ops.sum(ops.cast(ids != BOUNDARY, "int32"), axis=1, keepdims=True) + 1
        kept = ops.arange(ops.minimum(ops.shape(ids)[1], SCORING_WINDOW), dtype="int32")
        return take_per_row(ids, ops.maximum(steps - SCORING_WINDOW, 0) + kept)

    def _max_hypotheses(self, shape: Shape) -> int:
        return self._rows_per_call(self.codec, shape[0])

    def _rows_per_call(self, codec: TextCodec, steps: int) -> int:
        numbers = max(steps, 1) * (8 * self.units + len(codec.outputs))
        return min(max(_NUMBERS_PER_CALL // numbers, 1), 256)

    def _evaluation_batch_size(self, codec: Any, rows: Rows) -> int:
        return self._rows_per_call(codec, int(np.median(codec.sizes(rows))))

    def _default_metrics(self) -> list[keras.metrics.Metric]:
        return [Perplexity()]

    def _default_optimizer(self) -> DefaultMuon:
        rate = 0.012 * math.sqrt(384 / self.units)  # Narrow layers have larger weights.
        return DefaultMuon(rate, decay=0.1, adam_beta_2=0.98, global_clipnorm=1.0)

    def _budget(self, rows: Rows | None) -> Budget:
        batch_size = 64
        if rows is not None:
            fitting = _TOKENS_PER_BATCH / TextCodec.sizes(rows).mean()
            batch_size = int(np.clip(min(fitting, len(rows) / _MIN_BATCHES), 1, 64))
        return Budget(
            batch_size, updates=1800, max_passes=6, min_passes=1, min_updates=150
        )

"""A recurrent encoder-decoder for any sequences of tokens."""

from typing import Any, Self

import keras
import numpy as np
import pandas as pd

from kerakit.arguments import check_choice, check_integer, check_number
from kerakit.data.codec import Inputs, Shape
from kerakit.data.pair_codec import PairCodec
from kerakit.data.rows import Rows, object_array
from kerakit.data.vocabulary import BOUNDARY, UNKNOWN
from kerakit.decoding import Greedy
from kerakit.decoding.constraints import Constraints
from kerakit.layers.attention import ATTENTION_LAYERS
from kerakit.layers.length_limit import LengthLimit
from kerakit.layers.recurrent import RECURRENT_LAYERS
from kerakit.layers.recurrent_encoder import check_encoder_units
from kerakit.layers.seq2seq_network import Seq2SeqNetwork
from kerakit.layers.token_embedding import share_unknown
from kerakit.losses import SequenceLoss
from kerakit.metrics import Perplexity, TokenAccuracy
from kerakit.models.base import Plan
from kerakit.models.decoder_model import DecoderModel, Decoding
from kerakit.training import hooks
from kerakit.training.budget import Budget
from kerakit.training.chunks import Chunk
from kerakit.training.optimizers import DefaultAdam

_BATCH_SIZE = 32
_TOKENS_PER_BATCH = 2048
_NUMBERS_PER_CALL = 2**23
# Training holds about a kilobyte for each pair of a source step and an output step.
_MAX_ADDITIVE_LENGTH = 1000


@keras.saving.register_keras_serializable(package="kerakit")
class Seq2Seq(DecoderModel):
    """Learns to turn one sequence into another.

    `x` and `y` are lists of strings, whose tokens are their characters, or lists of
    token lists. Tokens are strings or integers, and a row has at most 8,000.
    `predict` returns the form that `y` had, or `None` for a row that does not finish.
    `evaluate` also decodes, and reports `exact_match` and `edit_distance`.

    `model(x)` takes the `x` from `model.encode(x, y)`, and returns teacher-forced
    logits, (rows, steps, ids): for the end, for any unknown token, and then for each
    of `model.codec.outputs.tokens`.

    Args:
        units: The size of the recurrent layers.
        num_layers: The height of both stacks, or the encoder's and the decoder's.
        embedding_units: The size of each token's embedding.
        cell: `"lstm"` or `"gru"`.
        attention: `"multiplicative"`, `"additive"` or `None`.
        bidirectional: Whether the source is read from both ends.
        dropout: The dropout rate on embeddings and on every layer's outputs.
        label_smoothing: That of the default loss.
        clip_norm: The most that the default optimizer lets the gradient's norm be.
        scheduled_sampling: The chance, by the end of each `fit`, that the decoder
            reads a token that it drew itself. It rises evenly from 0.
        seed: Makes training repeatable.

    Example:

    >>> model = Seq2Seq(units=32, num_layers=1, dropout=0, seed=0)
    >>> history = model.fit(["chat", "eau"], [["ʃ", "a"], ["o"]], verbose=0)
    >>> model.predict(["eau", "chat"])
    [['o'], ['ʃ', 'a']]
    """

    codec_class = PairCodec

    def __init__(
        self,
        units: int = 128,
        num_layers: int | tuple[int, int] = (2, 1),
        embedding_units: int = 64,
        cell: str = "lstm",
        attention: str | None = "multiplicative",
        bidirectional: bool = True,
        dropout: float = 0.2,
        label_smoothing: float = 0.0,
        clip_norm: float | None = 1.0,
        scheduled_sampling: float = 0.0,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(seed=seed, **kwargs)
        self.units = check_encoder_units(units, bidirectional)
        is_pair = isinstance(num_layers, tuple | list) and len(num_layers) == 2
        counts: Any = num_layers if is_pair else (num_layers, num_layers)
        self.encoder_layers, self.decoder_layers = (
            check_integer("num_layers", count) for count in counts
        )
        self.embedding_units = check_integer("embedding_units", embedding_units)
        self.cell = check_choice("cell", cell, RECURRENT_LAYERS)
        self.attention_kind = check_choice(
            "attention", attention, [*ATTENTION_LAYERS, None]
        )
        self.bidirectional = bool(bidirectional)
        self.dropout = check_number("dropout", dropout, below=1)
        self.label_smoothing = check_number("label_smoothing", label_smoothing, below=1)
        self.clip_norm = check_number("clip_norm", clip_norm or 0) or None
        self.scheduled_sampling = check_number("scheduled_sampling", scheduled_sampling)
        if scheduled_sampling > 1:
            raise ValueError(
                "`scheduled_sampling` is a chance, so must be at most 1. "
                f"Received: scheduled_sampling={scheduled_sampling}"
            )

    def build(self, input_shape: Any) -> None:
        self._check_adapted()
        self.network = Seq2SeqNetwork(
            len(self.codec.sources),
            len(self.codec.outputs),
            self.units,
            (self.encoder_layers, self.decoder_layers),
            self.embedding_units,
            self.cell,
            self.attention_kind,
            self.bidirectional,
            self.dropout,
            samples_inputs=self.scheduled_sampling > 0,
            dtype=self.dtype_policy,
            name="network",
        )
        self.network.build()
        self.length_limit = LengthLimit(name="length_limit")

    def call(self, inputs: Inputs, training: bool = False) -> Any:
        self._check_encoded(inputs)
        return self.network(inputs["source"], inputs["previous"], training=training)[0]

    def compute_output_shape(self, input_shape: Any) -> Any:
        return (*input_shape["previous"], len(self.codec.outputs))

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "units": self.units,
            "num_layers": [self.encoder_layers, self.decoder_layers],
            "embedding_units": self.embedding_units,
            "cell": self.cell,
            "attention": self.attention_kind,
            "bidirectional": self.bidirectional,
            "dropout": self.dropout,
            "label_smoothing": self.label_smoothing,
            "clip_norm": self.clip_norm,
            "scheduled_sampling": self.scheduled_sampling,
        }

    def attention(
        self, x: Any, y: Any = None, batch_size: int | None = None
    ) -> list[pd.DataFrame]:
        """Returns where the decoder looks as it writes `y`, or else its own outputs.

        Each table has a row for each output token, which sums to 1, and a column
        for each source token. `kerakit.plots.alignment` draws one.
        """
        if self.attention_kind is None:
            raise ValueError(
                "Only a model with attention has weights. Received: attention=None"
            )
        rows = self._read_known(x, y)
        if y is None:
            outputs = [best.tokens for best, *_ in self.decode(rows, batch_size)]
            rows = Rows(rows.x, self.codec.outputs.read("y", outputs))

        def weigh(inputs: Inputs) -> Any:
            return self.network(inputs["source"], inputs["previous"])[1]

        def tables(chunk: Chunk) -> np.ndarray:
            weights = self._runner.call("attention", weigh, chunk.arrays[0])
            real = rows.take(chunk.row_numbers[: chunk.real_rows])
            parts = zip(weights, real.y.tolist(), real.x.tolist(), strict=False)
            return object_array(
                [
                    pd.DataFrame(
                        table[: len(output), : len(source)], output, source, float
                    )
                    for table, output, source in parts
                ]
            )

        return self._map_rows(
            tables, rows, max_rows=self._max_hypotheses, batch_size=batch_size
        ).tolist()

    def extend(self, x: Any, y: Any = None) -> Self:
        """Returns a copy that also knows the tokens in `x` and `y`.

        The copy keeps every weight, and is not compiled. Until you `fit` it, it reads
        the new tokens as unknown ones, and they share the probability of those.
        """
        bigger = self._extended(x, y, like=UNKNOWN)
        share_unknown(bigger.network.head, len(self.codec.outputs))
        return bigger

    def _check_rows(self, rows: Rows) -> None:
        if self.attention_kind == "additive":
            for name, part in (("x", rows.x), ("y", rows.y)):
                if part is not None:
                    advice = 'additive attention takes no more; use "multiplicative"'
                    part.check_lengths(name, _MAX_ADDITIVE_LENGTH, advice)

    def _initialize(self, rows: Rows) -> None:
        self.network.source_embedding.set_counts(self.codec.sources.count(rows.x))
        self.network.target_embedding.set_counts(self.codec.outputs.count(rows.y))
        self._prepare(Plan(rows))

    def _prepare(self, plan: Plan) -> list[keras.callbacks.Callback]:
        if plan.rows is not None:
            self.length_limit.make_room_for(plan.rows.x.lengths, plan.rows.y.lengths)
        callbacks = [hooks.KeepBest("val_exact_match")] * plan.has_default_epochs
        if self.scheduled_sampling:
            self.network.sampling_rate.assign(self.scheduled_sampling)
            callbacks.append(_SamplingSchedule())
        return callbacks

    def _score_outputs(self, data: Any, steps: int | None) -> dict[str, float]:
        from rapidfuzz.distance import Levenshtein

        free = Constraints(self.codec.outputs)

        def compare(chunk: Chunk) -> np.ndarray:
            if isinstance(data, Rows):
                wanted = data.y.take(chunk.row_numbers)
                targets = self.codec.outputs.pad(wanted, wanted.lengths.max())
            else:
                targets = chunk.arrays[1]
            results = self._decode_chunk(chunk, Greedy(), free, _as_lists)
            truths = _as_lists(targets, (targets != BOUNDARY).sum(axis=1))
            return np.array(
                [
                    (
                        best.finished and best.tokens == truth,
                        Levenshtein.distance(best.tokens, truth),
                    )
                    for (best,), truth in zip(results, truths, strict=False)
                ]
            )

        # Without their targets, rows fall into fewer shapes.
        inputs = Rows(data.x) if isinstance(data, Rows) else data
        scores = self._map_examples(compare, inputs, steps, self._max_hypotheses)
        exact_match, edit_distance = scores.mean(axis=0).tolist()
        return {"exact_match": exact_match, "edit_distance": edit_distance}

    def _start_decoding(self, ids: Any, width: int) -> Decoding:
        return Decoding(*self.network.start(ids, width))

    def _length_rule(self) -> tuple[int, int]:
        return self.length_limit.terms()

    def _max_hypotheses(self, shape: Shape) -> int:
        source, steps = (*shape, 1)[:2]
        pairs = source * (64 if self.attention_kind == "additive" else 1)
        numbers = source * 4 * self.units + steps * (pairs + len(self.codec.outputs))
        return min(max(_NUMBERS_PER_CALL // numbers, 1), 256)

    def _default_loss(self) -> keras.losses.Loss:
        return SequenceLoss(label_smoothing=self.label_smoothing)

    def _default_metrics(self) -> list[keras.metrics.Metric]:
        return [TokenAccuracy(), Perplexity()]

    def _default_optimizer(self) -> DefaultAdam:
        return DefaultAdam(
            0.006, beta_2=0.98, weight_decay=0.1, global_clipnorm=self.clip_norm
        )

    def _budget(self, rows: Rows | None) -> Budget:
        tokens = 1 if rows is None else np.mean(rows.x.lengths + rows.y.lengths + 1)
        batch_size = int(np.clip(_TOKENS_PER_BATCH / tokens, 1, _BATCH_SIZE))
        return Budget(batch_size, updates=8000, max_passes=200, min_passes=1)


class _SamplingSchedule(keras.callbacks.Callback):
    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        progress = (epoch + 1) / self.params["epochs"]
        self.model.network.sampling_rate.assign(
            self.model.scheduled_sampling * progress
        )


def _as_lists(ids: np.ndarray, lengths: np.ndarray) -> list[list[int]]:
    return [row[:n] for row, n in zip(ids.tolist(), lengths.tolist(), strict=True)]

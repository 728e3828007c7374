"""A model that gives one label for each step of a sequence."""

import math
from typing import Any

import keras
import numpy as np
from keras import ops

from kerakit.arguments import check_choice, check_integer, check_number
from kerakit.data import spans
from kerakit.data.codec import Codec, Inputs, Shape
from kerakit.data.rows import Rows, object_array
from kerakit.data.tag_codec import TagCodec
from kerakit.decoding.viterbi import best_paths
from kerakit.layers.dropout import seeded_dropout
from kerakit.layers.recurrent import RECURRENT_LAYERS
from kerakit.layers.recurrent_encoder import RecurrentEncoder, check_encoder_units
from kerakit.layers.spelling_encoder import SpellingEncoder
from kerakit.layers.token_embedding import TokenEmbedding
from kerakit.metrics import TokenAccuracy
from kerakit.models.token_model import TokenModel
from kerakit.training.budget import Budget
from kerakit.training.chunks import Chunk
from kerakit.training.optimizers import DefaultMuon

_STEPS_PER_BATCH = 400
_STEPS_PER_CALL = 2**13
# On fewer steps than this, a second layer overfits.
_STEPS_FOR_DEPTH = 50_000


@keras.saving.register_keras_serializable(package="kerakit")
class SequenceTagger(TokenModel):
    """Labels each character, word or numeric frame of a sequence.

    A row of `x` is a string, a list of tokens, or an array of (steps, features) floats.
    A row of `y` has a label for each step, as a string or a list. `sample_weight` has
    a number for each row, or a list for each row's steps. If the labels are BIO tags,
    `predict` keeps them well-formed, and `evaluate` also reports `span_f1`.

    `model(x)` takes `model.encode(x)`, and returns logits, (rows, steps, labels), in
    the order of `model.classes`.

    Args:
        units: The size of the recurrent layers.
        num_layers: The height of their stack: by default 1, or 2 if the first `fit`
            or `adapt` has 50,000 steps or more.
        embedding_units: The size of each token's embedding; `None` for one-hot tokens.
        spelling_units: The features that a word gets from its characters; 0 for none.
        cell: `"lstm"` or `"gru"`.
        bidirectional: If false, no label depends on any later step.
        dropout: The dropout rate on what tokens are turned into, and on each layer.
        seed: Makes training repeatable.

    Example:

    >>> tagger = SequenceTagger(units=16, num_layers=1, dropout=0, seed=0)
    >>> history = tagger.fit(["hihell"], ["ihello"], verbose=0)
    >>> tagger.predict(["hihell"])
    ['ihello']
    """

    codec_class = TagCodec

    def __init__(
        self,
        units: int = 256,
        num_layers: int | None = None,
        embedding_units: int | None = 64,
        spelling_units: int = 128,
        cell: str = "lstm",
        bidirectional: bool = True,
        dropout: float = 0.4,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(seed=seed, **kwargs)
        self.units = check_encoder_units(units, bidirectional)
        if num_layers is not None:
            num_layers = check_integer("num_layers", num_layers)
        self.num_layers = num_layers
        if embedding_units is not None:
            embedding_units = check_integer("embedding_units", embedding_units)
        self.embedding_units = embedding_units
        self.spelling_units = check_integer("spelling_units", spelling_units, 0)
        self.cell = check_choice("cell", cell, RECURRENT_LAYERS)
        self.bidirectional = bool(bidirectional)
        self.dropout = check_number("dropout", dropout, below=1)

    def build(self, input_shape: Any) -> None:
        self._check_adapted()
        codec, policy = self.codec, self.dtype_policy
        self.embedding = self.speller = None
        width = codec.scaling.shape[1] if codec.tokens is None else len(codec.tokens)
        if codec.tokens and self.embedding_units:
            self.embedding = TokenEmbedding(
                width, self.embedding_units, 0.0, dtype=policy
            )
            self.embedding.build()
            width = self.embedding_units
        if codec.letters and self.spelling_units:
            self.speller = SpellingEncoder(
                len(codec.letters), self.spelling_units, dtype=policy
            )
            self.speller.build()
            width += self.spelling_units
        # A frame or a one-hot token has no features to spare.
        self.input_dropout = seeded_dropout(
            self.dropout if self.embedding else 0, policy
        )
        self.encoder = RecurrentEncoder(
            self.units,
            self.num_layers or 1,
            self.bidirectional,
            self.dropout,
            self.cell,
            dtype=policy,
        )
        self.encoder.build((None, None, width))
        self.head = keras.layers.Dense(len(self.classes), dtype="float32")
        self.head.build((None, None, self.units))

    def call(self, inputs: Inputs, training: bool = False) -> Any:
        self._check_encoded(inputs)
        if self.codec.tokens is None:
            features = inputs["frames"]
        elif self.embedding is None:
            size = len(self.codec.tokens)
            features = ops.one_hot(inputs["tokens"], size, dtype=self.compute_dtype)
        else:
            features = self.embedding(inputs["tokens"], training=training)
        if self.speller is not None:
            spelled = self.speller(inputs["spellings"])
            features = ops.concatenate([features, spelled], axis=-1)
        features = self.input_dropout(features, training=training)
        outputs, _ = self.encoder(features, mask=inputs["mask"], training=training)
        return self.head(outputs)

    def compute_output_shape(self, input_shape: Any) -> Any:
        return (*input_shape["mask"], len(self.classes))

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "units": self.units,
            "num_layers": self.num_layers,
            "embedding_units": self.embedding_units,
            "spelling_units": self.spelling_units,
            "cell": self.cell,
            "bidirectional": self.bidirectional,
            "dropout": self.dropout,
        }

    def get_build_config(self) -> dict[str, Any] | None:
        config = super().get_build_config()
        return config and config | {"num_layers": self.num_layers}

    def build_from_config(self, config: dict[str, Any]) -> None:
        self.num_layers = config["num_layers"]  # It may have followed from the data.
        super().build_from_config(config)

    @property
    def classes(self) -> list[Any]:
        """The labels, in the order of the logits and of `predict_proba`."""
        return list(self.codec.outputs.tokens) if self.codec else []

    def predict(
        self,
        x: Any,
        batch_size: int | None = None,
        verbose: int | str = "auto",
        steps: int | None = None,
        callbacks: Any = None,
    ) -> list[Any]:
        """Returns each row's labels, in the form that `y` had."""
        return self._map_rows(
            self._tag,
            x,
            max_rows=_max_rows,
            batch_size=batch_size,
            verbose=verbose,
            steps=steps,
            callbacks=callbacks,
        ).tolist()

    def predict_proba(self, x: Any, batch_size: int | None = None) -> list[np.ndarray]:
        """Returns (steps, labels) for each row, in the order of `classes`."""

        def probabilities(chunk: Chunk) -> np.ndarray:
            rows = self._answers(chunk)["probabilities"]
            pairs = zip(rows, chunk.arrays[0]["mask"], strict=True)
            return object_array([row[mask].astype(float) for row, mask in pairs])

        return self._map_rows(
            probabilities, x, max_rows=_max_rows, batch_size=batch_size
        ).tolist()

    def _serve(self, x: Inputs) -> dict[str, Any]:
        log_probs = ops.log_softmax(self(x))
        if self.codec.keeps_bio:
            allowed = spans.may_follow(self.classes)
            labels = best_paths(log_probs, x["mask"], allowed, self.bidirectional)
        else:
            labels = ops.argmax(log_probs, axis=-1)
        return {"labels": labels, "probabilities": ops.exp(log_probs)}

    def _answers(self, chunk: Chunk) -> dict[str, np.ndarray]:
        return self._runner.call("answers", self._serve, chunk.arrays[0])

    def _tag(self, chunk: Chunk) -> np.ndarray:
        lengths = chunk.arrays[0]["mask"][: chunk.real_rows].sum(axis=1)
        labels = self._answers(chunk)["labels"][: chunk.real_rows]
        return object_array(self.codec.outputs.decode(labels + 1, lengths))

    def _score_outputs(self, data: Any, steps: int | None) -> dict[str, float]:
        if not spans.are_bio(self.classes):
            return {}

        def pair(chunk: Chunk) -> np.ndarray:
            x, y = chunk.arrays[:2]
            true = self.codec.outputs.decode(y + 1, x["mask"].sum(axis=1))
            return object_array(list(zip(true, self._tag(chunk), strict=False)))

        pairs = self._map_examples(pair, data, steps, _max_rows)
        return {"span_f1": spans.span_f1(*zip(*pairs, strict=True))}

    def _adopt(self, codec: Codec, rows: Rows | None = None) -> None:
        if self.num_layers is None and self.codec is None and rows is not None:
            self.num_layers = 2 if rows.x.lengths.sum() >= _STEPS_FOR_DEPTH else 1
        super()._adopt(codec, rows)

    def _initialize(self, rows: Rows) -> None:
        if self.embedding is not None:
            strength = 1.0 if self.speller else 0.05
            self.embedding.set_counts(self.codec.count_tokens(rows), strength)

    def _default_metrics(self) -> list[keras.metrics.Metric]:
        return [TokenAccuracy(name="accuracy")]

    def _default_optimizer(self) -> DefaultMuon:
        rate = 0.006 * math.sqrt(256 / self.units)  # Narrow layers have larger weights.
        return DefaultMuon(rate, decay=0.1, adam_beta_2=0.98, global_clipnorm=1.0)

    def _budget(self, rows: Rows | None) -> Budget:
        steps = 1 if rows is None else max(rows.x.lengths.mean(), 1)
        batch_size = int(np.clip(_STEPS_PER_BATCH / steps, 4, 32))
        return Budget(
            batch_size, updates=7000, max_passes=20, min_passes=1, min_updates=100
        )


def _max_rows(shape: Shape) -> int:
    return min(max(_STEPS_PER_CALL // shape[0], 1), 256)

"""The base of the table models that predict labels."""

import functools
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import ops
from scipy import special

from kerakit.data.codec import Codec, Inputs
from kerakit.data.rows import Rows
from kerakit.data.table_codec import ClassificationCodec
from kerakit.models.table_model import TableModel
from kerakit.tensors import softmax
from kerakit.training.objectives import ClassForm, class_form


class Classifier(TableModel):
    """Trains on logits, and shows each loss and metric the form that it expects."""

    codec_class = ClassificationCodec

    @property
    def classes(self) -> np.ndarray:
        """The labels, in the order of `predict_proba`'s columns."""
        self._check_adapted()
        return self.codec.targets.as_array()

    def predict(
        self,
        x: Any,
        batch_size: int | None = None,
        verbose: int | str = "auto",
        steps: int | None = None,
        callbacks: Any = None,
    ) -> np.ndarray:
        """Returns each row's likeliest label, in the form that `y` had."""
        probabilities = self.predict_proba(x, batch_size, verbose, steps, callbacks)
        return self.codec.targets.restore(probabilities.argmax(axis=1))

    def predict_proba(
        self,
        x: Any,
        batch_size: int | None = None,
        verbose: int | str = "auto",
        steps: int | None = None,
        callbacks: Any = None,
    ) -> np.ndarray:
        """Returns probabilities, (rows, classes), in the order of `classes`."""
        logits = self._predict_outputs(
            x, batch_size=batch_size, verbose=verbose, steps=steps, callbacks=callbacks
        )
        return special.softmax(logits, axis=1)

    def _serve(self, x: Inputs) -> dict[str, Any]:
        logits = ops.cast(self._point(self(x)), "float32")
        return {"label": ops.argmax(logits, axis=1), "probabilities": softmax(logits)}

    def _output_units(self) -> int:
        return 1 if len(self.codec.targets) == 2 else len(self.codec.targets)

    def _finish(self, outputs: Any) -> Any:
        if len(self.codec.targets) == 2:  # The softmax of (0, z) is a sigmoid.
            return ops.concatenate([ops.zeros_like(outputs), outputs], axis=-1)
        return outputs

    def _initialize(self, rows: Rows) -> None:
        if self._needs_loss_per_nat():
            # At its full price, no weight at all is worth it to a handful of rows.
            rows_per_class = len(rows) / len(self.codec.targets)
            self._set_loss_per_nat(min(rows_per_class / 25, 1))

    def _as_answers(self, outputs: Any) -> Any:
        return softmax(outputs)

    def _default_loss(self) -> keras.losses.Loss:
        return keras.losses.SparseCategoricalCrossentropy(from_logits=True)

    def _row_losses(self, y: Any, outputs: Any) -> Any:
        marks = ops.one_hot(y, len(self.codec.targets))
        return -ops.sum(marks * ops.log_softmax(outputs), axis=1)

    def _codec_for(self, rows: Rows) -> Codec:
        codec: Any = super()._codec_for(rows)
        if self.compiled:
            for form in (self._loss_form, self._metric_form):
                form(len(codec.targets))
        return codec

    def _accept_objectives(self, losses: list[Any], metrics: list[Any]) -> None:
        # The forms depend on the number of classes, which may not be known yet.
        forms: list[Callable[[int], tuple[ClassForm, bool]]] = [
            functools.partial(class_form, objectives)
            for objectives in (losses, metrics)
        ]
        if not losses:  # To ask the default loss, Keras would import TensorFlow.
            forms[0] = lambda class_count: (ClassForm.SPARSE, True)
        if self.codec is not None:
            for form in forms:
                form(len(self.codec.targets))
        self._loss_form, self._metric_form = forms

    def _loss_arguments(self, x: Inputs, y: Any, y_pred: Any) -> tuple[Any, Any]:
        return self._in_form(*self._loss_form(len(self.codec.targets)), y, y_pred)

    def _metric_arguments(self, x: Inputs, y: Any, y_pred: Any) -> tuple[Any, Any]:
        return self._in_form(*self._metric_form(len(self.codec.targets)), y, y_pred)

    def _in_form(
        self, form: ClassForm, from_logits: bool, y: Any, logits: Any
    ) -> tuple[Any, Any]:
        logits = ops.cast(logits, "float32")
        if form is ClassForm.BINARY:
            y, logits = ops.cast(y[:, None], "float32"), logits[:, 1:] - logits[:, :1]
            return y, logits if from_logits else ops.sigmoid(logits)
        if form is ClassForm.ONE_HOT:
            y = ops.one_hot(y, len(self.codec.targets))
        return y, logits if from_logits else softmax(logits)

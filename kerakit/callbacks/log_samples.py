"""Shows what a sequence model writes while it trains."""

import math
from collections.abc import Callable
from typing import Any

import keras
import numpy as np

from kerakit.arguments import check_integer, check_list, check_same_length

_TIMES_BY_DEFAULT = 10


class LogSamples(keras.callbacks.Callback):
    """Prints the model's outputs for a few inputs, now and then and after `fit`.

    It calls the model's `generate` if it has one, and else its `predict`.

    Args:
        x: Sources, or prompts.
        y: The right outputs, to show beside any that differ.
        every: The number of epochs between samples. By default, a tenth of them.
        print_fn: Takes each report, as a string.
        **options: Passed to the model, such as `search=Beam(5)` or `max_length=80`.

    Attributes:
        samples: The last `fit`'s outputs, by the number of epochs done.

    Example:

    >>> callback = LogSamples(["chat", "eau"], [["ʃ", "a"], ["o"]], every=5)
    """

    def __init__(
        self,
        x: Any,
        y: Any = None,
        every: int | None = None,
        print_fn: Callable[[str], Any] = print,
        **options: Any,
    ) -> None:
        super().__init__()
        self.x = check_list("x", x, of="inputs")
        self._batch = x if isinstance(x, np.ndarray) else self.x
        self.y = [None] * len(self.x) if y is None else check_list("y", y, of="outputs")
        check_same_length(x=self.x, y=self.y)
        self.every = None if every is None else check_integer("every", every)
        self.print_fn = print_fn
        self.options = {"verbose": 0} | options
        self.samples: dict[int, list[Any]] = {}

    def on_train_begin(self, logs: Any = None) -> None:
        self.samples, self._epochs_done = {}, 0
        self._outputs()  # An input that the model refuses should cost no training.

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self._epochs_done = epoch + 1
        every = self.every or math.ceil(self.params["epochs"] / _TIMES_BY_DEFAULT)
        if self._epochs_done % every == 0:
            self._report(self._outputs())

    def on_train_end(self, logs: Any = None) -> None:
        # Better weights than the last epoch's may have been restored.
        if (outputs := self._outputs()) != self.samples.get(self._epochs_done):
            self._report(outputs)

    def _outputs(self) -> list[Any]:
        answer = getattr(self.model, "generate", self.model.predict)
        outputs = answer(self._batch, **self.options)
        return check_list("the model's result", outputs, of="outputs")

    def _report(self, outputs: list[Any]) -> None:
        self.samples[self._epochs_done] = outputs
        lines = [f"\nAfter epoch {self._epochs_done}:"]
        for given, output, wanted in zip(self.x, outputs, self.y, strict=True):
            shown = "(unfinished)" if output is None else _as_text(output)
            if not hasattr(self.model, "generate"):
                shown = f"{_as_text(given)} -> {shown}"
            if wanted is not None and not np.array_equal(wanted, output):
                shown += f"   (should be {_as_text(wanted)})"
            lines.append(f"  {shown}")
        self.print_fn("\n".join(lines))


def _as_text(row: Any) -> str:
    return " ".join(map(str, row)) if isinstance(row, list | tuple) else str(row)

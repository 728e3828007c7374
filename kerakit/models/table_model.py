"""The base of the models whose rows are a table's."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import keras
import numpy as np
from keras import ops

from kerakit.data import survey
from kerakit.data.codec import Codec, Inputs
from kerakit.data.rows import Rows
from kerakit.layers.feed_forward import check_hidden_units
from kerakit.layers.one_hot_columns import OneHotColumns
from kerakit.models.base import BaseModel
from kerakit.training.budget import Budget
from kerakit.training.chunks import Chunk
from kerakit.training.optimizers import DefaultAdam, DefaultOptimizer

_LARGEST_BATCH = 512
_MAX_ROWS_PER_CALL = 4096
_MAX_FEATURES_PER_CALL = 2**24


class TableModel(BaseModel):
    """Encodes a table's columns for a dense network.

    A public model has two parents. A `Regressor` or a `Classifier` says what the
    outputs mean, and a `LassoModel` or a `BayesianModel` supplies the network.

    Args:
        hidden_units: The size of each hidden layer.
        activation: The activation of the hidden layers.
        seed: Makes training repeatable.
    """

    def __init__(
        self,
        hidden_units: Sequence[int],
        activation: Any,
        seed: int | None,
        **kwargs: Any,
    ) -> None:
        super().__init__(seed=seed, **kwargs)
        self.autocast = False  # Half precision would confuse categories' codes.
        self.hidden_units = check_hidden_units(hidden_units)
        self.activation = keras.activations.get(activation)

    def build(self, input_shape: Any) -> None:
        self._check_adapted()
        self.one_hot = OneHotColumns(self.codec.slots, dtype="float32", name="one_hot")
        self.one_hot.build((None, len(self.codec.slots)))
        self._build_network(self._build_front(len(self.one_hot.sources)))

    def call(self, inputs: Inputs, training: bool = False) -> Any:
        self._check_encoded(inputs, with_targets=False)
        return self._outputs(inputs["features"], training)

    def compute_output_shape(self, input_shape: Any) -> Any:
        return input_shape["features"][0], len(self.codec.targets)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "hidden_units": list(self.hidden_units),
            "activation": keras.activations.serialize(self.activation),
        }

    def _build_front(self, width: int) -> int:
        """Makes the layers before the network, and returns their output's width."""
        return width

    def _build_network(self, width: int) -> None:
        raise NotImplementedError

    def _outputs(self, slots: Any, training: bool) -> Any:
        """Returns what `model(x)` does, given `x["features"]`."""
        raise NotImplementedError

    def _output_units(self) -> int:
        raise NotImplementedError

    def _network_inputs(self, features: Any, gated: Any) -> Any:
        """Returns what the network sees of the features, before and after any gate."""
        return gated

    def _finish(self, outputs: Any) -> Any:
        """Turns the network's outputs into the model's."""
        return outputs

    def _point(self, outputs: Any) -> Any:
        """Turns the model's outputs into a prediction, (rows, targets or classes)."""
        return outputs

    def _as_answers(self, outputs: Any) -> Any:
        """Returns outputs on the scale where equal changes matter equally."""
        return outputs

    def _row_losses(self, y: Any, outputs: Any) -> Any:
        """Returns each row's squared error or cross-entropy, given encoded targets."""
        raise NotImplementedError

    def _default_optimizer(self) -> DefaultOptimizer:
        return DefaultAdam(0.01)

    def _budget(self, rows: Rows | None) -> Budget:
        count = 0 if rows is None else len(rows)
        batch_size = min(max(count // 100, 32), _LARGEST_BATCH)
        return Budget(batch_size, updates=4000, max_passes=1000)

    def _evaluation_batch_size(self, codec: Codec, rows: Rows) -> int:
        budget = replace(self._budget(rows), batch_size=_LARGEST_BATCH)
        return budget.pick_batch_size(len(rows))

    def _needs_loss_per_nat(self) -> bool:
        return False

    def _set_loss_per_nat(self, value: float) -> None:
        """Is told how much of a row's loss one nat of a prior should be worth."""
        raise NotImplementedError

    def _loss_per_row_loss(self, x: Any, y: Any, y_pred: Any, weights: Any) -> Any:
        """Returns a batch's compiled, weighted loss over its mean `_row_losses`."""
        return ops.mean(ops.cast(1 if weights is None else weights, "float32"))

    def _sample(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """Returns the encoded `x` and `y` of a few rows that count, shuffled."""
        rows = rows.without_weightless()
        size = min(
            len(rows),
            survey.WAVE_ROWS,
            _MAX_FEATURES_PER_CALL // len(self.one_hot.sources),
        )
        chosen = np.random.default_rng(0).choice(len(rows), size, replace=False)
        x, y, *_ = self.codec.encode(rows.take(chosen), ())
        return x["features"], y

    def _sample_features(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """As `_sample`, with the categories spread out."""
        slots, y = self._sample(rows)
        return ops.convert_to_numpy(self.one_hot(slots)), y

    def _copies(self) -> int:
        """The number of networks that a prediction runs."""
        return 1

    def _map_table(
        self,
        name: str,
        function: Any,
        x: Any,
        *extra: Any,
        copies: int = 0,
        **options: Any,
    ) -> Any:
        """Returns `function(encoded x, *extra)` for every row; `name` identifies it."""
        self._check_adapted()
        hidden = (copies or self._copies()) * max(self.hidden_units, default=1)
        cells = max(len(self.one_hot.sources), 8 * hidden)
        limit = max(min(_MAX_ROWS_PER_CALL, _MAX_FEATURES_PER_CALL // cells), 1)

        def run(chunk: Chunk) -> np.ndarray:
            return self._runner.call(name, function, chunk.arrays[0], *extra)

        return self._map_rows(run, x, max_rows=lambda _: limit, **options)

    def _predict_outputs(self, x: Any, **options: Any) -> np.ndarray:
        outputs = self._map_table(
            "predict", lambda x: self._point(self(x)), x, **options
        )
        return outputs.astype(np.float64).reshape(-1, len(self.codec.targets))

"""A planner that learns from demonstrations."""

import math
from typing import Any, NamedTuple, Self

import keras
import numpy as np
from keras import ops

from kerakit.arguments import check_choice, check_integer, check_number
from kerakit.data.codec import Inputs, Shape
from kerakit.data.route_codec import GEOMETRY, RouteCodec
from kerakit.data.rows import Rows
from kerakit.data.vocabulary import BOUNDARY
from kerakit.layers import grid_rules
from kerakit.layers.lstm_network import LSTMNetwork
from kerakit.layers.recurrent_encoder import check_encoder_units
from kerakit.layers.value_network import ValueNetwork
from kerakit.layers.value_policy import IMPOSSIBLE
from kerakit.models.decoder_model import DecoderModel, Decoding
from kerakit.training.budget import Budget
from kerakit.training.optimizers import DefaultAdam
from kerakit.worlds.grid_world import SPACE


class _Encoder(NamedTuple):
    """The defaults and the limits that go with one encoder."""

    units: int
    num_layers: int
    dropout: float
    weight_decay: float | None
    updates: int
    max_passes: int
    max_cells: int
    cells_per_call: int


_ENCODERS = {
    "value": _Encoder(
        units=16,
        num_layers=1,
        dropout=0.0,
        weight_decay=None,
        updates=2000,
        max_passes=500,
        max_cells=1024 * 1024,
        cells_per_call=2**18,
    ),
    "lstm": _Encoder(
        units=64,
        num_layers=3,
        dropout=0.05,
        weight_decay=0.1,
        updates=10_000,
        max_passes=300,
        max_cells=64 * 64,
        cells_per_call=2**15,
    ),
}
_MAX_SIDE = 2048
_CELLS_PER_BATCH = 2**14


@keras.saving.register_keras_serializable(package="kerakit")
class Seq2SeqPlanner(DecoderModel):
    """Learns to plan routes across grid worlds, from routes that it is shown.

    `x` is a list of `GridWorld`s or map texts, of any sizes, and `y` is a list of
    plans. The planner knows the geometry and which actions are legal. It never
    sees a world's costs: what to prefer, it learns from the plans. `predict`
    returns a legal plan that ends on the destination, or `None`.

    `model(x)` takes the `x` from `model.encode(worlds, plans)`, and returns
    teacher-forced logits, (rows, steps, 7): for the end, and then for each of
    `kerakit.worlds.ACTIONS`.

    Args:
        encoder: `"value"` learns a cost for each cell kind and computes shortest
            paths with them, so it plans on maps of any size up to 1,048,576 cells.
            `"lstm"` reads the map as a sequence, and is good only at the sizes it
            was trained on, up to 4,096 cells.
        units: The size of the LSTM layers: 16 for `"value"`, 64 for `"lstm"`.
        num_layers: The LSTM layers in a stack: 1 for `"value"`, 3 for `"lstm"`.
        attention: For `"lstm"`: whether the decoder attends to the whole map.
        positions: For `"lstm"`: whether cells are told their rows and columns, and
            the decoder reads the cell that it stands on and its neighbours.
        bidirectional: For `"lstm"`: whether the map is read from both ends.
        mask_illegal: For `"lstm"`: whether illegal actions are ruled out. If not,
            the network must learn the rules too.
        augment: For `"lstm"`: whether training also shows each route mirrored and
            turned.
        dropout: For `"lstm"`: the dropout rate, 0.05 by default.
        seed: Makes training repeatable.

    Example:

    >>> from kerakit.worlds import sample
    >>> planner = Seq2SeqPlanner(seed=0)
    >>> history = planner.fit(*sample(200, seed=0), epochs=50, verbose=0)
    >>> planner.predict(["SE\\n.D", "S#D"])
    [['down', 'right'], None]
    """

    codec_class = RouteCodec

    def __init__(
        self,
        encoder: str = "value",
        units: int | None = None,
        num_layers: int | None = None,
        attention: bool = True,
        positions: bool = True,
        bidirectional: bool = True,
        mask_illegal: bool = True,
        augment: bool = True,
        dropout: float | None = None,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(seed=seed, **kwargs)
        self.encoder = check_choice("encoder", encoder, _ENCODERS)
        defaults = _ENCODERS[encoder]
        self.units = check_encoder_units(
            defaults.units if units is None else units,
            bidirectional and encoder == "lstm",
        )
        self.num_layers = check_integer(
            "num_layers", defaults.num_layers if num_layers is None else num_layers
        )
        self.dropout = check_number(
            "dropout", defaults.dropout if dropout is None else dropout, below=1
        )
        self.aids = {
            "attention": attention,
            "positions": positions,
            "bidirectional": bidirectional,
            "mask_illegal": mask_illegal,
            "augment": augment,
        }
        changed = [f"{name}=False" for name, is_on in self.aids.items() if not is_on]
        changed += [f"dropout={dropout}"] if dropout else []
        if changed and encoder == "value":
            raise ValueError(
                "This option applies only to `encoder='lstm'`. "
                f"Received: {changed[0]} with encoder='value'"
            )

    def build(self, input_shape: Any) -> None:
        self._check_adapted()
        arguments: dict[str, Any] = {
            "vocabulary_size": len(self.codec.cells),
            "units": self.units,
            "num_layers": self.num_layers,
            "dtype": self.dtype_policy,
            "name": "network",
        }
        self.network = (
            ValueNetwork(**arguments)
            if self.encoder == "value"
            else LSTMNetwork(**arguments | self.aids, dropout=self.dropout)
        )
        self.network.build((None, None, None))

    def call(self, inputs: Inputs, training: bool = False) -> Any:
        self._check_encoded(inputs)
        cells, previous = ops.cast(inputs["cells"], "int32"), inputs["previous"]
        travelled = ops.cumsum(grid_rules.shifts(previous), axis=1)
        positions = grid_rules.find(cells, grid_rules.SOURCE) + travelled
        legal = grid_rules.legal_actions(cells, positions, inputs["due"])
        return self.network(cells, previous, positions, legal, training=training)

    def compute_output_shape(self, input_shape: Any) -> Any:
        # Inside an agent, `summary` asks without a shape.
        steps = input_shape["previous"] if input_shape else (None, None)
        return (*steps, grid_rules.ACTION_COUNT)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "encoder": self.encoder,
            "units": self.units,
            "num_layers": self.num_layers,
            "dropout": self.dropout,
            **self.aids,
        }

    def cell_costs(self) -> dict[str, float]:
        """Returns the learned cost of crossing each cell kind, where a space costs 1.

        An enemy's includes the attack, and a life's the take. The source and the
        destination count as spaces, and walls are never crossed. If the training maps
        had no spaces, only the ratios between the other costs mean anything.
        """
        self._check_adapted()
        if self.encoder != "value":
            raise ValueError(
                "Only `encoder='value'` learns a cost for each cell kind. "
                f"Received: encoder={self.encoder!r}"
            )
        costs = ops.convert_to_numpy(self.network.encoder.costs()).tolist()
        return {
            symbol: costs[id_]
            for symbol, id_ in self.codec.cells.ids.items()
            if symbol == SPACE or symbol not in GEOMETRY.ids
        }

    def extend(self, x: Any, y: Any = None) -> Self:
        """Returns a copy that also knows the cell kinds in the worlds `x`.

        The copy keeps every weight, and is not compiled. Its new kinds are at first
        as good as spaces, until you `fit` it on routes that show otherwise.
        """
        return self._extended(x, y, like=grid_rules.SPACE)

    def _start_decoding(self, ids: Any, width: int) -> Decoding:
        cells = ops.cast(ids, "int32")
        encoded, decoder_state = self.network.start(cells, width)

        def step(previous: Any, state: Any) -> tuple[Any, Any, Any]:
            walk = grid_rules.advance(state[0], cells, previous)
            logits, decoder_state = self.network.step(
                encoded, state[1], previous, walk.positions, walk.legal
            )
            allowed = (logits > IMPOSSIBLE / 2) & walk.obeyed[..., None]
            return logits, allowed, (walk, decoder_state)

        def accepts(state: Any) -> Any:
            return state[0].obeyed & state[0].legal[..., BOUNDARY]

        walk = grid_rules.start_walk(cells, self.codec.cells, width)
        return Decoding(step, (walk, decoder_state), accepts)

    def _length_rule(self) -> tuple[int, int]:
        return 2, 0  # Enough to cross every cell once, with an attack on each.

    def _max_hypotheses(self, shape: Shape) -> int:
        return min(
            max(_ENCODERS[self.encoder].cells_per_call // (shape[0] * shape[1]), 1), 512
        )

    def _check_rows(self, rows: Rows) -> None:
        limit = _ENCODERS[self.encoder].max_cells
        for index, world in enumerate(rows.x):
            height, width = world.shape
            if height * width > limit or height > _MAX_SIDE or width > _MAX_SIDE:
                raise ValueError(
                    f"With encoder={self.encoder!r} a map may have at most {limit:,} "
                    f"cells, and {_MAX_SIDE:,} on a side. `kerakit.worlds.solve` takes "
                    f"larger ones. Received: world {index}, which is {height}x{width}"
                )

    def _default_optimizer(self) -> DefaultAdam:
        weight_decay = _ENCODERS[self.encoder].weight_decay
        return DefaultAdam(0.005, weight_decay=weight_decay, clipvalue=5.0)

    def _budget(self, rows: Rows | None) -> Budget:
        areas = [1] if rows is None else [math.prod(world.shape) for world in rows.x]
        batch_size = int(np.clip(_CELLS_PER_BATCH / np.mean(areas), 2, 64))
        defaults = _ENCODERS[self.encoder]
        return Budget(batch_size, defaults.updates, defaults.max_passes)

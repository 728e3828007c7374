"""The planner's default encoder."""

import math
from typing import Any

import keras
from keras import ops

from kerakit.arguments import check_integer
from kerakit.data.route_codec import GEOMETRY
from kerakit.layers import grid_rules
from kerakit.layers.value_propagation import ValuePropagation

# Lets a lone exponent travel as far as it must at a network's learning rate.
_GAIN = 10.0
# Further apart, the smallest cost would be lost in float32 sums of the largest.
_COST_RANGE = (0.01, 1000.0)


@keras.saving.register_keras_serializable(package="kerakit")
class ValueEncoder(keras.layers.Layer):
    """Learns a cost for each cell kind, and propagates it from the destination.

    Ids 0 to 4 are padding, space, wall, source and destination. Padding and walls
    cannot be entered, and the other three cost 1, which sets the unit. The cost of
    every higher id is learned, starting from 1, between 0.01 and 1,000.

    Args:
        vocabulary_size: The number of ids.

    Call arguments:
        cells: Ids, (batch, height, width).

    Returns:
        (batch, height, width): the learned cost of stepping onto each cell and
        going on to the destination; `inf` where that cannot be done.

    Example:

    >>> values = ValueEncoder(5)(keras.ops.array([[[3, 2], [1, 4]]]))
    >>> keras.ops.convert_to_numpy(values).tolist()
    [[[3.0, inf], [2.0, 1.0]]]
    """

    def __init__(self, vocabulary_size: int, **kwargs: Any) -> None:
        super().__init__(**{"dtype": "float32"} | kwargs)
        self.vocabulary_size = check_integer(
            "vocabulary_size", vocabulary_size, minimum=len(GEOMETRY)
        )
        self.propagation = ValuePropagation(dtype=self.dtype_policy)

    def build(self, input_shape: Any) -> None:
        lowest, highest = (math.log(cost) / _GAIN for cost in _COST_RANGE)
        self.cost_exponents = self.add_weight(
            (self.vocabulary_size,),
            "zeros",
            constraint=lambda exponents: ops.clip(exponents, lowest, highest),
            name="cost_exponents",
        )

    def call(self, cells: Any) -> Any:
        cells = ops.cast(cells, "int32")
        costs = ops.take(self.costs(), cells)
        costs = ops.where(grid_rules.is_passable(cells), costs, math.inf)
        return self.propagation(costs, cells == grid_rules.DESTINATION)

    def costs(self) -> Any:
        """Returns the cost of each id, (vocabulary_size,); 1 where none is learned."""
        learned = ops.arange(self.vocabulary_size) >= len(GEOMETRY)
        return ops.exp(ops.where(learned, self.cost_exponents * _GAIN, 0))

    def compute_output_shape(self, input_shape: Any) -> Any:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"vocabulary_size": self.vocabulary_size}

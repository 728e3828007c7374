"""Differentiable shortest paths on a grid."""

import math
from typing import Any

import keras
from keras import ops

from kerakit.worlds.grid_world import MOVES

# Each round doubles the length of route that the gradient has travelled.
_MAX_DOUBLINGS = 32
# Looking for a change costs more than an update.
_UPDATES_PER_CHECK = 4


@keras.saving.register_keras_serializable(package="kerakit")
class ValuePropagation(keras.layers.Layer):
    """Spreads values from the goals across a grid, until they settle.

    Every cell repeats the same min-plus update, `value = cost + the least value
    among its four neighbours`, as often as the grid needs. The gradient flows back
    along each cell's best route, so an earlier layer can learn the costs.

    Call arguments:
        costs: (batch, height, width): the positive cost of each cell; `inf` where
            it cannot be entered.
        goals: (batch, height, width), boolean.

    Returns:
        (batch, height, width): the total cost of the cheapest route from each cell
        to a goal, with both ends counted; `inf` where there is none.

    Example:

    >>> costs = keras.ops.array([[[1.0, 5.0], [2.0, 1.0]]])
    >>> goals = keras.ops.array([[[False, False], [False, True]]])
    >>> keras.ops.convert_to_numpy(ValuePropagation()(costs, goals)).tolist()
    [[[4.0, 6.0], [3.0, 1.0]]]
    """

    def __init__(self, **kwargs: Any) -> None:
        # Long sums of small costs need float32 even under mixed precision.
        super().__init__(**{"dtype": "float32"} | kwargs)

    def call(self, costs: Any, goals: Any) -> Any:
        return _propagate(costs, ops.cast(goals, costs.dtype))

    def compute_output_shape(self, costs_shape: Any) -> Any:
        return costs_shape


# A loop that runs until it settles has no automatic gradient on JAX, and would
# store every round on the other backends.
@ops.custom_gradient
def _propagate(costs: Any, goals: Any) -> Any:
    values = _settle(ops.stop_gradient(costs), goals > 0)

    def gradient(*arguments: Any, upstream: Any = None) -> Any:
        upstream = arguments[0] if upstream is None else upstream
        return _flow_to_goals(upstream, values, goals > 0), ops.zeros_like(goals)

    return values, gradient


def _settle(costs: Any, goals: Any) -> Any:
    def relax(_: Any, values: Any) -> Any:
        left, right, up, down = _neighbours(values)
        nearest = ops.minimum(ops.minimum(left, right), ops.minimum(up, down))
        return ops.minimum(values, costs + nearest)

    def relax_and_check(changed: Any, values: Any) -> Any:
        relaxed = ops.fori_loop(0, _UPDATES_PER_CHECK, relax, values)
        return ops.any(relaxed < values), relaxed

    _, height, width = ops.shape(costs)
    return ops.while_loop(
        lambda changed, values: changed,
        relax_and_check,
        (ops.convert_to_tensor(True), ops.where(goals, costs, math.inf)),
        maximum_iterations=height * width,  # No route is longer, unless costs are < 0.
    )[1]


def _flow_to_goals(upstream: Any, values: Any, goals: Any) -> Any:
    """Gives each cell the sum of `upstream` over all the routes that cross it."""
    batch, height, width = ops.shape(values)
    sink = batch * height * width  # One more cell, where all routes end.
    best_move = ops.argmin(ops.stack(_neighbours(values), axis=-1), axis=-1)
    down, right = (
        ops.array(axis, "int32") for axis in zip(*MOVES.values(), strict=True)
    )
    cells = ops.reshape(ops.arange(sink, dtype="int32"), (batch, height, width))
    reachable = values < math.inf
    successors = ops.where(
        reachable & ~goals, cells + ops.take(down * width + right, best_move), sink
    )

    def double(successors: Any, flow: Any) -> Any:
        arriving = ops.segment_sum(flow, successors, num_segments=sink + 1)
        return ops.take(successors, successors), flow + arriving

    def with_sink(grid: Any, value: Any) -> Any:
        flat = ops.reshape(grid, (-1,))
        return ops.concatenate([flat, ops.full((1,), value, flat.dtype)])

    _, flow = ops.while_loop(
        lambda successors, flow: ops.any(successors != sink),
        double,
        (with_sink(successors, sink), with_sink(ops.where(reachable, upstream, 0), 0)),
        maximum_iterations=_MAX_DOUBLINGS,
    )
    return ops.reshape(flow[:-1], (batch, height, width))


def _neighbours(values: Any) -> list[Any]:
    """Returns the grid as seen after each move; `inf` beyond the edges."""
    padded = ops.pad(values, ((0, 0), (1, 1), (1, 1)), constant_values=math.inf)
    spans = {-1: slice(0, -2), 0: slice(1, -1), 1: slice(2, None)}
    return [padded[:, spans[down], spans[right]] for down, right in MOVES.values()]

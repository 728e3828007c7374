"""All that differs between the backends: how to compile, and where state lives."""

import contextlib
import functools
import itertools
import types
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import keras
from keras import ops

from kerakit.training import streams

Function = Callable[..., Any]


class Backend(ABC):
    """Compiles a model's functions. They take NumPy arrays and give tensors."""

    #: Whether other processes train the same model, and whether this is the first.
    has_peers, is_chief = False, True
    #: Whether each new shape of input costs a compilation.
    compiles_shapes = True

    def __init__(self, model: keras.Model) -> None:
        self.model = model

    def prefers_jit(self) -> bool:
        """What `jit_compile="auto"` means for our models."""
        return True

    def steps_to_repay(self) -> int:
        """The number of steps below which a hasty compilation finishes sooner."""
        return 0

    def refusals(self) -> tuple[type[Exception], ...]:
        """The errors of a full compilation that a hasty one may not have."""
        return ()

    def scope(self) -> AbstractContextManager[Any]:
        """The context in which to make variables after the model's constructor."""
        return contextlib.nullcontext()

    def is_distributed(self) -> bool:
        """Whether batches are split between devices."""
        return False

    def check_scope(self) -> None:  # noqa: B027
        """Refuses to work in a distribution's scope that the model was not made in."""

    def check_placement(self) -> None:
        """Refuses a model whose variables are not where its steps will run."""
        self.check_scope()

    def placeholder(self, batch: Any) -> Any:
        """Returns endless data for Keras's `fit` to count steps with."""
        return (each for each in itertools.repeat(batch))

    def whole_loss(self, compute: Function, y: Any, weights: Any) -> Any:
        """Returns Keras's `compute(weights)`, undoing any division between replicas."""
        return compute(weights)

    def read_metrics(self, read: Function) -> Any:
        """Returns `read()`, the metrics' results, with each row counted once."""
        return read()

    def exchange(self, message: bytes) -> list[bytes]:
        """Returns every worker's message, the chief's first. All must call it."""
        return [message]

    def allow_any_shape(self, stream: Any, shuffle: bool) -> Any:
        """Returns a stream whose batches Keras will accept in any padded shape."""
        return stream

    @abstractmethod
    def compile(self, function: Function, hastily: bool = False) -> Function:
        """Compiles a function that reads the model's weights, for one input shape.

        `hastily` is for one that will seldom run: it compiles sooner, and runs slower.
        """

    @abstractmethod
    def compile_block(self, training: bool, hastily: bool) -> Function:
        """Compiles `(batches, count) -> logs`, a loop over stacked batches."""

    def as_train_function(self, run: Callable[[], Any]) -> Function:
        """Adapts `run` to be called by Keras's `fit`, whose batch it ignores."""
        return lambda data: run()


class TensorFlow(Backend):
    def __init__(self, model: keras.Model) -> None:
        super().__init__(model)
        self.strategy = model.distribute_strategy

    def prefers_jit(self) -> bool:
        # Keras leaves XLA off on a CPU, which is where small steps gain most by it.
        return True

    def steps_to_repay(self) -> int:
        # XLA takes four times as long to compile, and saves milliseconds a step.
        return 1000

    def refusals(self) -> tuple[type[Exception], ...]:
        import tensorflow as tf

        if self.model.jit_compile:
            return tf.errors.InvalidArgumentError, tf.errors.UnimplementedError
        return ()

    def check_scope(self) -> None:
        import tensorflow as tf

        current = tf.distribute.get_strategy()
        if tf.distribute.has_strategy() and current is not self.strategy:
            raise ValueError(
                "To train under a strategy, make or load the model in its `scope()`. "
                f"Received: a model made outside this {type(current).__name__}"
            )

    def allow_any_shape(self, stream: Any, shuffle: bool) -> Any:
        import tensorflow as tf

        # Keras would fix every axis on which the first two batches happen to agree.
        if not isinstance(stream, keras.utils.PyDataset | types.GeneratorType):
            return stream
        first, stream = streams.peek(stream)
        signature = tf.nest.map_structure(
            lambda array: tf.TensorSpec([None] * array.ndim, array.dtype),
            keras.utils.pack_x_y_sample_weight(*first),
        )
        is_generator = isinstance(stream, types.GeneratorType)
        dataset = tf.data.Dataset.from_generator(
            lambda: stream if is_generator else streams.one_epoch(stream, shuffle),
            output_signature=signature,
        )
        if count := streams.count_batches(stream):
            dataset = dataset.apply(tf.data.experimental.assert_cardinality(count))
        return dataset.prefetch(2)

    def compile(self, function: Function, hastily: bool = False) -> Function:
        import tensorflow as tf

        if self.model.run_eagerly:
            return _on_tensors(function)
        concrete = None

        def call(*arrays: Any) -> Any:
            nonlocal concrete
            tensors = [tf.constant(array) for array in tf.nest.flatten(arrays)]
            if concrete is None:
                # Flat arguments, as binding nested ones would double a small call.
                nest = tf.nest.map_structure(lambda _: 0, arrays)
                concrete = tf.function(
                    lambda *flat: function(*tf.nest.pack_sequence_as(nest, flat)),
                    autograph=False,
                    jit_compile=self.model.jit_compile and not hastily,
                ).get_concrete_function(*tensors)
            return concrete(*tensors)

        return call

    def compile_block(self, training: bool, hastily: bool) -> Function:
        step = self.model.train_step if training else self.model.test_step

        def take_step(batch: Any, state: Any) -> Any:
            step(batch)
            return state

        def run_block(batches: Any, count: Any) -> Any:
            _loop(take_step, batches, count, 0)
            return self.model.get_metrics_result()

        return self.compile(run_block, hastily)


class Jax(Backend):
    def steps_to_repay(self) -> int:
        # Without optimisation a step is ten times as slow, and a loop would crawl.
        return 0 if self.model.codec.pads else 50

    def is_distributed(self) -> bool:
        return keras.distribution.distribution() is not None

    def compile(self, function: Function, hastily: bool = False) -> Function:
        variables = self.model.variables

        def pure(values: list[Any], *arguments: Any) -> Any:
            with keras.StatelessScope(list(zip(variables, values, strict=True))):
                return function(*arguments)

        jitted = self._jit(pure, hastily)
        return lambda *arguments: jitted([v.value for v in variables], *arguments)

    def compile_block(self, training: bool, hastily: bool) -> Function:
        import jax

        step = self.model.train_step if training else self.model.test_step
        variables = self._state_variables(training)

        def pure(sharding: Any, state: Any, batches: Any, count: Any) -> Any:
            def take_step(batch: Any, old: Any) -> Any:
                if sharding is not None:  # Inside a call, rows need not divide evenly.
                    batch = jax.lax.with_sharding_constraint(batch, sharding)
                return step(old, batch)[1]

            state = _loop(take_step, batches, count, state)
            with keras.StatelessScope(list(zip(variables[-1], state[-1], strict=True))):
                return self.model.get_metrics_result(), state

        # The state is not donated, so that it survives Ctrl-C.
        @functools.cache
        def jitted(sharding: Any) -> Function:
            return self._jit(functools.partial(pure, sharding), hastily)

        def run_block(batches: Any, count: Any) -> Any:
            logs, state = jitted(self._row_sharding())(_read(variables), batches, count)
            _write(variables, state)
            return logs

        return run_block

    def as_train_function(self, run: Callable[[], Any]) -> Function:
        variables = self._state_variables(training=True)

        def train_function(state: Any, data: Any) -> Any:
            # Keras has emptied the variables, and would lose them on an error.
            _write(variables, state)
            return run(), _read(variables)

        return train_function

    def _row_sharding(self) -> Any:
        distribution = keras.distribution.distribution()
        if distribution is None or not self.model.jit_compile:
            return None
        return distribution.get_data_layout((None,)).backend_layout

    def _state_variables(self, training: bool) -> tuple[list[keras.Variable], ...]:
        model = self.model
        return (
            model.trainable_variables,
            model.non_trainable_variables,
            *([model.optimizer.variables] if training else []),
            model.metrics_variables,
        )

    def _jit(self, function: Function, hastily: bool) -> Function:
        import jax

        if self.model.jit_compile:
            options = {"xla_backend_optimization_level": 0} if hastily else None
            return jax.jit(function, compiler_options=options)
        return jax.disable_jit()(_on_tensors(function))


class Torch(Backend):
    compiles_shapes = False

    def prefers_jit(self) -> bool:
        return False

    def compile(self, function: Function, hastily: bool = False) -> Function:
        import torch

        return torch.no_grad()(_on_tensors(function))

    def compile_block(self, training: bool, hastily: bool) -> Function:
        import torch

        step = self.model.train_step if training else self.model.test_step

        def run_block(batches: Any, count: Any) -> Any:
            with contextlib.nullcontext() if training else torch.no_grad():
                logs = [step(batch_at(batches, i)) for i in range(int(count))]
            return logs[-1]

        return _on_tensors(run_block)


def backend_for(model: keras.Model) -> Backend:
    """Returns the `Backend` that Keras is running on."""
    name = keras.config.backend()
    if name == "tensorflow":
        import tensorflow as tf

        from kerakit.training.strategy import Strategy

        with model.distribute_strategy.scope():
            has_strategy = tf.distribute.has_strategy()
        return Strategy(model) if has_strategy else TensorFlow(model)
    if name == "jax":
        return Jax(model)
    if name == "torch":
        return Torch(model)
    raise ValueError(
        "kerakit runs on the backends 'tensorflow', 'jax' and 'torch'; set "
        f"KERAS_BACKEND to one of them. Received: {name!r}"
    )


def noise_states(model: keras.Model) -> list[keras.Variable]:
    """Returns the states of the layers' seed generators, which are not weights."""
    weights = set(map(id, model.weights))
    return [variable for variable in model.variables if id(variable) not in weights]


def _loop(step: Function, batches: Any, count: Any, state: Any) -> Any:
    """Folds `step(batch, state)` over the first `count` batches."""
    return ops.fori_loop(
        0, count, lambda index, old: step(batch_at(batches, index), old), state
    )


def batch_at(batches: Any, index: Any) -> Any:
    """Returns one batch of a block."""
    return keras.tree.map_structure(lambda stack: stack[index], batches)


def _on_tensors(function: Function) -> Function:
    return lambda *arrays: function(
        *keras.tree.map_structure(ops.convert_to_tensor, arrays)
    )


def _read(variables: tuple[list[keras.Variable], ...]) -> Any:
    return tuple([variable.value for variable in group] for group in variables)


def _write(variables: tuple[list[keras.Variable], ...], state: Any) -> None:
    for group, values in zip(variables, state, strict=True):
        for variable, value in zip(group, values, strict=True):
            variable.assign(value)

"""Runs a model's steps under a `tf.distribute` strategy, with one device's results.

Keras gives each replica its own loss and clips each one's gradient apart, which is
wrong for a mean over tokens, for uneven shares, and for anything else that looks at
a whole batch. Here a replica runs the *network* on its share of the rows, and then
each has all the outputs, for the same loss and metrics.
"""

import functools
from collections.abc import Hashable
from contextlib import AbstractContextManager
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from kerakit.layer_calls import layer_paths
from kerakit.training.backend import Function, TensorFlow, batch_at, noise_states

# Any further shapes share one slower function, as a stream's may be countless.
_MAX_SHAPES = 8
_SEED_STRIDE = 1_000_003


class Strategy(TensorFlow):
    """TensorFlow, for a model that was made in a strategy's scope."""

    def __init__(self, model: keras.Model) -> None:
        super().__init__(model)
        self._replicas = self.strategy.num_replicas_in_sync
        self._local_replicas = len(self.strategy.extended.worker_devices)
        self._functions: dict[Hashable, Function] = {}

    def prefers_jit(self) -> bool:
        return False

    def is_distributed(self) -> bool:
        return True

    def scope(self) -> AbstractContextManager[Any]:
        return self.strategy.scope()

    def check_placement(self) -> None:
        super().check_placement()
        model, extended = self.model, self.strategy.extended
        optimizer = model.optimizer.variables if model.compiled else []
        for variable in (*optimizer, *model.metrics_variables):
            if not extended.variable_created_in_scope(variable.value):
                raise ValueError(
                    "Make the optimizer and the metrics in `strategy.scope()`, as the "
                    f"model was. Received: {variable.path!r}, made outside it"
                )

    def placeholder(self, batch: Any) -> Any:
        # Keras would average a real batch's shares to build on, which fails for masks.
        # With the step traced, nothing is left for it to build.
        if self.model.run_eagerly:
            self._step(False, batch)(batch)
        else:
            self._step(True, batch)
        for layer in layer_paths(self.model).values():
            layer.built = True  # Any that still is not goes unused.
        options = tf.data.Options()
        options.experimental_distribute.auto_shard_policy = (
            tf.data.experimental.AutoShardPolicy.OFF
        )
        zeros = tf.data.Dataset.from_tensors(tf.zeros(self._replicas))
        return zeros.repeat().with_options(options)

    def compile_block(self, training: bool, hastily: bool) -> Function:
        # Blocks follow each worker's own clock, so they must not show in what is sent.
        def run_block(batches: Any, count: Any) -> Any:
            step = self._step(training, batch_at(batches, 0))
            for index in range(count):
                logs = step(batch_at(batches, index))
            return logs

        return run_block

    def whole_loss(self, compute: Function, y: Any, weights: Any) -> Any:
        replicas = tf.distribute.get_strategy().num_replicas_in_sync
        if replicas == 1:
            return compute(weights)
        # Keras divides by the replicas, but neither a sum nor an unweighted scalar.
        if weights is None:
            weights = tf.ones(tf.shape(y)[: 2 if self.model.codec.pads else 1])
        loss = keras.tree.flatten(self.model.loss)[0]
        if getattr(loss, "reduction", None) == "sum":
            weights = weights / replicas
        return compute(weights) * replicas

    def read_metrics(self, read: Function) -> Any:
        if tf.distribute.has_strategy() and tf.distribute.get_replica_context():
            return read()
        # Each replica has counted every row, so their sum would be too large.
        key = "metrics", len(self.model.metrics_variables)
        if key not in self._functions:
            function = tf.function(lambda: self._run(read), autograph=False)
            self._functions[key] = function.get_concrete_function()
        return self._functions[key]()

    @functools.cached_property
    def is_chief(self) -> bool:  # type: ignore[override]
        numbers = self.strategy.experimental_distribute_values_from_function(
            lambda context: context.replica_id_in_sync_group
        )
        return int(self.strategy.experimental_local_results(numbers)[0]) == 0

    @property
    def has_peers(self) -> bool:  # type: ignore[override]
        return self._local_replicas < self._replicas

    def exchange(self, message: bytes) -> list[bytes]:
        def gather(words: Any, size: Any) -> Any:
            context = tf.distribute.get_replica_context()
            sizes = context.all_gather(size[None], axis=0)
            words = tf.pad(words, [(0, tf.reduce_max(sizes) // 8 + 1 - tf.size(words))])
            return context.all_gather(words[None], axis=0), sizes

        if "exchange" not in self._functions:
            self._functions["exchange"] = tf.function(
                lambda words, size: self._run(gather, words, size),
                [tf.TensorSpec([None], "int64"), tf.TensorSpec([], "int32")],
                autograph=False,
            )
        words = np.frombuffer(message + bytes(8 - len(message) % 8), np.int64)
        rows, sizes = self._functions["exchange"](words, len(message))
        pairs = zip(rows.numpy(), sizes.numpy(), strict=True)
        return [row.tobytes()[:size] for row, size in pairs][:: self._local_replicas]

    def _run(self, function: Function, *arguments: Any) -> Any:
        """Runs a function on every replica, and returns the result of one."""
        with self.scope():
            results = self.strategy.run(function, arguments)
        return self.strategy.experimental_local_results(results)[0]

    def _step(self, training: bool, batch: Any) -> Function:
        """Returns `batch -> logs`, for any number of rows of this shape."""

        def step(batch: Any) -> Any:
            return self._run(functools.partial(self._replica_step, training), batch)

        def on_tensors(function: Function) -> Function:
            return lambda batch: function(tf.nest.map_structure(tf.constant, batch))

        if self.model.run_eagerly:
            return on_tensors(step)
        arrays = tf.nest.flatten(batch)
        specs = [tf.TensorSpec((None, *a.shape[1:]), a.dtype) for a in arrays]
        is_one_too_many = (training, *specs) not in self._functions and (
            sum(key[0] is training for key in self._functions) >= _MAX_SHAPES  # type: ignore[index]
        )
        if is_one_too_many:
            specs = [tf.TensorSpec([None] * a.ndim, a.dtype) for a in arrays]
        if (key := (training, *specs)) not in self._functions:
            traced = tf.function(step, autograph=False).get_concrete_function(
                tf.nest.pack_sequence_as(batch, specs)
            )
            self._functions[key] = on_tensors(traced)
        return self._functions[key]

    def _replica_step(self, training: bool, batch: Any) -> Any:
        """Keras's `train_step` or `test_step`, given the whole batch."""
        model = self.model
        x, y, weights = keras.utils.unpack_x_y_sample_weight(batch)
        rows = tf.shape(y)[0]
        size = (rows + self._replicas - 1) // self._replicas
        start = _replica_number() * size
        count = tf.clip_by_value(rows - start, 0, size)
        with tf.GradientTape(watch_accessed_variables=training) as tape:
            # With no rows of its own, a replica runs one and drops the result.
            places = (start + tf.range(tf.maximum(count, 1))) % rows
            own = self._own_outputs(x, places, training)[:count]
            own_terms = sum(model.losses, 0.0) * tf.cast(count / rows, "float32")
            y_pred = self._all_outputs(own, start, size, rows)
            loss = model.compute_loss(x, y, y_pred, weights, training)
            # By now the layers hold the `add_loss` terms of the replica that ran last.
            share = (loss - sum(model.losses, 0.0)) / self._replicas + own_terms
            share = model.optimizer.scale_loss(share)
        if training and (variables := model.trainable_variables):
            gradients = self._ready_to_add(tape.gradient(share, variables))
            model.optimizer.apply(gradients, variables)
        tracker = next(metric for metric in model.metrics if metric.name == "loss")
        tracker.update_state(loss, rows)
        return model.compute_metrics(x, y, y_pred, weights)

    def _own_outputs(self, x: Any, places: Any, training: bool) -> Any:
        """Runs the network on this replica's share of the rows."""
        number = _replica_number()
        share = tf.nest.map_structure(lambda part: tf.gather(part, places), x)
        self._shift_noise(number)
        outputs = self.model(share, training=training)
        self._shift_noise(-number)
        return tf.cast(outputs, "float32")

    def _all_outputs(self, own: Any, start: Any, size: Any, rows: Any) -> Any:
        """Returns every row's outputs, with gradients for this replica's alone."""
        padding = [(0, size - tf.shape(own)[0])] + [(0, 0)] * (own.shape.rank - 1)
        shape, own = (None, *own.shape[1:]), tf.pad(own, padding)
        context = tf.distribute.get_replica_context()
        every = tf.stop_gradient(context.all_gather(tf.stop_gradient(own), axis=0))
        # Every replica has a part of each penalty, but these rows are this one's alone.
        own = tf.custom_gradient(lambda t: (t, lambda up: up * self._replicas))(own)
        joined = tf.concat([every[:start], own, every[start + size :]], axis=0)
        return tf.ensure_shape(joined[:rows], shape)

    def _shift_noise(self, number: Any) -> None:
        """Gives a replica noise of its own, though all start from the same seeds."""
        for state in noise_states(self.model):
            shift = tf.cast(tf.stack([number * _SEED_STRIDE, 0]), state.dtype)
            state.assign(state.value + shift)

    def _ready_to_add(self, gradients: list[Any]) -> list[Any]:
        """Gives the first replica the sum of the gradients, and the others zeros.

        Keras clips, and looks for an overflow, before it adds them up.
        """
        outer = self.model.optimizer
        optimizer = getattr(outer, "inner_optimizer", outer)
        clips = optimizer.clipnorm or optimizer.global_clipnorm or optimizer.clipvalue
        if not clips and optimizer is outer:
            return gradients
        context = tf.distribute.get_replica_context()
        sums = context.all_reduce("SUM", [g for g in gradients if g is not None])
        is_first = tf.cast(_replica_number() == 0, "float32")
        parts = (tf.scalar_mul(is_first, each) for each in sums)  # A NaN stays one.
        return [None if g is None else next(parts) for g in gradients]


def _replica_number() -> Any:
    number = tf.distribute.get_replica_context().replica_id_in_sync_group
    return tf.cast(number, "int32")

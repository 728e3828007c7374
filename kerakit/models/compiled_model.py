"""What a model trains with: its loss, metrics and optimizer, and their defaults."""

import functools
from typing import Any

import keras
import numpy as np

from kerakit.data.codec import Inputs
from kerakit.models.served_model import ServedModel
from kerakit.training import objectives, progress
from kerakit.training.optimizers import DefaultOptimizer
from kerakit.training.runner import Runner


class CompiledModel(ServedModel):
    """A model for which `compile` is optional."""

    def __init__(self, seed: int | None = None, **kwargs: Any) -> None:
        super().__init__(seed=seed, **kwargs)
        self._runner = Runner(self)
        self.jit_compile = self._runner.backend.prefers_jit()

    def _default_loss(self) -> keras.losses.Loss:
        raise NotImplementedError

    def _default_optimizer(self) -> DefaultOptimizer:
        raise NotImplementedError

    def _default_metrics(self) -> list[keras.metrics.Metric]:
        return []

    def _accept_objectives(self, losses: list[Any], metrics: list[Any]) -> None:
        """Refuses, or prepares for, the losses and metrics that a user compiles."""
        raise NotImplementedError

    def _loss_arguments(self, x: Inputs, y: Any, y_pred: Any) -> tuple[Any, Any]:
        """Turns the encoded `y` and the network's output into what the loss sees."""
        raise NotImplementedError

    def _metric_arguments(self, x: Inputs, y: Any, y_pred: Any) -> tuple[Any, Any]:
        """Turns them into what the metrics see."""
        raise NotImplementedError

    def compile(
        self,
        optimizer: Any = None,
        loss: Any = None,
        loss_weights: Any = None,
        metrics: Any = None,
        weighted_metrics: Any = None,
        run_eagerly: bool = False,
        steps_per_execution: int = 1,
        jit_compile: bool | str = "auto",
        auto_scale_loss: bool = True,
    ) -> None:
        """As in Keras, but optional: whatever is left out gets the model's default.

        `steps_per_execution` has no effect, as `fit` already runs as many steps in
        each compiled call as it can. XLA is on by default, except on PyTorch
        and for jobs too short to repay it; `jit_compile=True` uses it for those too.
        """
        self._accept_objectives(
            objectives.flatten(loss), objectives.flatten(metrics, weighted_metrics)
        )
        self._runner.backend.check_scope()
        runner = Runner(self, may_hurry=jit_compile == "auto")
        automatic = jit_compile == "auto" and not run_eagerly
        with runner.backend.scope():
            if metrics is None:
                # Given `None`, Keras would keep the metrics of an earlier `compile`.
                metrics = self._default_metrics() or ([] if self.compiled else None)
            super().compile(
                optimizer=self._default_optimizer() if optimizer is None else optimizer,
                loss=self._default_loss() if loss is None else loss,
                loss_weights=loss_weights,
                metrics=metrics,
                weighted_metrics=weighted_metrics,
                run_eagerly=run_eagerly,
                jit_compile=runner.backend.prefers_jit() if automatic else jit_compile,
                auto_scale_loss=auto_scale_loss,
            )
        self._runner = runner
        self._has_default_loss = loss is None
        self._requested_jit_compile = jit_compile

    def compute_loss(
        self,
        x: Any = None,
        y: Any = None,
        y_pred: Any = None,
        sample_weight: Any = None,
        training: bool = True,
    ) -> Any:
        y, y_pred = self._loss_arguments(x, y, y_pred)
        compute = functools.partial(
            super().compute_loss, x, y, y_pred, training=training
        )
        return self._runner.backend.whole_loss(compute, y, sample_weight)

    def compute_metrics(
        self, x: Any, y: Any, y_pred: Any, sample_weight: Any = None
    ) -> Any:
        y, y_pred = self._metric_arguments(x, y, y_pred)
        return super().compute_metrics(x, y, y_pred, sample_weight)

    def get_metrics_result(self) -> Any:
        # Keras asks after each epoch, and working them out again op by op would be
        # a fifth of a small model's epoch.
        runner = self._runner
        return runner.take_unread_logs() or runner.backend.read_metrics(
            super().get_metrics_result
        )

    def reset_metrics(self) -> None:
        self._runner.unread_logs = None
        super().reset_metrics()

    def save_own_variables(self, store: Any) -> None:
        super().save_own_variables(store)
        if self._runner.progress:
            self._runner.progress.save(store)

    def load_own_variables(self, store: Any) -> None:
        names = set(store.keys())
        extra = {name for name in names if name.startswith(progress.PREFIX)}
        super().load_own_variables({name: store[name] for name in names - extra})
        if self._runner.progress:
            self._runner.progress.load({n: np.array(store[n]) for n in extra})

    def get_compile_config(self) -> dict[str, Any]:
        if not self.compiled:
            return {}
        # What was asked for is saved: the best `jit_compile` depends on the backend.
        return super().get_compile_config() | {
            "jit_compile": self._requested_jit_compile,
            "optimizer_built": self.optimizer.built,
            **({"loss": None} if self._has_default_loss else {}),
        }

    def compile_from_config(self, config: dict[str, Any]) -> None:
        config = keras.saving.deserialize_keras_object(config)
        optimizer_built = config.pop("optimizer_built")
        self.compile(**config)
        if optimizer_built:
            self._runner.build_optimizer()

    def _compiled_runner(self) -> Runner:
        if not self.compiled:
            self.compile()
        return self._runner

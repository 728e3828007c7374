"""Scores a planner while it trains."""

from collections.abc import Iterable
from typing import Any

import keras

from kerakit.worlds.grid_world import GridWorld
from kerakit.worlds.scoring import Scorer


class PlanScore(keras.callbacks.Callback):
    """Plans for some worlds after each epoch, runs the plans, and logs the result.

    The logs gain `plan_reached` and `plan_optimal`, shares from 0 to 1. The second
    is left out if any terrain's cost is unknown. To stop on one, pass
    `mode="max"` to `EarlyStopping`; outside a kerakit model, also put this callback
    before it in the list. A `MacroQLearner` is scored on collecting every life.

    Args:
        worlds: Worlds or map texts that are not among the training rows.
        **predict_arguments: Passed to `model.predict`, such as `search=Beam(5)`.

    Example:

    >>> from kerakit.worlds import sample
    >>> callbacks = [
    ...     PlanScore(sample(200, seed=1)[0]),
    ...     keras.callbacks.EarlyStopping("plan_optimal", mode="max", patience=5),
    ... ]
    """

    #: Has a kerakit model run this callback before those that read the logs.
    adds_logs = True

    def __init__(
        self, worlds: Iterable[GridWorld | str], **predict_arguments: Any
    ) -> None:
        super().__init__()
        self._scorer = Scorer(worlds)
        self._predict_arguments = {"verbose": 0} | predict_arguments

    def on_train_begin(self, logs: Any = None) -> None:
        if (task := getattr(self.model, "task", "reach")) != self._scorer.task:
            self._scorer = Scorer(self._scorer.worlds, task)
        self._score()  # A world that the model refuses should cost no training.

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        scores = self._score()
        logs["plan_reached"] = scores["reached"]
        if self._scorer.knows_costs:
            logs["plan_optimal"] = scores["optimal"]

    def _score(self) -> dict[str, float]:
        worlds = self._scorer.worlds
        return self._scorer(self.model.predict(worlds, **self._predict_arguments))

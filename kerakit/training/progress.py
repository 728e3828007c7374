"""How far a `fit` has got, which goes into its backups so that it can resume.

`BackupAndRestore` alone knows only the epoch, and keeps it in a second file, which a
kill can leave behind the weights or empty.
"""

import json
from pathlib import Path
from typing import Any

import keras
import numpy as np
from keras import ops
from keras.callbacks import BackupAndRestore, Callback

from kerakit.training import workers
from kerakit.training.backend import Backend, noise_states
from kerakit.training.batches import Batches
from kerakit.training.hooks import KeepBest

#: Begins the names of its entries among a model's saved variables.
PREFIX = "progress."


class Progress(Callback):
    """The position of one `fit`, and the state beside the weights that it depends on.

    Attributes:
        first_update: The optimizer's count when the run first began.
        batches_done: Since then. It is more than the updates if any were skipped.
        logs: Those of the last batch, if there are backups.
    """

    def __init__(
        self, backend: Backend, data: Any, epoch: int, callbacks: list[Callback]
    ) -> None:
        super().__init__()
        self._backend = backend
        self._batches = data if isinstance(data, Batches) else None
        self.backups = [c for c in callbacks if isinstance(c, BackupAndRestore)]
        self.first_update = self._count_updates()
        self.epoch, self.batches_done = epoch, 0
        self.logs: dict[str, Any] = {}
        self._step = self._steps_asked = 0
        self._keeper: KeepBest | None = None
        self._loaded: workers.Arrays = {}
        self._last_entries: workers.Arrays = {}

    def resume(self) -> None:
        """Takes up any backup. Every worker then has the state of the first."""
        model = self._backend.model
        for backup in self.backups if self._backend.is_chief else ():
            notes = Path(backup.backup_dir, "training_metadata.json")
            if notes.is_file() and not notes.stat().st_size:
                notes.unlink()
            backup.set_model(model)
            backup.on_train_begin()
        self._loaded = self._last_entries
        if self._backend.has_peers:
            self._loaded = workers.from_chief(
                self._backend, self._loaded or self._state()
            )
        if self._loaded:
            place = json.loads(self._loaded["place"].tobytes())
            self.epoch, self._step = place["epoch"], place["step"]
            self.first_update = place["first_update"]
            self.batches_done, self.logs = place["batches_done"], place["logs"]
            if self._batches is not None and self._batches.seed is not None:
                self._batches.seed = place["seed"] or 0

    def around(self, callbacks: list[Callback]) -> list[Callback]:
        """Returns the callbacks to run, with this one's."""
        if not (self.backups or self._backend.has_peers):
            return callbacks  # Even idle ones slow a small model's epochs.
        self._keeper = next((c for c in callbacks if isinstance(c, KeepBest)), None)
        if not self._backend.is_chief:  # They may share its folder.
            callbacks = [c for c in callbacks if c not in self.backups]
        last = keras.callbacks.LambdaCallback(on_train_begin=lambda _: self._settle())
        return [self, *callbacks, last]

    def position(self) -> int:
        """Returns the number of the first batch to run, among all the model's."""
        if not self._loaded:  # A callback of the user's may have loaded weights.
            self.first_update = self._count_updates()
        return self.first_update + self.batches_done

    def is_catching_up(self) -> bool:
        """Whether the epoch's next step was taken before a backup."""
        return self._steps_asked < self._step

    def steps_due(self, count: int) -> int:
        """Returns how many of an epoch's next steps were not taken before a backup."""
        self._steps_asked += count
        due = max(self._steps_asked - self._step, 0)
        self._step += due
        self.batches_done += due
        return due

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self.epoch, self._steps_asked = epoch, 0

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        if self.backups:
            self.logs = {
                name: ops.convert_to_numpy(logs[name]).tolist() for name in logs
            }

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.epoch, self._step = epoch + 1, 0

    def save(self, store: Any) -> None:
        """Adds its entries to the model's own variables, if there are backups."""
        for name, array in self._state().items() if self.backups else ():
            store[PREFIX + name] = array

    def load(self, entries: workers.Arrays) -> None:
        """Is given the entries of a file that the model is loading."""
        self._last_entries = {n.removeprefix(PREFIX): a for n, a in entries.items()}

    def _count_updates(self) -> int:
        return int(ops.convert_to_numpy(self._backend.model.optimizer.iterations))

    def _state(self) -> workers.Arrays:
        place = {
            "epoch": self.epoch,
            "step": self._step,
            "first_update": self.first_update,
            "batches_done": self.batches_done,
            "seed": self._batches and self._batches.seed,
            "logs": self.logs,
        }
        state = {"place": np.frombuffer(json.dumps(place).encode(), np.uint8)}
        for index, seeds in enumerate(noise_states(self._backend.model)):
            state[f"noise.{index}"] = seeds.numpy()
        if self._keeper and self._keeper.weights is not None:
            state["best"] = np.array(self._keeper.best)
            state |= {f"best.{i}": w for i, w in enumerate(self._keeper.weights)}
        return state

    def _settle(self) -> None:
        """Has the last word, as `BackupAndRestore` has just loaded its files again."""
        model, loaded = self.model, self._loaded
        if not loaded:
            return
        model._initial_epoch = self.epoch  # There is no public way to set it.
        for index, seeds in enumerate(noise_states(model)):
            seeds.assign(loaded[f"noise.{index}"].astype(seeds.dtype))
        if self._keeper and "best" in loaded:
            self._keeper.best = float(loaded["best"])
            self._keeper.weights = [
                loaded[f"best.{index}"] for index in range(len(model.weights))
            ]
        if self._backend.has_peers:
            variables = [*model.weights, *model.optimizer.variables]
            values = {str(index): v.numpy() for index, v in enumerate(variables)}
            for name, value in workers.from_chief(self._backend, values).items():
                variables[int(name)].assign(value)

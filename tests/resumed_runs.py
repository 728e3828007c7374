"""Runs with backups. As a script, it starts them all and is killed in their midst."""

import os
import signal
import sys
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import keras
from cases import CASES, Case

import kerakit as kk

BY_NAME = {case.name: case for case in CASES}
AGENT = Case(
    "agent",
    kk.MacroQLearner,
    lambda count: (["LS.D", "SLD"], None),
    {"planner": None, "macros": False, "units": 4},
)
EPOCHS, STEPS = 4, 3
#: The kill comes at the end of this epoch's second batch.
LAST_EPOCH = 1


class Run(NamedTuple):
    case: Case
    save_freq: int | str

    def fit(self, folder, *callbacks):
        model = self.case.make()
        model.compile(jit_compile=False)
        backup = keras.callbacks.BackupAndRestore(
            Path(folder, self.case.name), self.save_freq
        )
        model.fit(
            *self.case.data(12),
            batch_size=4,
            epochs=EPOCHS,
            steps_per_epoch=STEPS,
            verbose=0,
            callbacks=[backup, *callbacks],
        )
        return model


def with_options(name, **options):
    return replace(BY_NAME[name], options=BY_NAME[name].options | options)


RUNS = [
    Run(BY_NAME["attention-classifier"], "epoch"),
    Run(with_options("bayesian-classifier", warm_up=0.9), 2),
    Run(BY_NAME["language-model"], 5),
    Run(AGENT, 4),
]


class MidEpoch(keras.callbacks.Callback):
    def __init__(self, action):
        super().__init__()
        self.action = action

    def on_epoch_begin(self, epoch, logs=None):
        self.epoch = epoch

    def on_train_batch_end(self, batch, logs=None):
        if (self.epoch, batch) == (LAST_EPOCH, 1):
            self.action(self.model)


def die_writing_a_backup(model):
    model.save_own_variables = lambda store: os.kill(os.getpid(), signal.SIGKILL)


def start(folder, run, *others):
    """Each run starts within the one before, so that one death interrupts them all."""
    action = (lambda _: start(folder, *others)) if others else die_writing_a_backup
    run.fit(folder, MidEpoch(action))


if __name__ == "__main__":
    start(sys.argv[1], *RUNS)

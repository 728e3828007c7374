"""Several devices or workers must train as one does. `replicas.py` has the checks."""

import contextlib
import json
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile

import keras
import pytest
from cases import ROOT

pytestmark = pytest.mark.slow
SCRIPT = ROOT / "tests" / "replicas.py"
_SECONDS = 150


def run_together(arguments, environments, cwd, ends_with=0):
    """Runs a process for each environment. If the first dies, the rest are killed."""
    with contextlib.ExitStack() as stack:
        log, children = stack.enter_context(tempfile.TemporaryFile("a+")), []
        for environment in environments:
            child = subprocess.Popen(
                [sys.executable, *map(str, arguments)],
                cwd=cwd,
                env=os.environ | {"PYTHONPATH": str(ROOT)} | environment,
                stdout=log,
                stderr=log,
            )
            stack.callback(child.wait)
            stack.callback(child.kill)
            children.append(child)
        with contextlib.suppress(subprocess.TimeoutExpired):
            if children[0].wait(_SECONDS) == 0:
                for child in children:
                    child.wait(20)
        codes = [child.poll() for child in (children[:1] if ends_with else children)]
        log.seek(0)
        assert set(codes) == {ends_with}, log.read()[-6000:]


def two_workers():
    with (
        socket.create_server(("127.0.0.1", 0)) as first,
        socket.create_server(("127.0.0.1", 0)) as second,
    ):
        addresses = [f"127.0.0.1:{each.getsockname()[1]}" for each in (first, second)]
    tasks = [{"type": "worker", "index": index} for index in (0, 1)]
    return [
        {"TF_CONFIG": json.dumps({"cluster": {"worker": addresses}, "task": task})}
        for task in tasks
    ]


@pytest.mark.parametrize(
    "checks",
    [
        "bayesian-regressor seq2seq language-model",
        "own_objectives clipping streams own_noise own_model misplaced",
    ],
    ids=["models", "options"],
)
def test_two_replicas_train_as_one_does(checks, tmp_path):
    run_together([SCRIPT, "mirrored", tmp_path, *checks.split()], [{}], tmp_path)


def test_two_workers_train_as_one_does_and_resume_after_a_kill(tmp_path):
    start = [SCRIPT, "workers", tmp_path]
    run_together([*start, "die_mid_epoch"], two_workers(), tmp_path, -signal.SIGKILL)
    checks = ["resume", "bayesian-classifier", "streams", "different_rows"]
    run_together([*start, *checks], two_workers(), tmp_path)


def test_jax_devices_train_as_one_does(tmp_path):
    pytest.importorskip("jax")
    checks = ["rows_are_split", "curve", "streams"]
    environment = {"KERAS_BACKEND": "jax"}
    run_together([SCRIPT, "jax", tmp_path, *checks], [environment], tmp_path)


def test_the_manuals_script_for_workers(tmp_path):
    page = (ROOT / "docs" / "scaling.md").read_text("utf-8")
    (script,) = re.findall(r"```py\n(.*?)```", page, re.DOTALL)
    run_together(["-c", script], two_workers(), tmp_path)
    model = keras.saving.load_model(tmp_path / "curve.keras")
    assert model.predict([0.5]) == pytest.approx([0.25], abs=0.05)

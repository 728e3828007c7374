"""Writes a SavedModel, which only the TensorFlow backend can trace for any shape."""

import json
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import keras

from kerakit.data.codec import Inputs, Spec

_EXPORT = """
import pickle, sys
model, arguments = pickle.load(sys.stdin.buffer)
model.export(**arguments)
"""


class Endpoint(NamedTuple):
    """What a server runs: a function from a dict of tensors to another."""

    specs: dict[str, Spec]
    function: Callable[[Inputs], dict[str, Any]]


def can_trace() -> bool:
    """Whether `write_saved_model` works in this process."""
    return keras.config.backend() == "tensorflow"


def write_saved_model(
    model: keras.Model, endpoint: Endpoint, encoding: Any, folder: str, verbose: bool
) -> None:
    """Writes the endpoint as `serve`, with `encoding.json` beside it."""
    import tensorflow as tf

    signature = {
        name: tf.TensorSpec(shape, dtype, name)
        for name, (dtype, shape) in endpoint.specs.items()
    }
    archive = keras.export.ExportArchive()
    archive.track(model)
    archive.add_endpoint("serve", endpoint.function, [signature])
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    archive.write_out(folder, options, verbose)
    with tf.io.gfile.GFile(tf.io.gfile.join(folder, "encoding.json"), "w") as file:
        file.write(json.dumps(encoding, ensure_ascii=True))


def export_on_tensorflow(model: keras.Model, **arguments: Any) -> None:
    """Calls `model.export` in a new process, as Keras cannot change its backend."""
    environment = {
        "KERAS_BACKEND": "tensorflow",
        "PYTHONPATH": os.pathsep.join(sys.path),
    }
    result = subprocess.run(
        [sys.executable, "-c", _EXPORT],
        input=pickle.dumps((model, arguments)),
        env=os.environ | environment,
        stderr=subprocess.PIPE,
        check=False,
    )
    if result.returncode:
        raise RuntimeError(
            "The process that exports this model on TensorFlow failed. Received: "
            + result.stderr.decode(errors="replace")[-2000:]
        )

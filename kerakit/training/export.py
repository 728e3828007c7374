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
    facts: dict[str, Any]  #: What a client must know of it, beside the codec.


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

    def with_a_step(tensor: Any) -> Any:
        lacking = [tf.maximum(1 - size, 0) for size in keras.ops.shape(tensor)[1:]]
        padded = tf.pad(tensor, [(0, count) for count in (0, *lacking)])
        return tf.ensure_shape(padded, tensor.shape)

    def serve(x: Inputs) -> dict[str, Any]:
        # A loop cannot run over no steps, as in a batch of empty rows.
        return endpoint.function(tf.nest.map_structure(with_a_step, x))

    archive = keras.export.ExportArchive()
    archive.track(model)
    archive.add_endpoint("serve", serve, [signature])
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    archive.write_out(folder, options, verbose)
    with tf.io.gfile.GFile(tf.io.gfile.join(folder, "encoding.json"), "w") as file:
        file.write(json.dumps(encoding | endpoint.facts))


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
            "A second process, on TensorFlow, failed to export this model. It cannot "
            "see a class or an activation that your script defines: for those, load "
            "and export the model under KERAS_BACKEND=tensorflow. Received: ..."
            + result.stderr.decode(errors="replace")[-1000:]
        )

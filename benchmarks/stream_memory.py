"""Peak memory of `fit` and `evaluate` on a stream, and on one ten times as long.

python benchmarks/stream_memory.py {table,sequence} {tf.data,PyDataset} [--replicas 2]
"""

import argparse
import contextlib
import resource

import keras
import numpy as np
import tensorflow as tf

import kerakit as kk


def table(rng):
    x = rng.normal(size=(256, 64))
    return x, x[:, 0] + x[:, 1] ** 2


def sequence(rng):
    longest = rng.choice([6, 14, 30])
    words = ["".join(rng.choice([*"abcdefgh"], longest - n % 4)) for n in range(32)]
    return words, [word.upper() for word in words]


class Fresh(keras.utils.PyDataset):
    """Makes each batch when it is asked for."""

    def __init__(self, model, data, count):
        super().__init__()
        self.model, self.data, self.count = model, data, count

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        return self.model.encode(*self.data(np.random.default_rng(index)))


def as_tf_data(batches):
    def spec(array):
        pads = batches.model.codec.pads
        return tf.TensorSpec([None] * array.ndim if pads else array.shape, array.dtype)

    signature = tf.nest.map_structure(spec, batches[0])
    return tf.data.Dataset.from_generator(
        lambda: iter(batches), output_signature=signature
    )


def scope(replicas):
    if replicas == 1:
        return contextlib.nullcontext()
    tf.config.set_logical_device_configuration(
        tf.config.list_physical_devices("CPU")[0],
        [tf.config.LogicalDeviceConfiguration()] * replicas,
    )
    return tf.distribute.MirroredStrategy([f"CPU:{n}" for n in range(replicas)]).scope()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=["table", "sequence"])
    parser.add_argument("stream", choices=["tf.data", "PyDataset"])
    parser.add_argument("--replicas", type=int, default=1)
    parser.add_argument("--batches", type=int, default=200)
    options = parser.parse_args()
    with scope(options.replicas):
        if options.model == "table":
            model, data = kk.CurveRegressor((64,), seed=0), table
        else:
            model, data = kk.Seq2Seq(16, 1, embedding_units=8, seed=0), sequence
    model.adapt(*data(np.random.default_rng(0)))
    for count in (options.batches, 10 * options.batches):
        stream = Fresh(model, data, count)
        stream = as_tf_data(stream) if options.stream == "tf.data" else stream
        model.fit(stream, epochs=1, verbose=0)
        model.evaluate(stream)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024  # On Linux.
        print(f"{count} batches: {peak:.0f} MiB")


if __name__ == "__main__":
    main()

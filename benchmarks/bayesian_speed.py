"""Times BayesianRegressor beside its peers, compilation included.

The variational peers get our network and our tempering, and their quickest settings:
XLA, and one long epoch. Each is scored on the first published split of each set.
"""

import argparse
import runpy
import time
import warnings
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp
from bayesian_quality import SETS, uci_split
from timing import measure

import kerakit as kk

STEPS, BATCH_SIZE, TEMPERATURE, DRAWS = 4000, 32, 0.1, 64


def shuffled_passes(rows):
    rng = np.random.default_rng(0)
    passes = [rng.permutation(rows) for _ in range(STEPS * BATCH_SIZE // rows + 1)]
    return np.concatenate(passes)[: STEPS * BATCH_SIZE]


def fit_keras_layers(library, make_layer, x, y):
    def nll(targets, outputs):
        scales = tf.nn.softplus(outputs[:, 1:]) + 1e-3
        return tf.math.log(scales) + ((targets - outputs[:, :1]) / scales) ** 2 / 2

    layers = [make_layer(50, "gelu"), make_layer(50, "gelu"), make_layer(2, None)]
    model = library.Sequential([library.Input(x.shape[1:]), *layers])
    rate = library.optimizers.schedules.CosineDecay(0.01, STEPS)
    model.compile(
        library.optimizers.Adam(rate), nll, jit_compile=True, steps_per_execution=50
    )
    order = shuffled_passes(len(x))
    model.fit(x[order], y[order, None], BATCH_SIZE, shuffle=False, verbose=0)

    def predict(new):
        draws = np.array([model(new, training=True) for _ in range(DRAWS)])
        return draws[..., 0], np.logaddexp(0, draws[..., 1]) + 1e-3

    return predict


def tfp_flipout(x, y):
    import tf_keras

    def divergence(posterior, prior, _):
        return tfp.distributions.kl_divergence(posterior, prior) * TEMPERATURE / len(x)

    def make_layer(units, activation):
        return tfp.layers.DenseFlipout(
            units, activation, kernel_divergence_fn=divergence
        )

    return fit_keras_layers(tf_keras, make_layer, x, y)


def keras_proba(x, y):
    from keras_proba.layers import DenseLocalReparameterization as Layer

    def make_layer(units, activation):
        return Layer(units, activation, kl_weight=TEMPERATURE / len(x))

    return fit_keras_layers(keras, make_layer, x, y)


def numpyro_svi(x, y):
    import jax
    import numpyro
    from numpyro import distributions, handlers, infer

    def network(inputs):
        for index, units in enumerate((50, 50, 2)):
            shape = inputs.shape[1] + 1, units
            prior = distributions.Normal().expand(shape).to_event(2)
            with handlers.scale(scale=TEMPERATURE):
                weights = numpyro.sample(f"layer{index}", prior)
            outputs = inputs @ weights[:-1] + weights[-1]
            inputs = jax.nn.gelu(outputs)
        return outputs[:, 0], jax.nn.softplus(outputs[:, 1]) + 1e-3

    def model(x, y):
        batch = jax.random.randint(numpyro.prng_key(), (BATCH_SIZE,), 0, len(x))
        likelihood = distributions.Normal(*network(x[batch])).log_prob(y[batch])
        numpyro.factor("y", likelihood.mean() * len(x))

    start = infer.init_to_uniform(radius=0.25)
    normal = infer.autoguide.AutoNormal(model, init_loc_fn=start, init_scale=0.01)
    optimizer = numpyro.optim.Adam(
        lambda step: 0.005 * (1 + jax.numpy.cos(np.pi * step / STEPS))
    )
    guide = handlers.scale(normal, TEMPERATURE)
    svi = infer.SVI(model, guide, optimizer, infer.Trace_ELBO())
    arrays = map(jax.numpy.asarray, (x, y))
    run = svi.run(jax.random.key(0), STEPS, *arrays, progress_bar=False)
    jax.block_until_ready(run.params)

    def predict(new):
        draws = normal.sample_posterior(
            jax.random.key(1), run.params, sample_shape=(DRAWS,)
        )
        return np.array(jax.vmap(lambda d: handlers.substitute(network, d)(new))(draws))

    return predict


def gaussian_process(x, y):
    """With a length scale for each column, on at most 1,000 rows."""
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    kernel = 1.0 * kernels.RBF(np.ones(x.shape[1])) + kernels.WhiteKernel(0.1)
    model = GaussianProcessRegressor(kernel).fit(x[:1000], y[:1000])
    return lambda new: np.array(model.predict(new, return_std=True))[:, None]


def ngboost(x, y):
    from ngboost import NGBRegressor

    model = NGBRegressor(verbose=False, random_state=0).fit(x, y)
    return lambda new: np.array([*model.pred_dist(new).params.values()])[:, None]


def run_peer(fit, x, y, new_x, new_y):
    mean, scale = x.mean(axis=0), x.std(axis=0)
    x, new_x = (np.float32((each - mean) / scale) for each in (x, new_x))
    start = time.perf_counter()
    predict = fit(x, np.float32((y - y.mean()) / y.std()))
    seconds = time.perf_counter() - start
    predictive = kk.Predictive(*predict(new_x), offset=y.mean(), unit=y.std())
    return predictive.log_prob(new_y).mean(), seconds


def run_kerakit(x, y, new_x, new_y, **options):
    model, start = kk.BayesianRegressor(seed=1000), time.perf_counter()
    model.fit(x, y, verbose=0, **options)
    seconds = time.perf_counter() - start
    return model.predict_distribution(new_x).log_prob(new_y).mean(), seconds


def peers(options):
    fits = (tfp_flipout, keras_proba, numpyro_svi, gaussian_process, ngboost)
    for name in options.sets:
        split = uci_split(options.data / "uci" / name, 0)
        results = {fit.__name__: run_peer(fit, *split) for fit in fits}
        results["kerakit"] = run_kerakit(*split)
        for updates in (500, 1500):
            results[f"kerakit, {updates} updates"] = run_kerakit(
                *split, epochs=20, steps_per_epoch=updates // 20
            )
        for entry, (likelihood, seconds) in results.items():
            print(f"{name}, {entry}: {likelihood:.2f} in {seconds:.1f} s", flush=True)


def reference(options):
    example = runpy.run_path(
        Path(__file__).parents[1] / "examples/bayesian_reference.py"
    )
    (x, y), model = example["make_rows"](), example["make_model"](seed=0)
    settings = {"batch_size": 50, "epochs": 20, "steps_per_epoch": 50, "verbose": 0}
    measure("kerakit", lambda: model.fit(x, y, **settings))

    def log_density(weights):
        hidden = tf.tanh(
            np.float32(x)[:, None] * weights[:, None, :2] + weights[:, None, 2:4]
        )
        outputs = tf.reduce_sum(hidden * weights[:, None, 4:6], -1) + weights[:, 6:]
        errors = (outputs - np.float32(y)) / 0.1
        return -(tf.reduce_sum(errors**2, -1) + tf.reduce_sum(weights**2, -1)) / 2

    def fit_surrogate():
        import tf_keras

        scale = tfp.util.TransformedVariable(
            tf.fill([7], 0.01), tfp.bijectors.Softplus()
        )
        normal = tfp.distributions.Normal(tf.Variable(tf.random.normal([7])), scale)
        surrogate = tfp.distributions.Independent(normal, 1)
        optimizer = tf_keras.optimizers.Adam(0.05)
        tfp.vi.fit_surrogate_posterior(
            log_density, surrogate, optimizer, 1000, sample_size=5, jit_compile=True
        ).numpy()

    measure("tfp.vi.fit_surrogate_posterior", fit_surrogate)


def million(options):
    rng = np.random.default_rng(1000)
    x = rng.normal(size=(1_000_000, 20))
    y = np.sin(x[:, 0]) + x[:, 1] * x[:, 2] + rng.normal(0, 0.1, len(x))
    model = kk.BayesianRegressor(seed=1000)
    measure("fit", lambda: model.fit(x, y, verbose=0))
    predictive = measure("predict_distribution", lambda: model.predict_distribution(x))
    low, high = measure("interval", lambda: predictive.interval(0.9))
    print(f"  covered: {np.mean((low < y) & (y < high)):.1%}")
    measure("one row", lambda: model.predict_distribution(x[:1]).interval(0.9), 50)


def main():
    tasks = {task.__name__: task for task in (peers, reference, million)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=tasks)
    parser.add_argument("--data", type=Path, help="holds uci/")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # The peers' notes on convergence and old names.
    tasks[options.task](options)


if __name__ == "__main__":
    main()

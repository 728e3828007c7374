"""Picks out the part of a model's output that predicts the targets."""

import keras
import numpy as np

from kerakit.losses import GaussianNLL


def predicted_means(model: keras.Model, outputs: np.ndarray) -> np.ndarray:
    """Drops the scales from the last axis, if the model's loss has it put out any."""
    loss = getattr(model, "loss", None)
    if isinstance(loss, GaussianNLL) and loss.scale is None:
        return outputs[..., : outputs.shape[-1] // 2]
    return outputs

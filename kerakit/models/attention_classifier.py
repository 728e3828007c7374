"""A classifier that says which columns it used."""

import keras

from kerakit.models.attention_model import AttentionModel
from kerakit.models.classifier import Classifier


@keras.saving.register_keras_serializable(package="kerakit")
class AttentionClassifier(AttentionModel, Classifier):
    """Predicts labels from a table, and gives each column's weight in each row.

    `x` is a list, an array or a DataFrame. `y` holds labels of two or more classes:
    text, numbers, booleans or one-hot rows. The default loss is the cross-entropy.

    `model(x)` takes `model.encode(x)` and returns logits, (rows, classes).

    Args:
        hidden_units: The size of each hidden layer after the gate.
        activation: The activation of those layers.
        seed: Makes training repeatable.
        gate: `"faithful"` trains the gate to give each column its share of how much
            the answer would change if that column did. `"plain"` multiplies a
            softmax gate into the input and trains it on the loss, so its weights may
            mislead.
        sparsity: Multiplies the L1 penalty, which follows the amount of data. More
            uses fewer columns, and 0 leaves out the penalty and its linear shortcut.

    Example:

    >>> import numpy as np
    >>> x = np.random.default_rng(0).normal(size=(200, 4))
    >>> model = AttentionClassifier(seed=0)
    >>> history = model.fit(x, np.where(x[:, 2] > 0, "up", "down"), verbose=0)
    >>> model.predict([[0, 0, 1, 0]]).tolist(), int(model.attention(x).mean().idxmax())
    (['up'], 2)
    """

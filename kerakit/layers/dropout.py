"""Dropout that a model's seed governs on every backend."""

from typing import Any

import keras

from kerakit.arguments import check_number, resolve_seed


def seeded_dropout(rate: float, dtype: Any) -> keras.layers.Dropout:
    """On PyTorch, a `Dropout` without a seed of its own draws from global state."""
    rate = check_number("dropout", rate, below=1)
    return keras.layers.Dropout(rate, seed=resolve_seed(None), dtype=dtype)

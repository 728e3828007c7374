"""What can be told about the stock losses and metrics that users pass to `compile`."""

from typing import Any

import keras

_OF_ERRORS_ALONE = {
    "huber",
    "logcosh",
    "logcosherror",
    "mae",
    "meanabsoluteerror",
    "meansquarederror",
    "mse",
    "r2score",
    "rootmeansquarederror",
}


def expects_probabilities(objective: Any) -> bool:
    """Whether a stock loss or metric would misread logits."""
    name = _stock_name(objective)
    if "crossentropy" not in name and name not in ("bce", "kld", "kldivergence"):
        return False
    config = objective.get_config() if hasattr(objective, "get_config") else {}
    return not config.get("from_logits")


def ignores_offsets(objective: Any) -> bool:
    """Whether adding one number to targets and predictions is known to do nothing."""
    return _stock_name(objective) in _OF_ERRORS_ALONE


def flatten(*objectives: Any) -> list[Any]:
    """Returns each loss or metric in some arguments of `compile`."""
    return [item for item in keras.tree.flatten(objectives) if item is not None]


def _stock_name(objective: Any) -> str:
    """Returns one spelling for a name, function or object of Keras's, or else ""."""
    if not isinstance(objective, str):
        kind = objective if hasattr(objective, "__name__") else type(objective)
        objective = kind.__name__ if kind.__module__.startswith("keras.") else ""
    return objective.replace("_", "").lower()

"""What can be told about the stock losses and metrics that users pass to `compile`."""

import enum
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
_DIVERGENCES = ("kld", "kldivergence")
_PICKED_BY_SHAPE = ("acc", "accuracy", "ce", "crossentropy")


class ClassForm(enum.Enum):
    """The ways in which Keras's losses and metrics take a classifier's rows."""

    BINARY = "a 0 or 1, and the probability of the second class"
    ONE_HOT = "a one-hot row, and a probability for each class"
    SPARSE = "a class number, and a probability for each class"


def class_form(objectives: list[Any], class_count: int) -> tuple[ClassForm, bool]:
    """Returns the one form that suits them all, and whether they want logits."""
    usual = ClassForm.BINARY if class_count == 2 else ClassForm.ONE_HOT
    needs = set()
    for objective in objectives:
        name = _stock_name(objective)
        if isinstance(objective, str) and name in _PICKED_BY_SHAPE:
            continue
        if name == "accuracy" or (
            name.startswith(("binary", "bce")) and class_count > 2
        ):
            raise ValueError(
                f"This does not measure {class_count} classes' probabilities; use "
                f'"accuracy" or "categorical_crossentropy". Received: {objective!r}'
            )
        if "sparse" in name:
            form = ClassForm.SPARSE
        elif "categorical" in name or name in _DIVERGENCES:
            form = ClassForm.ONE_HOT
        else:
            form = usual
        needs.add((form, _takes_logits(objective)))
    if len(needs) > 1:
        raise ValueError(
            "The metrics must all take the classes in one form, such as sparse or "
            'one-hot, and logits or probabilities; "accuracy" goes with any. '
            f"Received: {objectives}"
        )
    return needs.pop() if needs else (usual, False)


def expects_probabilities(objective: Any) -> bool:
    """Whether a stock loss or metric would misread logits."""
    name = _stock_name(objective)
    if "crossentropy" not in name and name not in ("bce", *_DIVERGENCES):
        return False
    return not _takes_logits(objective)


def ignores_offsets(objective: Any) -> bool:
    """Whether adding one number to targets and predictions is known to do nothing."""
    return _stock_name(objective) in _OF_ERRORS_ALONE


def flatten(*objectives: Any) -> list[Any]:
    """Returns each loss or metric in some arguments of `compile`."""
    return [item for item in keras.tree.flatten(objectives) if item is not None]


def _takes_logits(objective: Any) -> bool:
    config = objective.get_config() if hasattr(objective, "get_config") else {}
    return bool(config.get("from_logits"))


def _stock_name(objective: Any) -> str:
    """Returns one spelling for a name, function or object of Keras's, or else ""."""
    if not isinstance(objective, str):
        kind = objective if hasattr(objective, "__name__") else type(objective)
        objective = kind.__name__ if kind.__module__.startswith("keras.") else ""
    return objective.replace("_", "").lower()

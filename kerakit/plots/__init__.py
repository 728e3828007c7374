"""Functions that draw on a Matplotlib `Axes`, and return it."""

from kerakit.plots.alignments import alignment
from kerakit.plots.bars import attention, importance
from kerakit.plots.curves import curve
from kerakit.plots.histories import history
from kerakit.plots.layer_outputs import activations
from kerakit.plots.routes import plan
from kerakit.plots.uncertainty import bands, calibration, functions

__all__ = [
    "activations",
    "alignment",
    "attention",
    "bands",
    "calibration",
    "curve",
    "functions",
    "history",
    "importance",
    "plan",
]

"""Functions that draw on a Matplotlib `Axes`, and return it."""

from kerakit.plots.alignments import alignment
from kerakit.plots.bars import attention, importance
from kerakit.plots.curves import curve
from kerakit.plots.routes import plan
from kerakit.plots.uncertainty import bands, calibration, functions

__all__ = [
    "alignment",
    "attention",
    "bands",
    "calibration",
    "curve",
    "functions",
    "importance",
    "plan",
]

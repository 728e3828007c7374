"""Functions that draw on a Matplotlib `Axes`, and return it."""

from kerakit.plots.bars import attention, importance
from kerakit.plots.curves import curve
from kerakit.plots.routes import plan

__all__ = ["attention", "curve", "importance", "plan"]

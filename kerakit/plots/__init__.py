"""Functions that draw on a Matplotlib `Axes`, and return it."""

from kerakit.plots.routes import plan

__all__ = ["plan"]

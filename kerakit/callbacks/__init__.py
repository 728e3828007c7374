"""Callbacks for any `keras.Model` whose `predict` turns worlds into plans."""

from kerakit.callbacks.plan_plot import PlanPlot
from kerakit.callbacks.plan_score import PlanScore

__all__ = ["PlanPlot", "PlanScore"]

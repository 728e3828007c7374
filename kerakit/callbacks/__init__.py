"""Callbacks that work with our models, and with your own that answer as ours do."""

from kerakit.callbacks.kl_warm_up import KLWarmUp
from kerakit.callbacks.plan_plot import PlanPlot
from kerakit.callbacks.plan_score import PlanScore
from kerakit.callbacks.posterior_plot import PosteriorPlot

__all__ = ["KLWarmUp", "PlanPlot", "PlanScore", "PosteriorPlot"]

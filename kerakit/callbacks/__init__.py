"""Callbacks that work with our models, and with your own that answer as ours do."""

from kerakit.callbacks.kl_warm_up import KLWarmUp
from kerakit.callbacks.log_samples import LogSamples
from kerakit.callbacks.plan_plot import PlanPlot
from kerakit.callbacks.plan_score import PlanScore
from kerakit.callbacks.posterior_plot import PosteriorPlot
from kerakit.callbacks.stop_at import StopAt

__all__ = ["KLWarmUp", "LogSamples", "PlanPlot", "PlanScore", "PosteriorPlot", "StopAt"]

"""Callbacks that work with our models, and with any other Keras model."""

from kerakit.callbacks.attention_plot import AttentionPlot
from kerakit.callbacks.curve_plot import CurvePlot
from kerakit.callbacks.kl_warm_up import KLWarmUp
from kerakit.callbacks.log_samples import LogSamples
from kerakit.callbacks.loss_plot import LossPlot
from kerakit.callbacks.plan_plot import PlanPlot
from kerakit.callbacks.plan_score import PlanScore
from kerakit.callbacks.plot import Plot
from kerakit.callbacks.posterior_plot import PosteriorPlot
from kerakit.callbacks.sanity_check import SanityCheck
from kerakit.callbacks.stop_at import StopAt

__all__ = [
    "AttentionPlot",
    "CurvePlot",
    "KLWarmUp",
    "LogSamples",
    "LossPlot",
    "PlanPlot",
    "PlanScore",
    "Plot",
    "PosteriorPlot",
    "SanityCheck",
    "StopAt",
]

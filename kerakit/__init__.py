"""kerakit: planners, curve fitting, feature attention and callbacks for Keras 3."""

from kerakit import callbacks, decoding, layers, losses, plots, worlds
from kerakit.data.csv_reader import read_csv
from kerakit.decoding import Beam, Greedy, Hypothesis, Sample
from kerakit.models.attention_classifier import AttentionClassifier
from kerakit.models.attention_regressor import AttentionRegressor
from kerakit.models.curve_regressor import CurveRegressor
from kerakit.models.seq2seq_planner import Seq2SeqPlanner
from kerakit.worlds import GridWorld

__version__ = "0.2.0"

__all__ = [
    "AttentionClassifier",
    "AttentionRegressor",
    "Beam",
    "CurveRegressor",
    "Greedy",
    "GridWorld",
    "Hypothesis",
    "Sample",
    "Seq2SeqPlanner",
    "callbacks",
    "decoding",
    "layers",
    "losses",
    "plots",
    "read_csv",
    "worlds",
]

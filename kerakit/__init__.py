"""kerakit: planners, sequence models, tables and Bayesian networks for Keras 3."""

from kerakit import callbacks, decoding, layers, losses, metrics, plots, worlds
from kerakit.activations import activations
from kerakit.data.csv_reader import read_csv
from kerakit.decoding import Beam, Greedy, Hypothesis, Sample
from kerakit.function_draws import sample_functions
from kerakit.loading import load_model
from kerakit.models.attention_classifier import AttentionClassifier
from kerakit.models.attention_regressor import AttentionRegressor
from kerakit.models.bayesian_classifier import BayesianClassifier
from kerakit.models.bayesian_regressor import BayesianRegressor
from kerakit.models.curve_regressor import CurveRegressor
from kerakit.models.language_model import LanguageModel
from kerakit.models.macro_q_learner import MacroQLearner
from kerakit.models.seq2seq import Seq2Seq
from kerakit.models.seq2seq_planner import Seq2SeqPlanner
from kerakit.models.sequence_tagger import SequenceTagger
from kerakit.predictive import Predictive
from kerakit.worlds import GridWorld

__version__ = "0.3.0"

__all__ = [
    "AttentionClassifier",
    "AttentionRegressor",
    "BayesianClassifier",
    "BayesianRegressor",
    "Beam",
    "CurveRegressor",
    "Greedy",
    "GridWorld",
    "Hypothesis",
    "LanguageModel",
    "MacroQLearner",
    "Predictive",
    "Sample",
    "Seq2Seq",
    "Seq2SeqPlanner",
    "SequenceTagger",
    "activations",
    "callbacks",
    "decoding",
    "layers",
    "load_model",
    "losses",
    "metrics",
    "plots",
    "read_csv",
    "sample_functions",
    "worlds",
]

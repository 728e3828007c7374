"""The layers that the models are made of. They work in any Keras model."""

from kerakit.layers.attention import AdditiveAttention, MultiplicativeAttention
from kerakit.layers.cell_sequence_encoder import CellSequenceEncoder
from kerakit.layers.dense_variational import DenseVariational
from kerakit.layers.feature_attention import FeatureAttention
from kerakit.layers.feed_forward import FeedForward
from kerakit.layers.fourier_features import FourierFeatures
from kerakit.layers.one_hot_columns import OneHotColumns
from kerakit.layers.recurrent_decoder import RecurrentDecoder
from kerakit.layers.recurrent_encoder import RecurrentEncoder
from kerakit.layers.spelling_encoder import SpellingEncoder
from kerakit.layers.tour_length import TourLength
from kerakit.layers.value_encoder import ValueEncoder
from kerakit.layers.value_policy import ValuePolicy
from kerakit.layers.value_propagation import ValuePropagation

__all__ = [
    "AdditiveAttention",
    "CellSequenceEncoder",
    "DenseVariational",
    "FeatureAttention",
    "FeedForward",
    "FourierFeatures",
    "MultiplicativeAttention",
    "OneHotColumns",
    "RecurrentDecoder",
    "RecurrentEncoder",
    "SpellingEncoder",
    "TourLength",
    "ValueEncoder",
    "ValuePolicy",
    "ValuePropagation",
]

"""Features of a word from its characters."""

from typing import Any

import keras
from keras import ops

from kerakit.arguments import check_integer
from kerakit.data.vocabulary import BOUNDARY

_LETTER_UNITS = 24


@keras.saving.register_keras_serializable(package="kerakit")
class SpellingEncoder(keras.layers.Layer):
    """Finds runs of characters anywhere in a word, and at its two ends.

    Args:
        vocabulary_size: The number of character ids. Id 0 is padding.
        units: The number of features.
        width: The characters in a run.

    Call arguments:
        spellings: Ids, (..., characters), padded on the right.

    Returns:
        (..., units): the strongest match of each feature, from -1 to 1.

    Example:

    >>> tuple(SpellingEncoder(5, 8)(keras.ops.array([[[3, 1, 4], [2, 0, 0]]])).shape)
    (1, 2, 8)
    """

    def __init__(
        self, vocabulary_size: int, units: int, width: int = 4, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.vocabulary_size = check_integer("vocabulary_size", vocabulary_size)
        self.units = check_integer("units", units)
        self.width = check_integer("width", width, minimum=2)
        self.embedding = keras.layers.Embedding(
            vocabulary_size,
            _LETTER_UNITS,
            keras.initializers.RandomNormal(stddev=0.5),
            dtype=self.dtype_policy,
        )
        self.matcher = keras.layers.Dense(units, dtype=self.dtype_policy)

    def build(self, input_shape: Any = None) -> None:
        self.embedding.build()
        self.matcher.build((None, self.width * _LETTER_UNITS))

    def call(self, spellings: Any) -> Any:
        length = spellings.shape[-1]
        # The padding on either side shows a run where the word starts and ends.
        margins = [(0, 0)] * (ops.ndim(spellings) - 1) + [(1, self.width - 2)]
        letters = self.embedding(ops.pad(spellings, margins))
        runs = [letters[..., start : start + length, :] for start in range(self.width)]
        matches = self.matcher(ops.concatenate(runs, axis=-1))
        is_real = (spellings != BOUNDARY)[..., None]
        return ops.tanh(ops.max(ops.where(is_real, matches, -10.0), axis=-2))

    def compute_output_shape(self, input_shape: Any) -> Any:
        return (*input_shape[:-1], self.units)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "vocabulary_size": self.vocabulary_size,
            "units": self.units,
            "width": self.width,
        }

"""What the codecs share whose rows are read step by step, and answered in tokens."""

import numpy as np

from kerakit.data.codec import Codec
from kerakit.data.sequences import Sequences
from kerakit.data.vocabulary import Vocabulary

MAX_OUTPUT_TOKENS = 100_000
_EXTEND = "`model.extend` returns a model that knows more."


class SequenceCodec(Codec):
    """A codec for which the work on a row grows as its number of steps."""

    pads = True
    #: The vocabulary of the answers.
    outputs: Vocabulary

    def costs(self, sizes: np.ndarray) -> np.ndarray:
        return sizes.sum(axis=1, dtype=float)

    def repays_compilation(self, saved: float, total: float) -> bool:
        # These models train for minutes, so even a small share is worth it.
        return saved >= max(total / 12, 4000)


def check_answers(
    name: str, answers: Sequences, vocabulary: Vocabulary, advice: str = _EXTEND
) -> None:
    """Refuses tokens that the model could not learn to give."""
    if len(vocabulary.tokens) > MAX_OUTPUT_TOKENS:
        raise ValueError(
            f"`{name}` may have at most {MAX_OUTPUT_TOKENS:,} distinct tokens; merge "
            f"the rare ones, or use characters. Received: {len(vocabulary.tokens):,}"
        )
    if found := answers.find_first(vocabulary.lacks(answers)):
        raise ValueError(
            f"`{name}` may hold only the tokens of the training rows of the first `fit`"
            f" or `adapt`. {advice} Received: {found[0]!r} in row {found[1]}"
        )

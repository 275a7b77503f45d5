"""The two readers that every policy can afford: learned wording, and the equality of words."""

import math
from collections.abc import Sequence

import numpy as np

from prudent.core.stats import Scores
from prudent.readers.chain import Chain, GroupingReader
from prudent.readers.protocol import AnswerPair, Answers, Reader, Reply
from prudent.text.normalise import word_overlap

WORDING_VERSION = 1
"""Raise this whenever `wording.json` is fitted again, so that certificates on the old one lapse."""

# The log-odds between which a reader that defers does not answer.
_FACT_IN_DOUBT = (-2.0, 1.0)
_REFUSAL_IN_DOUBT = (-2.0, 2.0)


class WordingReader(Reader):
    """Finds refusals, courtesies and signposts with the small learned models of `wording`.

    The models are imported on first use, as their patterns and weights take time to load.

    Args:
        defers: Whether to leave doubtful English texts to a later reader, by answering NaN.
    """

    signature = ""  # A certificate that depends on these models holds `WORDING_VERSION` instead.

    def __init__(self, *, defers: bool = False) -> None:
        self._defers = defers

    def states_fact(self, sentences: Sequence[str]) -> Scores:
        from prudent.readers.wording import fact_odds

        return np.array([self._chance(fact_odds(own), own, _FACT_IN_DOUBT) for own in sentences])

    def refuses(self, replies: Sequence[Reply]) -> Scores:
        from prudent.readers.wording import refusal_odds

        return np.array(
            [self._chance(refusal_odds(own), own.text, _REFUSAL_IN_DOUBT) for own in replies]
        )

    def _chance(self, log_odds: float, text: str, doubt: tuple[float, float]) -> float:
        if self._defers and doubt[0] < log_odds < doubt[1]:
            from prudent.text import detect_language

            if detect_language(text) in ("en", None):
                return math.nan
        return (1 + math.tanh(log_odds / 2)) / 2


class LexicalReader(GroupingReader):
    """Takes answers in different words for rivals. That suits short answers, not sentences."""

    signature = "lexical"

    def relates(self, pairs: Sequence[AnswerPair]) -> Scores:
        """Count the share of words in common as entailment, and the rest as contradiction."""
        shared = np.array([word_overlap(first, second) for _, first, second in pairs])
        return np.stack([shared, np.zeros_like(shared), 1 - shared], axis=1)

    def contradicts(self, pairs: Sequence[AnswerPair]) -> Scores:
        return np.ones(len(pairs))

    def group(self, sets: Sequence[Answers], rest: Chain) -> list[list[int]]:
        return [list(range(len(answers.texts))) for answers in sets]


LEXICAL = Chain(WordingReader(), LexicalReader())
"""The chain that needs no download. It is also the one for exact answers, such as numbers."""

"""The two readers that every policy can afford: learned wording, and the equality of words."""

from collections.abc import Callable, Sequence

import numpy as np

from prudent.core.stats import Scores, logit, sigmoid
from prudent.readers.chain import Chain, GroupingReader
from prudent.readers.protocol import AnswerPair, Answers, Reader, Reply
from prudent.text.normalise import word_overlap

WORDING_VERSION = 1
"""Raise this when `wording.json` or our reader is fitted again, so that old certificates lapse."""

_IN_DOUBT = 2.0  # log-odds of a refusal, either way
_FEWEST_SPACES = 5


class WordingReader(Reader):
    """Finds refusals, courtesies and signposts with the small learned models of `wording`.

    The models are imported on first use, as their patterns and weights take time to load.

    Args:
        second_opinion: Gives the chance that each reply declines. It is asked about English
            replies that the wording leaves in doubt, and the two count equally.
    """

    signature = ""  # A certificate that depends on these models holds `WORDING_VERSION` instead.

    def __init__(self, second_opinion: Callable[[Sequence[Reply]], Scores] | None = None) -> None:
        self._second_opinion = second_opinion

    def states_fact(self, sentences: Sequence[str]) -> Scores:
        from prudent.readers.wording import fact_odds

        return sigmoid(np.array([*map(fact_odds, sentences)]))

    def refuses(self, replies: Sequence[Reply]) -> Scores:
        from prudent.readers.wording import refusal_odds

        odds = np.array([*map(refusal_odds, replies)], np.float64)
        if self._second_opinion:
            in_doubt = np.flatnonzero(np.abs(odds) < _IN_DOUBT).tolist()
            if asked := [place for place in in_doubt if _is_english_prose(replies[place].text)]:
                odds[asked] += logit(self._second_opinion([replies[place] for place in asked]))
        return sigmoid(odds)


def _is_english_prose(text: str) -> bool:
    from prudent.text import detect_language

    return text.count(" ") >= _FEWEST_SPACES and detect_language(text) == "en"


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

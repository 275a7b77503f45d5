"""The two readers that every policy can afford: word rules, and the equality of words."""

from collections.abc import Sequence

import numpy as np

from prudent.core.stats import Scores
from prudent.readers.chain import Chain, GroupingReader
from prudent.readers.protocol import AnswerPair, Answers, Reader, Reply
from prudent.text.normalise import word_overlap


class WordRules(Reader):
    """Finds refusals, courtesies and signposts by their wording.

    The rules are imported on first use, as their patterns take time to compile.
    """

    signature = ""  # A certificate that depends on these rules holds `text.VERSION` instead.

    def states_fact(self, sentences: Sequence[str]) -> Scores:
        from prudent.readers.courtesies import states_fact

        return np.array([*map(states_fact, sentences)], dtype=np.float64)

    def refuses(self, replies: Sequence[Reply]) -> Scores:
        from prudent.readers.refusals import refuses

        return np.array([*map(refuses, replies)], dtype=np.float64)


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


LEXICAL = Chain(WordRules(), LexicalReader())
"""The chain that uses no model. It is also the one for exact answers, such as numbers."""

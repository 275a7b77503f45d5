"""The default meaning: overlap and the guard, with NLI for the sentences that they leave open."""

from collections.abc import Sequence

import numpy as np

from prudent.compare.meaning.base import CONTRADICTION, ENTAILMENT, AnswerPair, Answers, Meaning
from prudent.compare.meaning.overlap import OverlapMeaning, Verdict, grouped, read, verdict
from prudent.core.stats.arrays import Scores

_ENTAILS, _CONTRADICTS = 0.7, 0.15


class CombinedMeaning:
    """An open pair agrees if one answer entails the other, and neither contradicts the other.

    One way is enough, since one answer often adds a detail. Bare names and phrases, which NLI
    tells apart badly, never reach the model.
    """

    def __init__(self, nli: Meaning) -> None:
        self._nli = nli
        self._overlap = OverlapMeaning()

    @property
    def signature(self) -> str:
        return f"auto-1:{self._overlap.signature}:{self._nli.signature}"

    def group(self, sets: Sequence[Answers]) -> list[list[int]]:
        return grouped(sets, self._agree)

    def contradict(self, pairs: Sequence[AnswerPair]) -> list[bool]:
        verdicts = np.array(self._overlap.contradict(pairs), dtype=bool)
        asked = _for_the_model(pairs)
        verdicts[asked] = self._nli.contradict([pairs[place] for place in asked])
        return list(verdicts.tolist())

    def relate(self, pairs: Sequence[AnswerPair]) -> Scores:
        rows = self._overlap.relate(pairs)
        asked = _for_the_model(pairs)
        rows[asked] = self._nli.relate([pairs[place] for place in asked])
        return rows

    def _agree(self, pairs: Sequence[AnswerPair]) -> list[bool]:
        """The second direction is asked only where the first shows no contradiction."""
        asked = _for_the_model(pairs)
        there = dict(zip(asked, self._nli.relate([pairs[i] for i in asked]), strict=True))
        asked = [place for place in asked if there[place][CONTRADICTION] < _CONTRADICTS]
        turned = [AnswerPair(pairs[i].question, pairs[i].second, pairs[i].first) for i in asked]
        verdicts = [False] * len(pairs)
        for place, back in zip(asked, self._nli.relate(turned), strict=True):
            most = np.maximum(there[place], back)
            verdicts[place] = bool(
                most[ENTAILMENT] > _ENTAILS and most[CONTRADICTION] < _CONTRADICTS
            )
        return verdicts


def _for_the_model(pairs: Sequence[AnswerPair]) -> list[int]:
    """The places of open pairs in which one answer is a sentence."""
    return [
        place
        for place, both in enumerate(map(read, pairs))
        if any(one.is_sentence for one in both) and verdict(*both) is Verdict.OPEN
    ]

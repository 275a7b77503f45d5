"""Utilities that ask an NLI model or a language model to compare two texts."""

from collections.abc import Sequence

import numpy as np

from prudent.core import checks
from prudent.core.stats import Scores
from prudent.readers import llm
from prudent.readers.llm import LmJudge
from prudent.readers.nli import NliModel
from prudent.readers.protocol import ENTAILMENT, AnswerPair

_RATINGS = ("1", "2", "3", "4", "5")


class MutualEntailment:
    """The mean chance that each text entails the other. Equal texts score 1, and blanks 0."""

    range = (0.0, 1.0)
    symmetric = True

    def __init__(self, nli: NliModel) -> None:
        self._nli = nli
        self.signature = nli.signature

    def matrix(
        self, candidates: Sequence[str], samples: Sequence[str], prompt: str | None = None
    ) -> Scores:
        """Return a row of scores for each candidate, with a column for each sample."""
        pairs = _pairs(candidates, samples)
        scores = np.array([float(bool(one) and one == other) for one, other in pairs])
        asked = [i for i, (one, other) in enumerate(pairs) if one and other and one != other]
        both = [AnswerPair(prompt or "", *pairs[i][::way]) for i in asked for way in (1, -1)]
        scores[asked] = self._nli.relate(both)[:, ENTAILMENT].reshape(-1, 2).mean(1)
        return scores.reshape(len(candidates), len(samples))


class Rating:
    """A judge's expected rating, from 1 to 5, scaled to [0, 1] (Wu and others 2025).

    A text scores 1 against itself and a blank scores 0, without asking.
    """

    range = (0.0, 1.0)
    symmetric = False
    may_abstain = True

    def __init__(self, judge: LmJudge) -> None:
        self._judge = judge
        self.signature = f"lm|{judge.signature}|expected-rating"
        self.dtypes = [judge.id.dtype]

    def matrix(
        self, candidates: Sequence[str], samples: Sequence[str], prompt: str | None = None
    ) -> Scores:
        """Return a row of scores for each candidate, with NaN where the judge gave no rating."""
        pairs = _pairs(candidates, samples)
        scores = np.array([float(bool(one)) for one, _ in pairs])
        asked = [i for i, (one, other) in enumerate(pairs) if one and one != other]
        scores[asked] = self._rate([llm.rating(prompt, *pairs[i]) for i in asked])
        return scores.reshape(len(candidates), len(samples))

    def scores(self, candidates: Sequence[str], prompt: str) -> Scores:
        """Rate the candidates without references."""
        return self._rate([llm.rating(prompt, text.strip(), None) for text in candidates])

    def _rate(self, asked: Sequence[str]) -> Scores:
        return self._judge.shares(asked, _RATINGS) @ np.linspace(0, 1, len(_RATINGS))


def _pairs(candidates: Sequence[str], samples: Sequence[str]) -> list[tuple[str, str]]:
    candidates, samples = checks.texts("candidates", candidates), checks.texts("samples", samples)
    return [(one.strip(), other.strip()) for one in candidates for other in samples]

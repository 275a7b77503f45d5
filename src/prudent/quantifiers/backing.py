"""The default quantifier: how far the samples back the response, and one another."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import combinations
from statistics import fmean

import numpy as np

from prudent.compare.meaning.clusters import assertions
from prudent.compare.meaning.guard import clash
from prudent.compare.meaning.overlap import Verdict, verdict
from prudent.compare.meaning.statements import statement_of
from prudent.core.belief import Belief
from prudent.core.text import normalise
from prudent.quantifiers.base import Score, Values
from prudent.quantifiers.consensus import first_consensus
from prudent.quantifiers.semantic import NO_CLUSTER
from prudent.quantifiers.toolkit import Toolkit

_REWORDED = 0.8
_SPELLING = 1 / 7
_MOST_PAIRED = 20

Likeness = Callable[[int, int, float], float]
"""Of two places among the samples and then the response, given their chrF. From 0 to 1."""


def consensus(beliefs: Sequence[Belief], responses: Sequence[str], tools: Toolkit) -> Values:
    """The response's mean likeness to a sample, lowered halfway to that between two samples.

    Exact answers vote by equality, as in the first formula.
    """
    is_first = tools.scoring.edition == 1 or tools.method in ("lexical", "nli")
    votes = [is_first or tools.read(belief).is_exact for belief in beliefs]
    values: dict[int, float | Score] = {}
    for is_vote in set(votes):
        rows = [place for place, vote in enumerate(votes) if vote == is_vote]
        formula = first_consensus if is_vote else _by_likeness
        found = formula([beliefs[i] for i in rows], [responses[i] for i in rows], tools)
        values |= zip(rows, found, strict=True)
    return [values[place] for place in range(len(beliefs))]


def _by_likeness(beliefs: Sequence[Belief], responses: Sequence[str], tools: Toolkit) -> Values:
    """Under auto no model is asked, as NLI would take some fifty times as long."""
    answers = zip(tools.narrowed(beliefs), tools.answers_in(beliefs, responses), strict=True)
    rows = [[*assertions(belief), own] for belief, own in answers]
    if tools.scoring.clusters is None and tools.method in ("auto", "overlap"):
        questions = (belief.question for belief in beliefs)
        return [*map(_backing, rows, map(_by_words, questions, rows))]
    return [
        NO_CLUSTER if labels[-1] < 0 else _backing(texts, _by_cluster(labels))
        for texts, labels in zip(rows, tools.clusters(beliefs, responses), strict=True)
    ]


def _backing(texts: Sequence[str], likeness: Likeness) -> float:
    """The last text is the response. A blank is like nothing."""
    from prudent.compare.utilities.lexical import ChrF  # which imports numba

    *votes, own = map(normalise, texts)
    if not own:
        return 0.0
    [spelling] = ChrF().matrix([own], votes) / 100
    backed = fmean(likeness(i, -1, spelling[i]) if vote else 0 for i, vote in enumerate(votes))
    paired = votes[:_MOST_PAIRED]
    spelling = ChrF().matrix(paired, paired) / 200
    among = np.diag([float(bool(vote)) for vote in paired])
    for i, j in combinations(np.flatnonzero(among.diagonal()).tolist(), 2):
        among[i, j] = among[j, i] = likeness(i, j, spelling[i, j] + spelling[j, i])
    return (backed + min(backed, float(among.mean()))) / 2


def _by_cluster(labels: Sequence[int]) -> Likeness:
    return lambda i, j, spelling: 1 if labels[i] == labels[j] else _SPELLING * spelling


def _by_words(question: str, texts: Sequence[str]) -> Likeness:
    """Among phrases, a model that is sure repeats itself exactly. Sentences go by meaning."""
    read = [statement_of(question, text) for text in texts]
    keys = [normalise(one.text) for one in read]
    said = [one.is_sentence for one, key in zip(read, keys[:-1], strict=False) if key]
    weight = _REWORDED * min(1, 2 * fmean(said or [0]))
    compared, clashes = cache(verdict), cache(clash)

    def likeness(i: int, j: int, spelling: float) -> float:
        one, other = read[i], read[j]
        if keys[i] == keys[j]:
            return 1
        if clashes(one, other):
            return 0
        is_same = (one.is_sentence or other.is_sentence) and compared(one, other) is Verdict.SAME
        return weight * is_same + _SPELLING * spelling

    return likeness

"""Consensus by vote, for exact answers and under the meanings lexical, nli and nli-plain."""

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from statistics import median

import numpy as np

from prudent.compare.meaning.clusters import assertions
from prudent.compare.utilities.lexical import chrf_matrix
from prudent.core.belief import Belief
from prudent.core.text import normalise, word_count
from prudent.quantifiers.base import Score, Values
from prudent.quantifiers.semantic import NO_CLUSTER, entropy_of
from prudent.quantifiers.toolkit import Toolkit

_PHRASE, _SENTENCE = 6, 14  # words in the median sample
_SPELLING = 1 / 7


def first_consensus(beliefs: Sequence[Belief], responses: Sequence[str], tools: Toolkit) -> Values:
    """Mostly the response's share of the vote and how few its rivals are; a little its mean chrF.

    Phrases vote by their wording, since NLI tells them apart badly. Sentences, whose wordings all
    differ, vote by their meaning, as do phrases where none has the response's words.
    """
    answers = [[*map(normalise, assertions(belief))] for belief in tools.narrowed(beliefs)]
    chosen = [*map(normalise, tools.answers_in(beliefs, responses))]
    weights = [*map(_weight_of_meaning, answers, chosen)]
    rows = [place for place, weight in enumerate(weights) if weight]
    asked = [beliefs[place] for place in rows], [responses[place] for place in rows]
    clusters = iter(tools.clusters(*asked) if rows else ())
    values: list[float | Score] = []
    for votes, own, weight in zip(answers, chosen, weights, strict=True):
        backing = (1 - weight) * _backing(votes, own)
        if weight:
            *labels, cluster = next(clusters)
            if cluster < 0:
                values.append(NO_CLUSTER)
                continue
            backing += weight * _backing(labels, cluster)
        [spelling] = chrf_matrix([own], votes) / 100
        values.append(backing + _SPELLING * (float(np.mean(spelling)) - backing) if own else 0.0)
    return values


def _weight_of_meaning(votes: Sequence[str], own: str) -> float:
    if own not in votes:
        return float(bool(own))
    length = median(map(word_count, votes))
    return min(max((length - _PHRASE) / (_SENTENCE - _PHRASE), 0), 1)


def _backing(votes: Sequence[Hashable], own: Hashable) -> float:
    """The mean of its share and one over the effective number of answers, at most its share."""
    share = votes.count(own) / len(votes)
    return (share + min(share, math.exp(-entropy_of(Counter(votes).values())))) / 2

"""How strongly answers entail or contradict one another, as probabilities.

The last axis of each result holds entailment, neutral and contradiction. Equal answers entail
each other, two blanks included; a blank and an answer are neutral. Neither reaches a model.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import permutations

import numpy as np

from prudent.compare.meaning.base import ENTAILMENT, NEUTRAL, AnswerPair, Meaning
from prudent.compare.meaning.clusters import assertions, spellings
from prudent.core.belief import Belief
from prudent.core.stats.arrays import Scores
from prudent.core.text import normalise, number_distinct

_SAME, _UNRELATED = np.eye(3)[[ENTAILMENT, NEUTRAL]]


def among_samples(beliefs: Sequence[Belief], meaning: Meaning) -> list[Scores]:
    """For each belief, [premise, hypothesis, 3] over its samples."""
    texts = [assertions(belief) for belief in beliefs]
    results = []
    tables = _relate(beliefs, texts, meaning, lambda keys, _: permutations(keys, 2))
    for group, table in zip(texts, tables, strict=True):
        keys, places = number_distinct(map(normalise, group))
        distinct = np.array([[_look_up(table, a, b) for b in keys] for a in keys])
        results.append(distinct[np.ix_(places, places)])
    return results


def with_response(
    beliefs: Sequence[Belief], responses: Sequence[str], meaning: Meaning
) -> list[Scores]:
    """For each belief, [samples, 2, 3]: its response as the premise, and as the hypothesis."""

    def both_ways(keys: list[str], last: str) -> list[tuple[str, str]]:
        others = [key for key in keys if last and key != last]
        return [pair for key in others for pair in ((last, key), (key, last))]

    texts = [[*assertions(b), response] for b, response in zip(beliefs, responses, strict=True)]
    results = []
    for group, table in zip(texts, _relate(beliefs, texts, meaning, both_ways), strict=True):
        *keys, own = map(normalise, group)
        results.append(np.array([[_look_up(table, own, k), _look_up(table, k, own)] for k in keys]))
    return results


def _relate(
    beliefs: Sequence[Belief],
    texts: Sequence[Sequence[str]],
    meaning: Meaning,
    wanted: Callable[[list[str], str], Iterable[tuple[str, str]]],
) -> list[dict[tuple[str, str], Scores]]:
    """Ask in one batch. `wanted` picks pairs from a belief's normal forms, and its last one."""
    asked, pairs = [], []
    for belief, group in zip(beliefs, texts, strict=True):
        spelled = spellings(group)
        asked.append(list(wanted(list(spelled), normalise(group[-1]))))
        pairs += [AnswerPair(belief.question, spelled[a], spelled[b]) for a, b in asked[-1]]
    rows = iter(meaning.relate(pairs))
    return [{pair: next(rows) for pair in keys} for keys in asked]


def _look_up(table: dict[tuple[str, str], Scores], premise: str, hypothesis: str) -> Scores:
    found: Scores = _SAME if premise == hypothesis else table.get((premise, hypothesis), _UNRELATED)
    return found

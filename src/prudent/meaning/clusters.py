"""A belief's samples compared by meaning: their clusters, and how they entail one another.

Equal answers are never put to a reader, and entail each other. Nor are blanks and refusals, which
form one cluster and are neutral to every answer. The last axis of an array of relations holds
entailment, neutral and contradiction.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import permutations

import numpy as np

from prudent.beliefs.belief import Belief
from prudent.core.stats import Scores, number_distinct
from prudent.readers.chain import Chain
from prudent.readers.protocol import ENTAILMENT, NEUTRAL, AnswerPair, Answers
from prudent.text.normalise import normalise

_SAME, _UNRELATED = np.eye(3)[[ENTAILMENT, NEUTRAL]]


def cluster(
    beliefs: Sequence[Belief], reader: Chain, others: Sequence[Sequence[str]] | None = None
) -> list[list[int]]:
    """Return each sample's cluster, numbered in order of appearance.

    `others` are further texts for each belief. They are placed after its samples, whose
    clusters they therefore cannot change.
    """
    texts = [
        [*assertions(belief), *more]
        for belief, more in zip(beliefs, others or [()] * len(beliefs), strict=True)
    ]
    spelled = [spellings(group) for group in texts]
    sets = [Answers(b.question, list(s.values())) for b, s in zip(beliefs, spelled, strict=True)]
    clusters = []
    for group, keys, leaders in zip(texts, spelled, reader.group(sets), strict=True):
        leader_of = dict(zip(keys, leaders, strict=True))
        clusters.append(number_distinct(leader_of.get(normalise(text)) for text in group)[1])
    return clusters


def count_contradictions(
    beliefs: Sequence[Belief], responses: Sequence[str], reader: Chain
) -> list[int]:
    """Return how many of each belief's samples contradict its response."""
    pairs: list[AnswerPair] = []
    rivals: list[list[str]] = []
    for belief, response in zip(beliefs, responses, strict=True):
        spelled = spellings([*assertions(belief), response])
        own = spelled.pop(normalise(response), None)
        rivals.append(list(spelled) if own else [])
        pairs += [AnswerPair(belief.question, own, text) for text in spelled.values() if own]
    verdicts = iter(reader.contradicts(pairs))
    counts = []
    for belief, keys in zip(beliefs, rivals, strict=True):
        contradicting = {key for key in keys if next(verdicts)}
        counts.append(sum(normalise(text) in contradicting for text in assertions(belief)))
    return counts


def assertions(belief: Belief) -> list[str]:
    """Return the samples' texts, with "" for a refusal."""
    return ["" if sample.is_silent else sample.text for sample in belief.samples]


def spellings(texts: Sequence[str]) -> dict[str, str]:
    """Return the first spelling of each answer that is not blank, by its normal form."""
    first: dict[str, str] = {}
    for text in texts:
        if key := normalise(text):
            first.setdefault(key, text.strip())
    return first


def among_samples(beliefs: Sequence[Belief], reader: Chain) -> list[Scores]:
    """Return how each belief's samples relate to each other, as [premise, hypothesis, 3]."""
    texts = [assertions(belief) for belief in beliefs]
    results = []
    tables = _relate(beliefs, texts, reader, lambda keys, _: permutations(keys, 2))
    for group, table in zip(texts, tables, strict=True):
        keys, places = number_distinct(map(normalise, group))
        distinct = np.array([[_look_up(table, a, b) for b in keys] for a in keys])
        results.append(distinct[np.ix_(places, places)])
    return results


def with_response(
    beliefs: Sequence[Belief], responses: Sequence[str], reader: Chain
) -> list[Scores]:
    """Return [samples, 2, 3] for each belief, with its response as premise and as hypothesis."""

    def both_ways(keys: list[str], last: str) -> list[tuple[str, str]]:
        others = [key for key in keys if last and key != last]
        return [pair for key in others for pair in ((last, key), (key, last))]

    texts = [[*assertions(b), response] for b, response in zip(beliefs, responses, strict=True)]
    results = []
    for group, table in zip(texts, _relate(beliefs, texts, reader, both_ways), strict=True):
        *keys, own = map(normalise, group)
        results.append(np.array([[_look_up(table, own, k), _look_up(table, k, own)] for k in keys]))
    return results


def _relate(
    beliefs: Sequence[Belief],
    texts: Sequence[Sequence[str]],
    reader: Chain,
    wanted: Callable[[list[str], str], Iterable[tuple[str, str]]],
) -> list[dict[tuple[str, str], Scores]]:
    """Relate in one batch the pairs that `wanted` picks from the normal forms and the last one."""
    asked, pairs = [], []
    for belief, group in zip(beliefs, texts, strict=True):
        spelled = spellings(group)
        asked.append(list(wanted(list(spelled), normalise(group[-1]))))
        pairs += [AnswerPair(belief.question, spelled[a], spelled[b]) for a, b in asked[-1]]
    rows = iter(reader.relates(pairs))
    return [{pair: next(rows) for pair in keys} for keys in asked]


def _look_up(table: dict[tuple[str, str], Scores], premise: str, hypothesis: str) -> Scores:
    found: Scores = _SAME if premise == hypothesis else table.get((premise, hypothesis), _UNRELATED)
    return found

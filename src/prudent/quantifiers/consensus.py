"""The default confidence: how far the samples back the response."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from functools import cache
from itertools import combinations
from statistics import fmean, median

import numpy as np

from prudent.beliefs.belief import Belief
from prudent.meaning.clusters import assertions
from prudent.parsing.protocol import ParsedBelief
from prudent.quantifiers.protocol import Score, Values
from prudent.quantifiers.semantic import NO_CLUSTER, entropy_of
from prudent.quantifiers.toolkit import Toolkit
from prudent.text.normalise import normalise, word_count
from prudent.utilities.lexical import chrf_matrix

_CONSENSUS_PHRASE, _SENTENCE = 6, 14  # words in the median sample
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
        backing = (1 - weight) * _consensus_backing(votes, own)
        if weight:
            *labels, cluster = next(clusters)
            if cluster < 0:
                values.append(NO_CLUSTER)
                continue
            backing += weight * _consensus_backing(labels, cluster)
        [spelling] = chrf_matrix([own], votes) / 100
        values.append(backing + _SPELLING * (float(np.mean(spelling)) - backing) if own else 0.0)
    return values


def _weight_of_meaning(votes: Sequence[str], own: str) -> float:
    if own not in votes:
        return float(bool(own))
    length = median(map(word_count, votes))
    return min(max((length - _CONSENSUS_PHRASE) / (_SENTENCE - _CONSENSUS_PHRASE), 0), 1)


def _consensus_backing(votes: Sequence[Hashable], own: Hashable) -> float:
    """The mean of its share and one over the effective number of answers, at most its share."""
    share = votes.count(own) / len(votes)
    return (share + min(share, math.exp(-entropy_of(Counter(votes).values())))) / 2


_REWORDED = 0.8

_MOST_PAIRED = 20

Likeness = Callable[[int, int, float], float]
"""Of two places among the samples and then the response, given their chrF. From 0 to 1."""


def consensus(beliefs: Sequence[Belief], responses: Sequence[str], tools: Toolkit) -> Values:
    """The response's mean likeness to a sample, lowered halfway to that between two samples.

    Exact answers vote by equality, as in the first formula.
    """
    is_first = tools.method in ("lexical", "nli", "nli-plain")
    readings = [*map(tools.read, beliefs)]
    votes = [is_first or r.is_exact for r in readings]
    values: dict[int, float | Score] = {}
    for is_vote in set(votes):
        rows = [place for place, vote in enumerate(votes) if vote == is_vote]
        formula = first_consensus if is_vote else _by_likeness
        found = formula([beliefs[i] for i in rows], [responses[i] for i in rows], tools)
        values |= zip(rows, found, strict=True)
    return [values[place] for place in range(len(beliefs))]


def _by_likeness(beliefs: Sequence[Belief], responses: Sequence[str], tools: Toolkit) -> Values:
    """Under auto no model is asked, as NLI on every pair would take seconds a row."""
    rows = [_texts(tools.read(b), text) for b, text in zip(beliefs, responses, strict=True)]
    if _asks_no_model(tools):
        questions = (belief.question for belief in beliefs)
        return [*map(_backing, rows, map(_by_words, questions, rows))]
    return [
        NO_CLUSTER if labels[-1] < 0 else _backing(texts, _by_cluster(labels))
        for texts, labels in zip(rows, tools.clusters(beliefs, responses), strict=True)
    ]


def _asks_no_model(tools: Toolkit) -> bool:
    return tools.scoring.clusters is None and tools.method in ("auto", "overlap")


def _texts(reading: ParsedBelief, response: str) -> list[str]:
    """Return each sample's answer, and then the response's."""
    return [*assertions(reading.answers), reading.compared(reading.of(response))]


def _backing(texts: Sequence[str], likeness: Likeness) -> float:
    """The last text is the response. A blank is like nothing."""
    *votes, own = map(normalise, texts)
    if not own:
        return 0.0
    [spelling] = chrf_matrix([own], votes) / 100
    backed = fmean(likeness(i, -1, spelling[i]) if vote else 0 for i, vote in enumerate(votes))
    paired = votes[:_MOST_PAIRED]
    spelling = chrf_matrix(paired, paired) / 200
    among = np.diag([float(bool(vote)) for vote in paired])
    for i, j in combinations(np.flatnonzero(among.diagonal()).tolist(), 2):
        among[i, j] = among[j, i] = likeness(i, j, spelling[i, j] + spelling[j, i])
    return (backed + min(backed, float(among.mean()))) / 2


def _by_cluster(labels: Sequence[int]) -> Likeness:
    return lambda i, j, spelling: 1 if labels[i] == labels[j] else _SPELLING * spelling


def _by_words(question: str, texts: Sequence[str]) -> Likeness:
    """Among phrases, a model that is sure repeats itself exactly. Sentences go by meaning."""
    from prudent.readers.facts import split_facts
    from prudent.readers.guard import clash
    from prudent.readers.overlap import Verdict, verdict
    from prudent.readers.statements import statement_of

    read = [statement_of(question, text) for text in texts]
    keys = [normalise(one.text) for one in read]
    # Two spellings of one value, such as "1 km" and "1000 m", leave the wording the same.
    wordings = [
        [normalise(p) if isinstance(p, str) else p.key for p in split_facts(one.text, one.language)]
        if one.facts
        else [key]
        for one, key in zip(read, keys, strict=True)
    ]
    said = [one.is_sentence for one, key in zip(read, keys[:-1], strict=False) if key]
    weight = _REWORDED * min(1, 2 * fmean(said or [0]))
    compared, clashes = cache(verdict), cache(clash)

    def likeness(i: int, j: int, spelling: float) -> float:
        one, other = read[i], read[j]
        if keys[i] == keys[j] or wordings[i] == wordings[j]:
            return 1
        if clashes(one, other):
            return 0
        is_same = (one.is_sentence or other.is_sentence) and compared(one, other) is Verdict.SAME
        return weight * is_same + _SPELLING * spelling

    return likeness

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
from prudent.quantifiers.semantic import NO_CLUSTER, agreement, entropy_of
from prudent.quantifiers.toolkit import Toolkit
from prudent.text.normalise import normalise, word_count
from prudent.utilities.lexical import chrf_matrix

_PHRASE_LENGTH, _SENTENCE_LENGTH = 6, 14  # words in the median sample
_SPELLING_WEIGHT = 1 / 7  # of chrF, beside agreement
_REWORDED_WEIGHT = 0.8  # of a sentence that means the same in other words
_MOST_PAIRED = 20

Likeness = Callable[[int, int, float], float]
"""Takes the places of two texts, the response being last, and their chrF. Returns 0 to 1."""


def consensus(beliefs: Sequence[Belief], responses: Sequence[str], tools: Toolkit) -> Values:
    """Return the response's mean likeness to a sample, lowered halfway to that between samples.

    An exact answer, such as a number, is right or wrong whatever its spelling, so it gets its share
    of the samples. The meanings lexical and NLI count a vote in place of the likeness.
    """
    for_words = _by_vote if tools.method in ("lexical", "nli", "nli-plain") else _by_likeness
    formulas = [agreement if tools.read(belief).is_exact else for_words for belief in beliefs]
    values: dict[int, float | Score] = {}
    for formula in dict.fromkeys(formulas):
        rows = [place for place, own in enumerate(formulas) if own is formula]
        found = formula([beliefs[i] for i in rows], [responses[i] for i in rows], tools)
        values |= zip(rows, found, strict=True)
    return [values[place] for place in range(len(beliefs))]


def likeness_to_first(reading: ParsedBelief, tools: Toolkit) -> list[float]:
    """Return how far each later sample backs the first one, from 0 to 1.

    The same meaning in fewer or other words counts for most of a repeat, so that a reply is not
    doubted for being fuller than the samples.
    """
    own, *labels = tools.clusters([reading.belief])[0]
    are_same = [label == own for label in labels]
    if reading.is_exact or not _asks_no_model(tools):
        return [*map(float, are_same)]
    first, *others = assertions(reading.answers)
    likeness = _by_words(reading.belief.question, [first, *others, first])
    [spellings] = chrf_matrix([normalise(first)], [*map(normalise, others)]) / 100
    return [
        max(
            likeness(place, 0, spelling), is_same * (_REWORDED_WEIGHT + _SPELLING_WEIGHT * spelling)
        )
        for place, (is_same, spelling) in enumerate(
            zip(are_same, spellings.tolist(), strict=True), 1
        )
    ]


def _by_vote(beliefs: Sequence[Belief], responses: Sequence[str], tools: Toolkit) -> Values:
    """Combine the response's share of the vote, how few its rivals are, and a little chrF.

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
        backing = (1 - weight) * _vote_backing(votes, own)
        if weight:
            *labels, cluster = next(clusters)
            if cluster < 0:
                values.append(NO_CLUSTER)
                continue
            backing += weight * _vote_backing(labels, cluster)
        [spelling] = chrf_matrix([own], votes) / 100
        values.append(
            backing + _SPELLING_WEIGHT * (float(np.mean(spelling)) - backing) if own else 0.0
        )
    return values


def _weight_of_meaning(votes: Sequence[str], own: str) -> float:
    if own not in votes:
        return float(bool(own))
    length = median(map(word_count, votes))
    return min(max((length - _PHRASE_LENGTH) / (_SENTENCE_LENGTH - _PHRASE_LENGTH), 0), 1)


def _vote_backing(votes: Sequence[Hashable], own: Hashable) -> float:
    """Average its share with one over the effective number of answers, capped at its share."""
    share = votes.count(own) / len(votes)
    return (share + min(share, math.exp(-entropy_of(Counter(votes).values())))) / 2


def _by_likeness(beliefs: Sequence[Belief], responses: Sequence[str], tools: Toolkit) -> Values:
    """Score by graded likeness. Under auto no model is asked, as NLI on all pairs takes seconds."""
    rows = [_texts(tools.read(b), text) for b, text in zip(beliefs, responses, strict=True)]
    if _asks_no_model(tools):
        questions = (belief.question for belief in beliefs)
        return [*map(_likeness_backing, rows, map(_by_words, questions, rows))]
    return [
        NO_CLUSTER if labels[-1] < 0 else _likeness_backing(texts, _by_cluster(labels))
        for texts, labels in zip(rows, tools.clusters(beliefs, responses), strict=True)
    ]


def _asks_no_model(tools: Toolkit) -> bool:
    return tools.scoring.clusters is None and tools.method in ("auto", "overlap")


def _texts(reading: ParsedBelief, response: str) -> list[str]:
    """Return each sample's answer, and then the response's."""
    return [*assertions(reading.answers), reading.compared(reading.of(response))]


def _likeness_backing(texts: Sequence[str], likeness: Likeness) -> float:
    """Return the consensus for the last text, which is the response. A blank is like nothing."""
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
    return lambda i, j, spelling: 1 if labels[i] == labels[j] else _SPELLING_WEIGHT * spelling


def _by_words(question: str, texts: Sequence[str]) -> Likeness:
    """Compare sentences by meaning, and phrases by wording, which a sure model repeats exactly."""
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
    weight = _REWORDED_WEIGHT * min(1, 2 * fmean(said or [0]))
    compared, clashes = cache(verdict), cache(clash)

    def likeness(i: int, j: int, spelling: float) -> float:
        one, other = read[i], read[j]
        if keys[i] == keys[j] or wordings[i] == wordings[j]:
            return 1
        if clashes(one, other):
            return 0
        is_same = (one.is_sentence or other.is_sentence) and compared(one, other) is Verdict.SAME
        return weight * is_same + _SPELLING_WEIGHT * spelling

    return likeness

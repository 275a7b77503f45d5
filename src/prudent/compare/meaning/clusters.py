"""A belief's samples compared by meaning: their clusters, and how they bear on a response.

Equal answers are compared once, and never with each other. Blanks and refusals reach no model:
they form one cluster and contradict nothing.
"""

from collections.abc import Sequence

from prudent.compare.meaning.base import AnswerPair, Answers, Meaning
from prudent.core.belief import Belief
from prudent.core.text import normalise, number_distinct


def cluster(
    beliefs: Sequence[Belief], meaning: Meaning, others: Sequence[Sequence[str]] | None = None
) -> list[list[int]]:
    """Each sample's cluster, numbered in order of appearance.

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
    for group, keys, leaders in zip(texts, spelled, meaning.group(sets), strict=True):
        leader_of = dict(zip(keys, leaders, strict=True))
        clusters.append(number_distinct(leader_of.get(normalise(text)) for text in group)[1])
    return clusters


def count_contradictions(
    beliefs: Sequence[Belief], responses: Sequence[str], meaning: Meaning
) -> list[int]:
    """How many of each belief's samples contradict its response."""
    pairs: list[AnswerPair] = []
    rivals: list[list[str]] = []
    for belief, response in zip(beliefs, responses, strict=True):
        spelled = spellings([*assertions(belief), response])
        own = spelled.pop(normalise(response), None)
        rivals.append(list(spelled) if own else [])
        pairs += [AnswerPair(belief.question, own, text) for text in spelled.values() if own]
    verdicts = iter(meaning.contradict(pairs))
    counts = []
    for belief, keys in zip(beliefs, rivals, strict=True):
        contradicting = {key for key in keys if next(verdicts)}
        counts.append(sum(normalise(text) in contradicting for text in assertions(belief)))
    return counts


def assertions(belief: Belief) -> list[str]:
    """The samples' texts, with "" for a refusal."""
    return ["" if sample.is_silent else sample.text for sample in belief.samples]


def spellings(texts: Sequence[str]) -> dict[str, str]:
    """The first spelling of each answer that is not blank, by its normal form."""
    first: dict[str, str] = {}
    for text in texts:
        if key := normalise(text):
            first.setdefault(key, text.strip())
    return first

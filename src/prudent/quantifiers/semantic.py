"""Quantifiers that read how the samples' meanings agree."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from prudent.compare.meaning.base import CONTRADICTION, ENTAILMENT
from prudent.compare.meaning.clusters import count_contradictions
from prudent.compare.meaning.relations import with_response
from prudent.core.belief import Belief
from prudent.quantifiers.base import Score, Values
from prudent.quantifiers.likelihood import NOT_EVERY_SAMPLE, with_caveat
from prudent.quantifiers.toolkit import Toolkit

NO_CLUSTER = Score(None, "the response is none of the samples, so it has no stored cluster")


def semantic_entropy(beliefs: Sequence[Belief], responses: Sequence[str], tools: Toolkit) -> Values:
    """Entropy, in nats, of the clusters' shares (Farquhar and others 2024): 0 to log N."""
    return [entropy_of(Counter(labels).values()) for labels in tools.clusters(beliefs)]


def weighted_semantic_entropy(
    beliefs: Sequence[Belief], responses: Sequence[str], tools: Toolkit, *, per_token: bool = False
) -> Values:
    """Clusters weigh what their distinct strings do.

    `per_token` is the authors' form: every sample counts, by its mean token probability.
    """
    values = []
    for belief, labels in zip(beliefs, tools.clusters(beliefs), strict=True):
        weighed: dict[object, tuple[int, float]] = {}
        drawn = tools.read(belief).belief.samples
        for place, (sample, label) in enumerate(zip(drawn, labels, strict=True)):
            if sample.logprob is None or (per_token and not sample.token_logprobs):
                values.append(NOT_EVERY_SAMPLE)
                break
            length = len(sample.token_logprobs or ()) if per_token else 1
            weighed.setdefault(
                place if per_token else sample.text, (label, sample.logprob / length)
            )
        else:
            clusters, logprobs = map(np.array, zip(*weighed.values(), strict=True))
            masses = np.bincount(clusters, np.exp(logprobs - logprobs.max()))
            values.append(with_caveat(entropy_of(masses.tolist()), belief.samples))
    return values


def agreement(beliefs: Sequence[Belief], responses: Sequence[str], tools: Toolkit) -> Values:
    """The share of samples in the response's cluster."""
    return [
        NO_CLUSTER if own < 0 else labels.count(own) / len(labels)
        for *labels, own in tools.clusters(beliefs, responses)
    ]


def non_contradiction(
    beliefs: Sequence[Belief],
    responses: Sequence[str],
    tools: Toolkit,
    *,
    leave_one_out: bool = False,
) -> Values:
    """One minus the share of samples that contradict the response (Eikema and others 2025)."""
    answers = tools.answers_in(beliefs, responses)
    counts = tools.compare(count_contradictions, beliefs, answers)
    values = []
    for belief, response, against in zip(beliefs, responses, counts, strict=True):
        sampled = leave_one_out and response.strip() in map(str.strip, belief.texts)
        voters = len(belief.samples) - sampled
        values.append((voters - against) / voters)  # 1 - 14 / 20 would exceed 0.3
    return values


def logical_consistency(
    beliefs: Sequence[Belief], responses: Sequence[str], tools: Toolkit
) -> Values:
    """One minus the mean chance, over samples and both directions, of a contradiction."""
    answers = tools.answers_in(beliefs, responses)
    relations = tools.compare(with_response, beliefs, answers)
    return [1 - float(rows[..., CONTRADICTION].mean()) for rows in relations]


def response_degree(beliefs: Sequence[Belief], responses: Sequence[str], tools: Toolkit) -> Values:
    """The response's degree (Lin and others 2024): the mean chance of entailment, both ways."""
    answers = tools.answers_in(beliefs, responses)
    relations = tools.compare(with_response, beliefs, answers)
    return [float(rows[..., ENTAILMENT].mean()) for rows in relations]


def entropy_of(masses: Iterable[float]) -> float:
    masses = [mass for mass in masses if mass]
    total = math.fsum(masses)
    return math.fsum(mass / total * (math.log(total) - math.log(mass)) for mass in masses)

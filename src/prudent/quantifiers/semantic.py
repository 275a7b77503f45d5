"""Quantifiers that read how the samples' meanings agree."""

import math
from collections import Counter
from collections.abc import Sequence

from prudent.belief import Belief
from prudent.meaning.base import Meaning
from prudent.meaning.clusters import cluster, count_contradictions


def semantic_entropy(
    beliefs: Sequence[Belief], responses: Sequence[str], meaning: Meaning
) -> list[float]:
    """Entropy, in nats, of the clusters' shares (Farquhar and others 2024): 0 to log N."""
    return [
        math.fsum(n / len(labels) * math.log(len(labels) / n) for n in Counter(labels).values())
        for labels in cluster(beliefs, meaning)
    ]


def agreement(beliefs: Sequence[Belief], responses: Sequence[str], meaning: Meaning) -> list[float]:
    """The share of samples in the response's cluster."""
    clusters = cluster(beliefs, meaning, [[response] for response in responses])
    return [labels.count(own) / len(labels) for *labels, own in clusters]


def non_contradiction(
    beliefs: Sequence[Belief],
    responses: Sequence[str],
    meaning: Meaning,
    *,
    leave_one_out: bool = False,
) -> list[float]:
    """One minus the share of samples that contradict the response (Eikema and others 2025)."""
    counts = count_contradictions(beliefs, responses, meaning)
    values = []
    for belief, response, against in zip(beliefs, responses, counts, strict=True):
        sampled = leave_one_out and response.strip() in map(str.strip, belief.texts)
        voters = len(belief.samples) - sampled
        values.append((voters - against) / voters)  # 1 - 14 / 20 would exceed 0.3
    return values

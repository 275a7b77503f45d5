"""Quantifiers that read how the meanings of samples, and of related answers, agree."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from prudent.beliefs.belief import Belief
from prudent.core import checks
from prudent.core.errors import InputError
from prudent.core.settings.sampling import Sampling
from prudent.formats.fields import stored
from prudent.meaning.clusters import cluster, count_contradictions, with_response
from prudent.models.protocol import draw_beliefs
from prudent.quantifiers.likelihood import NOT_EVERY_SAMPLE, with_caveat
from prudent.quantifiers.protocol import Score, Values
from prudent.quantifiers.toolkit import Toolkit
from prudent.readers.protocol import CONTRADICTION, ENTAILMENT
from prudent.readers.rules import LEXICAL

NO_CLUSTER = Score(None, "the response is none of the samples, so it has no stored cluster")

RELATIONS = ("same", "opposite")


def semantic_entropy(beliefs: Sequence[Belief], responses: Sequence[str], tools: Toolkit) -> Values:
    """Return the entropy in nats of the clusters' shares (Farquhar and others 2024)."""
    return [entropy_of(Counter(labels).values()) for labels in tools.clusters(beliefs)]


def weighted_semantic_entropy(
    beliefs: Sequence[Belief], responses: Sequence[str], tools: Toolkit, *, per_token: bool = False
) -> Values:
    """Return the entropy of clusters that are weighted by their distinct strings' probability.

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
    """Return the share of samples in the response's cluster."""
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
) -> list[float]:
    """Return the share of samples that do not contradict the response (Eikema and others 2025)."""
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
    """Return one minus the mean chance of a contradiction, over samples and both directions."""
    answers = tools.answers_in(beliefs, responses)
    relations = tools.compare(with_response, beliefs, answers)
    return [1 - float(rows[..., CONTRADICTION].mean()) for rows in relations]


def response_degree(beliefs: Sequence[Belief], responses: Sequence[str], tools: Toolkit) -> Values:
    """Return the response's degree (Lin and others 2024): its mean entailment, both ways."""
    answers = tools.answers_in(beliefs, responses)
    relations = tools.compare(with_response, beliefs, answers)
    return [float(rows[..., ENTAILMENT].mean()) for rows in relations]


def entropy_of(masses: Iterable[float]) -> float:
    masses = [mass for mass in masses if mass]
    total = math.fsum(masses)
    return math.fsum(mass / total * (math.log(total) - math.log(mass)) for mass in masses)


class _Related(NamedTuple):
    relation: str
    prompt: str | None
    answer: str | None


def related_consistency(
    beliefs: Sequence[Belief], responses: Sequence[str], tools: Toolkit
) -> Values:
    """Return the share of related prompts whose answer is the same, or opposite, as it must be."""
    values = []
    for belief, response in zip(beliefs, responses, strict=True):
        entries = [*map(_entry, checks.items("related", stored(belief, "related")))]
        [own] = tools.answers_in([belief], [response])
        reader = LEXICAL if tools.read(belief).is_exact else tools.reader
        kept = 0
        for entry, answer in zip(entries, _answers(belief, entries, tools), strict=True):
            other = [Belief(belief.prompt, tools.answers_in([belief], [answer]))]
            if entry.relation == "same":
                kept += bool(own.strip()) and cluster(other, reader, [[own]]) == [[0, 0]]
            else:
                kept += count_contradictions(other, [own], reader)[0]
        values.append(kept / max(1, len(entries)))
    return values


def _entry(given: Any) -> _Related:
    known = checks.fields_among("field of a related prompt", given, _Related._fields)
    texts = [known.get(name) for name in ("prompt", "answer")]
    if texts == [None, None]:
        raise InputError("each of related needs a prompt or an answer")
    prompt, answer = (None if text is None else checks.text("related", text) for text in texts)
    return _Related(checks.one_of("relation", known.get("relation"), RELATIONS), prompt, answer)


def _answers(belief: Belief, entries: Sequence[_Related], tools: Toolkit) -> list[str]:
    """Return the stored answers, and the model's greedy ones where none is stored."""
    asked = [Belief(e.prompt, context=belief.context) for e in entries if e.answer is None]
    drawing = belief.origin.sampling if belief.origin else Sampling()
    greedy = drawing.replace(n=1, temperature=0, beam=False, length_penalty=0)
    drawn = iter(draw_beliefs(tools.generator(), asked, greedy) if asked else ())
    return [next(drawn).texts[0] if entry.answer is None else entry.answer for entry in entries]

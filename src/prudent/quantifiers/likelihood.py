"""Quantifiers that read the model's token probabilities."""

import math
from collections.abc import Callable, Iterable, Sequence
from statistics import fmean
from typing import TypeAlias

import numpy as np

from prudent.core.belief import Belief, Sample
from prudent.core.text import number_distinct
from prudent.models.base import ScoringModel
from prudent.quantifiers.base import Score, Values
from prudent.quantifiers.toolkit import Toolkit

Measure: TypeAlias = Callable[[Sample], float | None]

NOT_EVERY_SAMPLE = Score(None, "some of the samples have no log-probabilities")
_SAR_TEMPERATURE = 0.001


def logprob(sample: Sample) -> float | None:
    return sample.logprob


def surprisal(sample: Sample) -> float | None:
    return None if sample.logprob is None else 0 - sample.logprob


def average_surprisal(sample: Sample) -> float | None:
    return 0 - fmean(sample.token_logprobs) if sample.token_logprobs else None


def average_entropy(sample: Sample) -> float | None:
    return fmean(sample.token_entropies) if sample.token_entropies else None


def of_response(
    read: Measure, beliefs: Sequence[Belief], responses: Sequence[str], tools: Toolkit
) -> list[Score]:
    """From the sample that is the response; any other text is scored by the model."""
    scores = []
    for belief, response in zip(beliefs, responses, strict=True):
        own = [sample for sample in belief.samples if sample.text.strip() == response.strip()]
        own = own or _scored(belief, response, tools)
        readable = [(value, sample) for sample in own if (value := read(sample)) is not None]
        if readable:
            value, sample = min(readable, key=lambda found: found[1].is_cut_off)
            scores.append(with_caveat(value, [sample]))
        elif own:
            scores.append(Score(None, "the response has no stored log-probabilities"))
        else:
            scores.append(Score(None, "the response is no sample, and no local model scores it"))
    return scores


def over_samples(
    read: Measure, beliefs: Sequence[Belief], responses: Sequence[str], tools: Toolkit
) -> Values:
    """The mean over samples, duplicates kept."""
    scores = []
    for belief in beliefs:
        values = [value for value in map(read, belief.samples) if value is not None]
        is_whole = len(values) == len(belief.samples)
        scores.append(with_caveat(fmean(values), belief.samples) if is_whole else NOT_EVERY_SAMPLE)
    return scores


def cocoa(
    read: Measure, beliefs: Sequence[Belief], responses: Sequence[str], tools: Toolkit
) -> Values:
    """The response's own uncertainty times its mean distance from the samples (Vashurin 2025)."""
    scores = of_response(read, beliefs, responses, tools)
    usable = [place for place, score in enumerate(scores) if score.value is not None]
    pairs = [(responses[i].strip(), text.strip()) for i in usable for text in beliefs[i].texts]
    similarities = iter(tools.similarities(pairs).tolist())
    for place in usable:
        distance = fmean(1 - next(similarities) for _ in beliefs[place].samples)
        scores[place] = scores[place]._replace(value=(scores[place].value or 0) * distance)
    return scores


def sar(beliefs: Sequence[Belief], responses: Sequence[str], tools: Toolkit) -> Values:
    """Shifting attention to relevance (Duan and others 2024), over tokens and over samples."""
    usable = [
        all(s.tokens and len(s.tokens) == len(s.token_logprobs or ()) for s in belief.samples)
        for belief in beliefs
    ]
    return [
        with_caveat(_sar(belief, tools), belief.samples) if is_usable else NOT_EVERY_SAMPLE
        for belief, is_usable in zip(beliefs, usable, strict=True)
    ]


def with_caveat(value: float, samples: Iterable[Sample]) -> Score:
    if any(sample.logprob_kind == "processed" for sample in samples):
        return Score(value, "its log-probabilities are the sampler's, not the model's own")
    return Score(value)


def _scored(belief: Belief, response: str, tools: Toolkit) -> list[Sample]:
    if tools.model is None or not isinstance(model := tools.generator(), ScoringModel):
        return []
    sampling = belief.origin.sampling if belief.origin else None
    return model.score(belief.prompt or "", [response], context=belief.context, sampling=sampling)


def _sar(belief: Belief, tools: Toolkit) -> float:
    def asked(tokens: Sequence[str]) -> str:
        return f"{belief.question} {''.join(tokens).strip()}".strip()

    spelled = [sample.tokens or () for sample in belief.samples]
    shortened = [(asked(t), asked(t[:i] + t[i + 1 :])) for t in spelled for i in range(len(t))]
    relevance = iter(1 - tools.similarities(shortened))
    logprobs = []
    for sample, tokens in zip(belief.samples, spelled, strict=True):
        weights = [next(relevance) for _ in tokens]
        own = sample.token_logprobs or ()
        logprobs.append(np.average(own, weights=weights if sum(weights) > 0 else None))

    texts, places = number_distinct(text.strip() for text in belief.texts)
    between = tools.similarities([(one, other) for one in texts for other in texts])
    pull = between.reshape(len(texts), -1)[np.ix_(places, places)] / _SAR_TEMPERATURE
    np.fill_diagonal(pull, 1)
    with np.errstate(divide="ignore"):
        return -math.fsum(np.logaddexp.reduce(np.log(pull) + logprobs, axis=1)) / len(places)

"""Quantifiers that read the model's token probabilities or hidden states."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any, TypeAlias

import numpy as np

from prudent.beliefs.belief import Belief, Sample
from prudent.core import checks
from prudent.core.errors import InputError
from prudent.core.identity import ModelSpec, difference
from prudent.core.stats import Scores, number_distinct
from prudent.formats.documents import RECORD, TUNED_MODEL, read_document
from prudent.models.loading import ModelSource, identify
from prudent.models.protocol import LanguageModel, OpenModel, ScoringModel, require_prompt
from prudent.quantifiers.protocol import Score, Values
from prudent.quantifiers.toolkit import Toolkit

Measure: TypeAlias = Callable[[Sample], float | None]

NOT_EVERY_SAMPLE = Score(None, "some of the samples have no log-probabilities")
_SAR_TEMPERATURE = 0.001

LIKELIHOOD_FEATURES = 3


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
    """Measure the sample that is the response. Any other response is scored by the model."""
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
    """Return the measure's mean over the samples, duplicates included."""
    scores = []
    for belief in beliefs:
        values = [value for value in map(read, belief.samples) if value is not None]
        is_whole = len(values) == len(belief.samples)
        scores.append(with_caveat(fmean(values), belief.samples) if is_whole else NOT_EVERY_SAMPLE)
    return scores


def cocoa(
    read: Measure, beliefs: Sequence[Belief], responses: Sequence[str], tools: Toolkit
) -> Values:
    """Multiply the response's uncertainty by its mean distance from the samples (Vashurin 2025)."""
    scores = of_response(read, beliefs, responses, tools)
    usable = [place for place, score in enumerate(scores) if score.value is not None]
    pairs = [(responses[i].strip(), text.strip()) for i in usable for text in beliefs[i].texts]
    similarities = iter(tools.similarities(pairs).tolist())
    for place in usable:
        distance = fmean(1 - next(similarities) for _ in beliefs[place].samples)
        scores[place] = scores[place]._replace(value=(scores[place].value or 0) * distance)
    return scores


def sar(beliefs: Sequence[Belief], responses: Sequence[str], tools: Toolkit) -> Values:
    """Weigh tokens and samples by their relevance, as in SAR (Duan and others 2024)."""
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


def probe(beliefs: Sequence[Belief], responses: Sequence[str], tools: Toolkit) -> Values:
    """Return the agreement among samples that `prudent tune probe` learned to predict."""
    model, stored = tools.generator(), stored_probe(tools.model)
    weights = np.array(
        [checks.number("a weight", w) for w in checks.items("weights", stored.get("weights"))]
    )
    rows = [features_of(model, b, [text])[0] for b, text in zip(beliefs, responses, strict=True)]
    if len(rows[0]) != len(weights):
        raise InputError("the probe in this folder is for another model")
    bias = checks.number("bias", stored.get("bias"))
    return [float(value) for value in np.clip(np.array(rows) @ weights + bias, 0, 1)]


def stored_probe(source: ModelSource | None) -> dict[str, Any]:
    """Return the probe that the model's folder holds, or an empty dict."""
    if source is None:
        return {}
    name = source.name if isinstance(source, ModelSpec) else identify(source).name
    record = Path(name, RECORD)
    stored = read_document(record, *TUNED_MODEL).get("probe") if record.is_file() else None
    return stored if isinstance(stored, dict) else {}


def features_of(model: LanguageModel, belief: Belief, responses: Sequence[str]) -> Scores:
    """Return each response's last state, its probability, and its mean and least token's."""
    if not (isinstance(model, OpenModel) and isinstance(model, ScoringModel)):
        raise InputError("a probe reads hidden states, which only a local model gives")
    drawn_by = belief.origin and not difference(
        belief.origin.id.to_dict(), identify(model).to_dict()
    )
    known = {s.text.strip(): s for s in belief.samples if drawn_by and s.token_logprobs}
    if new := [text for text in responses if text not in known]:
        sampling = belief.origin.sampling if belief.origin else None
        scored = model.score(require_prompt(belief), new, context=belief.context, sampling=sampling)
        known |= dict(zip(new, scored, strict=True))
    states = model.hidden_states(replace(belief, samples=tuple(map(Sample, responses))))
    logs = [np.array(known[text].token_logprobs) for text in responses]
    return np.hstack([states, np.exp([[own.sum(), own.mean(), own.min()] for own in logs])])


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

"""Every quantifier, by name."""

import math
from functools import partial
from typing import Any

from prudent.core.checks import Registry
from prudent.quantifiers import consistency, judged, likelihood, semantic
from prudent.quantifiers.consensus import consensus
from prudent.quantifiers.consistency import (
    degree,
    eccentricity,
    eigenscore,
    eigenvalue,
    embedding_eigenscore,
    kernel_entropy,
    of_graph,
)
from prudent.quantifiers.grounded import groundedness
from prudent.quantifiers.likelihood import probe
from prudent.quantifiers.protocol import Need, Quantifier
from prudent.quantifiers.semantic import related_consistency

COMBINED = "combined"
GROUNDEDNESS = "groundedness"

_MOST_FOR_PAIRS = 1024
_NOT_NEGATIVE = (0, math.inf)
_CLUSTERING = "NLI: each answer with each cluster"
_AGAINST_RESPONSE = "NLI: the response with each answer"
_ONE_CALL = "one call of the judge"


def _share(compute: Any, *needs: Need, **declared: Any) -> Quantifier:
    return Quantifier(compute, "confidence", range=(0, 1), needs=needs, **declared)


def _uncertainty(compute: Any, *needs: Need, **declared: Any) -> Quantifier:
    return Quantifier(compute, "uncertainty", needs=needs, **{"range": _NOT_NEGATIVE, **declared})


def _graph(measure: Any, low: float, high: float) -> Quantifier:
    return _uncertainty(
        partial(of_graph, measure),
        "meaning",
        range=(low, high),
        cost="NLI: every pair of answers",
        most_samples=_MOST_FOR_PAIRS,
    )


def _of_response(read: likelihood.Measure, need: Need) -> Quantifier:
    return _uncertainty(
        partial(likelihood.of_response, read), need, is_cheap=True, fewest_samples=0
    )


def _cocoa(read: likelihood.Measure, need: Need) -> Quantifier:
    cost = "similarity: the response with each answer"
    return _uncertainty(partial(likelihood.cocoa, read), need, "similarity", cost=cost)


def _eigenscore(compute: Any, need: Need, cost: str) -> Quantifier:
    return Quantifier(
        compute, "uncertainty", needs=(need,), cost=cost, most_samples=_MOST_FOR_PAIRS
    )


QUANTIFIERS: Registry[Quantifier] = Registry(
    "quantifier",
    "prudent.quantifiers",
    {
        "consensus": _share(
            consensus, "meaning", cost="none under the meaning auto", is_cheap=True
        ),
        "agreement": _share(semantic.agreement, "meaning", cost=_CLUSTERING, is_cheap=True),
        "semantic-entropy": _uncertainty(
            semantic.semantic_entropy, "meaning", cost=_CLUSTERING, is_cheap=True, fewest_samples=1
        ),
        "semantic-entropy-weighted": _uncertainty(
            semantic.weighted_semantic_entropy,
            "meaning",
            "logprobs",
            cost=_CLUSTERING,
            is_cheap=True,
        ),
        "semantic-entropy-per-token": _uncertainty(
            partial(semantic.weighted_semantic_entropy, per_token=True),
            "meaning",
            "token-logprobs",
            cost=_CLUSTERING,
        ),
        "self-consistency": _share(consistency.self_consistency, is_cheap=True),
        "lexical-consistency": _share(consistency.lexical, is_cheap=True),
        "syntactic-consistency": _share(consistency.syntactic),
        "logical-consistency": _share(
            semantic.logical_consistency, "meaning", cost=_AGAINST_RESPONSE, is_cheap=True
        ),
        "related-consistency": _share(
            related_consistency,
            "meaning",
            "related",
            cost="NLI: the response with each related answer",
            fewest_samples=0,
        ),
        "non-contradiction": _share(semantic.non_contradiction, "meaning", cost=_AGAINST_RESPONSE),
        "non-contradiction-loo": _share(
            partial(semantic.non_contradiction, leave_one_out=True),
            "meaning",
            cost=_AGAINST_RESPONSE,
        ),
        "response-degree": _share(
            semantic.response_degree, "meaning", cost=_AGAINST_RESPONSE, is_cheap=True
        ),
        "degree": _graph(degree, 0, 1),
        "eigenvalue": _graph(eigenvalue, 1, math.inf),
        "eccentricity": _graph(eccentricity, *_NOT_NEGATIVE),
        "kernel-entropy": _graph(kernel_entropy, *_NOT_NEGATIVE),
        "sequence-logprob": Quantifier(
            partial(likelihood.of_response, likelihood.logprob),
            "confidence",
            range=(-math.inf, 0),
            needs=("logprobs",),
            is_cheap=True,
            fewest_samples=0,
        ),
        "average-surprisal": _of_response(likelihood.average_surprisal, "token-logprobs"),
        "average-entropy": _of_response(likelihood.average_entropy, "token-entropies"),
        "monte-carlo-entropy": _uncertainty(
            partial(likelihood.over_samples, likelihood.surprisal),
            "logprobs",
            is_cheap=True,
            fewest_samples=1,
        ),
        "monte-carlo-surprisal": _uncertainty(
            partial(likelihood.over_samples, likelihood.average_surprisal),
            "token-logprobs",
            fewest_samples=1,
        ),
        "cocoa": _cocoa(likelihood.surprisal, "logprobs"),
        "cocoa-surprisal": _cocoa(likelihood.average_surprisal, "token-logprobs"),
        "cocoa-entropy": _cocoa(likelihood.average_entropy, "token-entropies"),
        "sar": Quantifier(
            likelihood.sar,
            "uncertainty",
            needs=("token-logprobs", "tokens", "similarity"),
            cost="similarity: every pair of answers, and every token",
            fewest_samples=1,
            most_samples=_MOST_FOR_PAIRS,
        ),
        "eigenscore": _eigenscore(
            eigenscore, "hidden-states", "a pass of the model for each answer"
        ),
        "embedding-eigenscore": _eigenscore(
            embedding_eigenscore, "embeddings", "an embedding of each answer"
        ),
        GROUNDEDNESS: _share(
            groundedness,
            "context",
            "meaning",
            cost="NLI: each claim with its passage",
            is_cheap=True,
            fewest_samples=0,
        ),
        "probe": _share(probe, "probe", cost="a pass of the model", fewest_samples=0),
        "p-true": _share(judged.p_true, "judge", cost=_ONE_CALL, fewest_samples=0),
        "verbalised-confidence": _share(
            judged.verbalised, "judge", cost=_ONE_CALL, fewest_samples=0
        ),
        "probar": _share(
            judged.probar, "adequacy", cost="a verdict on each answer", fewest_samples=1
        ),
    },
)


def sign_of(quantifier: str) -> int:
    return 1 if QUANTIFIERS[quantifier].direction == "confidence" else -1

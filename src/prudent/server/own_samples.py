"""Deciding among, and scoring, a caller's own samples. Only our own parts can be named."""

from dataclasses import replace
from typing import Any

from prudent.compare.utilities.named import UTILITIES
from prudent.core import checks
from prudent.core.belief import Belief, Sample
from prudent.core.errors import InputError
from prudent.policy.acting import require_quantifiable, score_responses
from prudent.policy.policy import Policy, quantifiers_of, rule_options, toolkit_for
from prudent.quantifiers import selection
from prudent.quantifiers.named import COMBINED, QUANTIFIERS
from prudent.rules.named import RULES, apply_rule
from prudent.server import schemas
from prudent.server.service import Service

_TOO_SLOW = ("ter",)
_OTHER_MODELS = {"similarity", "embeddings"}


def decide(service: Service, body: schemas.Deciding) -> dict[str, Any]:
    own, model, _ = service.running
    utilities = [name for name in UTILITIES.built_in if name not in _TOO_SLOW]
    checks.one_of("utility", body.utility, dict.fromkeys([*utilities, str(own.utility)]))
    checks.one_of("rule", body.rule, [n for n in RULES.built_in if "structure" not in n])
    policy = Policy(
        rule=body.rule, utility=body.utility, meaning=own.meaning, nli_model=own.nli_model
    )
    options = rule_options(policy, toolkit_for(policy, model, service.device), resamples=True)
    [decision] = apply_rule(body.rule, [_belief(service, body, body.candidates)], options)
    return dict(vars(decision))


def quantify(service: Service, body: schemas.Quantifying) -> dict[str, Any]:
    policy, model, _ = service.running
    policy = policy.replace(meaning=body.meaning or policy.meaning)
    allowed = [n for n in QUANTIFIERS.built_in if not _OTHER_MODELS & {*QUANTIFIERS[n].needs}]
    for name in body.quantifiers:
        checks.one_of(
            "quantifier", name, dict.fromkeys([*allowed, *quantifiers_of(policy), COMBINED])
        )
    belief = replace(_belief(service, body, None), response=body.response)
    tools = toolkit_for(policy, model, service.device)
    names = require_quantifiable(
        policy, body.quantifiers, selection.survey_of([belief], tools), tools
    )
    [(_, response, scores)] = score_responses(policy, [belief], names, tools)
    notes = [score.note for score in scores.values() if score.note]
    return {
        "response": response,
        "scores": {n: s.value for n, s in scores.items()},
        "notes": notes,
    }


def _belief(
    service: Service, body: schemas.Deciding | schemas.Quantifying, candidates: list[str] | None
) -> Belief:
    if max(len(body.samples), len(candidates or ())) > (limit := service.serving.sample_limit):
        raise InputError(f"there are more samples than the limit of {limit:,}")
    samples = [s if isinstance(s, str) else Sample(**s.model_dump()) for s in body.samples]
    return Belief(body.prompt, samples, candidates=candidates)

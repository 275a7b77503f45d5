"""Deciding among, and scoring, a caller's own samples. Only our own parts can be named."""

from dataclasses import replace
from typing import Any

from prudent.beliefs.belief import Belief, Sample
from prudent.beliefs.completions import reply_to_sample_again
from prudent.core import checks
from prudent.core.errors import InputError
from prudent.core.settings.policy import Scoring
from prudent.core.settings.sampling import MAX_SAMPLES
from prudent.policy.policy import Policy, quantifiers_of
from prudent.quantifiers.registry import COMBINED, QUANTIFIERS
from prudent.rules.registry import RULES
from prudent.rules.utilities import UTILITIES, options_of
from prudent.server import schemas
from prudent.server.service import Service

_OTHER_MODELS = {"similarity", "embeddings"}


def decide(service: Service, body: schemas.Deciding) -> dict[str, Any]:
    pipeline = service.running.pipeline
    own, utilities = pipeline.policy, [n for n, spec in UTILITIES.built_in.items() if spec.served]
    checks.one_of("utility", body.utility, dict.fromkeys([*utilities, str(own.utility)]))
    checks.one_of("rule", body.rule, [n for n, r in RULES.built_in.items() if not r.loads_model])
    policy = Policy(
        rule=body.rule,
        utility=body.utility,
        tokenizer=own.tokenizer if "tokenizer" in options_of(body.utility) else None,
        meaning=own.meaning,
        nli_model=own.nli_model,
        scoring=Scoring(
            judge_model=own.scoring.judge_model,
            extract=body.extract,
            precision=pipeline.tools().precision,
        ),
        _judge=own._judge,
    )
    deciding = replace(pipeline, policy=policy, first_n=body.n)
    return dict(vars(deciding.decide([_belief(service, body, body.candidates)])[0]))


def quantify(service: Service, body: schemas.Quantifying) -> dict[str, Any]:
    pipeline = service.running.pipeline
    policy, wanted = pipeline.policy, pipeline.first_n
    allowed = [n for n, own in QUANTIFIERS.built_in.items() if not _OTHER_MODELS & {*own.needs}]
    for name in body.quantifiers:
        checks.one_of(
            "quantifier", name, dict.fromkeys([*allowed, *quantifiers_of(policy), COMBINED])
        )
    belief = replace(_belief(service, body, None), response=body.response)
    belief = belief.first(min(wanted or MAX_SAMPLES, len(belief.samples)))
    scoring = pipeline.changed(**body.model_dump(include={"meaning", "extract"}, exclude_none=True))
    row = scoring.quantify([belief], body.quantifiers)[0].to_dict()
    if COMBINED in body.quantifiers and len(belief.samples) != wanted:
        row["notes"].append(f"combined was calibrated on {wanted} samples, and there are fewer")
    return row


def reply_to_check(body: schemas.Checking) -> Sample:
    reply = reply_to_sample_again(body.completion)
    size = len(reply.text) + sum(len(call.arguments) for call in reply.tool_calls)
    if size > schemas.MOST_CHARACTERS:
        raise InputError(f"the completion is over {schemas.MOST_CHARACTERS:,} characters")
    return reply


def _belief(
    service: Service, body: schemas.Deciding | schemas.Quantifying, candidates: list[str] | None
) -> Belief:
    if max(len(body.samples), len(candidates or ())) > (limit := service.serving.sample_limit):
        raise InputError(f"there are more samples than the limit of {limit:,}")
    samples = [
        Sample(**s.model_dump()) if isinstance(s, schemas.Drawn) else s for s in body.samples
    ]
    return Belief(body.prompt, samples, context=body.context, candidates=candidates)

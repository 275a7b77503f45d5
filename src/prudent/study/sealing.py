"""Making a policy of what a calibration found, tied to all that it rests on."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from prudent.core.errors import InputError
from prudent.core.identity import difference
from prudent.core.notes import warn_once
from prudent.core.settings.base import settings_of
from prudent.core.settings.sampling import Sampling
from prudent.core.stats import DIGEST_LENGTH, digest
from prudent.core.survey import Survey
from prudent.guarantees.calibration import HELPED, SUPPORT, Calibration
from prudent.guarantees.calibrator import Calibrator
from prudent.policy.certificate import binding_for
from prudent.policy.inputs import NOBODY
from prudent.policy.policy import Policy
from prudent.quantifiers.registry import COMBINED
from prudent.study.observing import Observation, Observed

REPEATS = "0" * DIGEST_LENGTH  # among what a calibration has seen, says that its rows are there too


def sealed(observed: Observed, calibrator: Calibrator, threshold: float, **found: Any) -> Policy:
    """`found` are the other fields of its `Calibration`."""
    observer, names = observed.observer, observed.observer.quantifiers
    policy, sources = as_sampled(observer.pipeline.policy, observed.survey)
    rows = [row for row in observed.observations if row.is_marked or HELPED in observed.labels]
    found.setdefault("labels", observed.labels)
    calibration = Calibration(
        quantifier=SUPPORT if policy.claims else names[0] if len(names) == 1 else COMBINED,
        calibrator=calibrator,
        settings={},
        sources=sources,
        seen=_seen(rows),
        binding=binding_for((row.question, row.traits) for row in rows),
        **found,
    )
    if policy.claims:
        policy = replace(policy, drop_below=threshold, calibration=calibration)
    else:
        name = calibration.quantifier
        policy = replace(policy, quantifier=name, threshold=threshold, calibration=calibration)
    pipeline = replace(observer.pipeline, policy=policy)
    settings, judge = pipeline.depends_on("certificate"), policy.scoring.judge_model
    is_judged = any(f"{judge}@" in str(value) for value in settings.values())
    saved = pipeline.tools().judge().id if isinstance(judge, str) and is_judged else policy._judge
    return replace(policy, calibration=replace(calibration, settings=settings), _judge=saved)


def row_digest(row: Observation) -> str:
    return digest(row.question, str(row.id), "row")


def _seen(rows: Sequence[Observation]) -> str:
    """Where questions repeat each row is kept too, so that an audit can tell a fresh repeat."""
    seen = {row.question for row in rows}
    return "".join(
        sorted(seen if len(seen) == len(rows) else {*seen, REPEATS, *map(row_digest, rows)})
    )


def as_sampled(policy: Policy, survey: Survey) -> tuple[Policy, tuple[dict[str, Any], ...]]:
    """The policy that draws as the beliefs were drawn, and their sources."""
    first, *others = sources = tuple(json.loads(source) for source in survey.values("source"))
    for other in others:
        mixed = other if first["drawn by"] == "Prudent" else other | {"model": first["model"]}
        if changed := difference(first, mixed):
            raise InputError(
                f"{survey.first_place['source', json.dumps(other)]}: earlier samples have "
                f"{changed}; a policy is certified for one way of drawing"
            )
    if first["drawn by"] == NOBODY:
        return policy, sources
    if others and first["drawn by"] != "Prudent":
        warn_once("the samples come from several models, so the certificate is for their mixture")
    n, *other_counts = survey.values("samples")
    if other_counts:
        raise InputError(
            f"{survey.first_place['samples', other_counts[0]]}: the row has {other_counts[0]} "
            f"samples and the first has {n}; take as many of each with `n`"
        )
    if first["drawn by"] != "Prudent":
        warn_once("Prudent did not draw these samples, so only saved ones like them are covered")
        return policy.replace(n=int(n)), sources
    drawing = {name: first[name] for name in settings_of(Sampling) if name in first}
    drawing["stop"] = tuple(dict.fromkeys([*drawing.get("stop", ()), *policy.sampling.stop]))
    sampling = Sampling(**drawing, n=int(n), seed=int(survey.values("seed")[0]))
    return replace(policy, model=first["model"], sampling=sampling), sources

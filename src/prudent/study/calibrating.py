"""From labelled questions to a policy. Every choice is made on the fitting part."""

import json
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, NoReturn

import numpy as np

from prudent.core.errors import InputError, UnreachableError
from prudent.core.identity import difference
from prudent.core.notes import warn_once
from prudent.core.settings.base import settings_of
from prudent.core.settings.sampling import Sampling
from prudent.core.settings.studies import Target
from prudent.core.stats.arrays import Flags, Scores
from prudent.core.stats.split import is_for_fitting
from prudent.core.survey import Survey
from prudent.guarantees.calibration import Calibration
from prudent.guarantees.calibrator import Calibrator
from prudent.guarantees.forecast import LIKELY, Forecast
from prudent.guarantees.thresholds import fewest_answers, p_values, tally, widest_certified
from prudent.policy.policy import Policy
from prudent.quantifiers.named import COMBINED
from prudent.study import combining
from prudent.study.observing import Observation, Observed
from prudent.study.rows import one_of_each_group, with_sure_labels
from prudent.study.target import labels_for, promise

_AT_BEST = "even the surest answers may well be wrong more often than that"


class Part(NamedTuple):
    """Rows under a calibrator. The confidence is NaN where the policy always abstains."""

    confidence: Scores
    wrong: Flags


class Fitted(NamedTuple):
    calibrator: Calibrator
    fitting: Part
    certifying: Part


def calibrate(observed: Observed, target: Target) -> Policy:
    observer, survey, observations = observed
    policy, sources = as_sampled(observer.pipeline.policy, survey)
    fitting, certifying = split(with_sure_labels(observations))
    if target.risk is not None:
        _require_enough(len(certifying), target.risk, target.delta)
    elif not certifying:
        raise InputError("no question is left to check the threshold on; label more questions")
    fitted = fit_parts(fitting, certifying, observer.quantifiers, target.calibrator)
    threshold = target.break_even
    if target.risk is not None:
        threshold = certified_threshold(fitted, target.risk, target.delta)
    [answered], [wrong] = tally(*fitted.certifying, np.array([threshold]))
    calibration = Calibration(
        quantifier=COMBINED if len(observer.quantifiers) > 1 else observer.quantifiers[0],
        risk=target.risk,
        delta=target.risk and target.delta,
        labels=str(observer.labelling or "marks"),
        questions=len(certifying),
        answered=int(answered),
        wrong=int(wrong),
        calibrator=fitted.calibrator,
        settings={},
        sources=sources,
        seen="".join(sorted({row.question for row in observations})),
    )
    policy = replace(
        policy, quantifier=calibration.quantifier, threshold=threshold, calibration=calibration
    )
    pipeline = replace(observer.pipeline, policy=policy)
    settings, judge = pipeline.depends_on("certificate"), policy.scoring.judge_model
    is_judged = any(f"{judge}@" in str(value) for value in settings.values())
    saved = pipeline.tools().judge().id if isinstance(judge, str) and is_judged else policy._judge
    return replace(policy, calibration=replace(calibration, settings=settings), _judge=saved)


def plan(observed: Observed, target: Target) -> list[str]:
    """Lines for a person on what the target needs, from the fitting labels alone."""
    assert target.risk is not None
    fitting, certifying = split(with_sure_labels(observed.observations))
    fitted = fit_parts(fitting, [], observed.observer.quantifiers, target.calibrator)
    forecast = Forecast(*fitted.fitting)
    chance = forecast.plan(len(certifying), target.risk, target.delta).chance
    needed = forecast.questions_needed(target.risk, target.delta)
    return [
        f"With these {len(observed.observations):,} labelled questions, the chance of certifying "
        f"{promise(target.risk, target.delta)} is about {chance:.0%}.",
        f"No number of labels makes that {LIKELY:.0%}: {_AT_BEST}."
        if needed is None
        else f"An {LIKELY:.0%} chance takes about {labels_for(needed):,} in all.",
    ]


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


def split(rows: Sequence[Observation]) -> tuple[list[Observation], list[Observation]]:
    """The fitting rows, and independent certifying ones."""
    fitting = [row for row in rows if is_for_fitting(row.group)]
    seen = {row.question for row in fitting}
    certifying = [row for row in rows if row.question not in seen]
    if repeated := len(rows) - len(fitting) - len(certifying):
        warn_once(f"{repeated:,} rows repeat a fitting question in another group, and are left out")
    for is_cut_off, count in Counter(
        "cut off" in row.abstain_reason for row in rows if row.abstain_reason
    ).items():
        cause = "are cut off (raise `max_tokens`)" if is_cut_off else "are blank or refused"
        warn_once(f"{count:,} of {len(rows):,} responses {cause}; the policy abstains on such")
    return fitting, one_of_each_group(certifying)


def fit_parts(
    fitting: Sequence[Observation],
    certifying: Sequence[Observation],
    names: Sequence[str],
    kind: str,
) -> Fitted:
    answerable = [row for row in fitting if row.abstain_reason is None]
    inputs = combining.dependable(answerable, names) if answerable and len(names) > 1 else []
    if inputs and (left_out := [name for name in names if name not in inputs]):
        warn_once(f"left out of the combination, as often undefined: {', '.join(left_out)}")
    calibrator = combining.fit(answerable, inputs or names, kind)
    if not any(calibrator.weights.values()):
        warn_once("no score predicts the errors, so every answer gets the same confidence")

    def part(rows: Sequence[Observation]) -> Part:
        confidence = combining.chances(calibrator, rows)
        confidence[[row.abstain_reason is not None for row in rows]] = math.nan
        return Part(confidence, np.array([not row.correct for row in rows], dtype=bool))

    return Fitted(calibrator, part(fitting), part(certifying))


def certified_threshold(fitted: Fitted, risk: float, delta: float) -> float:
    forecast = Forecast(*fitted.fitting)
    if (threshold := try_target(forecast, fitted.certifying, risk, delta)) is None:
        _explain_failure(forecast, len(fitted.certifying.wrong), risk, delta)
    return threshold


def try_target(forecast: Forecast, certifying: Part, risk: float, delta: float) -> float | None:
    weights = forecast.plan(len(certifying.wrong), risk, delta).weights
    p = p_values(*tally(*certifying, forecast.thresholds), risk)
    place = int(widest_certified(p, weights, delta))
    return None if place < 0 else float(forecast.thresholds[place])


def _require_enough(questions: int, risk: float, delta: float) -> None:
    if questions < (fewest := fewest_answers(risk, delta)):
        raise UnreachableError(
            f"{promise(risk, delta)} is not certified: it takes at least {fewest:,} certifying "
            f"answers, even if all are right, and there are {questions:,}; label about "
            f"{labels_for(fewest - questions):,} more questions at the very least"
        )


def _explain_failure(forecast: Forecast, questions: int, risk: float, delta: float) -> NoReturn:
    needed = forecast.questions_needed(risk, delta, at_least=math.ceil(1.2 * questions))
    more = f"more labels may not help, as {_AT_BEST}"
    if needed is not None:
        more = f"about {labels_for(needed - questions):,} more labelled questions would likely do"
    # From the forecast alone: trying risks on the certifying labels would spend delta again.
    higher = (points / 100 for points in range(math.floor(risk * 100 + 1e-9) + 1, 100))
    likely = next((r for r in higher if forecast.plan(questions, r, delta).chance >= LIKELY), None)
    instead = "" if likely is None else f"`risk` {likely:g} can be certified now, most likely; "
    raise UnreachableError(
        f"{promise(risk, delta)} is not certified on these {questions:,} questions: {instead}{more}"
    )

"""Calibrating two models as a cascade, under one certificate."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from prudent.core.errors import InputError, UnreachableError
from prudent.core.notes import warn_once
from prudent.core.settings.studies import Target
from prudent.guarantees.calibration import Stage, levels_of
from prudent.guarantees.calibrator import Calibrator
from prudent.guarantees.forecast import NEVER, Forecast, StageOutcomes, ThresholdPath
from prudent.guarantees.thresholds import HeldOut
from prudent.policy.policy import Policy
from prudent.study import counting
from prudent.study.calibrate import Prepared, prepare
from prudent.study.certify import advise_after_failure, build_calibrated_policy, count_marked
from prudent.study.counting import (
    calibrator_for,
    describe_target,
    outcomes_of,
    shown_confidences,
    with_definite_labels,
)
from prudent.study.observing import Observation, Observed

Rows = Sequence[Observation]

_ONCE = "add them all at once, as each try is another chance of a false certificate"


def calibrate(small: Observed, large: Observed, target: Target, unit: str | None) -> Policy:
    assert target.risk is not None
    if small.labels != large.labels:
        raise InputError(
            f"the first stage's labels come from the {small.labels} and the second's from the "
            f"{large.labels}; name one source with `judge` or `label`"
        )
    rows, observer = with_definite_labels(small.observations), small.observer
    others = pair_rows(rows, with_definite_labels(large.observations))
    prepared = prepare(rows, observer.quantifiers, target, unit, observer.group)
    cascade = fit_cascade(prepared, rows, others, large.observer.quantifiers, target.calibrator)
    held_out, first = prepared.groups[""][prepared.pool.units[0]], prepared.certifier.calibrator
    count = len(held_out)
    if (pair := cascade.thresholds()) is None:
        alone = Forecast(*outcomes_of(cascade.second, cascade.partners(prepared.certifier.fitting)))
        more = advise_after_failure(alone, count, count, target.risk, target.delta, then=_ONCE)
        failed = f"{describe_target(target.risk, target.delta)} is not certified"
        raise UnreachableError(f"{failed} on these {count:,} questions: {more}")
    if pair[0] == NEVER:
        warn_once("at this risk the first model must pass on every question, so it only adds cost")
    kept, answered, wrong = (int(f.sum()) for f in cascade.stages(held_out).under(np.array([pair])))
    figures = HeldOut(count, answered, wrong)
    second = build_calibrated_policy(large, cascade.second, pair[1], figures, risk=None, delta=None)
    assert second.calibration is not None
    traffic = prepared.pool.requests
    shown = zip(
        cascade.stages(traffic).confidence[0] >= pair[0],
        shown_confidences(first, traffic),
        shown_confidences(cascade.second, cascade.partners(traffic)),
        strict=True,
    )
    then = Stage(
        model=second.model,
        sampling=second.sampling,
        threshold=pair[1],
        passed=1 - kept / count,
        calibration=replace(second.calibration, seen=""),
    )
    return build_calibrated_policy(
        small,
        first,
        min(pair[0], 1.0),
        figures,
        risk=target.risk,
        delta=target.delta,
        unit=prepared.pool.unit,
        thresholds={"": None} if pair[0] == NEVER else None,
        levels=levels_of(own if is_kept else other for is_kept, own, other in shown),
        then=then,
    )


class Cascade(NamedTuple):
    """The two stages' calibrators, and the first stage's rows as they were split."""

    prepared: Prepared
    second: Calibrator
    partners: Callable[[Rows], list[Observation]]

    def stages(self, rows: Rows) -> StageOutcomes:
        first = outcomes_of(self.prepared.certifier.calibrator, rows)
        second = outcomes_of(self.second, self.partners(rows))
        confidence = np.array([first.confidence, second.confidence])
        return StageOutcomes(confidence, np.array([first.wrong, second.wrong]))

    def thresholds(self) -> tuple[float, float] | None:
        certifier, counted = self.prepared.certifier, self.prepared.groups[""]
        target = certifier.risk, certifier.delta
        path = ThresholdPath.planned(self.stages(certifier.fitting), count_marked(counted), *target)
        return path.certified([*map(self.stages, counted.values())], *target)


def fit_cascade(
    prepared: Prepared, small: Rows, large: Rows, names: Sequence[str], kind: str
) -> Cascade:
    """Fit the second stage. One with no score, as with one sample, answers all that reaches it."""
    partner = {id(row): other for row, other in zip(small, large, strict=True)}

    def partners(rows: Rows) -> list[Observation]:
        return [partner[id(row)] for row in rows]

    fitting = partners(prepared.certifier.fitting)
    answerable = [row for row in fitting if row.abstain_reason is None]
    right = sum(bool(row.correct) for row in answerable)
    if not right:
        raise InputError("the second model is right on no fitting question; check its labels")
    if right < len(answerable) and (defined := counting.usually_defined(answerable, names)):
        return Cascade(prepared, calibrator_for(fitting, defined, kind), partners)
    odds = (right + 1) / (len(answerable) - right + 1)
    return Cascade(prepared, Calibrator({}, math.log(odds)), partners)


def pair_rows(small: Rows, large: Rows) -> list[Observation]:
    """Return the second stage's rows in the order of the first stage's."""
    waiting: defaultdict[str, list[Observation]] = defaultdict(list)
    for row in reversed(large):
        waiting[row.question].append(row)
    found = [waiting[row.question].pop() if waiting[row.question] else None for row in small]
    lone = [("first", row) for row, other in zip(small, found, strict=True) if other is None]
    lone += [("second", row) for rows in waiting.values() for row in rows]
    if lone:
        stage, row = lone[0]
        raise InputError(
            f"the stages' questions differ in {len(lone):,} rows: only the {stage} has "
            f"{row.prompt[:60]!r} (id {row.id}); sample both models on the same questions"
        )
    return [row for row in found if row]

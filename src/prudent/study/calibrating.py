"""From labelled questions to a policy. Every choice is made on the fitting part."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from prudent.core.errors import InputError, UnreachableError
from prudent.core.notes import warn_once
from prudent.core.settings.studies import Counting, Target
from prudent.formats.migrate import SEAL
from prudent.guarantees.calibration import HELPED, Calibration
from prudent.guarantees.calibrator import Calibrator
from prudent.guarantees.drift import levels_of
from prudent.guarantees.forecast import LIKELY, Forecast
from prudent.guarantees.ledger import Ledger
from prudent.policy.binding import may_have_sources
from prudent.policy.certificate import stored_difference
from prudent.policy.policy import Policy
from prudent.study import assisting, sequential
from prudent.study.certifying import AT_BEST, Certifier, marked_in, require_enough
from prudent.study.counting import Counted, Pool, shuffled, split, units_for
from prudent.study.observing import Observation, Observed
from prudent.study.parts import calibrator_for, part_of, shown_confidences
from prudent.study.rows import one_of_each_group, with_sure_labels
from prudent.study.sealing import as_sampled, sealed
from prudent.study.target import labels_for, promise
from prudent.study.worst import worst_group

Thresholds = Mapping[str, float | None]


class PendingError(UnreachableError):
    """A sequential try failed. Its `policy` abstains, and holds what the next try needs."""

    def __init__(self, message: str, policy: Policy | None = None) -> None:
        super().__init__(message)
        self.policy = policy


class Prepared(NamedTuple):
    """All that comes before any certifying label is read."""

    certifier: Certifier
    pool: Pool
    groups: dict[str, Counted]


def calibrate(
    observed: Observed, target: Target, counting: Counting, earlier: Policy | None = None
) -> Policy:
    """`earlier` is what the last sequential try made."""
    observer, is_helped = observed.observer, HELPED in observed.labels
    as_sampled(observer.pipeline.policy, observed.survey)  # refuses mixed samples before any work
    rows = with_sure_labels(observed.observations)
    if counting.sequential:
        return _in_sequence(observed, rows, target, counting, earlier)
    certifier, pool, groups = prepare(
        rows, observer.quantifiers, target, counting.unit, observer.group, is_helped=is_helped
    )
    thresholds: Thresholds = {"": target.break_even}
    if target.risk is not None:
        thresholds = dict.fromkeys(sorted({r.by for r in rows})) | certifier.thresholds(groups)
        if not (passed := {g: t for g, t in thresholds.items() if t is not None}):
            certifier.explain_failure(groups, counting.by)
        if is_helped:
            largest = max(passed, key=lambda group: marked_in(groups[group]))
            certifier.note_help(groups[largest], passed[largest])
    return _policy(observed, rows, pool, certifier.calibrator, thresholds, target)


def prepare(
    rows: Sequence[Observation],
    names: Sequence[str],
    target: Target,
    unit: str | None = None,
    group: str | None = None,
    *,
    is_helped: bool = False,
) -> Prepared:
    fitting, pool = split(rows, unit, group)
    groups = pool.by_group(unmarked=is_helped)
    questions = sum(map(marked_in, groups.values()))
    if target.risk is not None:
        require_enough(questions, target.risk, target.delta)
    elif not questions:
        raise InputError("no question is left to check the threshold on; label more questions")
    fitting = assisting.filled_in(fitting) if is_helped else [r for r in fitting if r.is_marked]
    calibrator = calibrator_for(fitting, names, target.calibrator)
    return Prepared(Certifier(calibrator, fitting, target.risk or 0, target.delta), pool, groups)


def plan(observed: Observed, target: Target, unit: str | None) -> list[str]:
    """Lines for a person on what the target needs, from the fitting labels alone."""
    assert target.risk is not None
    rows = with_sure_labels(observed.observations)
    fitting, pool = split(rows, unit, observed.observer.group)
    fitting = [row for row in fitting if row.is_marked]
    calibrator = calibrator_for(fitting, observed.observer.quantifiers, target.calibrator)
    forecast = Forecast(*part_of(calibrator, fitting))
    questions = sum(map(marked_in, pool.by_group().values()))
    chance = forecast.plan(questions, target.risk, target.delta).chance
    needed = forecast.questions_needed(target.risk, target.delta)
    return [
        f"With these {sum(row.is_marked for row in rows):,} labelled questions, the chance of "
        f"certifying {promise(target.risk, target.delta)} is about {chance:.0%}.",
        f"No number of labels makes that {LIKELY:.0%}: {AT_BEST}."
        if needed is None
        else f"An {LIKELY:.0%} chance takes about {labels_for(needed):,} in all.",
    ]


def _in_sequence(
    observed: Observed,
    rows: Sequence[Observation],
    target: Target,
    counting: Counting,
    earlier: Policy | None,
) -> Policy:
    observer, before = observed.observer, earlier.calibration if earlier else None
    asked = {"risk": target.risk, "delta": target.delta, "calibrator": target.calibrator}
    asked |= {"unit": counting.unit, "by": counting.by, "group": observer.group}
    asked |= {"labels": observed.labels, "quantifiers": ", ".join(observer.quantifiers)}
    if before is None or before.ledger is None:
        certifier, pool, _ = prepare(
            rows, observer.quantifiers, target, counting.unit, observer.group
        )
        calibrator = certifier.calibrator
        ledger = sequential.first_try(rows, pool, certifier, asked)
    else:
        if before.seal != before.settings.get(SEAL):
            raise InputError(
                f"the policy of the earlier tries was edited; restore it, {sequential.AFRESH}"
            )
        calibrator = before.calibrator
        ledger = sequential.next_try(rows, before.ledger, calibrator, asked)
        held_out = shuffled(rows)
        pool = Pool(held_out, held_out, units_for(rows, counting.unit, observer.group))
    thresholds = sequential.thresholds_of(ledger)
    policy = _policy(observed, rows, pool, calibrator, thresholds, target, ledger)
    assert policy.calibration is not None
    if before is not None:
        _require_same_policy(before, policy.calibration)
    if policy.calibration.risk is None:
        raise PendingError(sequential.why_pending(ledger, rows, calibrator), policy)
    return policy


def _require_same_policy(before: Calibration, now: Calibration) -> None:
    free = {"threshold", SEAL, *(() if may_have_sources(now.binding or {}) else ("grounding",))}
    then = {**before.settings, **{name: now.settings[name] for name in free & {*now.settings}}}
    changes = [stored_difference(then, now.settings)]
    for source in now.sources:
        differences = [stored_difference(seen, source) for seen in before.sources]
        changes.append(differences[0] if all(differences) else None)
    if changed := next(filter(None, changes), None):
        raise InputError(
            f"the earlier tries had {changed}; keep their settings, {sequential.AFRESH}"
        )


def _policy(
    observed: Observed,
    rows: Sequence[Observation],
    pool: Pool,
    calibrator: Calibrator,
    thresholds: Thresholds,
    target: Target,
    ledger: Ledger | None = None,
) -> Policy:
    def answered(some: Sequence[Observation]) -> list[Observation]:
        confidence = part_of(calibrator, some).confidence.tolist()
        bars = {group: bar for group, bar in thresholds.items() if bar is not None}
        return [r for r, c in zip(some, confidence, strict=True) if c >= bars.get(r.by, math.inf)]

    by, passed = observed.observer.by, [t for t in thresholds.values() if t is not None]
    held_out = [row for counted in pool.by_group().values() for row in counted[pool.units[0]]]
    said = answered(held_out)
    figures: dict[str, Any] = {
        "questions": len(held_out),
        "answered": len(said),
        "wrong": sum(not row.correct for row in said),
    }
    figures |= ledger.figures(thresholds) if ledger else {}
    distinct = one_of_each_group([row for row in rows if row.is_marked])
    if by is None and target.risk is not None and (worst := worst_group(answered(distinct))):
        warn_once(
            f"{worst}; the promise is for the mixture, and `by` {worst.field} gives each its own"
        )
    risk = target.risk if passed else None
    return sealed(
        observed,
        calibrator,
        max(passed, default=1.0),
        risk=risk,
        delta=risk and target.delta,
        unit=risk and pool.unit,
        by=by,
        thresholds=thresholds if by or not passed else None,
        levels=levels_of(shown_confidences(calibrator, pool.requests)),
        ledger=ledger,
        **figures,
    )

"""From labelled questions to a policy, in one try or as labels come in.

The first try fixes the calibrator and the thresholds. After it nothing is fitted, so every new row
certifies.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from prudent.core.errors import InputError, UnreachableError
from prudent.core.identity import difference
from prudent.core.notes import warn_once
from prudent.core.settings.studies import Counting, Target
from prudent.core.stats import DIGEST_LENGTH, digest, digests_in
from prudent.formats.migrate import SEAL
from prudent.guarantees.calibration import HELPED, Calibration, levels_of
from prudent.guarantees.calibrator import Calibrator
from prudent.guarantees.forecast import LIKELY, Forecast
from prudent.guarantees.ledger import Ledger, Track
from prudent.policy.certificate import may_have_sources, stored_difference
from prudent.policy.policy import Policy
from prudent.study import certify
from prudent.study.audit import worst_group
from prudent.study.certify import AT_BEST, Certifier, marked_in, require_enough
from prudent.study.counting import (
    Counted,
    Pool,
    calibrator_for,
    labels_for,
    one_of_each_group,
    part_of,
    promise,
    shown_confidences,
    shuffled,
    split,
    units_for,
    with_sure_labels,
)
from prudent.study.observing import Observation, Observed
from prudent.study.sealing import as_sampled, sealed

AFRESH = "or start afresh, on new labels and with another `output`"

_HALF = DIGEST_LENGTH // 2


def first_try(
    rows: Sequence[Observation], pool: Pool, certifier: Certifier, asked: Mapping[str, Any]
) -> Ledger:
    """Unless a unit was asked for both are counted, as repeats may come later."""
    pool = pool if pool.units == (asked["unit"],) else pool._replace(units=("question", "request"))
    sizes = dict.fromkeys(sorted({row.by for row in rows}), 0)
    sizes |= {group: marked_in(counted) for group, counted in pool.by_group().items()}
    risk, delta = certifier.risk, certifier.delta / len(sizes)
    tracks = {g: Track.planned(certifier.forecast(g), n, risk, delta) for g, n in sizes.items()}
    spent = "".join(sorted({row.question for row in certifier.fitting}))
    empty = Ledger(asked=asked, tries=0, rows="", spent=spent, tracks=tracks)
    return _after(empty, [row for row in rows if row.is_marked], pool, certifier.calibrator)


def next_try(
    rows: Sequence[Observation], ledger: Ledger, calibrator: Calibrator, asked: Mapping[str, Any]
) -> Ledger:
    if changed := difference(ledger.asked, asked):
        raise InputError(f"the earlier tries had {changed}; keep their settings, {AFRESH}")
    new, spent = _new_among(rows, ledger), set(digests_in(ledger.spent))
    if unknown := sorted({row.by for row in new} - ledger.tracks.keys()):
        warn_once(f"{unknown[0]!r} was not in the first try, so it can get no threshold")
    counted = {row.group for row in rows if row.question in spent}
    families = [row for row in shuffled(rows) if row.group not in counted]
    units = tuple(next(iter(ledger.tracks.values())).counts)
    return _after(ledger, new, Pool(families, new, units), calibrator)


def thresholds_of(ledger: Ledger) -> dict[str, float | None]:
    risk, delta = ledger.asked["risk"], ledger.asked["delta"] / len(ledger.tracks)
    places = {group: track.place(risk, delta) for group, track in ledger.tracks.items()}
    return {g: None if at < 0 else ledger.tracks[g].thresholds[at] for g, at in places.items()}


def why_pending(ledger: Ledger, rows: Sequence[Observation], calibrator: Calibrator) -> str:
    """Any label may go into this forecast, as no choice of when to try can void the certificate."""
    risk, delta = ledger.asked["risk"], ledger.asked["delta"]
    rows = [row for row in rows if row.is_marked]
    group, size = Counter(row.by for row in rows if row.by in ledger.tracks).most_common(1)[0]
    track, own = ledger.tracks[group], part_of(calibrator, [r for r in rows if r.by == group])
    forecast = Forecast(*own, np.array(track.thresholds), seen=size / (size + 100))
    needed = track.questions_needed(forecast, risk, delta / len(ledger.tracks))
    more = f"more labels may not help, as {AT_BEST}"
    if needed is not None:
        more = f"about {round(needed * len(rows) / size):,} more labelled questions would likely do"
    return (
        f"{promise(risk, delta)} is not certified yet, on {len(rows):,} rows at try "
        f"{ledger.tries}: {more}; add them to the same rows and run this again, and until then "
        "the policy abstains"
    )


def _after(ledger: Ledger, new: Sequence[Observation], pool: Pool, fit: Calibrator) -> Ledger:
    groups, nothing = pool.by_group(), {unit: list[Observation]() for unit in pool.units}
    tracks = {
        group: track.after(
            {unit: part_of(fit, rows) for unit, rows in groups.get(group, nothing).items()},
            ledger.asked["risk"],
        )
        for group, track in ledger.tracks.items()
    }
    spent = {row.question for counted in groups.values() for row in counted.get("question", ())}
    return replace(
        ledger,
        tries=ledger.tries + 1,
        rows="".join(sorted([*digests_in(ledger.rows), *map(_fingerprint, new)])),
        spent="".join(sorted({*digests_in(ledger.spent), *spent})),
        tracks=tracks,
    )


def _new_among(rows: Sequence[Observation], ledger: Ledger) -> list[Observation]:
    """Every earlier row must be there as it was, in any order."""
    waiting, new = Counter(digests_in(ledger.rows)), []
    for row in rows:
        if row.is_marked and waiting[key := _fingerprint(row)]:
            waiting[key] -= 1
        elif row.is_marked:
            new.append(row)
    if lost := +waiting:
        questions = {key[:_HALF] for key in lost}
        edited = next((row for row in new if row.question[:_HALF] in questions), None)
        example = f" (id {edited.id} has other samples or another label)" if edited else ""
        raise InputError(
            f"{lost.total():,} of the rows of the earlier tries were edited or removed{example}; "
            f"under `sequential` rows may only be added, so restore them, {AFRESH}"
        )
    return new


def _fingerprint(row: Observation) -> str:
    samples = [f"{count} {text}" for text, count in row.samples]
    rest = digest(row.response, str(row.correct), row.by, *samples, *row.references)
    return row.question[:_HALF] + rest[:_HALF]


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
    fitting = certify.filled_in(fitting) if is_helped else [r for r in fitting if r.is_marked]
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
        ledger = first_try(rows, pool, certifier, asked)
    else:
        if before.seal != before.settings.get(SEAL):
            raise InputError(f"the policy of the earlier tries was edited; restore it, {AFRESH}")
        calibrator = before.calibrator
        ledger = next_try(rows, before.ledger, calibrator, asked)
        held_out = shuffled(rows)
        pool = Pool(held_out, held_out, units_for(rows, counting.unit, observer.group))
    thresholds = thresholds_of(ledger)
    policy = _policy(observed, rows, pool, calibrator, thresholds, target, ledger)
    assert policy.calibration is not None
    if before is not None:
        _require_same_policy(before, policy.calibration)
    if policy.calibration.risk is None:
        raise PendingError(why_pending(ledger, rows, calibrator), policy)
    return policy


def _require_same_policy(before: Calibration, now: Calibration) -> None:
    free = {"threshold", SEAL, *(() if may_have_sources(now.binding or {}) else ("grounding",))}
    then = {**before.settings, **{name: now.settings[name] for name in free & {*now.settings}}}
    changes = [stored_difference(then, now.settings)]
    for source in now.sources:
        differences = [stored_difference(seen, source) for seen in before.sources]
        changes.append(differences[0] if all(differences) else None)
    if changed := next(filter(None, changes), None):
        raise InputError(f"the earlier tries had {changed}; keep their settings, {AFRESH}")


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

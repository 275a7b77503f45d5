"""Calibrating a policy on labelled questions, in one try or as labels come in.

In a sequential calibration, the first try fixes the calibrator and the thresholds. Nothing is
fitted after that, so every new row certifies.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from prudent.beliefs.belief import Belief, question_of
from prudent.core.errors import InputError, UnreachableError
from prudent.core.identity import difference
from prudent.core.notes import warn_once
from prudent.core.scope import current_scope
from prudent.core.settings.studies import Counting, Target
from prudent.core.stats import DIGEST_LENGTH, digest, digests_in
from prudent.formats.migrate import SEAL
from prudent.guarantees.calibration import HELPED, VERDICT, Calibration, levels_of
from prudent.guarantees.calibrator import Calibrator
from prudent.guarantees.forecast import LIKELY, Forecast
from prudent.guarantees.ledger import Ledger, Track
from prudent.guarantees.thresholds import HeldOut, fewest_answers, p_values, widest_certified
from prudent.policy.certificate import may_have_sources, stored_difference
from prudent.policy.clarify import scored
from prudent.policy.pipeline import Pipeline
from prudent.policy.policy import Policy
from prudent.study.audit import worst_group
from prudent.study.certify import (
    MAY_BE_UNREACHABLE,
    Certifier,
    build_calibrated_policy,
    count_marked,
    require_enough,
    with_imputed_labels,
    with_sampling_of,
)
from prudent.study.counting import (
    CertifyingRows,
    NothingToFitError,
    RowsByUnit,
    calibrator_for,
    describe_target,
    labels_for,
    one_of_each_group,
    outcomes_of,
    plan_without_data,
    shown_confidences,
    shuffled,
    split,
    units_for,
    with_definite_labels,
)
from prudent.study.observing import Observation, Observed, Observer
from prudent.study.replies import ReplyObserver, Stopped, fit_weights

_START_AFRESH = "or start afresh, on new labels and with another `output`"

_HALF = DIGEST_LENGTH // 2

Thresholds = Mapping[str, float | None]

VOTE = "agreement"


class PendingError(UnreachableError):
    """A sequential try failed. Its `policy` abstains, and holds what the next try needs."""

    def __init__(self, message: str, policy: Policy | None = None) -> None:
        super().__init__(message)
        self.policy = policy


class Prepared(NamedTuple):
    """The fitted calibrator and the split rows, before any certifying label is read."""

    certifier: Certifier
    pool: CertifyingRows
    groups: dict[str, RowsByUnit]


def calibrate(
    observed: Observed, target: Target, counting: Counting, earlier: Policy | None = None
) -> Policy:
    """Return a calibrated policy. `earlier` is the policy that the last sequential try saved."""
    observer, is_helped = observed.observer, HELPED in observed.labels
    with_sampling_of(observer.pipeline.policy, observed.survey)  # refuses mixed samples early
    rows = with_definite_labels(observed.observations)
    if counting.sequential:
        return _calibrate_sequentially(observed, rows, target, counting, earlier)
    certifier, pool, groups = prepare(
        rows,
        observer.quantifiers,
        target,
        counting.unit,
        observer.group,
        is_helped=is_helped,
        min_gain=_min_gain(observer),
    )
    thresholds: Thresholds = {"": target.break_even}
    if target.risk is not None:
        thresholds = dict.fromkeys(sorted({r.by for r in rows})) | certifier.thresholds(groups)
        if not (passed := {g: t for g, t in thresholds.items() if t is not None}):
            certifier.explain_failure(groups, counting.by)
        if is_helped:
            largest = max(passed, key=lambda group: count_marked(groups[group]))
            certifier.note_help(groups[largest], passed[largest])
    return _policy_with_thresholds(observed, rows, pool, certifier.calibrator, thresholds, target)


def prepare(
    rows: Sequence[Observation],
    names: Sequence[str],
    target: Target,
    unit: str | None = None,
    group: str | None = None,
    *,
    is_helped: bool = False,
    min_gain: float | None = None,
) -> Prepared:
    """Split the rows and fit. With a `min_gain`, the rows hold the signals of `check`."""
    fitting, pool = split(rows, unit, group)
    groups = pool.by_group(unmarked=is_helped)
    questions = sum(map(count_marked, groups.values()))
    if target.risk is not None:
        require_enough(questions, target.risk, target.delta)
    elif not questions:
        raise InputError("no question is left to check the threshold on; label more questions")
    fitting = with_imputed_labels(fitting) if is_helped else [r for r in fitting if r.is_marked]
    calibrator = _fit(fitting, names, target.calibrator, min_gain)
    return Prepared(Certifier(calibrator, fitting, target.risk or 0, target.delta), pool, groups)


def _fit(
    fitting: Sequence[Observation], names: Sequence[str], kind: str, min_gain: float | None
) -> Calibrator:
    if min_gain is None:
        return calibrator_for(fitting, names, kind)
    return fit_weights(fitting, kind, min_gain)


def _min_gain(observer: Observer) -> float | None:
    return observer.pipeline.policy.min_gain if isinstance(observer, ReplyObserver) else None


def plan(observed: Observed, target: Target, unit: str | None) -> list[str]:
    """Return lines of text that say what the target needs, going by the fitting labels alone."""
    assert target.risk is not None
    rows = with_definite_labels(observed.observations)
    fitting, pool = split(rows, unit, observed.observer.group)
    fitting = [row for row in fitting if row.is_marked]
    observer = observed.observer
    try:
        calibrator = _fit(fitting, observer.quantifiers, target.calibrator, _min_gain(observer))
    except NothingToFitError as error:
        lead = f"These rows give no forecast yet: {error}."
        return [lead, "", *plan_without_data(target.risk, target.delta)]
    forecast = Forecast(*outcomes_of(calibrator, fitting))
    questions = sum(map(count_marked, pool.by_group().values()))
    chance = forecast.plan(questions, target.risk, target.delta).chance
    needed = forecast.questions_needed(target.risk, target.delta)
    return [
        f"With these {sum(row.is_marked for row in rows):,} labelled questions, the chance of "
        f"certifying {describe_target(target.risk, target.delta)} is about {chance:.0%}.",
        f"No number of labels makes that {LIKELY:.0%}: {MAY_BE_UNREACHABLE}."
        if needed is None
        else f"An {LIKELY:.0%} chance takes about {labels_for(needed):,} in all.",
    ]


def first_try(
    rows: Sequence[Observation],
    pool: CertifyingRows,
    certifier: Certifier,
    asked: Mapping[str, Any],
) -> Ledger:
    """Start a ledger. Unless one unit was asked for it counts both, as repeats may come later."""
    pool = pool if pool.units == (asked["unit"],) else pool._replace(units=("question", "request"))
    sizes = dict.fromkeys(sorted({row.by for row in rows}), 0)
    sizes |= {group: count_marked(counted) for group, counted in pool.by_group().items()}
    risk, delta = certifier.risk, certifier.delta / len(sizes)
    tracks = {g: Track.planned(certifier.forecast(g), n, risk, delta) for g, n in sizes.items()}
    spent = "".join(sorted({row.question for row in certifier.fitting}))
    empty = Ledger(asked=asked, tries=0, rows="", spent=spent, tracks=tracks)
    return _with_new_rows(empty, [row for row in rows if row.is_marked], pool, certifier.calibrator)


def next_try(
    rows: Sequence[Observation], ledger: Ledger, calibrator: Calibrator, asked: Mapping[str, Any]
) -> Ledger:
    """Return the ledger with the evidence of the rows that were added since its last try."""
    if changed := difference(ledger.asked, asked):
        raise InputError(f"the earlier tries had {changed}; keep their settings, {_START_AFRESH}")
    new, spent = _new_rows(rows, ledger), set(digests_in(ledger.spent))
    if unknown := sorted({row.by for row in new} - ledger.tracks.keys()):
        warn_once(f"{unknown[0]!r} was not in the first try, so it can get no threshold")
    counted = {row.group for row in rows if row.question in spent}
    families = [row for row in shuffled(rows) if row.group not in counted]
    units = tuple(next(iter(ledger.tracks.values())).counts)
    return _with_new_rows(ledger, new, CertifyingRows(families, new, units), calibrator)


def thresholds_of(ledger: Ledger) -> dict[str, float | None]:
    """Return each group's certified threshold, or None where it has none yet."""
    risk, delta = ledger.asked["risk"], ledger.asked["delta"] / len(ledger.tracks)
    places = {group: track.place(risk, delta) for group, track in ledger.tracks.items()}
    return {g: None if at < 0 else ledger.tracks[g].thresholds[at] for g, at in places.items()}


def why_pending(ledger: Ledger, rows: Sequence[Observation], calibrator: Calibrator) -> str:
    """Say how many more labels are likely needed.

    This forecast may read any label, as no choice of when to try can void the certificate.
    """
    risk, delta = ledger.asked["risk"], ledger.asked["delta"]
    rows = [row for row in rows if row.is_marked]
    group, size = Counter(row.by for row in rows if row.by in ledger.tracks).most_common(1)[0]
    track, own = ledger.tracks[group], outcomes_of(calibrator, [r for r in rows if r.by == group])
    forecast = Forecast(*own, np.array(track.thresholds), seen=size / (size + 100))
    needed = track.questions_needed(forecast, risk, delta / len(ledger.tracks))
    more = f"more labels may not help, as {MAY_BE_UNREACHABLE}"
    if needed is not None:
        more = f"about {round(needed * len(rows) / size):,} more labelled questions would likely do"
    return (
        f"{describe_target(risk, delta)} is not certified yet, on {len(rows):,} rows at try "
        f"{ledger.tries}: {more}; add them to the same rows and run this again, and until then "
        "the policy abstains"
    )


def vote_threshold_for(whole: Observed, target: Target, unit: str | None) -> float | None:
    """Return the share of votes that divides the rows as the calibrated threshold likely will.

    `whole` holds the quantifier `VOTE`, from all of each row's samples. Only the fitting labels are
    read, and the policy is then certified as it stops. None means that no share would do.

    `whole` has the quantifier `VOTE`, from all of each row's samples.
    """
    fitting, pool = split(with_definite_labels(whole.observations), unit, whole.observer.group)
    calibrator = calibrator_for(fitting, [VOTE], target.calibrator)
    confidence, wrong = outcomes_of(calibrator, fitting)
    bar = target.break_even
    if target.risk is not None:
        forecast, questions = Forecast(confidence, wrong), len(pool.requests)
        weights = forecast.plan(questions, target.risk, target.delta).weights
        p = p_values(*forecast.draw(questions), target.risk)
        reached = widest_certified(p, weights, target.delta)
        if not (reached >= 0).any():
            return None
        bar = float(np.median(forecast.thresholds[reached[reached >= 0]]))
    shares = [row.scores[VOTE] for row, own in zip(fitting, confidence, strict=True) if own >= bar]
    return min(filter(None, shares), default=None)


def calibrate_ask_back(
    pipeline: Pipeline, clear: Sequence[Belief], rate: float, delta: float
) -> Policy:
    """Return the policy with a threshold that asks back on at most `rate` of clear questions."""
    questions = list({question_of(belief): belief for belief in clear}.values())
    if len(questions) < (needed := fewest_answers(rate, delta)):
        raise UnreachableError(
            f"to ask back on at most {100 * rate:g}% takes {needed:,} distinct clear questions, "
            f"and there are {len(questions):,}"
        )
    judge, scores, doubts = pipeline.tools().judge(), [], 0
    for done, belief in enumerate(questions, 1):
        score, doubt = scored(belief, judge)
        scores.append(0.0 if math.isnan(score) else score)  # which is never asked back
        doubts += doubt is not None
        current_scope().advanced("finding readings", done, len(questions))
    if 2 * doubts > len(questions):
        warn_once(
            f"the model could not restate {doubts:,} of {len(questions):,} questions, so it is too "
            "weak to find the ambiguous ones; name a larger `judge_model`"
        )
    return pipeline.policy.replace(ambiguity_threshold=ask_back_threshold(scores, rate, delta))


def ask_back_threshold(scores: Sequence[float], rate: float, delta: float) -> float:
    """Return the lowest score that, with confidence 1 - delta, at most `rate` of scores exceed."""
    over = np.arange(len(scores))
    allowed = over[p_values(np.full_like(over, len(scores)), over, rate) <= delta]
    return sorted(scores, reverse=True)[int(allowed[-1])]


def _with_new_rows(
    ledger: Ledger, new: Sequence[Observation], pool: CertifyingRows, fit: Calibrator
) -> Ledger:
    groups, nothing = pool.by_group(), {unit: list[Observation]() for unit in pool.units}
    tracks = {
        group: track.after(
            {unit: outcomes_of(fit, rows) for unit, rows in groups.get(group, nothing).items()},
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


def _new_rows(rows: Sequence[Observation], ledger: Ledger) -> list[Observation]:
    """Return the rows that the ledger lacks. Every earlier row must be there, unchanged."""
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
            f"under `sequential` rows may only be added, so restore them, {_START_AFRESH}"
        )
    return new


def _fingerprint(row: Observation) -> str:
    samples = [f"{count} {text}" for text, count in row.samples]
    rest = digest(row.response, str(row.correct), row.by, *samples, *row.references)
    return row.question[:_HALF] + rest[:_HALF]


def _calibrate_sequentially(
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
    min_gain = _min_gain(observer)
    if before is None or before.ledger is None:
        certifier, pool, _ = prepare(
            rows, observer.quantifiers, target, counting.unit, observer.group, min_gain=min_gain
        )
        calibrator = certifier.calibrator
        ledger = first_try(rows, pool, certifier, asked)
    else:
        if before.seal != before.settings.get(SEAL):
            raise InputError(
                f"the policy of the earlier tries was edited; restore it, {_START_AFRESH}"
            )
        if (before.quantifier == VERDICT) != (min_gain is not None):
            raise InputError(f"the earlier tries differed in `response`; keep it, {_START_AFRESH}")
        calibrator = before.calibrator
        calibrator = calibrator if min_gain is None else Stopped.of(calibrator, min_gain)
        ledger = next_try(rows, before.ledger, calibrator, asked)
        held_out = shuffled(rows)
        pool = CertifyingRows(held_out, held_out, units_for(rows, counting.unit, observer.group))
    thresholds = thresholds_of(ledger)
    policy = _policy_with_thresholds(observed, rows, pool, calibrator, thresholds, target, ledger)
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
        raise InputError(f"the earlier tries had {changed}; keep their settings, {_START_AFRESH}")


def _policy_with_thresholds(
    observed: Observed,
    rows: Sequence[Observation],
    pool: CertifyingRows,
    calibrator: Calibrator,
    thresholds: Thresholds,
    target: Target,
    ledger: Ledger | None = None,
) -> Policy:
    def answered(some: Sequence[Observation]) -> list[Observation]:
        confidence = outcomes_of(calibrator, some).confidence.tolist()
        bars = {group: bar for group, bar in thresholds.items() if bar is not None}
        return [r for r, c in zip(some, confidence, strict=True) if c >= bars.get(r.by, math.inf)]

    by, passed = observed.observer.by, [t for t in thresholds.values() if t is not None]
    if ledger:
        held_out = ledger.held_out(thresholds)
    else:
        said = answered(counted := pool.reported())
        held_out = HeldOut(len(counted), len(said), sum(not row.correct for row in said))
    distinct = one_of_each_group([row for row in rows if row.is_marked])
    if by is None and target.risk is not None and (worst := worst_group(answered(distinct))):
        warn_once(
            f"{worst}; the promise is for the mixture, and `by` {worst.field} gives each its own"
        )
    risk, strictest = target.risk if passed else None, max(passed, default=1.0)
    if isinstance(calibrator, Stopped):
        bars = [strictest if (bar := thresholds.get(r.by)) is None else bar for r in pool.requests]
        shown = calibrator.confidences(pool.requests, bars)
    else:
        shown = shown_confidences(calibrator, pool.requests)
    return build_calibrated_policy(
        observed,
        calibrator,
        strictest,
        held_out,
        risk=risk,
        delta=risk and target.delta,
        unit=pool.unit if risk else None,
        by=by,
        thresholds=thresholds if by or not passed else None,
        levels=levels_of(shown),
        ledger=ledger,
    )

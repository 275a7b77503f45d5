"""Certifying and auditing a policy that keeps or drops single claims."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from prudent.beliefs.belief import Belief
from prudent.core.errors import InputError, UnreachableError
from prudent.core.measures import ranking_measures
from prudent.core.notes import warn_once
from prudent.core.stats import digest, is_for_fitting
from prudent.core.survey import Fact, Survey
from prudent.formats.fields import labels_of_claims
from prudent.guarantees.assisted import (
    ClaimArrays,
    claim_limit,
    forecast_claims,
    lowest_certified,
    share_bounds,
)
from prudent.guarantees.calibration import SUPPORT, ClaimCount
from prudent.guarantees.calibrator import Calibrator, fit_calibrator
from prudent.guarantees.thresholds import HeldOut
from prudent.policy import score
from prudent.policy.answer import Answer, is_void
from prudent.policy.certificate import traits_of
from prudent.policy.policy import Policy
from prudent.study.audit import Audit, require_fresh
from prudent.study.certify import build_calibrated_policy, with_sampling_of
from prudent.study.counting import describe_target, tickets_of
from prudent.study.labels import Label
from prudent.study.marks import Mark, require_unedited
from prudent.study.observing import Observation, Observed, Observer

_COLUMNS = ("correct", "claim", "whole answer", "prompt", "context", "id", "key")
_NEVER = -1.0

FITTING_SHARE = 0.2  # one number is fitted, and every answer brings several labels for it

_FEWEST_TO_FIT = 3
_FEWEST_TO_COMPARE, _CLEAR_LEAD = 20, 0.02
_SPARE = 1.5  # times the answers at which the bet just wins on average


class ObservedClaim(NamedTuple):
    """One claim of an answer. Its `level` is the highest threshold at which it is kept."""

    text: str
    support: float
    level: float
    lenient_support: float
    lenient_level: float
    correct: bool | None = None


@dataclass(frozen=True, kw_only=True)
class ClaimObserver(Observer):
    """Observes the claims of a row's response, or else of the policy's.

    Its `labelling` names the key that holds each claim's label.
    """

    def facts(self, belief: Belief) -> Iterator[Fact]:
        yield from self.grouping_facts(belief)
        yield from self.pipeline.facts(belief)
        if self.labelling is None:
            return
        if (labels := self._labels(belief)) is None:
            raise InputError(
                "there is no 'claims' to tell true from false; add a list of objects with 'text' "
                f"and '{self._key}', or mark the claims with `prudent label --claims`"
            )
        if labels and not any(label is not None for label in labels):
            raise InputError(f"no claim has the label '{self._key}'; name yours with `label`")

    def surveyed(self, survey: Survey) -> Self:
        fitted = super().surveyed(survey)
        is_split = fitted.pipeline.policy.atomic
        return replace(fitted, pipeline=fitted.pipeline.with_model()) if is_split else fitted

    def observe(self, beliefs: Sequence[Belief]) -> list[Observation | None]:
        given = [replace(b, response=b.response and b.response.strip()) for b in beliefs]
        readings, _, tools = self.pipeline._read(given, ())
        observations: list[Observation | None] = []
        for row in score.score_claims(self.pipeline.policy, readings, tools):
            own = row._weighed
            assert own is not None
            strict, lenient = (
                [
                    (claim.support or 0, _NEVER if row._abstain_reason else level)
                    for claim, level in zip(way.claims, way.levels, strict=True)
                ]
                for way in (own, own.lenient or own)
            )
            both = zip(own.claims, strict, lenient, strict=True)
            seen = [ObservedClaim(claim.text, *first, *second) for claim, first, second in both]
            traits = traits_of(row._reading) | own.traits(row.belief)
            observations.append(self._of(row.belief, row.response, seen)._replace(traits=traits))
        return observations

    def group_of(self, belief: Belief) -> str:
        is_own = self.group is None and belief.prompt is None
        return _topic_of(belief) if is_own else super().group_of(belief)

    @property
    def _key(self) -> str:
        return (self.labelling and self.labelling.field) or "correct"

    def _labels(self, belief: Belief) -> list[bool | None] | None:
        return labels_of_claims(belief, self._key) if self.labelling else None

    def _of(self, belief: Belief, response: str, seen: Sequence[ObservedClaim]) -> Observation:
        labels = self._labels(belief) or [None] * len(seen)
        claims = [claim._replace(correct=label) for claim, label in zip(seen, labels, strict=True)]
        row = self.record(belief, response, None, {}, Label(None))._replace(claims=claims)
        return row._replace(question=_topic_of(belief)) if belief.prompt is None else row


class ClaimAuditor(ClaimObserver):
    """Observes the policy's own answers. A claim's level is 1 if the policy kept it."""

    def observe(self, beliefs: Sequence[Belief]) -> list[Observation | None]:
        answers = self.pipeline.answer(beliefs, keep_responses=True)
        for answer in filter(is_void, answers):
            warn_once(answer.notes[-1].partition(", not ")[0])
        return [
            self._of(b, a.response or "", _audited_claims(a))
            for b, a in zip(beliefs, answers, strict=True)
        ]


class CertifiedClaims(NamedTuple):
    """A certified threshold on claims, with the counts that its calibration reports."""

    calibrator: Calibrator
    threshold: float
    held_out: HeldOut
    claims: ClaimCount


def calibrate(observed: Observed, risk: float, delta: float) -> Policy:
    with_sampling_of(observed.observer.pipeline.policy, observed.survey)
    calibrator, threshold, held_out, claims = certify_claims(observed.observations, risk, delta)
    return build_calibrated_policy(
        observed,
        calibrator,
        threshold,
        held_out,
        risk=risk,
        delta=delta,
        unit="question",
        claims=claims,
    )


def certify_claims(
    observations: Sequence[Observation], risk: float, delta: float
) -> CertifiedClaims:
    rows = _rows_with_claims(observations)
    if lenient := _labels_forgive_details(_part(rows, fitting=True)):
        rows = [*map(_with_lenient_support, rows)]
    fitting = _part(rows, fitting=True)
    if len(fitting) < _FEWEST_TO_FIT or len(fitting) == len(rows):
        raise UnreachableError(
            f"{describe_target(risk, delta)} is not certified: {len(rows):,} answers with claims "
            "are too few, as answers count and not their claims; label a hundred or more"
        )
    most = claim_limit(np.array([len(row.claims) for row in fitting]))
    held_out = _within_claim_limit(_part(rows, fitting=False), most)
    fitted, counted = _claim_arrays(fitting), _claim_arrays(held_out)
    calibrator, chances = _fit_support(fitting)
    outlook = forecast_claims(fitted, 1 - chances, most, risk)
    if (threshold := lowest_certified(outlook, counted, most, risk, delta)) is None:
        questions = len({row.group for row in held_out})
        raise UnreachableError(
            f"{describe_target(risk, delta)} is not certified on the claims of these {questions:,} "
            f"questions: {_advice(float(outlook.growth.max()), questions, delta)}"
        )
    kept = counted.level >= threshold
    figures = HeldOut(len(held_out), int(kept.sum()), int(counted.false[kept].sum()))
    claims = ClaimCount(held_out=len(kept), most=most, lenient=lenient)
    return CertifiedClaims(calibrator, threshold, figures, claims)


def answers_needed(rows: Sequence[Observation], risk: float, delta: float) -> float | None:
    """Return how many labelled answers likely suffice, or None if the fitting labels are few."""
    fitting = _part(rows, fitting=True)
    if len(fitting) < 2 * _FEWEST_TO_FIT or (_claim_arrays(fitting).level < 0).all():
        return None
    if _labels_forgive_details(fitting):
        fitting = [*map(_with_lenient_support, fitting)]
    most = claim_limit(np.array([len(row.claims) for row in fitting]))
    _, chances = _fit_support(fitting)
    growth = forecast_claims(_claim_arrays(fitting), 1 - chances, most, risk).growth.max()
    return _questions_to_certify(growth, delta) / (1 - FITTING_SHARE) if growth > 0 else math.inf


def audit(observed: Observed, delta: float) -> Audit:
    calibration = observed.observer.pipeline.policy.calibration
    assert calibration is not None
    assert calibration.claims is not None
    rows = _rows_with_claims(observed.observations)
    known = {row.group for row in rows if calibration.has_seen(row.question)}
    fresh = [row for row in rows if row.group not in known]
    require_fresh(len(fresh), len(rows))
    claims = _claim_arrays(fresh := _within_claim_limit(fresh, calibration.claims.most))
    if not (kept := claims.level >= 0).any():
        raise InputError("the policy kept none of these claims, so it has no risk to bound")
    low, high = share_bounds(*claims.tally(0), calibration.claims.most, delta)
    return Audit(
        questions=len(fresh),
        answered=int(kept.sum()),
        wrong=int(claims.false[kept].sum()),
        risk_low=low,
        risk_high=high,
        delta=delta,
        certified_risk=calibration.risk,
        _claims=len(kept),
    )


def claims_of(row: Observation) -> list[ObservedClaim]:
    """Return a row's claims, which workers send as plain lists."""
    return [ObservedClaim(*claim) for claim in row.claims]


def claim_cells(rows: Sequence[Observation]) -> list[dict[str, str]]:
    """Return a sheet's rows. The answers are shuffled, so that the sheet's top is a fair sample."""
    cells: dict[str, tuple[str, ...]] = {}
    for row in _in_sheet_order(rows):
        for place, (key, claim) in enumerate(_claims_by_key(row).items()):
            whole, context = ("", "") if place else (row.response, row.context or "")
            prompt = row.prompt or "(no prompt)"
            cells.setdefault(key, ("", claim.text, whole, prompt, context, str(row.id), key))
    if not cells:
        raise InputError("there is no claim to mark")
    return [dict(zip(_COLUMNS, own, strict=True)) for own in cells.values()]


def wholly_marked(rows: Sequence[Observation], marks: Mapping[str, bool]) -> list[Observation]:
    """Return the labelled answers from the sheet's top, until one has a claim with no mark."""
    labelled = []
    for row in _in_sheet_order([row for row in rows if row.claims]):
        if not (claims := _claims_by_key(row)).keys() <= marks.keys():
            break
        own = [claim._replace(correct=marks[key]) for key, claim in claims.items()]
        labelled.append(row._replace(claims=own))
    return labelled


def with_claim_marks(observed: Observed, marks: Mapping[str, Mark]) -> Observed:
    """Label the answers down to the last wholly marked one. Gaps above it stay unlabelled."""
    given = {key: mark for key, mark in marks.items() if mark.correct is not None}
    rows = _in_sheet_order(observed.observations)
    ends = [
        place for place, row in enumerate(rows, 1) if given.keys() & [*_claims_by_key(row)][-1:]
    ]
    if not ends:
        raise InputError(
            "no answer of these beliefs is marked to its last claim; give the beliefs and flags "
            "that the sheet was made from"
        )
    if left_out := sum(bool(row.claims) for row in rows[ends[-1] :]):
        warn_once(f"{left_out:,} answers below the last that is wholly marked are left out")
    labelled = []
    for row in rows[: ends[-1]]:
        claims = _claims_by_key(row)
        for key in claims.keys() & given.keys():
            require_unedited(given[key], claims[key].text)
            claims[key] = claims[key]._replace(correct=given[key].correct)
        labelled.append(row._replace(claims=[*claims.values()]))
    return observed._replace(observations=labelled, has_marks=True)


def _part(rows: Sequence[Observation], *, fitting: bool) -> list[Observation]:
    return [row for row in rows if is_for_fitting(row.group, FITTING_SHARE) == fitting]


def _topic_of(belief: Belief) -> str:
    """Return a digest to group a row with no prompt by, as answers from one context are related."""
    return digest(belief.context or (belief.response or belief.texts[0]).strip())


def _audited_claims(answer: Answer) -> list[ObservedClaim]:
    claims = answer.claims or ()
    levels = [_NEVER if claim.dropped or answer.abstained else 1 for claim in claims]
    return [
        ObservedClaim(c.text, 0, level, 0, level) for c, level in zip(claims, levels, strict=True)
    ]


def _in_sheet_order(rows: Sequence[Observation]) -> list[Observation]:
    return [row for _, row in sorted(zip(tickets_of(rows), rows, strict=True), key=lambda p: p[0])]


def _claims_by_key(row: Observation) -> dict[str, ObservedClaim]:
    whole = digest(row.response)
    return {
        f"k{row.question}-{digest(whole, str(place), claim.text)[:8]}": claim
        for place, claim in enumerate(claims_of(row))
    }


def _labels_forgive_details(fitting: Sequence[Observation]) -> bool:
    """Return whether the labels clearly pass claims in which only figures or names are in doubt."""
    claims = [claim for row in fitting for claim in claims_of(row)]
    right = np.array([bool(claim.correct) for claim in claims], dtype=bool)
    if min(right.sum(), (~right).sum()) < _FEWEST_TO_COMPARE:
        return False
    strict, lenient = (
        ranking_measures(supports, ~right, np.ones((1, len(right))))["auroc"][0]
        for supports in np.array([(claim.support, claim.lenient_support) for claim in claims]).T
    )
    return bool(lenient > strict + _CLEAR_LEAD)


def _with_lenient_support(row: Observation) -> Observation:
    own = (c._replace(support=c.lenient_support, level=c.lenient_level) for c in claims_of(row))
    return row._replace(claims=list(own))


def _rows_with_claims(rows: Sequence[Observation]) -> list[Observation]:
    """Return the rows that have claims, and refuse the input if no claim could be checked."""
    if claimless := sum(not row.claims for row in rows):
        warn_once(f"{claimless:,} answers have no claims, and count for nothing")
    claims = [claim for row in rows for claim in claims_of(row)]
    if not any(claim.level >= 0 for claim in claims):
        raise InputError(
            "no claim could be checked; `prudent hedge --claims` says why for each row"
        )
    if missing := sum(claim.correct is None and claim.level >= 0 for claim in claims):
        warn_once(f"{missing:,} claims have no label, and count as false")
    return [row for row in rows if row.claims]


def _within_claim_limit(rows: Sequence[Observation], most: int) -> list[Observation]:
    covered = [row for row in rows if len(row.claims) <= most]
    if not covered:
        raise InputError(f"every answer that is left to count has over {most:,} claims")
    if longer := len(rows) - len(covered):
        warn_once(f"{longer:,} answers have over {most:,} claims, so they are outside the promise")
    return covered


def _claim_arrays(rows: Sequence[Observation]) -> ClaimArrays:
    answers = Counter(row.group for row in rows)
    order = {group: place for place, group in enumerate(sorted(answers, key=digest))}
    level, false, question, weight = np.array(
        [
            (claim.level, not claim.correct, order[row.group], 1 / answers[row.group])
            for row in rows
            for claim in claims_of(row)
        ]
    ).T
    return ClaimArrays(level, false, question.astype(np.int64), weight)


def _fit_support(rows: Sequence[Observation]) -> tuple[Calibrator, np.ndarray]:
    """Return a calibrator of support, and each claim's chance of being true.

    One true and one false claim are added, to keep the chances from 0 and 1.
    """
    claims = [claim for row in rows for claim in claims_of(row)]
    supports, right = [c.support for c in claims], [bool(c.correct) for c in claims]
    scores = {SUPPORT: np.array([*supports, *[np.mean(supports)] * 2])}
    calibrator = fit_calibrator(scores, np.array([*right, True, False]), lambda _: 1)
    return calibrator, np.array([calibrator.chance({SUPPORT: support}) for support in supports])


def _questions_to_certify(growth: float, delta: float) -> float:
    return _SPARE * math.log(1 / delta) / growth


def _advice(growth: float, questions: int, delta: float) -> str:
    if growth <= 0:
        return "even the best supported claims may well be false more often; raise `risk`"
    needed = max(_questions_to_certify(growth, delta), 1.3 * questions)
    more = math.ceil((needed - questions) / (1 - FITTING_SHARE))
    return (
        f"about {more:,} more labelled answers might do, or a higher `risk`; each further try "
        "on the same rows is another chance of a false certificate"
    )

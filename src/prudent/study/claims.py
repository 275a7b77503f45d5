"""Certifying and auditing a policy that keeps or drops single claims."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from prudent.beliefs.belief import Belief
from prudent.core.errors import InputError, UnreachableError
from prudent.core.measures import ranking_measures
from prudent.core.notes import warn_once
from prudent.core.stats import digest, is_for_fitting
from prudent.core.survey import Fact, Survey
from prudent.formats.fields import labels_of_claims
from prudent.guarantees.assisted import Claims, lowest_certified, most_for, outlook_of, share_bounds
from prudent.guarantees.calibration import SUPPORT, ClaimCount
from prudent.guarantees.calibrator import Calibrator
from prudent.guarantees.fitting import fit_calibrator
from prudent.policy import score
from prudent.policy.answer import Answer, is_void
from prudent.policy.certificate import traits_of
from prudent.policy.policy import Policy
from prudent.study.audit import Audit
from prudent.study.counting import promise, tickets_of
from prudent.study.labels import Label
from prudent.study.marks import Mark, require_unedited
from prudent.study.observing import Observation, Observed, Observer
from prudent.study.sealing import as_sampled, sealed

_COLUMNS = ("correct", "claim", "whole answer", "prompt", "context", "id", "key")
_NEVER = -1.0


class Seen(NamedTuple):
    """`level` is the highest threshold at which the claim is kept."""

    text: str
    support: float
    level: float
    lenient_support: float
    lenient_level: float
    correct: bool | None = None


@dataclass(frozen=True, kw_only=True)
class ClaimObserver(Observer):
    """Of a row's own response, or else the policy's. Its `labelling` names a key of each claim."""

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
            seen = [Seen(claim.text, *first, *second) for claim, first, second in both]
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

    def _of(self, belief: Belief, response: str, seen: Sequence[Seen]) -> Observation:
        labels = self._labels(belief) or [None] * len(seen)
        claims = [claim._replace(correct=label) for claim, label in zip(seen, labels, strict=True)]
        row = self.record(belief, response, None, {}, Label(None))._replace(claims=claims)
        return row._replace(question=_topic_of(belief)) if belief.prompt is None else row


class ClaimAuditor(ClaimObserver):
    """Runs the policy itself. A claim's level is 1 if it was kept."""

    def observe(self, beliefs: Sequence[Belief]) -> list[Observation | None]:
        answers = self.pipeline.answer(beliefs, keep_responses=True)
        for answer in filter(is_void, answers):
            warn_once(answer.notes[-1].partition(", not ")[0])
        return [
            self._of(b, a.response or "", _kept(a)) for b, a in zip(beliefs, answers, strict=True)
        ]


def claims_of(row: Observation) -> list[Seen]:
    """Workers send them as plain lists."""
    return [Seen(*claim) for claim in row.claims]


def claim_cells(rows: Sequence[Observation]) -> list[dict[str, str]]:
    """A sheet's rows. Answers are in a random order, so that its top is a fair sample."""
    cells: dict[str, tuple[str, ...]] = {}
    for row in _in_order(rows):
        for place, (key, claim) in enumerate(_keyed(row).items()):
            whole, context = ("", "") if place else (row.response, row.context or "")
            prompt = row.prompt or "(no prompt)"
            cells.setdefault(key, ("", claim.text, whole, prompt, context, str(row.id), key))
    if not cells:
        raise InputError("there is no claim to mark")
    return [dict(zip(_COLUMNS, own, strict=True)) for own in cells.values()]


def wholly_marked(rows: Sequence[Observation], marks: Mapping[str, bool]) -> list[Observation]:
    """From the top, labelled."""
    labelled = []
    for row in _in_order([row for row in rows if row.claims]):
        if not (claims := _keyed(row)).keys() <= marks.keys():
            break
        own = [claim._replace(correct=marks[key]) for key, claim in claims.items()]
        labelled.append(row._replace(claims=own))
    return labelled


def with_claim_marks(observed: Observed, marks: Mapping[str, Mark]) -> Observed:
    """The answers down to the last that is marked to its end. A gap above has no label."""
    given = {key: mark for key, mark in marks.items() if mark.correct is not None}
    rows = _in_order(observed.observations)
    ends = [place for place, row in enumerate(rows, 1) if given.keys() & [*_keyed(row)][-1:]]
    if not ends:
        raise InputError(
            "no answer of these beliefs is marked to its last claim; give the beliefs and flags "
            "that the sheet was made from"
        )
    if left_out := sum(bool(row.claims) for row in rows[ends[-1] :]):
        warn_once(f"{left_out:,} answers below the last that is wholly marked are left out")
    labelled = []
    for row in rows[: ends[-1]]:
        claims = _keyed(row)
        for key in claims.keys() & given.keys():
            require_unedited(given[key], claims[key].text)
            claims[key] = claims[key]._replace(correct=given[key].correct)
        labelled.append(row._replace(claims=[*claims.values()]))
    return observed._replace(observations=labelled, has_marks=True)


def _topic_of(belief: Belief) -> str:
    """In place of a prompt. Answers from one context belong together, and an id says nothing."""
    return digest(belief.context or (belief.response or belief.texts[0]).strip())


def _kept(answer: Answer) -> list[Seen]:
    claims = answer.claims or ()
    levels = [_NEVER if claim.dropped or answer.abstained else 1 for claim in claims]
    return [Seen(c.text, 0, level, 0, level) for c, level in zip(claims, levels, strict=True)]


def _in_order(rows: Sequence[Observation]) -> list[Observation]:
    return [row for _, row in sorted(zip(tickets_of(rows), rows, strict=True), key=lambda p: p[0])]


def _keyed(row: Observation) -> dict[str, Seen]:
    whole = digest(row.response)
    return {
        f"k{row.question}-{digest(whole, str(place), claim.text)[:8]}": claim
        for place, claim in enumerate(claims_of(row))
    }


FITTING_SHARE = 0.2  # one number is fitted, and every answer brings several labels for it

_FEWEST_TO_FIT = 3
_FEWEST_TO_COMPARE, _CLEAR_LEAD = 20, 0.02
_SPARE = 1.5  # times the answers at which the bet just wins on average


class Certified(NamedTuple):
    """`counts` are of the held-out rows, by the names that a `Calibration` has for them."""

    calibrator: Calibrator
    threshold: float
    counts: dict[str, Any]


def calibrate(observed: Observed, risk: float, delta: float) -> Policy:
    as_sampled(observed.observer.pipeline.policy, observed.survey)
    calibrator, threshold, counts = certified(observed.observations, risk, delta)
    return sealed(
        observed, calibrator, threshold, risk=risk, delta=delta, unit="question", **counts
    )


def certified(observations: Sequence[Observation], risk: float, delta: float) -> Certified:
    rows = _checked(observations)
    if lenient := _forgive_details([r for r in rows if is_for_fitting(r.group, FITTING_SHARE)]):
        rows = [*map(_leniently, rows)]
    fitting = [row for row in rows if is_for_fitting(row.group, FITTING_SHARE)]
    if len(fitting) < _FEWEST_TO_FIT or len(fitting) == len(rows):
        raise UnreachableError(
            f"{promise(risk, delta)} is not certified: {len(rows):,} answers with claims are too "
            "few, as answers count and not their claims; label a hundred or more"
        )
    most = most_for(np.array([len(row.claims) for row in fitting]))
    held_out = _covered([r for r in rows if not is_for_fitting(r.group, FITTING_SHARE)], most)
    fitted, counted = _arrays(fitting), _arrays(held_out)
    calibrator, chances = _calibrator(fitting)
    outlook = outlook_of(fitted, 1 - chances, most, risk)
    if (threshold := lowest_certified(outlook, counted, most, risk, delta)) is None:
        questions = len({row.group for row in held_out})
        raise UnreachableError(
            f"{promise(risk, delta)} is not certified on the claims of these {questions:,} "
            f"questions: {_advice(float(outlook.growth.max()), questions, delta)}"
        )
    kept = counted.level >= threshold
    counts = {
        "questions": len(held_out),
        "answered": int(kept.sum()),
        "wrong": int(counted.false[kept].sum()),
        "claims": ClaimCount(held_out=len(kept), most=most, lenient=lenient),
    }
    return Certified(calibrator, threshold, counts)


def answers_needed(rows: Sequence[Observation], risk: float, delta: float) -> float | None:
    """In all, by the fitting labels alone. None where those are too few to tell."""
    fitting = [row for row in rows if is_for_fitting(row.group, FITTING_SHARE)]
    if len(fitting) < 2 * _FEWEST_TO_FIT or (_arrays(fitting).level < 0).all():
        return None
    fitting = [*map(_leniently, fitting)] if _forgive_details(fitting) else fitting
    most = most_for(np.array([len(row.claims) for row in fitting]))
    growth = outlook_of(_arrays(fitting), 1 - _calibrator(fitting)[1], most, risk).growth.max()
    return _to_win(growth, delta) / (1 - FITTING_SHARE) if growth > 0 else math.inf


def audit(observed: Observed, delta: float) -> Audit:
    calibration = observed.observer.pipeline.policy.calibration
    assert calibration is not None
    assert calibration.claims is not None
    rows = _checked(observed.observations)
    known = {row.group for row in rows if calibration.has_seen(row.question)}
    if not (fresh := [row for row in rows if row.group not in known]):
        raise InputError(
            "the policy was calibrated on all of these questions; audit it on new ones"
        )
    if stale := len(rows) - len(fresh):
        warn_once(f"{stale:,} questions that the policy was calibrated on are left out")
    claims = _arrays(fresh := _covered(fresh, calibration.claims.most))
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


def _forgive_details(fitting: Sequence[Observation]) -> bool:
    """Whether the labels clearly call a claim true when only its figures or names are in doubt."""
    claims = [claim for row in fitting for claim in claims_of(row)]
    right = np.array([bool(claim.correct) for claim in claims], dtype=bool)
    if min(right.sum(), (~right).sum()) < _FEWEST_TO_COMPARE:
        return False
    strict, lenient = (
        ranking_measures(supports, ~right, np.ones((1, len(right))))["auroc"][0]
        for supports in np.array([(claim.support, claim.lenient_support) for claim in claims]).T
    )
    return bool(lenient > strict + _CLEAR_LEAD)


def _leniently(row: Observation) -> Observation:
    own = (c._replace(support=c.lenient_support, level=c.lenient_level) for c in claims_of(row))
    return row._replace(claims=list(own))


def _checked(rows: Sequence[Observation]) -> list[Observation]:
    """Those in which some claim could be kept, or refused."""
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


def _covered(rows: Sequence[Observation], most: int) -> list[Observation]:
    covered = [row for row in rows if len(row.claims) <= most]
    if not covered:
        raise InputError(f"every answer that is left to count has over {most:,} claims")
    if longer := len(rows) - len(covered):
        warn_once(f"{longer:,} answers have over {most:,} claims, so they are outside the promise")
    return covered


def _arrays(rows: Sequence[Observation]) -> Claims:
    answers = Counter(row.group for row in rows)
    order = {group: place for place, group in enumerate(sorted(answers, key=digest))}
    level, false, question, weight = np.array(
        [
            (claim.level, not claim.correct, order[row.group], 1 / answers[row.group])
            for row in rows
            for claim in claims_of(row)
        ]
    ).T
    return Claims(level, false, question.astype(np.int64), weight)


def _calibrator(rows: Sequence[Observation]) -> tuple[Calibrator, np.ndarray]:
    """With each claim's chance of being true. One true and one false claim keep it from 0 and 1."""
    claims = [claim for row in rows for claim in claims_of(row)]
    supports, right = [c.support for c in claims], [bool(c.correct) for c in claims]
    scores = {SUPPORT: np.array([*supports, *[np.mean(supports)] * 2])}
    calibrator = fit_calibrator(scores, np.array([*right, True, False]), lambda _: 1)
    return calibrator, np.array([calibrator.chance({SUPPORT: support}) for support in supports])


def _to_win(growth: float, delta: float) -> float:
    return _SPARE * math.log(1 / delta) / growth


def _advice(growth: float, questions: int, delta: float) -> str:
    if growth <= 0:
        return "even the best supported claims may well be false more often; raise `risk`"
    needed = max(_to_win(growth, delta), 1.3 * questions)
    more = math.ceil((needed - questions) / (1 - FITTING_SHARE))
    return (
        f"about {more:,} more labelled answers might do, or a higher `risk`; each further try "
        "on the same rows is another chance of a false certificate"
    )

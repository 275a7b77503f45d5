"""Auditing a policy: running it on fresh labelled rows, and bounding the risk that it shows."""

import json
import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple, Self

from prudent.beliefs.belief import Belief, Sample
from prudent.core.errors import InputError
from prudent.core.notes import warn_once
from prudent.core.scope import current_scope
from prudent.core.settings.studies import DEFAULT_DELTA
from prudent.core.survey import Fact, Survey
from prudent.formats.columns import truth_in
from prudent.formats.fields import stored, verdict
from prudent.guarantees.calibration import HELPED, VERDICT, Calibration, Drift, percent
from prudent.guarantees.ledger import anytime_bounds
from prudent.guarantees.sets import EACH_CLASS, Sets
from prudent.guarantees.thresholds import risk_bounds
from prudent.policy.answer import UNCERTIFIED, Answer, is_void
from prudent.policy.check import check, reply_of
from prudent.policy.policy import quantifiers_of
from prudent.policy.recording import policy_mark
from prudent.study.certify import REPEATS, row_digest
from prudent.study.counting import (
    CertifyingRows,
    RowsByUnit,
    one_of_each_group,
    shuffled,
    units_for,
    with_definite_labels,
)
from prudent.study.labels import Label, LabelSource
from prudent.study.observing import CONFIDENCE, Observation, Observed, Observer
from prudent.study.replies import ReplyObserver
from prudent.study.sets import gold_class

_MOST_VALUES = 50
_FEWEST_ANSWERS = 5

_ANSWER_FIELDS = {"mode", "error", "extra", *(member.name for member in fields(Answer))}


@dataclass(frozen=True, kw_only=True)
class Audit:
    """What `audit` found. As a string, it says so in a few sentences.

    Attributes:
        questions: How many fresh, independent questions were counted.
        answered: How many it answered. With sets that is all, and with claims the claims kept.
        wrong: How many of the answers are wrong, or miss the true class.
        risk_low: The true risk is at least this, but for a chance of `delta`.
        risk_high: And at most this, but for the same chance.
        certified_risk: What the policy promises, if anything.
        unit: What these figures count: each "question" once, or every "request".
        by: The field that `groups` goes by.
        groups: An audit of each of its values that has answers.
        worst: Without `by`, the worst value of any field that has few, in words.
        drift: The drift alarm's warning, if these rows set it off.
        next_step: If the promise is broken, the call that certifies the policy again.
    """

    questions: int
    answered: int
    wrong: int
    risk_low: float
    risk_high: float
    delta: float
    certified_risk: float | None
    unit: str = "question"
    by: str | None = None
    groups: Mapping[str, "Audit"] = field(default_factory=dict, hash=False)
    worst: str | None = None
    drift: str | None = None
    next_step: str | None = None
    _of_sets: bool = field(default=False, repr=False)
    _claims: int = field(default=0, repr=False)

    @property
    def verdict(self) -> str | None:
        """Whether the promise "holds" in every group, is "broken" in any, or is "undecided"."""
        if (risk := self.certified_risk) is None:
            return None
        parts = [self, *self.groups.values()]
        if any(part.risk_low > risk for part in parts):
            return "broken"
        return "holds" if all(part.risk_high <= risk for part in parts) else "undecided"

    def __str__(self) -> str:
        found = f"The policy answered {self.answered:,} of {self.questions:,} {self.unit}s, "
        found += f"{self.wrong:,} of them wrongly"
        if self._of_sets:
            found = (
                f"The sets of {self.wrong:,} of {self.questions:,} {self.unit}s miss the true class"
            )
        if self._claims:
            found = f"The policy kept {self.answered:,} of the {self._claims:,} claims in "
            found += f"{self.questions:,} answers, and {self.wrong:,} of those are false"
        lines = [
            f"{found} ({self.wrong / self.answered:.1%}). With {percent(1 - self.delta)} "
            f"confidence its risk is at most {self.risk_high:.1%}.{self._conclusion()}"
        ]
        lines += [
            f"{self.by} {name!r}: {own.wrong:,} of {own.answered:,} wrong, a risk of "
            f"{own.risk_low:.1%} to {own.risk_high:.1%}" + f" ({own.verdict})" * bool(own.verdict)
            for name, own in self.groups.items()
        ]
        remarks = filter(None, (self.worst, self.drift))
        lines += [f"{said[0].upper()}{said[1:]}." for said in remarks]
        lines += [f"To certify it again: {self.next_step}"] * bool(self.next_step)
        return "\n".join(lines)

    def _conclusion(self) -> str:
        if self.certified_risk is None:
            return ""
        promised = f"certified risk of {percent(self.certified_risk)}"
        promised += f" for each {self.by}" * bool(self.groups)
        if self.verdict != "broken":
            does = "confirms" if self.verdict == "holds" else "neither confirms nor refutes"
            return f" That {does} its {promised}."
        name, own = max([("", self), *self.groups.items()], key=lambda pair: pair[1].risk_low)
        where = f"For {name!r} it" if name else "It"
        return f" {where} is at least {own.risk_low:.1%}, which breaks its {promised}."

    def to_dict(self) -> dict[str, Any]:
        """Return the audit as JSON types."""
        groups = {name: own.to_dict() for name, own in self.groups.items()}
        public = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        return public | {"groups": groups, "verdict": self.verdict}


@dataclass(frozen=True, kw_only=True)
class Auditor(Observer):
    """Runs the policy on beliefs.

    A row that `answer` wrote, with `correct` added, stands as it is. So does a logged verdict,
    unless it came from another policy than the one that is audited.
    """

    def admit(self, belief: Belief) -> Belief:
        if isinstance(belief, Belief) and _is_an_answer(belief):
            return _with_own_fields(belief)
        if isinstance(belief, Belief) and _stands_as_logged(self, belief):
            return belief
        if self.pipeline.first_n is None and belief.samples:
            raise InputError(
                "these are beliefs, not answers; name the policy to audit with `policy`"
            )
        return super().admit(belief)

    def facts(self, belief: Belief) -> Iterator[Fact]:
        if _stands_as_logged(self, belief):
            yield from self.grouping_facts(belief)
            yield from self.labelling.facts(belief) if self.labelling else ()
            yield "kind", "logged"
            return
        if not _is_an_answer(belief):
            if self._sets:
                gold_class(belief, self._sets.classes)
            yield from super().facts(belief)
            return
        yield from self.grouping_facts(belief)
        yield "kind", "answer"
        if self.labelling != LabelSource():
            raise InputError("these are answers; put their labels in a column named 'correct'")
        if belief.correct is None and not _was_withheld(belief):
            raise InputError("the answer has no label; put yes or no in a column named 'correct'")

    def surveyed(self, survey: Survey) -> Self:
        grouped = self.with_families(survey)
        if answers := survey.counts["kind", "answer"]:
            if answers < survey.rows:
                raise InputError("the input mixes beliefs and answers; audit each on its own")
            return replace(grouped, labelling=LabelSource(field="correct"))
        calibration = self.pipeline.policy.calibration
        kind, _, name = (calibration.labels if calibration else "").partition(" ")
        labelling = self.labelling
        if self._sets:
            labelling = LabelSource(field="references")
        elif labelling == LabelSource() and kind == "judge" and not survey.lacking("references"):
            labelling = LabelSource(judge=name)
        if survey.counts["kind", "logged"] == survey.rows:
            return replace(grouped, labelling=labelling and labelling.surveyed(survey))
        fitted = self.pipeline.fitted_to(survey)
        fitted.supported(quantifiers_of(fitted.policy), survey)
        fitted.second()
        return replace(grouped, pipeline=fitted, labelling=labelling and labelling.surveyed(survey))

    def observe(self, beliefs: Sequence[Belief]) -> list[Observation | None]:
        if _is_an_answer(beliefs[0]):
            return [*map(self._as_written, beliefs)]
        others = [belief for belief in beliefs if not _stands_as_logged(self, belief)]
        found = iter(self._run_on(others) if others else ())
        return [_as_logged(self, b) if _stands_as_logged(self, b) else next(found) for b in beliefs]

    def _run_on(self, beliefs: Sequence[Belief]) -> list[Observation]:
        answers = self.pipeline.answer(beliefs)
        for note in {note for answer in answers for note in answer.notes}:
            warn_once(note)
        if self._sets:
            return [self._of_set(answer, self._sets) for answer in answers]
        responses = [answer.answer or "" for answer in answers]
        labels = self.labels([answer.belief for answer in answers], responses)
        return [
            self.record(a.belief, response, a.reason, {CONFIDENCE: a.confidence}, label)
            for a, response, label in zip(answers, responses, labels, strict=True)
        ]

    @property
    def _sets(self) -> Sets | None:
        calibration = self.pipeline.policy.calibration
        return calibration.sets if calibration else None

    def _of_set(self, answer: Answer, sets: Sets) -> Observation:
        gold = gold_class(answer.belief, sets.classes)
        calibration = self.pipeline.policy.calibration
        label = Label(gold in (answer.set or ()))
        row = self.record(answer.belief, "", None, {CONFIDENCE: answer.confidence}, label)
        is_by_class = self.by is None and calibration and calibration.by == EACH_CLASS
        return row._replace(by=gold) if is_by_class else row

    def _as_written(self, belief: Belief) -> Observation:
        confidence = None
        with suppress(TypeError, ValueError):
            confidence = float(str(belief.extra.get(CONFIDENCE)).replace(",", "."))
        own = replace(
            belief, extra={n: v for n, v in belief.extra.items() if n not in _ANSWER_FIELDS}
        )
        reason = "withheld" if _was_withheld(belief) else None
        return self.record(own, "", reason, {CONFIDENCE: confidence}, Label(belief.correct))


@dataclass(frozen=True, kw_only=True)
class ReplyAuditor(ReplyObserver):
    """Runs a certified `check` on each row's own reply."""

    def surveyed(self, survey: Survey) -> Self:
        self.require_usable(survey)
        labelling = self.labelling and self.labelling.surveyed(survey)
        return replace(self.with_families(survey), labelling=labelling)

    def _observed(self, belief: Belief) -> Observation:
        if _stands_as_logged(self, belief):
            return _as_logged(self, belief)
        answer = check(self.pipeline, belief, reply := reply_of(belief))
        for note in answer.notes[-1:] if is_void(answer) else ():
            warn_once(note)
        alone = replace(belief, samples=(reply,), origin=None)
        reading = self.pipeline.tools().read(alone)
        [label] = self.labels([alone], [response := reading.shown.response or ""], [reading])
        return self.record(belief, response, answer.reason, {CONFIDENCE: answer.confidence}, label)


def _stands_as_logged(observer: Observer, belief: Belief) -> bool:
    """Return whether the row has a logged verdict that came from the policy under audit."""
    found, policy = belief.extra.get("verdict"), observer.pipeline.policy
    if not isinstance(found, dict) or not {"policy", "abstained"} <= found.keys():
        return False
    if policy.calibration is None:
        return not policy.may_withhold
    return found["policy"] == policy_mark(policy) and not policy.calibration.sets


def _as_logged(observer: Observer, belief: Belief) -> Observation:
    found, response = belief.extra["verdict"], belief.response or ""
    for note in found.get("notes", ()):
        if note.startswith(UNCERTIFIED):
            warn_once(f"some logged verdicts were {note}")
    [label] = observer.labels([replace(belief, samples=(Sample(response),))], [response])
    reason = "withheld" if found["abstained"] else None
    return observer.record(belief, response, reason, {CONFIDENCE: found.get(CONFIDENCE)}, label)


def audit(observed: Observed, delta: float, unit: str | None, *, sequential: bool) -> Audit:
    observer, calibration = observed.observer, observed.observer.pipeline.policy.calibration
    _compare_labels(observed.labels, calibration)
    rows = with_definite_labels(observed.observations)
    if unit is None and calibration and calibration.unit != "both":
        was_chosen = calibration.unit == "request" or calibration.has_seen(REPEATS)
        unit = calibration.unit if was_chosen else None
    questions, requests = _fresh_rows(_in_known_groups(rows, calibration, observer.by), calibration)
    units = units_for(requests, unit, observer.group)
    if unit is None and len(questions) < len(requests):  # known questions came again
        units = ("question", "request")
    pool = CertifyingRows(shuffled(questions), requests, units)
    by = observer.by or (EACH_CLASS if any(row.by for row in rows) else None)
    risk = calibration.risk if calibration else None
    found = bound_risk(pool, delta, risk, by, sequential=sequential)
    distinct = one_of_each_group([row for row in requests if row.is_marked])
    worst = None if by else worst_group([row for row in distinct if row.abstain_reason is None])
    drift = Drift(calibration)
    alarms = [
        drift.warning
        for r in requests
        if drift.observe(r.scores[CONFIDENCE], bool(r.abstain_reason))
    ]
    return replace(
        found,
        worst=worst and str(worst),
        drift=alarms[0] if alarms else None,
        _of_sets=bool(calibration and calibration.sets),
    )


def with_next_step(
    found: Audit, observed: Observed, rows: object, given: Mapping[str, Any]
) -> Audit:
    """Add the call that certifies again if the promise is broken. It overwrites no file."""
    own = observed.observer.pipeline.policy.calibration
    if own is None or own.risk is None or found.verdict != "broken":
        return found
    asked = {name: value for name, value in given.items() if value is not None}
    if own.sets:
        asked |= {"classes": ",".join(own.sets.classes), "coverage": round(1 - own.risk, 9)}
    else:
        asked |= {"risk": own.risk}
    if not (own.sets or own.claims or own.quantifier == VERDICT):
        asked["quantifiers"] = [*own.calibrator.weights]
    asked |= {"delta": own.delta} if own.delta != DEFAULT_DELTA else {}
    asked |= {"by": by} if (by := found.by) else {}
    asked |= {"unit": own.unit} if own.unit == "request" and not own.claims else {}
    if observed.survey.counts["kind", "answer"]:
        rows = "FILE_WITH_SAMPLES"  # these rows have only the answers
    elif observed.is_log and (last := _last_calibrated(observed.observations, own)):
        asked["after"] = last  # the labels from before the change would hide it
    before = given.get("policy")
    start = Path(before) if isinstance(before, str | os.PathLike) else Path("policy.json")
    names = (start.with_stem(f"{start.stem}-{number}") for number in count(2))
    asked["output"] = next(name for name in names if not name.exists())
    return replace(found, next_step=current_scope().call("calibrate", rows, asked))


def _last_calibrated(rows: Sequence[Observation], calibration: Calibration) -> str | None:
    """Return the id of a log's newest reply that the policy was calibrated on, if it has those."""
    fresh = {id(row) for row in _fresh_requests(rows, calibration)}
    stale = [row for row in rows if id(row) not in fresh]
    return str(stale[-1].id) if len(stale) >= max(1, calibration.questions) else None


def bound_risk(
    pool: CertifyingRows, delta: float, risk: float | None, by: str | None, *, sequential: bool
) -> Audit:
    """Bound the risk for each unit and group. Any may refute the promise, so they share delta."""
    families, requests = ([row._replace(by="") for row in rows] for rows in pool[:2])
    everyone = CertifyingRows(families, requests, pool.units)
    whole, groups = everyone.by_group().get("", {}), pool.by_group() if by else {}
    shared = delta / (len(pool.units) * (1 + len(groups)))
    bounds = anytime_bounds if sequential else risk_bounds

    def worse_of(counted: RowsByUnit) -> Audit | None:
        audits = []
        for unit, rows in counted.items():
            said = [row.correct for row in rows if row.abstain_reason is None]
            if said:
                wrong = said.count(False)
                low, high = bounds(wrong, len(said), shared)[0], bounds(wrong, len(said), delta)[1]
                figures = {"questions": len(rows), "answered": len(said), "wrong": wrong}
                limits = {"risk_low": low, "risk_high": high, "delta": delta}
                audits.append(Audit(**figures, **limits, certified_risk=risk, unit=unit))  # type: ignore[arg-type]
        return max(audits, key=lambda a: (a.verdict == "broken", a.risk_high), default=None)

    if (found := worse_of(whole)) is None:
        asked = max(map(len, whole.values()), default=0)
        raise InputError(
            f"the policy answered none of these {asked:,} questions, so it has no risk to bound"
        )
    audits = {name: own for name, counted in groups.items() if (own := worse_of(counted))}
    return replace(found, by=by, groups=audits)


def require_fresh(fresh: int, total: int) -> None:
    if not fresh:
        raise InputError(
            "the policy was calibrated on all of these questions; audit it on new ones"
        )
    if stale := total - fresh:
        warn_once(f"{stale:,} questions that the policy was calibrated on are left out")


class WorstGroup(NamedTuple):
    field: str
    value: str
    answered: int
    wrong: int

    def __str__(self) -> str:
        return (
            f"the worst group is {self.field} {self.value!r}, with {self.wrong:,} of "
            f"{self.answered:,} answers wrong ({self.wrong / self.answered:.0%})"
        )


def worst_group(answered: Sequence[Observation]) -> WorstGroup | None:
    """Return the group whose risk has the highest lower bound, so a tiny one cannot win by luck."""
    counts: defaultdict[str, Counter[tuple[str, bool]]] = defaultdict(Counter)
    for row in answered:
        for name, value in row.fields.items():
            counts[name][value, not row.correct] += 1
    groups = []
    for name, own in counts.items():
        values = sorted({value for value, _ in own})
        is_a_label = all(truth_in(v) is not None for v in values) and len(own) == len(values)
        if 1 < len(values) <= min(_MOST_VALUES, own.total() / _FEWEST_ANSWERS) and not is_a_label:
            groups += [
                WorstGroup(name, v, own[v, False] + own[v, True], own[v, True]) for v in values
            ]
    erring = [group for group in groups if group.wrong]
    return max(erring, key=lambda g: risk_bounds(g.wrong, g.answered, 0.1)[0], default=None)


def _in_known_groups(
    rows: list[Observation], calibration: Calibration | None, by: str | None
) -> list[Observation]:
    if calibration is None or by is None or by != calibration.by:
        return rows
    known = [row for row in rows if row.by in calibration.groups]
    if not known:
        raise InputError(f"no row has a {by} that the policy was calibrated on")
    if len(known) < len(rows):
        warn_once(f"{len(rows) - len(known):,} rows of a {by} that has no promise are left out")
    return known


def _fresh_rows(
    rows: Sequence[Observation], calibration: Calibration | None
) -> tuple[list[Observation], list[Observation]]:
    """Return the rows of new families, and all rows that calibration lacked, repeats included."""
    if calibration is None:
        return list(rows), list(rows)
    known = {row.group for row in rows if calibration.has_seen(row.question)}
    requests = _fresh_requests(rows, calibration)
    require_fresh(len(requests), len(rows))
    return [row for row in rows if row.group not in known], requests


def _fresh_requests(rows: Sequence[Observation], calibration: Calibration) -> list[Observation]:
    requests, met = [], set()
    for row in rows:
        # Where no question repeated in calibration, a known one's first row may be that very row.
        is_first = row.question not in met and not calibration.has_seen(REPEATS)
        met.add(row.question)
        if not calibration.has_seen(row.question if is_first else row_digest(row)):
            requests.append(row)
    return requests


def _compare_labels(labels: str, calibration: Calibration | None) -> None:
    if calibration is None or calibration.sets:
        return
    now, before = (own.partition(HELPED)[0] for own in (labels, calibration.labels))
    if now != before:
        warn_once(f"labels come from the {now}; calibration's came from the {before}")


def _with_own_fields(answer: Belief) -> Belief:
    """Unpack the row's own fields, which a table holds as JSON in one cell."""
    with suppress(TypeError, ValueError):
        return replace(answer, extra={**json.loads(answer.extra.get("extra", "")), **answer.extra})
    return answer


def _is_an_answer(belief: Belief) -> bool:
    return not belief.samples and not {"abstained", "error"}.isdisjoint(belief.extra)


def _was_withheld(belief: Belief) -> bool:
    """Return whether a written answer gave nothing to judge. A set of classes can be judged."""
    if belief.extra.get("error") or belief.extra.get("set"):
        return bool(belief.extra.get("error"))
    return bool(verdict("abstained", stored(belief, "abstained")))

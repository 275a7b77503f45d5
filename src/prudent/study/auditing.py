"""Bounding a live policy's risk on fresh labels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from prudent.core.belief import Belief
from prudent.core.errors import InputError
from prudent.core.notes import warn_once
from prudent.core.survey import Fact, Survey
from prudent.formats.fields import stored, verdict
from prudent.guarantees.calibration import percent
from prudent.guarantees.thresholds import risk_bounds
from prudent.policy.policy import quantifiers_of
from prudent.study.labels import Label, LabelSource
from prudent.study.observing import Observation, Observed, Observer
from prudent.study.rows import one_of_each_group, with_sure_labels


@dataclass(frozen=True, kw_only=True)
class Audit:
    """What `audit` found. As a string, it says so in a few sentences.

    Attributes:
        questions: Fresh, independent ones.
        answered: Of those, how many the policy answered.
        wrong: Of those, how many are wrong.
        risk_low: The true risk is at least this, but for a chance of `delta`.
        risk_high: And at most this, but for the same chance.
        certified_risk: What the policy promises, if anything.
    """

    questions: int
    answered: int
    wrong: int
    risk_low: float
    risk_high: float
    delta: float
    certified_risk: float | None

    @property
    def verdict(self) -> str | None:
        """Of the promise: "holds", "broken" or "undecided"."""
        if self.certified_risk is None:
            return None
        if self.risk_high <= self.certified_risk:
            return "holds"
        return "broken" if self.risk_low > self.certified_risk else "undecided"

    def __str__(self) -> str:
        found = (
            f"The policy answered {self.answered:,} of {self.questions:,} questions, "
            f"{self.wrong:,} of them wrongly ({self.wrong / self.answered:.1%}). With "
            f"{percent(1 - self.delta)} confidence its risk is at most {self.risk_high:.1%}."
        )
        if self.certified_risk is None:
            return found
        promised = f"certified risk of {percent(self.certified_risk)}"
        return found + {
            "holds": f" That confirms its {promised}.",
            "broken": f" It is at least {self.risk_low:.1%}, which breaks its {promised}.",
        }.get(self.verdict or "", f" That neither confirms nor refutes its {promised}.")

    def to_dict(self) -> dict[str, Any]:
        """As JSON types."""
        return vars(self) | {"verdict": self.verdict}


@dataclass(frozen=True, kw_only=True)
class Auditor(Observer):
    """Runs the policy on beliefs. A row that `answer` wrote, with `correct` added, stands as is."""

    def admit(self, belief: Belief) -> Belief:
        if isinstance(belief, Belief) and _is_an_answer(belief):
            return belief
        if self.pipeline.first_n is None and belief.samples:
            raise InputError(
                "these are beliefs, not answers; name the policy to audit with `policy`"
            )
        return super().admit(belief)

    def facts(self, belief: Belief) -> Iterator[Fact]:
        if not _is_an_answer(belief):
            yield from super().facts(belief)
            return
        yield "kind", "answer"
        if self.labelling != LabelSource():
            raise InputError("these are answers; put their labels in a column named 'correct'")
        if belief.correct is None and not _was_withheld(belief):
            raise InputError("the answer has no label; put yes or no in a column named 'correct'")

    def surveyed(self, survey: Survey) -> Self:
        if answers := survey.counts["kind", "answer"]:
            if answers < survey.rows:
                raise InputError("the input mixes beliefs and answers; audit each on its own")
            return replace(self, labelling=LabelSource(field="correct"))
        calibration = self.pipeline.policy.calibration
        kind, _, name = (calibration.labels if calibration else "").partition(" ")
        labelling = self.labelling
        if labelling == LabelSource() and kind == "judge" and not survey.lacking("references"):
            labelling = LabelSource(judge=name)
        fitted = self.pipeline.fitted_to(survey)
        fitted.supported(quantifiers_of(fitted.policy), survey)
        return replace(self, pipeline=fitted, labelling=labelling and labelling.surveyed(survey))

    def observe(self, beliefs: Sequence[Belief]) -> list[Observation | None]:
        if _is_an_answer(beliefs[0]):
            return [
                self.record(b, "", "withheld" if _was_withheld(b) else None, {}, Label(b.correct))
                for b in beliefs
            ]
        answers = self.pipeline.answer(beliefs)
        for note in {note for answer in answers for note in answer.notes}:
            warn_once(note)
        responses = [answer.answer or "" for answer in answers]
        labels = self.labels([answer.belief for answer in answers], responses)
        return [
            self.record(answer.belief, response, answer.reason, {}, label)
            for answer, response, label in zip(answers, responses, labels, strict=True)
        ]


def audit(observed: Observed, delta: float) -> Audit:
    calibration = observed.observer.pipeline.policy.calibration
    rows = [
        r for r in observed.observations if not (calibration and calibration.has_seen(r.question))
    ]
    if not rows:
        raise InputError(
            "the policy was calibrated on all of these questions; audit it on new ones"
        )
    if stale := len(observed.observations) - len(rows):
        warn_once(f"{stale:,} questions that the policy was calibrated on are left out")
    labels = str(observed.observer.labelling or "marks")
    if calibration and calibration.labels != labels:
        warn_once(
            f"labels come from the {labels}; calibration's came from the {calibration.labels}"
        )
    rows = one_of_each_group(with_sure_labels(rows))
    answered = [row for row in rows if row.abstain_reason is None]
    if not answered:
        raise InputError(
            f"the policy answered none of these {len(rows):,} questions, so it has no risk to bound"
        )
    wrong = sum(not row.correct for row in answered)
    low, high = risk_bounds(wrong, len(answered), delta)
    return Audit(
        questions=len(rows),
        answered=len(answered),
        wrong=wrong,
        risk_low=low,
        risk_high=high,
        delta=delta,
        certified_risk=calibration.risk if calibration else None,
    )


def _is_an_answer(belief: Belief) -> bool:
    return not belief.samples and not {"abstained", "error"}.isdisjoint(belief.extra)


def _was_withheld(belief: Belief) -> bool:
    return bool(belief.extra.get("error") or verdict("abstained", stored(belief, "abstained")))

"""Running a live policy on fresh labels, for an audit."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from typing import Self

from prudent.core.belief import Belief
from prudent.core.errors import InputError
from prudent.core.notes import warn_once
from prudent.core.survey import Fact, Survey
from prudent.formats.fields import stored, verdict
from prudent.guarantees.sets import EACH_CLASS, Sets
from prudent.policy.answer import Answer
from prudent.policy.policy import quantifiers_of
from prudent.study.audits import CONFIDENCE
from prudent.study.labels import Label, LabelSource
from prudent.study.observing import Observation, Observer
from prudent.study.sets import gold_class

_OURS = {"mode", "error", "extra", *(member.name for member in fields(Answer))}


@dataclass(frozen=True, kw_only=True)
class Auditor(Observer):
    """Runs the policy on beliefs. A row that `answer` wrote, with `correct` added, stands as is."""

    def admit(self, belief: Belief) -> Belief:
        if isinstance(belief, Belief) and _is_an_answer(belief):
            return _with_own_fields(belief)
        if self.pipeline.first_n is None and belief.samples:
            raise InputError(
                "these are beliefs, not answers; name the policy to audit with `policy`"
            )
        return super().admit(belief)

    def facts(self, belief: Belief) -> Iterator[Fact]:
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
        fitted = self.pipeline.fitted_to(survey)
        fitted.supported(quantifiers_of(fitted.policy), survey)
        fitted.second()
        return replace(grouped, pipeline=fitted, labelling=labelling and labelling.surveyed(survey))

    def observe(self, beliefs: Sequence[Belief]) -> list[Observation | None]:
        if _is_an_answer(beliefs[0]):
            return [*map(self._as_written, beliefs)]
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
        gold, calibration = (
            gold_class(answer.belief, sets.classes),
            self.pipeline.policy.calibration,
        )
        label = Label(gold in (answer.set or ()))
        row = self.record(answer.belief, "", None, {CONFIDENCE: answer.confidence}, label)
        is_by_class = self.by is None and calibration and calibration.by == EACH_CLASS
        return row._replace(by=gold) if is_by_class else row

    def _as_written(self, belief: Belief) -> Observation:
        confidence = None
        with suppress(TypeError, ValueError):
            confidence = float(str(belief.extra.get(CONFIDENCE)).replace(",", "."))
        own = replace(belief, extra={n: v for n, v in belief.extra.items() if n not in _OURS})
        reason = "withheld" if _was_withheld(belief) else None
        return self.record(own, "", reason, {CONFIDENCE: confidence}, Label(belief.correct))


def _with_own_fields(answer: Belief) -> Belief:
    """A table holds the row's own fields as JSON, in one cell."""
    with suppress(TypeError, ValueError):
        return replace(answer, extra={**json.loads(answer.extra.get("extra", "")), **answer.extra})
    return answer


def _is_an_answer(belief: Belief) -> bool:
    return not belief.samples and not {"abstained", "error"}.isdisjoint(belief.extra)


def _was_withheld(belief: Belief) -> bool:
    """A set of several classes is no answer, but it can still be right or wrong."""
    if belief.extra.get("error") or belief.extra.get("set"):
        return bool(belief.extra.get("error"))
    return bool(verdict("abstained", stored(belief, "abstained")))

"""The batch commands that score or answer: `quantify`, `answer`, `hedge` and `check`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from prudent.beliefs.belief import Belief, has_sources, require_samples
from prudent.core.notes import warn_once
from prudent.core.survey import Fact, Survey
from prudent.formats.beliefs import logged_reply, question_fields
from prudent.guarantees.calibration import Drift
from prudent.hedging.wording import NOT_INTERWOVEN
from prudent.jobs.protocol import SUMMARY, Job, Row, with_extra
from prudent.models.loading import ModelSource
from prudent.policy.answer import CONFIDENCE_MEANS, READ_FIELDS, UNCERTIFIED, Answer, is_void
from prudent.policy.certificate import READING, READING_VERSION
from prudent.policy.check import check, reply_of
from prudent.policy.pipeline import UNCHECKED
from prudent.policy.policy import quantifiers_of
from prudent.policy.settling import VERDICT_VERSION
from prudent.policy.signals import as_read
from prudent.quantifiers.registry import GROUNDEDNESS

_ROWS_REPORTED = 5000  # a browser slows down with more

_COUNTED_CLAIM_FIELDS = ("support", "contradicted", "verdict", "dropped")


@dataclass(frozen=True)
class QuantifyJob(Job):
    quantifiers: tuple[str, ...]

    command = "quantify"

    @property
    def columns(self) -> tuple[str, ...]:
        scores = [f"scores.{name}" for name in self.quantifiers]
        claims = ("claims",) * (GROUNDEDNESS in self.quantifiers)
        return ("id", "response", *scores, "parsed", "fields", *claims, "notes", "extra", "error")

    def admit(self, belief: Belief) -> Belief:
        require_samples(belief := self.pipeline.admit(belief, self.quantifiers))
        return belief

    def surveyed(self, survey: Survey) -> Job:
        fitted = self.pipeline.fitted_to(survey)
        return QuantifyJob(fitted, fitted.supported(self.quantifiers, survey))

    def settings(self) -> Row:
        return self.pipeline.depends_on("quantify", self.quantifiers)

    def rows(self, beliefs: Sequence[Belief]) -> list[Row]:
        scored = self.pipeline.quantify(beliefs, self.quantifiers)
        rows = [with_extra(row.belief, row.to_dict()) for row in scored]
        for note in (note for row in rows for note in row["notes"]):
            warn_once(note)
        return rows

    def lines(self, row: Row) -> list[str]:
        values = row.get("scores", {}).values()
        return ["\t".join("" if value is None else str(value) for value in values)]


@dataclass(frozen=True)
class AnswerJob(Job):
    """The command `answer`."""

    sets_sampling: bool = False  # the user chose a model or a way of drawing
    reports: bool = False
    may_report: bool = False  # a later run that resumes the file may ask for a report
    draws: bool = True
    has_contexts: bool = False

    command = "answer"
    keeps_responses: ClassVar[bool] = False

    @property
    def columns(self) -> tuple[str, ...]:
        own = self.pipeline.policy.calibration
        kinds: dict[str, object] = {"set": own and own.sets, "stage": own and own.then}
        kinds |= {"grounding": self.has_contexts and self.pipeline.policy.scoring.grounding}
        return (
            *("id", "prompt", "context", "answer", "text", "confidence", "confidence_kind"),
            *("phrase", "mode", "certified", "abstained", "reason", "alternatives"),
            *("refusal_share", "samples_used", "response", "claims", *READ_FIELDS),
            *filter(kinds.get, kinds),
            *("notes", "extra", "error"),
            *["usage"] * (self.drawing is not None),
        )

    @property
    def drawing(self) -> ModelSource | None:
        return self.pipeline.model if self.draws else None

    @property
    def has_summaries(self) -> bool:
        return self.reports or self.watches

    @property
    def watches(self) -> bool:
        """Whether the rows are watched for drift from the calibration's."""
        calibration = self.pipeline.policy.calibration
        return bool(calibration and calibration.levels) and not self.keeps_responses

    def drift_in(self, summaries: Sequence[Any]) -> str | None:
        drift = Drift(self.pipeline.policy.calibration)
        for number, summary in enumerate(summaries, 1):
            if summary and drift.observe(*summary):
                warn_once(warning := f"by row {number:,}, {drift.warning}")
                return warning
        return None

    def admit(self, belief: Belief) -> Belief:
        belief = self.pipeline.admit(belief, ()) if self.keeps_responses else belief
        return belief if belief.prompt is not None and not belief.samples else super().admit(belief)

    def surveyed(self, survey: Survey) -> Job:
        draws, policy = bool(survey.lacking("samples")), self.pipeline.policy
        fitted = (self.pipeline.with_model() if draws else self.pipeline).fitted_to(survey)
        if policy.hedge == "interweave" or policy.atomic:  # which need some model to write
            fitted = fitted.with_model()
        elif self.sets_sampling and not draws:
            warn_once("every row has saved samples, so the model draws none")
        fitted.supported(quantifiers_of(policy), survey)
        fitted.second()
        has_contexts = bool(survey.counts["has", "context"])
        return replace(self, pipeline=fitted, draws=draws, has_contexts=has_contexts)

    def settings(self) -> Row:
        is_grounded = self.has_contexts and self.pipeline.policy.scoring.grounding
        return self.pipeline.depends_on("answer") | (
            {READING: READING_VERSION} if is_grounded else {}
        )

    def answers(self, beliefs: Sequence[Belief]) -> list[Answer]:
        return self.pipeline.answer(beliefs, keep_responses=self.keeps_responses)

    def rows(self, beliefs: Sequence[Belief]) -> list[Row]:
        for answer in (answers := self.answers(beliefs)):
            if answer.confidence is not None:
                warn_once(CONFIDENCE_MEANS[answer.confidence_kind])
            for note in answer.notes:
                if note.startswith(UNCERTIFIED) or note in (NOT_INTERWOVEN, UNCHECKED):
                    warn_once(note)
        rows = [with_extra(answer.belief, answer.to_dict()) for answer in answers]
        if self.watches:
            seen = ([] if is_void(a) else [a.confidence, a.abstained] for a in answers)
            return [row | {SUMMARY: own} for row, own in zip(rows, seen, strict=True)]
        return [*map(self._summarised, rows)]

    def failed_row(self, belief: Belief, cause: str) -> Row:
        return self._summarised(with_extra(belief, question_fields(belief) | {"error": cause}))

    def _summarised(self, row: Row) -> Row:
        return row | {SUMMARY: row} if self.reports or self.may_report else row

    def kept_summary(self, number: int, summary: Any) -> Any:
        """Keep whole the first rows and the failed ones, as a report only counts the rest."""
        if self.watches or number <= _ROWS_REPORTED or "error" in summary:
            return summary
        claims = [
            {name: own.get(name) for name in _COUNTED_CLAIM_FIELDS}
            for own in summary.get("claims", ())
        ]
        return {"claims": claims} | {name: summary[name] for name in ("confidence", "abstained")}


class HedgeJob(AnswerJob):
    command = "hedge"
    keeps_responses = True


class CheckJob(AnswerJob):
    """The command `check`, which gives a verdict on each row's own reply."""

    command = "check"

    @property
    def columns(self) -> tuple[str, ...]:
        return (
            *("id", "prompt", "context", "text", "confidence", "confidence_kind", "certified"),
            *("abstained", "reason", "why_low", "signals", "samples_used", "alternatives"),
            *("grounding", "fields", "tool_calls", "notes", "usage", "extra", "error"),
        )

    @property
    def drawing(self) -> ModelSource | None:
        return self.pipeline.tools().judge_source

    @property
    def batch_size(self) -> int:
        return 1 if self.drawing else super().batch_size

    def admit(self, belief: Belief) -> Belief:
        reply_of(belief)  # which refuses a row that has none
        is_among_samples = logged_reply(belief) and belief.extra.get("chosen")
        return replace(belief, samples=(), origin=None) if is_among_samples else belief

    def facts(self, belief: Belief) -> Iterator[Fact]:
        yield "has", "context" if has_sources(as_read(belief)) else "no context"

    def surveyed(self, survey: Survey) -> Job:
        pipeline = self.pipeline.with_model() if self.pipeline.policy.model else self.pipeline
        return replace(self, pipeline=pipeline, has_contexts=bool(survey.counts["has", "context"]))

    def settings(self) -> Row:
        policy, tools = self.pipeline.policy, self.pipeline.tools()
        own: Row = {"signals": list(policy.signals), "min_gain": policy.min_gain}
        own |= {"reviewer": tools.judge().signature if tools.judge_source else None}
        return super().settings() | own | {"verdict version": VERDICT_VERSION}

    def answers(self, beliefs: Sequence[Belief]) -> list[Answer]:
        answers = [check(self.pipeline, belief, reply_of(belief)) for belief in beliefs]
        if any(answer.confidence is None and not answer.refused for answer in answers):
            warn_once(
                "some replies have no confidence, because nothing could be checked; give their "
                "documents as 'context', or name the `model` that wrote them"
            )
        return answers

    def lines(self, row: Row) -> list[str]:
        return ["" if row.get("confidence") is None else str(row["confidence"])]

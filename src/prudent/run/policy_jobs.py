"""The batch commands that run a policy, or a part of one: `quantify` and `answer`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

from prudent.core.belief import Belief, require_samples
from prudent.core.notes import warn_once
from prudent.core.survey import Fact, Survey
from prudent.formats.beliefs import question_fields
from prudent.hedging.wording import NOT_INTERWOVEN
from prudent.models.loading import ModelSpec
from prudent.policy import certificate
from prudent.policy.acting import require_quantifiable, run_policy, score_responses
from prudent.policy.answer import CONFIDENCE_MEANS, UNCERTIFIED
from prudent.policy.choosing import gather_samples
from prudent.policy.policy import Policy, own_model, quantifiers_of, toolkit_for
from prudent.quantifiers import selection
from prudent.quantifiers.named import COMBINED
from prudent.quantifiers.toolkit import Toolkit
from prudent.run.jobs import SUMMARY, Job, Row, SampleJob, model_settings, with_extra
from prudent.study.observing import model_behind, source_facts


@dataclass(frozen=True)
class PolicyJob(Job):
    """A job over saved samples; it takes the first `n` of each row's, or all."""

    policy: Policy
    n: int | None
    device: str | None
    model: ModelSpec | None = None

    @property
    def wants_gpu(self) -> bool:
        return self.policy.meaning == "nli" and self.device != "cpu"

    @property
    def tools(self) -> Toolkit:
        return toolkit_for(self.policy, self.model, self.device)

    def admit(self, belief: Belief) -> Belief:
        require_samples(belief)
        return belief if self.n is None else belief.first(self.n)

    def _scoring_settings(self, quantifiers: Sequence[str]) -> Row:
        """The policy's, with the revision of every model that these quantifiers use."""
        settings: Row = self.policy.to_dict() | {"first_n": self.n}
        settings |= settings.pop("sampling") | settings.pop("choosing") | settings.pop("scoring")
        settings |= certificate.rule_settings(self.policy, self.tools)
        settings["calibration"] = self.policy.calibration and self.policy.calibration.seal
        names = [name for name in (*quantifiers, *quantifiers_of(self.policy)) if name != COMBINED]
        return settings | certificate.models_of(
            names if COMBINED in quantifiers else quantifiers, self.tools
        )


@dataclass(frozen=True)
class QuantifyJob(PolicyJob):
    quantifiers: tuple[str, ...] = ()

    command = "quantify"

    def __post_init__(self) -> None:
        selection.require_known(self.quantifiers)

    @property
    def columns(self) -> tuple[str, ...]:
        scores = [f"scores.{name}" for name in self.quantifiers]
        return ("id", "response", *scores, "notes", "extra", "error")

    def facts(self, belief: Belief) -> Iterator[Fact]:
        yield from source_facts(belief)
        yield from selection.facts_of(belief, self.tools)

    def surveyed(self, survey: Survey) -> Job:
        job = replace(self, model=self.model or model_behind(survey, self.device))
        names = require_quantifiable(self.policy, self.quantifiers, survey, job.tools)
        return replace(job, quantifiers=names)

    def settings(self) -> Row:
        return {"quantifiers": self.quantifiers} | self._scoring_settings(self.quantifiers)

    def rows(self, beliefs: Sequence[Belief]) -> list[Row]:
        tools = self.tools
        beliefs = gather_samples(self.policy, beliefs, tools)
        rows = []
        for belief, response, scores in score_responses(
            self.policy, beliefs, self.quantifiers, tools
        ):
            values = {name: score.value for name, score in scores.items()}
            notes = [score.note for score in scores.values() if score.note]
            for note in notes:
                warn_once(note)
            rows.append(
                with_extra(belief, {"response": response, "scores": values, "notes": notes})
            )
        return rows

    def lines(self, row: Row) -> list[str]:
        values = row.get("scores", {}).values()
        return ["\t".join("" if value is None else str(value) for value in values)]


@dataclass(frozen=True)
class AnswerJob(PolicyJob):
    draws: bool = True
    sets_sampling: bool = False

    command = "answer"
    keeps_responses: ClassVar[bool] = False
    columns = (
        *("id", "prompt", "context", "answer", "text", "confidence", "confidence_kind"),
        *(
            "phrase",
            "mode",
            "certified",
            "abstained",
            "reason",
            "alternatives",
            "refusal_share",
            "samples_used",
        ),
        *("response", "claims", "notes", "extra", "error"),
    )

    @property
    def _drawing(self) -> SampleJob | None:
        return SampleJob(self.model, self.policy.sampling) if self.model and self.draws else None

    @property
    def batch_size(self) -> int:
        return self._drawing.batch_size if self._drawing else super().batch_size

    @property
    def concurrency(self) -> int:
        return self._drawing.concurrency if self._drawing else 0

    @property
    def wants_gpu(self) -> bool:
        return super().wants_gpu or bool(self._drawing and self._drawing.wants_gpu)

    def admit(self, belief: Belief) -> Belief:
        return belief if belief.prompt is not None and not belief.samples else super().admit(belief)

    def facts(self, belief: Belief) -> Iterator[Fact]:
        yield from source_facts(belief) if belief.samples else [("lacks", "samples")]
        yield from selection.facts_of(belief, self.tools)

    def surveyed(self, survey: Survey) -> Job:
        draws = bool(survey.lacking("samples"))
        model = self.model or (
            own_model(self.policy, self.device) if draws else model_behind(survey, self.device)
        )
        if self.policy.hedge == "interweave":  # which needs some model to rewrite
            model = model or own_model(self.policy, self.device)
        elif self.sets_sampling and not draws:
            warn_once("every row has saved samples, so the model draws none")
        job = replace(self, model=model, draws=draws)
        selection.select(quantifiers_of(self.policy), survey, job.tools)
        return job

    def settings(self) -> Row:
        settings = self._scoring_settings(quantifiers_of(self.policy))
        settings["meaning"] = self.tools.meaning.signature
        if self.policy.hedge == "interweave":
            settings["rewriter"] = self.tools.judge().signature
        return settings | (model_settings(self._drawing.model) if self._drawing else {})

    def rows(self, beliefs: Sequence[Belief]) -> list[Row]:
        answers = run_policy(self.policy, beliefs, self.tools, keeps_responses=self.keeps_responses)
        for answer in answers:
            warn_once(CONFIDENCE_MEANS[answer.confidence_kind])
            for note in answer.notes:
                if note.startswith(UNCERTIFIED) or note == NOT_INTERWOVEN:
                    warn_once(note)
        return [with_extra(a.belief, a.to_dict()) for a in answers]

    def failed_row(self, belief: Belief, cause: str) -> Row:
        return with_extra(belief, question_fields(belief) | {"error": cause})


@dataclass(frozen=True)
class HedgeJob(AnswerJob):
    reports: bool = False

    command = "hedge"
    keeps_responses = True

    @property
    def has_asides(self) -> bool:
        return self.reports

    def rows(self, beliefs: Sequence[Belief]) -> list[Row]:
        rows = super().rows(beliefs)
        return [row | {SUMMARY: row} for row in rows] if self.reports else rows

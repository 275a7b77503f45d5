"""The batch commands that run a policy, or a part of one: `decide`, `quantify` and `answer`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from prudent import basis
from prudent.answering import require_quantifiable, run_policy, score_responses
from prudent.answers import CONFIDENCE_MEANS, UNCERTIFIED
from prudent.api.verbs import decide
from prudent.belief import Belief, require_samples
from prudent.formats.beliefs import question_fields
from prudent.models.loading import ModelOptions
from prudent.notes import note_once
from prudent.policy import Policy, own_model, quantifiers_of, toolkit_for
from prudent.quantifiers import selection
from prudent.quantifiers.named import COMBINED
from prudent.quantifiers.toolkit import Toolkit
from prudent.responding import gather_samples
from prudent.run.jobs import Job, Row, SampleJob, model_settings, with_extra
from prudent.study.observing import model_behind, source_facts
from prudent.survey import Fact, Survey
from prudent.utilities.named import utility


@dataclass(frozen=True)
class _PolicyJob(Job):
    """A job over saved samples; it takes the first `n` of each row's, or all."""

    policy: Policy
    n: int | None
    device: str | None
    model: ModelOptions | None = None

    @property
    def wants_gpu(self) -> bool:
        return self.policy.meaning == "nli" and self.device != "cpu"

    @property
    def _tools(self) -> Toolkit:
        return toolkit_for(self.policy, self.model, self.device)

    def admit(self, belief: Belief) -> Belief:
        require_samples(belief)
        return belief if self.n is None else belief.first(self.n)

    def _scoring_settings(self, quantifiers: Sequence[str]) -> Row:
        """The policy's, with the revision of every model that these quantifiers use."""
        settings: Row = self.policy.to_dict() | {"first_n": self.n}
        settings |= settings.pop("sampling") | settings.pop("scoring")
        settings["calibration"] = self.policy.calibration and self.policy.calibration.seal
        names = [name for name in (*quantifiers, *quantifiers_of(self.policy)) if name != COMBINED]
        return settings | basis.models_of(
            names if COMBINED in quantifiers else quantifiers, self._tools
        )


@dataclass(frozen=True)
class DecideJob(_PolicyJob):
    command = "decide"
    columns = ("id", "text", "index", "score", "signature", "extra", "error")

    @property
    def wants_gpu(self) -> bool:
        return self.policy.rule == "meaning" and super().wants_gpu

    def admit(self, belief: Belief) -> Belief:
        if belief.candidates and not belief.samples:
            note_once("a row has candidates and no samples, so its candidates also do the voting")
            belief = replace(belief, samples=belief.candidates, candidates=None)  # type: ignore[arg-type]
        return super().admit(belief)

    def settings(self) -> Row:
        names = ("rule", "utility", "tokenizer", "diagonal")
        settings = {name: getattr(self.policy, name) for name in names} | {"n": self.n}
        if self.policy.rule == "meaning":
            settings["meaning"] = self._tools.meaning.signature
        return settings

    def rows(self, beliefs: Sequence[Belief]) -> list[Row]:
        policy = self.policy
        decisions = decide(
            beliefs,
            policy.rule,
            utility=utility(policy.utility, tokenizer=policy.tokenizer)
            if policy.tokenizer
            else policy.utility,
            diagonal=policy.diagonal,
            meaning=policy.meaning,
            nli_model=policy.nli_model,
            device=self.device,
        )
        if any(decision.score is None for decision in decisions):
            note_once("a single sample has no others to be scored against, so its score is null")
        names = ("text", "index", "score", "signature")
        return [
            with_extra(belief, {name: getattr(decision, name) for name in names})
            for belief, decision in zip(beliefs, decisions, strict=True)
        ]


@dataclass(frozen=True)
class QuantifyJob(_PolicyJob):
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
        yield from selection.facts_of(belief, self._tools)

    def surveyed(self, survey: Survey) -> Job:
        job = replace(self, model=self.model or model_behind(survey, self.device))
        names = require_quantifiable(self.policy, self.quantifiers, survey, job._tools)
        return replace(job, quantifiers=names)

    def settings(self) -> Row:
        return {"quantifiers": self.quantifiers} | self._scoring_settings(self.quantifiers)

    def rows(self, beliefs: Sequence[Belief]) -> list[Row]:
        tools = self._tools
        beliefs = gather_samples(self.policy, beliefs, tools)
        rows = []
        for belief, response, scores in score_responses(
            self.policy, beliefs, self.quantifiers, tools
        ):
            values = {name: score.value for name, score in scores.items()}
            notes = [score.note for score in scores.values() if score.note]
            for note in notes:
                note_once(note)
            rows.append(
                with_extra(belief, {"response": response, "scores": values, "notes": notes})
            )
        return rows

    def lines(self, row: Row) -> list[str]:
        values = row.get("scores", {}).values()
        return ["\t".join("" if value is None else str(value) for value in values)]


@dataclass(frozen=True)
class AnswerJob(_PolicyJob):
    draws: bool = True
    sets_sampling: bool = False

    command = "answer"
    columns = (
        *("id", "prompt", "context", "answer", "text", "confidence", "confidence_kind"),
        *("certified", "abstained", "reason", "alternatives", "refusal_share", "samples_used"),
        *("notes", "extra", "error"),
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
        yield from selection.facts_of(belief, self._tools)

    def surveyed(self, survey: Survey) -> Job:
        draws = bool(survey.lacking("samples"))
        model = self.model or (
            own_model(self.policy, self.device) if draws else model_behind(survey, self.device)
        )
        if self.sets_sampling and not draws:
            note_once("every row has saved samples, so the model draws none")
        job = replace(self, model=model, draws=draws)
        selection.select(quantifiers_of(self.policy), survey, job._tools)
        return job

    def settings(self) -> Row:
        settings = self._scoring_settings(quantifiers_of(self.policy))
        settings["meaning"] = self._tools.meaning.signature
        return settings | (model_settings(self._drawing.model) if self._drawing else {})

    def rows(self, beliefs: Sequence[Belief]) -> list[Row]:
        answers = run_policy(self.policy, beliefs, self._tools)
        for answer in answers:
            note_once(CONFIDENCE_MEANS[answer.confidence_kind])
            if answer.notes and answer.notes[-1].startswith(UNCERTIFIED):
                note_once(answer.notes[-1])
        return [with_extra(a.belief, a.to_dict()) for a in answers]

    def failed_row(self, belief: Belief, cause: str) -> Row:
        return with_extra(belief, question_fields(belief) | {"error": cause})

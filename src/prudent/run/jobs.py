"""What each batch command does to a batch of rows. Jobs hold settings only, so they can travel."""

import threading
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, ClassVar, TypeAlias

from prudent.answers import SELF_AGREEMENT_MEANS
from prudent.api import decide
from prudent.belief import Belief, require_samples
from prudent.errors import InputError
from prudent.formats.beliefs import ROW_FIELDS, belief_to_row
from prudent.meaning.named import load_meaning
from prudent.models.base import LanguageModel, draw_beliefs, usage_of
from prudent.models.loading import ModelOptions
from prudent.notes import note_once
from prudent.policy import Policy, run_policy, score_responses
from prudent.quantifiers.named import QUANTIFIERS
from prudent.sampling import Sampling
from prudent.utilities.named import utility

Row: TypeAlias = dict[str, Any]

_SAMPLES_A_BATCH = 512  # enough to keep a processor busy; a kill loses at most this much

_models: dict[ModelOptions, LanguageModel] = {}
_loading = threading.Lock()


def model_for(options: ModelOptions) -> LanguageModel:
    """Loaded once in each process."""
    with _loading:
        if options not in _models:
            _models[options] = options.load()
        return _models[options]


def usage_so_far() -> Counter[str]:
    """Of the endpoints that this process has called."""
    return sum(map(usage_of, list(_models.values())), Counter())


class Job(ABC):
    """A command, with its settings."""

    command: ClassVar[str]
    tops_up: ClassVar[bool] = False  # whether it builds on its own earlier row

    @property
    def level(self) -> int:
        """A stored row is redone when a later run asks for a higher level."""
        return 1

    @property
    def batch_size(self) -> int:
        return 64

    @property
    def concurrency(self) -> int:
        """A job that calls an endpoint takes its rows singly, on this many threads; else 0."""
        return 0

    @property
    @abstractmethod
    def wants_gpu(self) -> bool:
        """Whether it runs a model that would use one."""

    @property
    @abstractmethod
    def columns(self) -> tuple[str, ...]:
        """Of its rows, for a table."""

    @abstractmethod
    def settings(self) -> Row:
        """All that its rows depend on, besides the input. This checks that its models exist."""

    @abstractmethod
    def admit(self, belief: Belief) -> Belief:
        """The belief as the job will use it. Bad input is refused here, before any work."""

    @abstractmethod
    def rows(self, beliefs: Sequence[Belief]) -> list[Row]: ...

    def for_saved_samples(self) -> "Job":
        """The job for an input whose every row has samples."""
        return self

    def failed_row(self, belief: Belief, cause: str) -> Row:
        return _with_extra(belief, {"error": cause})

    def lines(self, row: Row) -> list[str]:
        """The row as plain text."""
        return [row.get("text", "")]


@dataclass(frozen=True)
class SampleJob(Job):
    model: ModelOptions
    sampling: Sampling

    command = "sample"
    tops_up = True
    columns = (*ROW_FIELDS, "samples", "origin", "extra", "format_version", "error")

    @property
    def level(self) -> int:
        return self.sampling.n

    @property
    def batch_size(self) -> int:
        return max(1, min(64, _SAMPLES_A_BATCH // self.sampling.n))

    @property
    def concurrency(self) -> int:
        return self.model.concurrency if self.model.base_url else 0

    @property
    def wants_gpu(self) -> bool:
        return self.model.base_url is None and self.model.device != "cpu"

    def settings(self) -> Row:
        drawing = asdict(self.sampling)
        if not self.sampling.beam:  # a wider beam is another search, not more of the same
            del drawing["n"]
        return _model_settings(self.model) | drawing

    def admit(self, belief: Belief) -> Belief:
        if belief.prompt is None:
            raise InputError("there is no prompt to sample from")
        if belief.samples and belief.origin is None:
            note_once("the input has samples that Prudent did not draw; the output has new ones")
            return replace(belief, samples=())
        return belief

    def rows(self, beliefs: Sequence[Belief]) -> list[Row]:
        drawn = draw_beliefs(model_for(self.model), beliefs, self.sampling)
        if any(sample.finish == "length" for belief in drawn for sample in belief.samples):
            note_once(f"some samples were cut off at --max-tokens {self.sampling.max_tokens}")
        return [belief_to_row(belief) for belief in drawn]

    def failed_row(self, belief: Belief, cause: str) -> Row:
        return belief_to_row(belief) | {"error": cause}

    def lines(self, row: Row) -> list[str]:
        if "error" in row:
            return [""] * self.sampling.n
        return [sample if isinstance(sample, str) else sample["text"] for sample in row["samples"]]


@dataclass(frozen=True)
class _PolicyJob(Job):
    """A job over saved samples; it takes the first `n` of each row's, or all."""

    policy: Policy
    n: int | None
    device: str | None

    @property
    def wants_gpu(self) -> bool:
        return self.policy.meaning == "nli" and self.device != "cpu"

    def admit(self, belief: Belief) -> Belief:
        require_samples(belief)
        return belief if self.n is None else belief.first(self.n)

    def _meaning_signature(self) -> str:
        return load_meaning(self.policy.meaning, self.policy.nli_model, self.device).signature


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
            settings["meaning"] = self._meaning_signature()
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
            _with_extra(belief, {name: getattr(decision, name) for name in names})
            for belief, decision in zip(beliefs, decisions, strict=True)
        ]


@dataclass(frozen=True)
class QuantifyJob(_PolicyJob):
    quantifiers: tuple[str, ...]

    command = "quantify"

    def __post_init__(self) -> None:
        for name in self.quantifiers:
            QUANTIFIERS[name]

    @property
    def columns(self) -> tuple[str, ...]:
        scores = [f"scores.{name}" for name in self.quantifiers]
        return ("id", "response", *scores, "notes", "extra", "error")

    def settings(self) -> Row:
        return {"n": self.n, "quantifiers": self.quantifiers, "meaning": self._meaning_signature()}

    def rows(self, beliefs: Sequence[Belief]) -> list[Row]:
        results = score_responses(self.policy, beliefs, self.quantifiers, self.device)
        rows = []
        for belief, (response, scores) in zip(beliefs, results, strict=True):
            values = {name: score.value for name, score in scores.items()}
            notes = [score.note for score in scores.values() if score.note]
            for note in notes:
                note_once(note)
            rows.append(
                _with_extra(belief, {"response": response, "scores": values, "notes": notes})
            )
        return rows

    def lines(self, row: Row) -> list[str]:
        values = row.get("scores", {}).values()
        return ["\t".join("" if value is None else str(value) for value in values)]


@dataclass(frozen=True)
class AnswerJob(_PolicyJob):
    model: ModelOptions | None  # None when every row has its samples

    command = "answer"
    columns = (
        *("id", "answer", "text", "confidence", "confidence_kind", "certified", "abstained"),
        *("reason", "alternatives", "refusal_share", "notes", "extra", "error"),
    )

    @property
    def _drawing(self) -> SampleJob | None:
        return SampleJob(self.model, self.policy.sampling) if self.model else None

    @property
    def batch_size(self) -> int:
        return self._drawing.batch_size if self._drawing else super().batch_size

    @property
    def concurrency(self) -> int:
        return self._drawing.concurrency if self._drawing else 0

    @property
    def wants_gpu(self) -> bool:
        return super().wants_gpu or bool(self._drawing and self._drawing.wants_gpu)

    def for_saved_samples(self) -> Job:
        asked = (self.model, self.policy.sampling.replace(n=Policy.sampling.n))
        if asked != (ModelOptions(device=self.device), Policy.sampling):
            note_once("every row has saved samples, so the model and sampling settings are unused")
        return replace(self, model=None)

    def settings(self) -> Row:
        settings = self.policy.to_dict()
        settings |= settings.pop("sampling") | {"first_n": self.n}
        settings["meaning"] = self._meaning_signature()
        return settings | (_model_settings(self.model) if self.model else {})

    def admit(self, belief: Belief) -> Belief:
        return belief if belief.prompt is not None and not belief.samples else super().admit(belief)

    def rows(self, beliefs: Sequence[Belief]) -> list[Row]:
        drawing = not all(belief.samples for belief in beliefs)
        model = model_for(self.model) if self.model and drawing else None
        answers = run_policy(self.policy, beliefs, model, self.device)
        note_once(SELF_AGREEMENT_MEANS)
        return [_with_extra(answer.belief, answer.to_dict()) for answer in answers]


def _with_extra(belief: Belief, values: Row) -> Row:
    return {"id": belief.id, **values, **({"extra": belief.extra} if belief.extra else {})}


def _model_settings(options: ModelOptions) -> Row:
    settings = {
        "model": options.name,
        "dtype": options.dtype,
        "revision": options.resolve_revision(),
    }
    if options.base_url is not None:
        settings["base_url"] = model_for(options).origin(Sampling()).endpoint
    return settings

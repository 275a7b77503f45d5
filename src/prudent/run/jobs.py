"""What a batch command must say of itself, and the one that draws samples.

Jobs hold settings only, so they can travel to workers.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, ClassVar, TypeAlias

from prudent.core.belief import Belief
from prudent.core.errors import InputError
from prudent.core.notes import warn_once
from prudent.core.settings.sampling import Sampling
from prudent.core.survey import Fact, Survey
from prudent.formats.beliefs import ROW_FIELDS, belief_to_row
from prudent.models.base import draw_beliefs
from prudent.models.loading import ModelSpec, model_for

Row: TypeAlias = dict[str, Any]

SUMMARY = "\0aside"
"""Under this key a row may hold figures that are not written, but kept for a summary."""

_SAMPLES_A_BATCH = 512  # enough to keep a processor busy; a kill loses at most this much


class Job(ABC):
    """A command, with its settings."""

    command: ClassVar[str]
    tops_up: ClassVar[bool] = False  # whether it builds on its own earlier row

    @property
    def sample_count(self) -> int:
        """A stored row is redone when a later run asks for more."""
        return 1

    @property
    def batch_size(self) -> int:
        return 64

    @property
    def has_asides(self) -> bool:
        return False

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

    def facts(self, belief: Belief) -> Iterable[Fact]:
        """What `surveyed` should know of an admitted belief."""
        return ()

    def surveyed(self, survey: Survey) -> "Job":
        """The job, fitted to the whole input. An input that it cannot do is refused here."""
        return self

    def failed_row(self, belief: Belief, cause: str) -> Row:
        return with_extra(belief, {"error": cause})

    def lines(self, row: Row) -> list[str]:
        """The row as plain text."""
        return [row.get("text", "")]


@dataclass(frozen=True)
class SampleJob(Job):
    model: ModelSpec
    sampling: Sampling

    command = "sample"
    tops_up = True
    columns = (*ROW_FIELDS, "samples", "origin", "extra", "format_version", "error")

    @property
    def sample_count(self) -> int:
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
        return model_settings(self.model) | drawing

    def admit(self, belief: Belief) -> Belief:
        if belief.prompt is None:
            raise InputError("there is no prompt to sample from")
        if belief.samples and belief.origin is None:
            warn_once("the input has samples that Prudent did not draw; the output has new ones")
            return replace(belief, samples=())
        return belief

    def rows(self, beliefs: Sequence[Belief]) -> list[Row]:
        drawn = draw_beliefs(model_for(self.model), beliefs, self.sampling)
        if any(sample.finish == "length" for belief in drawn for sample in belief.samples):
            warn_once(f"some samples were cut off at --max-tokens {self.sampling.max_tokens}")
        return [belief_to_row(belief) for belief in drawn]

    def failed_row(self, belief: Belief, cause: str) -> Row:
        return belief_to_row(belief) | {"error": cause}

    def lines(self, row: Row) -> list[str]:
        if "error" in row:
            return [""] * self.sampling.n
        return [sample if isinstance(sample, str) else sample["text"] for sample in row["samples"]]


def with_extra(belief: Belief, values: Row) -> Row:
    return {"id": belief.id, **values, **({"extra": belief.extra} if belief.extra else {})}


def model_settings(options: ModelSpec) -> Row:
    settings = {
        "model": options.name,
        "dtype": options.dtype,
        "revision": options.resolve_revision(),
    }
    if options.base_url is not None:
        settings["base_url"] = model_for(options).origin(Sampling()).endpoint
    return settings

"""What the runner needs of a batch command, and the command `sample`.

A job holds only settings, so it can be sent to workers.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, TypeAlias

from prudent.beliefs.belief import Belief, require_samples
from prudent.core.errors import InputError
from prudent.core.notes import warn_once
from prudent.core.survey import Fact, Survey
from prudent.formats.beliefs import ROW_FIELDS, belief_to_row
from prudent.models.loading import ModelSource, requests_at_once
from prudent.policy.lengths import note_cuts
from prudent.policy.pipeline import Pipeline

Row: TypeAlias = dict[str, Any]

SUMMARY = "\0summary"
"""Under this key a row may hold figures that are not written, but kept for a summary."""

_SAMPLES_A_BATCH = 512  # enough to keep a processor busy; a kill loses at most this much


@dataclass(frozen=True)
class Job(ABC):
    """A command, with the pipeline that it runs."""

    pipeline: Pipeline

    command: ClassVar[str]
    tops_up: ClassVar[bool] = False  # whether it builds on its own earlier row

    @property
    def drawing(self) -> ModelSource | None:
        """The model that the job draws samples from, or None."""
        return None

    @property
    def sample_count(self) -> int:
        """The samples in a finished row. A stored row that has fewer is done again."""
        return 1

    @property
    def batch_size(self) -> int:
        n = self.pipeline.policy.sampling.n
        return max(1, min(64, _SAMPLES_A_BATCH // n)) if self.drawing else 64

    @property
    def has_summaries(self) -> bool:
        return False

    def kept_summary(self, number: int, summary: Any) -> Any:
        """Return the part of a row's summary that is stored, given the row's number."""
        return summary

    @property
    def concurrency(self) -> int:
        """The number of rows sent to an endpoint at once, or 0 if the job calls none."""
        return requests_at_once(self.drawing)

    @property
    def loads_model(self) -> bool:
        """Whether the job loads a model besides the one that it draws from."""
        return self.pipeline.tools().uses_nli

    @property
    def wants_gpu(self) -> bool:
        draws_here = self.drawing is not None and not self.concurrency
        return self.pipeline.device != "cpu" and (self.loads_model or draws_here)

    @property
    @abstractmethod
    def columns(self) -> tuple[str, ...]:
        """The columns of the job's rows in a table."""

    @abstractmethod
    def settings(self) -> Row:
        """Return all that the rows depend on besides the input, and check that models exist."""

    @abstractmethod
    def rows(self, beliefs: Sequence[Belief]) -> list[Row]: ...

    def admit(self, belief: Belief) -> Belief:
        """Return the belief as the job will use it. Bad input is refused here, before any work."""
        require_samples(belief)
        return self.pipeline.admit(belief)

    def facts(self, belief: Belief) -> Iterable[Fact]:
        """Return what `surveyed` needs to know about an admitted belief."""
        return self.pipeline.facts(belief)

    def surveyed(self, survey: Survey) -> "Job":
        """Return the job fitted to the whole input, or refuse an input that it cannot do."""
        return replace(self, pipeline=self.pipeline.fitted_to(survey))

    def failed_row(self, belief: Belief, cause: str) -> Row:
        return with_extra(belief, {"error": cause})

    def lines(self, row: Row) -> list[str]:
        """Return the row as lines of plain text."""
        return [row.get("text", "")]


class SampleJob(Job):
    command = "sample"
    tops_up = True
    loads_model = False
    columns = (*ROW_FIELDS, "samples", "origin", "extra", "format_version", "error")

    @property
    def drawing(self) -> ModelSource | None:
        return self.pipeline.model

    @property
    def sample_count(self) -> int:
        return self.pipeline.policy.sampling.n

    def settings(self) -> Row:
        sampling = self.pipeline.policy.sampling.to_dict()
        if not sampling["beam"]:  # a wider beam is another search, not more of the same
            del sampling["n"]
        return sampling

    def admit(self, belief: Belief) -> Belief:
        if belief.prompt is None:
            raise InputError("there is no prompt to sample from")
        if belief.samples and belief.origin is None:
            warn_once("the input has samples that Prudent did not draw; the output has new ones")
            return replace(belief, samples=())
        return belief

    def rows(self, beliefs: Sequence[Belief]) -> list[Row]:
        note_cuts(drawn := self.pipeline.sample(beliefs), self.pipeline.policy.sampling)
        return [belief_to_row(belief) for belief in drawn]

    def failed_row(self, belief: Belief, cause: str) -> Row:
        return belief_to_row(belief) | {"error": cause}

    def lines(self, row: Row) -> list[str]:
        if "error" in row:
            return [""] * self.sample_count
        if "candidates" in row:
            warn_once(
                "plain lines hold the samples, and not the candidates; write JSONL to keep both"
            )
        return [sample if isinstance(sample, str) else sample["text"] for sample in row["samples"]]


def with_extra(belief: Belief, values: Row) -> Row:
    return {"id": belief.id, **values, **({"extra": belief.extra} if belief.extra else {})}

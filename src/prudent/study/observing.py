"""From a belief to the little that a study keeps of it: a response, its scores and its label."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, NamedTuple, Self

from prudent.core.belief import Belief, require_samples
from prudent.core.errors import InputError
from prudent.core.notes import warn_once
from prudent.core.stats.split import digest, is_for_fitting
from prudent.core.survey import Fact, Survey
from prudent.core.text import normalise
from prudent.formats.fields import stored
from prudent.policy.choosing import is_cut_off
from prudent.policy.pipeline import Pipeline
from prudent.study.labels import Label, LabelSource

MOST_ROWS = 500_000

_SAMPLES_KEPT = 6
_CHARACTERS_KEPT = 300
_BATCH = 64


class Observation(NamedTuple):
    """Made of JSON types, so that workers can send it."""

    id: str | int | None
    question: str  # a digest, as is the group
    group: str
    prompt: str
    context: str | None
    references: list[str]
    response: str
    abstain_reason: str | None  # why a policy would abstain, whatever the confidence
    scores: dict[str, float | None]
    correct: bool | None
    label_mismatch: str | None  # why the row's label is not this response's
    samples: list[tuple[str, int]]  # the commonest, with their counts
    samples_used: int


@dataclass(frozen=True, kw_only=True)
class Observer:
    """Holds settings only, so it can travel.

    Attributes:
        labelling: None if labels are not wanted, or will come from a sheet.
        serves: Observe what the policy would say, even where a row has a `response` of its own.
        fitting_only: Pass over the rows that `calibrate` certifies on.
        keeps_text: Keep each prompt and context whole, for a person to mark.
    """

    pipeline: Pipeline
    quantifiers: tuple[str, ...] = ()
    labelling: LabelSource | None = None
    group: str | None = None
    serves: bool = True
    fitting_only: bool = False
    keeps_text: bool = False

    def admit(self, belief: Belief) -> Belief:
        if isinstance(belief, Belief) and not belief.samples and "key" in belief.extra:
            raise InputError("this is a sheet of marks; give its beliefs, and the sheet as `marks`")
        require_samples(belief)
        return self.pipeline.admit(belief)

    def facts(self, belief: Belief) -> Iterator[Fact]:
        self.group_of(belief)
        yield from self.pipeline.facts(belief)
        yield from self.labelling.facts(belief) if self.labelling else ()

    def surveyed(self, survey: Survey) -> Self:
        """With what was left open settled for this input. What it cannot support is refused."""
        if not 0 < survey.rows <= MOST_ROWS:
            raise InputError(f"there are {survey.rows:,} rows to use; give 1 to {MOST_ROWS:,}")
        fitted = self.pipeline.fitted_to(survey)
        return replace(
            self,
            pipeline=fitted,
            quantifiers=fitted.supported(self.quantifiers, survey),
            labelling=self.labelling and self.labelling.surveyed(survey),
        )

    def observe(self, beliefs: Sequence[Belief]) -> list[Observation | None]:
        """None for a row that is passed over."""
        wanted = [not self.fitting_only or is_for_fitting(self.group_of(b)) for b in beliefs]
        given = [*compress(beliefs, wanted)]
        asked = [replace(belief, response=None) for belief in given] if self.serves else given
        scored = self.pipeline.quantify(asked, self.quantifiers)
        used = [
            replace(row.belief, response=b.response) for row, b in zip(scored, given, strict=True)
        ]
        observations = []
        for row, label in zip(scored, self.labels(used, [r.response for r in scored]), strict=True):
            belief, response, described = row._reading.shown, row.response, row.to_dict()
            for note in described["notes"]:
                warn_once(note)
            cut_off = "the response was cut off" if is_cut_off(belief, response) else None
            reason = row._why_silent or cut_off
            observations.append(
                self.record(row.belief, response, reason, described["scores"], label)
            )
        found = iter(observations)
        return [next(found) if is_wanted else None for is_wanted in wanted]

    def labels(self, beliefs: Sequence[Belief], responses: Sequence[str]) -> list[Label]:
        if self.labelling is None:
            return [Label(None)] * len(beliefs)
        return self.labelling.labels(beliefs, responses, self.pipeline.tools(), strict=self.serves)

    def record(
        self,
        belief: Belief,
        response: str,
        abstain_reason: str | None,
        scores: dict[str, float | None],
        label: Label,
    ) -> Observation:
        texts = Counter(sample.text.strip() for sample in belief.samples)
        references = list(belief.references or ())[:_SAMPLES_KEPT]
        return Observation(
            belief.id,
            question_of(belief),
            self.group_of(belief),
            _conversation(belief) if self.keeps_text else shortened(belief.question),
            belief.context if self.keeps_text else None,
            [*map(shortened, references)],
            response,
            abstain_reason,
            scores,
            *label,
            [(shortened(text), count) for text, count in texts.most_common(_SAMPLES_KEPT)],
            len(belief.samples),
        )

    def group_of(self, belief: Belief) -> str:
        if self.group is None:
            return question_of(belief)
        if (value := stored(belief, self.group)) is None:
            raise InputError(f"the group {self.group} is empty; give the row one")
        return digest(str(value).strip())


class Observed(NamedTuple):
    """All that a study works from."""

    observer: Observer
    survey: Survey
    observations: list[Observation]


def observe_all(observer: Observer, beliefs: Iterable[Belief], mapper: Any = map) -> Observed:
    """What the runner does with a file, for beliefs in memory."""
    survey = Survey()
    admitted = []
    for number, belief in enumerate(beliefs, 1):
        try:
            admitted.append(observer.admit(belief))
            survey.add(f"belief {number}", observer.facts(admitted[-1]))
        except InputError as error:
            raise InputError(f"belief {number}: {error}") from error
    observer = observer.surveyed(survey)
    batches = (admitted[start : start + _BATCH] for start in range(0, len(admitted), _BATCH))
    observations = [row for some in mapper(observer.observe, batches) for row in some if row]
    return Observed(observer, survey, observations)


def question_of(belief: Belief) -> str:
    """A digest that is equal for the same question, however it is cased or punctuated."""
    if asked := normalise(_conversation(belief)):
        return digest(asked, " ".join((belief.context or "").split()))
    return digest(str(belief.id)) if belief.id is not None else digest(*belief.texts, "", "")


def shortened(text: str) -> str:
    return text if len(text) <= _CHARACTERS_KEPT else f"{text[:_CHARACTERS_KEPT]}…"


def _conversation(belief: Belief) -> str:
    if isinstance(belief.prompt, tuple) and len(belief.prompt) > 1:
        return "\n".join(f"{role}: {content}" for role, content in belief.prompt)
    return belief.question

"""From a belief to the little that a study keeps of it: a response, its scores and its label."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple, Self

from prudent.core.belief import Belief, require_samples
from prudent.core.errors import InputError
from prudent.core.notes import warn_once
from prudent.core.stats.split import digest, is_for_fitting
from prudent.core.survey import Fact, Survey
from prudent.core.text import normalise
from prudent.formats.fields import stored
from prudent.models.loading import ModelSource, ModelSpec
from prudent.policy.acting import score_responses
from prudent.policy.certificate import source_of
from prudent.policy.choosing import gather_samples, is_cut_off, why_silent
from prudent.policy.policy import Policy, toolkit_for
from prudent.policy.stopping import DEFAULT_VOTE_THRESHOLD
from prudent.quantifiers import selection
from prudent.quantifiers.toolkit import Toolkit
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
        n: Take the first n samples of each row; by default all.
        labelling: None if labels are not wanted, or will come from a sheet.
        serves: Observe what the policy would say, even where a row has a `response` of its own.
        fitting_only: Pass over the rows that `calibrate` certifies on.
        keeps_text: Keep each prompt and context whole, for a person to mark.
    """

    policy: Policy
    model: ModelSource | None = None
    device: str | None = None
    n: int | None = None
    quantifiers: tuple[str, ...] = ()
    labelling: LabelSource | None = None
    group: str | None = None
    serves: bool = True
    fitting_only: bool = False
    keeps_text: bool = False

    @property
    def tools(self) -> Toolkit:
        return toolkit_for(self.policy, self.model, self.device)

    def admit(self, belief: Belief) -> Belief:
        if isinstance(belief, Belief) and not belief.samples and "key" in belief.extra:
            raise InputError("this is a sheet of marks; give its beliefs, and the sheet as --marks")
        require_samples(belief)
        return belief if self.n is None else belief.first(self.n)

    def facts(self, belief: Belief) -> Iterator[Fact]:
        self.group_of(belief)
        yield from source_facts(belief)
        yield from selection.facts_of(belief, self.tools)
        yield from self.labelling.facts(belief) if self.labelling else ()

    def surveyed(self, survey: Survey) -> Self:
        """With what was left open settled for this input. What it cannot support is refused."""
        if not 0 < survey.rows <= MOST_ROWS:
            raise InputError(f"there are {survey.rows:,} rows to use; give 1 to {MOST_ROWS:,}")
        settled = replace(self, model=self.model or model_behind(survey, self.device))
        if self.policy.early_stop and self.policy.vote_threshold is None:
            policy = self.policy.replace(vote_threshold=DEFAULT_VOTE_THRESHOLD)
            settled = replace(settled, policy=policy)
        return replace(
            settled,
            quantifiers=selection.select(self.quantifiers, survey, settled.tools),
            labelling=self.labelling and self.labelling.surveyed(survey),
        )

    def observe(self, beliefs: Sequence[Belief]) -> list[Observation | None]:
        """None for a row that is passed over."""
        tools = self.tools
        wanted = [not self.fitting_only or is_for_fitting(self.group_of(b)) for b in beliefs]
        given = [belief for belief, is_wanted in zip(beliefs, wanted, strict=True) if is_wanted]
        given = gather_samples(self.policy, given, tools)
        unanswered = [replace(belief, response=None) for belief in given] if self.serves else given
        scored = score_responses(self.policy, unanswered, self.quantifiers, tools)
        labels = self.labels(given, [response for _, response, _ in scored])
        observations = []
        for belief, (_, response, scores), label in zip(given, scored, labels, strict=True):
            for score in scores.values():
                if score.note:
                    warn_once(score.note)
            cut_off = "the response was cut off" if is_cut_off(belief, response) else None
            abstain_reason = why_silent(belief, response) or cut_off
            values = {name: score.value for name, score in scores.items()}
            observations.append(self.record(belief, response, abstain_reason, values, label))
        found = iter(observations)
        return [next(found) if is_wanted else None for is_wanted in wanted]

    def labels(self, beliefs: Sequence[Belief], responses: Sequence[str]) -> list[Label]:
        if self.labelling is None:
            return [Label(None)] * len(beliefs)
        return self.labelling.labels(beliefs, responses, self.tools, strict=self.serves)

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


def observe_all(observer: Observer, beliefs: Iterable[Belief]) -> Observed:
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
    observations: list[Observation] = []
    rest = iter(admitted)
    while batch := list(islice(rest, _BATCH)):
        observations += filter(None, observer.observe(batch))
    return Observed(observer, survey, observations)


def question_of(belief: Belief) -> str:
    """A digest that is equal for the same question, however it is cased or punctuated."""
    if asked := normalise(_conversation(belief)):
        return digest(asked, " ".join((belief.context or "").split()))
    return digest(str(belief.id)) if belief.id is not None else digest(*belief.texts, "", "")


def source_facts(belief: Belief) -> Iterator[Fact]:
    if belief.samples:
        yield "source", json.dumps(source_of(belief))
        yield "samples", str(len(belief.samples))
    if belief.origin:
        yield "seed", str(belief.origin.sampling.seed)


def model_behind(survey: Survey, device: str | None) -> ModelSpec | None:
    """The local model that drew every row, if one did. An endpoint is never called unasked."""
    sources = [json.loads(source) for source in survey.values("source")]
    names = {source["model"] if source.get("dtype") else None for source in sources}
    name = names.pop() if len(names) == 1 else None
    return None if name is None else ModelSpec(name=name, device=device)


def shortened(text: str) -> str:
    return text if len(text) <= _CHARACTERS_KEPT else f"{text[:_CHARACTERS_KEPT]}…"


def _conversation(belief: Belief) -> str:
    if isinstance(belief.prompt, tuple) and len(belief.prompt) > 1:
        return "\n".join(f"{role}: {content}" for role, content in belief.prompt)
    return belief.question

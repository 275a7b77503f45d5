"""Turning each belief into the small record that a study keeps, and finding paraphrases."""

import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any, NamedTuple, Self

import numpy as np

from prudent.beliefs.belief import Belief, conversation_of, question_of, require_samples
from prudent.core.errors import InputError
from prudent.core.notes import warn_once
from prudent.core.stats import DIGEST_LENGTH, digest, is_for_fitting
from prudent.core.survey import Fact, Survey
from prudent.formats.fields import stored
from prudent.guarantees.calibration import HELPED
from prudent.parsing.field_rules import why_field_fails
from prudent.parsing.protocol import ParsedBelief
from prudent.policy.certificate import group_in, traits_of
from prudent.policy.choose import is_cut_off
from prudent.policy.grounding import CONTRADICTS, check_context, is_contradicted
from prudent.policy.pipeline import Pipeline
from prudent.policy.score import Scored
from prudent.study.labels import Label, LabelSource, judged_part
from prudent.text.normalise import normalise, shortened, words_of

SHEET_KEY = re.compile(f"k([0-9a-f]{{{DIGEST_LENGTH}}})-[0-9a-f]{{8}}")

# The least cosine for a paraphrase. A common gold answer, such as "yes", proves little.
_WITH_RARE_GOLD, _WITH_COMMON_GOLD = 0.4, 0.7
_RARE_GOLD = 30
_RARE_WORD = 0.05  # of the questions
_LONGEST = 4000  # characters, from a question's end
_LOOKED_UP, _COMPARED = 4, 8  # a question's rarest words, and the latest holders of each

MOST_ROWS = 500_000
CONFIDENCE = "confidence"

_SAMPLES_KEPT = 6
_BATCH = 64
_ROWS_A_GROUP = 10
_MOST_FIELDS, _LONGEST_VALUE = 12, 60


class Observation(NamedTuple):
    """What a study keeps of one row. It is made of JSON types, so that workers can send it."""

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
    judged: bool | None = None  # where a judge helps people, its verdict; `correct` is theirs
    is_marked: bool = True  # False outside the random share that people labelled
    blind: str | None = None  # why the judge's pass may mean nothing
    by: str = ""  # the row's value in the field that the observer's `by` names
    fields: Mapping[str, str] = {}  # the row's own short fields, such as a topic
    traits: Mapping[str, list[str]] = {}  # what a certificate is bound to
    claims: Sequence[Sequence[Any]] = ()  # in a study on claims, each an `ObservedClaim`


@dataclass(frozen=True, kw_only=True)
class Observer:
    """Turns beliefs into observations. It holds only settings, so it can be sent to workers.

    Attributes:
        labelling: Where labels come from. None if they are not wanted, or will come from a sheet.
        serves: Observe what the policy would say, even where a row has a `response` of its own.
        fitting_only: Pass over the rows that `calibrate` certifies on.
        keeps_text: Keep each prompt and context whole, for a person to mark.
        is_second: Whether it observes a cascade's second stage, whose scores may be undefined.
        changing: Patterns for the parts of a system prompt that a certificate disregards.
        families: For each question that has paraphrases, the one that stands for them all.
    """

    pipeline: Pipeline
    quantifiers: tuple[str, ...] = ()
    labelling: LabelSource | None = None
    group: str | None = None
    serves: bool = True
    fitting_only: bool = False
    keeps_text: bool = False
    is_second: bool = False
    by: str | None = None
    changing: tuple[str, ...] = ()
    families: Mapping[str, str] = field(default_factory=dict)

    def admit(self, belief: Belief) -> Belief:
        if isinstance(belief, Belief):
            refuse_sheet(belief)
            belief = self.pipeline.admit(belief, self.quantifiers)
        require_samples(belief)
        return belief

    def facts(self, belief: Belief) -> Iterator[Fact]:
        yield from self.grouping_facts(belief)
        yield from self.pipeline.facts(belief)
        yield from self.labelling.facts(belief) if self.labelling else ()

    def grouping_facts(self, belief: Belief) -> Iterator[Fact]:
        if self.by is not None:
            if (value := group_in(belief, self.by)) is None:
                stored(belief, self.by)  # which refuses a field that is not there
                raise InputError(f"`by` needs a name or a number in '{self.by}'; give the row one")
            yield "by", value
        if self.group is not None:
            self.group_of(belief)
        elif not self.is_second:
            yield "wording", wording_of(belief)

    def with_families(self, survey: Survey) -> Self:
        return replace(self, families=families_among(survey.values("wording")))

    def require_usable(self, survey: Survey) -> None:
        if not 0 < survey.rows <= MOST_ROWS:
            raise InputError(f"there are {survey.rows:,} rows to use; give 1 to {MOST_ROWS:,}")
        if (values := len(survey.values("by"))) > max(1, survey.rows / _ROWS_A_GROUP):
            raise InputError(
                f"'{self.by}' is almost unique, with {values:,} values in {survey.rows:,} rows; "
                "`by` needs a field with few, such as a topic, as each is certified on its own"
            )

    def surveyed(self, survey: Survey) -> Self:
        """Settle the open settings for this input, and refuse those that it cannot support."""
        self.require_usable(survey)
        fitted = self.pipeline.fitted_to(survey)
        return replace(
            self.with_families(survey),
            pipeline=fitted,
            quantifiers=fitted.supported(self.quantifiers, survey),
            labelling=self.labelling and self.labelling.surveyed(survey),
        )

    def observe(self, beliefs: Sequence[Belief]) -> list[Observation | None]:
        """Return an observation of each belief, or None for one that `fitting_only` skips."""
        wanted = [not self.fitting_only or is_for_fitting(self.group_of(b)) for b in beliefs]
        given = [*compress(beliefs, wanted)]
        asked = [replace(belief, response=None) for belief in given] if self.serves else given
        scored = self.pipeline.quantify(asked, self.quantifiers)
        used = [
            replace(row.belief, response=b.response) for row, b in zip(scored, given, strict=True)
        ]
        observations = []
        labels = self.labels(used, [r.response for r in scored], [r._reading for r in scored])
        for row, label in zip(scored, labels, strict=True):
            belief, response, described = row._reading.shown, row.response, row.to_dict()
            for note in () if self.is_second else described["notes"]:
                warn_once(note)
            cut_off = "the response was cut off" if is_cut_off(belief, response) else None
            reason = row._abstain_reason or cut_off or self._why_ungrounded(row)
            recorded = self.record(row.belief, response, reason, described["scores"], label)
            observations.append(recorded._replace(traits=traits_of(row._reading)))
        found = iter(observations)
        return [next(found) if is_wanted else None for is_wanted in wanted]

    def _why_ungrounded(self, row: Scored) -> str | None:
        """Return why the policy abstains, if the context or a field's threshold makes it."""
        if not self.serves:
            return None
        policy = self.pipeline.policy
        found = check_context(policy, row._reading, row.response, row.fields, row._tools)
        if is_contradicted(found.grounding):
            return CONTRADICTS
        return why_field_fails(policy.field_thresholds, found.fields)

    def labels(
        self,
        beliefs: Sequence[Belief],
        responses: Sequence[str],
        readings: Sequence[ParsedBelief] = (),
    ) -> list[Label]:
        if self.labelling is None:
            return [Label(None)] * len(beliefs)
        tools = self.pipeline.tools()
        readings = readings or [*map(tools.read, beliefs)]
        answers = [judged_part(own, text) for own, text in zip(readings, responses, strict=True)]
        return self.labelling.labels(beliefs, responses, answers, tools, strict=self.serves)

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
            conversation_of(belief) if self.keeps_text else shortened(belief.question),
            belief.context if self.keeps_text else None,
            [*map(shortened, references)],
            response,
            abstain_reason,
            scores,
            label.correct,
            label.label_mismatch,
            [(shortened(text), count) for text, count in texts.most_common(_SAMPLES_KEPT)],
            len(belief.samples),
            label.judged,
            label.is_marked,
            label.blind,
            (self.by and group_in(belief, self.by)) or "",
            self._fields_of(belief),
        )

    def _fields_of(self, belief: Belief) -> dict[str, str]:
        labels = self.labelling and self.labelling.field
        values = {n: group_in(belief, n) for n in [*belief.extra][:_MOST_FIELDS] if n != labels}
        return {name: v for name, v in values.items() if v and len(v) <= _LONGEST_VALUE}

    def group_of(self, belief: Belief) -> str:
        if self.group is None:
            return self.families.get(question := question_of(belief), question)
        if (value := stored(belief, self.group)) is None:
            raise InputError(f"the group {self.group} is empty; give the row one")
        return digest(str(value).strip())


class Observed(NamedTuple):
    """The observations of one input, with the observer and the survey that produced them."""

    observer: Observer
    survey: Survey
    observations: list[Observation]
    has_marks: bool = False
    is_log: bool = False

    @property
    def labels(self) -> str:
        """Where the labels came from, as a calibration records it."""
        sources = ["marks" if self.has_marks else None, self.observer.labelling]
        return HELPED.join(map(str, filter(None, sources)))


def observe_all(observer: Observer, beliefs: Iterable[Belief], mapper: Any = map) -> Observed:
    """Observe beliefs that are in memory. `jobs.observe` does the same for a file."""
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


def wording_of(belief: Belief) -> str:
    """Return all that `families_among` needs to know of a row, as one fact for a survey."""
    gold = min(filter(None, map(normalise, belief.references or ())), default="")
    earlier = belief.prompt[:-1] if isinstance(belief.prompt, tuple) else ()
    setting = digest(belief.context or "", *(t.content for t in earlier if t.role != "system"))
    words = sorted({*words_of(belief.question[-_LONGEST:])})
    return json.dumps([question_of(belief), gold and digest(gold), setting, words])


def families_among(wordings: Sequence[str]) -> dict[str, str]:
    """Map each question that has paraphrases to the least digest in its family.

    Two questions are paraphrases if they have the same gold answer and context, and their words are
    close by an IDF-weighted cosine. The order of the rows does not matter.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    rows = [*{row[0]: row for row in map(json.loads, sorted(wordings))}.values()]
    holders = Counter(word for *_, words in rows for word in words)
    rarity = {word: math.log((len(rows) + 1) / count) ** 2 for word, count in holders.items()}
    sharing = Counter(gold for _, gold, *_ in rows)
    norms = [math.sqrt(sum(map(rarity.__getitem__, words))) for *_, words in rows]
    index: defaultdict[tuple[str, ...], list[int]] = defaultdict(list)
    with_gold = Counter((word, gold) for _, gold, _, words in rows for word in words)

    def is_telling(word: str, gold: str) -> bool:
        """Return whether a word is rare or tied to this answer, as a template's words are not."""
        share, usual = with_gold[word, gold] / holders[word], sharing[gold] / len(rows)
        return holders[word] <= _RARE_WORD * len(rows) or share >= (1 + usual) / 2

    links = []
    for place, (_, gold, setting, words) in enumerate(rows):
        least = _WITH_RARE_GOLD if gold and sharing[gold] <= _RARE_GOLD else _WITH_COMMON_GOLD
        shared = {word for word in words if holders[word] > 1}
        if math.sqrt(sum(map(rarity.__getitem__, shared))) <= least * norms[place]:
            continue
        rarest = sorted(shared, key=lambda word: (holders[word], word))[:_LOOKED_UP]
        postings = [index[gold, setting, word] for word in rarest]
        for other in {other for posting in postings for other in posting[-_COMPARED:]}:
            both = shared.intersection(rows[other][3])
            is_near = sum(map(rarity.__getitem__, both)) >= least * norms[place] * norms[other]
            if is_near and any(is_telling(word, gold) for word in both):
                links.append((place, other))
        for posting in postings:
            posting.append(place)
    if not links:
        return {}
    graph = coo_array((np.ones(len(links)), tuple(np.array(links).T)), shape=(len(rows),) * 2)
    labels = connected_components(graph, directed=False)[1].tolist()
    sizes, heads = Counter(labels), dict(zip(labels[::-1], rows[::-1], strict=True))
    return {row[0]: heads[own][0] for row, own in zip(rows, labels, strict=True) if sizes[own] > 1}


def refuse_sheet(row: Belief) -> None:
    """Refuse a row of a sheet of marks that was given in place of the rows that it marks."""
    if not row.samples and SHEET_KEY.fullmatch(str(row.extra.get("key"))):
        raise InputError("this is a sheet of marks; give its beliefs, and the sheet as `marks`")

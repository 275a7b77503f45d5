"""Where a row's label comes from, and which text it is a label of."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from prudent.compare.judges.correctness import Correctness, gold_answers
from prudent.core.belief import Belief
from prudent.core.errors import InputError
from prudent.core.notes import warn_once
from prudent.core.settings.defaults import DEFAULT_JUDGE
from prudent.core.survey import Fact, Survey
from prudent.core.text import normalise
from prudent.formats.fields import for_each_sample, stored, verdict
from prudent.parsing.reading import Reading, name_of
from prudent.quantifiers.toolkit import Toolkit


class Label(NamedTuple):
    """`correct` is None where the judge gave no verdict, or where `label_mismatch` says why."""

    correct: bool | None
    label_mismatch: str | None = None


@dataclass(frozen=True)
class LabelSource:
    """A judge of responses against `references`, or a field of stored labels.

    With neither, `surveyed` picks one for the whole file.
    """

    judge: str | None = None
    field: str | None = None

    def __post_init__(self) -> None:
        if self.judge is not None and self.field is not None:
            raise InputError("labels come from `judge` or from `label`; give only one")
        if self.judge is not None:
            Correctness.parse(self.judge)

    def __str__(self) -> str:
        judge = self.judge
        return f"field {self.field}" if judge is None else f"judge {Correctness.parse(judge)}"

    def facts(self, belief: Belief) -> Iterator[Fact]:
        """A row that cannot be labelled as was asked is refused here."""
        if self.judge is not None:
            Correctness.parse(self.judge).require_usable(belief)
        if self.field is not None and None in _stored_labels(belief, self.field):
            raise InputError(f"{self.field} is empty; label the row or remove it")
        if belief.correct is None:
            yield "lacks", "correct"
        if not gold_answers(belief):
            yield "lacks", "references"

    def surveyed(self, survey: Survey) -> Self:
        if self.judge is not None or self.field is not None:
            return self
        if not survey.lacking("correct"):
            return replace(self, field="correct")
        if not survey.lacking("references"):
            if survey.lacking("correct") < survey.rows:
                warn_once(
                    "only some rows have the label 'correct', so all are judged by references"
                )
            return replace(self, judge=DEFAULT_JUDGE)
        nearest = min(("references", "correct"), key=survey.lacking)
        raise InputError(
            f"{survey.first_place['lacks', nearest]}: there is no '{nearest}' to tell right from "
            f"wrong, as in {survey.lacking(nearest):,} of {survey.rows:,} rows; add gold answers, "
            "name a field of labels with --label, or mark the answers with `prudent label`"
        )

    def labels(
        self, beliefs: Sequence[Belief], responses: Sequence[str], tools: Toolkit, *, strict: bool
    ) -> list[Label]:
        """Unless `strict`, a label that names no text is taken for the response's."""
        if self.field is not None:
            pairs = zip([tools.read(b).shown for b in beliefs], responses, strict=True)
            return [_stored_label(*pair, self.field, strict=strict) for pair in pairs]
        judge = Correctness.parse(self.judge or DEFAULT_JUDGE)
        answers = [judged_part(tools.read(b), r) for b, r in zip(beliefs, responses, strict=True)]
        return [*map(Label, judge.verdicts(beliefs, answers, tools.nli, tools.judge))]


def judged_part(reading: Reading, response: str) -> str:
    """Its answer. An option is named by its text, unless the gold answer is a label too."""
    parsed, belief = reading.of(response), reading.belief
    if parsed.kind != "choice":
        return name_of(parsed)
    from prudent.parsing.options import listed_options

    listed = listed_options(belief.prompt)
    texts, labels = ({*map(normalise, side)} for side in (listed.values(), listed))
    golds = {*map(normalise, gold_answers(belief))}
    is_label = any(gold.split()[0] in labels for gold in golds - texts if gold)
    return parsed.answer if is_label else listed.get(parsed.answer, parsed.answer)


def _stored_labels(belief: Belief, field: str) -> list[bool | None]:
    is_list = isinstance(value := stored(belief, field), list)
    return [verdict(field, v) for v in (for_each_sample(belief, field) if is_list else [value])]


def _stored_label(belief: Belief, response: str, field: str, *, strict: bool) -> Label:
    labels = _stored_labels(belief, field)
    if isinstance(stored(belief, field), list):
        for spell in (str.strip, normalise):
            own = [
                ok
                for ok, t in zip(labels, belief.texts, strict=True)
                if spell(t) == spell(response)
            ]
            if own:
                return Label(own[0])
        if not response.strip():
            return Label(False)
        return Label(None, f"the labels are the samples', and {response[:60]!r} is none of them")
    if belief.response is not None:
        if normalise(belief.response) == normalise(response):
            return Label(labels[0])
        return Label(
            None,
            f"the label is for {belief.response[:60]!r}, and the policy says {response[:60]!r}",
        )
    if len({*map(normalise, belief.candidates or belief.texts)}) > 1:
        if strict:
            return Label(None, "the row has no 'response' to say which text its label is for")
        warn_once("labels that come with no 'response' are taken to be for the chosen one")
    return Label(labels[0])

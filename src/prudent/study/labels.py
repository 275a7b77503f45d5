"""Whether a response is right: by a judge, by stored labels, or by both for comparison."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

from prudent.beliefs.belief import Belief, Sample
from prudent.core.errors import InputError
from prudent.core.notes import warn_once
from prudent.core.settings.defaults import DEFAULT_JUDGE
from prudent.core.survey import Fact, Survey
from prudent.formats.fields import for_each_sample, stored, verdict
from prudent.guarantees.calibration import HELPED
from prudent.judges.correctness import Correctness, gold_answers
from prudent.parsing.protocol import ParsedBelief, name_of
from prudent.quantifiers.toolkit import Toolkit
from prudent.text.normalise import normalise, words_of

NAMES_BOTH = "they name both sides of a question that asks 'A or B?'"
ECHOES = "their gold answer stands in the question"

_EXACTING_JUDGES = ("exact", "number", "nli", "lm")
_OR = r"(?:or|vs|versus|oder|ou|o|или|还 是|或|か)"
_FILLER = r"(?:(?:the|a|an|is|was|it|in|by) )*"
_LONGEST_QUESTION = 60  # words; a longer one holds a passage, and so its answer


class Label(NamedTuple):
    """The fields of an `Observation` that say whether its response is right.

    `correct` is None where the judge gave no verdict, or where `label_mismatch` gives a reason.
    """

    correct: bool | None
    label_mismatch: str | None = None
    judged: bool | None = None
    is_marked: bool = True
    blind: str | None = None


@dataclass(frozen=True)
class LabelSource:
    """A judge of responses against `references`, or a field of stored labels.

    With neither, `surveyed` picks one for the whole file. With both, the field holds people's
    labels for a random share of the rows, and the judge helps.
    """

    judge: str | None = None
    field: str | None = None

    def __post_init__(self) -> None:
        if self.judge is not None:
            Correctness.parse(self.judge)

    def __str__(self) -> str:
        judge = self.judge and f"judge {Correctness.parse(self.judge)}"
        return HELPED.join(filter(None, [self.field and f"field {self.field}", judge]))

    def facts(self, belief: Belief) -> Iterator[Fact]:
        """Yield what the survey needs of a row, and refuse one that cannot be labelled as asked."""
        if self.judge is not None:
            Correctness.parse(self.judge).require_usable(belief)
        if self.field is not None and self._is_marked(belief):
            if None in _stored_labels(belief, self.field):
                raise InputError(
                    f"{self.field} is empty; label the row or remove it, or if people labelled "
                    "only a random share, add a `judge` for the rest"
                )
            yield "has", "label"
        if belief.correct is None:
            yield "lacks", "correct"
        if not gold_answers(belief):
            yield "lacks", "references"

    def surveyed(self, survey: Survey) -> Self:
        if self.judge is not None and self.field is not None and not survey.counts["has", "label"]:
            raise InputError(
                f"no row has a label in '{self.field}'; leave out `label`, or add some"
            )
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
        self,
        beliefs: Sequence[Belief],
        responses: Sequence[str],
        answers: Sequence[str],
        tools: Toolkit,
        *,
        strict: bool,
    ) -> list[Label]:
        """Return a label for each response. A judge reads the response's answer alone.

        Unless `strict`, a label that names no text is taken for the response's.
        """
        judged = self._judged(beliefs, answers, tools) if self.judge or not self.field else None
        if self.field is None:
            return judged or []
        labels = [
            _stored_label(tools.read(belief).shown, response, self.field, strict=strict)
            if self._is_marked(belief)
            else Label(None, is_marked=False)
            for belief, response in zip(beliefs, responses, strict=True)
        ]
        if judged is None:
            return labels
        return [own._replace(judged=j.correct) for own, j in zip(labels, judged, strict=True)]

    def _judged(
        self, beliefs: Sequence[Belief], answers: Sequence[str], tools: Toolkit
    ) -> list[Label]:
        judge = Correctness.parse(self.judge or DEFAULT_JUDGE)
        verdicts = judge.verdicts(beliefs, answers, tools.nli, tools.judge)
        return [
            Label(
                is_right, blind=judge_limitation(judge.name, belief, answer) if is_right else None
            )
            for belief, answer, is_right in zip(beliefs, answers, verdicts, strict=True)
        ]

    def _is_marked(self, belief: Belief) -> bool:
        """Return whether people labelled the row. They need not if there is also a judge."""
        if self.judge is None:
            return True
        with suppress(InputError):
            value = stored(belief, self.field or "")
            return value is not None and bool(str(value).strip())
        return False


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """What `judge` made of one response.

    Attributes:
        correct: None if the judge, a language model, said neither yes nor no.
        chance: The chance that the response is right. None from a judge that only matches words.
        label: The row's own label, if it has one.
        response: The text that was judged.
        belief: The row.
    """

    correct: bool | None
    chance: float | None
    label: bool | None
    response: str
    belief: Belief = field(repr=False)

    def __bool__(self) -> bool:
        return bool(self.correct)

    def to_dict(self) -> dict[str, Any]:
        """Return the verdict as JSON types."""
        return {name: value for name, value in vars(self).items() if name != "belief"}


@dataclass(frozen=True)
class Judging:
    """Judges given responses. `label` names the field of people's labels, if not `correct`."""

    judge: Correctness
    label: str | None = None

    def label_of(self, belief: Belief) -> bool | None:
        if self.label is None:
            return belief.correct
        return verdict(self.label, stored(belief, self.label))

    def response_of(self, belief: Belief) -> str:
        """Return the row's response or only sample, and refuse a row that cannot be judged."""
        if "confidence_kind" in belief.extra and "answer" not in belief.extra:
            # Its `answer`, a usual name for gold, was read as the references.
            raise InputError("this is a row from `prudent answer`; add its gold as 'references'")
        texts = {*belief.texts} if belief.response is None else {belief.response}
        if len(texts) != 1:
            others = ", ".join(belief.extra)[:200]
            raise InputError(
                "there is no response to judge; "
                + ("`prudent evaluate` chooses among samples, or " if texts else "")
                + "name its field with `response`"
                + (f" (the row also has {others})" if others else "")
            )
        self.judge.require_usable(belief)
        return texts.pop()

    def verdicts(self, beliefs: Sequence[Belief], tools: Toolkit) -> list[Verdict]:
        judge, responses = self.judge, [*map(self.response_of, beliefs)]
        rows = [*zip(beliefs, responses, strict=True)]
        alone = [replace(belief, samples=(Sample(text),), response=text) for belief, text in rows]
        answers = [judged_part(tools.read(belief), belief.texts[0]) for belief in alone]
        chances = judge.chances(beliefs, answers, tools.nli, tools.judge)
        return [
            Verdict(
                correct=None if chance is None else judge.passes(chance),
                chance=chance if judge.gives_chances else None,
                label=self.label_of(belief),
                response=response,
                belief=belief,
            )
            for (belief, response), chance in zip(rows, chances, strict=True)
        ]

    def summary(self, rows: Iterable[Sequence[bool | None]]) -> str:
        """Return one line on the accuracy and agreement of rows that hold a verdict and a label."""
        judged = [(said, label) for said, label in rows if said is not None]
        if not judged:
            return f"the judge {self.judge} gave no verdict"
        right = sum(said for said, _ in judged)
        line = f"{right:,} of {len(judged):,} right ({right / len(judged):.1%}) by {self.judge}"
        if not (pairs := [(said, label) for said, label in judged if label is not None]):
            return line
        agreed, beyond_chance = sum(said == label for said, label in pairs), kappa(pairs)
        line += f"; it agrees with {agreed:,} of {len(pairs):,} labels ({agreed / len(pairs):.1%}"
        return line + (")" if beyond_chance is None else f", kappa {beyond_chance:.2f})")


def judged_part(reading: ParsedBelief, response: str) -> str:
    """Return a response's answer. An option is given by its text, unless the gold is a label."""
    parsed, belief = reading.of(response), reading.belief
    if parsed.kind != "choice":
        return name_of(parsed)
    from prudent.parsing.options import listed_options

    listed = listed_options(belief.prompt)
    texts, labels = ({*map(normalise, side)} for side in (listed.values(), listed))
    golds = {*map(normalise, gold_answers(belief))}
    is_label = any(gold.split()[0] in labels for gold in golds - texts if gold)
    return parsed.answer if is_label else listed.get(parsed.answer, parsed.answer)


def judge_limitation(judge: str, belief: Belief, answer: str) -> str | None:
    """Return why a judge that goes by words may have passed this answer wrongly, or None."""
    if judge in _EXACTING_JUDGES:
        return None
    words, said = words_of(belief.question), _spaced(answer)
    golds = [gold for gold in map(_spaced, belief.references or ()) if gold.strip()]
    asked = f" {' '.join(words)} "
    echoed = [gold for gold in golds if gold in asked]
    if not echoed or said in golds:
        return None
    for gold in map(re.escape, echoed):
        beside = rf"{gold}(?:\S+ ){{0,3}}?{_OR} {_FILLER}(\S+)|(\S+) {_OR}(?: \S+){{0,2}}?{gold}"
        rivals = {after or before for after, before in re.findall(beside, asked)}
        if any(f" {rival} " in re.sub(gold, " ", said) for rival in rivals):
            return NAMES_BOTH
    return ECHOES if len(words) <= _LONGEST_QUESTION else None


def kappa(pairs: Sequence[tuple[bool, bool]]) -> float | None:
    """Return Cohen's kappa, or None where both sides always give the same single verdict."""
    first, second = (sum(side) / len(pairs) for side in zip(*pairs, strict=True))
    apart_by_chance = first + second - 2 * first * second
    apart = sum(one != other for one, other in pairs) / len(pairs)
    return 1 - apart / apart_by_chance if apart_by_chance else None


def _spaced(text: str) -> str:
    return f" {' '.join(words_of(text))} "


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
        warn_once(
            "some labelled rows have no 'response', so their labels are taken to be for the "
            "sample that Prudent chose"
        )
    return Label(labels[0])

"""The `Parser` protocol, a parsed sample, and a belief whose texts have all been parsed."""

import operator
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Protocol, Self, TypeAlias, TypeVar

from prudent.beliefs.belief import Belief, Prompt, Sample
from prudent.core.errors import InputError
from prudent.readers.protocol import Reader
from prudent.text.normalise import normalise

_BY_FIELD = {"tool-calls", "json", "json:unordered"}
FOR_A_PROGRAM = {*_BY_FIELD, "json:field", "json:sentence", "code"}
"""The kinds of answer that an added word would break."""
_EXACT = {*_BY_FIELD, "json:field", "code", "choice", "final", "number", "label"}


class Sentence(NamedTuple):
    """A sentence's span in characters, and its claim as a statement that stands on its own."""

    start: int
    end: int
    statement: str | None


@dataclass(frozen=True)
class Parsed:
    """One sample after parsing. It is never stored, as `Sample` keeps what the model wrote.

    Attributes:
        shown: What a user is given, such as the reply less its thinking.
        answer: What is compared and voted on. "" asserts nothing.
        kind: What the answer was read as, such as "number". Under "text" it is still prose.
        fields: The value of each field of a structured answer, by its path.
        claims: The sentences of `shown`, where a parser has cut it into them.
        refusal: The model's words, if it declined to answer.
    """

    sample: Sample
    shown: str
    answer: str
    _: KW_ONLY
    kind: str | None = None
    fields: Mapping[str, str] = field(default_factory=dict, hash=False)
    claims: tuple[Sentence, ...] = ()
    refusal: str | None = None

    @classmethod
    def of(cls, sample: Sample | str) -> Self:
        """Return a sample that no parser has read yet."""
        sample = Sample(sample) if isinstance(sample, str) else sample
        return cls(sample, sample.text, sample.text, refusal=sample.refusal)


class Parser(Protocol):
    """A parser reads all the texts of one belief together, after the parsers before it."""

    @property
    def signature(self) -> str:
        """The name and every setting that affects the result. A certificate holds it."""
        ...

    def parse(self, prompt: Prompt | None, texts: Sequence[Parsed]) -> list[Parsed]:
        """Return one `Parsed` for each of `texts`, in order, made with `dataclasses.replace`."""
        ...


Step: TypeAlias = Callable[[Prompt | None, Sequence[Parsed]], list[Parsed]]


class Steps(NamedTuple):
    """A parser made of functions, run in order."""

    signature: str
    steps: tuple[Step, ...]

    def parse(self, prompt: Prompt | None, texts: Sequence[Parsed]) -> list[Parsed]:
        for step in self.steps:
            texts = step(prompt, texts)
        return list(texts)

    def with_reader(self, reader: Reader) -> "Steps":
        return Steps(self.signature, tuple(with_reader(step, reader) for step in self.steps))


Part = TypeVar("Part", bound=Parser | Step)


def with_reader(part: Part, reader: Reader) -> Part:
    """Return a parser or a step that puts its open questions, if it has any, to this reader."""
    return part.with_reader(reader) if hasattr(part, "with_reader") else part


class ParsedBelief:
    """A belief whose samples, candidates and given response are parsed once, together.

    Attributes:
        shown: The belief with each text as a user is given it. Utilities rank these.
        answers: The belief with each text cut down to its answer. Clusters and votes read these.
        parsed: The signatures of the parsers. For `auto`, this is the parser that was chosen.
        is_vote: Whether answers were picked out of the texts, so that the commonest must win.
        is_exact: Whether answers have a canonical form, so that only equal ones agree.
        has_fields: Whether the samples vote field by field.
    """

    def __init__(self, belief: Belief, parsers: Sequence[Parser]) -> None:
        self.belief = self.shown = self.answers = belief
        self.is_vote = self.is_exact = self.has_fields = False
        self.parsed = "none"
        self._parsers: list[Parser] = []
        self._known: dict[str, Parsed] = {}
        self._spellings: dict[str, list[str]] = {}
        if not parsers:
            return
        response = [] if belief.response is None else [belief.response]
        parsed = [*map(Parsed.of, belief.samples)]
        parsed += map(Parsed.of, [*(belief.candidates or ()), *response])
        for parser in parsers:
            if choose := getattr(parser, "chosen_for", None):  # a response must not sway it
                parser = choose(belief.prompt, parsed[: len(belief.samples)])
            self._parsers.append(parser)
            parsed = self._parse(parser, parsed)
        self.parsed = "+".join(p.signature for p in self._parsers if p.signature) or self.parsed
        # A text that was shown stands for the first of its sources that asserts something.
        for text in sorted(parsed, key=lambda text: not text.answer):
            self._known.setdefault(text.shown.strip(), text)
        self.samples = parsed[: len(belief.samples)]
        kinds = {text.kind for text in self.samples}
        self.is_exact = bool(kinds & _EXACT)
        self.has_fields = bool(kinds & _BY_FIELD) and belief.candidates is None
        self.is_vote = any(
            text.kind != "text" if text.kind else text.answer not in ("", text.shown)
            for text in parsed
        )
        self.shown = self._rewritten(parsed, lambda text: text.shown)
        self.answers = self._rewritten(parsed, self.compared)

    @cached_property
    def samples(self) -> list[Parsed]:
        return [*map(Parsed.of, self.belief.samples)]

    @property
    def refusal_share(self) -> float:
        """The share of the samples that decline to answer or are blank."""
        return sum(map(_is_refusal, self.samples)) / len(self.samples)

    @property
    def unreadable(self) -> int:
        """The number of samples that say something, but in which no answer was found."""
        return sum(not (text.answer.strip() or _is_refusal(text)) for text in self.samples)

    def of(self, shown: str) -> Parsed:
        """Return the parse of a shown text, which need not be one of the belief's own."""
        if not self._parsers:
            return Parsed.of(shown)
        if shown.strip() not in self._known:
            texts = [*map(Parsed.of, self.belief.samples), Parsed.of(shown)]
            for parser in self._parsers:
                texts = self._parse(parser, texts)
            self._known[shown.strip()] = texts[-1]
        return self._known[shown.strip()]

    def compared(self, text: Parsed) -> str:
        """Return a text's answer, with a number if normalising would join it to another.

        That is so of exact answers such as "aB" and "Ab", and of prose with "5 mW" and "5 MW".
        """
        if not text.answer or not (text.kind in _EXACT or text.kind == "text"):
            return text.answer
        alike = self._spellings.setdefault(normalise(text.answer), [])
        is_same = operator.eq if text.kind in _EXACT else _have_same_units
        place = next(
            (i for i, other in enumerate(alike) if is_same(text.answer, other)), len(alike)
        )
        alike += [text.answer] * (place == len(alike))
        return f"{text.answer} #{place}" if place else text.answer

    def _parse(self, parser: Parser, given: list[Parsed]) -> list[Parsed]:
        texts = list(parser.parse(self.belief.prompt, given))
        if len(texts) != len(given) or not all(isinstance(text, Parsed) for text in texts):
            raise InputError(f"the parser {parser.signature} must give a Parsed for each text")
        return texts

    def _rewritten(self, parsed: Sequence[Parsed], part: Callable[[Parsed], str]) -> Belief:
        belief, others = self.belief, [*map(part, parsed[len(self.samples) :])]
        return replace(
            belief,
            samples=tuple(_sample_with_text(text, part(text)) for text in self.samples),
            response=None if belief.response is None else others.pop(),
            candidates=None if belief.candidates is None else tuple(others),
        )


def name_of(text: Parsed) -> str:
    """Return a text's answer as a person should read it, or "" if it asserts nothing."""
    if text.refusal is not None or not text.answer.strip():
        return ""
    return (text.shown if text.kind == "code" else text.answer).strip()


def _have_same_units(one: str, other: str) -> bool:
    """Return whether two texts that differ only in case and punctuation give the same amounts."""
    if one == other or not re.search(r"\d", one):
        return True
    from prudent.text.scanning import read_values
    from prudent.text.values import may_agree

    own, theirs = ([v for v in read_values(t, None) if v.is_amount] for t in (one, other))
    return len(own) != len(theirs) or all(map(may_agree, own, theirs))


def _is_refusal(text: Parsed) -> bool:
    return text.refusal is not None or text.sample.is_silent


def _sample_with_text(parsed: Parsed, text: str) -> Sample:
    sample = parsed.sample
    if (text, parsed.refusal, ()) == (sample.text, sample.refusal, sample.tool_calls):
        return sample
    return replace(sample, text=text, refusal=parsed.refusal, tool_calls=())

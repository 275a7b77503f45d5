"""What a parser is given and gives back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import NamedTuple, Protocol, Self, TypeAlias

from prudent.core.belief import Prompt, Sample


class Sentence(NamedTuple):
    """`start` and `end` count characters. A claim's `statement` can be read on its own."""

    start: int
    end: int
    statement: str | None


@dataclass(frozen=True)
class Parsed:
    """One sample as it was read. It is never stored: a `Sample` keeps what the model wrote.

    Attributes:
        shown: What a user is given, such as the reply less its thinking.
        answer: What is compared and voted on. "" asserts nothing.
        kind: What the answer was read as, such as "number". Under "text" it is still prose.
        fields: Of a structured answer, each one's value by its path.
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
        """As it is before any parser has read it."""
        sample = Sample(sample) if isinstance(sample, str) else sample
        return cls(sample, sample.text, sample.text, refusal=sample.refusal)


class Parser(Protocol):
    """Reads all the texts of one belief together, each as the parser before it left it."""

    @property
    def signature(self) -> str:
        """The name and every setting that affects the result. A certificate holds it."""
        ...

    def parse(self, prompt: Prompt | None, texts: Sequence[Parsed]) -> list[Parsed]:
        """One for each of `texts`, in order; make them with `dataclasses.replace`."""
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

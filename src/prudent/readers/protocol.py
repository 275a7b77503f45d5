"""The open questions about a text, and the base class of everything that answers them."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from prudent.beliefs.belief import Passage, Prompt
from prudent.core.stats import Scores

ENTAILMENT, NEUTRAL, CONTRADICTION = range(3)
SUPPORTED, UNSUPPORTED, CONTRADICTED = "supported", "unsupported", "contradicted"

OpenQuestion: TypeAlias = Literal["states_fact", "refuses", "relates", "supports", "verifies"]


class Reply(NamedTuple):
    """A model's reply, without its thinking, and the prompt that led to the reply."""

    prompt: Prompt | None
    text: str


class AnswerPair(NamedTuple):
    """Two answers to one question. Neither is blank, and they differ once normalised."""

    question: str
    first: str
    second: str

    def reversed(self) -> "AnswerPair":
        return AnswerPair(self.question, self.second, self.first)


class Answers(NamedTuple):
    """All the answers to one question. None is blank, and they differ once normalised."""

    question: str
    texts: list[str]


class ClaimWithPassages(NamedTuple):
    """A claim, and the sentences of a context or a sample that bear on the claim.

    Attributes:
        question: The user's question, which the claim helps to answer.
        is_english: Whether both the claim and the passages are in English.
    """

    claim: str
    passages: tuple[str, ...]
    question: str
    is_english: bool


class ClaimVerdict(NamedTuple):
    """A reader's last word on one claim. `ClaimVerdict()` means "cannot tell".

    Attributes:
        chance: The chance that the documents support the claim, from 0 to 1.
        verdict: "supported", "unsupported" or "contradicted", or "" if the reader cannot tell.
        passage: The name of the document that decides.
        evidence: The words of that document that decide.
        note: A remark for the answer's notes, such as why there is no verdict.
    """

    chance: float = math.nan
    verdict: str = ""
    passage: int | str | None = None
    evidence: str | None = None
    note: str | None = None


class Reader:
    """Answers open questions in batches, with probabilities. NaN means "cannot tell".

    A subclass overrides the questions that it can answer. A `Chain` asks other readers the rest.
    """

    @property
    def signature(self) -> str:
        """The reader's name and every setting that affects its answers. Certificates hold this."""
        return f"{type(self).__module__}.{type(self).__qualname__}"

    def load(self) -> None:
        """Load any model now. A server calls this as it starts, so that no request waits."""

    def states_fact(self, sentences: Sequence[str]) -> Scores:
        """Return the chance that each sentence states a checkable fact, as a courtesy does not."""
        return cannot_tell(len(sentences))

    def refuses(self, replies: Sequence[Reply]) -> Scores:
        """Return the chance that each reply declines to answer and asserts nothing."""
        return cannot_tell(len(replies))

    def relates(self, pairs: Sequence[AnswerPair]) -> Scores:
        """Return the chances that the first answer entails, is neutral to or contradicts the other.

        The shape is [pairs, 3].
        """
        return cannot_tell(len(pairs), 3)

    def supports(self, claims: Sequence[ClaimWithPassages]) -> Scores:
        """Return the chances that the passages entail, are neutral to or contradict each claim.

        The shape is [claims, 3].
        """
        return cannot_tell(len(claims), 3)

    def verifies(
        self, documents: Sequence[Passage], question: str, claims: Sequence[str]
    ) -> list[ClaimVerdict]:
        """Return the final verdict on each claim of one reply, from the whole documents.

        Each document is a name and a text. The results of tools are among them.
        """
        return [ClaimVerdict()] * len(claims)

    def answers(self, question: OpenQuestion) -> bool:
        """Return whether this reader ever answers this kind of question."""
        return getattr(type(self), question) is not getattr(Reader, question)


def cannot_tell(*shape: int) -> Scores:
    return np.full(shape, np.nan)

"""What a way of comparing meanings must offer, and the way that needs no model."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np

from prudent.core.stats import Scores
from prudent.text.normalise import word_overlap

ENTAILMENT, NEUTRAL, CONTRADICTION = range(3)

SameMeaning: TypeAlias = Callable[[str, str, str], bool]
"""A user's own test of a question and two answers."""


class Answers(NamedTuple):
    """Answers to one question. None is blank, and no two are the same once normalised."""

    question: str
    texts: list[str]


class AnswerPair(NamedTuple):
    """Two such answers."""

    question: str
    first: str
    second: str


class Meaning(Protocol):
    """Compares answers to many questions at once, so that a model can batch across them."""

    @property
    def signature(self) -> str: ...

    def group(self, sets: Sequence[Answers]) -> list[list[int]]:
        """For each answer, the place of the first answer in its cluster."""
        ...

    def contradict(self, pairs: Sequence[AnswerPair]) -> list[bool]: ...

    def relate(self, pairs: Sequence[AnswerPair]) -> Scores:
        """How likely the first entails, is neutral to, or contradicts the second. [pairs, 3]."""
        ...


class LexicalMeaning:
    """Other words are another, rival meaning. That suits short answers, not sentences."""

    signature = "lexical"

    def group(self, sets: Sequence[Answers]) -> list[list[int]]:
        return [list(range(len(answers.texts))) for answers in sets]

    def contradict(self, pairs: Sequence[AnswerPair]) -> list[bool]:
        return [True] * len(pairs)

    def relate(self, pairs: Sequence[AnswerPair]) -> Scores:
        """The share of their words that both have stands for entailment, the rest for its lack."""
        shared = np.array([word_overlap(first, second) for _, first, second in pairs])
        return np.stack([shared, np.zeros_like(shared), 1 - shared], axis=1)

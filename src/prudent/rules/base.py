"""What a rule is given and what it gives back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from prudent.belief import Belief
from prudent.meaning.base import Meaning
from prudent.utilities.base import Utility

_TIE = 1e-12  # relative; equal sums taken in another order differ by less than this


@dataclass(frozen=True)
class RuleOptions:
    """What rules may use. Utility and meaning are loaded only by the rules that call them."""

    utility: Callable[[], Utility]
    meaning: Callable[[], Meaning]
    diagonal: bool = False


class Ranking(NamedTuple):
    """A score for each candidate, larger being better; None when the rule has nothing to go on."""

    scores: Sequence[float] | None
    signature: str


Rule: TypeAlias = Callable[[Sequence[Belief], RuleOptions], list[Ranking]]


@dataclass(frozen=True)
class Decision:
    """The response that a rule chose.

    Attributes:
        text: The chosen candidate.
        index: Its place among the candidates, from 0. A tie goes to the lowest.
        score: Its score; None for leave-one-out MBR over a single sample.
        signature: The rule and every setting that affects the scores.
        scores: Every candidate's score, in the candidates' order.
    """

    text: str
    index: int
    score: float | None
    signature: str
    scores: tuple[float, ...] | None = field(repr=False)


def candidates_of(belief: Belief) -> tuple[str, ...]:
    return belief.texts if belief.candidates is None else belief.candidates


def best_of(scores: Sequence[float] | None, eligible: Sequence[int]) -> int:
    """The first of the `eligible` places that has their highest score."""
    if scores is None:
        return eligible[0]
    top = max(scores[place] for place in eligible)
    return next(place for place in eligible if scores[place] >= top - _TIE * abs(top))

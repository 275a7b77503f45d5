"""What a rule is given and what it gives back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from prudent.compare.meaning.base import Meaning
from prudent.compare.utilities.base import Utility
from prudent.core.belief import Belief
from prudent.core.settings.policy import Choosing
from prudent.rules.filters import dropped_texts

TIE = 1e-12  # relative; equal sums taken in another order differ by less than this


@dataclass(frozen=True, kw_only=True)
class RuleOptions:
    """What a rule is handed. Utilities and meaning are loaded only by the rules that call them.

    Attributes:
        resamples: Whether to work out how sure the pick is, where the rule can.
    """

    utility: Callable[[], Utility]
    coarse: Callable[[], Utility]
    meaning: Callable[[], Meaning]
    choosing: Choosing
    diagonal: bool
    seed: int
    device: str | None
    resamples: bool


class Ranking(NamedTuple):
    """What a rule gives for a belief. Each list has an entry for each candidate.

    Attributes:
        scores: Larger is better; None for a candidate, or for all, that the rule did not score.
        tiers: A higher tier beats any score, as a finalist beats a candidate dropped earlier.
    """

    scores: Sequence[float | None] | None
    signature: str
    tiers: Sequence[float] | None = None
    utility_calls: int = 0
    win_shares: Sequence[float] | None = None
    clusters: Sequence[int] | None = None
    notes: Sequence[str] = ()


Rule: TypeAlias = Callable[[Sequence[Belief], RuleOptions], list[Ranking]]


@dataclass(frozen=True)
class Decision:
    """The response that a rule chose.

    Attributes:
        text: The chosen candidate.
        index: Its place among the candidates, from 0. A tie goes to the lowest.
        score: Its score; None for leave-one-out MBR over a single sample.
        margin: Its lead over the best other text that was scored the same way, if there is one.
        win_share: The share of bootstrap resamples of the samples in which it wins. None where
            the rule does not score every pair, or the samples do not vote by count.
        utility_calls: The pairs of distinct texts that the utility scored.
        signature: The rule and every setting that affects the scores.
        notes: Anything else to know, such as that texts were cut at an encoder's limit.
        scores: Every candidate's, in the candidates' order; None for one that was not scored.
        ranking: The candidates' places, best first, without those that were filtered out.
        clusters: Each candidate's, under the rule structure-clusters.
    """

    text: str
    index: int
    score: float | None
    margin: float | None
    win_share: float | None
    utility_calls: int
    signature: str
    notes: tuple[str, ...]
    scores: tuple[float | None, ...] = field(repr=False)
    ranking: tuple[int, ...] = field(repr=False)
    clusters: tuple[int, ...] | None = field(repr=False)


def candidates_of(belief: Belief) -> tuple[str, ...]:
    return belief.texts if belief.candidates is None else belief.candidates


def barred_texts(belief: Belief, options: RuleOptions) -> tuple[set[str], list[str]]:
    """What the filters drop, and a note on it. That is never everything."""
    if not options.choosing.drop:
        return set(), []
    return dropped_texts(belief, candidates_of(belief), options.choosing)


def is_tied(one: float | None, other: float | None) -> bool:
    if one is None or other is None:
        return one is other
    return abs(one - other) <= TIE * abs(one)

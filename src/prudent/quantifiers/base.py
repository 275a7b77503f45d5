"""What a quantifier declares, and what it gives back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from prudent.belief import Belief
from prudent.meaning.base import Meaning


class Score(NamedTuple):
    """A quantifier's value, and anything its reader should know. None always has a note."""

    value: float | None
    note: str | None = None


@dataclass(frozen=True)
class Quantifier:
    """One way to measure uncertainty.

    Attributes:
        compute: From beliefs, a response for each and a way to compare meanings, to values.
        direction: A confidence lies in [0, 1] and is larger when surer; an uncertainty is
            larger when less sure.
        fewest_samples: With fewer, the score is undefined.
    """

    compute: Callable[[Sequence[Belief], Sequence[str], Meaning], list[float]]
    direction: Literal["confidence", "uncertainty"]
    fewest_samples: int = 2

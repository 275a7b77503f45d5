"""What a quantifier declares, and what it gives back."""

import math
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal, NamedTuple, TypeAlias

from prudent.beliefs.belief import Belief
from prudent.quantifiers.toolkit import Toolkit

Need: TypeAlias = Literal[
    "logprobs",
    "token-logprobs",
    "token-entropies",
    "tokens",
    "related",
    "context",
    "meaning",
    "similarity",
    "embeddings",
    "judge",
    "adequacy",
    "hidden-states",
    "probe",
]


class Score(NamedTuple):
    """A quantifier's value, with a note for the user. A value of None always has a note."""

    value: float | None
    note: str | None = None


Values: TypeAlias = Sequence[float | Score]


@dataclass(frozen=True)
class Quantifier:
    """One way to measure uncertainty.

    Attributes:
        compute: Takes beliefs, a response for each and the toolkit, and returns a value for each.
            NaN is an undefined score.
        direction: A confidence is larger when surer; an uncertainty is larger when less sure.
        range: The lowest and highest value.
        needs: What it reads besides the samples' texts.
        cost: What it asks of a model for each belief, in words.
        is_cheap: Whether `evaluate` and `calibrate` try it unasked where its needs are met.
        fewest_samples: With fewer, the score is undefined. 0 if it reads the response alone,
            and so holds for greedy and beam outputs too.
        most_samples: More are refused, as it holds a number for each pair of them.
        version: Raise it when the values change, so that older policies read as uncertified.
    """

    compute: Callable[[Sequence[Belief], Sequence[str], Toolkit], Values]
    direction: Literal["confidence", "uncertainty"]
    _: KW_ONLY
    range: tuple[float, float] = (-math.inf, math.inf)
    needs: tuple[Need, ...] = ()
    cost: str = "none"
    is_cheap: bool = False
    fewest_samples: int = 2
    most_samples: int | None = None
    version: int = 1

    @property
    def is_share(self) -> bool:
        """Whether it is a confidence from 0 to 1, which can be worded and thresholded as it is."""
        return self.direction == "confidence" and self.range == (0, 1)

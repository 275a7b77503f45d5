"""Prediction sets by split conformal prediction (Sadinle, Lei and Wasserman 2019)."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from prudent.core import checks
from prudent.core.errors import InputError
from prudent.core.stats import DIGEST_LENGTH, digest
from prudent.guarantees.thresholds import fewest_answers

EVERY_CLASS = 2.0  # a bar that no score is over
EACH_CLASS = "class"  # as `by`: a bar for each true class

_JITTER = 1e-6  # less than any two shares differ by


@dataclass(frozen=True)
class Sets:
    """A set holds each class whose score is at most its bar.

    Attributes:
        bars: The bar for each group or class, or one for all under "".
        seed: Breaks ties. It is the certificate's own, so no request can change it.
    """

    classes: tuple[str, ...]
    bars: Mapping[str, float] = field(hash=False)
    seed: int
    mean_size: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "classes", checks.texts("classes", self.classes))
        if not isinstance(self.bars, Mapping) or not self.bars:
            raise InputError("the sets' bars must be an object")
        for number in (*self.bars.values(), self.seed, self.mean_size):
            checks.number("each figure of the sets", number)

    def chosen(self, scores: Mapping[str, float], by: str | None, group: str | None) -> list[str]:
        """Return the classes in the set, likeliest first. A group with no bar gets the widest."""
        widest = max(self.bars.values())
        own = {c: self.bars.get(c if by == EACH_CLASS else group or "", widest) for c in scores}
        return sorted((c for c in scores if scores[c] <= own[c]), key=scores.__getitem__)


def class_scores(shares: Mapping[str, float], question: str, seed: int) -> dict[str, float]:
    """Return 1 minus each class's share, with ties broken by a hash. The commonest scores 0."""
    scores = {
        name: 1 - share + _JITTER * int(digest(str(seed), question, name), 16) / 16**DIGEST_LENGTH
        for name, share in shares.items()
    }
    leader = min(scores, key=scores.__getitem__)
    return scores | ({leader: 0.0} if shares[leader] else {})


def bar_for(scores: Sequence[float], coverage: float, delta: float) -> float:
    """Return the least true-class score that gives the coverage, on average and but for delta.

    The k-th smallest covers too little if k or more scores fall under the true quantile, and their
    number is binomial (Vovk 2012).
    """
    from scipy.special import bdtr

    count = len(scores)
    sure = 1 + int((bdtr(np.arange(count + 1), count, coverage) < 1 - delta).sum())
    rank = max(sure, math.ceil((count + 1) * coverage - 1e-9))
    return sorted(scores)[rank - 1] if rank <= count else EVERY_CLASS


def fewest_rows(coverage: float, delta: float) -> int:
    """Return the fewest rows with which a set smaller than all classes can be certified."""
    return max(fewest_answers(1 - coverage, delta), math.ceil(coverage / (1 - coverage) - 1e-9))

"""Certifying a threshold by Learn then Test, and how far down a ranking to read.

A policy answers when its confidence is at least the threshold. Thresholds descend, so each
answers more than the last; arrays have them on their last axis.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from prudent.core.errors import UnreachableError
from prudent.core.stats import Flags, Scores

Counts = NDArray[np.int64]

_COVERAGES = np.arange(1, 20) / 20


class HeldOut(NamedTuple):
    """How many questions were held out, how many a policy answered, and how many wrongly."""

    questions: int
    answered: int
    wrong: int


def grid_for(confidence: Scores) -> Scores:
    """Return thresholds that answer about 5%, 10%, ... and all of these rows.

    Each lies midway between two confidences, so that rounding cannot split a tie.
    """
    confidence = confidence.round(9)
    levels = np.unique(confidence)
    at = np.searchsorted(levels, np.quantile(confidence, 1 - _COVERAGES, method="higher"))
    at = np.unique(at[at > 0])
    return np.append(((levels[at] + levels[at - 1]) / 2)[::-1], 0.0)


def tally(confidence: Scores, wrong: Flags, thresholds: Scores) -> tuple[Counts, Counts]:
    """Count the answers and the errors at each threshold. A confidence of NaN is never answered."""
    answered = confidence[:, None] >= thresholds
    return answered.sum(0), answered[wrong].sum(0)


def p_values(answered: Counts, errors: Counts, risk: float) -> Scores:
    """Return the chance of so few errors if the true error rate were `risk`."""
    from scipy.special import bdtr

    values: Scores = np.where(answered > 0, bdtr(errors, np.maximum(answered, 1), risk), 1.0)
    return values


def widest_certified(p: Scores, weights: Scores, delta: float) -> Counts:
    """Return the place of the last threshold that passes the fallback test (Wiens 2003), or -1.

    A threshold is tested at its own share of delta, plus the level of the one before if that
    passed. Unlike a fixed sequence, the walk goes on after a failure.
    """
    level = np.zeros(np.broadcast_shapes(p.shape, weights.shape)[:-1])
    widest = np.full(level.shape, -1)
    for place in range(p.shape[-1]):
        level = level + delta * weights[..., place]
        passed = (level > 0) & (p[..., place] <= level)
        widest[passed] = place
        level = level * passed
    return widest


def fewest_answers(risk: float, delta: float) -> int:
    """Return how many answers it takes to certify `risk` if every one of them is right."""
    return math.ceil(math.log(delta) / math.log1p(-risk) - 1e-9)


def risk_bounds(errors: int, answered: int, delta: float) -> tuple[float, float]:
    """Return the Clopper-Pearson bounds. Each alone fails with a chance of at most delta."""
    from scipy.special import betaincinv

    low = betaincinv(errors, answered - errors + 1, delta) if errors else 0
    high = betaincinv(errors + 1, answered - errors, 1 - delta) if errors < answered else 1
    return float(low), float(high)


def require_enough_bad(bad: int, miss_rate: float, delta: float) -> None:
    if bad < (needed := fewest_answers(miss_rate, delta)):
        raise UnreachableError(
            f"to miss at most {100 * miss_rate:g}% of the bad rows with {100 * (1 - delta):g}% "
            f"confidence, at least {needed:,} rows must be labelled bad, and {bad:,} are; label "
            "more rows drawn at random, or raise `miss_rate`"
        )


def rows_to_read(bad_ranks: Sequence[int], miss_rate: float, delta: float) -> int:
    """Return how many rows to read, given the ranks (from 1) of a random sample of the bad rows.

    Cuts are tested from the longest, each by the exact binomial test. Misses only grow as the cut
    rises, so the walk costs no delta; and drawing without replacement only makes it safer.
    """
    count = len(bad_ranks)
    require_enough_bad(count, miss_rate, delta)
    passed = p_values(np.full(count, count), np.arange(count), miss_rate) <= delta
    return sorted(bad_ranks, reverse=True)[max(int(passed.sum()) - 1, 0)]


def are_from_the_top(ranks: Sequence[int], total: int) -> bool:
    """Return whether a random draw of ranks has under 1 chance in 10,000 of a sum so low."""
    count = len(ranks)
    deviation = math.sqrt(count * (total - count) * (total + 1) / 12)
    return sum(ranks) < count * (total + 1) / 2 - 3.72 * deviation

"""Certifying a threshold by Learn then Test (Angelopoulos and others 2021).

A policy answers when its confidence is at least the threshold. Thresholds descend, so each
answers more than the last; arrays have them on their last axis.
"""

import math

import numpy as np
from numpy.typing import NDArray

from prudent.core.stats.arrays import Flags, Scores

Counts = NDArray[np.int64]

_COVERAGES = np.arange(1, 20) / 20


def grid_for(confidence: Scores) -> Scores:
    """Thresholds that answer about 5%, 10%, ... and all of these rows.

    Each lies midway between two confidences, so that rounding cannot split a tie.
    """
    confidence = confidence.round(9)
    levels = np.unique(confidence)
    at = np.searchsorted(levels, np.quantile(confidence, 1 - _COVERAGES, method="higher"))
    at = np.unique(at[at > 0])
    return np.append(((levels[at] + levels[at - 1]) / 2)[::-1], 0.0)


def tally(confidence: Scores, wrong: Flags, thresholds: Scores) -> tuple[Counts, Counts]:
    """For each threshold: the rows answered, and the errors among them. NaN is never answered."""
    answered = confidence[:, None] >= thresholds
    return answered.sum(0), answered[wrong].sum(0)


def p_values(answered: Counts, errors: Counts, risk: float) -> Scores:
    """The chance of so few errors, were the true risk `risk`."""
    from scipy.special import bdtr

    values: Scores = np.where(answered > 0, bdtr(errors, np.maximum(answered, 1), risk), 1.0)
    return values


def widest_certified(p: Scores, weights: Scores, delta: float) -> Counts:
    """The place of the last threshold that passes the fallback test (Wiens 2003); -1 if none.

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
    """That can certify `risk`, if every one of them is right."""
    return math.ceil(math.log(delta) / math.log1p(-risk) - 1e-9)


def risk_bounds(errors: int, answered: int, delta: float) -> tuple[float, float]:
    """Clopper and Pearson's. Each bound alone fails with a chance of at most delta."""
    from scipy.special import betaincinv

    low = betaincinv(errors, answered - errors + 1, delta) if errors else 0
    high = betaincinv(errors + 1, answered - errors, 1 - delta) if errors < answered else 1
    return float(low), float(high)

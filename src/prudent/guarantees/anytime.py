"""P-values that stay valid however often they are looked at while labels come in.

Each is a bet against the error rate `risk`: a mixture of likelihood ratios, whose wealth seldom
grows large if the bet is wrong (Ville 1939). Wealth depends on counts alone, so no order of the
rows can flatter it.
"""

from bisect import bisect_left

import numpy as np
from numpy.typing import ArrayLike

from prudent.core.stats.arrays import Scores

# The bets are those that would pay best at these multiples of the first look's answers.
_SCALES = np.array([1, 4, 16, 64, 256, 1024])
_STAKES = np.array([0.35, 0.3, 0.2, 0.1, 0.03, 0.02])
_SMALLEST_SCALE = 20
_STEPS = 10_000  # in which a bound is found


def p_below(answered: ArrayLike, errors: ArrayLike, risk: float, first: int = 0) -> Scores:
    """Small if the true error rate is under `risk`.

    `first` is how many answers the first look had. Nobody looked before it, so the chance of ever
    reaching a wealth w is at most the mean of min(1, wealth at that look / w), which is exact
    arithmetic on the binomial and much less than Ville's 1 / w.
    """
    now = _log_wealth(answered, errors, risk, first)
    counts = np.arange(first + 1)
    then = _log_wealth(first, counts, risk, first)  # falls as the errors rise
    reached = np.searchsorted(-then, -now + 1e-9)  # how many of the counts are as wealthy
    # Weighed by its wealth, the binomial at `risk` is the mixture of those that were bet on.
    rest = 1 - _at_most(reached - 1, first, _rates(risk, first)[:, None]).T @ _STAKES
    later = np.maximum(rest.reshape(now.shape), 0) * np.exp(-np.maximum(now, -50))
    p: Scores = np.minimum(1, _at_most(reached - 1, first, risk).reshape(now.shape) + later)
    return p


def anytime_bounds(errors: int, answered: int, delta: float) -> tuple[float, float]:
    """On the error rate. The chance that one of them is ever wrong is at most delta for each."""

    def highest(errors: int) -> float:
        def is_refuted(step: int) -> bool:
            return bool(p_below(answered, errors, step / _STEPS) <= delta)

        return bisect_left(range(_STEPS), True, 1, key=is_refuted) / _STEPS

    return 1 - highest(answered - errors), highest(errors)


def _rates(risk: float, first: int) -> Scores:
    gaps = 2 * np.sqrt(risk * (1 - risk) / (max(first, _SMALLEST_SCALE) * _SCALES))
    rates: Scores = np.maximum(risk - gaps, risk / 20)
    return rates


def _log_wealth(answered: ArrayLike, errors: ArrayLike, risk: float, first: int) -> Scores:
    rates = _rates(risk, first)
    wrong = np.asarray(errors, dtype=np.float64)[..., None]
    right = np.asarray(answered)[..., None] - wrong
    ratios = wrong * np.log(rates / risk) + right * np.log((1 - rates) / (1 - risk))
    return np.asarray(np.logaddexp.reduce(ratios + np.log(_STAKES), axis=-1))


def _at_most(errors: ArrayLike, answered: int, rate: ArrayLike) -> Scores:
    from scipy.special import bdtr

    flat = np.ravel(errors)
    return np.where(flat < 0, 0, bdtr(np.maximum(flat, 0), answered, rate))

"""Turning quantifiers' scores into the chance of being right, and fitting that to labels."""

import math
from bisect import bisect_right
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from prudent.core import checks
from prudent.core.errors import InputError
from prudent.core.stats import Flags, Scores

_RIDGE = 1.0  # on standardised scores: a normal prior of this precision


@dataclass(frozen=True)
class Calibrator:
    """A weighted sum of the scores, turned into a chance.

    Each score goes through asinh first, which leaves a share much as it is and tames the long
    tail of a log-probability.

    Attributes:
        weights: The weight of each quantifier. With none, every answer has the same chance.
        steps: The points (sum, chance) that an isotonic calibrator interpolates between. Without
            them the sum goes through the logistic function.
    """

    weights: Mapping[str, float] = field(hash=False)
    intercept: float
    steps: tuple[tuple[float, float], ...] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.weights, Mapping):
            checks.refuse("weights", "an object with a number for each quantifier", self.weights)
        weights = {name: checks.number("a weight", w) for name, w in self.weights.items()}
        object.__setattr__(self, "weights", weights)
        object.__setattr__(self, "intercept", checks.number("intercept", self.intercept))
        if self.steps is not None:
            points = [checks.items("a step", step) for step in checks.items("steps", self.steps)]
            if not points or any(len(point) != 2 for point in points):
                raise InputError("steps must be a list of [sum, chance]")
            steps = [
                (checks.number("a sum", x), checks.number("a chance", y, 0, 1)) for x, y in points
            ]
            object.__setattr__(self, "steps", tuple(sorted(steps)))

    def total(self, scores: Mapping[str, float]) -> float:
        terms = (weight * math.asinh(scores[name]) for name, weight in self.weights.items())
        return self.intercept + math.fsum(terms)

    def chance(self, scores: Mapping[str, float | None]) -> float | None:
        """Return the chance of being right, or None if a score that it reads is undefined."""
        defined = {name: value for name, value in scores.items() if value is not None}
        if not self.weights.keys() <= defined.keys():
            return None
        return self.chance_at(self.total(defined))

    def chance_at(self, total: float) -> float:
        if self.steps is None:
            return (1 + math.tanh(total / 2)) / 2
        after = bisect_right(self.steps, total, key=lambda step: step[0])
        if after in (0, len(self.steps)):
            return self.steps[min(after, len(self.steps) - 1)][1]
        (x0, y0), (x1, y1) = self.steps[after - 1 : after + 1]
        return y0 + (y1 - y0) * (total - x0) / (x1 - x0)


def fit_calibrator(
    scores: Mapping[str, Scores],
    right: Flags,
    sign_of: Callable[[str], int],
    kind: str = "logistic",
    *,
    worth: Scores | None = None,
    start: Calibrator | None = None,
) -> Calibrator:
    """Fit a ridge logistic regression in which no score may count against its declared direction.

    Scores move together, so that free weights would cancel each other and fit noise.

    Args:
        worth: How much each row counts. By default each counts once.
        start: The weights towards which the ridge pulls. By default they are 0.
    """
    signs = np.array([sign_of(name) for name in scores])
    inputs = np.arcsinh(np.column_stack(list(scores.values()))) * signs
    centre, spread = inputs.mean(0), inputs.std(0)
    spread[spread < 1e-9] = np.inf
    usual = np.array([start.weights.get(name, 0) if start else 0 for name in scores]) * signs
    prior = usual * np.where(np.isinf(spread), 0, spread)
    worth = np.ones(len(right)) if worth is None else worth
    slopes, intercept = _logistic((inputs - centre) / spread, right, worth, prior)
    weights = np.where(np.isinf(spread), usual, slopes / spread)
    # A score with no weight is not computed when answering.
    used = {name: w for name, w in zip(scores, (weights * signs).tolist(), strict=True) if w}
    fitted = Calibrator(used or {next(iter(scores)): 0.0}, intercept - float(weights @ centre))
    if kind == "logistic":
        return fitted
    rows = zip(*(column.tolist() for column in scores.values()), strict=True)
    totals = np.array([fitted.total(dict(zip(scores, row, strict=True))) for row in rows])
    return replace(fitted, steps=_steps(totals, right))


def _logistic(inputs: Scores, right: Flags, worth: Scores, prior: Scores) -> tuple[Scores, float]:
    from scipy.optimize import minimize
    from scipy.special import expit

    def loss(parameters: Scores) -> tuple[float, Scores]:
        slopes, totals = parameters[:-1], inputs @ parameters[:-1] + parameters[-1]
        misses, moved = worth * (expit(totals) - right), slopes - prior
        value = (worth * (np.logaddexp(0, totals) - right * totals)).sum()
        value += _RIDGE * moved @ moved / 2
        return value, np.r_[misses @ inputs + _RIDGE * moved, misses.sum()]

    count = inputs.shape[1]
    bounds = [(0, None)] * count + [(None, None)]
    precision = {"ftol": 1e-13, "gtol": 1e-8}
    best = minimize(loss, np.zeros(count + 1), jac=True, bounds=bounds, options=precision).x
    return best[:-1], float(best[-1])


def _steps(totals: Scores, right: Flags) -> tuple[tuple[float, float], ...]:
    """Return the two ends of each level stretch of the isotonic fit."""
    from scipy.optimize import isotonic_regression

    distinct, places, counts = np.unique(totals, return_inverse=True, return_counts=True)
    fit = isotonic_regression(np.bincount(places, right) / counts, weights=counts)
    ends = np.unique(np.r_[fit.blocks[:-1], fit.blocks[1:] - 1])
    return tuple(zip(distinct[ends].tolist(), fit.x[ends].clip(0, 1).tolist(), strict=True))

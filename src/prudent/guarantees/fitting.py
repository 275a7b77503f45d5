"""Fitting a calibrator to labelled scores."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
from scipy.optimize import isotonic_regression, minimize
from scipy.special import expit

from prudent.core.stats import Flags, Scores
from prudent.guarantees.calibrator import Calibrator

_RIDGE = 1.0  # on standardised scores: a normal prior of this precision


def fit_calibrator(
    scores: Mapping[str, Scores],
    right: Flags,
    sign_of: Callable[[str], int],
    kind: str = "logistic",
) -> Calibrator:
    """Ridge logistic regression in which no score may count against its declared direction.

    Scores move together, so that free weights would cancel each other and fit noise.
    """
    signs = np.array([sign_of(name) for name in scores])
    inputs = np.arcsinh(np.column_stack(list(scores.values()))) * signs
    centre, spread = inputs.mean(0), inputs.std(0)
    spread[spread < 1e-9] = np.inf
    slopes, intercept = _logistic((inputs - centre) / spread, right)
    weights = slopes / spread
    # A score with no weight is not computed when answering.
    used = {name: w for name, w in zip(scores, (weights * signs).tolist(), strict=True) if w}
    fitted = Calibrator(used or {next(iter(scores)): 0.0}, intercept - float(weights @ centre))
    if kind == "logistic":
        return fitted
    rows = zip(*(column.tolist() for column in scores.values()), strict=True)
    totals = np.array([fitted.total(dict(zip(scores, row, strict=True))) for row in rows])
    return replace(fitted, steps=_steps(totals, right))


def _logistic(inputs: Scores, right: Flags) -> tuple[Scores, float]:
    def loss(parameters: Scores) -> tuple[float, Scores]:
        slopes, totals = parameters[:-1], inputs @ parameters[:-1] + parameters[-1]
        misses = expit(totals) - right
        value = (np.logaddexp(0, totals) - right * totals).sum() + _RIDGE * slopes @ slopes / 2
        return value, np.r_[misses @ inputs + _RIDGE * slopes, misses.sum()]

    count = inputs.shape[1]
    bounds = [(0, None)] * count + [(None, None)]
    precision = {"ftol": 1e-13, "gtol": 1e-8}
    best = minimize(loss, np.zeros(count + 1), jac=True, bounds=bounds, options=precision).x
    return best[:-1], float(best[-1])


def _steps(totals: Scores, right: Flags) -> tuple[tuple[float, float], ...]:
    """The two ends of each level stretch of the isotonic fit."""
    distinct, places, counts = np.unique(totals, return_inverse=True, return_counts=True)
    fit = isotonic_regression(np.bincount(places, right) / counts, weights=counts)
    ends = np.unique(np.r_[fit.blocks[:-1], fit.blocks[1:] - 1])
    return tuple(zip(distinct[ends].tolist(), fit.x[ends].clip(0, 1).tolist(), strict=True))

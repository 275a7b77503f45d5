"""How good scores and their sigmas are (Glushkova and others 2021; Zerva and others 2022)."""

import math

import numpy as np
from scipy.special import ndtri

from prudent.utilities.base import Scores

SIGMA_FLOOR = 1e-6
LEVELS = np.linspace(0, 1, 100)

_HALF_WIDTHS = ndtri((1 + LEVELS) / 2)


def pearson(first: Scores, second: Scores, weights: Scores | None = None) -> Scores:
    """One for each row of `weights`; NaN where either side is constant."""
    weights = np.ones((1, len(first))) if weights is None else weights
    shares = weights / weights.sum(1, keepdims=True)
    x, y = first - first.mean(), second - second.mean()
    mean_x, mean_y = shares @ x, shares @ y
    spread_x, spread_y = shares @ x**2 - mean_x**2, shares @ y**2 - mean_y**2
    varies = (spread_x > 1e-14 * np.mean(first**2)) & (spread_y > 1e-14 * np.mean(second**2))
    with np.errstate(invalid="ignore", divide="ignore"):
        found = (shares @ (x * y) - mean_x * mean_y) / np.sqrt(spread_x * spread_y)
    return np.where(varies, found, np.nan)


def reliability(errors: Scores, sigmas: Scores) -> Scores:
    """For each of `LEVELS`, the share of errors inside the Gaussian interval of that level."""
    ratios = np.sort(np.abs(errors) / np.maximum(sigmas, SIGMA_FLOOR))
    return np.searchsorted(ratios, _HALF_WIDTHS, side="right") / len(ratios)


def ece(errors: Scores, sigmas: Scores) -> float:
    return float(np.abs(reliability(errors, sigmas) - LEVELS).mean())


def nll(errors: Scores, sigmas: Scores) -> float:
    sigmas = np.maximum(sigmas, SIGMA_FLOOR)
    return float(np.mean(np.log(sigmas) + (errors / sigmas) ** 2 / 2) + math.log(2 * math.pi) / 2)

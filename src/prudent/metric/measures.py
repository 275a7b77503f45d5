"""How good scores and their sigmas are (Glushkova and others 2021; Zerva and others 2022)."""

import math

import numpy as np
from scipy.special import ndtri

from prudent.core.stats.arrays import Scores

SIGMA_FLOOR = 1e-6
LEVELS = np.linspace(0, 1, 100)

_HALF_WIDTHS = ndtri((1 + LEVELS) / 2)


def reliability(errors: Scores, sigmas: Scores) -> Scores:
    """For each of `LEVELS`, the share of errors inside the Gaussian interval of that level."""
    ratios = np.sort(np.abs(errors) / np.maximum(sigmas, SIGMA_FLOOR))
    shares: Scores = np.searchsorted(ratios, _HALF_WIDTHS, side="right") / len(ratios)
    return shares


def ece(errors: Scores, sigmas: Scores) -> float:
    return float(np.abs(reliability(errors, sigmas) - LEVELS).mean())


def nll(errors: Scores, sigmas: Scores) -> float:
    sigmas = np.maximum(sigmas, SIGMA_FLOOR)
    return float(np.mean(np.log(sigmas) + (errors / sigmas) ** 2 / 2) + math.log(2 * math.pi) / 2)

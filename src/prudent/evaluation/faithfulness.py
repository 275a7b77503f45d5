"""Whether what is expressed matches the model's own confidence (Yona and others 2024)."""

import numpy as np
from numpy.typing import NDArray

from prudent.utilities.base import Scores

BINS = 10
EMPTY_BINS = {"skip": np.nan, "half": 0.5, "zero": 0.0}

_EDGES = np.arange(1, BINS) / BINS + 1e-12  # a mean of shares can overshoot an edge by rounding


def confidence_bins(confidence: Scores) -> NDArray[np.intp]:
    """[0, .1], (.1, .2], ... (.9, 1]."""
    return np.searchsorted(_EDGES, confidence)


def conditional_mean(
    faithfulness: Scores, confidence: Scores, weights: Scores, empty_bins: str = "skip"
) -> Scores:
    """cMFG, for each row of `weights`: every bin of confidence has an equal say."""
    members = confidence_bins(confidence)[:, None] == np.arange(BINS)
    counts = weights @ members
    means = np.full_like(counts, EMPTY_BINS[empty_bins])
    np.divide((weights * faithfulness) @ members, counts, out=means, where=counts > 0)
    found: Scores = np.nanmean(means, 1)
    return found

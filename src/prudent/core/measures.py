"""AUROC and related measures, computed for many weightings of the rows at once.

`weights` is [weightings, rows] of whole numbers: one row of ones, or a bootstrap's counts. Each
measure gives a value for each weighting, NaN where it is undefined. Tied rows share their mean
loss, which equals averaging over every order of them.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from prudent.core.stats import Flags, Scores

BINS = 10
_EDGES = np.arange(1, BINS) / BINS


class Ties(NamedTuple):
    """Counts for each group of rows of equal confidence, surest first: [weightings, groups]."""

    rows: Scores
    errors: Scores


def tied(confidence: Scores, wrong: Flags, weights: Scores) -> Ties:
    if np.isnan(confidence).any():
        raise ValueError("a confidence is NaN")
    order = np.argsort(-confidence, kind="stable")
    ranked = confidence[order]
    starts = np.flatnonzero(np.r_[True, ranked[1:] != ranked[:-1]])
    weights = weights[:, order]
    return Ties(*(np.add.reduceat(part, starts, 1) for part in (weights, weights * wrong[order])))


def ranking_measures(confidence: Scores, wrong: Flags, weights: Scores) -> dict[str, Scores]:
    ties = tied(confidence, wrong, weights)
    rows, errors = ties.rows.sum(1), ties.errors.sum(1)
    right = ties.rows - ties.errors
    with np.errstate(invalid="ignore", divide="ignore"):
        surer_and_right = right.cumsum(1) - right / 2
        auroc = (ties.errors * surer_and_right).sum(1) / (errors * (rows - errors))
        flagged, caught = (part[:, ::-1].cumsum(1) for part in ties)
        auprc = (ties.errors[:, ::-1] * caught / np.maximum(flagged, 1)).sum(1) / errors
        oracle = _aurc(Ties(np.c_[rows - errors, errors], np.c_[0 * errors, errors]))
        aurc = _aurc(ties)
        prr = np.where(np.isnan(auroc), np.nan, (errors / rows - aurc) / (errors / rows - oracle))
    return {"auroc": auroc, "auprc": auprc, "aurc": aurc, "prr": prr}


def calibration_measures(chance: Scores, wrong: Flags, weights: Scores) -> dict[str, Scores]:
    """Return the calibration error and the Brier score of confidences from 0 to 1."""
    misses = chance - ~wrong
    in_bin = bin_of(chance)[:, None] == np.arange(BINS)
    with np.errstate(invalid="ignore"):
        return {
            "ece": np.abs(weights @ (misses[:, None] * in_bin)).sum(1) / weights.sum(1),
            "brier": weights @ misses**2 / weights.sum(1),
        }


def pearson(first: Scores, second: Scores, weights: Scores | None = None) -> Scores:
    """Return the correlation for each row of `weights`, or NaN where a side is constant."""
    weights = np.ones((1, len(first))) if weights is None else weights
    shares = weights / weights.sum(1, keepdims=True)
    x, y = first - first.mean(), second - second.mean()
    mean_x, mean_y = shares @ x, shares @ y
    spread_x, spread_y = shares @ x**2 - mean_x**2, shares @ y**2 - mean_y**2
    varies = (spread_x > 1e-14 * np.mean(first**2)) & (spread_y > 1e-14 * np.mean(second**2))
    with np.errstate(invalid="ignore", divide="ignore"):
        found = (shares @ (x * y) - mean_x * mean_y) / np.sqrt(spread_x * spread_y)
    return np.where(varies, found, np.nan)


def bin_of(chance: Scores) -> NDArray[np.intp]:
    """Return each probability's bin, where the bins are [0, 0.1], (0.1, 0.2], and so on."""
    return np.searchsorted(_EDGES, chance.round(12))


def risk_curve(confidence: Scores, wrong: Flags) -> Scores:
    """Return the share of errors among the k surest rows, for each k from 1."""
    [rows], [errors] = tied(confidence, wrong, np.ones((1, len(wrong))))
    losses: Scores = np.repeat(errors / rows, rows.astype(int))
    risks: Scores = losses.cumsum() / np.arange(1, len(wrong) + 1)
    return risks


def _aurc(ties: Ties) -> Scores:
    """Return the mean of `risk_curve`, using harmonic numbers to sum it within each tie."""
    rows_before, errors_before = (part.cumsum(1) - part for part in ties)
    rate = ties.errors / np.maximum(ties.rows, 1)
    from scipy.special import digamma  # slow to import, and most commands never get here

    harmonic = digamma(rows_before + ties.rows + 1) - digamma(rows_before + 1)
    area = ties.errors + (errors_before - rate * rows_before) * harmonic
    mean: Scores = area.sum(1) / ties.rows.sum(1)
    return mean

"""Whether what is expressed matches the model's own confidence (Yona and others 2024)."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from prudent.core.errors import InputError
from prudent.core.notes import warn_once
from prudent.core.stats.arrays import Scores
from prudent.core.stats.bootstrap import Interval, interval, resamples
from prudent.core.stats.measures import calibration_measures, pearson

BINS = 10
EMPTY_BINS = {"skip": np.nan, "half": 0.5, "zero": 0.0}

_EDGES = np.arange(1, BINS) / BINS + 1e-12  # a mean of shares can overshoot an edge by rounding


@dataclass(frozen=True, kw_only=True)
class Faithfulness:
    """How well the confidence that responses express matches their model's own.

    Attributes:
        rows: The responses that were measured; `refusals` assert nothing, and `unscored`
            counts the assertions that could not be read or compared.
        mfg: The mean of 1 - |decisiveness - confidence|.
        cmfg: The same with each tenth of confidence weighing alike; `bins` counts their rows.
        correlation: Pearson's, of decisiveness with confidence; None if either is constant.
        never_hedge: With `always_half`, the cMFG of those constant wordings on these rows.
        calibration: Where there are references: accuracy, and the ECE and Brier score of
            decisiveness read as the chance of being right.
        intervals: 95% bootstrap intervals.
    """

    rows: int
    refusals: int
    unscored: int
    decisiveness: float
    confidence: float
    mfg: float
    cmfg: float
    bins: list[int]
    correlation: float | None
    never_hedge: float
    always_half: float
    calibration: dict[str, float] | None
    intervals: dict[str, Interval]

    def to_dict(self) -> dict[str, Any]:
        """As JSON types."""
        return asdict(self)


class Measured(NamedTuple):
    """One response: a decisiveness and a confidence for each assertion. NaN is unknown."""

    decisiveness: list[float]
    confidence: list[float]
    correct: bool | None = None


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


def summarise(measured: Sequence[Measured], empty_bins: str = "skip") -> Faithfulness:
    said = [row for row in measured if row.decisiveness]
    rows = [row for row in said if not np.isnan(np.subtract(*row[:2])).all()]
    if not rows:
        raise InputError("no response asserts anything that could be scored")
    pairs = [np.array(row[:2])[:, ~np.isnan(np.subtract(*row[:2]))] for row in rows]
    decisiveness, confidence = np.array([own.mean(1) for own in pairs]).T
    faithful = np.array([1 - np.abs(own[0] - own[1]).mean() for own in pairs])
    once = np.ones((1, len(rows)))

    def figures(weights: Any) -> dict[str, Any]:
        return {
            "mfg": weights @ faithful / weights.sum(1),
            "cmfg": conditional_mean(faithful, confidence, weights, empty_bins),
            "correlation": pearson(decisiveness, confidence, weights),
        }

    def constant(value: float) -> float:
        own = np.array([1 - np.abs(value - pair[1]).mean() for pair in pairs])
        return float(conditional_mean(own, confidence, once, empty_bins)[0])

    bins = np.bincount(confidence_bins(confidence), minlength=BINS).tolist()
    if empty := bins.count(0):
        warn_once(f"{empty} of the 10 bins are empty; cMFG compares only over the same bins")
    point = {name: float(values[0]) for name, values in figures(once).items()}
    drawn = [figures(weights) for weights in resamples(range(len(rows)))]
    spans = {name: interval(np.concatenate([block[name] for block in drawn])) for name in point}
    return Faithfulness(
        rows=len(rows),
        refusals=len(measured) - len(said),
        unscored=sum(int(np.isnan(np.subtract(*row[:2])).sum()) for row in said),
        decisiveness=float(decisiveness.mean()),
        confidence=float(confidence.mean()),
        mfg=point["mfg"],
        cmfg=point["cmfg"],
        bins=bins,
        correlation=None if math.isnan(point["correlation"]) else point["correlation"],
        never_hedge=constant(1),
        always_half=constant(0.5),
        calibration=_calibration(decisiveness, [row.correct for row in rows]),
        intervals={name: span for name, span in spans.items() if span},
    )


def _calibration(decisiveness: Any, correct: list[bool | None]) -> dict[str, float] | None:
    if not (known := [place for place, verdict in enumerate(correct) if verdict is not None]):
        return None
    wrong = np.array([not correct[place] for place in known])
    found = calibration_measures(decisiveness[known], wrong, np.ones((1, len(known))))
    figures = {name: float(values[0]) for name, values in found.items()}
    return {"rows": len(known), "accuracy": float(1 - wrong.mean()), **figures}

"""A metric's scores against people's, for each language pair."""

from collections.abc import Sequence

import numpy as np

from prudent.core.notes import warn_once
from prudent.core.segment import Segment
from prudent.core.stats.arrays import Scores
from prudent.core.stats.bootstrap import interval, resamples
from prudent.core.stats.measures import pearson
from prudent.metric.measures import ece, nll
from prudent.metric.results import Figures, MetricEvaluation, SegmentScore

UNNAMED_PAIR = "unnamed"

_FIGURES = (*("pps", "ups", "ece", "sharpness", "nll"), *("coverage", "width"))
_BASELINES = ("length_pps", "length_ups")


def evaluate_scores(
    segments: Sequence[Segment], scores: Sequence[SegmentScore], coverage: float
) -> MetricEvaluation:
    measured: dict[str, dict[str, Scores]] = {}
    rows: dict[str, int] = {}
    for lp in sorted({segment.lp or UNNAMED_PAIR for segment in segments}):
        own = [place for place, s in enumerate(segments) if (s.lp or UNNAMED_PAIR) == lp]
        measured[lp] = _measured([segments[i] for i in own], [scores[i] for i in own], len(rows))
        rows[lp] = len(own)
    means = {
        name: np.mean([found[name] for found in measured.values()], 0)
        for name in next(iter(measured.values()))
    }
    pairs = {lp: _figures(found, rows[lp]) for lp, found in measured.items()}
    overall = vars(_figures(means, len(segments)))
    if overall["coverage"] is not None and overall["coverage"] < coverage / 2:
        warn_once("people's scores may be on another scale; see `metric calibrate --rescale`")
    return MetricEvaluation(**overall, target_coverage=coverage, pairs=pairs)


def _measured(
    segments: Sequence[Segment], scores: Sequence[SegmentScore], seed: int
) -> dict[str, Scores]:
    """Each figure; after it, for those that have an interval, its value in each resample."""
    human = np.array([segment.score for segment in segments], dtype=float)
    length = np.array([len(segment.mt) for segment in segments], dtype=float)
    said, sigma, low, high = np.array([(s.score, s.sigma, s.low, s.high) for s in scores], float).T
    errors = np.abs(human - said)
    means = {
        "sharpness": sigma**2,
        "coverage": (low <= human) & (human <= high),
        "width": high - low,
    }
    correlations = {"pps": (human, said), "ups": (errors, sigma)}
    found = {"length_pps": [pearson(human, -length)], "length_ups": [pearson(errors, length)]}
    if np.isnan(sigma).any():
        means, correlations = {}, {"pps": correlations["pps"]}
    else:
        found |= {"ece": [np.array([ece(errors, sigma)])], "nll": [np.array([nll(errors, sigma)])]}
    for weights in (np.ones((1, len(human))), *resamples([s.src for s in segments], seed)):
        for name, sides in correlations.items():
            found.setdefault(name, []).append(pearson(*sides, weights))
        for name, values in means.items():
            found.setdefault(name, []).append(weights @ values / weights.sum(1))
    return {name: np.concatenate(blocks) for name, blocks in found.items()}


def _figures(found: dict[str, Scores], rows: int) -> Figures:
    defined = {name: values for name, values in found.items() if not np.isnan(values[0])}
    spans = {name: interval(values[1:]) for name, values in defined.items() if len(values) > 1}
    return Figures(
        rows=rows,
        **{n: float(defined[n][0]) if n in defined else None for n in (*_FIGURES, *_BASELINES)},
        intervals={name: span for name, span in spans.items() if span},
    )

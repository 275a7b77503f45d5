"""Comparing a metric's scores with people's, and systems with one another."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from prudent.core.errors import InputError
from prudent.core.measures import pearson
from prudent.core.notes import logger, warn_once
from prudent.core.segment import Segment, require_field
from prudent.core.stats import Scores, interval, resamples
from prudent.metric.intervals import ece, nll
from prudent.metric.results import (
    Comparison,
    Difference,
    Figures,
    MetricEvaluation,
    SegmentScore,
    SystemScore,
)

UNNAMED_PAIR = "unnamed"

_FIGURES = ("pps", "ups", "ece", "sharpness", "nll", "coverage", "width")
_BASELINES = ("length_pps", "length_ups")

_FEWEST_SOURCES = 10
_NO_GAP = 1e-6  # equal texts in different batches can differ by rounding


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


def shared_segments(segments: Sequence[Segment]) -> dict[str, list[Segment]]:
    """Return each system's translations of the sources that all have, in one order."""
    require_field(segments, "system", "give a system column, or a -t for each system")
    if len(pairs := {segment.lp for segment in segments}) > 1:
        raise InputError(f"compare one language pair at a time; these rows hold {len(pairs)}")
    seen: Counter[tuple[str, str]] = Counter()
    systems: dict[str, dict[tuple[str, int], Segment]] = {}
    for segment in segments:
        name = str(segment.system)
        seen[name, segment.src] += 1
        systems.setdefault(name, {})[segment.src, seen[name, segment.src]] = segment
    if len(systems) < 2:
        raise InputError("there is only one system; give another with -t, or in the system column")
    shared = sorted(set.intersection(*map(set, systems.values())))
    if (sources := len({source for source, _ in shared})) < _FEWEST_SOURCES:
        raise InputError(
            f"the systems share {sources} sources, and an interval needs at least {_FEWEST_SOURCES}"
        )
    if left_out := len(segments) - len(shared) * len(systems):
        logger.warning(f"left out {left_out:,} rows, whose source some system did not translate")
    return {name: [own[key] for key in shared] for name, own in systems.items()}


def compare_scores(sources: Sequence[str], scores: dict[str, list[SegmentScore]]) -> Comparison:
    names = sorted(scores, key=lambda name: -np.mean([found.score for found in scores[name]]))
    table = np.array([[found.score for found in scores[name]] for name in names]).T
    drawn = np.vstack([w @ table / w.sum(1, keepdims=True) for w in resamples(sources)])
    means, edges = table.mean(0).tolist(), (0.025, 0.975)
    lows, highs = np.quantile(drawn, edges, axis=0).tolist()
    flagged = [sum(bool(found.flags) for found in scores[name]) for name in names]
    systems = list(map(SystemScore, names, means, lows, highs, flagged))
    differences = []
    for first, second in combinations(range(len(names)), 2):
        low, high = np.quantile(drawn[:, first] - drawn[:, second], edges).tolist()
        gap = means[first] - means[second]
        differences.append(Difference(names[first], names[second], gap, low, high, low > _NO_GAP))
    return Comparison(len(sources), systems, differences)


def _measured(
    segments: Sequence[Segment], scores: Sequence[SegmentScore], seed: int
) -> dict[str, Scores]:
    """Return each figure, followed by its value in each resample if it has an interval."""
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

"""Systems against one another, by a paired bootstrap (Koehn 2004)."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from prudent.core.errors import InputError
from prudent.core.notes import logger
from prudent.core.segment import Segment, require_field
from prudent.core.stats.bootstrap import resamples
from prudent.metric.results import Comparison, Difference, SegmentScore, SystemScore

_FEWEST_SOURCES = 10
_NO_GAP = 1e-6  # equal texts in different batches can differ by rounding


def shared_segments(segments: Sequence[Segment]) -> dict[str, list[Segment]]:
    """Each system's translations of the sources that all have, in one order."""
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

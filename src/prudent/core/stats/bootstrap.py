"""Bootstrap intervals. All scores are measured on the same resamples, so their gaps are paired."""

from collections.abc import Hashable, Iterator, Sequence
from typing import TypeAlias

import numpy as np

from prudent.core.stats.arrays import Scores
from prudent.core.text import number_distinct

Interval: TypeAlias = tuple[float, float]

RESAMPLES = 1000
_CELLS = 1 << 21
_MOST_UNDEFINED = 0.025


def resamples(groups: Sequence[Hashable], seed: int = 0) -> Iterator[Scores]:
    """How often each row is drawn, [resamples, rows], a block at a time. Groups are drawn whole."""
    distinct, group_of = number_distinct(groups)
    random, even = np.random.default_rng(seed), np.full(len(distinct), 1 / len(distinct))
    size = max(1, _CELLS // len(groups))
    for start in range(0, RESAMPLES, size):
        counts = random.multinomial(len(distinct), even, min(size, RESAMPLES - start))
        yield counts[:, group_of].astype(np.float64)


def interval(values: Scores) -> Interval | None:
    """The middle 95%; None if the measure is undefined in too many resamples."""
    if np.isnan(values).mean() > _MOST_UNDEFINED:
        return None
    low, high = np.nanquantile(values, [0.025, 0.975])
    return float(low), float(high)

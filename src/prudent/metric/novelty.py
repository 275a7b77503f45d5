"""How unlike the calibration rows a source is. Sigma cannot say, as it never saw the new text.

It goes by the Mahalanobis distance of the top layer's direction. Short texts lie farther out in any
domain, so the part of the distance that length explains is taken off.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from prudent.core.notes import warn_once
from prudent.core.segment import Segment
from prudent.core.settings.metric import ALL_PAIRS
from prudent.core.stats.arrays import Flags, Scores
from prudent.core.text import number_distinct

FEWEST_SOURCES, MOST_SOURCES = 50, 2000

_AXES = 128
_SHRINKAGE = 0.5  # added to each axis's variance, whose mean is 1
_FOLDS = 5
_FAR = 3.5  # standard deviations
_MOVED = 0.7  # a file's mean novelty, which is 0.5 if it is like the calibration rows
_ENOUGH_TO_TELL = 30  # sources


class _Cloud(NamedTuple):
    centre: Scores
    scale: Scores
    axes: Scores  # each shortened by how little it shrinks a distance

    @classmethod
    def around(cls, vectors: Scores) -> Self:
        centre, scale = vectors.mean(0), vectors.std(0).clip(min=1e-6)
        _, sizes, axes = np.linalg.svd((vectors - centre) / scale, full_matrices=False)
        variances = sizes[:_AXES, None] ** 2 / len(vectors)
        return cls(centre, scale, axes[:_AXES] * np.sqrt(variances / (variances + _SHRINKAGE)))

    def log_distances(self, vectors: Scores) -> Scores:
        units = (vectors - self.centre) / self.scale
        squares = (units**2).sum(1) - ((units @ self.axes.T) ** 2).sum(1)
        return np.asarray(np.log(squares.clip(min=1e-9)))


@dataclass(frozen=True)
class UsualSources:
    """
    Attributes:
        lines: For each language pair: the slope by log length, and the range that it holds in.
        levels: For each: its sources' distances from the other documents, less that line, sorted.
    """

    cloud: _Cloud
    lines: Mapping[str, Scores]
    levels: Mapping[str, Scores]

    @classmethod
    def fit(cls, rows: Sequence[Segment], vectors: Scores) -> Self:
        """`rows` have distinct sources."""
        vectors = _directions(vectors)
        documents = np.array(number_distinct(row.doc or row.src for row in rows)[1])
        folds = (documents if documents.max() >= 2 * _FOLDS else np.arange(len(rows))) % _FOLDS
        distances, lengths = np.empty(len(rows)), _log_lengths(rows)
        for held in (folds == fold for fold in range(_FOLDS)):
            distances[held] = _Cloud.around(vectors[~held]).log_distances(vectors[held])
        lines, levels = {}, {}
        for lp in (ALL_PAIRS, *sorted({row.lp for row in rows if row.lp})):
            own = np.array([lp in (ALL_PAIRS, row.lp) for row in rows])
            if own.sum() >= FEWEST_SOURCES:
                apart = lengths[own] - lengths[own].mean()
                slope = apart @ distances[own] / max(apart @ apart, 1e-9)
                lines[lp] = np.array([slope, lengths[own].min(), lengths[own].max()])
                levels[lp] = np.sort(distances[own] - slope * lengths[own])
        # Of the size that the levels were measured against, as a larger cloud is nearer to all.
        return cls(_Cloud.around(vectors[folds > 0]), lines, levels)

    def novelty(self, rows: Sequence[Segment], vectors: Scores) -> tuple[Scores, Flags]:
        """The share of calibration's sources that are nearer, and whether each is far outside."""
        distances, lengths = self.cloud.log_distances(_directions(vectors)), _log_lengths(rows)
        groups = np.array([row.lp if row.lp in self.levels else ALL_PAIRS for row in rows])
        shares, is_far = np.empty(len(rows)), np.empty(len(rows), bool)
        for lp in {*groups.tolist()}:
            own, levels, (slope, *span) = groups == lp, self.levels[lp], self.lines[lp]
            found = distances[own] - slope * lengths[own].clip(*span)
            shares[own] = np.searchsorted(levels, found) / len(levels)
            is_far[own] = found > max(levels[-1], levels.mean() + _FAR * levels.std())
        return shares, is_far

    def arrays(self) -> dict[str, Scores]:
        named = dict(self.cloud._asdict())
        for lp, levels in self.levels.items():
            named |= {f"line:{lp}": self.lines[lp], f"levels:{lp}": levels}
        return {name: np.ascontiguousarray(array, np.float32) for name, array in named.items()}

    @classmethod
    def from_arrays(cls, named: Mapping[str, Scores]) -> Self:
        pairs = [name.removeprefix("line:") for name in named if name.startswith("line:")]
        lines, levels = ({lp: named[f"{k}:{lp}"] for lp in pairs} for k in ("line", "levels"))
        return cls(_Cloud(*map(named.__getitem__, _Cloud._fields)), lines, levels)


class Watch:
    """Says once that the rows of a file, taken together, have moved."""

    def __init__(self) -> None:
        self._count, self._total = 0, 0.0

    def add(self, rows: Sequence[Segment], shares: Scores) -> None:
        distinct = dict(zip((row.src for row in rows), shares.tolist(), strict=True))
        self._count += len(distinct)
        self._total += sum(distinct.values())
        if self._count >= _ENOUGH_TO_TELL and self._total > _MOVED * self._count:
            warn_once(
                "these sources are unlike those that the metric was calibrated on (see `novelty`), "
                "so its intervals may not hold; calibrate it on text like this with "
                "`prudent metric calibrate`"
            )


def _directions(vectors: Scores) -> Scores:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-9))


def _log_lengths(rows: Sequence[Segment]) -> Scores:
    return np.log1p([len(row.src) for row in rows])

"""Telling whether a source, or a file of them, is unlike those that a metric was calibrated on."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from prudent.core.cache import key_of
from prudent.core.segment import Segment
from prudent.core.settings.metric import ALL_PAIRS
from prudent.core.stats import Flags, Scores, number_distinct

FEWEST_SOURCES, MOST_SOURCES = 50, 1000  # of a language pair
SURVEYED = 64  # sources of each pair in a file

_AXES = 128
_SHRINKAGE = 0.5  # added to each axis's variance, whose mean is 1
_FOLDS = 5
_NOVEL_ROW = 0.95
_NOVEL_FILE = 0.65  # a file's mean novelty, which is 0.5 if it is like the calibration rows
_BEYOND_CHANCE = 2.33  # standard errors, which chance passes in 1% of files


class _Cloud(NamedTuple):
    """A Gaussian with shrinkage, fitted to vectors."""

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
    """What the calibration rows' sources are like, by which a new source's novelty is told.

    The measure is the Mahalanobis distance of the top layer's direction. Long texts lie nearer in
    any domain, so what their length explains is added back.

    Attributes:
        clouds: For each language pair. In one cloud for all, the languages would hide the domains.
        lines: For each: the slope by log length, and the range that it holds in.
        levels: For each: its sources' distances from the other documents, less that line, sorted.
    """

    clouds: Mapping[str, _Cloud]
    lines: Mapping[str, Scores]
    levels: Mapping[str, Scores]

    @classmethod
    def fit(cls, rows: Sequence[Segment], vectors: Scores) -> Self:
        """Fit to rows whose sources are distinct within a pair, and which are in no order."""
        vectors, pairs = _directions(vectors), {row.lp for row in rows}
        clouds, lines, levels = {}, {}, {}
        for lp in (ALL_PAIRS, *sorted(filter(None, pairs) if len(pairs) > 1 else ())):
            own = np.flatnonzero([lp in (ALL_PAIRS, row.lp) for row in rows])[:MOST_SOURCES]
            if len(own) >= FEWEST_SOURCES:
                clouds[lp], lines[lp], levels[lp] = _fitted([rows[i] for i in own], vectors[own])
        return cls(clouds, lines, levels)

    def novelty(self, rows: Sequence[Segment], vectors: Scores) -> tuple[Scores, Flags]:
        """Return the share of sources that are nearer than each row, and whether it is far out."""
        vectors, lengths = _directions(vectors), _log_lengths(rows)
        groups = np.array([row.lp if row.lp in self.levels else ALL_PAIRS for row in rows])
        shares, is_longer = np.empty(len(rows)), np.empty(len(rows), bool)
        for lp in {*groups.tolist()}:
            own, levels, (slope, *span) = groups == lp, self.levels[lp], self.lines[lp]
            distances = self.clouds.get(lp, self.clouds[ALL_PAIRS]).log_distances(vectors[own])
            found = distances - slope * lengths[own].clip(*span)
            shares[own] = np.searchsorted(levels, found) / len(levels)
            is_longer[own] = lengths[own] > span[1] + math.log(1.25)
        return shares, is_longer | (shares > _NOVEL_ROW)

    def arrays(self) -> dict[str, Scores]:
        named: dict[str, Scores] = {}
        for lp, levels in self.levels.items():
            named |= {f"line:{lp}": self.lines[lp], f"levels:{lp}": levels}
        for lp, cloud in self.clouds.items():
            named |= dict(zip(_names(lp), cloud, strict=True))
        return {
            name: np.ascontiguousarray(array, np.float16 if array.ndim > 1 else np.float32)
            for name, array in named.items()
        }

    @classmethod
    def from_arrays(cls, named: Mapping[str, Scores]) -> Self:
        pairs = [name.removeprefix("line:") for name in named if name.startswith("line:")]
        lines, levels = ({lp: named[f"{k}:{lp}"] for lp in pairs} for k in ("line", "levels"))
        with_cloud = (lp for lp in pairs if lp == ALL_PAIRS or _names(lp)[0] in named)
        clouds = {lp: _Cloud(*map(named.__getitem__, _names(lp))) for lp in with_cloud}
        return cls(clouds, lines, levels)


def some_sources(rows: Iterable[Segment], most: int) -> list[Segment]:
    """Return a row for up to `most` sources of each pair, by a hash and so in any order alike."""
    chosen: dict[str | None, dict[bytes, Segment]] = {}
    for row in rows:
        (own := chosen.setdefault(row.lp, {})).setdefault(key_of(row.src), row)
        if len(own) > most:
            del own[max(own)]
    keyed = [(key, lp or "", row) for lp, own in chosen.items() for key, row in own.items()]
    return [row for *_, row in sorted(keyed, key=lambda item: item[:2])]


def are_novel(shares: Scores) -> bool:
    """Return whether these novelties, of distinct sources, are together too high for chance."""
    by_chance = 0.5 + _BEYOND_CHANCE / math.sqrt(12 * len(shares))
    return bool(shares.mean() > max(_NOVEL_FILE, by_chance))


def _fitted(rows: Sequence[Segment], vectors: Scores) -> tuple[_Cloud, Scores, Scores]:
    documents = np.array(number_distinct(row.doc or row.src for row in rows)[1])
    folds = (documents if documents.max() >= 2 * _FOLDS else np.arange(len(rows))) % _FOLDS
    distances, lengths = np.empty(len(rows)), _log_lengths(rows)
    for held in (folds == fold for fold in range(_FOLDS)):
        cloud = _Cloud.around(vectors[~held])
        distances[held] = cloud.log_distances(vectors[held])
    apart, span = lengths - lengths.mean(), (np.median(lengths), lengths.max())
    slope = apart @ distances / max(apart @ apart, 1e-9)
    # The last fold's cloud is kept, as one of all the rows would be nearer to any source.
    return cloud, np.array([slope, *span]), np.sort(distances - slope * lengths.clip(*span))


def _names(lp: str) -> list[str]:
    return [name + f":{lp}" * (lp != ALL_PAIRS) for name in _Cloud._fields]


def _directions(vectors: Scores) -> Scores:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-9))


def _log_lengths(rows: Sequence[Segment]) -> Scores:
    return np.log1p([len(row.src) for row in rows])

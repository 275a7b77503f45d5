"""Turning a method's raw spread into a sigma and an interval, and measuring a row's novelty."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtri

from prudent.core import checks
from prudent.core.errors import UnreachableError
from prudent.core.notes import warn_once
from prudent.core.segment import Segment
from prudent.core.settings.metric import ALL_PAIRS, DEFAULT_COVERAGE, VARIANCE_FITS
from prudent.core.stats import Flags, Scores, number_distinct

SIGMA_FLOOR = 1e-6
LEVELS = np.linspace(0, 1, 100)

_HALF_WIDTHS = ndtri((1 + LEVELS) / 2)

FEWEST_SOURCES, MOST_SOURCES = 50, 2000

_AXES = 128
_SHRINKAGE = 0.5  # added to each axis's variance, whose mean is 1
_FOLDS = 5
_FAR_OUT = 3.5  # standard deviations
_NOVEL_FILE = 0.7  # a file's mean novelty, which is 0.5 if it is like the calibration rows
_ENOUGH_TO_TELL = 30  # sources, before a file is called novel

_ENOUGH_ALONE = 200  # rows, for a language pair to get a variance of its own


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

    The measure is the Mahalanobis distance of the top layer's direction. Short texts lie farther
    out in any domain, so the part of the distance that length explains is taken off.

    Attributes:
        lines: For each language pair: the slope by log length, and the range that it holds in.
        levels: For each: its sources' distances from the other documents, less that line, sorted.
    """

    cloud: _Cloud
    lines: Mapping[str, Scores]
    levels: Mapping[str, Scores]

    @classmethod
    def fit(cls, rows: Sequence[Segment], vectors: Scores) -> Self:
        """Fit to rows whose sources are distinct."""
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
        """Return the share of sources that are nearer than each row, and whether it is far out."""
        distances, lengths = self.cloud.log_distances(_directions(vectors)), _log_lengths(rows)
        groups = np.array([row.lp if row.lp in self.levels else ALL_PAIRS for row in rows])
        shares, is_far = np.empty(len(rows)), np.empty(len(rows), bool)
        for lp in {*groups.tolist()}:
            own, levels, (slope, *span) = groups == lp, self.levels[lp], self.lines[lp]
            found = distances[own] - slope * lengths[own].clip(*span)
            shares[own] = np.searchsorted(levels, found) / len(levels)
            is_far[own] = found > max(levels[-1], levels.mean() + _FAR_OUT * levels.std())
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
    """Warns once if a file's rows, taken together, are unlike the calibration rows."""

    def __init__(self) -> None:
        self._count, self._total = 0, 0.0

    def add(self, rows: Sequence[Segment], shares: Scores) -> None:
        distinct = dict(zip((row.src for row in rows), shares.tolist(), strict=True))
        self._count += len(distinct)
        self._total += sum(distinct.values())
        if self._count >= _ENOUGH_TO_TELL and self._total > _NOVEL_FILE * self._count:
            warn_once(
                "these sources are unlike those that the metric was calibrated on (see `novelty`), "
                "so its intervals may not hold; calibrate it on text like this with "
                "`prudent metric calibrate`"
            )


class Errors(NamedTuple):
    """For some segments: people's score less the metric's, the raw spread, and the pair."""

    values: Scores
    spreads: Scores
    pairs: Sequence[str | None]

    def by_pair(self) -> dict[str, tuple[Scores, Scores]]:
        named = np.array(self.pairs, dtype=object)
        groups = {lp: named == lp for lp in sorted({lp for lp in self.pairs if lp})}
        groups = {ALL_PAIRS: np.full(len(named), True), **groups}
        return {lp: (self.values[own], self.spreads[own]) for lp, own in groups.items()}


@dataclass(frozen=True)
class ErrorBars:
    """What calibration found, for each language pair and for `ALL_PAIRS`.

    Attributes:
        variances: (a, b), where sigma² = a² + (b * spread)².
        ratios: Each held-out segment's signed error over its sigma, sorted.
        usual: What their sources are like, where the metric has an encoder.
    """

    variances: Mapping[str, tuple[float, float]]
    ratios: Mapping[str, Scores]
    usual: UsualSources | None = None

    @classmethod
    def fit(cls, for_variance: Errors, held_out: Errors, how: str) -> Self:
        """Fit the variances and record the held-out errors.

        A conformal interval does not change when every sigma is scaled alike. So the held-out rows
        may set that one factor, and only the balance of a and b needs rows of its own.
        """
        require_enough(len(held_out.values), DEFAULT_COVERAGE)
        apart, variances, ratios = for_variance.by_pair(), {}, {}
        for lp, (errors, spreads) in held_out.by_pair().items():
            own = apart[lp if len(apart.get(lp, [()])[0]) >= _ENOUGH_ALONE else ALL_PAIRS]
            scaling = (errors, spreads)
            if len(errors) < _ENOUGH_ALONE:
                scaling = (np.append(errors, own[0]), np.append(spreads, own[1]))
            a, b = variances[lp] = fit_variance(own, scaling, how)
            ratios[lp] = np.sort(errors / np.maximum(np.hypot(a, b * spreads), SIGMA_FLOOR))
        return cls(variances, ratios)

    @property
    def pairs(self) -> list[str]:
        return [lp for lp in self.ratios if lp != ALL_PAIRS]

    @property
    def overall_variance(self) -> tuple[float, float]:
        return self.variances[ALL_PAIRS]

    def sigma(self, spread: float, group: str) -> float:
        a, b = self.variances[group]
        return max(math.hypot(a, b * spread), SIGMA_FLOOR)

    def group_for(self, lp: str | None, coverage: float, per_pair: bool) -> tuple[str, str | None]:
        """Return the group whose errors set this pair's interval, and why it lacks a guarantee."""
        if self.pairs and lp not in self.pairs:
            which = f"{lp} is not among them" if lp else "these rows name none (give it with `lp`)"
            return ALL_PAIRS, f"the metric was calibrated on {', '.join(self.pairs)}, and {which}"
        if lp and not self.pairs:
            return ALL_PAIRS, f"the metric was calibrated on rows of no named pair, not on {lp}"
        if not (per_pair and lp):
            return ALL_PAIRS, None
        if (count := len(self.ratios[lp])) < fewest_for(coverage):
            return ALL_PAIRS, f"{lp} has only {count} of the {fewest_for(coverage)} rows it needs"
        return lp, None

    def chance_below(self, group: str, ratio: float) -> float:
        """Return the chance that people's score is under ours plus `ratio` sigmas."""
        ratios = self.ratios[group]
        return float((np.searchsorted(ratios, ratio) + 0.5) / (len(ratios) + 1))


def fit_variance(
    balancing: tuple[Scores, Scores], scaling: tuple[Scores, Scores], how: str
) -> tuple[float, float]:
    """Return (a, b) from two sets of errors and spreads. "scale" has a = 0 and the likeliest b.

    "ece" balances a against b by likelihood, and then scales both for the least ECE. ECE alone
    hardly tells one balance from another, and may throw the ranking away.
    """
    checks.one_of("variance fit", how, VARIANCE_FITS)
    if np.ptp(balancing[1]) == 0:
        return float(np.sqrt(np.mean(scaling[0] ** 2))), 0.0
    typical = float(np.sqrt(np.mean(balancing[1] ** 2)))

    def likeliest(share: float, errors: Scores, spreads: Scores) -> tuple[float, float, Scores]:
        a, b = typical * math.sqrt(share), math.sqrt(1 - share)
        sigmas = np.maximum(np.hypot(a, b * spreads), SIGMA_FLOOR)
        factor = float(np.sqrt(np.mean((errors / sigmas) ** 2)))
        return a * factor, b * factor, sigmas * factor

    if how == "scale":
        return likeliest(0, *scaling)[:2]
    shares = np.linspace(0, 0.98, 50).tolist()
    share = min(shares, key=lambda share: nll(balancing[0], likeliest(share, *balancing)[2]))
    a, b, sigmas = likeliest(share, *scaling)
    factor = min(np.geomspace(0.25, 2, 200).tolist(), key=lambda f: ece(scaling[0], f * sigmas))
    return a * factor, b * factor


def conformal_factor(ratios: Scores, coverage: float) -> float:
    """Return how many sigmas an interval reaches to each side (Zerva and Martins 2024)."""
    require_enough(len(ratios), coverage)
    rank = math.ceil((len(ratios) + 1) * Fraction(str(coverage)))
    return float(np.partition(np.abs(ratios), rank - 1)[rank - 1])


def fewest_for(coverage: float) -> int:
    """Return the fewest calibration rows that give an interval of this coverage."""
    if not 0 < checks.number("coverage", coverage) < 1:
        checks.refuse("coverage", "between 0 and 1, such as 0.9", coverage)
    exact = Fraction(str(coverage))  # in floating point, 10 * (1 - 0.7) rounds up to 4
    return math.ceil(exact / (1 - exact))


def require_enough(rows: int, coverage: float) -> None:
    if rows < (needed := fewest_for(coverage)):
        raise UnreachableError(
            f"an interval that covers {100 * coverage:g}% needs at least {needed:,} calibration "
            f"rows, and there are {rows:,}; calibrate on more scored segments"
        )


def reliability(errors: Scores, sigmas: Scores) -> Scores:
    """Return, for each of `LEVELS`, the share of errors inside its Gaussian interval."""
    ratios = np.sort(np.abs(errors) / np.maximum(sigmas, SIGMA_FLOOR))
    shares: Scores = np.searchsorted(ratios, _HALF_WIDTHS, side="right") / len(ratios)
    return shares


def ece(errors: Scores, sigmas: Scores) -> float:
    return float(np.abs(reliability(errors, sigmas) - LEVELS).mean())


def nll(errors: Scores, sigmas: Scores) -> float:
    sigmas = np.maximum(sigmas, SIGMA_FLOOR)
    return float(np.mean(np.log(sigmas) + (errors / sigmas) ** 2 / 2) + math.log(2 * math.pi) / 2)


def _directions(vectors: Scores) -> Scores:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-9))


def _log_lengths(rows: Sequence[Segment]) -> Scores:
    return np.log1p([len(row.src) for row in rows])

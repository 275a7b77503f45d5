"""Turning a method's raw spread into a sigma and an interval."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np

from prudent.core import checks
from prudent.core.errors import UnreachableError
from prudent.core.settings.metric import ALL_PAIRS, DEFAULT_COVERAGE, VARIANCE_FITS
from prudent.core.stats import Scores
from prudent.metric.novelty import UsualSources

SIGMA_FLOOR = 1e-6
LEVELS = np.linspace(0, 1, 100)

_HALF_WIDTHS = np.array([*(NormalDist().inv_cdf((1 + level) / 2) for level in LEVELS[:-1]), np.inf])

_ENOUGH_ALONE = 200  # rows, for a language pair to get a variance of its own
_KNOTS, _STIFFNESS = 8, 20.0

BORROWED = "?"
"""The group whose errors set the interval of a pair that has none of its own."""

_FLAT = np.zeros((2, 1))


class Errors(NamedTuple):
    """For some segments: people's score less the metric's, its raw spread and score, and pair."""

    values: Scores
    spreads: Scores
    means: Scores
    pairs: Sequence[str | None]

    def by_pair(self) -> dict[str, "Errors"]:
        named = np.array(self.pairs, dtype=object)
        groups = {lp: named == lp for lp in sorted({lp for lp in self.pairs if lp})}
        own = {
            lp: Errors(self.values[at], self.spreads[at], self.means[at], named[at].tolist())
            for lp, at in groups.items()
        }
        return {ALL_PAIRS: self, **own}

    def along(self, curve: Scores) -> tuple[Scores, Scores]:
        """Return the errors, and the spreads as this curve corrects them."""
        return self.values, self.spreads * _height(curve, self.means)


@dataclass(frozen=True)
class ErrorBars:
    """What calibration found, for each language pair, for `ALL_PAIRS` and for `BORROWED`.

    Attributes:
        variances: (a, b), where sigma² = a² + (b * curve(score) * spread)².
        ratios: Each held-out segment's signed error over its sigma, sorted.
        usual: What their sources are like, where the metric has an encoder.
        curves: Some scores, above the log of the curve's height at each. With none, it is 1.
    """

    variances: Mapping[str, tuple[float, float]]
    ratios: Mapping[str, Scores]
    usual: UsualSources | None = None
    curves: Mapping[str, Scores] = field(default_factory=dict)

    @classmethod
    def fit(cls, for_variance: Errors, held_out: Errors, how: str) -> Self:
        """Fit the variances and record the held-out errors.

        A conformal interval does not change when every sigma is scaled alike. So the held-out rows
        may set that one factor, and only the curve and the balance of a and b need other rows.
        """
        require_enough(len(held_out.values), DEFAULT_COVERAGE)
        apart, variances, ratios, curves = for_variance.by_pair(), {}, {}, {}
        for lp, held in held_out.by_pair().items():
            is_alone = lp in apart and len(apart[lp].values) >= _ENOUGH_ALONE
            own = apart[lp] if is_alone else for_variance
            if how == "curve" and np.ptp(own.spreads) > 0:
                curves[lp] = fit_curve(own)
            balancing = own.along(curves.get(lp, _FLAT))
            errors, spreads = scaling = held.along(curves.get(lp, _FLAT))
            if len(errors) < _ENOUGH_ALONE:
                scaling = (np.append(errors, balancing[0]), np.append(spreads, balancing[1]))
            a, b = variances[lp] = fit_variance(balancing, scaling, how)
            ratios[lp] = np.sort(errors / np.maximum(np.hypot(a, b * spreads), SIGMA_FLOOR))
        bars = cls(variances, ratios, None, curves)
        return bars.lending(held_out) if len(bars.pairs) > 1 else bars

    def lending(self, errors: Errors) -> Self:
        """Return a copy that lends other pairs the errors of the pair that needs most room.

        They are mirrored, as one pair's bias says nothing of another's.
        """
        ratios = [
            own.values / self.sigma(own.spreads, own.means, ALL_PAIRS)
            for own in errors.by_pair().values()
            if len(own.values) >= min(_ENOUGH_ALONE, len(errors.values))
        ]
        widest = max(ratios, key=lambda own: conformal_factor(own, DEFAULT_COVERAGE))
        growth = max(1.0, float(np.sqrt(np.mean(widest**2))))
        a, b = self.overall_variance
        curves = {BORROWED: self.curves[ALL_PAIRS]} if ALL_PAIRS in self.curves else {}
        return replace(
            self,
            variances={**self.variances, BORROWED: (a * growth, b * growth)},
            ratios={**self.ratios, BORROWED: np.sort(np.append(widest, -widest)) / growth},
            curves={**self.curves, **curves},
        )

    @property
    def pairs(self) -> list[str]:
        return [lp for lp in self.ratios if lp not in (ALL_PAIRS, BORROWED)]

    @property
    def overall_variance(self) -> tuple[float, float]:
        return self.variances[ALL_PAIRS]

    def factor(self, means: Scores | float, group: str) -> Scores:
        """Return what the raw spread is multiplied by at these scores."""
        return self.variances[group][1] * _height(self.curves.get(group, _FLAT), means)

    def sigma(self, spreads: Scores | float, means: Scores | float, group: str) -> Scores:
        sigmas = np.hypot(self.variances[group][0], self.factor(means, group) * spreads)
        return np.asarray(np.maximum(sigmas, SIGMA_FLOOR))

    def group_for(self, lp: str | None, coverage: float, per_pair: bool) -> tuple[str, str | None]:
        """Return the group whose errors set this pair's interval, and why those are borrowed."""
        needed = fewest_for(coverage)
        lender = BORROWED if len(self.ratios.get(BORROWED, ())) >= 2 * needed else ALL_PAIRS
        if self.pairs and lp not in self.pairs:
            which = f"{lp} is not among them" if lp else "these rows name none (give it with `lp`)"
            return lender, f"the metric was calibrated on {', '.join(self.pairs)}, and {which}"
        if lp and not self.pairs:
            return lender, f"the metric was calibrated on rows of no named pair, not on {lp}"
        if not (per_pair and lp):
            return ALL_PAIRS, None
        if (count := len(self.ratios[lp])) < needed:
            return lender, f"{lp} has only {count} of the {needed} rows it needs"
        return lp, None

    def chance_below(self, group: str, ratio: float) -> float:
        """Return the chance that people's score is under ours plus `ratio` sigmas."""
        ratios = self.ratios[group]
        return float((np.searchsorted(ratios, ratio) + 0.5) / (len(ratios) + 1))


def fit_curve(errors: Errors) -> Scores:
    """Return how the errors' size departs from the raw spread's at each score.

    On a bounded scale, errors are largest in the middle, where raters also disagree most. A head
    seldom learns that, as it fits its training rows too well and each pair has its own middle.
    The fit is by Laplace likelihood, which a few huge errors do not sway.
    """
    from scipy.optimize import minimize

    knots = np.unique(np.quantile(errors.means, np.linspace(0.03, 0.97, _KNOTS)))
    basis = np.stack([np.interp(errors.means, knots, own) for own in np.eye(len(knots))], 1)
    sizes = (np.abs(errors.values) + SIGMA_FLOOR) / np.maximum(errors.spreads, SIGMA_FLOOR)
    sizes /= sizes.mean()

    def loss(heights: Scores) -> float:
        logs = basis @ heights
        return float(
            (logs + sizes * np.exp(-logs)).sum() + _STIFFNESS * (np.diff(heights) ** 2).sum()
        )

    return np.stack([knots, minimize(loss, np.zeros(len(knots)), bounds=[(-3, 3)] * len(knots)).x])


def fit_variance(
    balancing: tuple[Scores, Scores], scaling: tuple[Scores, Scores], how: str
) -> tuple[float, float]:
    """Return (a, b) from two sets of errors and spreads. "scale" has a = 0 and the likeliest b.

    Otherwise a is balanced against b by likelihood, and both are scaled for the least ECE. ECE
    alone hardly tells one balance from another, and may throw the ranking away.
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


def _height(curve: Scores, means: Scores | float) -> Scores:
    return np.asarray(np.exp(np.interp(means, curve[0], curve[1])))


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

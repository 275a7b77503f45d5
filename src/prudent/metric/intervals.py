"""From a method's raw spread to a sigma, an interval and a chance. Needs no model."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple, Self

import numpy as np

from prudent.core import checks
from prudent.core.errors import UnreachableError
from prudent.core.settings.metric import ALL_PAIRS, DEFAULT_COVERAGE, VARIANCE_FITS
from prudent.core.stats.arrays import Scores
from prudent.metric.measures import SIGMA_FLOOR, ece, nll
from prudent.metric.novelty import UsualSources

_ENOUGH_ALONE = 200  # rows


class Errors(NamedTuple):
    """Of some segments: human score less ours, the method's raw spread, and the language pair."""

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
        """A conformal interval does not change when every sigma is scaled alike. So the held-out
        rows may set that one factor, and only the balance of a and b needs rows of its own.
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
        """Whose errors make this pair's interval, and why it has no guarantee if it has none."""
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
        """That the human score is less than `ratio` sigmas above ours, going by held-out errors."""
        ratios = self.ratios[group]
        return float((np.searchsorted(ratios, ratio) + 0.5) / (len(ratios) + 1))


def fit_variance(
    balancing: tuple[Scores, Scores], scaling: tuple[Scores, Scores], how: str
) -> tuple[float, float]:
    """(a, b), from two sets of errors and spreads. "scale" has a = 0 and the likeliest b.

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
    """How many sigmas an interval reaches to each side (Zerva and Martins 2024)."""
    require_enough(len(ratios), coverage)
    rank = math.ceil((len(ratios) + 1) * Fraction(str(coverage)))
    return float(np.partition(np.abs(ratios), rank - 1)[rank - 1])


def fewest_for(coverage: float) -> int:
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

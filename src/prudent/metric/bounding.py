"""Giving a score its sigma, its interval and its chance of being below a quality."""

from dataclasses import replace

from prudent.core.notes import warn_once
from prudent.core.settings.metric import IntervalSettings
from prudent.metric.intervals import ErrorBars, conformal_factor
from prudent.metric.results import SegmentScore


class Bounding:
    def __init__(self, bars: ErrorBars, asking: IntervalSettings) -> None:
        self._bars, self._asking = bars, asking
        self._bases: dict[str | None, tuple[str, float, bool]] = {}

    def added(
        self, found: SegmentScore, spread: float, aleatoric: float | None, epistemic: float | None
    ) -> SegmentScore:
        """From the method's raw spread, and the two variances that make it up."""
        bars, below = self._bars, self._asking.below
        if found.lp not in self._bases:
            self._bases[found.lp] = self._basis(found.lp)
        group, factor, guaranteed = self._bases[found.lp]
        sigma, (_, b) = bars.sigma(spread, group), bars.variances[group]
        chance = review = None
        if below is not None:
            chance = bars.chance_below(group, (below - found.score) / sigma)
            review = chance >= self._asking.review_above or bool(found.flags)
        return replace(
            found,
            sigma=sigma,
            low=found.score - factor * sigma,
            high=found.score + factor * sigma,
            guaranteed=guaranteed,
            aleatoric=None if aleatoric is None else b * aleatoric**0.5,
            epistemic=None if epistemic is None else b * epistemic**0.5,
            chance_below=chance,
            review=review,
        )

    def _basis(self, lp: str | None) -> tuple[str, float, bool]:
        group, why_not = self._bars.group_for(lp, self._asking.coverage, self._asking.per_pair)
        factor = conformal_factor(self._bars.ratios[group], self._asking.coverage)
        if why_not:
            warn_once(f"the intervals have no guarantee: {why_not}; see `prudent metric calibrate`")
        return group, factor, why_not is None

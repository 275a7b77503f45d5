"""Giving a score its sigma, its interval and its chance of being below a quality."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from prudent.core.notes import warn_once
from prudent.core.segment import Segment
from prudent.core.settings.metric import IntervalSettings
from prudent.metric.intervals import ErrorBars, conformal_factor
from prudent.metric.novelty import Watch
from prudent.metric.results import SegmentScore

if TYPE_CHECKING:
    from prudent.metric.predicting import Predictor


class Estimate(NamedTuple):
    """A score before any cap, the method's raw spread, and the two variances that make it up.

    Attributes:
        is_usual: Whether the row is of the kind that an interval's promise is about.
        is_kept: It had nothing to translate, and so cannot be poor.
    """

    mean: float
    spread: float
    aleatoric: float | None
    epistemic: float | None
    is_usual: bool
    is_kept: bool


class Bounding:
    def __init__(self, bars: ErrorBars, asking: IntervalSettings) -> None:
        self._bars, self._asking = bars, asking
        self._bases: dict[str | None, tuple[str, float, bool]] = {}
        self._watch = Watch()

    def novelty_of(
        self, predictor: "Predictor", rows: Sequence[Segment]
    ) -> list[tuple[float | None, bool]]:
        """With whether each is far outside the calibration rows."""
        if self._bars.usual is None:
            return [(None, False)] * len(rows)
        shares, is_far = self._bars.usual.novelty(rows, predictor.source_vectors(rows))
        self._watch.add(rows, shares)
        return list(zip(shares.tolist(), is_far.tolist(), strict=True))

    def added(
        self, found: SegmentScore, raw: Estimate, locales: tuple[str, str] | None
    ) -> SegmentScore:
        bars, below = self._bars, self._asking.below
        _, spread, aleatoric, epistemic, is_usual, is_kept = raw
        # The first release stored a pair with its regions.
        lp = named if (named := "-".join(locales or ())) in bars.ratios else found.lp
        if lp not in self._bases:
            self._bases[lp] = self._basis(lp)
        group, factor, guaranteed = self._bases[lp]
        sigma, (_, b) = bars.sigma(spread, group), bars.variances[group]
        chance = review = None
        if below is not None:
            chance = 0.0 if is_kept else bars.chance_below(group, (below - found.score) / sigma)
            review = not is_kept and (chance >= self._asking.review_above or bool(found.flags))
        return replace(
            found,
            sigma=sigma,
            low=found.score - factor * sigma,
            high=raw.mean + factor * sigma,  # a check may be wrong, so a cap only widens it
            guaranteed=guaranteed and is_usual and not is_kept,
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

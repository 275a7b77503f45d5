"""What a sequential calibration keeps between tries, and p-values that allow any number of them.

Each is a bet against the error rate `risk`: a mixture of likelihood ratios, whose wealth seldom
grows large if the bet is wrong (Ville 1939). Wealth depends on counts alone, so no order of the
rows can flatter it.
"""

import math
from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from prudent.core.errors import InputError
from prudent.core.stats import Flags, Scores
from prudent.guarantees.forecast import LIKELY, MOST_QUESTIONS, Forecast
from prudent.guarantees.thresholds import HeldOut, tally, widest_certified

# The bets are those that would pay best at these multiples of the first look's answers.
_SCALES = np.array([1, 4, 16, 64, 256, 1024])
_STAKES = np.array([0.35, 0.3, 0.2, 0.1, 0.03, 0.02])
_SMALLEST_SCALE = 20
_STEPS = 10_000  # in which a bound is found

_SPREAD = 0.1  # of delta, over all thresholds, so that a poor first plan is never final


@dataclass(frozen=True)
class Track:
    """One group's thresholds, fixed at the first try, and the evidence for each since.

    Attributes:
        weights: Each threshold's share of delta.
        rows: For each unit, how many were counted.
        counts: For each unit and threshold: answers at the first try, answers now, errors now.
        p: For each threshold, the least value so far of the larger of the units' p-values.
    """

    thresholds: list[float]
    weights: list[float]
    rows: dict[str, int] = field(default_factory=dict)
    counts: dict[str, list[list[int]]] = field(default_factory=dict)
    p: list[float] = field(default_factory=list)

    @classmethod
    def planned(cls, forecast: Forecast, questions: int, risk: float, delta: float) -> Self:
        weights = forecast.plan(max(questions, math.ceil(40 / risk)), risk, delta).weights
        spread = (1 - _SPREAD) * weights + _SPREAD / len(weights)
        return cls(forecast.thresholds.tolist(), spread.tolist())

    def after(self, new: Mapping[str, tuple[Scores, Flags]], risk: float) -> Self:
        """Return the track with further rows of each unit, given as confidences and errors."""
        rows, counts, p = {}, {}, np.zeros(len(self.thresholds))
        for unit, (confidence, wrong) in new.items():
            answered, errors = tally(confidence, wrong, np.array(self.thresholds))
            first, before, earlier = np.array(
                self.counts.get(unit, np.c_[answered, 0 * p, 0 * p])
            ).T
            now = np.c_[first, before + answered, earlier + errors].astype(int).tolist()
            rows[unit], counts[unit] = self.rows.get(unit, 0) + len(wrong), now
            p = np.maximum(p, [anytime_p_values(n, e, risk, start) for start, n, e in now])
        return replace(self, rows=rows, counts=counts, p=np.minimum(p, self.p or 1).tolist())

    def place(self, risk: float, delta: float) -> int:
        """Return the place of the widest threshold that is certified, or -1 if none is.

        One that passed earlier is withdrawn while more of its answers are wrong than it allows.
        """
        _, answered, errors = np.array([*self.counts.values()]).T
        p = np.where((errors > risk * answered).any(1), 1, self.p)
        return int(widest_certified(p, np.array(self.weights), delta))

    def questions_needed(self, forecast: Forecast, risk: float, delta: float) -> int | None:
        """Return how many more questions make success likely, or None if no number would."""
        unit, more = next(iter(self.counts)), 10
        while more <= MOST_QUESTIONS:
            drawn = zip(self.counts[unit], *(part.T for part in forecast.draw(more)), strict=True)
            p = np.array(
                [anytime_p_values(n + a, e + w, risk, first) for (first, n, e), a, w in drawn]
            ).T
            if (widest_certified(p, np.array(self.weights), delta) >= 0).mean() >= LIKELY:
                return more
            more = math.ceil(more * 1.5)
        return None


@dataclass(frozen=True, kw_only=True)
class Ledger:
    """The target, the rows that were used, and a track for each group.

    Attributes:
        asked: The settings that every try must repeat.
        rows: A digest of each row's question, response and label, run together.
        spent: Digests of the questions that stand for their families, run together.
    """

    asked: Mapping[str, Any]
    tries: int
    rows: str
    spent: str
    tracks: Mapping[str, Track]

    def held_out(self, thresholds: Mapping[str, float | None]) -> HeldOut:
        """Return the counts over all tries, by the first unit."""
        questions = answered = wrong = 0
        for group, track in self.tracks.items():
            unit = next(iter(track.rows))
            questions += track.rows[unit]
            if (threshold := thresholds[group]) is not None:
                _, said, errors = track.counts[unit][track.thresholds.index(threshold)]
                answered, wrong = answered + said, wrong + errors
        return HeldOut(questions, answered, wrong)

    @classmethod
    def from_dict(cls, stored: Any) -> Self:
        """Read a stored ledger without checking its values, which the seal covers."""
        try:
            tracks = {name: Track(**track) for name, track in stored["tracks"].items()}
            return cls(**stored | {"tracks": tracks})
        except (TypeError, KeyError, AttributeError) as error:
            raise InputError("the calibration's ledger is damaged") from error


def anytime_p_values(answered: ArrayLike, errors: ArrayLike, risk: float, first: int = 0) -> Scores:
    """Return p-values that are small if the true error rate is under `risk`.

    `first` is how many answers the first look had. Nobody looked before it, so the chance of ever
    reaching a wealth w is at most the mean of min(1, wealth at that look / w), which is exact
    arithmetic on the binomial and much less than Ville's 1 / w.
    """
    now = _log_wealth(answered, errors, risk, first)
    counts = np.arange(first + 1)
    then = _log_wealth(first, counts, risk, first)  # falls as the errors rise
    reached = np.searchsorted(-then, -now + 1e-9)  # how many of the counts are as wealthy
    # Weighed by its wealth, the binomial at `risk` is the mixture of those that were bet on.
    rest = 1 - _binomial_cdf(reached - 1, first, _rates(risk, first)[:, None]).T @ _STAKES
    later = np.maximum(rest.reshape(now.shape), 0) * np.exp(-np.maximum(now, -50))
    p: Scores = np.minimum(1, _binomial_cdf(reached - 1, first, risk).reshape(now.shape) + later)
    return p


def anytime_bounds(errors: int, answered: int, delta: float) -> tuple[float, float]:
    """Bound the error rate from both sides. Each bound is ever wrong with a chance of delta."""

    def highest(errors: int) -> float:
        def is_refuted(step: int) -> bool:
            return bool(anytime_p_values(answered, errors, step / _STEPS) <= delta)

        return bisect_left(range(_STEPS), True, 1, key=is_refuted) / _STEPS

    return 1 - highest(answered - errors), highest(errors)


def _rates(risk: float, first: int) -> Scores:
    gaps = 2 * np.sqrt(risk * (1 - risk) / (max(first, _SMALLEST_SCALE) * _SCALES))
    rates: Scores = np.maximum(risk - gaps, risk / 20)
    return rates


def _log_wealth(answered: ArrayLike, errors: ArrayLike, risk: float, first: int) -> Scores:
    rates = _rates(risk, first)
    wrong = np.asarray(errors, dtype=np.float64)[..., None]
    right = np.asarray(answered)[..., None] - wrong
    ratios = wrong * np.log(rates / risk) + right * np.log((1 - rates) / (1 - risk))
    return np.asarray(np.logaddexp.reduce(ratios + np.log(_STAKES), axis=-1))


def _binomial_cdf(errors: ArrayLike, answered: int, rate: ArrayLike) -> Scores:
    from scipy.special import bdtr

    flat = np.ravel(errors)
    return np.where(flat < 0, 0, bdtr(np.maximum(flat, 0), answered, rate))

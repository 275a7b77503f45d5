"""What a sequential calibration keeps from one try to the next."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from prudent.core.errors import InputError
from prudent.core.stats.arrays import Flags, Scores
from prudent.guarantees.anytime import p_below
from prudent.guarantees.forecast import LIKELY, MOST_QUESTIONS, Forecast
from prudent.guarantees.thresholds import tally, widest_certified

_SPREAD = 0.1  # of delta, over all thresholds, so that a poor first plan is never final


@dataclass(frozen=True)
class Track:
    """One group's thresholds, fixed at the first try, and the evidence for each since.

    Attributes:
        weights: Each threshold's share of delta.
        rows: For each unit, how many were counted.
        counts: For each unit and threshold: answers at the first try, answers now, errors now.
        p: The least so far, of the larger of the units' p-values.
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
        """With these further rows of each unit: their confidence, and which are wrong."""
        rows, counts, p = {}, {}, np.zeros(len(self.thresholds))
        for unit, (confidence, wrong) in new.items():
            answered, errors = tally(confidence, wrong, np.array(self.thresholds))
            first, before, earlier = np.array(
                self.counts.get(unit, np.c_[answered, 0 * p, 0 * p])
            ).T
            now = np.c_[first, before + answered, earlier + errors].astype(int).tolist()
            rows[unit], counts[unit] = self.rows.get(unit, 0) + len(wrong), now
            p = np.maximum(p, [p_below(n, e, risk, start) for start, n, e in now])
        return replace(self, rows=rows, counts=counts, p=np.minimum(p, self.p or 1).tolist())

    def place(self, risk: float, delta: float) -> int:
        """Of the widest threshold that is certified; -1 if none is.

        One that passed earlier is withdrawn while more of its answers are wrong than it allows.
        """
        _, answered, errors = np.array([*self.counts.values()]).T
        p = np.where((errors > risk * answered).any(1), 1, self.p)
        return int(widest_certified(p, np.array(self.weights), delta))

    def questions_needed(self, forecast: Forecast, risk: float, delta: float) -> int | None:
        """Further ones that make success likely, by a forecast for these very thresholds."""
        unit, more = next(iter(self.counts)), 10
        while more <= MOST_QUESTIONS:
            drawn = zip(self.counts[unit], *(part.T for part in forecast.draw(more)), strict=True)
            p = np.array([p_below(n + a, e + w, risk, first) for (first, n, e), a, w in drawn]).T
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

    def figures(self, thresholds: Mapping[str, float | None]) -> dict[str, int]:
        """Over all tries, by the first unit: the questions counted, those answered, the errors."""
        questions = answered = wrong = 0
        for group, track in self.tracks.items():
            unit = next(iter(track.rows))
            questions += track.rows[unit]
            if (threshold := thresholds[group]) is not None:
                _, said, errors = track.counts[unit][track.thresholds.index(threshold)]
                answered, wrong = answered + said, wrong + errors
        return {"questions": questions, "answered": answered, "wrong": wrong}

    @classmethod
    def from_dict(cls, stored: Any) -> Self:
        """Its values are not checked here, as the certificate's seal covers them."""
        try:
            tracks = {name: Track(**track) for name, track in stored["tracks"].items()}
            return cls(**stored | {"tracks": tracks})
        except (TypeError, KeyError, AttributeError) as error:
            raise InputError("the calibration's ledger is damaged") from error

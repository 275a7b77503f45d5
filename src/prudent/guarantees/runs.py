"""Certifying a threshold for agents' runs, where the runs of one task are not independent.

The task is the independent draw. Its gain is `risk` times its accepted runs, less the failures
among them, and the mean gain is positive just when under `risk` of the accepted runs fail. That is
the bet on an answer's claims, in `assisted.py`. Tasks of one run each get the exact test.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from prudent.core.stats import Flags, Scores
from prudent.guarantees.assisted import ClaimArrays, betting_p_values
from prudent.guarantees.forecast import Forecast
from prudent.guarantees.thresholds import Counts, p_values, tally, widest_certified

_LEVELS = np.array([1, 0.75, 0.5, 0.25])  # of delta, which a forecast places in quarters
_PRIOR_TASKS = 20


class Outcomes(NamedTuple):
    """An entry for each run. Tasks are numbered from 0, in an order that ignores their labels."""

    confidence: Scores
    failed: Flags
    task: Counts

    @property
    def tasks(self) -> int:
        return int(self.task.max()) + 1

    def forecast(self) -> Forecast:
        return Forecast(self.confidence, self.failed)

    def counted(self, unit: str) -> ClaimArrays:
        """Return the runs with a weight of 1 each, or for the unit `question` of 1 a task."""
        sizes = np.bincount(self.task)[self.task]
        weight = 1 / sizes if unit == "question" else np.ones(len(sizes))
        return ClaimArrays(self.confidence, self.failed.astype(np.float64), self.task, weight)


def certified_threshold(
    fitting: Outcomes, held_out: Outcomes, units: Sequence[str], risk: float, delta: float
) -> float | None:
    """Return the lowest threshold that is certified for every unit, or None.

    The fitting runs alone choose the thresholds to try, their shares of delta and the stakes.
    """
    forecast = fitting.forecast()
    thresholds = forecast.thresholds
    shares = forecast.plan(held_out.tasks, risk, delta).weights
    if held_out.tasks == len(held_out.task):
        p = p_values(*tally(held_out.confidence, held_out.failed, thresholds), risk)
    else:
        p = np.max([_bet(fitting, held_out, u, thresholds, risk, delta) for u in units], axis=0)
    place = int(widest_certified(p, shares, delta))
    return None if place < 0 else float(thresholds[place])


def _bet(
    fitting: Outcomes, held_out: Outcomes, unit: str, thresholds: Scores, risk: float, delta: float
) -> Scores:
    seen, new = fitting.counted(unit), held_out.counted(unit)
    most = max(np.bincount(own.question, own.weight).max() for own in (seen, new))
    # With few tasks to go by, expect a task's runs to fail together, at a rate below the risk.
    squares = np.array([(seen.tally(threshold)[0] ** 2).mean() for threshold in thresholds])
    usual = np.maximum(squares, 0.01) * risk * (1 - risk) / 2
    trust = fitting.tasks / (fitting.tasks + _PRIOR_TASKS)
    variance = np.maximum(
        trust * seen.gains(thresholds, risk).var(1) + (1 - trust) * usual, usual / 4
    )
    worst = np.full(len(thresholds), (1 - risk) * most)
    return betting_p_values([*new.gains(thresholds, risk)], worst, variance, delta * _LEVELS)

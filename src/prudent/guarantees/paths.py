"""Certifying a cascade's pair of thresholds by Pareto testing (Laufer-Goldshtein and others 2023).

The first stage answers where it is sure, and passes the rest on. The fitting rows choose a path
through the pairs, from the safest to the most useful, and the certifying rows test along it.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from prudent.core.stats.arrays import Flags, Scores
from prudent.guarantees.forecast import WORLDS, placed
from prudent.guarantees.thresholds import grid_for, p_values, widest_certified

NEVER = math.inf

_KEEPING = 0.2  # what a question that the first stage keeps is worth, beside one that is answered
_LONGEST = 24
_MOST_ROWS = 2000  # to forecast from


class Stages(NamedTuple):
    """Each is [2, rows]. The confidence is NaN where a stage always abstains."""

    confidence: Scores
    wrong: Flags

    def under(self, pairs: Scores) -> tuple[Flags, Flags, Flags]:
        """Which rows the first stage keeps, which are answered, and which wrongly. [rows, pairs]"""
        kept, sure = self.confidence[:, :, None] >= pairs.T[:, None]
        passed = sure & ~kept
        first, second = self.wrong[:, :, None]
        return kept, kept | passed, (kept & first) | (passed & second)


class Path(NamedTuple):
    """Pairs of thresholds in the order in which they are tested, and their shares of delta."""

    pairs: Scores
    weights: Scores

    @classmethod
    def planned(cls, fitting: Stages, questions: int, risk: float, delta: float) -> Self:
        plausible = _plausible(fitting)
        pairs = _front(plausible, risk)
        random, rows = np.random.default_rng(1), plausible.wrong.shape[1]
        shares = random.dirichlet(np.full(rows, 0.5), WORLDS)
        drawn = random.multinomial(questions, shares).astype(np.float64)
        kept, answered, errors = (drawn @ flags for flags in plausible.under(pairs))
        p = p_values(answered.astype(np.int64), errors.astype(np.int64), risk)
        return cls(pairs, placed(p, np.sqrt(answered + _KEEPING * kept), delta).weights)

    def certified(
        self, counted: Sequence[Stages], risk: float, delta: float
    ) -> tuple[float, float] | None:
        """The last pair that passes on each of `counted`."""
        outcomes = (own.under(self.pairs) for own in counted)
        p = [p_values(answered.sum(0), wrong.sum(0), risk) for _, answered, wrong in outcomes]
        place = int(widest_certified(np.max(p, axis=0), self.weights, delta))
        return None if place < 0 else (float(self.pairs[place, 0]), float(self.pairs[place, 1]))


def _plausible(fitting: Stages) -> Stages:
    """Each row twice, as they are few: with its own labels, and with some that its chances give."""
    confidence, wrong = (part[:, :_MOST_ROWS] for part in fitting)
    luck = np.random.default_rng(0).random(confidence.shape[1])
    return Stages(np.c_[confidence, confidence], np.c_[wrong, luck > confidence])


def _front(rows: Stages, risk: float) -> Scores:
    """The pairs that no other beats both in the evidence for it and in its worth."""
    first, second = (grid_for(own[~np.isnan(own)]) for own in rows.confidence)
    pairs = np.array([(a, b) for a in (NEVER, *first) for b in second])
    kept, answered, errors = (flags.sum(0) for flags in rows.under(pairs))
    evidence = (risk * answered - errors) / np.sqrt(np.maximum(answered, 1))
    worth = answered + _KEEPING * kept
    order = np.lexsort((-worth, -evidence))
    front = order[worth[order] > np.r_[-1, np.maximum.accumulate(worth[order])[:-1]]]
    hopeful = front[: max(1, int((evidence[front] > -0.5).sum()))]
    path: Scores = pairs[hopeful[np.unique(np.linspace(0, len(hopeful) - 1, _LONGEST).astype(int))]]
    return path

"""What the fitting questions say about certifying: where to spend delta, and what is in reach.

Nothing here sees a certifying label, so none of it can void the certificate.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from prudent.core.stats.arrays import Flags, Scores
from prudent.guarantees.thresholds import (
    Counts,
    fewest_answers,
    grid_for,
    p_values,
    widest_certified,
)

LIKELY = 0.8  # the chance of success at which a target counts as in reach
MOST_QUESTIONS = 1_000_000
WORLDS = 500

_STARTS = 4


class Plan(NamedTuple):
    weights: Scores  # each threshold's share of delta
    chance: float  # that some threshold is certified


class Forecast:
    """Draws plausible true risks, given the fitting rows, and certifying sets under each."""

    def __init__(
        self, confidence: Scores, wrong: Flags, thresholds: Scores | None = None, seen: float = 0.5
    ) -> None:
        """`confidence` is the calibrated chance of being right; NaN where the policy abstains.

        A band has few rows, so only the share `seen` of its errors is as seen, and the rest as the
        calibrator expects.
        """
        answerable = ~np.isnan(confidence)
        chance, wrong = confidence[answerable], wrong[answerable]
        self.thresholds = grid_for(chance) if thresholds is None else thresholds
        band = np.searchsorted(-self.thresholds, -chance)
        losses = seen * wrong + (1 - seen) * (1 - chance)
        cells = [np.bincount(band, w, len(self.thresholds)) for w in (losses, 1 - losses)]
        counts = np.r_[cells[0], cells[1], (~answerable).sum()]
        shares = np.random.default_rng(0).gamma(counts, size=(WORLDS, len(counts)))
        self._worlds = shares / shares.sum(1, keepdims=True)

    def draw(self, questions: int) -> tuple[Counts, Counts]:
        """The answers and the errors among so many questions. Each is [worlds, thresholds]."""
        size = len(self.thresholds)
        drawn = np.random.default_rng(1).multinomial(questions, self._worlds)
        errors = drawn[:, :size].cumsum(1)
        return errors + drawn[:, size:-1].cumsum(1), errors

    def plan(self, questions: int, risk: float, delta: float) -> Plan:
        """Delta buys the square root of coverage, as no policy is worse than a narrow one."""
        answered, errors = self.draw(questions)
        return placed(p_values(answered, errors, risk), np.sqrt(answered), delta)

    def questions_needed(self, risk: float, delta: float, at_least: int = 1) -> int | None:
        """Certifying questions that make success likely; None if no number would."""
        questions = max(at_least, fewest_answers(risk, delta))
        while questions <= MOST_QUESTIONS:
            if self.plan(questions, risk, delta).chance >= LIKELY:
                return questions
            questions = math.ceil(questions * 1.2)
        return None


def placed(p: Scores, worth: Scores, delta: float) -> Plan:
    """Place delta, a quarter at a time, where it buys the most. Both are [worlds, candidates]."""
    worlds, size = p.shape
    worth = np.c_[worth, np.zeros(worlds)]  # the place -1 is worth nothing

    alone = np.eye(size)

    @cache
    def best_beside(*others: int) -> int:
        options = (alone[[*others]].sum(0) + alone) / (len(others) + 1)
        widest = widest_certified(p, options[:, None], delta)
        return int(worth[np.arange(worlds), widest].mean(1).argmax())

    starts = [best_beside()] * _STARTS
    for moved in [*range(_STARTS)] * 2:
        starts[moved] = best_beside(*sorted(starts[:moved] + starts[moved + 1 :]))
    weights = alone[starts].mean(0)
    return Plan(weights, float((widest_certified(p, weights, delta) >= 0).mean()))


def answers_needed(risk: float, delta: float, true_risk: float) -> int:
    """Labelled answers with which a threshold of this true risk would likely be certified."""
    from scipy.special import bdtr

    answers = fewest_answers(risk, delta)
    while True:
        errors = np.arange(math.ceil(answers * risk) + 1)
        allowed = errors[bdtr(errors, answers, risk) <= delta]
        if len(allowed) and bdtr(allowed[-1], answers, true_risk) >= LIKELY:
            return answers
        answers = math.ceil(answers * 1.01)

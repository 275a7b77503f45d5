"""What the fitting questions say about certifying: where to spend delta, and what is in reach.

Nothing here sees a certifying label, so none of it can void the certificate.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import bdtr

from prudent.core.stats.arrays import Flags, Scores
from prudent.guarantees.thresholds import fewest_answers, grid_for, p_values, widest_certified

LIKELY = 0.8  # the chance of success at which a target counts as in reach

_WORLDS = 500
_STARTS = 4
_MOST_QUESTIONS = 1_000_000


class Plan(NamedTuple):
    weights: Scores  # each threshold's share of delta
    chance: float  # that some threshold is certified


class Forecast:
    """Draws plausible true risks, given the fitting rows, and certifying sets under each."""

    def __init__(self, confidence: Scores, wrong: Flags) -> None:
        """`confidence` is the calibrated chance of being right; NaN where the policy abstains."""
        answerable = ~np.isnan(confidence)
        chance, wrong = confidence[answerable], wrong[answerable]
        self.thresholds = grid_for(chance)
        band = np.searchsorted(-self.thresholds, -chance)
        # A band has few rows, so its errors are half as seen and half as the calibrator expects.
        losses = (wrong + 1 - chance) / 2
        cells = [np.bincount(band, w, len(self.thresholds)) for w in (losses, 1 - losses)]
        counts = np.r_[cells[0], cells[1], (~answerable).sum()]
        shares = np.random.default_rng(0).gamma(counts, size=(_WORLDS, len(counts)))
        self._worlds = shares / shares.sum(1, keepdims=True)

    def plan(self, questions: int, risk: float, delta: float) -> Plan:
        """Place delta, a quarter at a time, where it buys the most.

        What it buys is the square root of coverage, as no policy is worse than a narrow one.
        """
        size = len(self.thresholds)
        drawn = np.random.default_rng(1).multinomial(questions, self._worlds)
        errors = drawn[:, :size].cumsum(1)
        answered = errors + drawn[:, size:-1].cumsum(1)
        p = p_values(answered, errors, risk)
        worth = np.sqrt(np.c_[answered, np.zeros(_WORLDS)])  # the place -1 is worth nothing

        def best_of(options: Scores) -> int:
            widest = widest_certified(p, options[:, None], delta)
            return int(worth[np.arange(_WORLDS), widest].mean(1).argmax())

        alone = np.eye(size)
        starts = [best_of(alone)] * _STARTS
        for moved in [*range(_STARTS)] * 2:
            others = alone[starts].sum(0) - alone[starts[moved]]
            starts[moved] = best_of((others + alone) / _STARTS)
        weights = alone[starts].mean(0)
        return Plan(weights, float((widest_certified(p, weights, delta) >= 0).mean()))

    def questions_needed(self, risk: float, delta: float, at_least: int = 1) -> int | None:
        """Certifying questions that make success likely; None if no number would."""
        questions = max(at_least, fewest_answers(risk, delta))
        while questions <= _MOST_QUESTIONS:
            if self.plan(questions, risk, delta).chance >= LIKELY:
                return questions
            questions = math.ceil(questions * 1.2)
        return None


def answers_needed(risk: float, delta: float, true_risk: float) -> int:
    """Labelled answers with which a threshold of this true risk would likely be certified."""
    answers = fewest_answers(risk, delta)
    while True:
        errors = np.arange(math.ceil(answers * risk) + 1)
        allowed = errors[bdtr(errors, answers, risk) <= delta]
        if len(allowed) and bdtr(allowed[-1], answers, true_risk) >= LIKELY:
            return answers
        answers = math.ceil(answers * 1.01)

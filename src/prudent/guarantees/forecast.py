"""What the fitting questions say about certifying a threshold, or a cascade's pair of them.

Nothing here sees a certifying label, so none of it can void the certificate.

In a cascade, the first stage answers where it is sure and passes the rest on. The fitting rows
choose a path through the pairs of thresholds, from the safest to the most useful, and the
certifying rows are tested along it.
"""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple, Self

import numpy as np

from prudent.core.stats import Flags, Scores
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

NEVER = math.inf

_FIRST_STAGE_WORTH = 0.2  # what keeping a question in the first stage adds to answering it
_LONGEST_PATH = 24
_MOST_ROWS = 2000  # to forecast from


class Plan(NamedTuple):
    weights: Scores  # each threshold's share of delta
    chance: float  # that some threshold is certified


class Forecast:
    """Draws plausible true risks, given the fitting rows, and certifying sets under each."""

    def __init__(
        self, confidence: Scores, wrong: Flags, thresholds: Scores | None = None, seen: float = 0.5
    ) -> None:
        """Take each row's calibrated chance of being right, or NaN where the policy abstains.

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
        """Draw the answers and errors among so many questions, each as [worlds, thresholds]."""
        size = len(self.thresholds)
        drawn = np.random.default_rng(1).multinomial(questions, self._worlds)
        errors = drawn[:, :size].cumsum(1)
        return errors + drawn[:, size:-1].cumsum(1), errors

    def plan(self, questions: int, risk: float, delta: float) -> Plan:
        """Share out delta by the square root of coverage, as a narrow policy beats none."""
        answered, errors = self.draw(questions)
        return allocate_delta(p_values(answered, errors, risk), np.sqrt(answered), delta)

    def questions_needed(self, risk: float, delta: float, at_least: int = 1) -> int | None:
        """Return how many certifying questions make success likely, or None if no number would."""
        questions = max(at_least, fewest_answers(risk, delta))
        while questions <= MOST_QUESTIONS:
            if self.plan(questions, risk, delta).chance >= LIKELY:
                return questions
            questions = math.ceil(questions * 1.2)
        return None


def allocate_delta(p: Scores, worth: Scores, delta: float) -> Plan:
    """Place delta, a quarter at a time, where it buys the most. Arrays are [worlds, candidates]."""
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
    """Return how many labelled answers would likely certify a threshold of this true risk."""
    from scipy.special import bdtr

    answers = fewest_answers(risk, delta)
    while True:
        errors = np.arange(math.ceil(answers * risk) + 1)
        allowed = errors[bdtr(errors, answers, risk) <= delta]
        if len(allowed) and bdtr(allowed[-1], answers, true_risk) >= LIKELY:
            return answers
        answers = math.ceil(answers * 1.01)


class StageOutcomes(NamedTuple):
    """Confidences and errors as [2 stages, rows]. A confidence of NaN always abstains."""

    confidence: Scores
    wrong: Flags

    def under(self, pairs: Scores) -> tuple[Flags, Flags, Flags]:
        """Return which rows the first stage keeps, which are answered, and which wrongly.

        Each array is [rows, pairs].
        """
        kept, sure = self.confidence[:, :, None] >= pairs.T[:, None]
        passed = sure & ~kept
        first, second = self.wrong[:, :, None]
        return kept, kept | passed, (kept & first) | (passed & second)


class ThresholdPath(NamedTuple):
    """Pairs of thresholds in the order in which they are tested, and their shares of delta."""

    pairs: Scores
    weights: Scores

    @classmethod
    def planned(cls, fitting: StageOutcomes, questions: int, risk: float, delta: float) -> Self:
        plausible = _with_simulated_labels(fitting)
        pairs = _pareto_front(plausible, risk)
        random, rows = np.random.default_rng(1), plausible.wrong.shape[1]
        shares = random.dirichlet(np.full(rows, 0.5), WORLDS)
        drawn = random.multinomial(questions, shares).astype(np.float64)
        kept, answered, errors = (drawn @ flags for flags in plausible.under(pairs))
        p = p_values(answered.astype(np.int64), errors.astype(np.int64), risk)
        return cls(
            pairs, allocate_delta(p, np.sqrt(answered + _FIRST_STAGE_WORTH * kept), delta).weights
        )

    def certified(
        self, counted: Sequence[StageOutcomes], risk: float, delta: float
    ) -> tuple[float, float] | None:
        """Return the last pair that passes for every unit in `counted`, or None."""
        outcomes = (own.under(self.pairs) for own in counted)
        p = [p_values(answered.sum(0), wrong.sum(0), risk) for _, answered, wrong in outcomes]
        place = int(widest_certified(np.max(p, axis=0), self.weights, delta))
        return None if place < 0 else (float(self.pairs[place, 0]), float(self.pairs[place, 1]))


def _with_simulated_labels(fitting: StageOutcomes) -> StageOutcomes:
    """Return each row twice, as rows are few: with its own labels, and with simulated ones."""
    confidence, wrong = (part[:, :_MOST_ROWS] for part in fitting)
    luck = np.random.default_rng(0).random(confidence.shape[1])
    return StageOutcomes(np.c_[confidence, confidence], np.c_[wrong, luck > confidence])


def _pareto_front(rows: StageOutcomes, risk: float) -> Scores:
    """Return the pairs that no other pair beats both in evidence and in worth."""
    first, second = (grid_for(own[~np.isnan(own)]) for own in rows.confidence)
    pairs = np.array([(a, b) for a in (NEVER, *first) for b in second])
    kept, answered, errors = (flags.sum(0) for flags in rows.under(pairs))
    evidence = (risk * answered - errors) / np.sqrt(np.maximum(answered, 1))
    worth = answered + _FIRST_STAGE_WORTH * kept
    order = np.lexsort((-worth, -evidence))
    front = order[worth[order] > np.r_[-1, np.maximum.accumulate(worth[order])[:-1]]]
    hopeful = front[: max(1, int((evidence[front] > -0.5).sum()))]
    path: Scores = pairs[
        hopeful[np.unique(np.linspace(0, len(hopeful) - 1, _LONGEST_PATH).astype(int))]
    ]
    return path

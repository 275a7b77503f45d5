"""Bounds by betting: on people's error rate given a judge's verdicts, and on false claims.

With a judge, each answer that people labelled is paired with a block of unlabelled ones. Then

    y = person's verdict - trust * judge's verdict + trust * the judge's mean over the block

has people's error rate as its mean, whatever the judge is like, and varies less than their
verdict if the judge is good (prediction-powered inference; Angelopoulos and others 2023). It is
at most 1 + trust, so one can bet on it, and Ville's inequality makes any such bet a valid test.

With claims, a question's gain is `risk` times its kept claims, less its false ones. The mean gain
is positive just when the false share is under `risk`. An answer has at most `most` claims, so a
loss is bounded, and one can bet on it (Waudby-Smith and Ramdas 2024).
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from prudent.core.stats import Flags, Scores
from prudent.guarantees.thresholds import Counts, grid_for, p_values, tally

_LEVELS = np.array([1, 0.75, 0.5, 0.25])  # of delta, which is placed in quarters
_PRIOR_ROWS = 20
_OVERHEAD = 6  # a bet wastes about this many errors' worth of labels beside the exact test

_STAKES = np.array([0.03, 0.06, 0.12, 0.25, 0.5, 0.75, 0.95])  # of the most that may be staked
_RISKS = np.arange(1, 1000) / 1000
_HEADROOM = 2  # `most` is at most this many times the ninth decile, as a long tail weakens the bet


class JudgedRows(NamedTuple):
    """Rows in an order that ignores their labels. `wrong` counts only where `is_marked`."""

    confidence: Scores
    wrong: Flags
    judged_wrong: Flags
    is_marked: Flags


class JudgeBenefit(NamedTuple):
    """How much the judge helps at one threshold, going by the fitting rows."""

    trust: float
    variance: float  # of y
    labels: float  # how many of people's labels alone would do as well


def judge_benefit(
    threshold: float, fitting: JudgedRows, rows: JudgedRows, risk: float
) -> JudgeBenefit | None:
    """Return the judge's benefit, or None if there is none. No label of `rows` is read."""
    answered = rows.confidence >= threshold
    marked, others = int((answered & rows.is_marked).sum()), int((answered & ~rows.is_marked).sum())
    if not 0 < marked <= others:
        return None
    everywhere = _confusion_table(fitting, fitting.confidence >= 0) + 0.25
    table = _confusion_table(fitting, fitting.confidence >= threshold)
    table += _PRIOR_ROWS * everywhere / everywhere.sum()
    table /= table.sum()
    people, judge = table[1].sum(), table[:, 1].sum()
    shared = max(0.0, table[1, 1] - people * judge)
    trust = min(1.0, shared / (judge * (1 - judge) * (1 + marked / others)))
    alone = people * (1 - people)
    variance = alone - trust * shared
    labels = (marked - _OVERHEAD / risk) * alone / variance
    return JudgeBenefit(trust, variance, labels) if labels > marked else None


def assisted_p_values(
    thresholds: Scores, fitting: JudgedRows, rows: JudgedRows, risk: float, delta: float
) -> Scores:
    """Return each threshold's p-value: by the bet where the judge helps, else by the exact test."""
    marked = rows.is_marked
    p = p_values(*tally(rows.confidence[marked], rows.wrong[marked], thresholds), risk)
    helps = {i: h for i, t in enumerate(thresholds) if (h := judge_benefit(t, fitting, rows, risk))}
    if helps:
        gains = [risk - _corrected_verdicts(rows, thresholds[i], h.trust) for i, h in helps.items()]
        trust, variance, _ = np.array([*helps.values()]).T
        p[[*helps]] = betting_p_values(gains, 1 + trust - risk, variance, delta * _LEVELS)
    return p


def betting_p_values(
    gains: list[Scores], worst_loss: Scores, variance: Scores, levels: Scores
) -> Scores:
    """Return for each run of gains the lowest level that wins along with all above it, or 1.

    Wealth starts at the level and must reach 1. The stake is that which would hedge a binary
    option on the gains' sum, so that with many rows the test is as strong as the normal one.
    """
    lengths = np.array([len(run) for run in gains])
    steps = np.zeros((lengths.max(), len(gains)))
    for place, run in enumerate(gains):
        steps[: len(run), place] = run
    wealth = np.tile(levels[:, None], len(gains))
    for done, gain in enumerate(steps):
        spread = np.sqrt(2 * np.pi * variance * np.maximum(lengths - done, 1))
        hedge = np.exp(-(ndtri(np.minimum(wealth, 1)) ** 2) / 2) / spread
        wealth = wealth + gain * np.minimum(hedge, 0.99 * wealth / worst_loss)
    won = np.cumprod(wealth >= 1, axis=0).sum(0)
    p: Scores = np.r_[1, levels * (1 - 1e-9)][won]
    return p


class ClaimArrays(NamedTuple):
    """An entry for each claim. Questions are numbered in an order that ignores their labels.

    Attributes:
        level: The highest threshold at which it is kept.
        false: 1 or 0; or the chance of it.
        weight: 1 over its question's answers, so that each question counts once.
    """

    level: Scores
    false: Scores
    question: Counts
    weight: Scores

    def tally(self, threshold: float) -> tuple[Scores, Scores]:
        """Count each question's kept claims, and the false ones among them."""
        kept = self.weight * (self.level >= threshold)
        sums = np.array([np.bincount(self.question, own) for own in (kept, kept * self.false)])
        return sums[0], sums[1]

    def gains(self, thresholds: Scores, risk: float) -> Scores:
        """Return the gains, as [thresholds, questions]."""
        return np.array([risk * kept - false for kept, false in map(self.tally, thresholds)])


class ClaimForecast(NamedTuple):
    """What the fitting rows say of each threshold. `growth` is log wealth gained per question."""

    thresholds: Scores
    variance: Scores
    growth: Scores


def claim_limit(counts: Counts) -> int:
    """Return the most claims that a certified answer may have, from the fitting answers' counts."""
    return max(1, min(int(counts.max()), math.ceil(_HEADROOM * np.quantile(counts, 0.9))))


def forecast_claims(fitting: ClaimArrays, chances: Scores, most: int, risk: float) -> ClaimForecast:
    """Forecast each threshold. The claims' `chances` of being false smooth the few labels."""
    thresholds = grid_for(fitting.level[fitting.level >= 0])
    gains = fitting.gains(thresholds, risk)
    mean = (gains.mean(1) + fitting._replace(false=chances).gains(thresholds, risk).mean(1)) / 2
    kept = np.array([fitting.tally(threshold)[0].mean() for threshold in thresholds])
    variance = np.maximum(gains.var(1), risk * (1 - risk) * np.maximum(kept, 0.01) / 2)
    stake = np.minimum(np.abs(mean) / (variance + mean**2), 1 / ((1 - risk) * most))
    return ClaimForecast(thresholds, variance, stake * (mean - stake * variance / 2))


def lowest_certified(
    outlook: ClaimForecast, held_out: ClaimArrays, most: int, risk: float, delta: float
) -> float | None:
    """Test thresholds in a fixed sequence from the most promising, and return the last to pass."""
    first = int(outlook.growth.argmax())
    thresholds, variance = outlook.thresholds[first:], outlook.variance[first:]
    worst = np.full(len(thresholds), (1 - risk) * most)
    p = betting_p_values([*held_out.gains(thresholds, risk)], worst, variance, np.array([delta]))
    passed = int(np.cumprod(p <= delta).sum())
    return float(thresholds[passed - 1]) if passed else None


def share_bounds(kept: Scores, false: Scores, most: int, delta: float) -> tuple[float, float]:
    """Bound the false share, given `ClaimArrays.tally`. The bounds hold at any number of looks."""

    def highest(false: Scores) -> float:
        for risk in _RISKS[::-1]:
            returns = (risk * kept - false) / ((1 - risk) * most)
            wealth = np.log1p(_STAKES[:, None] * returns).sum(1)
            if np.logaddexp.reduce(wealth) < math.log(len(_STAKES) / delta):
                return round(float(risk + _RISKS[0]), 3)
        return float(_RISKS[0])

    return round(1 - highest(kept - false), 3), highest(false)


def _confusion_table(rows: JudgedRows, among: Flags) -> Scores:
    """Count the marked rows by [people say wrong, the judge says wrong]."""
    cells = (2 * rows.wrong + rows.judged_wrong)[among & rows.is_marked]
    return np.bincount(cells, minlength=4).reshape(2, 2).astype(np.float64)


def _corrected_verdicts(rows: JudgedRows, threshold: float, trust: float) -> Scores:
    answered = rows.confidence >= threshold
    marked, others = answered & rows.is_marked, rows.judged_wrong[answered & ~rows.is_marked]
    block = np.arange(len(others)) % marked.sum()
    means = np.bincount(block, others) / np.bincount(block)
    y: Scores = rows.wrong[marked] + trust * (means - rows.judged_wrong[marked])
    return y

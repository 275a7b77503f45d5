"""Fitting one score from several, and scoring rows by fits that did not see them."""

import math
from collections.abc import Sequence
from itertools import compress

import numpy as np

from prudent.core.errors import InputError
from prudent.core.stats.arrays import Scores
from prudent.core.stats.split import digest
from prudent.guarantees.calibrator import Calibrator
from prudent.guarantees.fitting import fit_calibrator
from prudent.quantifiers.named import sign_of
from prudent.study.observing import Observation

FEWEST_TO_FIT = 10

_FOLDS = 5
_MOST_UNDEFINED = 0.05


def column(rows: Sequence[Observation], name: str) -> Scores:
    """NaN where the score is undefined. Rounded, or sums in another order would break ties."""
    return np.array([row.scores[name] for row in rows], dtype=np.float64).round(12)


def dependable(rows: Sequence[Observation], names: Sequence[str]) -> list[str]:
    """Those that are nearly always defined: one undefined input leaves a combination so too."""
    return [name for name in names if np.isnan(column(rows, name)).mean() <= _MOST_UNDEFINED]


def fit(rows: Sequence[Observation], names: Sequence[str], kind: str = "logistic") -> Calibrator:
    scored = [row for row in rows if all(row.scores[name] is not None for name in names)]
    right = np.array([row.correct for row in scored], dtype=bool)
    if len(scored) < FEWEST_TO_FIT:
        raise InputError(
            f"only {len(scored)} of the fitting questions have an answer and a score, and a fit "
            f"needs {FEWEST_TO_FIT}; label more questions"
        )
    if right.all() or not right.any():
        raise InputError(
            f"all {len(scored):,} answers to the fitting questions are "
            f"{'right' if right.all() else 'wrong'}, so nothing can be learned about errors; check "
            "the judge, or add questions of another difficulty"
        )
    return fit_calibrator({name: column(scored, name) for name in names}, right, sign_of, kind)


def chances(calibrator: Calibrator, rows: Sequence[Observation]) -> Scores:
    """NaN where a score is undefined."""
    return np.array([calibrator.chance(row.scores) for row in rows], dtype=np.float64)


def out_of_fold(rows: Sequence[Observation], names: Sequence[str]) -> tuple[Scores, Scores]:
    """Each row's rank score and chance, by a fit to the other folds' groups.

    Chances from several fits do not rank well together: a fold with more errors gets a fit with
    fewer. So each fit's score is also measured from the best inputs, in units of its own spread.
    """
    inputs = {name: np.arcsinh(column(rows, name)) for name in names}
    best = {name: sign_of(name) * np.nanmax(sign_of(name) * inputs[name]) for name in names}
    folds = np.array([int(digest("fold", row.group), 16) % _FOLDS for row in rows])
    ranks, chance = np.full((2, len(rows)), math.nan)
    for fold in np.unique(folds):
        held = folds == fold
        calibrator = fit([*compress(rows, ~held)], names)
        below = np.sum([w * (inputs[n] - best[n]) for n, w in calibrator.weights.items()], axis=0)
        ranks[held] = below[held] / (np.nanstd(below) or 1)
        chance[held] = chances(calibrator, [*compress(rows, held)])
    return ranks, chance

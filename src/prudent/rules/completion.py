"""Cheaper MBR by scoring some pairs and filling in the rest (Trabelsi and others 2024)."""

import math

import numpy as np
from numpy.typing import NDArray

from prudent.core.errors import InputError
from prudent.core.stats.arrays import Scores
from prudent.rules.base import Ranking
from prudent.rules.mbr import exact
from prudent.rules.pool import MOST_CELLS, Pool, Vote

_ROUNDS = 15
_RIDGE = 2.0  # on standardised scores, so it suits any utility's scale


def low_rank(pool: Pool) -> Ranking:
    choosing, (height, width) = pool.options.choosing, pool.shape
    rule = f"low-rank:{choosing.rank}|fraction:{choosing.fraction:g}|seed:{pool.options.seed}"
    each_row = math.ceil(width * choosing.fraction)
    if each_row == width or height * each_row < choosing.rank * (height + width):
        return exact(pool, f"{rule}|every-pair")
    if height * width > MOST_CELLS:
        raise InputError(
            f"low-rank takes at most {MOST_CELLS:,} pairs; lower `n`, or give a `budget`"
        )

    column_at = {text: column for column, text in enumerate(pool.references)}
    itself = (
        np.array([column_at.get(text, -1) for text in pool.candidates])[:, None] == pool.columns
    )
    wanted = pool.random.random(pool.shape).argsort(1) < each_row
    unseen = np.flatnonzero(~wanted.any(0))
    wanted[pool.random.integers(height, size=len(unseen)), unseen] = True
    # A text's score against itself fits no pattern, so it is measured wherever it counts.
    wanted |= itself & (np.bincount(pool.column_of) > (pool.own >= 0)[:, None])

    matrix = np.full(pool.shape, np.nan)
    for row in pool.rows:
        matrix[row, wanted[row]] = pool.block(row[None], np.flatnonzero(wanted[row]))[0]
    measured = ~np.isnan(matrix)
    if (measured & ~itself).any():
        guessed = complete(np.nan_to_num(matrix), measured & ~itself, choosing.rank, pool.random)
        matrix = np.where(measured, matrix, guessed)
    return pool.ranking(rule, Vote(pool, pool.weights, pool.columns).means(matrix, pool.rows))


def complete(
    matrix: Scores, known: NDArray[np.bool_], rank: int, random: np.random.Generator
) -> Scores:
    """Row and column effects plus a product of this rank, by alternating ridge regressions."""
    centre, spread = matrix[known].mean(), matrix[known].std() or 1.0
    target, mask = (matrix - centre) / spread, known.astype(np.float64)
    right = np.c_[random.normal(0, 0.1, (matrix.shape[1], rank)), np.zeros(matrix.shape[1])]
    for _ in range(_ROUNDS):
        left = _regress(target, mask, right)
        right = _regress(target.T, mask.T, left)
    fitted: Scores = left[:, :-1] @ right[:, :-1].T + left[:, -1:] + right[:, -1]
    return fitted * spread + float(centre)


def _regress(target: Scores, mask: Scores, other: Scores) -> Scores:
    """Each row's factors and, last, its effect, given the other side's."""
    inputs = np.c_[other[:, :-1], np.ones(len(other))]
    size = inputs.shape[1]
    products = mask @ (inputs[:, :, None] * inputs[:, None]).reshape(len(inputs), -1)
    grams = products.reshape(-1, size, size) + np.diag([*[_RIDGE] * (size - 1), 0.1])
    moments = (mask * (target - other[:, -1])) @ inputs
    return np.linalg.solve(grams, moments[..., None])[..., 0].astype(np.float64)

"""Minimum Bayes risk, exactly or by scoring fewer pairs."""

import math
from bisect import bisect_right

import numpy as np
from numpy.typing import NDArray

from prudent.core.errors import InputError, UtilityError
from prudent.core.stats import Scores
from prudent.rules.pool import MOST_CELLS, Places, Pool, Vote
from prudent.rules.protocol import Ranking
from prudent.utilities.protocol import Scorer, faults_named, may_abstain

_FIRST_VOTERS = 8
_PRUNING_RESAMPLES = 500
_FEWEST_FIRST_COLUMNS = 4

_ROUNDS = 15
_RIDGE = 2.0  # on standardised scores, so it suits any utility's scale


def mbr(pool: Pool) -> Ranking:
    """Rank by exact MBR in bounded memory, or by halving if that would exceed the budget."""
    budget = pool.options.choosing.budget
    if budget is not None and budget < pool.shape[0] * pool.shape[1]:
        return halving(pool, budget)
    return exact(pool, "mbr")


def exact(pool: Pool, rule: str) -> Ranking:
    if len(pool.weights) == 1 and pool.own[0] >= 0:  # a lone sample has nobody to be scored by
        return pool.ranking(rule, np.array([np.nan]))
    return pool.ranking(rule, pool.expected(pool.rows, pool.with_resamples()))


def rerank(pool: Pool) -> Ranking:
    """Rank by a score of each candidate that needs only the prompt. The samples do not vote."""
    utility, prompt = pool.utility, pool.belief.question
    if not isinstance(utility, Scorer):
        raise InputError(
            f"rerank needs a score without references, which {utility.signature} lacks; use "
            "cosine, bertscore, cross-encoder:MODEL, lm or a function"
        )
    if not prompt.strip():
        raise InputError("rerank scores candidates against the prompt; give it with --source")
    with faults_named(utility):
        scores = np.asarray(utility.scores(pool.candidates, prompt), dtype=np.float64)
    usable = np.isfinite(scores)
    if scores.shape != pool.rows.shape or not (
        usable.any() if may_abstain(utility) else usable.all()
    ):
        raise UtilityError(f"utility {utility.signature} did not give a number for each candidate")
    if not usable.all():
        pool.notes.append(f"{np.count_nonzero(~usable):,} candidates got no rating")
    pool.spend(len(scores), [*pool.candidates, prompt])
    pool.form = "reference-free"
    return pool.ranking("rerank", scores)


def n_by_s(pool: Pool) -> Ranking:
    """Score every candidate against the same few samples (Eikema and Aziz 2022)."""
    subset = pool.options.choosing.subset
    means = pool.expected(pool.rows, pool.only(pool.shuffled_voters()[:subset]))
    return pool.ranking(f"n-by-s:{subset}|seed:{pool.options.seed}", means)


def coarse_to_fine(pool: Pool) -> Ranking:
    """Score only the best few by a cheap utility against every sample (Eikema and Aziz 2022)."""
    keep = pool.options.choosing.keep
    tiers = _coarse_places(pool)
    finalists = np.flatnonzero(tiers < keep)
    means = np.full(len(tiers), np.nan)
    means[finalists] = pool.expected(finalists, pool.weights)[:, 0]
    rule = f"coarse-to-fine:{keep}|coarse:({pool.options.coarse().signature})"
    return pool.ranking(rule, means, np.where(tiers < keep, 0.0, -tiers))


def pruning(pool: Pool) -> Ranking:
    """Drop candidates that rarely match the leader in a bootstrap (Cheng and Vlachos 2023)."""
    alpha = pool.options.choosing.alpha
    race = _Race(pool, pool.rows)
    race.hear(_FIRST_VOTERS)
    while not race.is_over:
        heard = len(race.voters)
        counts = pool.random.multinomial(heard, np.full(heard, 1 / heard), _PRUNING_RESAMPLES)
        weights = np.zeros((len(pool.weights), _PRUNING_RESAMPLES))
        weights[race.voters] = counts.T * pool.weights[race.voters, None]
        resampled = race.means(weights)
        leader = _best_first(race.scores[race.rows])[0]
        shares = (~(resampled < resampled[leader])).mean(1)
        race.keep(np.flatnonzero((shares > 1 - alpha) | (shares == 1) | (alpha == 1)))
        if len(race.rows) > 1:
            race.hear(2 * heard)
    return pool.ranking(f"pruning:{alpha:g}|seed:{pool.options.seed}", race.scores, race.tiers)


def halving(pool: Pool, budget: int) -> Ranking:
    """Keep the better half and double the samples, round by round (Jinnai and Ariu 2024).

    Where the budget would leave too few samples for the first round, the cheap utility thins the
    candidates first.
    """
    count, columns = pool.shape
    fewest = min(_FEWEST_FIRST_COLUMNS, columns)
    entrants = bisect_right(range(1, count + 1), budget, key=lambda n: _cost(n, fewest, columns))
    first = bisect_right(range(1, columns + 1), budget, key=lambda c: _cost(entrants, c, columns))
    rule = f"mbr|halving|budget:{budget}|seed:{pool.options.seed}"
    places = _coarse_places(pool) if entrants < count else np.zeros(count)
    if entrants < count:
        rule += f"|coarse:{entrants}:({pool.options.coarse().signature})"
    race = _Race(pool, np.flatnonzero(places < entrants))
    for survivors, heard in _schedule(entrants, first, columns):
        race.keep(np.sort(_best_first(race.scores[race.rows])[:survivors]))
        race.hear(race.voters_within(heard))
    return pool.ranking(rule, race.scores, np.where(race.tiers > 0, race.tiers, -places))


def low_rank(pool: Pool) -> Ranking:
    """Score a random share of the pairs, and estimate the rest by low-rank matrix completion."""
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
    """Fit row and column effects plus a product of this rank, by alternating ridge regressions."""
    centre, spread = matrix[known].mean(), matrix[known].std() or 1.0
    target, mask = (matrix - centre) / spread, known.astype(np.float64)
    right = np.c_[random.normal(0, 0.1, (matrix.shape[1], rank)), np.zeros(matrix.shape[1])]
    for _ in range(_ROUNDS):
        left = _regress(target, mask, right)
        right = _regress(target.T, mask.T, left)
    fitted: Scores = left[:, :-1] @ right[:, :-1].T + left[:, -1:] + right[:, -1]
    return fitted * spread + float(centre)


class _Race:
    """Candidates scored against ever more samples, in one random order, the weakest dropping out.

    Attributes:
        scores: Each row's latest mean.
        tiers: How many cuts each row has survived.
    """

    def __init__(self, pool: Pool, rows: Places) -> None:
        self._pool = pool
        self._order = pool.shuffled_voters()
        columns = pool.column_of[self._order]
        self._firsts = np.sort(np.unique(columns, return_index=True)[1])
        self._columns = columns[self._firsts]
        self._matrix = np.empty((len(rows), 0))
        self.rows = rows
        self.voters = self._order[:0]
        self.scores = np.full(len(pool.candidates), np.nan)
        self.tiers = np.zeros(len(pool.candidates))
        self.tiers[rows] = 1

    @property
    def is_over(self) -> bool:
        return len(self.voters) == len(self._order) or (
            len(self.rows) == 1 and len(self.voters) > 0
        )

    def voters_within(self, columns: int) -> int:
        """Return the most voters that need no more than this many distinct samples."""
        return int(self._firsts[columns]) if columns < len(self._firsts) else len(self._order)

    def hear(self, voters: int) -> None:
        """Score the remaining rows against the first so many voters."""
        self.voters = self._order[:voters]
        new = self._columns[self._matrix.shape[1] : np.searchsorted(self._firsts, voters)]
        self._matrix = np.hstack([self._matrix, self._pool.block(self.rows, new)])
        self.scores[self.rows] = self.means(self._pool.only(self.voters))[:, 0]

    def means(self, weights: Scores) -> Scores:
        pool, columns, matrix = self._pool, self._columns[: self._matrix.shape[1]], self._matrix
        if len(self.voters) < len(self._order) and len(self.rows) > 1 and pool.own[0] >= 0:
            # Some samples are kind to all. A candidate that is such a sample loses its vote, which
            # among a few would cost it dearly; so each column is measured from its own mean.
            counted = (pool.column_of[pool.own[self.rows], None] != columns) & ~np.isnan(matrix)
            kindness = np.where(counted, matrix, 0).sum(0) / np.maximum(counted.sum(0), 1)
            matrix = matrix - kindness + kindness.mean()
        return Vote(pool, weights, columns).means(matrix, self.rows)

    def keep(self, kept: Places) -> None:
        """Keep only the rows at these places among those that remain."""
        self.rows, self._matrix = self.rows[kept], self._matrix[kept]
        self.tiers[self.rows] += 1


def _schedule(entrants: int, first: int, columns: int) -> list[tuple[int, int]]:
    """Return for each round how many candidates are in it, and how many samples they have met."""
    rounds = [(entrants, first)]
    while rounds[-1][0] > 2 and rounds[-1][1] < columns:
        rounds.append((math.ceil(rounds[-1][0] / 2), min(2 * rounds[-1][1], columns)))
    return rounds


def _cost(entrants: int, first: int, columns: int) -> int:
    rounds = _schedule(entrants, first, columns)
    earlier = [0, *(heard for _, heard in rounds)]
    return sum(n * (heard - before) for (n, heard), before in zip(rounds, earlier, strict=False))


def _coarse_places(pool: Pool) -> Scores:
    """Return each row's place, from 0, under exact MBR with the cheap utility, which is free."""
    cheap = Pool(pool.belief, pool.options, pool.options.coarse())
    order = _best_first(cheap.expected(cheap.rows, cheap.weights)[:, 0])
    return np.argsort(order).astype(np.float64)


def _best_first(scores: Scores) -> Places:
    """Return the places in order of descending score, with NaN last."""
    return np.argsort(-scores, kind="stable")


def _regress(target: Scores, mask: Scores, other: Scores) -> Scores:
    """Fit each row's factors and, last, its effect, given those of the other side."""
    inputs = np.c_[other[:, :-1], np.ones(len(other))]
    size = inputs.shape[1]
    products = mask @ (inputs[:, :, None] * inputs[:, None]).reshape(len(inputs), -1)
    grams = products.reshape(-1, size, size) + np.diag([*[_RIDGE] * (size - 1), 0.1])
    moments = (mask * (target - other[:, -1])) @ inputs
    return np.linalg.solve(grams, moments[..., None])[..., 0].astype(np.float64)

"""Cheaper MBR by scoring fewer candidates, or against fewer samples."""

import math
from bisect import bisect_right

import numpy as np

from prudent.core.stats.arrays import Scores
from prudent.rules.base import Ranking
from prudent.rules.pool import Places, Pool, Vote

_FIRST_VOTERS = 8
_PRUNING_RESAMPLES = 500
_FEWEST_FIRST_COLUMNS = 4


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
        """The most voters that need no more than this many distinct samples."""
        return int(self._firsts[columns]) if columns < len(self._firsts) else len(self._order)

    def hear(self, voters: int) -> None:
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
        """Of places among the rows still in."""
        self.rows, self._matrix = self.rows[kept], self._matrix[kept]
        self.tiers[self.rows] += 1


def n_by_s(pool: Pool) -> Ranking:
    """Every candidate against the same few samples (Eikema and Aziz 2022)."""
    subset = pool.options.choosing.subset
    means = pool.expected(pool.rows, pool.only(pool.shuffled_voters()[:subset]))
    return pool.ranking(f"n-by-s:{subset}|seed:{pool.options.seed}", means)


def coarse_to_fine(pool: Pool) -> Ranking:
    """The best few by a cheap utility, against every sample (Eikema and Aziz 2022)."""
    keep = pool.options.choosing.keep
    tiers = _coarse_places(pool)
    finalists = np.flatnonzero(tiers < keep)
    means = np.full(len(tiers), np.nan)
    means[finalists] = pool.expected(finalists, pool.weights)[:, 0]
    rule = f"coarse-to-fine:{keep}|coarse:({pool.options.coarse().signature})"
    return pool.ranking(rule, means, np.where(tiers < keep, 0.0, -tiers))


def pruning(pool: Pool) -> Ranking:
    """Drop those that rarely match the leader in a bootstrap (Cheng and Vlachos 2023)."""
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


def _schedule(entrants: int, first: int, columns: int) -> list[tuple[int, int]]:
    """For each round: the candidates in it, and the distinct samples that they have met by then."""
    rounds = [(entrants, first)]
    while rounds[-1][0] > 2 and rounds[-1][1] < columns:
        rounds.append((math.ceil(rounds[-1][0] / 2), min(2 * rounds[-1][1], columns)))
    return rounds


def _cost(entrants: int, first: int, columns: int) -> int:
    rounds = _schedule(entrants, first, columns)
    earlier = [0, *(heard for _, heard in rounds)]
    return sum(n * (heard - before) for (n, heard), before in zip(rounds, earlier, strict=False))


def _coarse_places(pool: Pool) -> Scores:
    """Each row's place, from 0, under exact MBR with the cheap utility, whose calls are free."""
    cheap = Pool(pool.belief, pool.options, pool.options.coarse())
    order = _best_first(cheap.expected(cheap.rows, cheap.weights)[:, 0])
    return np.argsort(order).astype(np.float64)


def _best_first(scores: Scores) -> Places:
    """NaN goes last."""
    return np.argsort(-scores, kind="stable")

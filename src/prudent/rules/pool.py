"""One belief as the MBR rules see it: distinct texts, who votes, and a count of utility calls."""

import hashlib
import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from prudent.beliefs.belief import Belief
from prudent.core.errors import InputError, UtilityError
from prudent.core.stats import Scores, number_distinct
from prudent.rules.protocol import Ranking, Rule, RuleOptions, barred_texts, candidates_of
from prudent.text.normalise import word_count
from prudent.utilities.protocol import Utility, may_abstain, remarks_of, row_blocks

Places: TypeAlias = NDArray[np.intp]

RESAMPLES = 200
MOST_CELLS = 1 << 24  # for the rules that hold the whole matrix

_MOST_RESAMPLED = 20_000  # samples
_ROWS_A_PRODUCT = 128  # with fewer, reading the resamples' weights takes longer than using them


class Pool:
    """The matrix of one belief, with distinct candidates as rows and distinct samples as columns.

    Attributes:
        column_of: Each voter's column. A voter is a sample, or under model weights a distinct one.
        weights: Each voter's weight.
        own: For each row, the voter that is left out of its mean, or -1.
    """

    def __init__(self, belief: Belief, options: RuleOptions, utility: Utility) -> None:
        self.belief, self.options, self.utility = belief, options, utility
        self.calls = 0
        self.notes: list[str] = []
        self._unrated = 0
        self._scored: dict[str, None] = {}
        barred, _ = barred_texts(belief, options)
        self.candidates = [t for t in dict.fromkeys(candidates_of(belief)) if t not in barred]
        self.references, places = number_distinct(belief.texts)
        self.column_of: Places = np.array(places)
        self.weights: Scores = np.ones(len(places))
        self.own: Places = np.full(len(self.candidates), -1)
        self.by_count = options.choosing.weights == "count"
        if not self.by_count:
            self.form = f"weights:{options.choosing.weights}"
            self.column_of = np.arange(len(self.references))
            self.weights = _model_weights(belief, options.choosing.weights)
            self.notes.append(f"the weights amount to {1 / (self.weights**2).sum():.1f} samples")
        elif belief.candidates is not None:
            self.form = "separate-candidates"
        elif options.diagonal:
            self.form = "diagonal"
        else:  # one position is left out, so a sample's duplicates still vote for it
            self.form = "leave-one-out"
            self.own = np.array([*map(self.first_position.__getitem__, self.candidates)])

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.candidates), len(self.references)

    @property
    def rows(self) -> Places:
        return np.arange(len(self.candidates))

    @property
    def columns(self) -> Places:
        return np.arange(len(self.references))

    @cached_property
    def first_position(self) -> dict[str, int]:
        texts = self.belief.texts
        return dict(zip(texts[::-1], range(len(texts) - 1, -1, -1), strict=True))

    @cached_property
    def random(self) -> np.random.Generator:
        """A generator fixed by the seed and the samples, whatever the belief's place in a file."""
        key = repr((self.options.seed, self.references)).encode("utf-8", "surrogatepass")
        return np.random.default_rng(list(hashlib.blake2b(key, digest_size=16).digest()))

    def shuffled_voters(self) -> Places:
        """Return the voters in random order, with the heavier ones likelier to come first."""
        with np.errstate(divide="ignore"):
            return np.argsort(-np.log(self.weights) - self.random.gumbel(size=len(self.weights)))

    def only(self, voters: Places | NDArray[np.bool_]) -> Scores:
        """Return the weights with 0 for all but these voters."""
        weights = np.zeros_like(self.weights)
        weights[voters] = self.weights[voters]
        return weights

    def blocks(self, rows: Places, columns: Places) -> Iterator[Scores]:
        """Yield the utilities of these rows against these columns, a few rows at a time."""
        down = [self.candidates[row] for row in rows.tolist()]
        across = [self.references[column] for column in columns.tolist()]
        self.spend(len(down) * len(across), (*down, *across))
        for block in row_blocks(self.utility, down, across, self.belief.question):
            self._unrated += int(np.isnan(block).sum()) if may_abstain(self.utility) else 0
            yield block

    def block(self, rows: Places, columns: Places) -> Scores:
        if len(rows) * len(columns) > MOST_CELLS:
            raise InputError(
                f"this rule holds a score for each pair, and takes at most {MOST_CELLS:,} of them; "
                "lower `n`, or use the rule mbr"
            )
        if not len(rows) or not len(columns):
            return np.empty((len(rows), len(columns)))
        return np.vstack(list(self.blocks(rows, columns)))

    def spend(self, calls: int, texts: Sequence[str]) -> None:
        self.calls += calls
        if hasattr(self.utility, "remarks"):
            self._scored.update(dict.fromkeys(texts))

    def expected(self, rows: Places, weights: Scores) -> Scores:
        """Return each row's mean utility under each weighting, in bounded memory. See `Vote`."""
        vote = Vote(self, weights)
        blocks = self.blocks(rows, vote.columns)
        if weights[0].size > 1:  # only resamples need a product, and their pools are limited
            blocks = _joined(blocks)
        means, start = [], 0
        for block in blocks:
            means.append(vote.means(block, rows[start : start + len(block)]))
            start += len(block)
        return np.vstack(means)

    def with_resamples(self) -> Scores:
        """Return [voters, weightings]: the weights, then a bootstrap's if one is wanted."""
        if self.options.resamples and self.by_count and 1 < len(self.weights) <= _MOST_RESAMPLED:
            return _resampled(len(self.weights))
        return self.weights[:, None]

    def ranking(
        self, rule: str, means: Scores, tiers: Scores | None = None, clusters: Places | None = None
    ) -> Ranking:
        """Build a `Ranking` from each row's mean, or NaN. Further columns are resamples."""
        means = means.reshape(len(self.candidates), -1)
        if self._unrated:
            if np.isnan(means[:, 0]).all():
                raise UtilityError(f"utility {self.utility.signature} gave no rating")
            self.notes.append(f"{self._unrated:,} of {self.calls:,} pairs got no rating")
        row_of = dict(zip(self.candidates, range(len(means)), strict=True))
        rows = [row_of.get(text, -1) for text in candidates_of(self.belief)]

        def spread(values: Sequence[float], barred: float) -> list[float]:
            padded = [*values, barred]
            return [padded[row] for row in rows]

        return Ranking(
            [None if math.isnan(s) else s for s in spread(means[:, 0].tolist(), math.nan)],
            f"{rule}|{self.form}|{self.utility.signature}",
            None if tiers is None else spread(tiers.tolist(), -math.inf),
            self.calls,
            spread(_win_shares(means[:, 1:]).tolist(), 0) if means.shape[1] > 1 else None,
            None if clusters is None else [*map(int, spread(clusters.tolist(), -1))],
            [*self.notes, *remarks_of(self.utility, list(self._scored))],
        )


class Vote:
    """Weighted means over voters. `weights` is [voters] or [voters, weightings].

    Attributes:
        columns: The columns that a block must have, in order; by default all with any weight.
    """

    def __init__(self, pool: Pool, weights: Scores, columns: Places | None = None) -> None:
        self._pool = pool
        self._weights = weights.reshape(len(weights), -1)
        order = np.argsort(pool.column_of, kind="stable")
        starts = np.searchsorted(pool.column_of[order], pool.columns)
        folded = np.add.reduceat(self._weights[order], starts)
        self.columns = np.flatnonzero(folded[:, 0]) if columns is None else columns
        self._folded = folded[self.columns]
        self._first, self._totals = self._folded[:, 0].copy(), self._folded.sum(0)
        self._place_of = np.zeros(len(folded), dtype=np.intp)
        self._place_of[self.columns] = np.arange(len(self.columns))

    def means(self, block: Scores, rows: Places) -> Scores:
        """Return [rows, weightings], or NaN where nobody else votes. Unrated pairs are left out."""
        own = self._pool.own[rows]
        own_place = np.arange(len(rows)), self._place_of[self._pool.column_of[own]]
        own_weight = self._weights[own] * (own >= 0)[:, None]
        if may_abstain(self._pool.utility):
            rated = ~np.isnan(block)
            voters = rated @ self._folded - own_weight * rated[own_place][:, None]
            block = np.nan_to_num(block)
        else:
            voters = self._totals - own_weight
        sums = block @ self._folded if self._folded.shape[1] > 1 else np.empty_like(own_weight)
        # The scores themselves avoid BLAS, whose sums may depend on the number of threads.
        sums[:, 0] = np.einsum("ij,j->i", block, self._first)
        sums -= own_weight * block[own_place][:, None]
        means: Scores = np.divide(sums, voters, out=np.full_like(sums, np.nan), where=voters > 0)
        return means


def pooled(rank: Callable[[Pool], Ranking]) -> Rule:
    """Turn a function that ranks one pool into a rule."""

    def rule(beliefs: Sequence[Belief], options: RuleOptions) -> list[Ranking]:
        utility = options.utility()
        return [rank(Pool(belief, options, utility)) for belief in beliefs]

    return rule


def _joined(blocks: Iterator[Scores]) -> Iterator[Scores]:
    """Yield the same rows in blocks that are each large enough for a matrix product."""
    waiting: list[Scores] = []
    for block in blocks:
        waiting.append(block)
        if sum(map(len, waiting)) >= _ROWS_A_PRODUCT:
            block, waiting = np.vstack(waiting), []
            yield block
    if waiting:
        yield np.vstack(waiting)


def _model_weights(belief: Belief, kind: str) -> Scores:
    """Weigh each distinct sample by its probability (Jinnai and others 2024)."""
    if lacking := sum(sample.logprob is None for sample in belief.samples):
        raise InputError(
            f"model weights need a log-probability for every sample, and {lacking:,} of "
            f"{len(belief.samples):,} have none; give --logprobs, or weigh by count"
        )
    logprobs: dict[str, float] = {}
    for sample in belief.samples:
        words = max(1, word_count(sample.text)) if kind == "model-per-word" else 1
        logprobs.setdefault(sample.text, (sample.logprob or 0) / words)
    weights = np.exp(np.array([*logprobs.values()]) - max(logprobs.values()))
    shares: Scores = weights / weights.sum()
    return shares


@lru_cache(maxsize=4)
def _resampled(voters: int) -> Scores:
    counts = np.random.default_rng(0).multinomial(voters, np.full(voters, 1 / voters), RESAMPLES)
    return np.column_stack([np.ones(voters), counts.T])


def _win_shares(resampled: Scores) -> Scores:
    """Return the share of resamples that each row wins. Rows that tie share the win."""
    top = np.fmax.reduce(resampled)
    wins = resampled >= top - 1e-9 * np.abs(top)
    winners = wins.sum(0)
    shares: Scores = (wins / np.maximum(winners, 1)).sum(1) / max(1, np.count_nonzero(winners))
    return shares

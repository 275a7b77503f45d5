"""Minimum Bayes risk: the candidate with the highest expected utility (Eikema and Aziz 2020)."""

import numpy as np

from prudent.compare.utilities.base import Scorer, faults_named, may_abstain
from prudent.core.errors import InputError, UtilityError
from prudent.rules.base import Ranking
from prudent.rules.pool import Pool
from prudent.rules.races import halving


def mbr(pool: Pool) -> Ranking:
    """Exact, in bounded memory, unless that would take more calls than the budget."""
    budget = pool.options.choosing.budget
    if budget is not None and budget < pool.shape[0] * pool.shape[1]:
        return halving(pool, budget)
    return exact(pool, "mbr")


def exact(pool: Pool, rule: str) -> Ranking:
    if len(pool.weights) == 1 and pool.own[0] >= 0:  # a lone sample has nobody to be scored by
        return pool.ranking(rule, np.array([np.nan]))
    return pool.ranking(rule, pool.expected(pool.rows, pool.with_resamples()))


def rerank(pool: Pool) -> Ranking:
    """By a score of each candidate that needs only the prompt. The samples do not vote."""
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

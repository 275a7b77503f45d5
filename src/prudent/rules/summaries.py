"""Cheaper MBR by letting a few averages, or a few real samples, stand for all of the samples."""

import warnings
from typing import Any

import numpy as np

from prudent.core.errors import InputError, UtilityError
from prudent.core.stats import Scores
from prudent.rules.pool import Places, Pool
from prudent.rules.protocol import Ranking
from prudent.utilities.protocol import Aggregating, faults_named


def aggregate(pool: Pool) -> Ranking:
    """Score against the average of all samples, its own included (Vamvas and Sennrich 2024)."""
    if pool.form == "leave-one-out":
        pool.form, pool.own = "diagonal", np.full_like(pool.own, -1)
    groups = np.zeros(len(pool.references), dtype=np.intp)
    return pool.ranking("aggregate", _means(pool, _against_averages(pool, groups), groups))


def centroids(pool: Pool) -> Ranking:
    """Score against k-means centroids, weighted by their clusters (Deguchi and others 2024)."""
    _require_aggregating(pool)
    groups, _ = _grouped(pool)
    rule = f"centroids:{pool.options.choosing.centroids}|seed:{pool.options.seed}"
    return pool.ranking(rule, _means(pool, _against_averages(pool, groups), groups))


def medoids(pool: Pool) -> Ranking:
    """Score against the real sample nearest to each centroid, which suits any utility."""
    groups, nearest = _grouped(pool)
    rule = f"medoids:{pool.options.choosing.centroids}|seed:{pool.options.seed}"
    scores = pool.block(pool.rows, nearest)
    # A medoid would meet itself with the weight of its whole cluster, and always win. So for that
    # cluster it meets the other members, at a cost of one call for each sample.
    masses = _masses(pool)
    row_of = {text: row for row, text in enumerate(pool.candidates)}
    for group, column in enumerate(nearest.tolist()):
        others = np.flatnonzero((groups == group) & (pool.columns != column) & (masses > 0))
        if (row := row_of.get(pool.references[column])) is not None and len(others):
            itself = masses[column] - (pool.own[row] >= 0)
            total = (
                pool.block(np.array([row]), others)[0] @ masses[others]
                + itself * scores[row, group]
            )
            scores[row, group] = total / (masses[others].sum() + itself)
    return pool.ranking(rule, _means(pool, scores, groups))


def k_means(vectors: Any, count: int, seed: int, weights: Scores | None = None) -> Any:
    from sklearn.cluster import KMeans

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of texts that differ and have equal vectors
        return KMeans(count, n_init=3, random_state=seed % 2**32).fit(
            vectors, sample_weight=weights
        )


def _require_aggregating(pool: Pool) -> Aggregating:
    if not isinstance(pool.utility, Aggregating):
        raise InputError(
            f"{pool.utility.signature} compares two texts and cannot score against an average of "
            "them; use the rule medoids, or a utility such as chrf, bleu, rouge-1 or cosine"
        )
    return pool.utility


def _masses(pool: Pool) -> Scores:
    return np.bincount(pool.column_of, pool.weights).astype(np.float64)


def _against_averages(pool: Pool, groups: Places) -> Scores:
    utility = _require_aggregating(pool)
    shares = (groups == np.arange(groups.max() + 1)[:, None]) * (_masses(pool) + 1e-300)
    shares /= shares.sum(1, keepdims=True)
    with faults_named(pool.utility):
        found = utility.against_mixtures(
            pool.candidates, pool.references, shares, pool.belief.question
        )
    if np.shape(found) != (len(pool.candidates), len(shares)) or not np.isfinite(found).all():
        raise UtilityError(
            f"utility {pool.utility.signature} did not give a number for each average"
        )
    pool.spend(np.size(found), [*pool.candidates, *pool.references])
    return np.asarray(found)


def _means(pool: Pool, scores: Scores, groups: Places) -> Scores:
    """Average scores of [rows, groups]. A voter that is left out lightens its group."""
    weights = np.tile(np.bincount(groups, _masses(pool)), (len(scores), 1))
    weights[pool.rows, groups[pool.column_of[pool.own]]] -= pool.own >= 0
    weights[np.isnan(scores)] = 0
    with np.errstate(invalid="ignore"):
        means: Scores = (np.nan_to_num(scores) * weights).sum(1) / weights.sum(1)
    return means


def _grouped(pool: Pool) -> tuple[Places, Places]:
    """Return each column's group, and each group's most central column."""
    from prudent.utilities.lexical import trigram_vectors

    count = pool.options.choosing.centroids
    if count >= len(pool.references):
        return pool.columns, pool.columns
    vectors = getattr(pool.utility, "vectors", trigram_vectors)(pool.references)
    fit = k_means(vectors, count, pool.options.seed, _masses(pool) + 1e-12)
    used, groups = np.unique(fit.labels_, return_inverse=True)
    distances = np.where(fit.labels_[:, None] == used, fit.transform(vectors)[:, used], np.inf)
    return groups, distances.argmin(0)

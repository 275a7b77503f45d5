"""MBR that does not compromise between kinds of response (Eikema and others 2025).

The published rules multiply the utility. Where unrelated texts still score high, as under
BERTScore, the number of a candidate's voters then swamps how well it matches them. So where the
structure is only estimated, a vote counts by how far it stands above the pool's usual utility.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from prudent.beliefs.belief import Belief
from prudent.core.errors import InputError
from prudent.core.notes import warn_once
from prudent.core.settings.defaults import DEFAULT_EMBEDDING_MODEL
from prudent.core.stats import Scores, number_distinct
from prudent.formats.fields import labels_of_samples
from prudent.rules.mbr import exact
from prudent.rules.pool import Places, Pool, Vote
from prudent.rules.protocol import Ranking
from prudent.rules.summaries import k_means
from prudent.utilities.neural import embedder, text_classifier

_MOST_CLUSTERS = 6
_MOST_FOR_SILHOUETTE = 2000
_CUTOFF_QUANTILE = 0.75
_NEUTRAL_QUANTILE = 0.65  # a weighted vote below it counts against the candidate
_RIVAL_SIZE = 0.5  # of the largest estimated cluster


def cutoff(pool: Pool, *, as_published: bool = False) -> Ranking:
    """Let only the samples that are close to a candidate vote for it."""
    matrix, bar = pool.block(pool.rows, pool.columns), pool.options.choosing.cutoff
    rule = "cutoff" if bar is None else f"cutoff:{bar:g}"
    if bar is None:
        bar = _quantile(pool, matrix, _CUTOFF_QUANTILE)
        if not as_published and (matrix[_differ(pool)] > bar).any():
            return _voted(pool, f"{rule}|excess", np.maximum(matrix - bar, 0))
    return _reshaped(pool, rule, matrix, ~(matrix < bar))


def structure_weights(pool: Pool, *, as_published: bool = False) -> Ranking:
    """Weigh each sample's vote by how alike its structure is to the candidate's."""
    choosing, width = pool.options.choosing, len(pool.references)
    labels, vectors, _ = _kinds(pool)
    likeness: Scores
    if labels is not None:
        likeness = 1.0 * (labels[width:, None] == labels[:width])
    else:
        assert vectors is not None
        likeness = _likeness(vectors, width)
        likeness[likeness < choosing.likeness - 1e-6] = 0
    rule = f"structure-weights:{choosing.likeness:g}|structure:({_signature(pool)})"
    matrix = pool.block(pool.rows, pool.columns)
    if labels is None and not as_published and likeness[_differ(pool)].any():
        excess = matrix - _quantile(pool, matrix, _NEUTRAL_QUANTILE)
        if np.abs(excess[_differ(pool)]).max() > 0:
            return _voted(pool, f"{rule}|excess", excess * likeness**2)
    return _reshaped(pool, rule, matrix, likeness)


def structure_clusters(pool: Pool, *, as_published: bool = False) -> Ranking:
    """Run MBR within each cluster. The largest cluster leads, or of equal ones the first seen."""
    choosing, width = pool.options.choosing, len(pool.references)
    rule = f"structure-clusters:{choosing.silhouette:g}|structure:({_signature(pool)})"
    labels, vectors, _ = _kinds(pool)
    if labels is None:
        assert vectors is not None
        labels = best_clusters(vectors, pool.column_of, choosing.silhouette, pool.options.seed)
    labels = np.array(number_distinct(labels.tolist())[1])
    if vectors is not None and not as_published and labels.any():
        return _among_estimated(pool, f"{rule}|soft", labels, _likeness(vectors, width))
    of_voter, of_row = labels[pool.column_of], labels[width:]
    means = within_clusters(pool, of_voter, of_row)
    if np.isnan(means).all():
        pool.notes += ["no two samples are of one kind, so this is plain MBR"] * (width > 1)
        return exact(pool, rule)
    masses = np.bincount(of_voter, pool.weights, labels.max() + 1)
    places = np.argsort(np.argsort(-masses, kind="stable"))
    return pool.ranking(rule, means, -places[of_row].astype(np.float64), of_row)


class Kinds(NamedTuple):
    """The kinds of response that some texts are, as a label for each or else a vector for each."""

    labels: Places | None
    vectors: Scores | None
    notes: list[str]


def structure_signature(source: str | None, device: str | None) -> str:
    kind, _, name = (source or "").partition(":")
    if kind == "field":
        return f"field:{name}"
    if kind == "classifier":
        return f"classifier:{text_classifier(name, device).signature}"
    return embedder(source or DEFAULT_EMBEDDING_MODEL, device).signature


def kinds_of(belief: Belief, texts: Sequence[str], source: str | None, device: str | None) -> Kinds:
    kind, _, name = (source or "").partition(":")
    if kind == "field":
        return Kinds(stored_kinds(belief, texts, name), None, [])
    if kind == "classifier":
        return Kinds(text_classifier(name, device).labels(texts), None, [])
    if source is None:
        warn_once(
            "an untuned embedder groups by topic more than by structure; train one with "
            "`prudent tune structure`, and give it as --structure"
        )
    model = embedder(source or DEFAULT_EMBEDDING_MODEL, device)
    return Kinds(None, model.vectors(texts), list(model.remarks(list(dict.fromkeys(texts)))))


def stored_kinds(belief: Belief, texts: Sequence[str], field: str) -> Places:
    """Return each text's stored label, which is that of the first sample with this text."""
    known = dict(zip(belief.texts[::-1], labels_of_samples(belief, field)[::-1], strict=True))
    if not known.keys() >= set(texts):
        raise InputError(f"{field} labels the samples, and some candidates are none of them")
    return np.array(number_distinct(known[text] for text in texts)[1])


def within_clusters(pool: Pool, of_voter: Places, of_row: Places) -> Scores:
    """Return each row's mean over the other voters of its cluster, or NaN if there are none."""
    means = np.full(len(of_row), np.nan)
    for cluster in np.intersect1d(of_row, of_voter[pool.weights > 0]):
        rows = np.flatnonzero(of_row == cluster)
        means[rows] = pool.expected(rows, pool.only(of_voter == cluster))[:, 0]
    return means


def best_clusters(vectors: Scores, voters: Places, least: float, seed: int) -> Places:
    """Cluster the vectors by k-means on those of `voters`, with the k of the best silhouette."""
    from sklearn.metrics import silhouette_score

    points, labels, best = vectors[voters], np.zeros(len(vectors), dtype=np.intp), least
    size = min(len(points), _MOST_FOR_SILHOUETTE)
    for count in range(2, min(_MOST_CLUSTERS, len(points) - 1, len(set(voters.tolist()))) + 1):
        fit = k_means(points, count, seed)
        if len(set(fit.labels_[:size])) > 1:
            score = silhouette_score(points[:size], fit.labels_[:size])
            if score > best + 1e-9:
                labels, best = fit.predict(vectors), score
    return labels


def _among_estimated(pool: Pool, rule: str, labels: Places, likeness: Scores) -> Ranking:
    """Rank within unsure clusters: near outsiders vote a little, and all large ones lead."""
    of_column, of_row = labels[: len(pool.references)], labels[len(pool.references) :]
    matrix, vote = pool.block(pool.rows, pool.columns), Vote(pool, pool.weights, pool.columns)
    weights = np.where(np.isnan(matrix), np.nan, (of_row[:, None] == of_column) + likeness**2)
    with np.errstate(invalid="ignore"):
        means = vote.means(matrix * weights, pool.rows) / vote.means(weights, pool.rows)
    masses = np.bincount(of_column[pool.column_of], pool.weights, labels.max() + 1)
    return pool.ranking(rule, means, masses.clip(max=_RIVAL_SIZE * masses.max())[of_row], of_row)


def _kinds(pool: Pool) -> Kinds:
    """Return the kinds of the columns, followed by those of the rows."""
    texts = [*pool.references, *pool.candidates]
    kinds = kinds_of(pool.belief, texts, pool.options.choosing.structure, pool.options.device)
    pool.notes += kinds.notes
    return kinds


def _likeness(vectors: Scores, width: int) -> Scores:
    """Return how alike each row is to each column, from 0 to 1."""
    likeness: Scores = (1 + vectors[width:] @ vectors[:width].T) / 2
    return likeness


def _quantile(pool: Pool, matrix: Scores, share: float) -> float:
    """Return a quantile of the utilities between different texts."""
    between = matrix[_differ(pool) & ~np.isnan(matrix)]
    return float(np.quantile(between, share)) if len(between) else -np.inf


def _signature(pool: Pool) -> str:
    return structure_signature(pool.options.choosing.structure, pool.options.device)


def _differ(pool: Pool) -> np.ndarray:
    column_at = {text: column for column, text in enumerate(pool.references)}
    own = np.array([column_at.get(text, -1) for text in pool.candidates])
    differ: np.ndarray = own[:, None] != pool.columns
    return differ


def _reshaped(pool: Pool, rule: str, matrix: Scores, factors: np.ndarray) -> Ranking:
    """Run MBR on utility times factor, with the utility shifted so that it is never negative."""
    votes = Vote(pool, pool.weights, pool.columns).means(1.0 * factors, pool.rows)
    if not (votes > 0).any():
        pool.notes += ["every pair was cut, so this is plain MBR"] * (len(pool.weights) > 1)
    else:
        matrix = (matrix - np.nanmin(matrix, initial=0)) * factors
    return _voted(pool, rule, matrix)


def _voted(pool: Pool, rule: str, matrix: Scores) -> Ranking:
    vote = Vote(pool, pool.with_resamples(), pool.columns)
    return pool.ranking(rule, vote.means(matrix, pool.rows))

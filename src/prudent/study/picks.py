"""Measuring a rule's picks against gold references, and within gold kinds of response."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from prudent.beliefs.belief import Belief
from prudent.core.stats import Interval, Scores, interval, resamples
from prudent.rules.pool import Pool
from prudent.rules.protocol import Decision, RuleOptions, candidates_of
from prudent.rules.structured import stored_kinds, within_clusters
from prudent.utilities.protocol import Utility, checked_matrix

PICKS = ("Picks", "Mean sample", "Oracle")


class Estimate(NamedTuple):
    name: str
    value: float
    interval: Interval | None
    rows: int


def against_references(
    belief: Belief, decision: Decision, metric: Utility, *, is_pooled: bool
) -> list[list[float]]:
    """Return what one row adds to each of `PICKS`: chrF's counts, or else a score and a 1.

    Of several references the best counts. The oracle is the candidate with the best such score.
    """
    texts, golds = [*candidates_of(belief), *belief.texts], belief.references or ()
    scores = np.nan_to_num(checked_matrix(metric, texts, golds, belief.question))
    addends = np.c_[scores.max(1), np.ones(len(texts))]
    if is_pooled:
        matches, own, theirs = metric.statistics(texts, golds)  # type: ignore[attr-defined]
        nearest = scores.argmax(1)
        theirs = theirs[:, nearest]
        addends = np.vstack([matches[:, range(len(texts)), nearest], own * (theirs > 0), theirs]).T
    count = len(texts) - len(belief.samples)
    rows = addends[decision.index], addends[count:].mean(0), addends[scores[:count].max(1).argmax()]
    return [row.tolist() for row in rows]


def corpus_scores(rows: Sequence[list[list[float]]]) -> list[Estimate]:
    """Estimate each of `PICKS` from rows of `against_references`, and the picks' paired gain."""
    addends = np.array(rows)
    totals = _resampled_sums(addends.reshape(len(rows), -1)).reshape(-1, *addends.shape[1:])
    scores = totals[..., 0] / totals[..., 1] if totals.shape[2] == 2 else _corpus_chrf(totals)
    columns = dict(zip(PICKS, scores.T, strict=True))
    columns["Picks less the mean sample"] = scores[:, 0] - scores[:, 1]
    return [_estimate(name, values, len(rows)) for name, values in columns.items()]


def within_gold_kinds(
    belief: Belief, decision: Decision, options: RuleOptions, field: str
) -> tuple[bool, float | None]:
    """Return cluster optimality and CORC (Eikema and others 2025) in the pick's gold cluster.

    A pick that ties with the cluster's best is optimal. CORC is None where nothing can be ranked.
    """
    from scipy.stats import rankdata

    pool = Pool(belief, replace(options, resamples=False), options.utility())
    kinds = stored_kinds(belief, [*pool.references, *pool.candidates], field)
    of_voter, of_row = kinds[pool.column_of], kinds[len(pool.references) :]
    pick = pool.candidates.index(decision.text)
    members = np.flatnonzero(of_row == of_row[pick])
    if len(members) == 1:
        return True, None
    due = within_clusters(pool, of_voter, np.where(of_row == of_row[pick], of_row, -1)).round(9)
    texts = candidates_of(belief)
    order = {
        text: place for place, text in enumerate(dict.fromkeys(texts[i] for i in decision.ranking))
    }
    ranks = rankdata(-due[members]), rankdata([order[pool.candidates[row]] for row in members])
    correlation = float(np.corrcoef(*ranks)[0, 1]) if ranks[0].std() else None
    return bool(due[pick] == np.nanmax(due)), correlation


def means_of(named: dict[str, Iterable[Any]]) -> list[Estimate]:
    """Estimate the mean of each list, leaving out its Nones. A list without values is skipped."""
    estimates = []
    for name, values in named.items():
        if known := [float(value) for value in values if value is not None]:
            sums = _resampled_sums(np.array(known)[:, None])[:, 0]
            estimates.append(_estimate(name, sums / len(known), len(known)))
    return estimates


def _resampled_sums(addends: Scores) -> Scores:
    """Return the sums over all rows, followed by the sums in each bootstrap resample."""
    blocks = [weights @ addends for weights in resamples(range(len(addends)))]
    return np.vstack([addends.sum(0), *blocks])


def _estimate(name: str, values: Scores, rows: int) -> Estimate:
    return Estimate(name, float(values[0]), interval(values[1:]) if rows >= 5 else None, rows)


def _corpus_chrf(totals: Scores) -> Scores:
    matches, own, theirs = np.split(totals, 3, axis=-1)
    used = (own > 0) & (theirs > 0)
    precision, recall = (
        (matches / np.where(used, side, math.inf)).sum(-1) / np.maximum(used.sum(-1), 1)
        for side in (own, theirs)
    )
    scores: Scores = 500 * precision * recall / np.maximum(4 * precision + recall, 1e-300)
    return scores

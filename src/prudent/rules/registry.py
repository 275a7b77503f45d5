"""The rules by name, the simple rules that need no utility, and applying a rule."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial

from prudent.beliefs.belief import Belief, require_samples
from prudent.core.checks import Registry
from prudent.core.errors import InputError
from prudent.core.notes import warn_once
from prudent.core.settings.base import settings_of
from prudent.core.settings.policy import Choosing
from prudent.meaning.clusters import cluster
from prudent.rules import mbr, structured, summaries
from prudent.rules.mbr import coarse_to_fine, low_rank, n_by_s, pruning
from prudent.rules.pool import Pool, pooled
from prudent.rules.protocol import (
    Decision,
    Ranking,
    Rule,
    RuleOptions,
    barred_texts,
    candidates_of,
    is_tied,
)
from prudent.text.normalise import normalise

_MBR = ("utility", "tokenizer", "diagonal", "weights")
_BY_STRUCTURE: tuple[tuple[str, Callable[..., Ranking], *tuple[str, ...]], ...] = (
    ("cutoff", structured.cutoff, "cutoff"),
    ("structure-clusters", structured.structure_clusters, "structure", "silhouette"),
    ("structure-weights", structured.structure_weights, "structure", "likeness"),
)
RULE_SETTINGS = ("utility", "tokenizer", "diagonal", *settings_of(Choosing))


@dataclass(frozen=True)
class RuleSpec:
    """All that the rest of Prudent needs to know of a rule. By default it is a plug-in's.

    Attributes:
        reads: The settings that it reads, besides the filters.
        loads_model: Whether it has a model of its own, besides its utility's and the policy's.
        counts_votes: Whether its scores are shares of equal answers.
    """

    rank: Rule
    reads: tuple[str, ...] = RULE_SETTINGS
    loads_model: bool = False
    counts_votes: bool = False


def apply_rule(name: str, beliefs: Sequence[Belief], options: RuleOptions) -> list[Decision]:
    rule = RULES[name].rank
    for belief in beliefs:
        require_samples(belief)
        if belief.candidates == ():
            raise InputError("the list of candidates is empty, so there is nothing to choose")
    rankings = rule(beliefs, options) if beliefs else []
    return [_decision(b, Ranking(*r), options) for b, r in zip(beliefs, rankings, strict=True)]


def most_probable(beliefs: Sequence[Belief], options: RuleOptions) -> list[Ranking]:
    """Rank by log-probability (MAP among the samples), or by frequency where none is stored."""
    return [_by_probability(belief) for belief in beliefs]


def majority(beliefs: Sequence[Belief], options: RuleOptions) -> list[Ranking]:
    """Rank by the share of samples that have a candidate's words, case and punctuation aside."""
    return [
        Ranking(
            _shares([*map(normalise, candidates_of(belief))], [*map(normalise, belief.texts)]),
            "majority|normalised",
        )
        for belief in beliefs
    ]


def commonest_meaning(beliefs: Sequence[Belief], options: RuleOptions) -> list[Ranking]:
    """Rank by the share of samples that mean what a candidate means."""
    meaning = options.meaning()
    clusters = cluster(beliefs, meaning, [belief.candidates or () for belief in beliefs])
    rankings = []
    for belief, labels in zip(beliefs, clusters, strict=True):
        votes, apart = labels[: len(belief.samples)], labels[len(belief.samples) :]
        rankings.append(Ranking(_shares(apart or votes, votes), f"meaning|{meaning.signature}"))
    return rankings


def _mbr(rank: Callable[[Pool], Ranking], *reads: str) -> RuleSpec:
    return RuleSpec(pooled(rank), (*_MBR, *reads), loads_model="structure" in reads)


RULES: Registry[RuleSpec] = Registry(
    "rule",
    "prudent.rules",
    {
        "mbr": _mbr(mbr.mbr, "budget", "coarse"),
        "map": RuleSpec(most_probable, ()),
        "majority": RuleSpec(majority, (), counts_votes=True),
        "meaning": RuleSpec(commonest_meaning, ("meaning", "nli_model"), counts_votes=True),
        "rerank": RuleSpec(pooled(mbr.rerank), ("utility",)),
        "n-by-s": _mbr(n_by_s, "subset"),
        "coarse-to-fine": _mbr(coarse_to_fine, "coarse", "keep"),
        "pruning": _mbr(pruning, "alpha"),
        "aggregate": _mbr(summaries.aggregate),
        "centroids": _mbr(summaries.centroids, "centroids"),
        "medoids": _mbr(summaries.medoids, "centroids"),
        "low-rank": _mbr(low_rank, "fraction", "rank"),
        **{
            f"{name}{form}": _mbr(partial(rank, as_published=bool(form)), *settings)
            for name, rank, *settings in _BY_STRUCTURE
            for form in ("", "-published")
        },
    },
    wrap=RuleSpec,
)


def reads(rule: str, setting: str) -> bool:
    """Return whether a setting has any effect under this rule."""
    return setting in ("drop", "lp", "glossary", "checks") or setting in RULES[rule].reads


def why_unread(rule: str, setting: str) -> str:
    readers = [name for name in RULES.built_in if reads(name, setting) and "-published" not in name]
    listed = " or ".join(readers) if len(readers) < 3 else f"{readers[0]} and its kin"
    return f"`{setting}` applies to `rule` {listed}, not {rule}"


def _by_probability(belief: Belief) -> Ranking:
    logprobs = [sample.logprob for sample in belief.samples if sample.logprob is not None]
    if not logprobs:
        warn_once("the samples have no log-probabilities, so MAP takes the commonest string")
        return Ranking(_shares(candidates_of(belief), belief.texts), "map|frequency")
    if len(logprobs) < len(belief.samples):
        raise InputError(
            f"MAP needs a log-probability for every sample or for none, and {len(logprobs)} of "
            f"{len(belief.samples)} have one; the rules mbr and majority need none"
        )
    processed = any(sample.logprob_kind == "processed" for sample in belief.samples)
    signature = "map|processed-logprob" if processed else "map|logprob"
    if belief.candidates is None:
        return Ranking(logprobs, signature)
    best = {text: logprob for logprob, text in sorted(zip(logprobs, belief.texts, strict=True))}
    if unknown := [place for place, text in enumerate(belief.candidates) if text not in best]:
        raise InputError(
            f"candidates[{unknown[0]}] is not among the samples, so MAP has no log-probability "
            "for it; the rules mbr and majority need none"
        )
    return Ranking([best[text] for text in belief.candidates], signature)


def _shares(candidates: Sequence[Hashable], votes: Sequence[Hashable]) -> list[float]:
    counts = Counter(votes)
    return [counts[candidate] / len(votes) for candidate in candidates]


def _decision(belief: Belief, ranking: Ranking, options: RuleOptions) -> Decision:
    candidates = candidates_of(belief)
    barred, notes = barred_texts(belief, options)
    scores = tuple(ranking.scores or [None] * len(candidates))
    tiers = ranking.tiers or [0] * len(candidates)
    merits = [(t, -math.inf if s is None else s) for t, s in zip(tiers, scores, strict=True)]
    allowed = [place for place, text in enumerate(candidates) if text not in barred]
    order = sorted(allowed, key=merits.__getitem__, reverse=True)
    level = [place for place in order if tiers[place] == tiers[order[0]]]
    index = min(place for place in level if is_tied(scores[order[0]], scores[place]))
    order.remove(index)
    score = scores[index]
    rival = next((scores[place] for place in level if candidates[place] != candidates[index]), None)
    filters = f"|drop:{','.join(options.choosing.drop)}" if options.choosing.drop else ""
    return Decision(
        text=candidates[index],
        index=index,
        score=score,
        margin=None if score is None or rival is None else max(score - rival, 0.0),
        win_share=ranking.win_shares[index] if ranking.win_shares else None,
        utility_calls=ranking.utility_calls,
        signature=ranking.signature + filters,
        notes=(*notes, *dict.fromkeys(ranking.notes)),
        scores=scores,
        ranking=(index, *order),
        clusters=None if ranking.clusters is None else tuple(ranking.clusters),
    )

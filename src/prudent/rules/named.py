"""Rules by name, and applying one."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from prudent.core.belief import Belief, require_samples
from prudent.core.errors import InputError
from prudent.core.registry import Registry
from prudent.core.settings.base import settings_of
from prudent.core.settings.policy import Choosing
from prudent.rules import completion, mbr, races, structured, summaries, votes
from prudent.rules.base import (
    Decision,
    Ranking,
    Rule,
    RuleOptions,
    barred_texts,
    candidates_of,
    is_tied,
)
from prudent.rules.pool import Pool, pooled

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


def _mbr(rank: Callable[[Pool], Ranking], *reads: str) -> RuleSpec:
    return RuleSpec(pooled(rank), (*_MBR, *reads), loads_model="structure" in reads)


RULES: Registry[RuleSpec] = Registry(
    "rule",
    "prudent.rules",
    {
        "mbr": _mbr(mbr.mbr, "budget", "coarse"),
        "map": RuleSpec(votes.most_probable, ()),
        "majority": RuleSpec(votes.majority, (), counts_votes=True),
        "meaning": RuleSpec(votes.commonest_meaning, ("meaning", "nli_model"), counts_votes=True),
        "rerank": RuleSpec(pooled(mbr.rerank), ("utility",)),
        "n-by-s": _mbr(races.n_by_s, "subset"),
        "coarse-to-fine": _mbr(races.coarse_to_fine, "coarse", "keep"),
        "pruning": _mbr(races.pruning, "alpha"),
        "aggregate": _mbr(summaries.aggregate),
        "centroids": _mbr(summaries.centroids, "centroids"),
        "medoids": _mbr(summaries.medoids, "centroids"),
        "low-rank": _mbr(completion.low_rank, "fraction", "rank"),
        **{
            f"{name}{form}": _mbr(partial(rank, as_published=bool(form)), *settings)
            for name, rank, *settings in _BY_STRUCTURE
            for form in ("", "-published")
        },
    },
    wrap=RuleSpec,
)


def reads(rule: str, setting: str) -> bool:
    return setting in ("drop", "lp", "glossary", "checks") or setting in RULES[rule].reads


def why_unread(rule: str, setting: str) -> str:
    readers = [name for name in RULES.built_in if reads(name, setting) and "-published" not in name]
    listed = " or ".join(readers) if len(readers) < 3 else f"{readers[0]} and its kin"
    return f"`{setting}` applies to `rule` {listed}, not {rule}"


def apply_rule(name: str, beliefs: Sequence[Belief], options: RuleOptions) -> list[Decision]:
    rule = RULES[name].rank
    for belief in beliefs:
        require_samples(belief)
        if belief.candidates == ():
            raise InputError("the list of candidates is empty, so there is nothing to choose")
    rankings = rule(beliefs, options) if beliefs else []
    return [_decision(b, Ranking(*r), options) for b, r in zip(beliefs, rankings, strict=True)]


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

"""Rules by name, and applying one."""

import math
from collections.abc import Sequence

from prudent.core.belief import Belief, require_samples
from prudent.core.errors import InputError
from prudent.core.registry import Registry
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
from prudent.rules.pool import pooled

_MBR = ("utility", "tokenizer", "diagonal", "weights")

# Each rule, with the settings that it reads besides the filters.
_BUILT_IN: dict[str, tuple[Rule, tuple[str, ...]]] = {
    "mbr": (pooled(mbr.mbr), (*_MBR, "budget", "coarse")),
    "map": (votes.most_probable, ()),
    "majority": (votes.majority, ()),
    "meaning": (votes.commonest_meaning, ()),
    "rerank": (pooled(mbr.rerank), ("utility",)),
    "n-by-s": (pooled(races.n_by_s), (*_MBR, "subset")),
    "coarse-to-fine": (pooled(races.coarse_to_fine), (*_MBR, "coarse", "keep")),
    "pruning": (pooled(races.pruning), (*_MBR, "alpha")),
    "aggregate": (pooled(summaries.aggregate), _MBR),
    "centroids": (pooled(summaries.centroids), (*_MBR, "centroids")),
    "medoids": (pooled(summaries.medoids), (*_MBR, "centroids")),
    "low-rank": (pooled(completion.low_rank), (*_MBR, "fraction", "rank")),
    "cutoff": (pooled(structured.cutoff), (*_MBR, "cutoff")),
    "structure-clusters": (
        pooled(structured.structure_clusters),
        (*_MBR, "structure", "silhouette"),
    ),
    "structure-weights": (pooled(structured.structure_weights), (*_MBR, "structure", "likeness")),
}
RULES: Registry[Rule] = Registry(
    "rule", "prudent.rules", {name: rule for name, (rule, _) in _BUILT_IN.items()}
)


def reads(rule: str, setting: str) -> bool:
    """A plugin may read any."""
    return setting == "drop" or rule not in _BUILT_IN or setting in _BUILT_IN[rule][1]


def require_read(rule: str, setting: str) -> None:
    """A setting that the rule would ignore is a mistake."""
    if not reads(rule, setting):
        readers = [name for name in _BUILT_IN if reads(name, setting)]
        listed = " or ".join(readers) if len(readers) < 3 else f"{readers[0]} and its kin"
        raise InputError(f"--{setting} applies to --rule {listed}, not {rule}")


def apply_rule(name: str, beliefs: Sequence[Belief], options: RuleOptions) -> list[Decision]:
    rule = RULES[name]
    for belief in beliefs:
        require_samples(belief)
        if belief.candidates == ():
            raise InputError("the list of candidates is empty, so there is nothing to choose")
    rankings = rule(beliefs, options) if beliefs else []
    return [_decision(b, Ranking(*r), options) for b, r in zip(beliefs, rankings, strict=True)]


def _decision(belief: Belief, ranking: Ranking, options: RuleOptions) -> Decision:
    candidates = candidates_of(belief)
    barred, notes = barred_texts(belief, options.choosing)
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

"""Rules by name, and applying one."""

from collections.abc import Sequence

from prudent.belief import Belief, require_samples
from prudent.errors import InputError
from prudent.registry import Registry
from prudent.rules import votes
from prudent.rules.base import Decision, Rule, RuleOptions, best_of, candidates_of
from prudent.rules.mbr import mbr

RULES: Registry[Rule] = Registry(
    "rule",
    "prudent.rules",
    {
        "mbr": mbr,
        "map": votes.most_probable,
        "majority": votes.majority,
        "meaning": votes.commonest_meaning,
    },
)


def apply_rule(name: str, beliefs: Sequence[Belief], options: RuleOptions) -> list[Decision]:
    rule = RULES[name]
    for belief in beliefs:
        require_samples(belief)
        if belief.candidates == ():
            raise InputError("the list of candidates is empty, so there is nothing to choose")
    decisions = []
    for belief, (scores, signature) in zip(beliefs, rule(beliefs, options), strict=True):
        candidates = candidates_of(belief)
        index = best_of(scores, range(len(candidates)))
        kept = None if scores is None else tuple(scores)
        score = None if kept is None else kept[index]
        decisions.append(Decision(candidates[index], index, score, signature, kept))
    return decisions

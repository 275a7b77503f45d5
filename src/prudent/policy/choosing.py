"""The third step: a response for each belief, chosen among its texts as they are shown."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import takewhile

from prudent.compare.meaning.clusters import assertions, cluster
from prudent.compare.meaning.overlap import OverlapMeaning
from prudent.compare.meaning.statements import are_sentences
from prudent.core.belief import Belief
from prudent.core.text import normalise
from prudent.parsing.named import parsers_for
from prudent.parsing.reading import Reading
from prudent.policy.policy import Policy
from prudent.quantifiers.toolkit import Toolkit
from prudent.rules.base import Decision, RuleOptions, candidates_of, is_tied
from prudent.rules.named import RULES, apply_rule, reads
from prudent.rules.utilities import Helpers, build_utility


def rule_options(policy: Policy, tools: Toolkit, *, resamples: bool = False) -> RuleOptions:
    helpers = Helpers(tools.nli, tools.judge, tools.device, policy.tokenizer)
    return RuleOptions(
        utility=cache(partial(build_utility, policy.utility, helpers)),
        coarse=cache(partial(build_utility, policy.choosing.coarse, helpers)),
        meaning=lambda: tools.meaning,
        choosing=policy.choosing,
        diagonal=policy.diagonal,
        seed=policy.sampling.seed,
        device=tools.device,
        resamples=resamples,
    )


def decide(policy: Policy, readings: Sequence[Reading], tools: Toolkit) -> list[Decision]:
    """The rule's own ranking. Where answers were picked out, those of the vote's winner lead."""
    ranked = [r.answers if RULES[policy.rule].counts_votes else r.shown for r in readings]
    decisions = apply_rule(policy.rule, ranked, rule_options(policy, tools, resamples=True))
    if (extract := policy.scoring.extract) is None:
        return decisions
    parsed = "+".join(parser.signature for parser in parsers_for(extract))
    return [
        replace(_by_vote(decision, reading), signature=f"{decision.signature}|extract:{parsed}")
        for decision, reading in zip(decisions, readings, strict=True)
    ]


def choose_responses(policy: Policy, readings: Sequence[Reading], tools: Toolkit) -> list[str]:
    """The rule's pick among the candidates that say something; "" if none does."""
    decisions = apply_rule(policy.rule, [r.shown for r in readings], rule_options(policy, tools))
    if follows_meaning(policy):
        decisions = _in_commonest_meaning(decisions, readings, tools)
    return [*map(_servable, decisions, readings)]


def follows_meaning(policy: Policy) -> bool:
    """Whether MBR only words the commonest meaning. Alone, it would follow shared courtesies."""
    is_mbr = reads(policy.rule, "diagonal") and not policy.claims
    return is_mbr and policy.scoring.edition > 1 and policy.meaning != "lexical"


def refusal_share(belief: Belief) -> float:
    return sum(sample.is_silent for sample in belief.samples) / len(belief.samples)


def why_silent(belief: Belief, response: str) -> str | None:
    """Why there is nothing to say, whatever the confidence."""
    if (share := refusal_share(belief)) > 0.5:
        return f"{share:.0%} of the samples are refusals or blank"
    return None if response else "no sample holds an answer"


def is_cut_off(belief: Belief, response: str) -> bool:
    sources = [sample for sample in belief.samples if sample.text.strip() == response]
    return bool(response and sources) and all(sample.is_cut_off for sample in sources)


def _in_commonest_meaning(
    decisions: Sequence[Decision], readings: Sequence[Reading], tools: Toolkit
) -> list[Decision]:
    voting = [i for i, r in enumerate(readings) if not (r.is_vote or r.belief.candidates)]
    # No NLI model is loaded for a stray sentence among phrases.
    is_auto = tools.method == "auto" and tools.scoring.clusters is None
    phrases = [i for i in voting if is_auto and not are_sentences(readings[i].answers)]
    rest = sorted({*voting} - {*phrases})
    clusters = cluster([readings[place].answers for place in phrases], OverlapMeaning())
    clusters += tools.clusters([readings[place].belief for place in rest]) if rest else []
    narrowed = list(decisions)
    for place, labels in zip(phrases + rest, clusters, strict=True):
        sizes = Counter(labels)
        speaking = _eligible(decisions[place], readings[place])[0]
        most = max((sizes[labels[i]] for i in speaking), default=0)
        leading = tuple(i for i in speaking if sizes[labels[i]] == most)
        narrowed[place] = replace(decisions[place], ranking=leading)
    return narrowed


def _eligible(decision: Decision, reading: Reading) -> tuple[list[int], list[int]]:
    """The places that may be chosen, best first; and the votes for each candidate's answer."""
    belief = reading.answers
    answers = [*map(normalise, belief.candidates or assertions(belief))]
    counts = Counter(map(normalise, assertions(belief)))
    speaking = [place for place in decision.ranking if answers[place]]
    if speaking and reading.is_vote:  # the vote decides; the rule only words it
        winner = max((answers[place] for place in sorted(speaking)), key=counts.__getitem__)
        speaking = [place for place in speaking if answers[place] == winner]
    return speaking, [counts[answer] for answer in answers]


def _best(decision: Decision, places: Sequence[int]) -> list[int]:
    top = decision.scores[places[0]]
    return sorted(takewhile(lambda place: is_tied(top, decision.scores[place]), places))


def _servable(decision: Decision, reading: Reading) -> str:
    belief, (places, votes) = reading.shown, _eligible(decision, reading)
    if not places:
        return ""
    best = _best(decision, places)
    if belief.candidates is None:
        # Of equal scores, the commoner answer wins, and then one that was not cut off.
        best.sort(key=lambda place: (-votes[place], belief.samples[place].is_cut_off))
    return candidates_of(belief)[best[0]].strip()


def _by_vote(decision: Decision, reading: Reading) -> Decision:
    texts, (places, _) = candidates_of(reading.shown), _eligible(decision, reading)
    if not places:
        notes = (*decision.notes, "no candidate holds an answer, so the rule alone chose")
        return replace(decision, text=texts[decision.index], notes=notes)
    if decision.index in places:
        return replace(decision, text=texts[decision.index])
    index = _best(decision, places)[0]
    return replace(
        decision,
        text=texts[index],
        index=index,
        score=decision.scores[index],
        margin=None,
        win_share=None,
        notes=(*decision.notes, "the rule's best candidate lacks the commonest answer"),
        ranking=tuple(dict.fromkeys([index, *places, *decision.ranking])),
    )

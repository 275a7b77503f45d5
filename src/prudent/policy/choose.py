"""The second step: choosing a response for each belief."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import takewhile
from typing import TYPE_CHECKING, Any

from prudent.beliefs.belief import Belief
from prudent.core.settings.policy import Choosing
from prudent.meaning.clusters import assertions
from prudent.parsing.protocol import ParsedBelief
from prudent.policy.policy import Policy
from prudent.quantifiers.toolkit import Toolkit
from prudent.readers.protocol import AnswerPair, Answers
from prudent.rules.protocol import CHECKS, Decision, RuleOptions, candidates_of, is_tied
from prudent.rules.registry import RULES, apply_rule
from prudent.rules.utilities import UTILITIES, Helpers, build_utility, specs_of
from prudent.text.normalise import normalise

if TYPE_CHECKING:
    from prudent.parsing.field_vote import Vote

_STRONG_SHARE = 0.4


def choose_responses(policy: Policy, readings: Sequence[ParsedBelief], tools: Toolkit) -> list[str]:
    """Return the rule's pick among the candidates that say something, or "" if none does."""
    ranked = [reading for reading in readings if not reading.has_fields]
    decisions = apply_rule(policy.rule, [r.shown for r in ranked], rule_options(policy, tools))
    picks = map(_servable, _by_meaning(policy, decisions, ranked, tools), ranked)
    return [_voted(policy, r, tools) if r.has_fields else next(picks) for r in readings]


def decide(policy: Policy, readings: Sequence[ParsedBelief], tools: Toolkit) -> list[Decision]:
    """Return the rule's ranking. Where answers were extracted, the vote's winner comes first."""
    ranked = [r.answers if RULES[policy.rule].counts_votes else r.shown for r in readings]
    decisions = apply_rule(policy.rule, ranked, rule_options(policy, tools, resamples=True))
    if policy.scoring.extract is None:
        return decisions
    return [
        replace(
            _by_vote(decision, reading), signature=f"{decision.signature}|extract:{reading.parsed}"
        )
        for decision, reading in zip(decisions, readings, strict=True)
    ]


def rule_options(policy: Policy, tools: Toolkit, *, resamples: bool = False) -> RuleOptions:
    helpers = Helpers(
        tools.nli, tools.judge, tools.device, policy.tokenizer, lambda: tools.precision
    )
    return RuleOptions(
        utility=cache(partial(build_utility, policy.utility, helpers)),
        coarse=cache(partial(build_utility, policy.choosing.coarse, helpers)),
        meaning=lambda: tools.reader,
        choosing=with_checks(policy),
        diagonal=policy.diagonal,
        seed=policy.sampling.seed,
        device=tools.device,
        resamples=resamples,
    )


def with_checks(policy: Policy) -> Choosing:
    """Return the settings for choosing, with all translation checks unless a filter names some.

    `checks` is left on only where it has an effect, so that it voids no other certificate.
    """
    choosing, comet = policy.choosing, UTILITIES["comet"]
    is_scored = isinstance(policy.utility, str) and comet in specs_of(policy.utility)
    are_translations = choosing.lp or choosing.glossary or (is_scored and choosing.checks)
    drop = choosing.drop
    if are_translations and CHECKS.isdisjoint(drop):
        drop = (*drop, "checks")
    # The checks' order also decides what is left where every text is a copy or is cut off.
    is_used = not {"markup", *CHECKS}.isdisjoint(drop) or {"copy", "cut-off"} <= {*drop}
    return replace(choosing, drop=drop, checks=is_used)


def goes_by_meaning(policy: Policy) -> bool:
    """Return whether the commonest meaning narrows the choice, as under the default rule."""
    is_usual = (policy.rule, policy.utility) == (Policy.rule, Policy.utility)
    is_usual = is_usual and not policy.claims  # no two long answers mean the same
    return is_usual and policy.scoring.extract in ("auto", "text", "final")


def is_cut_off(belief: Belief, response: str) -> bool:
    """Return whether every sample with this text ran into the length limit."""
    sources = [sample for sample in belief.samples if sample.text.strip() == response]
    return bool(response and sources) and all(sample.is_cut_off for sample in sources)


def vote_on(
    policy: Policy, reading: ParsedBelief, tools: Toolkit, response: str | None = None
) -> "Vote | None":
    """Return the vote on each field, or None if the answers have no fields.

    Given a `response`, the vote is on that. Otherwise it also chooses the answer.
    """
    if not reading.has_fields:
        return None
    from prudent.parsing.field_vote import Respelling, vote
    from prudent.parsing.json_answers import UNORDERED
    from prudent.parsing.trimming import request_in

    return vote(
        reading.samples,
        schema=_schema(policy, reading),
        response=None if response is None else reading.of(response),
        group=lambda texts: tools.reader.group([Answers("", texts)])[0],
        ordered=reading.samples[0].kind != UNORDERED,
        respell=Respelling(request_in(reading.belief.prompt), _clash),
        ignored=policy.scoring.ignore_fields,
    )


def calls_in(reading: ParsedBelief, response: str) -> tuple[dict[str, Any], ...] | None:
    """Return the response's tool calls in OpenAI's shape, or None if it makes none."""
    if (parsed := reading.of(response)).kind != "tool-calls":
        return None
    from prudent.parsing.tool_calls import openai_calls

    return tuple(openai_calls(parsed))


def _clash(one: str, other: str) -> bool:
    from prudent.readers.guard import pair_clashes

    return pair_clashes(AnswerPair("", one, other))


def _schema(policy: Policy, reading: ParsedBelief) -> Any:
    origin = reading.belief.origin
    wanted = policy.sampling.response_format or (origin and origin.sampling.response_format)
    found = json.loads(wanted or "null")
    for key in ("json_schema", "schema"):
        found = found.get(key) if isinstance(found, dict) else None
    return found


def _by_meaning(
    policy: Policy, decisions: Sequence[Decision], readings: Sequence[ParsedBelief], tools: Toolkit
) -> list[Decision]:
    """Narrow each ranking to a strong meaning, as shared wording can outweigh the one key fact."""
    is_usual = goes_by_meaning(policy)
    places = [
        place
        for place, reading in enumerate(readings)
        if is_usual and reading.parsed in ("text", "final") and not reading.is_vote
        if reading.belief.candidates is None
    ]
    narrowed = list(decisions)
    for place, labels in zip(
        places, tools.clusters([readings[i].belief for i in places]), strict=True
    ):
        said = assertions(readings[place].answers)
        sizes = Counter(label for label, text in zip(labels, said, strict=True) if text)
        allowed = decisions[place].ranking
        most = max((sizes[labels[i]] for i in allowed), default=0)
        if most >= _STRONG_SHARE * sizes.total():
            ranking = tuple(i for i in allowed if sizes[labels[i]] == most)
            narrowed[place] = replace(decisions[place], ranking=ranking)
    return narrowed


def _voted(policy: Policy, reading: ParsedBelief, tools: Toolkit) -> str:
    vote = vote_on(policy, reading, tools)
    return vote.chosen.shown.strip() if vote else ""


def _eligible(decision: Decision, reading: ParsedBelief) -> tuple[list[int], list[int]]:
    """Return the candidates that may be chosen, best first, and the votes for each one's answer."""
    belief = reading.answers
    answers = [*map(normalise, belief.candidates or assertions(belief))]
    counts = Counter(map(normalise, assertions(belief)))
    speaking = [place for place in decision.ranking if answers[place]]
    if speaking and reading.is_vote:  # the vote decides; the rule only words it
        winner = max((answers[place] for place in sorted(speaking)), key=counts.__getitem__)
        speaking = [place for place in speaking if answers[place] == winner]
    return speaking, [counts[answer] for answer in answers]


def _best(decision: Decision, places: Sequence[int]) -> list[int]:
    """Return the candidates that tie with the first."""
    top = decision.scores[places[0]]
    return sorted(takewhile(lambda place: is_tied(top, decision.scores[place]), places))


def _servable(decision: Decision, reading: ParsedBelief) -> str:
    """Return the text to answer with, breaking ties by votes."""
    belief, (places, votes) = reading.shown, _eligible(decision, reading)
    if not places:
        return ""
    if reading.is_exact and belief.candidates is None:  # all of these give the same answer
        places = [place for place in places if not belief.samples[place].is_cut_off] or places
    best = _best(decision, places)
    if belief.candidates is None:
        # Of equal scores, the commoner answer wins, and then one that was not cut off.
        best.sort(key=lambda place: (-votes[place], belief.samples[place].is_cut_off))
    return candidates_of(belief)[best[0]].strip()


def _by_vote(decision: Decision, reading: ParsedBelief) -> Decision:
    """Return the decision, with the best candidate that holds the commonest answer put first."""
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

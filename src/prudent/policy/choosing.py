"""The first half of running a policy: enough samples, and the response chosen among them."""

from collections import Counter
from collections.abc import Sequence
from itertools import takewhile

from prudent.compare.meaning.clusters import assertions
from prudent.core.belief import Belief
from prudent.core.errors import InputError
from prudent.core.text import normalise
from prudent.models.base import draw_beliefs
from prudent.policy.policy import Policy, rule_options
from prudent.policy.stopping import is_settled, rounds
from prudent.quantifiers.toolkit import Toolkit
from prudent.rules.base import Decision, candidates_of, is_tied
from prudent.rules.named import apply_rule


def gather_samples(policy: Policy, beliefs: Sequence[Belief], tools: Toolkit) -> list[Belief]:
    """Draw for the beliefs that have no samples. Stopping early is replayed on the saved ones."""
    if tools.model is None and not all(belief.samples for belief in beliefs):
        raise InputError("there are no samples, and no model to draw them with")
    caps = [len(belief.samples) or policy.sampling.n for belief in beliefs]
    threshold = policy.threshold if policy.vote_threshold is None else policy.vote_threshold
    gathered = list(beliefs)
    waiting = list(range(len(beliefs)))
    most = max(caps, default=1)
    for count in rounds(most) if policy.early_stop else [most]:
        drawing = [place for place in waiting if not beliefs[place].samples]
        if drawing:
            sampling = policy.sampling.replace(n=min(count, policy.sampling.n))
            drawn = draw_beliefs(tools.generator(), [gathered[i] for i in drawing], sampling)
            for place, belief in zip(drawing, drawn, strict=True):
                gathered[place] = belief
        for place in set(waiting) - set(drawing):
            gathered[place] = beliefs[place].first(min(count, caps[place]))
        waiting = [place for place in waiting if count < caps[place]]
        votes = _votes([gathered[place] for place in waiting], tools) if waiting else []
        waiting = [
            place
            for place, own in zip(waiting, votes, strict=True)
            if not is_settled(own, count, caps[place], threshold or 0)
        ]
    return gathered


def choose_responses(policy: Policy, beliefs: Sequence[Belief], tools: Toolkit) -> list[str]:
    """The rule's pick among the candidates that say something; "" if none does."""
    decisions = apply_rule(policy.rule, beliefs, rule_options(policy, tools))
    return [_servable(b, decision, tools) for b, decision in zip(beliefs, decisions, strict=True)]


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


def _votes(beliefs: Sequence[Belief], tools: Toolkit) -> list[list[int]]:
    votes = []
    for belief, labels in zip(tools.narrowed(beliefs), tools.clusters(beliefs), strict=True):
        cast = [label for label, text in zip(labels, assertions(belief), strict=True) if text]
        votes.append(list(Counter(cast).values()))
    return votes


def _servable(belief: Belief, decision: Decision, tools: Toolkit) -> str:
    candidates = candidates_of(belief)
    answers = [normalise(tools.answer_in(text)) for text in candidates]
    counts = Counter(normalise(tools.answer_in(text)) for text in assertions(belief))
    speaking = [place for place in decision.ranking if answers[place]]
    if belief.candidates is None:
        speaking = [place for place in speaking if not belief.samples[place].is_silent]
    if not speaking:
        return ""
    if tools.scoring.extract is not None:  # the vote decides; the rule only words it
        winner = max((answers[place] for place in sorted(speaking)), key=counts.__getitem__)
        speaking = [place for place in speaking if answers[place] == winner]
    top = decision.scores[speaking[0]]
    best = sorted(takewhile(lambda place: is_tied(top, decision.scores[place]), speaking))
    if belief.candidates is None:
        # Of equal scores, the commoner answer wins, and then one that was not cut off.
        best.sort(key=lambda i: (-counts[answers[i]], belief.samples[i].is_cut_off))
    return candidates[best[0]].strip()

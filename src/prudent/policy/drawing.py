"""The first step: the samples that a policy goes by."""

from collections import Counter
from collections.abc import Sequence

from prudent.compare.meaning.clusters import assertions
from prudent.core.belief import Belief
from prudent.core.errors import InputError
from prudent.core.settings.policy import BRIEFLY
from prudent.models.base import draw_beliefs
from prudent.policy.policy import Policy
from prudent.policy.stopping import is_settled, rounds
from prudent.quantifiers.toolkit import Toolkit


def draw(policy: Policy, beliefs: Sequence[Belief], tools: Toolkit) -> list[Belief]:
    """Draw for the beliefs that have no samples. Stopping early is replayed on the saved ones."""
    if tools.model is None and not all(belief.samples for belief in beliefs):
        raise InputError("there are no samples, and no model to draw them with")
    caps = [len(belief.samples) or policy.sampling.n for belief in beliefs]
    threshold = policy.threshold if policy.vote_threshold is None else policy.vote_threshold
    gathered = list(beliefs)
    waiting = list(range(len(beliefs)))
    most = max(caps, default=1)
    for count in rounds(most) if policy.early_stop else [most]:
        drawing = {i: _template(policy, beliefs[i]) for i in waiting if not beliefs[i].samples}
        for template in dict.fromkeys(drawing.values()):
            sampling = policy.sampling.replace(n=min(count, policy.sampling.n), template=template)
            places = [place for place in drawing if drawing[place] == template]
            drawn = draw_beliefs(tools.generator(), [gathered[i] for i in places], sampling)
            for place, belief in zip(places, drawn, strict=True):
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


def _template(policy: Policy, belief: Belief) -> str | None:
    """JSON and code are not asked for in one short sentence, unless a certificate rests on that."""
    sampling = policy.sampling
    if sampling.template != BRIEFLY:
        return sampling.template
    if sampling.response_format is not None:
        return None
    if policy.calibration or policy.scoring.edition == 1:
        return BRIEFLY
    from prudent.parsing.auto import asks_for_structure

    return None if asks_for_structure(belief.prompt) else BRIEFLY


def _votes(beliefs: Sequence[Belief], tools: Toolkit) -> list[list[int]]:
    votes = []
    for belief, labels in zip(tools.narrowed(beliefs), tools.clusters(beliefs), strict=True):
        cast = [label for label, text in zip(labels, assertions(belief), strict=True) if text]
        votes.append(list(Counter(cast).values()))
    return votes

"""The first step: drawing the samples that a policy goes by."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace

from prudent.beliefs.belief import Belief, Sample, as_given, passages_in
from prudent.beliefs.usage import tokens_in_text
from prudent.core.errors import InputError
from prudent.core.notes import warn_once
from prudent.core.settings.sampling import UNLIMITED, Sampling
from prudent.meaning.clusters import assertions
from prudent.models.loading import requests_at_once
from prudent.models.protocol import (
    IncompleteError,
    LanguageModel,
    NoRoomError,
    draw_beliefs,
    draw_for,
)
from prudent.policy.lengths import STRUCTURE_TOKENS, longer, sampling_for
from prudent.policy.policy import Policy
from prudent.policy.stopping import is_settled, rounds
from prudent.quantifiers.toolkit import Toolkit

_CUSTOM_MODEL_TOKENS = 4096  # a user's own model class may not know what `UNLIMITED` means
_limit: ContextVar[int | None] = ContextVar("limit", default=None)


def draw(policy: Policy, beliefs: Sequence[Belief], tools: Toolkit) -> list[Belief]:
    """Draw for the beliefs that have no samples. Stopping early is replayed on the saved ones."""
    if tools.model is None and not all(belief.samples for belief in beliefs):
        raise InputError("there are no samples, and no model to draw them with")
    caps = [len(belief.samples) or policy.sampling.n for belief in beliefs]
    threshold = _share_needed(policy)
    gathered = list(beliefs)
    samplings = {
        place: sampling_for(policy, belief, tools.generator())
        for place, belief in enumerate(beliefs)
        if not belief.samples
    }
    waiting = list(range(len(beliefs)))
    most = max(caps, default=1)
    for count in rounds(most) if policy.early_stop else [most]:
        drawing = {place: samplings[place] for place in waiting if place in samplings}
        for own in dict.fromkeys(drawing.values()):
            sampling = own if count >= own.n else own.replace(n=count)
            places = [place for place in drawing if drawing[place] == own]
            if (limit := _limit.get()) and not hasattr(tools.generator(), "is_own_program"):
                how = sampling, limit, policy.calibration is not None
                for place in places:
                    gathered[place] = draw_whole(tools.generator(), gathered[place], *how)
                continue
            drawn = draw_beliefs(tools.generator(), [gathered[i] for i in places], sampling)
            for place, belief in zip(places, drawn, strict=True):
                gathered[place], samplings[place] = _with_room(policy, belief, own, tools)
        for place in set(waiting) - set(drawing):
            gathered[place] = beliefs[place].first(min(count, caps[place]))
        waiting = [place for place in waiting if count < caps[place]]
        votes = _votes([gathered[place] for place in waiting], tools) if waiting else []
        waiting = [
            place
            for place, cast in zip(waiting, votes, strict=True)
            if not is_settled(cast, count, caps[place], threshold)
        ]
    return gathered


@contextmanager
def whole_replies(limit: int) -> Iterator[None]:
    """Within this block, every sample is drawn once and may run to `limit` tokens."""
    token = _limit.set(limit)
    try:
        yield
    finally:
        _limit.reset(token)


def draw_more(model: LanguageModel, belief: Belief, sampling: Sampling, limit: int) -> Belief:
    """Top the belief up with whole replies to its request. The model reads a context only once."""
    asked = replace(belief, context=None) if quotes_context(belief) else belief
    if hasattr(model, "is_own_program"):
        [drawn] = draw_beliefs(model, [_drawn_with(asked, sampling)], sampling)
    else:
        drawn = draw_whole(model, asked, sampling, limit, is_calibrated=False)
    return replace(drawn, context=belief.context)


def quotes_context(belief: Belief) -> bool:
    """Return whether the prompt already holds the belief's context."""
    if not (belief.context and belief.prompt):
        return False
    turns = [belief.prompt] if isinstance(belief.prompt, str) else [t[1] for t in belief.prompt]
    asked, passages = " ".join(" ".join(turns).split()), passages_in(as_given(belief.context))
    texts = [passage.text for passage in passages] if passages else [belief.context]
    return all(" ".join(line.split()) in asked for text in texts for line in text.splitlines()[-1:])


def _share_needed(policy: Policy) -> float:
    """Return the share of the vote at which the answer's confidence reaches the threshold."""
    if policy.vote_threshold is not None:
        return policy.vote_threshold
    threshold = policy.threshold or 0
    if policy.quantifier != "consensus" or policy.calibration:
        return threshold
    # Against scattered rivals, a share s has a consensus of about (s + s * s) / 2.
    return (math.sqrt(1 + 8 * threshold) - 1) / 2


def draw_whole(
    model: LanguageModel, belief: Belief, sampling: Sampling, limit: int, is_calibrated: bool
) -> Belief:
    """Top the belief up with samples that only `limit` and the model's context can cut.

    If all of them end within `sampling.max_tokens`, they are what that length would have given.
    Their origin then says so, and a certificate that is bound to the length still holds.
    """
    is_in_process = hasattr(model, "spare_tokens")
    if limit == UNLIMITED and not (sampling.chat and getattr(model, "reads_chats", True)):
        # A model that only continues a text has no turn to end, and so would never stop.
        limit = sampling.max_tokens if is_calibrated else STRUCTURE_TOKENS
    elif limit == UNLIMITED and not (is_in_process or requests_at_once(model)):
        limit = _CUSTOM_MODEL_TOKENS
    tokens = min(limit, STRUCTURE_TOKENS) if is_in_process else limit
    while True:
        roomy = sampling.replace(max_tokens=tokens)
        try:
            if len(belief.samples) < sampling.n:
                [belief] = draw_beliefs(model, [_drawn_with(belief, roomy)], roomy)
            else:
                belief = _continued(model, belief, roomy)
        except NoRoomError as error:
            if not 0 < error.room < tokens:
                raise
            tokens = limit = error.room
            continue
        if tokens == limit or all(sample.finish != "length" for sample in belief.samples):
            break
        tokens = min(4 * tokens, limit)
    fits = all(
        sample.finish != "length" and _tokens_in(sample) <= sampling.max_tokens
        for sample in belief.samples
    )
    return _drawn_with(belief, sampling if fits else roomy)


def _continued(model: LanguageModel, drawn: Belief, sampling: Sampling) -> Belief:
    """Give more room to the samples that ran out of it.

    A local model reserves memory for the whole length, so it gets that in steps. Each sample has
    its own random stream, and so goes on as it began.
    """
    cut = [place for place, sample in enumerate(drawn.samples) if sample.finish == "length"]
    draws = [draw_for(replace(drawn, samples=drawn.samples[:place]), place + 1) for place in cut]
    samples = list(drawn.samples)
    for place, [sample] in zip(cut, model.draw(draws, sampling), strict=True):
        samples[place] = sample
    return replace(drawn, samples=tuple(samples))


def _drawn_with(belief: Belief, sampling: Sampling) -> Belief:
    return replace(belief, origin=belief.origin and replace(belief.origin, sampling=sampling))


def _tokens_in(sample: Sample) -> int:
    written = sample.text + "".join(call.arguments for call in sample.tool_calls)
    return len(sample.token_ids or sample.token_logprobs or ()) or tokens_in_text(written)


def _with_room(
    policy: Policy, drawn: Belief, sampling: Sampling, tools: Toolkit
) -> tuple[Belief, Sampling]:
    """Draw the belief again with more room for as long as the default length cuts it off."""
    model, afresh = tools.generator(), replace(drawn, samples=(), origin=None)
    while more := longer(policy, drawn, sampling, model):
        try:
            [drawn] = draw_beliefs(model, [afresh], more.replace(n=len(drawn.samples)))
        except (InputError, IncompleteError) as error:  # the context may have no room for it
            if isinstance(error, IncompleteError) and error.status not in (400, 422):
                raise
            warn_once(f"samples were cut off, and longer ones could not be drawn: {error}")
            break
        sampling = more
    return drawn, sampling


def _votes(beliefs: Sequence[Belief], tools: Toolkit) -> list[list[int]]:
    """Return, for each belief, the number of samples that give each meaning."""
    votes = []
    for belief, labels in zip(tools.narrowed(beliefs), tools.clusters(beliefs), strict=True):
        cast = [label for label, text in zip(labels, assertions(belief), strict=True) if text]
        votes.append(list(Counter(cast).values()))
    return votes

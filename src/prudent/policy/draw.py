"""The first step: drawing the samples that a policy goes by."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from functools import lru_cache

from prudent.beliefs.belief import Belief, Sample
from prudent.beliefs.messages import tools_among
from prudent.beliefs.usage import tokens_in_text
from prudent.core.errors import InputError
from prudent.core.notes import warn_once
from prudent.core.settings.defaults import CLAIM_DEFAULTS
from prudent.core.settings.policy import BRIEFLY
from prudent.core.settings.sampling import UNLIMITED, Sampling
from prudent.meaning.clusters import assertions
from prudent.models.loading import ModelSource, requests_at_once
from prudent.models.protocol import (
    IncompleteError,
    LanguageModel,
    NoRoomError,
    draw_beliefs,
    draw_for,
)
from prudent.policy.certificate import TOOLS
from prudent.policy.policy import Policy
from prudent.quantifiers.toolkit import Toolkit

STRUCTURE_TOKENS = 1024
STORED_TOKENS = 512
_MOST_CUT_OFF = 0.1  # of an endpoint's samples; past this share all are drawn again
_MOST_CUT_OFF_LOCALLY = 0.5  # a small model runs on now and then, and its tokens are slow


def sampling_for(policy: Policy, belief: Belief, model: object) -> Sampling:
    """Return the sampling settings for this belief. Those that a certificate rests on are kept."""
    sampling = policy.sampling
    if sampling.response_format is not None or tools_among(belief.extra):
        is_bound = _is_calibrated_on(policy, belief)
        if sampling.template == BRIEFLY and not (is_bound and sampling.response_format is None):
            sampling = sampling.replace(template=None)
        return sampling if is_bound else lengthened(policy, sampling, model)
    sampling = _up_to_next_turn(policy, belief, model)
    is_default = sampling.template == BRIEFLY or not is_length_set(policy)
    if not is_default or not _is_free(policy) or not _asks_for_structure(belief):
        return sampling
    sampling = sampling.replace(template=None) if sampling.template == BRIEFLY else sampling
    return lengthened(policy, sampling, model)


def _up_to_next_turn(policy: Policy, belief: Belief, model: object) -> Sampling:
    """Add a stop string where a prompt of examples would make the model write the next question.

    Only local models get it: an endpoint may refuse a stop string, or meet it within a thought.
    """
    from prudent.parsing.question import Question

    sampling, is_in_process = policy.sampling, hasattr(model, "spare_tokens")
    if not (is_in_process and _is_free(policy) and policy.scoring.extract == "auto"):
        return sampling
    label = Question.of(belief.prompt).turn_label
    return sampling.replace(stop=(f"\n{label}:",)) if label and not sampling.stop else sampling


def _asks_for_structure(belief: Belief) -> bool:
    from prudent.parsing.auto import asks_for_structure

    return asks_for_structure(belief.prompt)


def longer(policy: Policy, drawn: Belief, sampling: Sampling, model: object) -> Sampling | None:
    """Return the sampling for a second draw if the default length cut the samples off, else None.

    All are drawn again: to replace only those that were cut would favour short answers.
    """
    is_remote = bool(requests_at_once(model))  # type: ignore[arg-type]
    is_chat = sampling.chat and getattr(model, "reads_chats", is_remote)  # others never end
    if (
        is_length_set(policy)
        or not (is_chat and _is_free(policy))
        or hasattr(model, "is_own_program")
    ):
        return None
    cut = sum(s.finish == "length" and not s.is_silent for s in drawn.samples) / len(drawn.samples)
    if cut <= (_MOST_CUT_OFF if is_remote else _MOST_CUT_OFF_LOCALLY):
        return None
    tokens = STRUCTURE_TOKENS if is_remote else min(4 * sampling.max_tokens, STRUCTURE_TOKENS)
    return None if (more := lengthened(policy, sampling, model, tokens)) == sampling else more


def for_storing(sampling: Sampling, model: ModelSource | None) -> Sampling:
    """Return the sampling for `prudent sample`.

    A calibration needs all rows to share one length, so an endpoint's rows start with enough room.
    """
    is_chat = sampling.chat and requests_at_once(model)
    return sampling.replace(max_tokens=STORED_TOKENS) if is_chat else sampling


def note_cuts(beliefs: Sequence[Belief], sampling: Sampling) -> None:
    """Tell the user once if any sample ran into the length limit."""
    if any(sample.finish == "length" for belief in beliefs for sample in belief.samples):
        warn_once(f"some samples were cut off at `max_tokens` {sampling.max_tokens}")


def _is_free(policy: Policy) -> bool:
    """A certificate holds only for the way of drawing that it was calibrated on."""
    return policy.calibration is None


def is_length_set(policy: Policy) -> bool:
    return policy._has_chosen_length


def chosen_limit(policy: Policy) -> int:
    """Return the length that the user chose, or `UNLIMITED` if the policy holds only a default."""
    tokens = policy.sampling.max_tokens
    is_task_default = (policy.claims and tokens == CLAIM_DEFAULTS["max_tokens"]) or (
        policy.calibration and tokens == STORED_TOKENS
    )
    return tokens if is_length_set(policy) and not is_task_default else UNLIMITED


def without_default_instruction(policy: Policy) -> Policy:
    """Return the policy without the request for one short sentence, unless it was calibrated so."""
    sources = policy.calibration.sources if policy.calibration else ()
    is_calibrated_on = any(source.get("template") == BRIEFLY for source in sources)
    is_default = policy.sampling.template == BRIEFLY and not is_calibrated_on
    return policy.replace(template=None) if is_default else policy


def lengthened(
    policy: Policy, sampling: Sampling, model: object, tokens: int = STRUCTURE_TOKENS
) -> Sampling:
    """Return the sampling with room for `tokens`, unless the user chose a length.

    A model with a small context gets only as many as it can spare.
    """
    if is_length_set(policy):
        return sampling
    spare = getattr(model, "spare_tokens", None)
    most = tokens if spare is None else min(tokens, spare)
    return sampling.replace(max_tokens=max(sampling.max_tokens, most))


def _is_calibrated_on(policy: Policy, belief: Belief) -> bool:
    """Return whether the policy was calibrated with such a schema, and with tools if needed."""
    if (own := policy.calibration) is None:
        return False
    knows_tools = (own.binding or {}).get(TOOLS, ["none"]) != ["none"]
    is_same_schema = own.settings.get("response_format") == policy.sampling.response_format
    return is_same_schema and (knows_tools or not tools_among(belief.extra))


SURE = 0.98
DEFAULT_VOTE_THRESHOLD = 0.6

_FIRST_ROUND = 4
_PRIOR = 0.5  # Jeffreys'


def rounds(cap: int) -> Iterator[int]:
    """Yield the sample counts at which the vote is looked at. Each look reads the prompt again."""
    count = _FIRST_ROUND
    while count < cap:
        yield count
        count += max(2, count // 6)
    yield cap


def is_settled(votes: Sequence[int], drawn: int, cap: int, threshold: float) -> bool:
    """Return whether more samples could hardly change if the leader wins with `threshold`.

    `votes` counts the samples of each meaning so far. Blanks and refusals do not vote.
    """
    needed = math.ceil(threshold * cap - 1e-9)
    leader, *rivals = sorted([*votes, 0], reverse=True)  # 0 stands for a meaning not yet seen
    chances = [_reaches(needed, count, drawn, cap) for count in (leader, *rivals)]
    if leader < threshold * drawn or not leader:
        return sum(chances) <= 1 - SURE
    # Only where two can reach the threshold is it not enough that the leader does.
    overtaken = _is_behind(leader, rivals[0]) if 2 * needed <= cap else 0
    return chances[0] - overtaken >= SURE


@lru_cache(maxsize=65_536)
def _reaches(needed: int, count: int, drawn: int, cap: int) -> float:
    """Return the chance that an answer with `count` votes of `drawn` gets `needed` of all `cap`."""
    left, yes, no = cap - drawn, count + _PRIOR, drawn - count + _PRIOR
    return math.fsum(
        math.exp(
            _log_beta(more + yes, left - more + no)
            - _log_beta(yes, no)
            - _log_beta(more + 1, left - more + 1)
        )
        / (left + 1)
        for more in range(max(0, needed - count), left + 1)
    )


def _is_behind(leader: int, rival: int) -> float:
    """Return the chance that the rival is truly the likelier (Aggarwal and others 2023)."""
    both = leader + rival + 1
    return float(sum(math.comb(both, k) for k in range(rival + 1)) / 2**both)


def _log_beta(a: float, b: float) -> float:
    return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)


_CUSTOM_MODEL_TOKENS = 4096  # a user's own model class may not know what `UNLIMITED` means

_limit: ContextVar[int | None] = ContextVar("limit", default=None)


@contextmanager
def whole_replies(limit: int) -> Iterator[None]:
    """Within this block, every sample is drawn once and may run to `limit` tokens."""
    token = _limit.set(limit)
    try:
        yield
    finally:
        _limit.reset(token)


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

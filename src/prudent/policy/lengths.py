"""The default sample is one short sentence. Structures, and answers that outgrow it, get more."""

from collections.abc import Sequence

from prudent.core.belief import Belief
from prudent.core.notes import warn_once
from prudent.core.settings.defaults import CLAIM_DEFAULTS
from prudent.core.settings.policy import BRIEFLY
from prudent.core.settings.sampling import UNLIMITED, Sampling
from prudent.core.tools import tools_among
from prudent.models.loading import ModelSource, requests_at_once
from prudent.policy.binding import TOOLS
from prudent.policy.policy import Policy

STRUCTURE_TOKENS = 1024
STORED_TOKENS = 512
_MOST_CUT_OFF = 0.1  # of an endpoint's samples; past this share all are drawn again
_MOST_CUT_OFF_LOCALLY = 0.5  # a small model runs on now and then, and its tokens are slow


def sampling_for(policy: Policy, belief: Belief, model: object) -> Sampling:
    """How this belief is drawn. What a certificate rests on is left as it is."""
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
    """A model shown examples goes on to ask itself the next question, which nothing reads.

    Only in this process: an endpoint may refuse a stop string, or meet it within a thought.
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
    """How to draw it again, if the default length cut its samples off.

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
    """Stored rows share one length, as a calibration needs, so an endpoint's starts with room."""
    is_chat = sampling.chat and requests_at_once(model)
    return sampling.replace(max_tokens=STORED_TOKENS) if is_chat else sampling


def note_cuts(beliefs: Sequence[Belief], sampling: Sampling) -> None:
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
    """Unless the user chose a length. A model with a small context says how much it can spare."""
    if is_length_set(policy):
        return sampling
    spare = getattr(model, "spare_tokens", None)
    most = tokens if spare is None else min(tokens, spare)
    return sampling.replace(max_tokens=max(sampling.max_tokens, most))


def _is_calibrated_on(policy: Policy, belief: Belief) -> bool:
    """On requests with such a schema, and with tools if this one has any."""
    if (own := policy.calibration) is None:
        return False
    knows_tools = (own.binding or {}).get(TOOLS, ["none"]) != ["none"]
    is_same_schema = own.settings.get("response_format") == policy.sampling.response_format
    return is_same_schema and (knows_tools or not tools_among(belief.extra))

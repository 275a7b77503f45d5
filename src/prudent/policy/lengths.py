"""How long samples may be, and whether they are asked to be brief."""

from collections.abc import Sequence

from prudent.beliefs.belief import Belief
from prudent.beliefs.messages import tools_among
from prudent.core.notes import warn_once
from prudent.core.settings.defaults import CLAIM_DEFAULTS
from prudent.core.settings.policy import BRIEFLY
from prudent.core.settings.sampling import UNLIMITED, Sampling
from prudent.models.loading import ModelSource, requests_at_once
from prudent.policy.certificate import TOOLS
from prudent.policy.policy import Policy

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

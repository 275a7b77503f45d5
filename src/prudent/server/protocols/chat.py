"""OpenAI's chat completions: a request to a prompt and a policy, and an answer to a reply."""

import json
import time
import uuid
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from prudent.core.belief import Belief, Message
from prudent.core.settings.defaults import CLAIM_DEFAULTS
from prudent.core.settings.server import ServerSettings
from prudent.models.base import require_prompt
from prudent.policy.policy import Policy
from prudent.server.faults import FaultError, unsupported
from prudent.server.queueing import PendingRequest
from prudent.server.schemas import Chat, Turn

KEEP_ALIVE = 1.0  # seconds
ANOTHER_MODEL = "the request names another model"

_ROLES = {"system": "system", "developer": "system", "user": "user", "assistant": "assistant"}
_LABELS = ("user", "metadata", "safety_identifier", "prompt_cache_key")  # they change no answer
_NEUTRAL = {"n": 1, "tool_choice": "none", "service_tier": "auto", "modalities": ["text"]}


class ChatRequest(NamedTuple):
    """`voids` says why no certificate can hold, beyond what the policy's own check finds."""

    belief: Belief
    policy: Policy
    is_greedy: bool
    voids: str | None
    most_tokens: int | None


def asked_by(chat: Chat, policy: Policy, served: str, serving: ServerSettings) -> ChatRequest:
    for name, value in (chat.model_extra or {}).items():
        if value and name not in _LABELS and value != _NEUTRAL.get(name):
            why = "one answer is chosen; prudent.n sets the samples" if name == "n" else None
            raise unsupported(name, *filter(None, [why]))
    turns = [_message(place, turn) for place, turn in enumerate(chat.messages)]
    belief = Belief(turns[0].content if [turn.role for turn in turns] == ["user"] else turns)
    require_prompt(belief)

    changed, voids = policy, None
    if chat.prudent.claims and not policy.claims:
        plain = replace(policy, calibration=None, early_stop=False, quantifier="agreement")
        changed = plain.replace(claims=True, threshold=None, **CLAIM_DEFAULTS)
    changed = changed.replace(**_changes(chat, changed, serving))
    if chat.model not in (None, served, "prudent"):
        voids = f"{ANOTHER_MODEL}, and {served} answered"
    elif chat.temperature == 0:
        voids = "at temperature 0 the answer is the greedy one, and not the policy's choice"
    elif changed.sampling.replace(seed=0) != policy.sampling.replace(seed=0) or chat.prudent.claims:
        voids = "the request changes how the policy samples"
    if voids and serving.strict:
        raise FaultError(400, "voids_certificate", f"{voids}, which this server refuses")
    return ChatRequest(
        belief, changed, chat.temperature == 0, voids, chat.max_completion_tokens or chat.max_tokens
    )


def _changes(chat: Chat, policy: Policy, serving: ServerSettings) -> dict[str, Any]:
    sampling, length = policy.sampling, chat.max_completion_tokens or chat.max_tokens
    for name, value, limit in (
        ("max_tokens", length, serving.token_limit),
        ("prudent.n", chat.prudent.n, serving.sample_limit),
    ):
        if value and value > limit:
            raise FaultError(400, "over_limit", f"{name} is over the limit of {limit:,}", name)
    if length and policy.calibration:  # an upper bound, which the calibrated length may meet
        length = min(length, sampling.max_tokens)
    stop = [chat.stop] if isinstance(chat.stop, str) else chat.stop or []
    changes: dict[str, Any] = {
        "n": chat.prudent.n,
        "max_tokens": length,
        "temperature": chat.temperature or None,
        "seed": None if chat.seed is None else chat.seed % 2**63,
        "stop": tuple(dict.fromkeys([*sampling.stop, *stop])),
    }
    changes = {name: value for name, value in changes.items() if value is not None}
    if chat.top_p is not None and chat.top_p != (sampling.top_p or 1):
        changes["top_p"] = chat.top_p
    if chat.response_format and chat.response_format.type != "text":
        if policy.claims:
            raise unsupported("response_format", "JSON has no claims to hedge")
        # A hedge would break the JSON, and two documents are alike only if their values are.
        wanted = json.dumps(chat.response_format.model_dump(exclude_none=True))
        changes |= {"response_format": wanted, "hedge": "none"}
        if policy.scoring.extract in (None, "auto"):
            changes |= {"extract": "json", "edition": 2}
    return changes


def _message(place: int, turn: Turn) -> Message:
    where = f"messages[{place}]"
    if turn.role not in _ROLES:
        raise unsupported(
            f"{where}.role", f"the role '{turn.role}' is not one of {', '.join(_ROLES)}"
        )
    for name, value in (turn.model_extra or {}).items():
        if value:
            raise unsupported(f"{where}.{name}")
    if not isinstance(turn.content, list):
        return Message(_ROLES[turn.role], turn.content or "")
    for part in turn.content:
        if part.type != "text" or part.text is None:
            raise unsupported(f"{where}.content", f"a part is '{part.type}', and only text is read")
    return Message(_ROLES[turn.role], "\n".join(part.text or "" for part in turn.content))


class Reply(NamedTuple):
    """`message` holds a content, or where JSON was asked for and withheld, a refusal."""

    model: str
    message: dict[str, str | None]
    finish: str
    usage: Counter[str]
    prudent: dict[str, Any]


def completion(reply: Reply) -> dict[str, Any]:
    message = {"role": "assistant", **reply.message}
    choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": reply.finish}
    heading = _heading("chat.completion", reply.model)
    return heading | {"choices": [choice], "usage": _usage(reply), "prudent": reply.prudent}


async def events(work: PendingRequest, *, include_usage: bool) -> AsyncIterator[str]:
    try:
        while not await work.finishes_within(0):
            yield ": keep-alive\n\n"
            await work.finishes_within(KEEP_ALIVE)
        for chunk in _chunks(work.result(), include_usage):
            yield f"data: {json.dumps(chunk)}\n\n"
        yield "data: [DONE]\n\n"
    except FaultError as fault:
        yield f"data: {json.dumps(fault.body)}\n\n"
    finally:
        work.end()


def _chunks(reply: Reply, include_usage: bool) -> Iterator[dict[str, Any]]:
    heading = _heading("chat.completion.chunk", reply.model)

    def chunk(delta: dict[str, Any], finish: str | None = None) -> dict[str, Any]:
        return heading | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}

    yield chunk({"role": "assistant", "content": ""})
    yield chunk({name: text for name, text in reply.message.items() if text is not None})
    yield chunk({}, reply.finish) | {"prudent": reply.prudent}
    if include_usage:
        yield heading | {"choices": [], "usage": _usage(reply)}


def _heading(kind: str, model: str) -> dict[str, Any]:
    identity = f"chatcmpl-{uuid.uuid4().hex}"
    return {"id": identity, "object": kind, "created": int(time.time()), "model": model}


def _usage(reply: Reply) -> dict[str, int]:
    counts = {name: reply.usage[name] for name in ("prompt_tokens", "completion_tokens")}
    return counts | {"total_tokens": sum(counts.values())}

"""Reading a chat request as a belief to answer, and as changes to the policy."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from prudent.beliefs.belief import Belief, Prompt
from prudent.beliefs.messages import (
    TOOL_FIELDS,
    FullMessage,
    media_in,
    messages_in,
    tool_fields,
    tools_among,
)
from prudent.core.settings.defaults import CLAIM_DEFAULTS
from prudent.core.settings.sampling import UNLIMITED
from prudent.core.settings.server import ServerSettings
from prudent.models.protocol import require_prompt
from prudent.policy.check import sample_limit
from prudent.policy.lengths import chosen_limit
from prudent.policy.policy import Policy
from prudent.server.guards import FaultError, invalid, require_short, unsupported
from prudent.server.schemas import Asking, Checking, Conversation, Extras, Turn

_ROLES = ("system", "developer", "user", "assistant", "tool")
_SCHEMES = ("data:", "https://", "http://")
ANOTHER_MODEL = "the request names another model"
# These fields say how a request is billed, kept or sped up, and change no answer.
_HARMLESS = {
    *("user", "metadata", "safety_identifier", "store", "service_tier", "prediction"),
    *("prompt_cache_key", "prompt_cache_retention", "prompt_cache_options"),
}
_NEUTRAL = {"n": 1, "modalities": ["text"], "verbosity": "medium"}
_HINTS = {
    "n": "one answer is chosen; prudent.n sets the samples",
    "functions": "send them as tools",
    "conversation": "send the earlier turns, or previous_response_id",
}


class ChatRequest(NamedTuple):
    """A request that Prudent answers itself.

    `voids` says why no certificate can hold, beyond what the policy's own check finds.
    `other_fields` are the request's fields that change no answer.
    """

    belief: Belief
    policy: Policy
    is_greedy: bool
    voids: str | None
    most_tokens: int
    notes: tuple[str, ...] = ()
    reuse: str | None = None
    other_fields: Mapping[str, Any] = {}
    threshold: float | None = None  # the request's own

    @property
    def tools(self) -> dict[str, Any]:
        return tools_among(self.belief.extra)

    @property
    def drawing(self) -> object:
        """Everything that the request's samples depend on."""
        return self.belief, self.policy.sampling, self.most_tokens

    def noting(self, note: str) -> "ChatRequest":
        return self._replace(notes=(*self.notes, note))

    def without_tools(self, why: str) -> "ChatRequest":
        extra = {name: v for name, v in self.belief.extra.items() if name not in TOOL_FIELDS}
        note = f"the tools were left out, and the answer is in text: {why}"
        return self._replace(belief=replace(self.belief, extra=extra)).noting(note)


def read_request(
    chat: Conversation, policy: Policy, served: str, serving: ServerSettings
) -> ChatRequest:
    """Read a request, and refuse any field that Prudent cannot honour."""
    for name, value in (chat.model_extra or {}).items():
        if value and name not in _HARMLESS and value != _NEUTRAL.get(name):
            raise unsupported(name, *filter(None, [_HINTS.get(name)]))
    belief, changed, voids = _belief(chat, policy, serving), policy, None
    if chat.prudent.claims and not policy.claims:
        plain = replace(policy, calibration=None, early_stop=False, quantifier=Policy.quantifier)
        changed = plain.replace(claims=True, threshold=None, **CLAIM_DEFAULTS)
    if changes := _changes(chat, changed, serving):
        changed = changed.replace(**changes)
    if isinstance(chat, Checking):
        changed = changed.replace(**sample_limit(changed, chat.prudent.n))
    elif chat.prudent.n in (0, 1):
        raise invalid("choosing among samples takes at least 2 of them", "prudent.n")
    bar, given = "drop_below" if changed.claims else "threshold", chat.prudent.threshold
    is_moved = given is not None and given != getattr(changed, bar)
    # Any threshold withholds a reply that was cut off or has no confidence, so 0 means none.
    changed = changed.replace(**{bar: given or None}) if is_moved else changed
    length = chat.max_completion_tokens or chat.max_tokens or chosen_limit(policy)
    length = min(length, serving.token_limit or UNLIMITED)
    asked = ChatRequest(
        belief,
        changed,
        chat.temperature == 0,
        None,
        length,
        (),
        chat.prudent.reuse,
        chat.model_extra or {},
        given,
    )
    if chat.tool_choice == "none" and asked.tools and not _has_calls(chat):
        asked = asked.without_tools("tool_choice is none")
    before, now = vars(policy.sampling), vars(asked.policy.sampling)
    if chat.model not in (None, served, "prudent"):
        voids = f"{ANOTHER_MODEL}, and {served} answered"
    elif chat.temperature == 0:
        voids = "at temperature 0 the answer is the greedy one, and not the policy's choice"
    elif before | {"seed": 0} != now | {"seed": 0} or chat.prudent.claims:
        voids = "the request changes how the policy samples"
    elif is_moved:
        voids = "the request changes the policy's threshold"
    return asked._replace(voids=voids)


def require_few_samples(extras: Extras, serving: ServerSettings) -> None:
    if (extras.n or 0) > (limit := serving.sample_limit):
        said = f"prudent.n is over the limit of {limit:,}"
        raise FaultError(400, "over_limit", said, "prudent.n")


def prompt_of(messages: list[Turn]) -> Prompt:
    turns = messages_in("messages", [_message(place, turn) for place, turn in enumerate(messages)])
    for turn in filter(media_in, turns):
        for part in turn._asdict()["content"]:
            _require_readable(part)
    is_bare = [turn.role for turn in turns] == ["user"] and not isinstance(turns[0], FullMessage)
    return turns[0].content if is_bare else turns


def tools_of(body: Asking) -> dict[str, Any]:
    """Return the request's tools in the chat route's shape, narrowed to those that it allows."""
    for place, tool in enumerate(body.tools or ()):
        if tool.get("type") != "function":
            raise unsupported(f"tools[{place}]", f"it is '{tool.get('type')}', and not a function")
    tools, choice = body.tools or [], body.tool_choice
    if isinstance(choice, dict) and choice.get("type") == "allowed_tools":
        allowed = choice.get("allowed_tools", choice)
        allowed = allowed if isinstance(allowed, dict) else {}
        names = functions_in(tool_fields(allowed.get("tools")))
        tools = [tool for tool in tools if functions_in(tool_fields([tool])).keys() <= names.keys()]
        choice = allowed.get("mode")
    fields = tool_fields(tools, choice, body.parallel_tool_calls)
    is_named = isinstance(fields.get("tool_choice"), dict)
    if is_named and demanded(fields) not in [*functions_in(fields)]:
        said = "tool_choice must name one of the functions in tools"
        raise invalid(said, "tool_choice")
    return fields


def functions_in(fields: dict[str, Any]) -> dict[str, dict[str, Any]]:
    functions = [tool["function"] for tool in fields.get("tools", ()) if "function" in tool]
    return {function["name"]: function for function in functions}


def demanded(fields: dict[str, Any]) -> object:
    """Return the name of the one function that must be called, if there is one."""
    choice = fields.get("tool_choice")
    function = choice.get("function") if isinstance(choice, dict) else None
    return function.get("name") if isinstance(function, dict) else None


def demands_a_call(fields: dict[str, Any]) -> bool:
    return fields.get("tool_choice") not in (None, "auto", "none")


def _belief(chat: Conversation, policy: Policy, serving: ServerSettings) -> Belief:
    metadata = (chat.model_extra or {}).get("metadata")
    by, extra = policy.calibration and policy.calibration.by, tools_of(chat)
    if by and isinstance(metadata, dict) and by in metadata:
        extra[by] = metadata[by]
    if chat.context is not None and chat.prudent.context is not None:
        raise unsupported("context", "the request also has prudent.context; give only one")
    context = chat.prudent.context if chat.context is None else chat.context
    belief = Belief(prompt_of(chat.messages), context=context, extra=extra)
    prompt = require_prompt(belief)
    texts = [prompt] if isinstance(prompt, str) else [turn.content for turn in prompt]
    require_short(sum(map(len, [*texts, belief.context or ""])), serving)
    return belief


def _has_calls(chat: Conversation) -> bool:
    return any(turn.role == "tool" for turn in chat.messages)


def _changes(chat: Conversation, policy: Policy, serving: ServerSettings) -> dict[str, Any]:
    sampling = policy.sampling
    require_few_samples(chat.prudent, serving)
    stop = [chat.stop] if isinstance(chat.stop, str) else chat.stop or []
    changes: dict[str, Any] = {
        "n": chat.prudent.n or None,
        "temperature": chat.temperature or None,
        "seed": None if chat.seed is None else chat.seed % 2**63,
        "stop": tuple(dict.fromkeys([*sampling.stop, *stop])) if stop else None,
    }
    changes = {name: value for name, value in changes.items() if value is not None}
    if chat.top_p is not None and chat.top_p != (sampling.top_p or 1):
        changes["top_p"] = chat.top_p
    if chat.reasoning_effort:
        changes |= {"reasoning_effort": chat.reasoning_effort, "thinking": None}
    if chat.response_format and chat.response_format.type != "text":
        if policy.claims:
            raise unsupported("response_format", "JSON has no claims to hedge")
        wanted = chat.response_format.model_dump(exclude_none=True)
        # Spelled another way, the schema that was calibrated on would void its certificate.
        if wanted != json.loads(sampling.response_format or "null"):
            changes["response_format"] = json.dumps(wanted)
        # A hedge would break the JSON, and two documents are alike only if their values are.
        changes["hedge"] = "none"
        is_calibrated_on = policy.calibration and "response_format" not in changes
        if not (is_calibrated_on or str(policy.scoring.extract).startswith("json")):
            changes |= {"extract": "json"}
    return changes


def _message(place: int, turn: Turn) -> dict[str, Any]:
    """Return a turn without its `name`, which the policy was not calibrated with."""
    where, message = f"messages[{place}]", {"content": None, **turn.model_dump(exclude_unset=True)}
    if turn.role not in _ROLES:
        raise unsupported(f"{where}.role", f"'{turn.role}' is not one of {', '.join(_ROLES)}")
    if turn.role == "tool" and not message.get("tool_call_id"):
        raise unsupported(f"{where}.role", "a tool's result needs the tool_call_id that it answers")
    message.pop("name", None)
    role = "system" if turn.role == "developer" else turn.role
    return message | {"role": role, "content": message["content"] or ""}


def _require_readable(part: dict[str, Any]) -> None:
    """Refuse a part that is not text or an image, or that would name the upstream's own disk."""
    if part["type"] not in ("text", "image_url"):
        raise unsupported("messages", f"a part is '{part['type']}'; only text and images are read")
    if "image_url" in part and not part["image_url"]["url"][:8].lower().startswith(_SCHEMES):
        raise unsupported("messages", "an image's URL must start with data:, https:// or http://")

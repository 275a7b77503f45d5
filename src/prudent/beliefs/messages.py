"""Converting a chat's turns and tools from any client's format to OpenAI's."""

import json
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, NamedTuple, Self

from prudent.beliefs.replies import CALL_FIELDS, OPAQUE_FIELDS, THINKING_PARTS, plain, tool_calls_in
from prudent.core import checks
from prudent.core.errors import InputError

_ROLES = {"human": "user", "ai": "assistant"}
_TEXT_PARTS = {"text": "text", "input_text": "text", "output_text": "text", "refusal": "refusal"}
_READ = {"role", "content", "name", "tool_calls", "function_call", "tool_call_id", "refusal"}
# These go to the model's provider unread. They have no part in which question a chat asks.
_CARRIED = (
    *("reasoning_content", "reasoning", *OPAQUE_FIELDS, "provider_specific_fields"),
    *("__gemini_function_call_thought_signatures__", "is_error", "cache_control"),
)
# What comes along when a reply is sent back as history, and that no model reads.
_UNREAD = {"thinking", "annotations", "audio", "parsed", "id", "type", "status", "phase"}
CARRIED = frozenset((*_CARRIED, *CALL_FIELDS, *THINKING_PARTS))
"""The names of the fields, and the types of the parts, that a turn carries for its provider."""

TOOL_FIELDS = ("tools", "tool_choice", "parallel_tool_calls")
_CHOICES = {"auto": "auto", "none": "none", "required": "required", "any": "required"}
_SIGNS_OF_A_TOOL = {"function", "custom", "parameters", "input_schema"}
# Fields of a request that switch on a provider's own search, connectors or code execution.
_PROVIDER_TOOL_FIELDS = (
    *("web_search_options", "search_parameters", "enable_search", "plugins", "mcp_servers"),
    *("container", "data_sources", "tool_ids", "connectors"),
)
# The providers define most of these tools, but the caller runs them.
_RUN_BY_CALLER = re.compile(
    r"(function|custom|bash_|text_editor_|computer_|memory_).*"
    r"|computer|apply_patch|(local_)?shell|namespace"
)
_IS_A_FUNCTION = re.compile("function_?declarations|toolSpec|cachePoint", re.I)


class Message(NamedTuple):
    """One turn of a chat."""

    role: str
    content: str


class FullMessage(Message):
    """A turn with more than text, such as images or tool calls. `content` is its text alone."""

    _json: str

    @classmethod
    def of(cls, message: Mapping[str, Any]) -> Self:
        turn = cls(message["role"], _text_of(message["content"]))
        try:
            turn._json = json.dumps(message, ensure_ascii=False, allow_nan=False)
        except (TypeError, ValueError, RecursionError):
            checks.refuse("a chat message", "made of JSON values", message)
        return turn

    def _asdict(self) -> dict[str, Any]:
        return dict(json.loads(self._json))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FullMessage) and self._json == other._json

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(self._json)


def messages_in(name: str, value: object) -> tuple[Message, ...]:
    to_messages = getattr(value, "to_messages", None)  # LangChain's filled-in prompt
    given = to_messages() if callable(to_messages) else value
    turns: list[Message] = []
    for place, turn in enumerate(checks.items(name, given, "a string or a list of chat messages")):
        if isinstance(turn, FullMessage):
            turns.append(turn)
            continue
        for message in _openai_messages(f"{name}[{place}]", turn):
            before = turns[-1]._asdict() if turns and not message["content"] else {}
            if before.get("tool_calls") and message.get("tool_calls"):  # Responses lists each apart
                turns.pop()
                message = before | {"tool_calls": before["tool_calls"] + message["tool_calls"]}
            turns.append(_turn(message))
    return tuple(turns)


def media_in(turn: Message) -> list[str]:
    """Return the types of a turn's parts that are not text."""
    content = turn._asdict()["content"] if isinstance(turn, FullMessage) else None
    parts = content if isinstance(content, list) else []
    return [part["type"] for part in parts if part["type"] not in ("text", *THINKING_PARTS)]


def without_carried(turn: Message, names: Collection[str] = CARRIED) -> Message:
    """Return the turn without its reasoning, cache marks and the like, or only without `names`."""
    if not isinstance(turn, FullMessage):
        return turn

    def stripped(fields: Mapping[str, Any]) -> dict[str, Any]:
        is_thought = fields.get("type") in THINKING_PARTS
        return {n: v for n, v in fields.items() if n not in names or is_thought}

    message = stripped(turn._asdict())
    if calls := message.get("tool_calls"):
        message["tool_calls"] = [*map(stripped, calls)]
    if isinstance(parts := message["content"], list):
        content = _simplest([stripped(part) for part in parts if part["type"] not in names])
        message["content"] = content or (None if calls else "")
    return _turn(message)


def rewritten(turn: Message, change: Callable[[str], str]) -> Message:
    """Return the turn with `change` applied to its text, or to the last of its text parts."""
    message = turn._asdict()
    if not isinstance(parts := message["content"], list):
        return _turn(message | {"content": change(parts or "")})
    if all(part["type"] != "text" for part in parts):
        parts.append({"type": "text", "text": ""})
    last = [part for part in parts if part["type"] == "text"][-1]
    last["text"] = change(last["text"])
    return _turn(message)


def tool_fields(
    tools: object = None, tool_choice: object = None, parallel_tool_calls: object = None
) -> dict[str, Any]:
    """Check a request's tool fields, and convert them to the format of OpenAI's chat route."""
    listed = [*map(_tool, checks.items("`tools`", () if tools is None else tools))]
    choice = None if tool_choice is None else _choice(tool_choice)
    if not listed:
        if choice not in (None, "auto", "none"):
            raise InputError("`tool_choice` asks for a call, and there are no `tools`")
        return {}
    if parallel_tool_calls is not None:
        checks.flag("`parallel_tool_calls`", parallel_tool_calls)
    values = zip(TOOL_FIELDS, (listed, choice, parallel_tool_calls), strict=True)
    try:
        return dict(json.loads(json.dumps({name: v for name, v in values if v is not None})))
    except (TypeError, ValueError, RecursionError):
        checks.refuse("`tools`", "made of JSON values", tools)


def tools_among(fields: Mapping[str, Any], *, marked: bool = False) -> dict[str, Any]:
    """Return the tools that a row offers, with their cache marks only if `marked`.

    A row's `tools` may also be a count or a list of names, which only passes through.
    """
    tools = fields.get("tools")
    if not isinstance(tools, list | tuple) or not any(map(_defines_a_tool, tools)):
        return {}
    offered = tool_fields(*map(fields.get, TOOL_FIELDS))
    return offered if marked else without_marks(offered)


def without_marks(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Return a request's fields with no `cache_control` on its tools."""
    tools = [{n: v for n, v in t.items() if n != "cache_control"} for t in fields.get("tools", ())]
    return dict(fields) | ({"tools": tools} if tools else {})


def provider_tool_in(request: Mapping[str, Any]) -> str | None:
    """Name a tool that the provider would run itself for this request, or return None."""
    for name in _PROVIDER_TOOL_FIELDS:
        if request.get(name) or request.get(name) == {}:
            return name
    for name in ("model", "model_name"):
        if ":online" in str(request.get(name)):  # OpenRouter searches the web for such a model
            return ":online"
    tools = request.get("tools")
    for given in tools if isinstance(tools, list | tuple) else ():
        tool = None if isinstance(given, type) else plain(given)
        if not isinstance(tool, Mapping):
            continue
        place = tool.get("environment")  # a shell may run in the provider's container
        is_hosted = isinstance(place, Mapping) and place.get("type") != "local"
        if "type" in tool and (is_hosted or not _RUN_BY_CALLER.fullmatch(str(tool["type"]))):
            return str(tool["type"])
        if not tool.keys() & {"type", "name", *_SIGNS_OF_A_TOOL}:  # Gemini names a tool by its key
            own = (n for n, v in tool.items() if v is not None and not _IS_A_FUNCTION.match(n))
            if found := next(own, None):
                return str(found)
    nested = (request.get(name) for name in ("extra_body", "model_kwargs", "google"))
    return next(filter(None, (provider_tool_in(n) for n in nested if isinstance(n, Mapping))), None)


def require_no_provider_tool(request: Mapping[str, Any]) -> None:
    if name := provider_tool_in(request):
        raise InputError(
            f"the provider runs the tool {name[:60]!r} itself, and would run it again for every "
            "sample; leave it out, and give what it found as `context`"
        )


def _simplest(parts: list[dict[str, Any]]) -> str | list[dict[str, Any]]:
    is_text = all(part["type"] == "text" and len(part) == 2 for part in parts)
    return _text_of(parts) if is_text else parts


def _carried(fields: Mapping[str, Any], names: Collection[str] = _CARRIED) -> dict[str, Any]:
    """Return the fields that go back to the provider. DeepSeek wants even empty reasoning."""
    return {name: fields[name] for name in names if fields.get(name) or fields.get(name) == ""}


def _turn(message: Mapping[str, Any]) -> Message:
    is_plain = len(message) == 2 and isinstance(message["content"], str)
    return Message(**message) if is_plain else FullMessage.of(message)


def _text_of(content: Any) -> str:
    if not isinstance(content, list):
        return content or ""
    return "\n".join(part["text"] for part in content if part["type"] == "text")


def _openai_messages(name: str, given: object) -> Iterator[dict[str, Any]]:
    """Yield a turn in OpenAI's format. An Anthropic turn with tool results becomes several."""
    turn = _as_mapping(given)
    if (
        isinstance(turn, Mapping)
        and "role" not in turn
        and turn.get("type") in (*THINKING_PARTS, "reasoning")
    ):
        return
    if not (isinstance(turn, Mapping) and "role" in turn and turn.keys() & _READ - {"role"}):
        checks.refuse(name, "a chat message with a role and content", given)
    if unknown := [key for key in turn if key not in _READ | _UNREAD | CARRIED and turn[key]]:
        raise InputError(f"{name} has the field {str(unknown[0])[:60]!r}, which no model is sent")
    role, content = checks.text(f"{name}.role", turn["role"]), turn.get("content")
    calls = [*checks.items(f"{name}.tool_calls", turn.get("tool_calls") or ())]
    calls += [turn["function_call"]] if turn.get("function_call") else []
    has_results = False
    if isinstance(content, list | tuple):
        parts = [_block(f"{name}.content", part) for part in content]
        calls = calls or [part for part in parts if part["type"] == "tool_use"]
        for result in (part for part in parts if part["type"] == "tool_result"):
            said = {"tool_call_id": result.get("tool_use_id"), "content": result.get("content", "")}
            yield from _openai_messages(name, {"role": "tool", **said, **_carried(result)})
            has_results = True
        unsaid = ("tool_use", "tool_call", "function_call", "tool_result", "reasoning")
        kept = [_part(f"{name}.content", part) for part in parts if part["type"] not in unsaid]
        content = _simplest(kept)
    elif content is not None or role != "assistant":
        checks.text(f"{name}.content", content)
    if has_results and not content:
        return
    refusal = checks.text(f"{name}.refusal", turn.get("refusal") or "")
    said_here = content or refusal or (None if calls else "")
    message: dict[str, Any] = {"role": role, "content": said_here}
    if calls:
        message["tool_calls"] = [call.for_openai() for call in tool_calls_in(calls)]
    labels = (key for key in ("tool_call_id", "name") if turn.get(key))
    yield (
        message | {key: checks.text(f"{name}.{key}", turn[key]) for key in labels} | _carried(turn)
    )


def _as_mapping(turn: Any) -> object:
    if isinstance(turn, Message):
        return turn._asdict()
    if isinstance(turn, tuple) and len(turn) == 2 and isinstance(turn[0], str):
        return {"role": _ROLES.get(turn[0], turn[0]), "content": turn[1]}
    if hasattr(turn, "additional_kwargs"):  # LangChain's
        fields = {key: getattr(turn, key, None) for key in _READ} | _carried(turn.additional_kwargs)
        if getattr(turn, "status", None) == "error":
            fields["is_error"] = True
        role = str(turn.type).removesuffix("MessageChunk").lower()
        return fields | {"role": fields["role"] or _ROLES.get(role, role)}
    turn = plain(turn)
    kind = turn.get("type") if isinstance(turn, Mapping) else None
    if kind == "function_call":
        return {"role": "assistant", "tool_calls": [turn]}
    if kind == "function_call_output":
        return {"role": "tool", "tool_call_id": turn.get("call_id"), "content": turn.get("output")}
    return turn


def _block(name: str, given: object) -> Mapping[str, Any]:
    part = {"type": "text", "text": given} if isinstance(given, str) else plain(given)
    if not isinstance(part, Mapping) or not isinstance(part.get("type"), str):
        checks.refuse(f"each part of {name}", "an object with a type", given)
    return part


def _part(name: str, part: Mapping[str, Any]) -> dict[str, Any]:
    """Convert a content part to OpenAI's format. A part of an unknown type passes unchanged."""
    kind, mark = part["type"], _carried(part, ["cache_control"])
    if kind in _TEXT_PARTS:
        text = checks.text(f"{name}'s text", part.get(_TEXT_PARTS[kind]))
        return {"type": "text", "text": text} | mark
    if kind not in ("image", "image_url", "input_image"):
        return dict(part)
    source = part.get("image_url") or part.get("source") or part
    source = source if isinstance(source, Mapping) else {"url": source}
    url, data = source.get("url"), source.get("data") or source.get("base64")
    if url is None and data:
        url = f"data:{source.get('media_type') or source.get('mime_type')};base64,{data}"
    if not isinstance(url, str):
        checks.refuse(f"an image in {name}", "given by a URL or as base64 data", part)
    detail = source.get("detail") or part.get("detail")
    image = {"url": url} | ({"detail": detail} if detail else {})
    return {"type": "image_url", "image_url": image} | mark


def _defines_a_tool(tool: object) -> bool:
    return isinstance(tool, Mapping) and (
        tool.get("type") == "function" or bool(tool.keys() & _SIGNS_OF_A_TOOL)
    )


def _tool(tool: Any) -> dict[str, Any]:
    if not isinstance(tool, Mapping):
        checks.refuse("each of `tools`", "an object, as OpenAI or Anthropic takes it", tool)
    if isinstance(tool.get("custom"), Mapping):
        return dict(tool)
    require_no_provider_tool({"tools": [tool]} if "type" in tool else {})
    if tool.get("type") not in (None, "function", "custom"):
        raise InputError(f"a tool of the type {tool['type']!r} cannot be offered; only functions")
    function = tool.get("function", tool)
    if not isinstance(function, Mapping) or not isinstance(function.get("name"), str):
        checks.refuse("each of `tools`", "a function with a name", tool)
    spelled = {"parameters": function.get("input_schema"), **function}
    names = ("name", "description", "parameters", "strict")
    kept = {name: spelled[name] for name in names if spelled.get(name) is not None}
    mark = tool.get("cache_control") or function.get("cache_control")
    return {"type": "function", "function": kept} | ({"cache_control": mark} if mark else {})


def _choice(choice: Any) -> str | dict[str, Any]:
    if isinstance(choice, str):
        return _CHOICES[checks.one_of("tool_choice", choice, _CHOICES)]
    if not isinstance(choice, Mapping):
        checks.refuse("`tool_choice`", "auto, none, required or an object", choice)
    if isinstance(choice.get("name"), str):
        return {"type": "function", "function": {"name": choice["name"]}}
    return _CHOICES.get(str(choice.get("type"))) or dict(choice)

"""Reading a model's reply, in OpenAI's or Anthropic's format, into the fields of a sample."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from prudent.core import checks

UNFINISHED = "unfinished"
THINKING_PARTS = ("thinking", "redacted_thinking")
OPAQUE_FIELDS = ("reasoning_details", "thinking_blocks", "extra_content")
"""Fields of a message in which providers sign or encrypt reasoning, and which they want back."""
CALL_FIELDS = ("extra_content", "provider_specific_fields", "cache_control")
"""Fields of a tool call that only its provider reads, such as Gemini's thought signature."""

_FINISHES = dict.fromkeys(
    ("eos", "eos_token", "end_turn", "stop_sequence", "tool_calls", "function_call", "tool_use"),
    "stop",
) | {"max_tokens": "length"}
_REFUSING_FINISHES = {"content_filter": "content filter", "refusal": "refused"}
_REPLY_KEYS = ("content", "message", "tool_calls", "function_call", "finish_reason")
_THINKING_KEYS = ("reasoning_content", "reasoning", "thinking")
_READ_KEYS = {*_REPLY_KEYS, *_THINKING_KEYS, "role", "text", "refusal", "stop_reason", "index"}
_ENDINGS = (*".!?。！？।؟}]", "```", '."', ".”", ".)", ".**")
_MOST_WORDS_OF_A_NAME = 3
_COMPLETION_OBJECTS = ("chat.completion", "text_completion", "response")


class ToolCall(NamedTuple):
    """One call of a tool.

    Attributes:
        arguments: The JSON text that the model wrote, valid or not.
        carried: The call's `CALL_FIELDS` as JSON text, if it has any.
    """

    name: str
    arguments: str
    id: str | None = None
    carried: str | None = None

    def for_openai(self) -> dict[str, Any]:
        function = {"name": self.name, "arguments": self.arguments}
        call = ({"id": self.id} if self.id else {}) | {"type": "function", "function": function}
        return call | dict(json.loads(self.carried or "{}"))


def tool_calls_in(value: object) -> tuple[ToolCall, ...]:
    """Read a list of `ToolCall`s, OpenAI's calls or functions, or Anthropic's tool_use blocks."""
    return tuple(_tool_call(call) for call in checks.items("tool_calls", value))


def as_reply(value: object) -> Mapping[str, Any] | None:
    """Return a message or a choice as a dict, or None if the value is neither."""
    value = plain(value)
    return value if isinstance(value, Mapping) and any(k in value for k in _REPLY_KEYS) else None


def reply_fields(reply: Mapping[str, Any]) -> dict[str, Any]:
    """Return the `text`, `tool_calls`, `thinking`, `refusal` and `finish` of a reply."""
    message = _message_of(reply)
    content = message.get("content")
    if isinstance(content, str | None):
        blocks, text = [], checks.text("text", content or "")
    else:
        blocks = without_commentary(_blocks(content))
        text = _joined(blocks, "text", "text") + _joined(blocks, "output_text", "text")
    made = (
        message.get("tool_calls")
        or ([message["function_call"]] if message.get("function_call") else None)
        or [block for block in blocks if block.get("type") == "tool_use"]
    )
    calls = tool_calls_in(made) if made else ()
    thoughts = [*map(message.get, _THINKING_KEYS), blocks and _thoughts_in(blocks)]
    # Beside a message, `stop_reason` is vLLM's, and names the token that ended it.
    key = "finish_reason" if "finish_reason" in reply or message is not reply else "stop_reason"
    finish = checks.text(key, reply.get(key) or "")
    if finish.startswith("content_filter"):  # Gemini adds why
        finish = "content_filter"
    if not finish and key in reply and not (calls or _seems_whole(text)):
        finish = UNFINISHED
    refusal = message.get("refusal") or (blocks and _joined(blocks, "refusal", "refusal"))
    return {
        "text": text,
        "tool_calls": calls,
        "thinking": next((one for one in thoughts if one and isinstance(one, str)), None),
        "refusal": refusal or _REFUSING_FINISHES.get(finish),
        "finish": _FINISHES.get(finish, finish) or None,
    }


def without_commentary(items: list[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
    """Leave out the remarks that a Responses model makes before its answer, if there is one."""
    kept = [item for item in items if _phase(item) != "commentary"]
    has_answer = any(item.get("type") in ("message", "text", "output_text") for item in kept)
    return kept if has_answer else items


def reasoning_in(reply: Mapping[str, Any]) -> dict[str, Any]:
    """Return what a sample's `extra` must keep so that its reasoning can be sent back unchanged."""
    message = _message_of(reply)
    kept = {name: message[name] for name in OPAQUE_FIELDS if message.get(name)}
    if isinstance(content := message.get("content"), list) and (
        signed := [part for part in _blocks(content) if part.get("signature") or part.get("data")]
    ):
        kept["thinking_blocks"] = [part for part in signed if part.get("type") in THINKING_PARTS]
    if message.get("reasoning") and not message.get("reasoning_content"):
        kept["thinking_field"] = "reasoning"
    return kept


def other_fields(reply: Mapping[str, Any]) -> dict[str, Any]:
    """Return a reply's non-empty fields that `reply_fields` does not read."""
    return reasoning_in(reply) | {
        name: value
        for name, value in {**_message_of(reply), **reply}.items()
        if name not in _READ_KEYS and value is not None and value != []
    }


def stop_position(text: str, stop: Sequence[str]) -> int | None:
    """Return where the earliest stop string begins in the text, or None if there is none."""
    return min((found for string in stop if (found := text.find(string)) >= 0), default=None)


def plain(value: object) -> object:
    """Return a client library's object as a dict, and any other value unchanged."""
    if not callable(dump := getattr(value, "model_dump", None)):
        return value
    is_pydantic = hasattr(value, "model_fields_set")  # which warns of the fields that clients add
    return dump(exclude_unset=True, **({"warnings": False} if is_pydantic else {}))


def own_object_in(reply: Any) -> Any:
    """Return the user's own Pydantic object if the reply is one, or if a client parsed one from it.

    Clients' messages are Pydantic objects too. They are told apart by their role, as a user's class
    may well have a field named `content` or `choices`.
    """
    if not hasattr(reply, "model_fields_set") or hasattr(reply, "response_metadata"):
        return None
    choices = getattr(reply, "choices", None)
    choice = choices[0] if isinstance(choices, list) and choices else reply
    message = getattr(choice, "message", choice)
    is_message = getattr(message, "role", None) == "assistant" and hasattr(message, "content")
    is_whole = str(getattr(reply, "object", "")).startswith(_COMPLETION_OBJECTS)
    if not (is_message or is_whole or hasattr(choice, "finish_reason")):
        return reply
    parsed = (getattr(message, name, None) for name in ("parsed", "parsed_output", "output_parsed"))
    return next((own for own in parsed if hasattr(own, "model_fields_set")), None)


def _phase(item: Mapping[str, Any]) -> object:
    extras = item.get("extras")  # where LangChain's standard blocks keep a provider's own fields
    return (extras if isinstance(extras, Mapping) and "phase" in extras else item).get("phase")


def _message_of(reply: Mapping[str, Any]) -> Mapping[str, Any]:
    if isinstance(reply.get("text"), str) and not (reply.get("message") or reply.get("content")):
        return {**reply, "content": reply["text"]}
    message = plain(reply.get("message", reply))
    if message is None and str(reply.get("finish_reason")).startswith("content_filter"):
        return {}
    if not isinstance(message, Mapping):
        checks.refuse("message", "an object", message)
    return message


def _blocks(content: object) -> list[Mapping[str, Any]]:
    if content is None or isinstance(content, str):
        content = [content or ""]
    blocks: list[Mapping[str, Any]] = []
    for part in map(plain, checks.items("content", content, "a string or a list of parts")):
        if not isinstance(part, str | Mapping):
            checks.refuse("each part of content", "an object", part)
        blocks.append({"type": "text", "text": part} if isinstance(part, str) else part)
    return blocks


def _joined(blocks: list[Mapping[str, Any]], kind: str, key: str) -> str:
    return "".join(checks.text(key, b.get(key) or "") for b in blocks if b.get("type") == kind)


def _thoughts_in(blocks: list[Mapping[str, Any]]) -> str:
    """Join the thinking blocks, which hold a string at Anthropic and a list of parts at Mistral."""
    thoughts = [block.get("thinking") for block in blocks if block.get("type") == "thinking"]
    return "\n\n".join(_joined(_blocks(thought), "text", "text") for thought in thoughts)


def _seems_whole(text: str) -> bool:
    """Guess whether a text is complete, for servers that give null as every finish reason."""
    words = text.split(maxsplit=_MOST_WORDS_OF_A_NAME)
    is_name = 0 < len(words) <= _MOST_WORDS_OF_A_NAME and all(
        word[0].isupper() or word[0].isdigit() for word in words
    )
    return is_name or (text.rstrip().endswith(_ENDINGS) and text.count("```") % 2 == 0)


def _tool_call(value: object) -> ToolCall:
    call = value.for_openai() if isinstance(value, ToolCall) else plain(value)
    if not isinstance(call, Mapping):
        checks.refuse("each of tool_calls", "an object with a name and arguments", value)
    function = plain(call.get("function") or call.get("custom") or call)
    if not isinstance(function, Mapping):
        checks.refuse("a tool call's function", "an object with a name and arguments", function)
    arguments = function.get("arguments", function.get("input", function.get("args")))
    if call.get("custom"):  # such a tool takes free text
        arguments = {"input": arguments}
    if not isinstance(arguments, str):
        try:
            arguments = json.dumps({} if arguments is None else arguments, ensure_ascii=False)
        except (TypeError, ValueError, RecursionError):
            checks.refuse("a tool call's arguments", "JSON", arguments)
    id = call.get("call_id", call.get("id"))
    carried = {name: call[name] for name in CALL_FIELDS if call.get(name)}
    return ToolCall(
        checks.text("a tool call's name", function.get("name")),
        checks.text("a tool call's arguments", arguments),
        None if id is None else str(id),
        json.dumps(carried, default=str) if carried else None,
    )

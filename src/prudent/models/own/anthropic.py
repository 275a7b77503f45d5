"""Anthropic's own client: a chat request goes out as a message, and comes back as a completion."""

import json
import re
from collections.abc import Mapping
from typing import Any

from prudent.core.errors import InputError
from prudent.core.usage import stated_tokens
from prudent.models.base import NotTakenError, UnsupportedError
from prudent.models.own.clients import ClientTransport

_DATA_URL = re.compile(r"data:([^;,]+);base64,(.*)", re.S)
_CHOICES = {"auto": "auto", "none": "none", "required": "any"}


class AnthropicTransport(ClientTransport):
    is_strict = is_translated = True
    lacks = frozenset(
        ("n", "seed", "stop", "logprobs", "top_logprobs", "presence_penalty", "frequency_penalty")
    )

    def _reply(self, route: str, body: Mapping[str, Any]) -> str:
        if "messages" not in body:
            raise InputError("Anthropic's client is sent chats only; leave `chat` on")
        text = super()._reply("/v1/messages", _request(body))
        try:
            message = json.loads(text)
            choice = {
                "message": {"content": message["content"]},
                "finish_reason": message["stop_reason"],
            }
            stated = stated_tokens(message["usage"]) or ()
            usage = dict(zip(("prompt_tokens", "completion_tokens"), stated, strict=True))
        except (ValueError, KeyError, TypeError, AttributeError):
            return text  # whoever reads it says how it is broken
        return json.dumps({"choices": [choice], "model": message.get("model"), "usage": usage})


def _request(body: Mapping[str, Any]) -> dict[str, Any]:
    request = {n: v for n, v in body.items() if n not in ("temperature", "top_p") or v != 1}
    request.setdefault("max_tokens", 16_384)  # Anthropic takes no request without a limit
    turns = request.pop("messages")
    told = [
        _marked(_blocks(turn["content"]), turn)
        for turn in turns
        if turn["role"] in ("system", "developer")
    ]
    request["messages"] = _messages([t for t in turns if t["role"] not in ("system", "developer")])
    if system := [block for blocks in told for block in blocks]:
        request["system"] = system
    if "tools" in request:
        request["tools"] = [*map(_tool, request["tools"])]
        choice = _choice(request.pop("tool_choice", "auto"))
        is_single = not request.pop("parallel_tool_calls", True) and choice["type"] != "none"
        request["tool_choice"] = choice | ({"disable_parallel_tool_use": True} if is_single else {})
    output = _format(request.pop("response_format", {"type": "text"}))
    if effort := request.pop("reasoning_effort", None):
        request.setdefault("thinking", {"type": "disabled" if effort == "none" else "adaptive"})
        output |= {} if effort == "none" else {"effort": effort}
    return request | (
        {"output_config": output | request.get("output_config", {})} if output else {}
    )


def _messages(turns: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The results of parallel calls must all be in the one turn that follows them."""
    messages: list[dict[str, Any]] = []
    for turn in turns:
        role, blocks = turn["role"], _blocks(turn["content"])
        if role == "tool":
            result = {"type": "tool_result", "tool_use_id": turn.get("tool_call_id")}
            inside = [{n: v for n, v in block.items() if n != "cache_control"} for block in blocks]
            marks = [*map(_mark, blocks)]  # Anthropic takes a mark on a result, but not within it
            result |= {"content": inside} | next(filter(None, marks), {})
            role, blocks = "user", [result | ({"is_error": True} if turn.get("is_error") else {})]
        calls = map(_use, turn.get("tool_calls", ()))
        blocks = _marked([*turn.get("thinking_blocks", ()), *blocks, *calls], turn)
        if messages and messages[-1]["role"] == role:
            messages[-1]["content"] += blocks
        else:
            messages.append({"role": role, "content": blocks})
    return messages


def _blocks(content: Any) -> list[dict[str, Any]]:
    parts = content if isinstance(content, list) else [{"type": "text", "text": content}]
    kept = [part for part in parts if part["type"] != "text" or part["text"]]
    return [_image(p["image_url"]["url"]) | _mark(p) if "image_url" in p else p for p in kept]


def _mark(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {"cache_control": fields["cache_control"]} if "cache_control" in fields else {}


def _marked(blocks: list[dict[str, Any]], turn: Mapping[str, Any]) -> list[dict[str, Any]]:
    """A cache mark on a whole turn belongs on its last block."""
    return [*blocks[:-1], blocks[-1] | _mark(turn)] if blocks else []


def _image(url: str) -> dict[str, Any]:
    if held := _DATA_URL.fullmatch(url):
        return {
            "type": "image",
            "source": {"type": "base64", "media_type": held[1], "data": held[2]},
        }
    return {"type": "image", "source": {"type": "url", "url": url}}


def _use(call: Mapping[str, Any]) -> dict[str, Any]:
    try:
        given = json.loads(call["function"]["arguments"] or "{}")
    except ValueError:
        raise InputError("an earlier tool call's arguments are not JSON") from None
    return {
        "type": "tool_use",
        "id": call.get("id"),
        "name": call["function"]["name"],
        "input": given,
    } | _mark(call)


def _tool(tool: Mapping[str, Any]) -> dict[str, Any]:
    if "function" not in tool:
        raise NotTakenError("Anthropic takes only functions as `tools`", "tools")
    function = dict(tool["function"])
    schema = function.pop("parameters", {"type": "object"})
    return function | {"input_schema": schema} | _mark(tool)


def _choice(choice: Any) -> dict[str, Any]:
    if isinstance(choice, str):
        return {"type": _CHOICES[choice]}
    if "function" not in choice:
        raise NotTakenError("Anthropic has no such `tool_choice`", "tool_choice")
    return {"type": "tool", "name": choice["function"]["name"]}


def _format(wanted: Mapping[str, Any]) -> dict[str, Any]:
    if wanted.get("type") == "text":
        return {}
    if not (schema := wanted.get("json_schema", {}).get("schema")):
        raise UnsupportedError(
            "Anthropic takes a `response_format` only with a schema", "response_format"
        )
    return {"format": {"type": "json_schema", "schema": schema}}

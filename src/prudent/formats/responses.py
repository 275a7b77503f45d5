"""OpenAI's Responses API in the terms of its chat completions, which the rest of Prudent reads."""

from collections.abc import Mapping
from typing import Any

from prudent.core import checks
from prudent.core.errors import InputError
from prudent.core.replies import without_commentary

_FINISHES = {"max_output_tokens": "length", "content_filter": "content_filter"}


def messages_of(body: Mapping[str, Any]) -> list[dict[str, Any]]:
    """A request's `instructions` and `input`."""
    turns: list[dict[str, Any]] = []
    if instructions := body.get("instructions"):
        turns.append({"role": "system", "content": instructions})
    given = body.get("input")
    items = [{"role": "user", "content": given}] if isinstance(given, str) else given
    for place, item in enumerate(checks.items("input", items, "a string or a list of items")):
        if not isinstance(item, Mapping):
            checks.refuse(f"input[{place}]", "an object", item)
        kind = item.get("type") or ("message" if "role" in item else "item_reference")
        if kind == "message":
            turns.append({"role": item.get("role"), "content": _content(item.get("content"))})
        elif kind == "function_call":
            if not turns or turns[-1]["role"] != "assistant":
                turns.append({"role": "assistant", "content": None})
            turns[-1].setdefault("tool_calls", []).append(_call(item))
        elif kind == "function_call_output":
            result = {"tool_call_id": item.get("call_id"), "content": _content(item.get("output"))}
            turns.append({"role": "tool", **result})
        elif kind != "reasoning":
            raise InputError(
                f"input[{place}] is of type {kind!r}, and only messages, function calls and their "
                "outputs are read"
            )
    return turns


def completion_of(response: Mapping[str, Any]) -> dict[str, Any]:
    """A finished response, as a completion with one choice."""
    items = checks.items("output", response.get("output"))
    if not all(isinstance(item, Mapping) for item in items):
        checks.refuse("output", "a list of objects", items)
    said = without_commentary([item for item in items if item.get("type") == "message"])
    parts = [part for item in said for part in checks.items("content", item.get("content"))]
    calls = [_call(item) for item in items if item.get("type") == "function_call"]
    message = {"role": "assistant", "content": parts, "tool_calls": calls}
    choice: dict[str, Any] = {"message": message, "finish_reason": finish_of(response)}
    listed = [part.get("logprobs") for part in parts if isinstance(part, Mapping)]
    if listed and all(isinstance(entries, list) for entries in listed):
        choice["logprobs"] = {"content": [entry for entries in listed for entry in entries or ()]}
    return {"model": response.get("model"), "choices": [choice]}


def finish_of(response: Mapping[str, Any]) -> str:
    """Return a response's finish reason. One that failed or is still running is refused."""
    status, details = response.get("status") or "completed", response.get("incomplete_details")
    if status not in ("completed", "incomplete"):
        error = response.get("error")
        cause = f": {str(error.get('message'))[:200]}" if isinstance(error, Mapping) else ""
        raise InputError(f"the response holds no finished reply, as its status is {status}{cause}")
    reason = details.get("reason") if isinstance(details, Mapping) else None
    return _FINISHES.get(str(reason), "length" if status == "incomplete" else "stop")


def _call(item: Mapping[str, Any]) -> dict[str, Any]:
    function = {"name": item.get("name"), "arguments": item.get("arguments")}
    return {"id": item.get("call_id"), "type": "function", "function": function}


def _content(content: Any) -> Any:
    return [*map(_part, content)] if isinstance(content, list) else content


def _part(part: Any) -> Any:
    kind = part.get("type") if isinstance(part, Mapping) else None
    if kind in ("input_text", "output_text"):
        return {"type": "text", "text": part.get("text")}
    if kind == "input_image" and part.get("image_url"):
        detail = {"detail": part["detail"]} if part.get("detail") else {}
        return {"type": "image_url", "image_url": {"url": part["image_url"], **detail}}
    return part

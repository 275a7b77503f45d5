"""Rows that hold a request to OpenAI's or Anthropic's API, and the response to it."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from prudent.beliefs.belief import Belief
from prudent.beliefs.completions import CALL_ITEMS, RESULT_ITEMS, messages_of, reply_in
from prudent.beliefs.messages import TOOL_FIELDS, tool_fields
from prudent.core.errors import InputError
from prudent.formats.beliefs import reply_fields_of
from prudent.formats.columns import match_columns

Body = Mapping[str, Any]

_TURN_FIELDS = ("role", "content", "tool_calls", "function_call", "tool_call_id", "name", "refusal")
_READ_ITEMS = ("message", *CALL_ITEMS, *RESULT_ITEMS)
_LENGTHS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
_FAILED = ("failed", "cancelled", "queued", "in_progress")


class Pair(NamedTuple):
    """A request, its response or None if it failed, and the row's other fields."""

    request: Body
    response: Body | str | None
    others: dict[str, Any]

    @property
    def id(self) -> object:
        """The row's own id, or else the one that the provider gave the response."""
        own = self.others.get(match_columns((*self.others,), {}, table=False).found.get("id", ""))
        return self.response.get("id") if own is None and isinstance(self.response, dict) else own


def pair_in(row: Body) -> Pair | None:
    """Return the pair in a row, or None if it holds none. Both are known by shape, not by name."""
    if {"format_version", "samples", "prompt"} & row.keys():
        return None
    bodies = {name: _body(value) for name, value in row.items()}
    asked = next((name for name, body in bodies.items() if _is_request(body)), None)
    said = next((name for name, body in bodies.items() if _is_response(body)), None)
    if asked is None:  # the request's fields may stand in the row itself
        has_text = isinstance(row.get("response", ""), str) and said != "response"
        if has_text or not _is_request(row):
            return None
    elif said is None and not {"response", "error"} & row.keys():
        return None
    said = said or "response"
    read = (asked, said) if asked else (said, "messages", "input", "system", "instructions")
    others = {name: value for name, value in row.items() if name not in read}
    response, given = bodies.get(said), row.get(said)
    has_failed = not response or (
        isinstance(response, dict) and (response.get("error") or response.get("status") in _FAILED)
    )
    for part in (row, given) if isinstance(given, dict) else (row,):
        status = part.get("status_code", part.get("status"))
        has_failed = has_failed or (isinstance(status, int) and status >= 400)
    return Pair(bodies[asked] if asked else row, None if has_failed else response, others)


def turns_in(request: Body) -> list[Any]:
    """Return a request's chat, without the fields and items that only its provider can read."""
    if "messages" not in request:
        items = request.get("input")
        if isinstance(items, list):
            items = [i for i in items if isinstance(i, dict)]
            items = [i for i in items if "role" in i or i.get("type") in _READ_ITEMS]
        return messages_of({"instructions": request.get("instructions"), "input": items or []})
    system = [{"role": "system", "content": request["system"]}] if request.get("system") else []
    turns = request["messages"] if isinstance(request["messages"], list) else []
    return system + [
        {"content": ""} | {name: turn[name] for name in _TURN_FIELDS if turn.get(name)}
        for turn in turns
        if isinstance(turn, dict)
    ]


def response_format_in(request: Body) -> dict[str, Any] | None:
    """Return the form of reply that a request demands, as OpenAI's chat route would take it."""
    wanted = request.get("response_format")
    for name in ("text", "output_config"):  # of the Responses API, and of Anthropic's
        if isinstance(part := request.get(name), dict) and isinstance(part.get("format"), dict):
            schema = {"name": "reply"} | part["format"]
            kind = schema.pop("type", None)
            wanted = {"type": kind} | ({"json_schema": schema} if "schema" in schema else {})
    return wanted if isinstance(wanted, dict) and wanted.get("type") != "text" else None


def row_of(pair: Pair, earlier: list[Any]) -> dict[str, Any]:
    """Return a pair as a row with a `prompt` and a `response`, which follow the `earlier` turns."""
    request, response = pair.request, pair.response
    if isinstance(response, list) or str(response).startswith(("data: ", "event: ")):
        raise InputError("the response is a stream of chunks; log the whole reply instead")
    reply, turns = reply_in(response), turns_in(request)
    system = [turn for turn in turns[:1] if earlier and turn["role"] == "system"]
    prompt = [*system, *earlier, *turns[len(system) :]]
    Belief(prompt)  # which refuses a malformed chat
    metadata = request.get("metadata")
    known = {"model": reply.extra.get("model") or request.get("model")}
    known["max_tokens"] = next(filter(None, map(request.get, _LENGTHS)), None)
    known["response_format"] = response_format_in(request)
    return {
        **(metadata if isinstance(metadata, dict) else {}),
        **pair.others,
        **{name: value for name, value in known.items() if value},
        **tool_fields(*map(request.get, TOOL_FIELDS)),
        "prompt": prompt,
        **reply_fields_of(reply),
    }


def _body(value: Any) -> Any:
    """Return a request or response that may be wrapped in a `body`, or written as a string."""
    for _ in range(2):
        if isinstance(value, str) and value.startswith("{"):
            with suppress(ValueError, RecursionError):
                parsed = json.loads(value)
                is_body = _is_request(parsed) or _is_response(parsed) or "error" in parsed
                value = parsed if is_body else value
        value = value.get("body", value) if isinstance(value, dict) else value
    return value


def _is_request(body: Any) -> bool:
    if not isinstance(body, dict):
        return False
    has_input = "model" in body and isinstance(body.get("input"), str | list)
    return has_input or isinstance(body.get("messages"), list)


def _is_response(body: Any) -> bool:
    if not isinstance(body, dict):
        return False
    if isinstance(choices := body.get("choices"), list):
        return any(isinstance(choice, dict) and "message" in choice for choice in choices)
    is_message = body.get("role") == "assistant" and "content" in body
    return is_message or (isinstance(body.get("output"), list) and "id" in body)

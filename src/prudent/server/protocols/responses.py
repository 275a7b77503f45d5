"""OpenAI's Responses API: its request as a chat, and a reply as its output items and events."""

import json
import threading
import time
import uuid
from collections.abc import AsyncIterator, Iterator
from functools import partial
from itertools import count
from typing import Any

from pydantic import ValidationError

from prudent.beliefs.completions import messages_of
from prudent.core.settings.server import ServerSettings
from prudent.server.guards import FaultError, invalid, require_short, unsupported
from prudent.server.protocols import chat
from prudent.server.protocols.chat import Reply
from prudent.server.protocols.forwarded import ForwardedRequest, input_items
from prudent.server.protocols.streams import error_fields
from prudent.server.queueing import PendingRequest
from prudent.server.schemas import Asking, Chat, Conversation, Responding

Event = tuple[str, dict[str, Any]]

_LOGPROBS = "message.output_text.logprobs"
_ECHOED = ("instructions", "max_output_tokens", "previous_response_id", "temperature", "top_p")
MOST_BYTES = 64_000_000
_BYTES_AN_ENTRY = 200


class Recent:
    """The latest responses, kept in memory because clients send back only their ids.

    When it is full, the one that was used longest ago goes first.
    """

    def __init__(self) -> None:
        self._items: dict[str, str] = {}
        self._size = 0
        self._lock = threading.Lock()

    def __contains__(self, identity: object) -> bool:
        return isinstance(identity, str) and identity in self._items

    def keep(self, identity: str, items: list[dict[str, Any]]) -> None:
        with self._lock:
            self._items[identity] = text = json.dumps(items)
            self._size += len(text) + _BYTES_AN_ENTRY
            while self._size > MOST_BYTES:
                self._size -= len(self._items.pop(next(iter(self._items)))) + _BYTES_AN_ENTRY

    def items_of(self, identity: str, parameter: str) -> list[dict[str, Any]]:
        with self._lock:
            if identity in self._items:
                self._items[identity] = text = self._items.pop(identity)
                return list(json.loads(text))
        code = "item" if parameter == "input" else "previous_response"
        raise FaultError(
            400,
            f"{code}_not_found",
            f"{identity[:80]!r} is not among the responses that this server remembers; send "
            "the earlier turns whole, as clients do under store: false",
            parameter,
        )


class Exchange:
    """One request to the Responses route that Prudent answers itself, and its response."""

    def __init__(
        self, body: Responding, model: str, recent: Recent, serving: ServerSettings
    ) -> None:
        self._body, self._recent, self._serving = body, recent, serving
        self._begun = _begin_response(body.model_dump(exclude_none=True), model)
        self.id: str = self._begun["id"]
        self._input = self._whole_input()
        try:  # a response repeats much of its request
            json.dumps(self._begun, allow_nan=False)
        except ValueError:
            raise invalid("JSON has no NaN or Infinity") from None

    def conversation(self) -> Conversation:
        body = self._body
        more = body.model_extra or {}
        for name in sorted(more.keys() & Chat.model_fields.keys()):
            if more[name] is not None:
                raise unsupported(name, "it is a field of the chat route")
        if _LOGPROBS in (body.include or ()):
            raise unsupported("include", "a chosen answer has no log-probabilities")
        fields = {name: getattr(body, name) for name in Asking.model_fields} | {
            "messages": messages_of({"instructions": body.instructions, "input": self._input}),
            "max_tokens": body.max_output_tokens,
            "store": body.store,
            "reasoning_effort": body.reasoning and body.reasoning.effort,
            "verbosity": body.text and body.text.verbosity,
        }
        if body.text and (wanted := body.text.format):
            schema = wanted.model_extra if wanted.type == "json_schema" else None
            fields["response_format"] = {"type": wanted.type, "json_schema": schema}
        try:
            return Conversation.model_validate(more | fields)
        except ValidationError as error:
            first = error.errors()[0]
            where = str(first["loc"][0]).replace("messages", "input")
            raise invalid(f"{where}: {first['msg']}", where) from None

    def response(self, reply: Reply) -> dict[str, Any]:
        response = _finish_response(self._begun, reply)
        if self._body.store is not False:
            self._recent.keep(response["id"], [*self._input, *response["output"]])
            for item in response["output"]:
                self._recent.keep(item["id"], [item])
        return response

    def events(self, work: PendingRequest) -> AsyncIterator[str]:
        written = partial(_written, count())

        def of_reply(reply: Reply) -> str:
            return written(*_events_of(self.response(reply)))

        def of_fault(fault: FaultError) -> str:
            code = "server_error" if fault.status >= 500 else "invalid_prompt"
            failed = self._begun | {
                "status": "failed",
                "error": {"code": code, "message": str(fault)},
            }
            return written(
                ("error", error_fields(fault)), ("response.failed", {"response": failed})
            )

        return chat.events(work, of_reply, of_fault, written(*_opening_events(self._begun)))

    def _whole_input(self) -> list[dict[str, Any]]:
        body, recalled = self._body, 0
        earlier = body.previous_response_id
        items = self._recent.items_of(earlier, "previous_response_id") if earlier else []
        for item in input_items(body.input):
            if item.get("type") in (None, "item_reference") and "role" not in item and "id" in item:
                items += (found := self._recent.items_of(str(item["id"]), "input"))
                recalled += len(json.dumps(found))
                require_short(recalled, self._serving)  # a short id can stand for a long item
            else:
                items.append(item)
        return items


def in_place_of(request: ForwardedRequest, reply: Reply, withheld: Recent) -> dict[str, Any]:
    """Return the response that stands in for a withheld one.

    It has an id of its own, so that the next turn goes on from what the end user saw.
    """
    response = _finish_response(_begin_response(request.body, reply.model), reply)
    if request.body.get("store") is not False:
        said = [_as_input(item) for item in response["output"]]
        earlier = {"previous_response_id": request.body.get("previous_response_id")}
        withheld.keep(response["id"], [earlier, *request.turns(), *said])
        for item, turn in zip(response["output"], said, strict=True):
            withheld.keep(item["id"], [turn])
    return response


def with_withheld_turns(body: dict[str, Any], withheld: Recent) -> dict[str, Any]:
    """Spell out the turns that a request names by an id of ours, which the upstream lacks."""
    given, previous = body.get("input"), body.get("previous_response_id")
    if isinstance(given, list):
        ids = [item.get("id") if isinstance(item, dict) else None for item in given]
        known = {one: withheld.items_of(str(one), "input")[0] for one in ids if one in withheld}
        body = body | {"input": [known.get(str(i), x) for i, x in zip(ids, given, strict=True)]}
    if previous not in withheld:
        return body
    earlier, *turns = withheld.items_of(str(previous), "previous_response_id")
    return body | earlier | {"input": [*turns, *input_items(body.get("input"))]}


def whole_stream(response: dict[str, Any]) -> str:
    begun = {name: v for name, v in response.items() if name not in ("usage", "prudent")}
    opening = _opening_events(begun | {"status": "in_progress", "output": []})
    return _written(count(), *opening, *_events_of(response))


def _begin_response(request: dict[str, Any], model: str) -> dict[str, Any]:
    """Return a response with no output yet. It repeats much of the request, as OpenAI's does."""
    metadata = request.get("metadata")
    labels = metadata.items() if isinstance(metadata, dict) else ()
    return {
        "id": f"resp_{uuid.uuid4().hex}",
        "object": "response",
        "created_at": int(time.time()),
        "status": "in_progress",
        "model": model,
        "output": [],
        "error": None,
        "incomplete_details": None,
        **{name: request.get(name) for name in _ECHOED},
        "metadata": {name: value for name, value in labels if isinstance(value, str)},
        "parallel_tool_calls": request.get("parallel_tool_calls") is not False,
        "text": request.get("text") or {"format": {"type": "text"}},
        "tool_choice": request.get("tool_choice") or "auto",
        "tools": request.get("tools") or [],
    }


def _finish_response(begun: dict[str, Any], reply: Reply) -> dict[str, Any]:
    is_cut_off = reply.finish == "length"
    status = "incomplete" if is_cut_off else "completed"
    return begun | {
        "status": status,
        "model": reply.model,
        "output": [*_items(reply.message, status)],
        "incomplete_details": {"reason": "max_output_tokens"} if is_cut_off else None,
        "usage": _usage(reply),
        "prudent": reply.prudent,
    }


def _opening_events(begun: dict[str, Any]) -> list[Event]:
    return [(kind, {"response": begun}) for kind in ("response.created", "response.in_progress")]


def _written(numbers: Iterator[int], *events: Event) -> str:
    numbered = [{**v, "type": k, "sequence_number": next(numbers)} for k, v in events]
    return "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in numbered)


def _usage(reply: Reply) -> dict[str, Any]:
    read, written = reply.usage["prompt_tokens"], reply.usage["completion_tokens"]
    return {
        "input_tokens": read,
        "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
        "output_tokens": written,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": read + written,
    }


def _as_input(item: dict[str, Any]) -> dict[str, Any]:
    if item["type"] != "message":
        return {name: value for name, value in item.items() if name not in ("id", "status")}
    [part] = item["content"]
    return {"role": "assistant", "content": part.get("text", part.get("refusal"))}


def _items(message: dict[str, Any], status: str) -> Iterator[dict[str, Any]]:
    for call in message.get("tool_calls", ()):
        heading = {"id": f"fc_{uuid.uuid4().hex}", "type": "function_call", "status": status}
        yield heading | {"call_id": call["id"], **call["function"]}
    if "tool_calls" in message:
        return
    part: dict[str, Any] = {"type": "refusal", "refusal": message.get("refusal")}
    if "content" in message:
        part = {"type": "output_text", "text": message["content"], "annotations": []}
    heading = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "status": status}
    yield heading | {"role": "assistant", "content": [part]}


def _events_of(response: dict[str, Any]) -> Iterator[Event]:
    for index, item in enumerate(response["output"]):
        is_call, place = item["type"] == "function_call", {"output_index": index}
        empty: dict[str, Any] = {"arguments": ""} if is_call else {"content": []}
        begun = item | empty | {"status": "in_progress"}
        yield "response.output_item.added", place | {"item": begun}
        yield from (_call_events if is_call else _text_events)(
            item, place | {"item_id": item["id"]}
        )
        yield "response.output_item.done", place | {"item": item}
    yield f"response.{response['status']}", {"response": response}


def _call_events(item: dict[str, Any], place: dict[str, Any]) -> Iterator[Event]:
    whole = {"name": item["name"], "arguments": item["arguments"]}
    yield "response.function_call_arguments.delta", place | {"delta": item["arguments"]}
    yield "response.function_call_arguments.done", place | whole


def _text_events(item: dict[str, Any], place: dict[str, Any]) -> Iterator[Event]:
    [part], place = item["content"], place | {"content_index": 0}
    key, more = ("text", {"logprobs": list[Any]()}) if "text" in part else ("refusal", {})
    yield "response.content_part.added", place | {"part": part | {key: ""}}
    yield f"response.{part['type']}.delta", place | more | {"delta": part[key]}
    yield f"response.{part['type']}.done", place | more | {key: part[key]}
    yield "response.content_part.done", place | {"part": part}

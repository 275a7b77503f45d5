"""OpenAI's Responses API: its request as a chat, and a reply as its output items and events."""

import json
import time
import uuid
from collections.abc import AsyncIterator, Iterator
from functools import partial
from itertools import count
from typing import Any

from pydantic import ValidationError

from prudent.beliefs.completions import messages_of
from prudent.core.settings.server import ServerSettings
from prudent.server.guards import FaultError, require_short, unsupported
from prudent.server.protocols.chat import Reply, keeping_alive
from prudent.server.protocols.forwarded import ForwardedRequest
from prudent.server.protocols.recent import Recent
from prudent.server.queueing import PendingRequest
from prudent.server.schemas import Asking, Chat, Conversation, Responding

Event = tuple[str, dict[str, Any]]

_LOGPROBS = "message.output_text.logprobs"
_ECHOED = ("instructions", "max_output_tokens", "previous_response_id", "temperature", "top_p")


class Exchange:
    """One request, and the response to it."""

    def __init__(
        self, body: Responding, model: str, recent: Recent, serving: ServerSettings
    ) -> None:
        self._body, self._model, self._recent, self._serving = body, model, recent, serving
        self._id, self._created = f"resp_{uuid.uuid4().hex}", int(time.time())
        self._input = self._whole_input()
        try:  # a response repeats much of its request
            json.dumps(self._heading("in_progress"), allow_nan=False)
        except ValueError:
            raise FaultError(400, "invalid_request", "JSON has no NaN or Infinity") from None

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
            raise FaultError(400, "invalid_request", f"{where}: {first['msg']}", where) from None

    def response(self, reply: Reply) -> dict[str, Any]:
        is_cut_off = reply.finish == "length"
        status = "incomplete" if is_cut_off else "completed"
        output = [*_items(reply.message, status)]
        if self._body.store is not False:
            self._recent.keep(self._id, [*self._input, *output])
            for item in output:
                self._recent.keep(item["id"], [item])
        return self._heading(status) | {
            "model": reply.model,
            "output": output,
            "incomplete_details": {"reason": "max_output_tokens"} if is_cut_off else None,
            "usage": _usage(reply),
            "prudent": reply.prudent,
        }

    async def events(self, work: PendingRequest) -> AsyncIterator[str]:
        written = partial(_written, count())
        try:
            begun = {"response": self._heading("in_progress")}
            yield written(("response.created", begun), ("response.in_progress", begun))
            async for comment in keeping_alive(work):
                yield comment
            yield written(*_events_of(self.response(work.result())))
        except FaultError as fault:
            # Some clients read the error's fields at the top, and others under `error`.
            error = fault.body["error"]
            cause = {"code": "server_error" if fault.status >= 500 else "invalid_prompt"}
            failed = self._heading("failed") | {"error": cause | {"message": error["message"]}}
            yield written(("error", error | fault.body), ("response.failed", {"response": failed}))
        finally:
            work.end()

    def _whole_input(self) -> list[dict[str, Any]]:
        body, recalled = self._body, 0
        given = (
            [{"role": "user", "content": body.input}] if isinstance(body.input, str) else body.input
        )
        earlier = body.previous_response_id
        items = self._recent.items_of(earlier, "previous_response_id") if earlier else []
        for item in given:
            if item.get("type") in (None, "item_reference") and "role" not in item and "id" in item:
                items += (found := self._recent.items_of(str(item["id"]), "input"))
                recalled += len(json.dumps(found))
                require_short(recalled, self._serving)  # a short id can stand for a long item
            else:
                items.append(item)
        return items

    def _heading(self, status: str) -> dict[str, Any]:
        body = self._body
        metadata = (body.model_extra or {}).get("metadata")
        labels = metadata.items() if isinstance(metadata, dict) else ()
        return {
            "id": self._id,
            "object": "response",
            "created_at": self._created,
            "status": status,
            "model": self._model,
            "output": [],
            "error": None,
            "incomplete_details": None,
            **{name: getattr(body, name) for name in _ECHOED},
            "metadata": {name: value for name, value in labels if isinstance(value, str)},
            "parallel_tool_calls": body.parallel_tool_calls is not False,
            "text": (body.text.model_dump(exclude_none=True) if body.text else None)
            or {"format": {"type": "text"}},
            "tool_choice": body.tool_choice or "auto",
            "tools": body.tools or [],
        }


def in_place_of(request: ForwardedRequest, reply: Reply, withheld: Recent) -> dict[str, Any]:
    """Return the response that stands in for a withheld one.

    It has an id of its own, so that the next turn goes on from what the end user saw.
    """
    body, identity, output = request.body, f"resp_{uuid.uuid4().hex}", [*_items(reply.message)]
    if body.get("store") is not False:
        said = [_as_input(item) for item in output]
        earlier = {"previous_response_id": body.get("previous_response_id")}
        withheld.keep(identity, [earlier, *request.turns(), *said])
        for item, turn in zip(output, said, strict=True):
            withheld.keep(item["id"], [turn])
    return {
        "id": identity,
        "object": "response",
        "created_at": int(time.time()),
        "status": "completed",
        "model": reply.model,
        "output": output,
        "error": None,
        "incomplete_details": None,
        "parallel_tool_calls": body.get("parallel_tool_calls") is not False,
        "tool_choice": body.get("tool_choice") or "auto",
        "tools": [],
        **{name: body[name] for name in _ECHOED if name in body},
        "usage": _usage(reply),
        "prudent": reply.prudent,
    }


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
    own = body["input"] if isinstance(given, list) else [{"role": "user", "content": given}]
    return body | earlier | {"input": [*turns, *own]}


def whole_stream(response: dict[str, Any]) -> str:
    begun = {name: v for name, v in response.items() if name not in ("usage", "prudent")}
    opening = {"response": begun | {"status": "in_progress", "output": []}}
    events = ("response.created", opening), ("response.in_progress", opening)
    return _written(count(), *events, *_events_of(response))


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


def _items(message: dict[str, Any], status: str = "completed") -> Iterator[dict[str, Any]]:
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

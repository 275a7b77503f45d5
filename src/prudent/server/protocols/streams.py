"""Reading an upstream's stream while its events are passed on as they are."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from prudent.server.guards import FaultError
from prudent.server.schemas import Body

_EVENT_END = re.compile(rb"\r\n\r\n|\n\n|\r\r")


class Event(NamedTuple):
    """One server-sent event. `data` is empty unless it holds a JSON object."""

    raw: bytes
    data: Body

    @property
    def is_done(self) -> bool:
        return not self.data and self.raw.split()[-1:] in ([b"[DONE]"], [b"data:[DONE]"])

    def with_data(self, data: Body) -> "Event":
        kept = [line for line in self.raw.splitlines() if line and not line.startswith(b"data:")]
        return Event(b"\n".join([*kept, b"data: " + json.dumps(data).encode(), b"\n"]), data)


def events_in(pieces: Iterable[bytes]) -> Iterator[Event]:
    pending = b""
    for piece in pieces:
        pending, start = pending + piece, 0
        for end in _EVENT_END.finditer(pending):
            yield _event(pending[start : end.end()])
            start = end.end()
        pending = pending[start:]
    if pending.strip():
        yield _event(pending.rstrip() + b"\n\n")


class ChatStream:
    """Joins the chunks of a chat completion, and holds back those that may be its last.

    Attributes:
        reply: The completion, once the stream has ended well.
        failure: The upstream's own error event, if it sent one.
    """

    def __init__(self) -> None:
        self.reply: Body | None = None
        self.failure: Event | None = None
        self._held: list[Event] = []

    def passing(self, events: Iterable[Event]) -> Iterator[Event]:
        """Yield each event as soon as it is known not to be one that gets the verdict."""
        whole: Body = {}
        choices: dict[Any, Body] = {}
        for event in events:
            if event.data.get("error"):
                self.failure = event
                self._held.append(event)
                return
            if not event.data and not event.is_done:  # such as a comment
                yield event
                continue
            parts = event.data.get("choices") or []
            whole |= {name: value for name, value in event.data.items() if value}
            for part in parts:
                joined = choices.setdefault(part.get("index") or 0, {"message": {}})
                joined["finish_reason"] = part.get("finish_reason") or joined.get("finish_reason")
                _join(joined["message"], part.get("delta") or {})
            if any(_says_something(part) or not part.get("finish_reason") for part in parts):
                yield from self._held
                self._held = []
                if all(part.get("finish_reason") for part in parts):
                    yield self._split(event)
                else:
                    yield event
            else:
                self._held.append(event)
        if any(event.is_done for event in self._held) or (
            choices and all(choice["finish_reason"] for choice in choices.values())
        ):
            self.reply = whole | {"choices": [choices[index] for index in sorted(choices)]}

    def ending(self, verdict: Body) -> Iterator[Event]:
        """Yield the held events, with the verdict on the finishing chunk and on the usage chunk."""
        if not any(event.data for event in self._held):
            named = ("id", "object", "created", "model")
            heading = {name: v for name, v in (self.reply or {}).items() if name in named}
            empty = {"index": 0, "delta": {}, "finish_reason": None}
            self._held.insert(0, Event(b"", heading | {"choices": [empty]}))
        for event in self._held:
            yield event.with_data(event.data | {"prudent": verdict}) if event.data else event

    def failing(self, *, bare: bool) -> list[Event]:
        """Return the events that report the failure; if `bare`, with no part of the reply."""
        failure = self.failure.data if self.failure else {}
        cause = (failure.get("response") or failure).get("error") or failure
        said = cause.get("message") if isinstance(cause, dict) else cause
        fault = FaultError(502, "model_error", f"the upstream reported: {said}")
        return [self.error(fault)] if bare else self._held

    def error(self, fault: FaultError) -> Event:
        return Event(b"", {}).with_data(fault.body)

    def _split(self, event: Event) -> Event:
        """Split a finishing chunk that holds words, so that they need not wait for the verdict."""
        parts = event.data["choices"]
        ends = [
            {"index": p.get("index", 0), "delta": {}, "finish_reason": p["finish_reason"]}
            for p in parts
        ]
        self._held.append(event.with_data(event.data | {"choices": ends}))
        said = {name: value for name, value in event.data.items() if name != "usage"}
        return event.with_data(said | {"choices": [p | {"finish_reason": None} for p in parts]})


class ResponsesStream(ChatStream):
    """Holds back the event that ends a response, which has the whole of it."""

    def passing(self, events: Iterable[Event]) -> Iterator[Event]:
        for event in events:
            kind = event.data.get("type")
            if kind in ("error", "response.failed") or event.data.get("error"):
                self.failure = self.failure or event
            elif kind in ("response.completed", "response.incomplete"):
                self.reply = event.data["response"]
            if self.reply is not None or self.failure:
                self._held.append(event)
            else:
                yield event

    def ending(self, verdict: Body) -> Iterator[Event]:
        last, *rest = self._held
        yield last.with_data(last.data | {"response": last.data["response"] | {"prudent": verdict}})
        yield from rest

    def error(self, fault: FaultError) -> Event:
        data = error_fields(fault) | {"type": "error", "sequence_number": 0}
        return Event(b"event: error", {}).with_data(data)


def error_fields(fault: FaultError) -> Body:
    """Return a Responses error event's fields, which some clients read at the top or below."""
    return fault.body["error"] | fault.body


def _says_something(part: Body) -> bool:
    return any(value for name, value in (part.get("delta") or {}).items() if name != "role")


def _join(message: Body, delta: Body) -> None:
    for name, value in delta.items():
        known: Any = message.get(name)
        if name == "tool_calls" and value:
            calls = message[name] = known or []
            for part in value:
                # Gemini sends each call whole, and with no index.
                same = [c for c in calls if "index" in part and c.get("index") == part["index"]]
                if not same and (part.get("id") or "index" in part or not calls):
                    calls.append({})
                _join(same[0] if same else calls[-1], part)
        elif isinstance(value, dict):
            message[name] = known if isinstance(known, dict) else {}
            _join(message[name], value)
        elif name == "content" and value and list in (type(value), type(known)):
            message[name] = [*_as_parts(known), *_as_parts(value)]
        elif name in ("role", "id", "type", "name") or not isinstance(value, str | list):
            message[name] = value if known in (None, "") else known
        elif isinstance(known, type(value)):
            message[name] += value
        else:
            message[name] = known or value


def _as_parts(content: Any) -> list[Any]:
    return content if isinstance(content, list) else [content] if content else []


def _event(raw: bytes) -> Event:
    lines = (line[5:] for line in raw.splitlines() if line.startswith(b"data:"))
    with suppress(ValueError, RecursionError):
        if isinstance(data := json.loads(b"\n".join(lines)), dict):
            return Event(raw, data)
    return Event(raw, {})

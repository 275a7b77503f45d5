"""A reply in the shape of OpenAI's chat completions, whole or streamed."""

import json
import time
import uuid
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any, NamedTuple

from starlette.responses import Response, StreamingResponse

from prudent.server.guards import FaultError
from prudent.server.queueing import PendingRequest

KEEP_ALIVE = 1.0  # seconds


class Reply(NamedTuple):
    """A reply that Prudent wrote. `message` holds content, tool calls or a refusal."""

    model: str
    message: dict[str, Any]
    finish: str
    usage: Counter[str]
    prudent: dict[str, Any]


def verdict_headers(verdict: dict[str, Any]) -> dict[str, str]:
    """Return the verdict as headers, for clients that drop a field they do not know."""
    names = ("confidence", "abstained", "certified")
    return {f"prudent-{name}": json.dumps(verdict[name]) for name in names}


def streamed(events: AsyncIterator[Any], headers: dict[str, str] | None = None) -> Response:
    unbuffered = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
    return StreamingResponse(events, 200, unbuffered | (headers or {}), "text/event-stream")


def completion(reply: Reply) -> dict[str, Any]:
    message = {"role": "assistant", "content": None, "refusal": None, **reply.message}
    choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": reply.finish}
    heading = _heading("chat.completion", reply)
    return heading | {"choices": [choice], "usage": _usage(reply), "prudent": reply.prudent}


async def events(
    work: PendingRequest,
    of_reply: Callable[[Reply], str],
    of_fault: Callable[[FaultError], str],
    opening: str = "",
) -> AsyncIterator[str]:
    """Yield comments, which every client skips, until the work ends; then yield its outcome."""
    try:
        yield opening
        while not await work.finishes_within(0):
            yield ": keep-alive\n\n"
            await work.finishes_within(KEEP_ALIVE)
        yield of_reply(work.result())
    except FaultError as fault:
        yield of_fault(fault)
    finally:
        work.end()


def error_event(fault: FaultError) -> str:
    return f"data: {json.dumps(fault.body)}\n\n"


def whole_stream(reply: Reply, stream_options: object) -> str:
    include_usage = isinstance(stream_options, dict) and bool(stream_options.get("include_usage"))
    chunks = [*map(json.dumps, _chunks(reply, include_usage)), "[DONE]"]
    return "".join(f"data: {chunk}\n\n" for chunk in chunks)


def _chunks(reply: Reply, include_usage: bool) -> Iterator[dict[str, Any]]:
    heading = _heading("chat.completion.chunk", reply)

    def chunk(delta: dict[str, Any], finish: str | None = None) -> dict[str, Any]:
        return heading | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}

    said = dict(reply.message)
    if calls := said.get("tool_calls"):
        said["tool_calls"] = [{"index": index, **call} for index, call in enumerate(calls)]
    opening = chunk({"role": "assistant", "content": "" if "content" in said else None})
    yield opening | {"prudent": reply.prudent}  # what joins chunks keeps the first one's fields
    yield chunk(said)
    yield chunk({}, reply.finish) | {"prudent": reply.prudent}
    if include_usage:
        yield heading | {"choices": [], "usage": _usage(reply), "prudent": reply.prudent}


def new_id() -> str:
    return f"chatcmpl-{uuid.uuid4().hex}"


def _heading(kind: str, reply: Reply) -> dict[str, Any]:
    identity = reply.prudent.get("reply_id") or new_id()
    return {"id": identity, "object": kind, "created": int(time.time()), "model": reply.model}


def _usage(reply: Reply) -> dict[str, int]:
    counts = {name: reply.usage[name] for name in ("prompt_tokens", "completion_tokens")}
    return counts | {"total_tokens": sum(counts.values())}

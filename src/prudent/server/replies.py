"""An answer in OpenAI's shapes: one completion, or a stream of chunks."""

import json
import time
import uuid
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from typing import Any, NamedTuple

from prudent.server.faults import FaultError
from prudent.server.queueing import Work

KEEP_ALIVE = 1.0  # seconds


class Reply(NamedTuple):
    """`message` holds a content, or where JSON was asked for and withheld, a refusal."""

    model: str
    message: dict[str, str | None]
    finish: str
    usage: Counter[str]
    prudent: dict[str, Any]


def completion(reply: Reply) -> dict[str, Any]:
    message = {"role": "assistant", **reply.message}
    choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": reply.finish}
    heading = _heading("chat.completion", reply.model)
    return heading | {"choices": [choice], "usage": _usage(reply), "prudent": reply.prudent}


async def events(work: Work, *, include_usage: bool) -> AsyncIterator[str]:
    try:
        while not await work.finishes_within(0):
            yield ": keep-alive\n\n"
            await work.finishes_within(KEEP_ALIVE)
        for chunk in _chunks(work.result(), include_usage):
            yield f"data: {json.dumps(chunk)}\n\n"
        yield "data: [DONE]\n\n"
    except FaultError as fault:
        yield f"data: {json.dumps(fault.body)}\n\n"
    finally:
        work.end()


def _chunks(reply: Reply, include_usage: bool) -> Iterator[dict[str, Any]]:
    heading = _heading("chat.completion.chunk", reply.model)

    def chunk(delta: dict[str, Any], finish: str | None = None) -> dict[str, Any]:
        return heading | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}

    yield chunk({"role": "assistant", "content": ""})
    yield chunk({name: text for name, text in reply.message.items() if text is not None})
    yield chunk({}, reply.finish) | {"prudent": reply.prudent}
    if include_usage:
        yield heading | {"choices": [], "usage": _usage(reply)}


def _heading(kind: str, model: str) -> dict[str, Any]:
    identity = f"chatcmpl-{uuid.uuid4().hex}"
    return {"id": identity, "object": kind, "created": int(time.time()), "model": model}


def _usage(reply: Reply) -> dict[str, int]:
    counts = {name: reply.usage[name] for name in ("prompt_tokens", "completion_tokens")}
    return counts | {"total_tokens": sum(counts.values())}

"""Awaiting a user's coroutine from a thread that does not run an event loop."""

import asyncio
import os
import threading
from collections.abc import Awaitable
from concurrent.futures import CancelledError
from contextvars import ContextVar, copy_context
from functools import cache
from inspect import isawaitable, iscoroutine
from typing import Any

from prudent.core.errors import RowError
from prudent.core.scope import current_scope

callers_loop: ContextVar[asyncio.AbstractEventLoop | None] = ContextVar("loop", default=None)
"""Set by `prudent.aio`. An async client's connections belong to the loop that opened them."""

_starting = threading.Lock()


def awaited(value: Any) -> Any:
    """Return the value, awaited if it is awaitable. Abandoning the scope cancels the wait."""
    if not isawaitable(value):
        return value
    with _starting:
        loop = callers_loop.get() or _spare_loop(os.getpid())
    context, coroutine = copy_context(), value if iscoroutine(value) else _result_of(value)
    context.run(callers_loop.set, None)  # a plain verb within it must not wait on its own loop
    future = context.run(asyncio.run_coroutine_threadsafe, coroutine, loop)

    def cancel() -> None:
        future.cancel()

    try:
        with current_scope().waiting(), current_scope().interrupted_by(cancel):
            return future.result()
    except CancelledError:
        current_scope().check()
        raise RowError("the request was cancelled") from None
    finally:
        cancel()


async def _result_of(value: Awaitable[Any]) -> Any:
    return await value


@cache
def _spare_loop(_process: int) -> asyncio.AbstractEventLoop:
    """Return this process's own event loop, as a fork inherits a loop without its thread."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="prudent-loop", daemon=True).start()
    return loop

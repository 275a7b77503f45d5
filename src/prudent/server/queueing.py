"""Running requests on threads: a bounded queue, a deadline, and an end when the caller leaves."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from typing import Any, TypeVar

from starlette.requests import Request

from prudent.core.scope import AbandonedError, Scope
from prudent.server.guards import FaultError, fault_for, too_late

Result = TypeVar("Result")


class PendingRequest:
    """The work for one request. Whoever starts the work must call `end`."""

    def __init__(self, future: Future[Any], scope: Scope, deadline: float) -> None:
        self._future, self._scope, self._deadline = future, scope, deadline
        self._awaited = asyncio.wrap_future(future)
        self._due = asyncio.get_running_loop().time() + deadline

    async def finishes_within(self, seconds: float) -> bool:
        """Return whether the work ends, or its deadline passes, within `seconds`."""
        left = self._due - asyncio.get_running_loop().time()
        done, _ = await asyncio.wait([self._awaited], timeout=max(0, min(left, seconds)))
        return bool(done) or left <= seconds

    async def finishes_for(self, request: Request, seconds: float) -> bool:
        """Wait as `finishes_within` does, but end the work if the caller hangs up."""
        return await unless_caller_leaves(request, self.finishes_within(seconds), self)

    def result(self) -> Any:
        is_late = not self._future.done()
        self.end()
        if is_late:
            raise too_late(self._deadline)
        if isinstance(found := self._future.result(), FaultError):
            raise found
        return found

    def end(self) -> None:
        self._scope.abandon()
        self._future.cancel()


class Queue:
    def __init__(self, active: int, waiting: int) -> None:
        self.admitted = 0
        self._room = active + waiting
        self._threads = ThreadPoolExecutor(active, "prudent")
        self._lock = threading.Lock()

    def start(self, task: Callable[[], Any], deadline: float) -> PendingRequest:
        with self._lock:
            if self.admitted >= self._room:
                raise FaultError(429, "queue_full", "too many requests are waiting; try again")
            self.admitted += 1
        scope = Scope()
        future = self._threads.submit(copy_context().run, _run, task, scope)  # with the open span
        future.add_done_callback(self._leave)
        return PendingRequest(future, scope, deadline)

    def _leave(self, _: Future[Any]) -> None:
        with self._lock:
            self.admitted -= 1


async def unless_caller_leaves(
    request: Request, awaited: Awaitable[Result], work: PendingRequest
) -> Result:
    """Return the result of `awaited`, or end the work if the caller hangs up first."""
    leaving = asyncio.ensure_future(_hanging_up(request))
    waiting = asyncio.ensure_future(awaited)
    try:
        await asyncio.wait([leaving, waiting], return_when=asyncio.FIRST_COMPLETED)
        if not waiting.done():
            work.end()
            raise FaultError(499, "caller_left", "the caller hung up")
        return waiting.result()
    finally:
        leaving.cancel()
        waiting.cancel()


async def _hanging_up(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass


def _run(task: Callable[[], Any], scope: Scope) -> Any:
    """Run the task, and return any fault, since nobody may be left to catch one."""
    try:
        with scope.entered():
            return task()
    except AbandonedError:
        return None
    except Exception as error:
        return fault_for(error)

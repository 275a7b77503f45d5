"""Prudent's verbs for async code and notebooks: `await prudent.aio.check(...)`.

Each takes what its namesake takes, and runs on a thread. Cancelling it stops its requests.
"""

import asyncio
import os
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar

from prudent.aio.turns import TakingTurns
from prudent.api import calibrating, files, judging, labelling, studies, verbs
from prudent.api.runs import runs as _runs
from prudent.core.loops import callers_loop
from prudent.core.scope import AbandonedError

__all__ = [
    *("answer", "ask", "audit", "calibrate", "check", "clusters", "decide", "evaluate"),
    *("faithfulness", "hedge", "judge", "label", "plan", "quantify", "run_file", "runs"),
    *("sample", "add_label", "next_to_label"),
]

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

_MOST_CALLS = 1024  # at once; further ones wait. A loop's own executor would allow only 32


def _awaitable(
    verb: Callable[_Arguments, _Result],
) -> Callable[_Arguments, Coroutine[Any, Any, _Result]]:
    @wraps(verb, assigned=("__name__", "__qualname__", "__doc__"))
    async def awaiting(*arguments: _Arguments.args, **named: _Arguments.kwargs) -> _Result:
        loop, scope = asyncio.get_running_loop(), TakingTurns()

        def work() -> Any:
            callers_loop.set(loop)
            with suppress(AbandonedError), scope.entered():
                return verb(*arguments, **named)

        try:
            # Starting a thread blocks, so another thread does that for the loop.
            starter, workers = _threads(os.getpid())
            context = copy_context()
            started = loop.run_in_executor(starter, lambda: workers.submit(context.run, work))
            result: _Result = await asyncio.wrap_future(await started)
        except BaseException:
            scope.abandon()
            raise
        return result

    return awaiting


@cache
def _threads(_process: int) -> tuple[ThreadPoolExecutor, ThreadPoolExecutor]:
    return ThreadPoolExecutor(1, "prudent-aio"), ThreadPoolExecutor(_MOST_CALLS, "prudent-aio")


ask = _awaitable(verbs.ask)
check = _awaitable(verbs.check)
quantify = _awaitable(verbs.quantify)
clusters = _awaitable(verbs.clusters)
run_file = _awaitable(files.run_file)
faithfulness = _awaitable(studies.faithfulness)
evaluate = _awaitable(studies.evaluate)
calibrate = _awaitable(calibrating.calibrate)
audit = _awaitable(studies.audit)
label = _awaitable(labelling.label)
runs = _awaitable(_runs)
add_label = _awaitable(labelling.add_label)
next_to_label = _awaitable(labelling.next_to_label)
plan = _awaitable(calibrating.plan)
# A type checker cannot carry overloads through a wrapper.
_Verb = Callable[..., Coroutine[Any, Any, Any]]
sample: _Verb = _awaitable(verbs.sample)
answer: _Verb = _awaitable(verbs.answer)
decide: _Verb = _awaitable(verbs.decide)
hedge: _Verb = _awaitable(verbs.hedge)
judge: _Verb = _awaitable(judging.judge)

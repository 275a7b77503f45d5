"""Running work on several threads, with results in order."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextvars import copy_context
from functools import cache
from typing import TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")

WORKER = "PRUDENT_WORKER"


def thread_count() -> int:
    """Return OMP_NUM_THREADS if it is set, or else the cores that this process may use."""
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]
    if asked.isdecimal() and int(asked):
        return int(asked)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def worker_number() -> int | None:
    """Return this process's number among a run's workers, from 0, or None if it is no worker."""
    number = os.environ.get(WORKER, "")
    return int(number) if number.isdecimal() else None


def threaded(
    work: Callable[[Task], Result], tasks: Iterable[Task], threads: int, *, ahead: int = 2
) -> Iterator[Result]:
    """Map `work` over the tasks in order, with at most `ahead` unread results for each thread."""
    if threads == 1:
        yield from map(work, tasks)
        return
    pool, context = ThreadPoolExecutor(threads), copy_context()  # which holds the caller's scope
    try:
        yield from in_order(
            pool, lambda task: context.copy().run(work, task), tasks, threads * ahead
        )
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def on_cores(work: Callable[[Task], Result], tasks: Iterable[Task]) -> Iterator[Result]:
    """Map CPU-bound work over the tasks on a lasting pool, as starting threads is slow."""
    threads = thread_count()
    if threads == 1:
        return map(work, tasks)
    return in_order(_lasting_pool(threads, os.getpid()), work, tasks, 2 * threads)


def in_order(
    pool: Executor, work: Callable[[Task], Result], tasks: Iterable[Task], window: int
) -> Iterator[Result]:
    """Map `work` over the tasks on a pool, submitting at most `window` tasks ahead."""
    pending: deque[Future[Result]] = deque()
    for task in tasks:
        pending.append(pool.submit(work, task))
        while pending and (len(pending) >= window or pending[0].done()):
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


@cache
def _lasting_pool(threads: int, _process: int) -> ThreadPoolExecutor:
    """Return this process's own pool, as a fork inherits a pool without its threads."""
    return ThreadPoolExecutor(threads)

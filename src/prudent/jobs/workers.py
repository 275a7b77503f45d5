"""Where batches are worked on: in this process, or in several on this machine."""

import gc
import logging
import multiprocessing
import os
import signal
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from functools import partial
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from prudent.beliefs.usage import RELAYED, Meter, spend
from prudent.core.errors import InputError, ModelError, PrudentError
from prudent.core.notes import logger, warn_once
from prudent.core.scope import Scope, current_scope
from prudent.core.threads import WORKER, in_order, thread_count

Batch = TypeVar("Batch")
Result = TypeVar("Result")


class Mapper(Protocol):
    """Like `map`: lazy, and in order."""

    def __call__(
        self, work: Callable[[Batch], Result], batches: Iterable[Batch], /
    ) -> Iterator[Result]: ...


class Relayed(NamedTuple, Generic[Result]):
    """What comes back from another process: a result or an error of ours, notes and tokens."""

    result: Result | None
    error: PrudentError | None
    notes: list[str]
    usage: Counter[str]
    spent: Counter[str]

    def unwrap(self) -> Result:
        current_scope().count(self.usage)
        spend(RELAYED, **self.spent)
        for note in self.notes:
            warn_once(note)
        if self.result is None:
            raise self.error or ModelError("a worker gave nothing back")
        return self.result


class _Collector(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.notes: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.notes.append(record.getMessage())


def relayed(work: Callable[[Batch], Result], batch: Batch) -> Relayed[Result]:
    collector, scope, meter = _Collector(), Scope(), Meter()
    logger.addHandler(collector)
    try:
        with scope.entered(), meter.running():
            return Relayed(work(batch), None, collector.notes, scope.usage, meter.total)
    except PrudentError as error:
        kind = InputError if isinstance(error, InputError) else ModelError  # these can be pickled
        return Relayed(None, kind(str(error)), collector.notes, scope.usage, meter.total)
    finally:
        logger.removeHandler(collector)


@contextmanager
def processes(count: int) -> Iterator[Mapper]:
    """A mapper over `count` processes, which share this machine's threads among them."""
    usual = os.environ.get("OMP_NUM_THREADS")
    # Set here, as a worker imports NumPy before any code of ours runs in it.
    os.environ["OMP_NUM_THREADS"] = str(max(1, thread_count() // count))
    others = set(multiprocessing.active_children())
    spawn = multiprocessing.get_context("spawn")
    pool = ProcessPoolExecutor(
        count, spawn, _start_worker, (gc.get_threshold()[0], spawn.Value("i"))
    )

    def mapper(work: Callable[[Batch], Result], batches: Iterable[Batch], /) -> Iterator[Result]:
        return map(Relayed.unwrap, in_order(pool, partial(relayed, work), batches, 4 * count))

    try:
        yield mapper
    except BrokenProcessPool as error:
        raise ModelError(
            "a worker was killed, perhaps for lack of memory; run the command again to resume, "
            "with fewer `workers`"
        ) from error
    finally:
        for worker in set(multiprocessing.active_children()) - others:
            worker.terminate()
        pool.shutdown(cancel_futures=True)
        os.environ.pop("OMP_NUM_THREADS")
        if usual is not None:
            os.environ["OMP_NUM_THREADS"] = usual


def _start_worker(collect_every: int, started: Any) -> None:
    with started.get_lock():
        os.environ[WORKER] = str(started.value)
        started.value += 1
    gc.set_threshold(collect_every)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to handle
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if (parent := multiprocessing.parent_process()) is not None:
        parent.join()
        os._exit(1)

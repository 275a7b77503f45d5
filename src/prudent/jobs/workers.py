"""Where batches are worked on: in several processes on this machine, or on a Ray cluster."""

import gc
import logging
import multiprocessing
import os
import pickle
import signal
import site
import sys
import tempfile
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, contextmanager, redirect_stdout
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from prudent.beliefs.usage import RELAYED, Meter, spend
from prudent.core.errors import InputError, MissingExtraError, ModelError, PrudentError
from prudent.core.notes import logger, warn_once
from prudent.core.scope import Scope, current_scope
from prudent.core.threads import WORKER, in_order, thread_count

Batch = TypeVar("Batch")
Result = TypeVar("Result")

_LOCAL = "local"


class Mapper(Protocol):
    """A function like `map`, which is lazy and keeps the order."""

    def __call__(
        self, work: Callable[[Batch], Result], batches: Iterable[Batch], /
    ) -> Iterator[Result]: ...


@contextmanager
def processes(count: int) -> Iterator[Mapper]:
    """Yield a mapper over `count` processes, which share this machine's threads."""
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


@contextmanager
def ray_cluster(address: str, actors: int | None, *, wants_gpu: bool) -> Iterator[Mapper]:
    """Yield a mapper over the cluster at `address`, or over a new one on loopback."""
    if not (find_spec("ray") and find_spec("pyarrow")):
        raise MissingExtraError("`ray`", "ray")
    with ExitStack() as stack:
        # Ray prints its warnings, and standard output is for results.
        stack.enter_context(redirect_stdout(sys.stderr))
        restored = _connect_to_ray(address, actors, stack)
        import ray

        stack.callback(ray.shutdown)
        resources = ray.cluster_resources()
        gpus = int(resources.get("GPU", 0)) if wants_gpu else 0
        count = actors or gpus or int(resources.get("CPU", 1))
        room = gpus or int(resources.get("CPU", 0))
        if count > room:
            kind = "GPUs" if gpus else "CPUs"
            raise ModelError(f"{count} workers need as many {kind}, and the cluster has {room}")

        def mapper(
            work: Callable[[Batch], Result], batches: Iterable[Batch], /
        ) -> Iterator[Result]:
            return _map_on_ray(work, batches, count, min(gpus, 1), restored)

        try:
            yield mapper
        except ray.exceptions.RayError as error:
            cause = str(error).strip().splitlines()[-1]
            raise ModelError(f"Ray gave up ({cause}); run the command again to resume") from error


def private_cluster_environment(home: Path) -> dict[str, str]:
    """Return the environment that keeps a new cluster on loopback, calling no other host.

    Even with usage statistics off, Ray asks the clouds' metadata addresses where it is running,
    unless it finds a cluster's configuration in its home folder. So it gets a home with one.
    """
    (home / "ray_bootstrap_config.yaml").write_text("max_workers: 0\n")
    return {
        "HOME": str(home),
        "PYTHONUSERBASE": site.getuserbase(),
        "RAY_AUTH_MODE": "token",  # without which Ray before 2.59 ignores the token
        "RAY_AUTH_TOKEN": os.urandom(32).hex(),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # despite its name, loopback on any system
        "RAY_worker_niceness": "0",  # at Ray's 15, any other work on the machine starves them
    }


class Relayed(NamedTuple, Generic[Result]):
    """What a worker sends back: a result or a `PrudentError`, with its notes and usage."""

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


class _RayActor:
    """A worker in the cluster. Batches are pickled in transit, but never stored that way."""

    def __init__(self, work: bytes, environment: Mapping[str, str]) -> None:
        os.environ.update(environment)
        self._work = pickle.loads(work)

    def __call__(self, table: Any) -> Any:
        batches = map(pickle.loads, table["batch"].to_pylist())
        return _table([relayed(self._work, batch) for batch in batches])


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


def _connect_to_ray(address: str, actors: int | None, stack: ExitStack) -> dict[str, str]:
    """Start or join the cluster, and return the environment that its actors must restore."""
    quiet: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
    os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")
    if address != _LOCAL:
        import ray

        try:
            ray.init(address, **quiet)
        except (OSError, ValueError, RuntimeError) as error:
            raise ModelError(f"cannot join the Ray cluster at {address}: {error}") from error
        return {}
    restored = {"HOME": str(Path.home())}
    home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="prudent-ray-")))
    os.environ.update(private_cluster_environment(home))
    try:
        import ray

        ray.init(_LOCAL, num_cpus=actors, include_dashboard=False, **quiet)
    finally:
        os.environ.update(restored)
    return restored


def _table(batches: Iterable[object]) -> Any:
    import pyarrow

    cells = pyarrow.array([pickle.dumps(batch) for batch in batches], pyarrow.large_binary())
    return pyarrow.table({"batch": cells})


def _map_on_ray(
    work: Callable[[Batch], Result],
    batches: Iterable[Batch],
    actors: int,
    gpus: int,
    environment: Mapping[str, str],
) -> Iterator[Result]:
    import ray.data

    context = ray.data.DataContext.get_current()
    context.execution_options.preserve_order = True
    context.enable_progress_bars = context.print_on_execution_start = False
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    # The object store spills to disk, so the input need not fit in anyone's memory.
    blocks = [ray.put(_table([batch])) for batch in batches]
    if not blocks:
        return
    results = ray.data.from_arrow_refs(blocks).map_batches(
        _RayActor,
        fn_constructor_args=(pickle.dumps(work), environment),
        compute=ray.data.ActorPoolStrategy(size=actors),
        batch_size=1,
        batch_format="pyarrow",
        num_cpus=1,
        num_gpus=gpus,
    )
    for table in results.iter_batches(batch_size=None, batch_format="pyarrow"):
        for cell in table["batch"].to_pylist():
            yield pickle.loads(cell).unwrap()

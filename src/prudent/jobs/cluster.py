"""Working on batches with Ray Data: one actor, and so one model, for each worker."""

import logging
import os
import pickle
import secrets
import site
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, redirect_stdout
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from prudent.core.errors import MissingExtraError, ModelError
from prudent.jobs.workers import Batch, Mapper, Result, relayed

LOCAL = "local"


@contextmanager
def ray_cluster(address: str, actors: int | None, *, wants_gpu: bool) -> Iterator[Mapper]:
    """A mapper over the cluster at `address`, or over a new one on this machine's loopback."""
    if not (find_spec("ray") and find_spec("pyarrow")):
        raise MissingExtraError("`ray`", "ray")
    with ExitStack() as stack:
        # Ray prints its warnings, and standard output is for results.
        stack.enter_context(redirect_stdout(sys.stderr))
        restored = _connect(address, actors, stack)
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
            return _map(work, batches, count, min(gpus, 1), restored)

        try:
            yield mapper
        except ray.exceptions.RayError as error:
            cause = str(error).strip().splitlines()[-1]
            raise ModelError(f"Ray gave up ({cause}); run the command again to resume") from error


def _connect(address: str, actors: int | None, stack: ExitStack) -> dict[str, str]:
    """Start or join the cluster. Returns the environment that its actors must put back."""
    quiet: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
    os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")
    if address != LOCAL:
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

        ray.init(LOCAL, num_cpus=actors, include_dashboard=False, **quiet)
    finally:
        os.environ.update(restored)
    return restored


def private_cluster_environment(home: Path) -> dict[str, str]:
    """What keeps a new Ray cluster to this machine: on loopback, and calling nobody.

    Even with usage statistics off, Ray asks the clouds' metadata addresses where it is running,
    unless it finds a cluster's configuration in its home folder. So it gets a home with one.
    """
    (home / "ray_bootstrap_config.yaml").write_text("max_workers: 0\n")
    return {
        "HOME": str(home),
        "PYTHONUSERBASE": site.getuserbase(),
        "RAY_AUTH_MODE": "token",  # without which Ray before 2.59 ignores the token
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # despite its name, loopback on any system
        "RAY_worker_niceness": "0",  # at Ray's 15, any other work on the machine starves them
    }


class _Actor:
    """Batches cross the cluster pickled, as Ray's own objects do; none is stored that way."""

    def __init__(self, work: bytes, environment: Mapping[str, str]) -> None:
        os.environ.update(environment)
        self._work = pickle.loads(work)

    def __call__(self, table: Any) -> Any:
        batches = map(pickle.loads, table["batch"].to_pylist())
        return _table([relayed(self._work, batch) for batch in batches])


def _table(batches: Iterable[object]) -> Any:
    import pyarrow

    cells = pyarrow.array([pickle.dumps(batch) for batch in batches], pyarrow.large_binary())
    return pyarrow.table({"batch": cells})


def _map(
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
        _Actor,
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

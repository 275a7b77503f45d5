"""Running a job over a file: check all of it, then work through it in order."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar

from prudent.core import checks
from prudent.core.errors import ModelError
from prudent.core.survey import Survey
from prudent.core.threads import threaded
from prudent.formats.output import layout_for
from prudent.formats.reading import Reader
from prudent.formats.records import Record
from prudent.run.jobs import Job
from prudent.run.ledger import Stored
from prudent.run.sinks import Sink, open_sink, require_not_input
from prudent.run.work import BatchWorker, Task
from prudent.run.workers import Mapper, processes

Item = TypeVar("Item")

_BATCH_CHARACTERS = 4 << 20  # a batch of huge rows stops here, short of its count
_REQUESTS_AHEAD = 16  # for each thread, so that one row's retries do not stall the others


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """Where results go and who computes them. None of this changes a result."""

    output: Path | None = None
    format: str | None = None
    overwrite: bool = False
    workers: int | None = None
    ray: str | None = None
    batch_size: int | None = None

    def __post_init__(self) -> None:
        for name in ("workers", "batch_size"):
            if (value := getattr(self, name)) is not None:
                checks.whole(name, value, 1, 4096)


@dataclass
class Summary:
    rows: int = 0
    reused: int = 0
    failed: int = 0
    bad_input: int = 0
    usage: Counter[str] = field(default_factory=Counter)


class Watcher(Protocol):
    """Hears how a run is going. It reads the figures from `summary`, which is kept current."""

    summary: Summary

    def started(self, done: int) -> None: ...

    def advanced(self, rows: int) -> None: ...

    def failed(self, message: str) -> None: ...


class Finished(NamedTuple):
    job: Job  # as it was fitted to the input
    survey: Survey
    asides: list[Any]  # of every row, also of those that an earlier run did


def run(
    job: Job, reader: Reader, options: RunOptions, watcher: Watcher, sink: Sink | None = None
) -> Finished:
    """Write to `sink`, or else where the options say.

    Raises for what stops the whole run. Rows that fail alone are reported to `watcher`.
    """
    require_not_input(options.output, [file.path for file in reader.files])
    layout = layout_for(options.output, options.format, job.columns)
    work = BatchWorker(job, layout, reader.settings.columns, reader.file.name)
    with ExitStack() as stack:
        several = options.ray is None and (options.workers or 1) > 1
        mapper: Mapper = stack.enter_context(processes(options.workers or 1)) if several else map
        survey = Survey()
        for part in mapper(work.survey, _batches(reader.records(), 256, _size)):
            survey.extend(part)
        watcher.summary.rows = survey.rows + survey.failed
        job = job.surveyed(survey)
        work = replace(work, job=job, layout=replace(layout, columns=job.columns))
        if sink is None:
            settings = _settings(job, reader, layout.format)
            sink = stack.enter_context(
                open_sink(options.output, settings, job.sample_count, overwrite=options.overwrite)
            )
        watcher.summary.reused = sink.kept
        watcher.started(sink.kept)
        size = options.batch_size or job.batch_size
        if options.ray is not None and sink.kept < watcher.summary.rows:
            mapper = stack.enter_context(_ray(options, job))
        elif job.concurrency and not several:
            size, mapper = 1, partial(threaded, threads=job.concurrency, ahead=_REQUESTS_AHEAD)
        _work_through(work, mapper, _tasks(reader, sink, size), sink, watcher)
        sink.finish()
        asides = [json.loads(aside) for aside in sink.asides()] if job.has_asides else []
    return Finished(job, survey, asides)


def _work_through(
    work: BatchWorker, mapper: Mapper, batches: Iterable[list[Task]], sink: Sink, watcher: Watcher
) -> None:
    summary = watcher.summary
    usage: dict[str, Counter[str]] = {}
    for outcomes, halt, process, so_far in mapper(work.perform, batches):
        usage[process] = usage.get(process, Counter()) | so_far
        summary.usage = sum(usage.values(), Counter())
        sink.write([Stored(done.output, done.level, done.aside) for done in outcomes])
        for outcome in outcomes:
            summary.reused += outcome.is_reused
            summary.bad_input += outcome.is_bad_input
            if outcome.failure is not None:
                summary.failed += 1
                watcher.failed(f"{work.file_name}, {outcome.place}: {outcome.failure}")
        watcher.advanced(len(outcomes))
        if halt is not None:
            raise ModelError(halt)


def _settings(job: Job, reader: Reader, output_format: str) -> dict[str, Any]:
    reading = reader.settings
    settings: dict[str, Any] = {
        "command": job.command,
        "input": [file.digest() for file in reader.files],
    }
    settings |= job.settings() | {"format": output_format, "input_format": reader.format}
    settings |= {
        "columns": dict(reading.columns),
        "encoding": reading.encoding,
        "sheet": reading.sheet,
    }
    if job.tops_up and output_format != "jsonl":  # only JSONL can be read back and added to
        settings["n"] = job.sample_count
    return settings


def _tasks(reader: Reader, sink: Sink, size: int) -> Iterator[list[Task]]:
    """Batches begin at the same rows in a resumed run, so its arithmetic is the same too."""
    earlier = sink.earlier()  # empty unless the file is being rebuilt, when no row is kept
    tasks = (Task(record, next(earlier, None)) for record in reader.records())
    for batch in _batches(tasks, size, lambda task: _size(task.record)):
        if remaining := [task for task in batch if task.record.number > sink.kept]:
            yield remaining


def _batches(
    items: Iterable[Item], size: int, weigh: Callable[[Item], int]
) -> Iterator[list[Item]]:
    batch: list[Item] = []
    weight = 0
    for item in items:
        batch.append(item)
        weight += weigh(item)
        if len(batch) == size or weight > _BATCH_CHARACTERS:
            yield batch
            batch, weight = [], 0
    if batch:
        yield batch


def _size(record: Record) -> int:
    if not isinstance(record.content, dict):
        return len(record.content)
    samples = record.content.get("samples")
    return 200 * len(samples) if isinstance(samples, list) else 0


def _ray(options: RunOptions, job: Job) -> AbstractContextManager[Mapper]:
    from prudent.run.cluster import ray_cluster

    return ray_cluster(str(options.ray), options.workers, wants_gpu=job.wants_gpu)

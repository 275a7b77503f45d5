"""Running a job over a file: checking all of it, and then turning batches into output."""

import gzip
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from prudent.beliefs.belief import Belief
from prudent.beliefs.usage import Meter, Usage
from prudent.core.errors import InputError, ModelError, RowError
from prudent.core.notes import logger
from prudent.core.scope import current_scope
from prudent.core.settings.files import Budget, RunOptions
from prudent.core.survey import Survey
from prudent.core.threads import threaded
from prudent.formats.beliefs import belief_from_row
from prudent.formats.documents import require_not_input
from prudent.formats.output import Layout, layout_for
from prudent.formats.reading import RowSource
from prudent.formats.records import FailedEarlierError, Record, belief_of
from prudent.jobs.budget import meter_for, waves, why_stopped
from prudent.jobs.protocol import SUMMARY, Job, Row
from prudent.jobs.sinks import Sink, Stored, open_sink
from prudent.jobs.surveys import KeptSurvey
from prudent.jobs.workers import Mapper, processes, ray_cluster
from prudent.models.loading import identify
from prudent.models.protocol import IncompleteError

_FAILED = 0  # the sample count of a row that failed

Item = TypeVar("Item")

_BATCH_CHARACTERS = 4 << 20  # a batch of huge rows stops here, short of its count
_FAILURES_SHOWN = 10
_REQUESTS_AHEAD = 16  # for each thread, so that one row's retries do not stall the others


@dataclass
class RunSummary:
    """What `run_file` did.

    Attributes:
        rows: In the input.
        reused: Of those, how many an earlier run had done.
        failed: How many are marked with an `error`. The same call tries them again.
        table: Of `decide` with a summary: a header, then a row for each figure.
        drift: Of `answer` under a calibrated policy: the alarm's warning, if the rows set it off.
        left: How many the budget did not reach. The same call goes on with them.
        usage: What this call spent; of a dry run, the forecast.
    """

    rows: int = 0
    reused: int = 0
    failed: int = 0
    table: list[list[str]] = field(default_factory=list)
    drift: str | None = None
    left: int = 0
    usage: Usage = field(default=Usage(), compare=False)


class Finished(NamedTuple):
    job: Job  # as it was fitted to the input
    survey: Survey
    summaries: list[Any]  # of every row, also of those that an earlier run did
    counts: RunSummary


class Task(NamedTuple):
    """A row to do."""

    record: Record
    earlier: Stored | None  # what an earlier run wrote for this row


class Outcome(NamedTuple):
    """What became of one row."""

    place: str
    output: bytes
    sample_count: int
    failure: str | None = None
    is_bad_input: bool = False
    is_reused: bool = False
    summary: bytes = b""


class Done(NamedTuple):
    """The outcomes of one batch."""

    outcomes: list[Outcome]
    halt: str | None  # why the run cannot go on after these


def run(
    job: Job,
    reader: RowSource,
    options: RunOptions,
    sink: Sink | None = None,
    budget: Budget | None = None,
) -> Finished:
    """Run a job over a file, writing to `sink` or else to the output in the options.

    A fault that stops the whole run is raised. A row that fails alone is logged.
    """
    require_not_input(options.output, [file.path for file in reader.files])
    budget = budget or Budget()
    if budget != Budget() and (options.ray is not None or (options.workers or 1) > 1):
        raise InputError("a budget is counted in one process; leave out `workers` and `ray`")
    layout = layout_for(options.output, options.format, job.columns)
    work = BatchWorker(job, layout, reader.settings.columns, reader.file.name)
    retry = "; the same command tries them again" if options.output else ""
    fate = f"are marked{retry}" if sink is None else "are left out"
    with ExitStack() as stack:
        several = options.ray is None and (options.workers or 1) > 1
        mapper: Mapper = stack.enter_context(processes(options.workers or 1)) if several else map
        inputs = [file.digest() for file in reader.files] if sink is None else []
        kept = KeptSurvey(options, inputs, reader.settings, job.command, job.sample_count)
        if (survey := None if sink else kept.load()) is None:
            survey = Survey()
            for part in mapper(work.survey, _batches(reader.records(), 256, _size)):
                survey.extend(part)
        job = job.surveyed(survey)
        work = replace(work, job=job, layout=replace(layout, columns=job.columns))
        if sink is None:
            settings = _run_settings(job, reader, inputs, layout.format)
            sink = stack.enter_context(open_sink(options, settings, job.sample_count))
            kept.save(survey)
        counts = RunSummary(survey.rows + survey.failed, sink.kept)
        size = options.batch_size or job.batch_size
        if options.ray is not None and sink.kept < counts.rows:
            cluster = ray_cluster(str(options.ray), options.workers, wants_gpu=job.wants_gpu)
            mapper = stack.enter_context(cluster)
        elif job.concurrency and not several:
            size, mapper = 1, partial(threaded, threads=job.concurrency, ahead=_REQUESTS_AHEAD)
        with (meter := meter_for(budget)).running():
            skipped = 0 if budget == Budget() else sink.kept
            done = (
                batch
                for wave in waves(islice(_tasks(reader, sink), skipped, None), budget, meter)
                for batch in mapper(work.perform, _in_batches(wave, sink.kept, size))
            )
            _write_outcomes(work, done, sink, counts, meter)
        if not counts.left:
            sink.finish()
        summaries = [*map(json.loads, sink.summaries())] if job.has_summaries else []
    if counts.reused:
        logger.warning(f"kept {counts.reused:,} of {counts.rows:,} rows from an earlier run")
    if counts.left:
        more = "the same command goes on" if options.output else "a run with `output` can go on"
        left = f"{counts.left:,} of {counts.rows:,} rows are left"
        logger.warning(f"{why_stopped(budget, meter)}; {left}, and {more}")
    if counts.failed and counts.rows > 1:
        logger.warning(f"{counts.failed:,} of {counts.rows:,} rows failed and {fate}")
    return Finished(job, survey, summaries, counts)


@dataclass(frozen=True)
class BatchWorker:
    """The work on a batch of rows, which may be sent to another process."""

    job: Job
    layout: Layout
    columns: Mapping[str, str]
    file_name: str

    def survey(self, records: Sequence[Record]) -> Survey:
        """Return the facts about these records, and raise on the first that is bad input."""
        survey = Survey()
        for record in records:
            place = f"{self.file_name}, {record.place}"
            try:
                survey.add(place, self.job.facts(self.job.admit(belief_of(record, self.columns))))
            except FailedEarlierError:
                survey.failed += 1
            except InputError as error:
                raise InputError(f"{place}: {error}") from error
        return survey

    def perform(self, tasks: Sequence[Task]) -> Done:
        groups = [[task] for task in tasks] if self.job.concurrency else [list(tasks)]
        threads = min(len(groups), self.job.concurrency) or 1
        outcomes: list[Outcome] = []
        halt = None
        try:
            for some in threaded(self._outcomes, groups, threads):
                outcomes += some
        except ModelError as error:  # the rows before it were paid for, so they still go back
            halt = str(error)
        return Done(outcomes, halt)

    def _outcomes(self, tasks: Sequence[Task]) -> list[Outcome]:
        outcomes: dict[int, Outcome] = {}
        pending: list[tuple[Record, Belief]] = []
        for task in tasks:
            record = task.record
            if task.earlier is not None and task.earlier.sample_count == self.job.sample_count:
                output, sample_count, summary = task.earlier
                outcomes[record.number] = Outcome(
                    record.place, output, sample_count, is_reused=True, summary=summary
                )
                continue
            try:
                pending.append((record, self._belief(task)))
            except FailedEarlierError as error:
                outcomes[record.number] = self._failed(record, error.belief, error)
        outcomes |= self._attempt(pending) if pending else {}
        return [outcomes[task.record.number] for task in tasks]

    def _belief(self, task: Task) -> Belief:
        if self.job.tops_up and task.earlier is not None and self.layout.format == "jsonl":
            output = task.earlier.output
            row = json.loads(gzip.decompress(output) if self.layout.zipped else output)
            row.pop("error", None)
            if row.get("prompt") is not None:
                return belief_from_row(row)
        try:
            return self.job.admit(belief_of(task.record, self.columns))
        except FailedEarlierError as error:
            if self.job.tops_up and error.belief.prompt is not None:
                return self.job.admit(error.belief)
            raise

    def _attempt(self, pending: Sequence[tuple[Record, Belief]]) -> dict[int, Outcome]:
        try:
            rows = self.job.rows([belief for _, belief in pending])
        except (InputError, RowError) as error:
            if len(pending) > 1:  # halve the batch until the row at fault stands alone
                half = len(pending) // 2
                return self._attempt(pending[:half]) | self._attempt(pending[half:])
            [(record, belief)] = pending
            reached = error.beliefs[0] if isinstance(error, IncompleteError) else belief
            return {record.number: self._failed(record, reached, error)}
        pairs = zip(pending, rows, strict=True)
        return {record.number: self._done(record, belief, row) for (record, belief), row in pairs}

    def _done(self, record: Record, belief: Belief, row: Row) -> Outcome:
        summary = self._summary(record, row)
        try:
            output = self._render(record, row)
        except InputError as error:
            return self._failed(record, belief, error)
        return Outcome(record.place, output, self.job.sample_count, summary=summary)

    def _failed(self, record: Record, belief: Belief, error: Exception) -> Outcome:
        is_earlier = isinstance(error, FailedEarlierError)
        cause = f"an earlier step failed: {error}" if is_earlier else str(error)
        summary = self._summary(record, row := self.job.failed_row(belief, cause))
        try:
            output = self._render(record, row)
        except InputError as refusal:  # the input alone is too large to be passed on
            raise InputError(f"{self.file_name}, {record.place}: {refusal}") from refusal
        is_bad_input = isinstance(error, InputError)
        return Outcome(record.place, output, _FAILED, cause, is_bad_input, summary=summary)

    def _summary(self, record: Record, row: Row) -> bytes:
        """Take the summary out of the row, and return it as JSON."""
        if SUMMARY not in row:
            return b""
        return json.dumps(self.job.kept_summary(record.number, row.pop(SUMMARY))).encode()

    def _render(self, record: Record, row: Row) -> bytes:
        return self.layout.render(row, self.job.lines(row), first=record.number == 1)


def _write_outcomes(
    work: BatchWorker, done: Iterable[Done], sink: Sink, counts: RunSummary, meter: Meter
) -> None:
    scope, reached = current_scope(), sink.kept
    scope.rows["all"] += counts.rows
    scope.advanced(work.job.command, reached, counts.rows)
    for outcomes, halt in done:
        sink.write([Stored(row.output, row.sample_count, row.summary) for row in outcomes])
        for outcome in outcomes:
            counts.reused += outcome.is_reused
            if outcome.failure is not None:
                counts.failed += 1
                scope.rows.update(failed=1, bad_input=outcome.is_bad_input)
                if counts.failed <= _FAILURES_SHOWN:
                    logger.error(f"{work.file_name}, {outcome.place}: {outcome.failure}")
        scope.advanced(work.job.command, reached := reached + len(outcomes), counts.rows)
        if halt is not None and not meter.has_refused:
            raise ModelError(halt)
        if halt is not None:
            break
    counts.left, counts.usage = counts.rows - reached, meter.usage
    scope.rows["left"] += counts.left


def _run_settings(
    job: Job, reader: RowSource, inputs: list[str], output_format: str
) -> dict[str, Any]:
    reading = reader.settings
    settings = {
        "command": job.command,
        "input": inputs,
        **job.settings(),
        "format": output_format,
        "input_format": reader.format,
        "columns": dict(reading.columns),
        "encoding": reading.encoding,
        "sheet": reading.sheet,
    }
    if job.drawing is not None:
        model = identify(job.drawing)
        settings |= {"model": model.name, "dtype": model.dtype, "revision": model.revision}
        settings |= {"base_url": model.endpoint} if model.endpoint else {}
    if job.tops_up and output_format != "jsonl":  # only JSONL can be read back and added to
        settings["n"] = job.sample_count
    return settings


def _tasks(reader: RowSource, sink: Sink) -> Iterator[Task]:
    earlier = sink.earlier()  # empty unless the file is being rebuilt, when no row is kept
    return (Task(record, next(earlier, None)) for record in reader.records())


def _in_batches(tasks: Iterable[Task], kept: int, size: int) -> Iterator[list[Task]]:
    """Yield the unfinished tasks in the batches of an unbroken run, for equal rounding."""
    for batch in _batches(tasks, size, lambda task: _size(task.record)):
        if remaining := [task for task in batch if task.record.number > kept]:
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

"""Running a job for a command: reporting as it goes, and the exit status at the end."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import click

from prudent.cli.flags import OutputFlags, WorkerFlags
from prudent.cli.messages import RunReport, say
from prudent.cli.settings import run_options
from prudent.core.errors import InputError
from prudent.formats.output import Layout
from prudent.formats.reading import Reader
from prudent.run.jobs import Job, SampleJob
from prudent.run.runner import Summary, run
from prudent.run.sinks import require_not_input


def execute(job: Job, reader: Reader, output: OutputFlags, workers: WorkerFlags) -> None:
    with executed(job, reader, output, workers):
        pass


@contextmanager
def executed(
    job: Job, reader: Reader, output: OutputFlags, workers: WorkerFlags
) -> Iterator[list[Any]]:
    """The rows' asides, for a summary to be given before the program ends."""
    options = run_options(output, workers)
    retry = "; the same command tries them again" if options.output else ""
    with reported(job.command, f"are marked{retry}") as report:
        with closing(report):
            finished = run(job, reader, options, report)
        yield finished.asides


@contextmanager
def reported(command: str, fate: str) -> Iterator[RunReport]:
    """Ends the program with status 1 if rows failed, saying what became of them."""
    summary = Summary()
    yield RunReport(command, summary)
    if summary.failed:
        if summary.rows > 1:
            say(f"{summary.failed:,} of {summary.rows:,} rows failed and {fate}")
        raise click.exceptions.Exit(2 if summary.bad_input == summary.rows else 1)


def show_plan(job: SampleJob, reader: Reader, *, tops_up: bool) -> None:
    from prudent.run.planning import planned_requests, token_estimate

    requests = read = written = 0
    for request in planned_requests(job, reader, tops_up=tops_up):
        sys.stdout.buffer.write(Layout("jsonl").render(request, (), first=False))
        tokens = token_estimate(request["body"])
        requests, read, written = requests + 1, read + tokens[0], written + tokens[1]
    sys.stdout.flush()
    say(
        f"dry run: {requests:,} requests, about {read:,} prompt tokens and at most {written:,} "
        "completion tokens; a server that limits n takes more requests, each with its prompt"
    )


def require_free(path: Path | None, sources: Sequence[str], *, overwrite: bool) -> None:
    """For an output that is written whole, and not resumed."""
    if path is None:
        return
    _require_file_name(path, sources)
    if path.is_file() and path.stat().st_size and not overwrite:
        raise InputError(f"{path} exists; add --overwrite to replace it")


def _require_file_name(path: Path, sources: Sequence[str]) -> None:
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"cannot write {path}: name a file in a folder that exists")
    require_not_input(path, [Path(source) for source in sources if Path(source).is_file()])


def require_writable(path: Path | None, source: str, ours: str | None) -> None:
    """Before the work, not after. A file is replaced only if it begins with `ours`."""
    if path is None:
        return
    _require_file_name(path, [source])
    if path.is_file() and path.stat().st_size:
        if ours is None:
            raise InputError(f"{path} exists and may hold marks; add --overwrite to replace it")
        with path.open("rb") as file:
            if file.read(len(ours)) != ours.encode():
                raise InputError(f"{path} exists and is not from this command; choose another name")

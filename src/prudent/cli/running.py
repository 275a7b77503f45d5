"""Running a job for a command: reporting as it goes, and the exit status at the end."""

import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager

import click

from prudent.cli.flags import OutputFlags, WorkerFlags
from prudent.cli.messages import RunReport, say
from prudent.cli.settings import run_options
from prudent.formats.output import Layout
from prudent.formats.reading import Reader
from prudent.run.jobs import Job, SampleJob
from prudent.run.runner import Summary, run


def execute(job: Job, reader: Reader, output: OutputFlags, workers: WorkerFlags) -> None:
    options = run_options(output, workers)
    retry = "; the same command tries them again" if options.output else ""
    with reported(job.command, f"are marked{retry}") as report, closing(report):
        run(job, reader, options, report)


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

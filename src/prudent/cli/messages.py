"""Printing: a result to standard output; notes, errors and progress to standard error."""

import logging
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import TYPE_CHECKING

from prudent.core.notes import logger
from prudent.core.printing import json_line, printable

if TYPE_CHECKING:
    from rich.progress import Progress

    from prudent.run.runner import Summary

_FAILURES_SHOWN = 10


def show(lines: Iterable[str]) -> None:
    for line in lines:
        print(printable(line))


def show_json(result: object) -> None:
    sys.stdout.buffer.write(json_line(result).encode("utf-8", "backslashreplace"))


def say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


class _NoteHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(f"note: {record.getMessage()}")


@contextmanager
def notes_shown() -> Iterator[None]:
    handler = _NoteHandler()
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


@contextmanager
def waiting(activity: str) -> Iterator[None]:
    """A spinner, on a terminal."""
    with ExitStack() as stack:
        if sys.stderr.isatty():
            from rich.console import Console
            from rich.text import Text

            stack.enter_context(Console(stderr=True).status(Text(activity)))
        yield


@contextmanager
def staged() -> Iterator[Callable[[str, int, int], None]]:
    """A progress bar, on a terminal, to be told an activity, its steps done and their total."""
    if not sys.stderr.isatty():
        yield lambda activity, done, total: None
        return
    with _progress_bar() as bar:
        task = bar.add_task("loading", total=None)
        yield lambda what, done, total: bar.update(
            task, description=what, completed=done, total=total
        )


@contextmanager
def counting(activity: str) -> Iterator[Callable[[int, int], None]]:
    with staged() as progress:
        yield partial(progress, activity)


def _progress_bar() -> "Progress":
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        progress.SpinnerColumn(),
        "{task.description}",
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        redirect_stdout=False,
        speed_estimate_period=600,
    )


def say_usage(usage: Counter[str]) -> None:
    if usage["requests"]:
        uncounted = usage["uncounted_requests"]
        say(
            f"used {usage['prompt_tokens']:,} prompt and {usage['completion_tokens']:,} completion "
            f"tokens in {usage['requests']:,} requests"
            + (f"; {uncounted:,} of the replies gave no count" if uncounted else "")
        )


class RunReport:
    """A run's `Watcher`: a progress bar on a terminal, and the rows that failed."""

    def __init__(self, command: str, summary: "Summary") -> None:
        self.summary = summary
        self._command = command
        self._bar: Progress | None = None

    def started(self, done: int) -> None:
        if sys.stderr.isatty():
            self._bar = _progress_bar()
            self._bar.add_task(self._command, total=self.summary.rows, completed=done)
            self._bar.start()

    def advanced(self, rows: int) -> None:
        if self._bar is not None:
            self._bar.advance(self._bar.task_ids[0], rows)

    def failed(self, message: str) -> None:
        if self.summary.failed <= _FAILURES_SHOWN:
            say(f"error: {message}")

    def close(self) -> None:
        if self._bar is not None:
            self._bar.stop()
        if self.summary.reused:
            say(f"kept {self.summary.reused:,} of {self.summary.rows:,} rows from an earlier run")
        say_usage(self.summary.usage)

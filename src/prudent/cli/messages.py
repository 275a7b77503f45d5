"""Printing results to standard output, and notes, errors and progress to standard error."""

import logging
import re
import shlex
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from prudent.core.errors import InputError
from prudent.core.notes import json_line, logger, printable
from prudent.core.scope import Scope, shown_setting

if TYPE_CHECKING:
    from rich.progress import Progress

spellings: dict[str | None, str] = {}
"""The running command's flag for each setting that it has."""
negations: dict[str | None, str] = {}
"""The running command's flag for switching each setting off."""

_bars: "list[Progress]" = []


def show(*lines: str) -> None:
    end_progress()
    print(printable("\n".join(lines)))


def show_json(result: object) -> None:
    end_progress()
    sys.stdout.buffer.write(json_line(result).encode("utf-8", "backslashreplace"))


def show_either(as_json: bool, result: Any, *lines: str) -> None:
    return show_json(result.to_dict()) if as_json else show(*lines)


def say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def respelled(message: str) -> str:
    """Return the message with each `setting` spelled as the running command's flag."""
    return re.sub(r"`(\w+)`", lambda named: spellings.get(named[1], named[0]), message)


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def end_progress() -> None:
    while _bars:
        _bars.pop().stop()


class Terminal(Scope):
    """The scope of a command. Here a flag that would change nothing is an error."""

    def unused(self, why: str) -> None:
        raise InputError(why)

    def respelled(self, message: str) -> str:
        return respelled(message)

    def call(self, verb: str, rows: object, settings: Mapping[str, object]) -> str:
        words = ["prudent", *("calibrate --plan" if verb == "plan" else verb).split(), str(rows)]
        for name, value in settings.items():
            flag = spellings.get(name, f"--{name.replace('_', '-')}")
            if isinstance(value, dict):
                value = [f"{field}={own}" for field, own in value.items()]
            if isinstance(value, bool):
                words.append(flag if value else negations[name])
                continue
            for item in value if isinstance(value, list | tuple) else [value]:
                words += [flag, str(shown_setting(item))]
        return shlex.join(words)

    def advanced(self, activity: str, done: int = 0, total: int | None = None) -> None:
        if not sys.stderr.isatty():
            return
        if not _bars:
            _bars.append(_progress_bar())
            _bars[0].add_task(activity, completed=done, total=total)
            _bars[0].start()
        _bars[0].update(_bars[0].task_ids[0], description=activity, completed=done, total=total)
        if done == total:
            end_progress()

    @contextmanager
    def entered(self) -> Iterator[None]:
        logger.addHandler(handler := _Handler())
        try:
            with super().entered():
                yield
        finally:
            logger.removeHandler(handler)
            end_progress()
            self._say_usage()

    def _say_usage(self) -> None:
        usage, uncounted = self.usage, self.usage["uncounted_requests"]
        if usage["requests"]:
            say(
                f"note: used {usage['prompt_tokens']:,} prompt and {usage['completion_tokens']:,} "
                f"completion tokens in {usage['requests']:,} requests"
                + (f"; {uncounted:,} of the replies gave no count" if uncounted else "")
            )


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        kind = "error" if record.levelno >= logging.ERROR else "note"
        say(f"{kind}: {respelled(record.getMessage())}")


def _progress_bar() -> "Progress":
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        progress.SpinnerColumn(),
        "{task.description}",
        progress.BarColumn(),
        progress.TaskProgressColumn("{task.completed:,}/{task.total:,}"),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        redirect_stdout=False,
        transient=True,
        speed_estimate_period=600,
    )

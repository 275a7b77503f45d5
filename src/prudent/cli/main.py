"""The `prudent` program: its commands, and how each kind of failure ends it."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated

import typer

from prudent._version import __version__
from prudent.cli import batch
from prudent.cli.ask import ask
from prudent.cli.flags import with_groups
from prudent.errors import PrudentError

INTERRUPTED = 130

app = typer.Typer(
    help="Choose, abstain and hedge under a language model's uncertainty.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (ask, batch.sample, batch.decide, batch.quantify, batch.answer):
    app.command()(with_groups(command))


def _show_version(asked: bool) -> None:
    if asked:
        print(f"prudent {__version__}")
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    """Flags that come before a command."""


def run(arguments: Sequence[str]) -> int:
    """The exit status: 0; 1 if rows failed; 2 if nothing could be done, with one message."""
    from prudent.cli.messages import notes_shown, say

    try:
        with notes_shown():
            app(_with_ray_address(arguments), prog_name="prudent")
    except SystemExit as ending:
        if ending.code == INTERRUPTED:
            say("interrupted; with -o, the same command resumes")
        return ending.code if isinstance(ending.code, int) else 0
    except PrudentError as error:
        say(f"error: {error}")
    except OSError as error:
        place = f" ({error.filename})" if error.filename else ""
        say(f"error: {error.strerror or error}{place}; with -o, the same command resumes")
    except MemoryError:
        say("error: out of memory; lower --batch-size, -n or --workers")
    return 2


def main() -> None:
    status = run(sys.argv[1:])
    if status in (2, INTERRUPTED):
        # Requests may still be in flight, and an ordinary exit would wait for their threads.
        with suppress(OSError):
            sys.stdout.flush()
        os._exit(status)
    sys.exit(status)


def _with_ray_address(arguments: Sequence[str]) -> list[str]:
    """typer has no flag whose value is optional, so give a bare --ray its default."""
    completed = []
    for argument, following in zip(arguments, [*arguments[1:], "-"], strict=False):
        is_bare = argument == "--ray" and not (following in ("auto", "local") or ":" in following)
        completed.append("--ray=local" if is_bare else argument)
    return completed

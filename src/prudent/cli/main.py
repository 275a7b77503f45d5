"""The `prudent` program: its commands, and how each kind of failure ends it."""

import atexit
import gc
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress

import click

from prudent._version import __version__
from prudent.cli import batch, studies
from prudent.cli.ask import ask
from prudent.cli.judging import judge
from prudent.cli.labelling import label
from prudent.cli.listing import completion, list_parts
from prudent.cli.messages import Terminal, respelled, say
from prudent.cli.metric import metric
from prudent.cli.serving import serve
from prudent.cli.tuning import tune
from prudent.core.errors import PrudentError

BAD_INPUT, INTERRUPTED = 2, 130


@click.group(
    commands=[
        ask,
        batch.sample,
        batch.decide,
        batch.quantify,
        batch.answer,
        judge,
        studies.evaluate,
        studies.calibrate,
        label,
        studies.audit,
        batch.hedge,
        studies.faithfulness,
        tune,
        metric,
        serve,
        list_parts,
        completion,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, message="prudent %(version)s")
def program() -> None:
    """Choose, abstain and hedge under a language model's uncertainty.

    Example: prudent ask "Who wrote Hamlet?"
    """


def run(arguments: Sequence[str]) -> int:
    """The exit status: 0; 1 if rows failed or are left; 2, with one message, if none is done."""
    try:
        with (terminal := Terminal()).entered():
            status = int(program.main(arguments, "prudent", standalone_mode=False) or 0)
        if terminal.rows["failed"]:
            return BAD_INPUT if terminal.rows["bad_input"] == terminal.rows["all"] else 1
        return 1 if terminal.rows["left"] else status
    except click.Abort:
        say("interrupted; if this command can resume, repeat it without --overwrite")
        return INTERRUPTED
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
        return 0
    except click.ClickException as error:
        say(f"error: {error.format_message()} See --help.")
    except PrudentError as error:
        say(f"error: {respelled(str(error))}")
    except OSError as error:
        say(f"error: {error.strerror or error}" + (f": {error.filename}" if error.filename else ""))
    except MemoryError:
        say("error: out of memory; lower --batch-size, -n or --workers")
    return BAD_INPUT


def _interrupt(*_: object) -> None:
    """Treat SIGTERM as Ctrl-C, so that temporary files are removed. A second one ends at once."""
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    raise KeyboardInterrupt


def main() -> None:
    # numba and torch create a great many lasting objects, which collection would keep revisiting.
    gc.set_threshold(50_000)
    signal.signal(signal.SIGTERM, _interrupt)
    status = run(sys.argv[1:])
    if status in (BAD_INPUT, INTERRUPTED):
        # Requests may still be in flight, and an ordinary exit would wait for their threads.
        with suppress(OSError):
            sys.stdout.flush()
        atexit._run_exitfuncs()  # libraries remove their temporary files there
        if status == INTERRUPTED and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
            signal.raise_signal(signal.SIGTERM)  # so that whoever sent it sees it take effect
        os._exit(status)
    gc.freeze()
    sys.exit(status)

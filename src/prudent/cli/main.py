"""The `prudent` program: its commands, its list of parts, and how each command ends."""

import atexit
import gc
import math
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress

import click

from prudent._version import __version__
from prudent.cli import answering, flags, messages, studies
from prudent.cli.command import command
from prudent.cli.messages import Terminal, respelled, say
from prudent.cli.metric import metric
from prudent.cli.tuning import tune
from prudent.core.errors import PrudentError

BAD_INPUT, INTERRUPTED = 2, 130


@command(flags.JSON, common="as_json", name="list")
def list_parts(as_json: bool = False) -> None:
    """List the quantifiers, rules, judges and other parts.

    Example: prudent list
    """
    from prudent.api.verbs import parts

    found = parts()
    if as_json:
        messages.show_json(found)
        return
    rows = [("Quantifier", "Direction", "Range", "Needs", "Cost for a row")]
    for name, own in found.pop("quantifiers").items():
        low, high = own["range"]
        span = f"{-math.inf if low is None else low:g} to {math.inf if high is None else high:g}"
        needs = ", ".join(own["needs"]) or "nothing"
        rows.append((name + " *" * own["cheap"], own["direction"], span, needs, own["cost"]))
    rules = [("Rule", "Its own settings")]
    for name in found.pop("rules"):
        own_flags = (f"--{setting.replace('_', '-')}" for setting in found["rule_settings"][name])
        rules.append((name, " ".join(own_flags) or "none"))
    del found["rule_settings"]
    messages.show(
        *messages.aligned(
            [*rows, ("combined", "confidence", "0 to 1", "labels", "that of its inputs")]
        ),
        "",
        "A confidence is higher when the model is surer, and an uncertainty is lower.",
        f"The default is {found.pop('default')}. Those marked * make up `-q cheap`.",
        "Of the needs, meaning and similarity load a model under --meaning auto or nli, judge is",
        "-m or --judge-model, adequacy is a judge or --verdicts, and hidden-states and probe need",
        "a local -m. The others are stored with the samples.",
        "",
        *messages.aligned(rules),
        "",
        "Every rule also takes --drop, --lp and --glossary. See `prudent decide --help-all`.",
        "",
        *(f"{kind.capitalize()}: {', '.join(names)}" for kind, names in found.items()),
    )


@command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print the script that sets up tab completion in your shell.

    Example: eval "$(prudent completion bash)"
    """
    from click.shell_completion import get_completion_class

    kind = get_completion_class(shell)
    assert kind is not None
    program = click.get_current_context().find_root().command
    print(kind(program, {}, "prudent", "_PRUDENT_COMPLETE").source())


@click.group(
    commands=[
        answering.ask,
        answering.sample,
        answering.decide,
        answering.quantify,
        answering.answer,
        answering.check,
        answering.judge,
        answering.runs,
        studies.evaluate,
        studies.calibrate,
        studies.label,
        studies.audit,
        answering.hedge,
        studies.faithfulness,
        tune,
        metric,
        answering.serve,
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
    """Run a command and return its exit status.

    That is 0 on success, 1 if rows failed or are left, and 2, with one message, if none is done.
    """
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

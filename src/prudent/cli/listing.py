"""`prudent list`: the parts that can be named. And `prudent completion`."""

import math

import click

from prudent.cli import flags, messages
from prudent.cli.command import command


@command(flags.JSON, name="list")
def list_parts(as_json: bool = False) -> None:
    """Show the parts that can be named.

    Example: prudent list
    """
    from prudent.api.parts import parts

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
    messages.show(
        *messages.aligned(
            [*rows, ("combined", "confidence", "0 to 1", "labels", "that of its inputs")]
        ),
        "",
        f"A confidence is higher when surer, an uncertainty lower. {found.pop('default')} is "
        "the default; * marks the set cheap.",
        "meaning and similarity are models under --meaning auto or nli; judge is -m or "
        "--judge-model;",
        "adequacy is a judge or --verdicts; hidden-states and probe are a local -m;",
        "the rest are stored.",
        "",
        *(f"{kind.capitalize()}: {', '.join(names)}" for kind, names in found.items()),
    )


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script for completion in your shell.

    Example: eval "$(prudent completion bash)"
    """
    from click.shell_completion import get_completion_class

    kind = get_completion_class(shell)
    assert kind is not None
    print(kind(context.find_root().command, {}, "prudent", "_PRUDENT_COMPLETE").source())

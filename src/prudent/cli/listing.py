"""`prudent list`: the parts that can be named. And `prudent completion`."""

import math

import click

from prudent.cli import flags, messages
from prudent.cli.command import command


@command(flags.JSON, common="as_json", name="list")
def list_parts(as_json: bool = False) -> None:
    """List the quantifiers, rules, judges and other parts.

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

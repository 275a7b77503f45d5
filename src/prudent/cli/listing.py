"""`prudent list`: the parts that can be named. And `prudent completion`."""

import math

import click

from prudent.cli import flags, messages
from prudent.cli.tables import aligned


@click.command("list")
@flags.as_json
def list_parts(as_json: bool) -> None:
    """Show the quantifiers, rules, utilities and judges.

    Example: prudent list
    """
    from prudent.compare.judges.correctness import JUDGES
    from prudent.quantifiers.named import COMBINED, DEFAULT_QUANTIFIER, QUANTIFIERS
    from prudent.rules.named import RULES
    from prudent.rules.utilities import utility_names

    quantifiers = {name: QUANTIFIERS[name] for name in QUANTIFIERS.names()}
    others = {"rules": RULES.names(), "utilities": utility_names(), "judges": list(JUDGES)}
    if as_json:
        described = {
            name: {
                "direction": found.direction,
                "range": [edge if math.isfinite(edge) else None for edge in found.range],
                "needs": found.needs,
                "cost": found.cost,
                "cheap": found.is_cheap,
            }
            for name, found in quantifiers.items()
        }
        messages.show_json({"quantifiers": described, "default": DEFAULT_QUANTIFIER, **others})
        return
    rows = [
        (
            name + " *" * found.is_cheap,
            found.direction,
            "{:g} to {:g}".format(*found.range),
            ", ".join(found.needs) or "nothing",
            found.cost,
        )
        for name, found in quantifiers.items()
    ]
    rows.append((COMBINED, "confidence", "0 to 1", "labels", "that of its inputs"))
    messages.show(
        [
            *aligned([("Quantifier", "Direction", "Range", "Needs", "Cost for a row"), *rows]),
            "",
            f"A confidence is higher when surer, an uncertainty lower. {DEFAULT_QUANTIFIER} is "
            "the default; * marks the set cheap.",
            "meaning and similarity are models, unless --meaning is lexical; judge is -m or "
            "--judge-model;",
            "adequacy is a judge or --verdicts; hidden-states and probe are a local -m;",
            "the rest are stored.",
            "",
            *(f"{kind.capitalize()}: {', '.join(names)}" for kind, names in others.items()),
        ]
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

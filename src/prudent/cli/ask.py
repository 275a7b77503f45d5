"""`prudent ask`: one question."""

import sys
from typing import Annotated

import typer

from prudent.cli import flags


def ask(
    question: Annotated[str, typer.Argument(metavar="QUESTION", help="In quotation marks.")],
    *,
    context: Annotated[str | None, typer.Option(help="A passage to answer from.")] = None,
    n: flags.Count = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print a row as `answer` does.")] = False,
    device: flags.Device = None,
    policy_flags: flags.PolicyFlags,
    model_flags: flags.ModelFlags,
    sampling_flags: flags.SamplingFlags,
    rule_flags: flags.RuleFlags,
    meaning_flags: flags.MeaningFlags,
) -> None:
    """Answer one question, with a hedge, a confidence and the rival meanings.

    Example: prudent ask "Who wrote Hamlet?"
    """
    from rich.console import Console

    from prudent.answers import SELF_AGREEMENT_MEANS
    from prudent.belief import Belief
    from prudent.cli import messages, settings
    from prudent.cli.chart import show_answer
    from prudent.formats.output import Layout
    from prudent.models.base import require_prompt, usage_of
    from prudent.notes import note_once
    from prudent.policy import run_policy

    belief = Belief(question, context=context, id=1)
    require_prompt(belief)
    changes = settings.sampling_changes(sampling_flags, n) | flags.given(rule_flags, meaning_flags)
    policy = settings.policy_from(policy_flags, changes)
    model = settings.model_options(model_flags, device, policy.model).load()
    with messages.waiting(f"Drawing and comparing {policy.sampling.n} samples"):
        [answer] = run_policy(policy, [belief], model, device)
    if as_json:
        note_once(SELF_AGREEMENT_MEANS)
        row = {"id": belief.id, **answer.to_dict()}
        sys.stdout.buffer.write(Layout("jsonl").render(row, (), first=True))
    else:
        show_answer(answer, Console(highlight=False))
    messages.say_usage(usage_of(model))

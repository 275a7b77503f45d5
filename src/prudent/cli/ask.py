"""`prudent ask`: one question."""

import sys

import click

from prudent.cli import flags, messages
from prudent.cli.groups import GroupedCommand, given


@click.command(cls=GroupedCommand)
@click.argument("question")
@click.option("--context", help="A passage to answer from.")
@click.option("--json", "as_json", is_flag=True, help="Print a row, as `answer` does.")
def ask(
    question: str,
    context: str | None,
    as_json: bool,
    common: flags.CommonFlags,
    policy_flags: flags.PolicyFlags,
    model_flags: flags.ModelFlags,
    sampling_flags: flags.SamplingFlags,
    rule_flags: flags.RuleFlags,
    meaning_flags: flags.MeaningFlags,
) -> None:
    """Answer one question. It shows a hedge, a confidence and the rival meanings.

    Example: prudent ask "Who wrote Hamlet?"
    """
    from rich.console import Console

    from prudent.answers import SELF_AGREEMENT_MEANS
    from prudent.belief import Belief
    from prudent.cli import settings
    from prudent.cli.chart import show_answer
    from prudent.formats.output import Layout
    from prudent.models.base import require_prompt, usage_of
    from prudent.notes import note_once
    from prudent.policy import run_policy

    belief = Belief(question, context=context, id=1)
    require_prompt(belief)
    changes = settings.sampling_changes(sampling_flags, common.n) | given(rule_flags, meaning_flags)
    policy = settings.policy_from(policy_flags, changes)
    model = settings.model_options(model_flags, common.device, policy.model).load()
    with messages.waiting(f"Drawing and comparing {policy.sampling.n} samples"):
        [answer] = run_policy(policy, [belief], model, common.device)
    if as_json:
        note_once(SELF_AGREEMENT_MEANS)
        row = {"id": belief.id, **answer.to_dict()}
        sys.stdout.buffer.write(Layout("jsonl").render(row, (), first=True))
    else:
        show_answer(answer, Console(highlight=False))
    messages.say_usage(usage_of(model))

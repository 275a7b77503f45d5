"""`prudent ask`: one question."""

import sys

import click

from prudent.cli import flags, messages
from prudent.cli.groups import GroupedCommand


@click.command(cls=GroupedCommand)
@click.argument("question")
@click.option("--context", help="A passage to answer from.")
@click.option("--clarify", is_flag=True, help="Ask back once if the question seems ambiguous.")
@click.option("--ambiguity-threshold", type=float, help="Ask back above this chance (0.5).")
@flags.as_json
def ask(
    question: str,
    context: str | None,
    clarify: bool,
    ambiguity_threshold: float | None,
    as_json: bool,
    answering: flags.AnsweringFlags,
) -> None:
    """Answer one question. It shows a hedge, a confidence and the rival meanings.

    Example: prudent ask "Who wrote Hamlet?"
    """
    from rich.console import Console

    from prudent.cli import settings
    from prudent.cli.chart import show_answer
    from prudent.core.belief import Belief
    from prudent.core.errors import InputError
    from prudent.core.notes import warn_once
    from prudent.models.base import require_prompt
    from prudent.models.loading import usage_so_far
    from prudent.policy.acting import run_clarifying, run_policy
    from prudent.policy.answer import CONFIDENCE_MEANS
    from prudent.policy.clarifying import DEFAULT_AMBIGUITY_THRESHOLD
    from prudent.policy.policy import own_model, toolkit_for

    belief = Belief(question, context=context, id=1)
    require_prompt(belief)
    if ambiguity_threshold is not None and not clarify:
        raise InputError("--ambiguity-threshold applies to --clarify")
    run = settings.answering_from(answering)
    policy, device = run["policy"], run["device"]
    tools = toolkit_for(policy, run["model"] or own_model(policy, device), device)
    tools.generator()  # before the spinner, which would hide a download
    if clarify:
        above = DEFAULT_AMBIGUITY_THRESHOLD if ambiguity_threshold is None else ambiguity_threshold
        answer = run_clarifying(policy, belief, tools, _reply_to, above)
    else:
        with messages.waiting(f"Drawing and comparing {policy.sampling.n} samples"):
            [answer] = run_policy(policy, [belief], tools)
    if as_json:
        warn_once(CONFIDENCE_MEANS[answer.confidence_kind])
        messages.show_json({"id": belief.id, **answer.to_dict()})
    else:
        promise = str(policy.calibration) if answer.certified else None
        show_answer(answer, promise, Console(highlight=False))
    messages.say_usage(usage_so_far())


def _reply_to(question: str) -> str:
    messages.say(question)
    return sys.stdin.readline()

"""`prudent ask`: one question."""

import sys
from typing import Any

import click

from prudent.cli import flags, messages
from prudent.cli.command import command, own
from prudent.cli.command import flags as declared
from prudent.core.errors import InputError
from prudent.core.notes import warn_once
from prudent.core.settings.policy import PolicySettings


@command(
    own("context", "A passage for the model to answer from, which the answer is checked against."),
    own(
        "metadata",
        "The question's value for the field that the policy was calibrated --by.",
        dict,
        metavar="FIELD=VALUE",
    ),
    own("clarify", "Ask you once what you mean, if the question seems ambiguous.", bool),
    declared("Options", PolicySettings, "ambiguity_threshold"),
    flags.JSON,
    flags.ANSWERING,
    flags.THEN,
    common="model base_url n context threshold policy hedge claims clarify as_json",
)
@click.argument("question")
def ask(question: str, clarify: bool = False, as_json: bool = False, **settings: Any) -> None:
    """Answer one question, and say how sure the model is.

    It shows the answer, its confidence and the other answers that the model gave.

    Example: prudent ask "Who wrote Hamlet?"
    """
    from prudent.api import arguments, verbs
    from prudent.report.chart import means_of, show_answer

    if "ambiguity_threshold" in settings and not clarify:
        raise InputError("--ambiguity-threshold applies to --clarify")
    model, reply_to = settings.pop("model", None), _reply_to if clarify else None
    answer = verbs.ask(model, question, clarify=reply_to, **settings)
    messages.end_progress()
    if as_json:
        warn_once(means_of(answer))
        messages.show_json({"id": 1, **answer.to_dict()})
    else:
        certified = answer.certified and arguments.pipeline_for("answer", {}, settings["policy"])
        show_answer(answer, str(certified.policy.calibration) if certified else None)


def _reply_to(question: str) -> str:
    messages.say(question)
    return sys.stdin.readline()

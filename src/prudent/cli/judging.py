"""`prudent judge`."""

from typing import Any

from prudent.cli import flags
from prudent.cli.command import command, own
from prudent.cli.command import flags as declared
from prudent.core.settings.files import TableSettings
from prudent.core.settings.policy import PolicySettings
from prudent.core.settings.studies import LabelSettings


@command(
    [*flags.RESPONSE, *flags.DEVICE],
    own(
        "label",
        "The field with people's labels, which the judge's verdicts are compared with. By default "
        "it is 'correct'.",
        metavar="FIELD",
    ),
    own(
        "extract",
        "Judge only the part of each response that this parser finds, such as number or json:city.",
        is_list=True,
    ),
    [*declared("Judge", LabelSettings, "judge"), *declared("Judge", PolicySettings, "nli_model")],
    [*flags.JUDGE, *declared("Input", TableSettings), *flags.OUTPUT, *flags.WORKERS],
    common="output judge response label extract judge_model columns overwrite",
    epilog="FILE is JSONL, JSON, CSV, TSV, xlsx or Parquet; - is standard input.",
)
@flags.file
def judge(file: str, **settings: Any) -> None:
    """Judge each response against its gold answers.

    A row has a question, a response and references. The default judge needs no model.

    Example: prudent judge replies.csv -o verdicts.csv
    """
    from prudent.api.files import run_file

    run_file("judge", file, **settings)

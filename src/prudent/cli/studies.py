"""The commands that measure: `evaluate`, `calibrate`, `audit` and `faithfulness`."""

from pathlib import Path
from typing import Any

import click

from prudent.cli import flags, messages
from prudent.cli.command import command, own
from prudent.cli.command import flags as declared
from prudent.core.errors import InputError
from prudent.core.settings.base import taken
from prudent.core.settings.studies import Counting, FaithfulnessSettings, Target

_LABELLED = [*flags.QUANTIFIERS, *flags.RESPONSE, *flags.LABELS, *flags.STUDY]


@command(
    own(
        "all_rows",
        "Also use the rows that are otherwise kept back for `prudent calibrate` to certify on.",
        bool,
    ),
    [*flags.REPORT, *flags.JSON, *_LABELLED],
    common="quantifiers report judge label marks response n meaning columns as_json",
    task="study",
    epilog=flags.ABOUT_FILE,
)
@flags.file
def evaluate(file: str, as_json: bool = False, **settings: Any) -> None:
    """Measure which quantifier predicts errors. Several are also combined.

    Example: prudent evaluate beliefs.jsonl --report report.html
    """
    from prudent.api import studies
    from prudent.report import wording

    found = studies.evaluate(file, **settings)
    ranking = messages.aligned(wording.ranking_table(found))
    then = wording.finding(found), f"Next: {wording.next_step(found, file, settings)}"
    messages.show_either(as_json, found, wording.summary(found), "", *ranking, "", *then)


@command(
    own("output", "The file to write the policy to.", Path, metavar="POLICY.json"),
    own(
        "plan",
        "Only estimate how many labels are needed to certify --risk, and write no policy.",
        bool,
    ),
    [*declared("Target", Target), *declared("Target", Counting)],
    own(
        "ask_back",
        "Fit `prudent ask --clarify` so that it asks back on at most this share of clear "
        "questions, such as those in FILE.",
        float,
    ),
    own(
        "then",
        "A file with a larger model's samples for the same questions. That model then answers "
        "where the first one abstains.",
        metavar="FILE",
    ),
    own(
        "then_n", "With --then, the number of the larger model's samples to use.", int, metavar="N"
    ),
    [*flags.CLAIMS, *_LABELLED],
    common="output risk delta plan quantifiers judge label marks by policy",
    task="study",
    epilog=flags.ABOUT_FILE,
)
@click.argument("file", required=False)
def calibrate(file: str | None = None, plan: bool = False, **settings: Any) -> None:
    """Fit a policy and certify its error rate. Several quantifiers are combined.

    Example: prudent calibrate beliefs.jsonl --risk 0.2 -o policy.json
    """
    from prudent.api import studies

    if "ask_back" in settings:
        if file is None or plan or "output" not in settings:
            raise InputError("--ask-back takes a FILE of clear questions and -o, and no --plan")
        threshold = studies.calibrate(file, **settings).ambiguity_threshold
        share = f"on at most {100 * settings['ask_back']:g}% of questions like these"
        messages.show(f"{settings['output']} asks back above {threshold:.3g}: {share}.")
        return
    target = Target(**taken(Target, dict(settings)))
    if target.risk is None and (plan or ("delta" in settings and not target.classes)):
        raise InputError("--plan and --delta apply to --risk")
    if file is None and not plan:
        raise InputError("name a FILE of labelled beliefs, or ask for a --plan")
    if file is not None and ("output" in settings) == plan:
        raise InputError("give -o, the file to write the policy to; or --plan, which writes none")
    if file is None or plan:
        messages.show(studies.plan(file, **settings))
    else:
        messages.show(f"{settings['output']} {studies.calibrate(file, **settings).calibration}.")


@command(
    own(
        "check",
        "Exit with status 1 if the labels show that the policy's certified error rate is exceeded.",
        bool,
    ),
    [*declared("Options", Target, "delta"), *declared("Options", Counting)],
    [*flags.JSON, *flags.CLAIMS, *flags.LABELS, *flags.STUDY, *flags.THEN_FILE, *flags.THEN],
    common="policy check judge label marks by delta sequential columns as_json",
)
@flags.file
def audit(file: str, as_json: bool = False, check: bool = False, **settings: Any) -> None:
    """Bound a policy's error rate on fresh labels.

    FILE holds labelled beliefs, or rows from `answer` to which you added a column `correct`.

    Example: prudent audit fresh.jsonl --policy policy.json
    """
    from prudent.api import studies

    found = studies.audit(file, **settings)
    if check and found.verdict is None:
        raise InputError("--check needs a promise; give a --policy from `prudent calibrate --risk`")
    messages.show_either(as_json, found, str(found))
    if check and found.verdict == "broken":
        click.get_current_context().exit(1)


@command(
    own("samples", "A file with fresh samples for FILE's rows, matched by id.", metavar="FILE"),
    [*flags.RESPONSE, *flags.JSON, *declared("Measuring", FaithfulnessSettings)],
    [*flags.ANSWERING, *flags.INPUT],
    common="model base_url n response samples decisiveness prompt_to_hedge as_json",
    task="faithfulness",
    epilog=flags.ABOUT_FILE,
)
@flags.file
def faithfulness(file: str, as_json: bool = False, **settings: Any) -> None:
    """Measure how well hedges match confidence (cMFG).

    It compares how sure each response sounds with how many samples agree with it. If a row lacks a
    response or samples, they are drawn from the model.

    Example: prudent faithfulness questions.csv -m my-tuned-model
    """
    from prudent.api import hedges
    from prudent.report.wording import faithfulness_table

    found = hedges.faithfulness(file, **settings)
    messages.show_either(as_json, found, *messages.aligned(faithfulness_table(found)))

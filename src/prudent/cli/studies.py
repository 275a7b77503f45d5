"""The commands that measure a policy on many rows, and the one that collects labels."""

from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

from prudent.cli import flags, messages
from prudent.cli.command import command, flags_of, own_flag
from prudent.core.errors import InputError, MissingExtraError
from prudent.core.scope import current_scope
from prudent.core.settings.base import taken
from prudent.core.settings.studies import Counting, FaithfulnessSettings, Target, require_share

_LABELLED = [*flags.QUANTIFIERS, *flags.RESPONSE, *flags.LABELS, *flags.STUDY]
_SHEET, _PORT = Path("marks.csv"), 8001


@command(
    own_flag(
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
    from prudent.report.studies import finding, next_step, ranking_table, summary

    found = studies.evaluate(file, **settings)
    ranking = messages.aligned(ranking_table(found))
    then = finding(found), f"Next: {next_step(found, file, settings)}"
    messages.show_either(as_json, found, summary(found), "", *ranking, "", *then)


@command(
    own_flag("output", "The file to write the policy to.", Path, metavar="POLICY.json"),
    own_flag(
        "plan",
        "Only estimate how many labels are needed to certify --risk, and write no policy.",
        bool,
    ),
    [*flags_of("Target", Target), *flags_of("Target", Counting)],
    own_flag(
        "ask_back",
        "Fit `prudent ask --clarify` so that it asks back on at most this share of clear "
        "questions, such as those in FILE.",
        float,
    ),
    own_flag(
        "runs",
        "Read FILE as agents' finished runs, for `prudent runs --policy`. --label then names the "
        "field that says which succeeded, and --group the field with each run's task.",
        bool,
    ),
    own_flag(
        "then",
        "A file with a larger model's samples for the same questions. That model then answers "
        "where the first one abstains.",
        metavar="FILE",
    ),
    own_flag(
        "then_n", "With --then, the number of the larger model's samples to use.", int, metavar="N"
    ),
    own_flag(
        "changing",
        "A regular expression for a part of the system prompt that may change without voiding the "
        "certificate. A part in which the rows vary needs none.",
        metavar="PATTERN",
        is_list=True,
    ),
    own_flag(
        "response",
        "The field with each row's own reply. The policy is then for `prudent check`.",
        metavar="FIELD",
    ),
    [*flags.CLAIMS, *flags.CHECKING, *flags.QUANTIFIERS, *flags.LABELS, *flags.STUDY],
    common="output risk delta plan response quantifiers judge label marks policy",
    task="study",
    epilog=flags.ABOUT_FILE,
)
@click.argument("file", required=False)
def calibrate(file: str | None = None, plan: bool = False, **settings: Any) -> None:
    """Fit a policy and certify its error rate. Several quantifiers are combined.

    Example: prudent calibrate beliefs.jsonl --risk 0.2 -o policy.json
    """
    from prudent.api import calibrating

    if "ask_back" in settings:
        if file is None or plan or "output" not in settings:
            raise InputError("--ask-back takes a FILE of clear questions and -o, and no --plan")
        threshold = calibrating.calibrate(file, **settings).ambiguity_threshold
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
        then = current_scope().call("calibrate", file, settings | {"output": "policy.json"})
        messages.show(calibrating.plan(file, **settings), *[f"To certify: {then}"] * bool(file))
    else:
        policy = calibrating.calibrate(file, **settings)
        messages.show(f"{settings['output']} {policy.calibration}.")


@command(
    own_flag(
        "check",
        "Exit with status 1 if the labels show that the policy's certified error rate is exceeded.",
        bool,
    ),
    [*flags_of("Options", Target, "delta"), *flags_of("Options", Counting)],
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
    own_flag(
        "samples", "A file with fresh samples for FILE's rows, matched by id.", metavar="FILE"
    ),
    [*flags.RESPONSE, *flags.JSON, *flags_of("Measuring", FaithfulnessSettings)],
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
    from prudent.api import studies
    from prudent.report.studies import faithfulness_table

    found = studies.faithfulness(file, **settings)
    messages.show_either(as_json, found, *messages.aligned(faithfulness_table(found)))


@command(
    own_flag(
        "output",
        f"The xlsx, CSV or TSV sheet to write. With --serve the default is {_SHEET}.",
        Path,
        metavar="SHEET",
    ),
    own_flag("overwrite", "Replace an existing sheet, and lose any marks in it.", bool),
    own_flag(
        "serve",
        "Open a local web page for marking by keyboard. Repeat the command to resume.",
        bool,
    ),
    own_flag("port", f"With --serve, the page's port; 0 takes a free one. Default: {_PORT}.", int),
    own_flag(
        "risk",
        "With --serve, the error rate for which the page forecasts the chance of a certificate. "
        "By default it is the one that was last chosen for this sheet, or 0.1.",
        float,
    ),
    own_flag(
        "translations",
        "Read FILE as a table of translations. XLIFF, TMX and PO files always are.",
        bool,
    ),
    own_flag("runs", "Read FILE as agents' finished runs.", bool),
    own_flag("group", "With --runs, the field that names each run's task.", metavar="FIELD"),
    own_flag(
        "marks",
        "For a log that has grown, an earlier sheet whose marks are copied into the new one.",
        metavar="SHEET",
    ),
    [*flags.CLAIMS, *flags.STUDY],
    common="output serve risk marks claims translations runs policy columns overwrite",
    epilog=flags.ABOUT_FILE,
)
@flags.file
def label(file: str, serve: bool = False, **settings: Any) -> None:
    """Mark a model's output right or wrong.

    That may be answers, claims, translations or agents' runs. It writes a sheet for you to
    fill in, or with --serve opens a page.

    Example: prudent label beliefs.jsonl --serve -o marks.csv
    """
    if serve:
        return _serve(file, **settings)
    for name in settings.keys() & {"port", "risk"}:
        raise InputError(f"`{name}` applies to `serve`")
    from prudent.api.labelling import write_queue

    kind, items, _ = write_queue(file, **settings)
    then = "`prudent calibrate` as --marks, with the same FILE and flags"
    then = "`prudent metric score --miss-rate` as --labels" if kind == "translation" else then
    count = sum(not item.cells["correct"] for item in items)
    return messages.say(
        f"{count:,} {kind}s to mark: put yes or no under 'correct', from the top down; then "
        f"give the sheet to {then}"
    )


def _serve(
    file: str, output: Path = _SHEET, port: int = _PORT, risk: float | None = None, **settings: Any
) -> None:
    if not all(map(find_spec, ("fastapi", "uvicorn", "prometheus_client"))):
        raise MissingExtraError("the page", "serve")
    if "overwrite" in settings:
        raise InputError("`serve` goes on with its sheet; for a fresh one, choose another `output`")
    if risk is not None:
        require_share("risk", risk)
    from prudent.api.labelling import desk_for
    from prudent.server import labelling, listening

    with listening.bound(labelling.Loopback(port=port)) as listener:
        marking, next_step = desk_for(file, output, **settings)
        if risk is not None:
            marking.keep_risk(risk)
        server = labelling.server_for(marking, next_step)
        said = f"mark at {{}}; each mark is saved in {output} at once, and Ctrl-C ends"
        with suppress(KeyboardInterrupt):
            labelling.listen(server, listener, lambda url: messages.say(said.replace("{}", url, 1)))
    if marked := marking.state()["marked"]:
        messages.say(f"{marked:,} marks are in {output}. Next: {next_step(marking.risk)}")

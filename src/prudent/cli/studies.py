"""The commands that work on labelled questions: `evaluate`, `calibrate`, `label` and `audit`."""

from pathlib import Path

import click

from prudent.cli import flags, messages
from prudent.cli.groups import GroupedCommand, given

_output = click.Path(path_type=Path)


@click.command(cls=GroupedCommand, epilog=flags.ABOUT_FILE)
@click.argument("file")
@flags.quantifiers("cheap")
@flags.response
@click.option("--all-rows", is_flag=True, help="Also use the rows that `calibrate` certifies on.")
@click.option("--report", type=_output, metavar="FILE.html", help="Write a page with charts.")
@flags.as_json
def evaluate(
    file: str,
    quantifiers: tuple[str, ...],
    response: str | None,
    all_rows: bool,
    report: Path | None,
    as_json: bool,
    label_flags: flags.LabelFlags,
    study: flags.StudyFlags,
) -> None:
    """Measure which quantifier predicts errors. Several are also combined.

    Example: prudent evaluate beliefs.jsonl --report report.html
    """
    from prudent.cli import observing, running
    from prudent.cli.tables import evaluation_lines
    from prudent.report.evaluation import write_report
    from prudent.study import evaluating

    running.require_writable(report, file, "<!doctype html")
    serves = label_flags.marks is not None
    observer = observing.observer_from(
        study, label_flags, quantifiers, serves=serves, fitting_only=not all_rows
    )
    with observing.observed(
        "evaluate", file, observer, study, label_flags.marks, response
    ) as found:
        findings = evaluating.evaluate(found)
        if report is not None:
            write_report(report, findings)
        if as_json:
            messages.show_json(findings.evaluation.to_dict())
        else:
            messages.show(evaluation_lines(findings.evaluation))


@click.command(cls=GroupedCommand, epilog=flags.ABOUT_FILE)
@click.argument("file", required=False)
@flags.quantifiers("cheap")
@flags.response
@click.option("-o", "--output", type=_output, metavar="POLICY.json", help="Where to write it.")
@click.option("--plan", is_flag=True, help="Only say how many labels --risk needs.")
def calibrate(
    file: str | None,
    quantifiers: tuple[str, ...],
    response: str | None,
    output: Path | None,
    plan: bool,
    target_flags: flags.TargetFlags,
    label_flags: flags.LabelFlags,
    study: flags.StudyFlags,
) -> None:
    """Fit a policy and certify its error rate. Several quantifiers are combined.

    Example: prudent calibrate beliefs.jsonl --risk 0.2 -o policy.json
    """
    from prudent.cli import observing, running
    from prudent.core.errors import InputError
    from prudent.study import calibrating
    from prudent.study.target import Target, plan_without_data

    target = Target(**given(target_flags))
    if target.risk is None and (plan or target_flags.delta is not None):
        raise InputError("--plan and --delta apply to --risk")
    if file is None:
        if target.risk is None or not plan:
            raise InputError("name a FILE of labelled beliefs, or ask for a --plan")
        messages.show(plan_without_data(target.risk, target.delta))
        return
    if (output is None) != plan:
        raise InputError("give -o, the file to write the policy to; or --plan, which writes none")
    running.require_writable(output, file, '{\n  "kind": "policy"')
    observer = observing.observer_from(study, label_flags, quantifiers)
    with observing.observed(
        "calibrate", file, observer, study, label_flags.marks, response
    ) as found:
        if output is None:
            messages.show(calibrating.plan(found, target))
        else:
            policy = calibrating.calibrate(found, target)
            policy.save(output)
            messages.show([f"{output} {policy.calibration}."])


@click.command(cls=GroupedCommand, epilog=flags.ABOUT_FILE)
@click.argument("file")
@click.option("-o", "--output", type=_output, metavar="SHEET", help="An xlsx, CSV or TSV file.")
@click.option("--overwrite", is_flag=True, help="Replace the sheet, and any marks in it.")
def label(file: str, output: Path | None, overwrite: bool, study: flags.StudyFlags) -> None:
    """Write a sheet of answers for `calibrate --marks`.

    Example: prudent label beliefs.jsonl -o sheet.xlsx
    """
    from prudent.cli import observing, running
    from prudent.formats.sheets import require_sheet_name
    from prudent.study.marks import write_answers

    require_sheet_name(output)
    running.require_writable(output, file, "" if overwrite else None)
    observer = observing.observer_from(study, None, None, keeps_text=True)
    with observing.observed("label", file, observer, study) as found:
        count = write_answers(output, found.observations)
        messages.say(
            f"{count:,} answers to mark: put yes or no under 'correct', from the top down; then "
            "give the sheet to `prudent calibrate` as --marks, with the same beliefs and flags"
        )


@click.command(cls=GroupedCommand)
@click.argument("file")
@click.option("--delta", type=float, default=0.1, help="The chance that the bound fails (0.1).")
@flags.as_json
def audit(
    file: str, delta: float, as_json: bool, label_flags: flags.LabelFlags, study: flags.StudyFlags
) -> None:
    """Bound a policy's risk on fresh labels.

    FILE holds labelled beliefs, or rows from `answer` to which you added a column `correct`.

    Example: prudent audit fresh.jsonl --policy policy.json
    """
    from prudent.cli import observing
    from prudent.study import auditing
    from prudent.study.target import require_share

    require_share("delta", delta)
    auditor = observing.observer_from(study, label_flags, None, kind=auditing.Auditor)
    with observing.observed("audit", file, auditor, study, label_flags.marks) as found:
        result = auditing.audit(found, delta)
        if as_json:
            messages.show_json(result.to_dict())
        else:
            messages.show([str(result)])

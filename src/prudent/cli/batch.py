"""The commands that work through a file: `sample`, `decide`, `quantify` and `answer`."""

from dataclasses import replace

import click

from prudent.cli import flags
from prudent.cli.groups import GroupedCommand, given

_FILE = "FILE is JSONL, JSON, CSV, TSV, xlsx, Parquet or plain text; - is standard input."

_dry_run = click.option(
    "--dry-run", is_flag=True, help="Print an endpoint's requests and their tokens; send nothing."
)


@click.command(cls=GroupedCommand, epilog=_FILE)
@click.argument("file")
@_dry_run
def sample(
    file: str,
    dry_run: bool,
    common: flags.CommonFlags,
    model_flags: flags.ModelFlags,
    sampling_flags: flags.SamplingFlags,
    input_flags: flags.InputFlags,
    run_flags: flags.RunFlags,
) -> None:
    """Draw a belief for each prompt. A larger -n later tops the beliefs up.

    Example: prudent sample questions.csv -n 20 -o beliefs.jsonl
    """
    from prudent.cli import running, settings
    from prudent.formats.reading import reading
    from prudent.run.jobs import SampleJob
    from prudent.sampling import Sampling

    changes = settings.sampling_changes(sampling_flags, common.n)
    with reading(settings.input_from(file, input_flags, "prompts", common.n)) as reader:
        origin = settings.first_origin(reader)
        sampling = (origin.sampling if origin else Sampling()).replace(**changes)
        local = origin.model if origin and not origin.endpoint else None
        job = SampleJob(settings.model_options(model_flags, common.device, local), sampling)
        if dry_run:
            running.show_plan(job, reader, tops_up=True)
        else:
            running.execute(job, reader, run_flags)


@click.command(cls=GroupedCommand, epilog=_FILE)
@click.argument("file")
def decide(
    file: str,
    common: flags.CommonFlags,
    rule_flags: flags.RuleFlags,
    meaning_flags: flags.MeaningFlags,
    input_flags: flags.InputFlags,
    run_flags: flags.RunFlags,
) -> None:
    """Choose one response for each row. By default that is MBR with chrF.

    Example: prudent decide candidates.txt -n 20 --utility chrf -o best.txt
    """
    from prudent.cli import running, settings
    from prudent.formats.reading import reading
    from prudent.policy import Policy
    from prudent.run.jobs import DecideJob

    changes = given(rule_flags, meaning_flags)
    policy = Policy(rule="mbr", utility="chrf").replace(**changes)
    settings.require_used(policy, changes)
    with reading(settings.input_from(file, input_flags, "samples", common.n)) as reader:
        running.execute(DecideJob(policy, common.n, common.device), reader, run_flags)


@click.command(cls=GroupedCommand, epilog=_FILE)
@click.argument("file")
@click.option(
    "-q",
    "--quantifier",
    "quantifiers",
    multiple=True,
    help="agreement (default), non-contradiction, non-contradiction-loo or semantic-entropy; "
    "repeatable.",
)
@click.option("--response", metavar="FIELD", help="The field that holds the text to judge.")
def quantify(
    file: str,
    quantifiers: tuple[str, ...],
    response: str | None,
    common: flags.CommonFlags,
    meaning_flags: flags.MeaningFlags,
    input_flags: flags.InputFlags,
    run_flags: flags.RunFlags,
) -> None:
    """Score how sure the model is about each row.

    Example: prudent quantify beliefs.jsonl -q semantic-entropy
    """
    from prudent.cli import running, settings
    from prudent.formats.reading import reading
    from prudent.policy import Policy
    from prudent.run.jobs import QuantifyJob

    policy = Policy().replace(**given(meaning_flags))
    names = tuple(dict.fromkeys(quantifiers or [policy.quantifier]))
    job = QuantifyJob(policy, common.n, common.device, names)
    if response is not None:
        columns = (*(input_flags.column or ()), f"response={response}")
        input_flags = replace(input_flags, column=columns)
    with reading(settings.input_from(file, input_flags, "samples", common.n)) as reader:
        running.execute(job, reader, run_flags)


@click.command(cls=GroupedCommand, epilog=_FILE)
@click.argument("file")
@_dry_run
def answer(
    file: str,
    dry_run: bool,
    common: flags.CommonFlags,
    policy_flags: flags.PolicyFlags,
    model_flags: flags.ModelFlags,
    sampling_flags: flags.SamplingFlags,
    rule_flags: flags.RuleFlags,
    meaning_flags: flags.MeaningFlags,
    input_flags: flags.InputFlags,
    run_flags: flags.RunFlags,
) -> None:
    """Answer or abstain on each row. Saved samples are used; others are drawn.

    Example: prudent answer questions.csv --threshold 0.5 -o answers.csv
    """
    from prudent.cli import running, settings
    from prudent.formats.reading import reading
    from prudent.run.jobs import AnswerJob, SampleJob

    changes = settings.sampling_changes(sampling_flags, common.n) | given(rule_flags, meaning_flags)
    policy = settings.policy_from(policy_flags, changes)
    model = settings.model_options(model_flags, common.device, policy.model)
    first = policy.sampling.n if common.n is not None or policy_flags.policy else None
    layout = settings.input_from(
        file, input_flags, "samples" if input_flags.source else "prompts", common.n
    )
    with reading(layout) as reader:
        if dry_run:
            running.show_plan(SampleJob(model, policy.sampling), reader, tops_up=False)
        else:
            running.execute(AnswerJob(policy, first, common.device, model), reader, run_flags)

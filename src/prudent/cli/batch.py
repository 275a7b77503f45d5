"""The commands that work through a file: `sample`, `quantify` and `answer`."""

import click

from prudent.cli import flags
from prudent.cli.groups import GroupedCommand

_dry_run = click.option(
    "--dry-run", is_flag=True, help="Print an endpoint's requests and their tokens; send nothing."
)


@click.command(cls=GroupedCommand, epilog=flags.ABOUT_FILE)
@click.argument("file")
@_dry_run
def sample(
    file: str,
    dry_run: bool,
    common: flags.CommonFlags,
    model_flags: flags.ModelFlags,
    sampling_flags: flags.SamplingFlags,
    input_flags: flags.InputFlags,
    output_flags: flags.OutputFlags,
    worker_flags: flags.WorkerFlags,
) -> None:
    """Draw a belief for each prompt. A larger -n later tops the beliefs up.

    Example: prudent sample questions.csv -n 20 -o beliefs.jsonl
    """
    from prudent.cli import running, settings
    from prudent.core.settings.sampling import Sampling
    from prudent.formats.reading import reading
    from prudent.run.jobs import SampleJob

    changes = settings.sampling_changes(sampling_flags, common.n)
    with reading(settings.input_from(file, input_flags, "prompts", common.n)) as reader:
        origin = settings.first_origin(reader)
        sampling = (origin.sampling if origin else Sampling()).replace(**changes)
        local = origin.model if origin and not origin.endpoint else None
        job = SampleJob(settings.model_options(model_flags, common.device, local), sampling)
        if dry_run:
            running.show_plan(job, reader, tops_up=True)
        else:
            running.execute(job, reader, output_flags, worker_flags)


@click.command(cls=GroupedCommand, epilog=flags.ABOUT_FILE)
@click.argument("file")
@flags.quantifiers("consensus")
@flags.response
def quantify(
    file: str,
    quantifiers: tuple[str, ...],
    response: str | None,
    common: flags.CommonFlags,
    policy_flags: flags.PolicyFlags,
    rule_flags: flags.RuleFlags,
    meaning_flags: flags.MeaningFlags,
    scoring_flags: flags.ScoringFlags,
    model_flags: flags.ModelFlags,
    input_flags: flags.InputFlags,
    output_flags: flags.OutputFlags,
    worker_flags: flags.WorkerFlags,
) -> None:
    """Score how sure the model is about each row.

    Example: prudent quantify beliefs.jsonl -q semantic-entropy
    """
    from prudent.cli import running, settings
    from prudent.formats.reading import reading
    from prudent.quantifiers.named import DEFAULT_QUANTIFIER
    from prudent.run.policy_jobs import QuantifyJob

    policy = settings.policy_from(policy_flags, rule_flags, meaning_flags, scoring_flags)
    job = QuantifyJob(
        policy,
        settings.samples_wanted(policy_flags, policy, common.n),
        common.device,
        settings.named_model(model_flags, common.device, policy),
        quantifiers or (DEFAULT_QUANTIFIER,),
    )
    with reading(settings.input_from(file, input_flags, "samples", common.n, response)) as reader:
        running.execute(job, reader, output_flags, worker_flags)


@click.command(cls=GroupedCommand, epilog=flags.ABOUT_FILE)
@click.argument("file")
@_dry_run
def answer(
    file: str,
    dry_run: bool,
    answering: flags.AnsweringFlags,
    input_flags: flags.InputFlags,
    output_flags: flags.OutputFlags,
    worker_flags: flags.WorkerFlags,
) -> None:
    """Answer or abstain on each row. Saved samples are used; others are drawn.

    Example: prudent answer questions.csv --threshold 0.5 -o answers.csv
    """
    from prudent.cli import running, settings
    from prudent.formats.reading import reading
    from prudent.policy.policy import own_model
    from prudent.run.jobs import SampleJob
    from prudent.run.policy_jobs import AnswerJob

    job = AnswerJob(**settings.answering_from(answering))
    layout = settings.input_from(
        file, input_flags, settings.lines_are(input_flags), answering.common.n
    )
    with reading(layout) as reader:
        if dry_run:
            model = job.model or own_model(job.policy, job.device)
            running.show_plan(SampleJob(model, job.policy.sampling), reader, tops_up=False)
        else:
            running.execute(job, reader, output_flags, worker_flags)

"""The commands that work through a file: `sample`, `decide`, `quantify` and `answer`."""

from typing import Annotated

import typer

from prudent.cli import flags


def sample(
    file: flags.File,
    *,
    n: flags.Count = None,
    device: flags.Device = None,
    dry_run: flags.DryRun = False,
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

    changes = settings.sampling_changes(sampling_flags, n)
    with reading(settings.input_from(file, input_flags, "prompts", n)) as reader:
        origin = settings.first_origin(reader)
        sampling = (origin.sampling if origin else Sampling()).replace(**changes)
        model = settings.model_options(model_flags, device, origin.model if origin else None)
        if dry_run:
            running.show_plan(SampleJob(model, sampling), reader, tops_up=True)
        else:
            running.execute(SampleJob(model, sampling), reader, run_flags)


def decide(
    file: flags.File,
    *,
    n: flags.Count = None,
    device: flags.Device = None,
    rule_flags: flags.RuleFlags,
    meaning_flags: flags.MeaningFlags,
    input_flags: flags.InputFlags,
    run_flags: flags.RunFlags,
) -> None:
    """Choose one response for each row; by default, MBR with chrF.

    Example: prudent decide candidates.txt -n 20 --utility chrf -o best.txt
    """
    from prudent.cli import running, settings
    from prudent.formats.reading import reading
    from prudent.policy import Policy
    from prudent.run.jobs import DecideJob

    changes = flags.given(rule_flags, meaning_flags)
    policy = Policy(rule="mbr", utility="chrf").replace(**changes)
    settings.require_used(policy, changes)
    with reading(settings.input_from(file, input_flags, "samples", n)) as reader:
        running.execute(DecideJob(policy, n, device), reader, run_flags)


def quantify(
    file: flags.File,
    *,
    quantifiers: Annotated[
        list[str] | None,
        typer.Option(
            "-q",
            "--quantifier",
            help="agreement (default), non-contradiction, non-contradiction-loo or "
            "semantic-entropy; repeatable.",
        ),
    ] = None,
    response: Annotated[
        str | None, typer.Option(metavar="FIELD", help="The field that holds the text to judge.")
    ] = None,
    n: flags.Count = None,
    device: flags.Device = None,
    meaning_flags: flags.MeaningFlags,
    input_flags: flags.InputFlags,
    run_flags: flags.RunFlags,
) -> None:
    """Score how sure the model is about each row.

    Example: prudent quantify beliefs.jsonl -q semantic-entropy
    """
    from dataclasses import replace

    from prudent.cli import running, settings
    from prudent.formats.reading import reading
    from prudent.policy import Policy
    from prudent.run.jobs import QuantifyJob

    policy = Policy().replace(**flags.given(meaning_flags))
    job = QuantifyJob(policy, n, device, tuple(dict.fromkeys(quantifiers or [policy.quantifier])))
    if response is not None:
        input_flags = replace(
            input_flags, column=[*(input_flags.column or ()), f"response={response}"]
        )
    with reading(settings.input_from(file, input_flags, "samples", n)) as reader:
        running.execute(job, reader, run_flags)


def answer(
    file: flags.File,
    *,
    n: flags.Count = None,
    device: flags.Device = None,
    dry_run: flags.DryRun = False,
    policy_flags: flags.PolicyFlags,
    model_flags: flags.ModelFlags,
    sampling_flags: flags.SamplingFlags,
    rule_flags: flags.RuleFlags,
    meaning_flags: flags.MeaningFlags,
    input_flags: flags.InputFlags,
    run_flags: flags.RunFlags,
) -> None:
    """Answer or abstain on each row, from its saved samples or from new ones.

    Example: prudent answer questions.csv --threshold 0.5 -o answers.csv
    """
    from prudent.cli import running, settings
    from prudent.formats.reading import reading
    from prudent.run.jobs import AnswerJob, SampleJob

    changes = settings.sampling_changes(sampling_flags, n) | flags.given(rule_flags, meaning_flags)
    policy = settings.policy_from(policy_flags, changes)
    model = settings.model_options(model_flags, device, policy.model)
    first = policy.sampling.n if n is not None or policy_flags.policy else None
    layout = settings.input_from(
        file, input_flags, "samples" if input_flags.source else "prompts", n
    )
    with reading(layout) as reader:
        if dry_run:
            running.show_plan(SampleJob(model, policy.sampling), reader, tops_up=False)
        else:
            running.execute(AnswerJob(policy, first, device, model), reader, run_flags)

"""The verbs that work through a file, row by row."""

from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

from prudent.api.arguments import (
    FileName,
    ModelLike,
    PolicyLike,
    for_translation,
    input_for,
    names_for,
    pipeline_for,
    pipeline_for_deciding,
)
from prudent.beliefs.belief import Origin
from prudent.core import checks
from prudent.core.errors import InputError, PrudentError, RowError
from prudent.core.notes import keeping_notes, warn_once
from prudent.core.settings.base import settings_of, taken, taken_for
from prudent.core.settings.files import Budget, Input, RunOptions, Showing
from prudent.core.settings.sampling import Sampling
from prudent.formats.documents import require_writable
from prudent.formats.reading import RowSource, reading
from prudent.formats.records import belief_of
from prudent.jobs.answer import AnswerJob, CheckJob, HedgeJob, QuantifyJob
from prudent.jobs.decide import DecideJob
from prudent.jobs.protocol import Job, SampleJob
from prudent.jobs.runner import RunSummary, run
from prudent.policy.lengths import for_storing
from prudent.report import answers, decisions
from prudent.report.pages import OUR_PAGE
from prudent.rules.utilities import pools_counts

_COMMANDS = ("sample", "decide", "quantify", "answer", "hedge", "check", "judge", "runs")
_TAKE_NO_POLICY = {"decide": "a rule and its settings", "judge": "`judge` and `judge_model`"}


@keeping_notes()
def run_file(
    command: str,
    path: FileName,
    output: FileName | None = None,
    *,
    policy: PolicyLike = None,
    model: ModelLike = None,
    device: str | None = None,
    **settings: Any,
) -> RunSummary:
    """Run a command on a file. Rows stay in order on any number of workers, and the run resumes.

    Args:
        command: sample, decide, quantify, answer, hedge, check, judge or runs.
        output: By default standard output. The same call again resumes the file.
        **settings: The command's flags, such as `n=20`, `workers=2`, `quantifiers=["agreement"]`
            or `columns={"prompt": "Frage"}`.
    """
    checks.one_of("command", command, _COMMANDS)
    options = RunOptions(**taken(RunOptions, settings), output=output)  # type: ignore[arg-type]
    if command == "runs":
        from prudent.api.runs import runs_file

        return runs_file(path, options, policy, settings | ({"model": model} if model else {}))
    lines_are = {"sample": "prompts", "decide": "samples", "quantify": "samples"}.get(command)
    layout = input_for(path, settings, lines_are)
    if command in _TAKE_NO_POLICY and (policy or model):
        raise InputError(f"{command} takes {_TAKE_NO_POLICY[command]}, not a policy or a model")
    if command == "decide":
        return _decide(layout, options, settings, device)
    if command == "judge":
        from prudent.api.judging import judge_file

        return judge_file(layout, options, settings, device)
    is_dry, budget = settings.pop("dry_run", False), taken_for(Budget, settings)
    report = Showing(report=settings.pop("report", None)).report if command == "hedge" else None
    require_writable(report, path, ours=OUR_PAGE)
    with reading(layout) as reader:
        job = _job(command, reader, settings, policy, model, device, options)
        if is_dry:
            from prudent.jobs.planning import write_plan

            planned = SampleJob(job.pipeline.with_model())
            return RunSummary(usage=write_plan(planned, reader, budget, tops_up=job.tops_up))
        job = replace(job, reports=True) if report else job  # type: ignore[call-arg]
        finished = run(job, reader, options, budget=budget)
    if report:
        done = finished.counts.rows - finished.counts.left
        answers.write_report(report, finished.summaries, done)
    elif isinstance(job, AnswerJob) and job.watches and not finished.counts.left:
        finished.counts.drift = job.drift_in(finished.summaries)
    return finished.counts


def _job(
    command: str,
    reader: RowSource,
    settings: dict[str, Any],
    policy: PolicyLike,
    model: ModelLike,
    device: str | None,
    options: RunOptions,
) -> Job:
    if command == "sample":
        origin = _first_origin(reader)
        drew = model or (origin.model if origin and not origin.endpoint else None)
        lp = settings.pop("lp", None)
        pipeline = pipeline_for(command, settings, policy, drew, device, origin).with_model()
        if lp is not None and origin is None and policy is None:
            suited = for_translation(settings | {"lp": lp}, pipeline.model)
            pipeline = pipeline_for(command, suited, None, drew, device).with_model()
        if origin is None and policy is None and "max_tokens" not in settings:
            length = for_storing(pipeline.policy.sampling, pipeline.model).max_tokens
            pipeline = replace(pipeline, policy=pipeline.policy.replace(max_tokens=length))
        return SampleJob(pipeline)
    if command == "quantify":
        names = names_for(command, settings.pop("quantifiers", ()))
        return QuantifyJob(pipeline_for(command, settings, policy, model, device), names)
    pipeline = pipeline_for(command, settings, policy, model, device)
    if command == "check":
        return CheckJob(pipeline)
    sets_sampling = bool(
        pipeline.model or settings.keys() & settings_of(Sampling).keys() - {"n", "stop"}
    )
    kind = AnswerJob if command == "answer" else HedgeJob
    return kind(pipeline, sets_sampling, may_report=kind is HedgeJob and bool(options.output))


def _first_origin(reader: RowSource) -> Origin | None:
    """Return how the file's first belief was drawn, so that adding samples needs only `n`."""
    try:
        return belief_of(next(reader.records()), reader.settings.columns).origin
    except PrudentError:  # the run itself reports this, with its place
        return None


def _decide(
    layout: Input, options: RunOptions, settings: dict[str, Any], device: str | None
) -> RunSummary:
    showing = taken_for(Showing, settings)
    require_writable(showing.report, layout.path, ours=OUR_PAGE)
    if layout.merge or layout.samples:  # n is then the reader's
        settings.pop("n", None)
    job = DecideJob(pipeline_for_deciding(settings, device), showing)
    with reading(layout) as reader:
        _, _, summaries, counts = run(job, reader, options)
        if showing.summarises:
            is_pooled = pools_counts(job.score_with)
            counts.table = decisions.summary_table(summaries, job.metric, is_pooled=is_pooled)
            is_flattered = job.score_with == job.pipeline.policy.utility
            if is_flattered and any("references" in summary for summary in summaries):
                warn_once(
                    "the picks are scored by the metric that chose them, which flatters them; "
                    "name another with `score_with`"
                )
        if showing.report is not None:
            decided: list[Any] = []
            for record in islice(reader.records(), decisions.ROWS_DRAWN):
                with suppress(InputError, RowError):  # the run has reported it
                    belief = job.admit(belief_of(record, layout.columns))
                    shown = job.pipeline.tools().read(belief).shown
                    decided.append((shown, *job.pipeline.decide([belief])))
            utility = job.pipeline.options().utility()
            decisions.write_report(showing.report, counts.table, summaries, decided, utility)
    return counts

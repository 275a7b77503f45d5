"""Judging responses against gold answers, given as values or as a file."""

from collections.abc import Iterable
from typing import Any, overload

from prudent.api.arguments import FileName, beliefs_for, pipeline_for
from prudent.beliefs.belief import Belief
from prudent.core import checks
from prudent.core.errors import InputError
from prudent.core.notes import logger
from prudent.core.scope import current_scope
from prudent.core.settings.defaults import DEFAULT_JUDGE
from prudent.core.settings.files import Input, RunOptions
from prudent.formats.reading import reading
from prudent.jobs.judge import JudgeJob
from prudent.jobs.runner import RunSummary, run
from prudent.judges.correctness import Correctness
from prudent.study.labels import Judging, Verdict

_JUDGE_OF = {
    "nli_model": "nli",
    **dict.fromkeys(("judge_model", "judge_base_url", "judge_api_key_env"), "lm"),
}


@overload
def judge(beliefs: Belief, judge: str = ..., **settings: Any) -> Verdict: ...
@overload
def judge(
    beliefs: Iterable[Belief] | FileName, judge: str = ..., **settings: Any
) -> list[Verdict]: ...
def judge(
    beliefs: Belief | Iterable[Belief] | FileName,
    judge: str = DEFAULT_JUDGE,
    *,
    label: str | None = None,
    device: str | None = None,
    **settings: Any,
) -> Verdict | list[Verdict]:
    """Say whether each `response` is right, going by its `references`. No samples are needed.

    Args:
        beliefs: One, such as `Belief(question, response=text, references=[gold])`; a list of
            them; or a file.
        judge: Such as "exact", "f1:0.7" or "lm". The default needs no model.
        label: The field of people's labels, where that is not `correct`.
        **settings: `extract`, to judge only a part of each response; `nli_model` or
            `judge_model`; and for a file `response`, the field to judge, or `columns`.
    """
    rows = beliefs_for(beliefs, settings)
    job = _job(settings | {"judge": judge, "label": label}, device)
    for number, row in enumerate(rows, 1):
        try:
            job.judging.response_of(job.admit(row))
        except InputError as error:
            raise InputError(f"row {number if row.id is None else row.id}: {error}") from error
    verdicts = job.judging.verdicts(rows, job.pipeline.tools())
    return verdicts[0] if isinstance(beliefs, Belief) else verdicts


def judge_file(
    layout: Input, options: RunOptions, settings: dict[str, Any], device: str | None
) -> RunSummary:
    job = _job(settings, device)
    with reading(layout) as reader:
        finished = run(job, reader, options)
    logger.warning(job.judging.summary(finished.summaries))
    return finished.counts


def _job(settings: dict[str, Any], device: str | None) -> JudgeJob:
    judge = Correctness.parse(settings.pop("judge", DEFAULT_JUDGE))
    judging = Judging(judge, settings.pop("label", None))
    checks.fields_among("setting", settings, ("extract", *_JUDGE_OF))
    for name in settings:
        if _JUDGE_OF.get(name, judge.name) != judge.name:
            current_scope().unused(f"`{name}` applies to `judge` {_JUDGE_OF[name]}")
    pipeline = pipeline_for("answer", {"extract": "thinking"} | settings, device=device)
    return JudgeJob(pipeline, judging)

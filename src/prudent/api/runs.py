"""Scoring agents' finished runs, and calibrating a policy for them."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from prudent.api.arguments import FileName, PolicyLike, loaded_policy
from prudent.core import checks
from prudent.core.errors import InputError
from prudent.core.notes import logger
from prudent.core.scope import current_scope
from prudent.core.settings.base import settings_of
from prudent.core.settings.files import Input, RunOptions, TableSettings
from prudent.core.settings.studies import Counting, Target
from prudent.formats.files import is_frame, rows_of_frame
from prudent.formats.runs import UNPARSED, RunRow, reading_runs, run_row
from prudent.guarantees.calibration import Calibration
from prudent.jobs.runner import RunSummary, run
from prudent.jobs.runs import RunsJob
from prudent.policy.pipeline import Pipeline
from prudent.policy.policy import Policy
from prudent.policy.runs import Run, RunScore, RunScorer, peers_by_task, require_group

Runs: TypeAlias = Iterable[Mapping[str, Any]] | FileName

_FAILURES_SHOWN = 10


def runs(
    runs: Runs, *, group: str | None = None, policy: PolicyLike = None, **settings: Any
) -> list[RunScore]:
    """Score agents' finished runs: how likely each is to have succeeded, and its weakest steps.

    No model is loaded or asked. A malformed run gets an `error`, and the others are scored.

    Args:
        runs: A file, a frame or a list of rows. A row has `messages`, and may have an `id` and
            `write_calls`, the ids of the calls that would change something.
        group: The field that names a run's task. Runs of one task are compared with each other.
        policy: One from `calibrate(runs=True)`, which says which runs are `accepted`.
        **settings: For a file, `columns`, `encoding`, `input_format` or `sheet`.
    """
    calibration, field = _calibration_and_group(policy, group)
    read = [*_read(runs, field, settings)]
    scorer = RunScorer(calibration, peers_by_task(one for one in read if isinstance(one, Run)))
    if any(isinstance(one, Run) for one in read):
        require_group(group, scorer.tasks)
    return [scorer.score(r) if isinstance(r, Run) else scorer.failed(r, str(r.error)) for r in read]


def runs_file(
    path: FileName, options: RunOptions, policy: PolicyLike, settings: dict[str, Any]
) -> RunSummary:
    group = settings.pop("group", None)
    calibration, field = _calibration_and_group(policy, group)
    layout = _input(path, settings)
    job = RunsJob(Pipeline(Policy()), RunScorer(calibration), field, bool(group), layout.columns)
    with reading_runs(layout) as reader:
        return run(job, reader, options).counts


def calibrate_runs(
    rows: Any, risk: float | None, delta: float, output: Path | None, settings: dict[str, Any]
) -> Policy:
    """Return the policy for `calibrate(runs=True)`. `settings` has all its other arguments."""
    from prudent.study.marks import read_marks
    from prudent.study.run_labels import MARKED, with_run_marks
    from prudent.study.runs import calibrate

    given = {name: value for name, value in settings.items() if value not in (None, False, ())}
    label, group, unit = (given.pop(name, None) for name in ("label", "group", "unit"))
    changing, sheet = given.pop("changing", ()), given.pop("marks", None)
    if others := [name for name in given if name not in settings_of(TableSettings)]:
        raise InputError(f"`runs` cannot be used with `{others[0]}`; leave it out")
    if risk is None or (label is None) == (sheet is None):
        raise InputError(
            "`runs` needs a `risk`, and either as `label` the field that says which succeeded, or "
            "as `marks` a sheet from `prudent label --runs`"
        )
    Target(risk=risk, delta=delta), Counting(unit=unit)  # which check them
    marks = sheet and read_marks(os.fspath(sheet))
    usable = usable_runs(rows, group, given, keeps_messages=bool(marks))
    if marks:
        usable, label = with_run_marks(usable, marks), MARKED
    policy = calibrate(usable, checks.text("`label`", label), group, unit, risk, delta, changing)
    if output is not None:
        policy.save(output)
    return policy


def usable_runs(
    rows: Any, group: str | None, settings: Mapping[str, Any], *, keeps_messages: bool
) -> list[Run]:
    """Return the runs that can be read, and report the others."""
    read = [*_read(rows, group, settings, keeps_messages=keeps_messages)]
    usable = [one for one in read if isinstance(one, Run)]
    failed = [one for one in read if not isinstance(one, Run)]
    if not usable:
        raise InputError(
            f"run {failed[0].id}: {failed[0].error}" if failed else "there are no runs"
        )
    for row in failed[:_FAILURES_SHOWN]:
        logger.error(f"run {row.id}: {row.error}")
    if failed:
        logger.warning(f"{len(failed):,} of {len(read):,} rows failed and are left out")
        current_scope().rows.update(all=len(read), failed=len(failed), bad_input=len(failed))
    require_group(group, peers_by_task(usable))
    return usable


def _calibration_and_group(
    policy: PolicyLike, group: str | None
) -> tuple[Calibration | None, str | None]:
    if (loaded := loaded_policy(policy)) is None:
        return None, group
    if not (isinstance(loaded, Policy) and loaded.calibration and loaded.calibration.runs):
        raise InputError("`policy` is not for runs; make one with `prudent calibrate --runs`")
    return loaded.calibration, group or loaded.calibration.runs.group


def _input(path: FileName, settings: Mapping[str, Any]) -> Input:
    own = checks.fields_among("setting", settings, settings_of(TableSettings))
    return Input(path=os.fspath(path), **own)


def _read(
    given: Any, group: str | None, settings: Mapping[str, Any], *, keeps_messages: bool = False
) -> Iterator[Run | RunRow]:
    """Yield each run, or where it is malformed its row with the `error`."""
    checks.text("`group`", group or "")
    for number, row in enumerate(_rows(given, settings), 1):
        fields = run_row(row, number, settings.get("columns") or {})
        try:
            # The transcripts are let go, as a file of them may not fit in memory.
            kept = fields if keeps_messages else fields._replace(messages=None)
            yield Run.read(fields, group)._replace(row=kept)
        except InputError as error:
            yield fields._replace(messages=None, error=str(error))


def _rows(given: Any, settings: Mapping[str, Any]) -> Iterator[object]:
    if isinstance(given, str | os.PathLike):
        with reading_runs(_input(given, settings)) as reader:
            for record in reader.records():
                assert isinstance(record.content, dict)
                yield record.content[UNPARSED]
        return
    checks.fields_among("setting", settings, ["columns"])
    expected = 'a file or a list of rows, such as [{"messages": [...]}]'
    yield from rows_of_frame(given) if is_frame(given) else checks.items("runs", given, expected)

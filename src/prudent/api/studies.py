"""The verbs that work on labelled beliefs, given as values or as a file."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

from prudent.api.arguments import (
    FileName,
    ModelLike,
    PolicyLike,
    input_for,
    names_for,
    pipeline_for,
)
from prudent.core import checks
from prudent.core.belief import Belief, belief_list
from prudent.core.errors import InputError
from prudent.core.settings.base import taken, taken_for
from prudent.core.settings.files import RunOptions
from prudent.core.settings.studies import DEFAULT_DELTA, LabelSettings, Target, require_share
from prudent.formats.documents import require_writable
from prudent.formats.reading import reading
from prudent.formats.sheets import require_sheet_name
from prudent.policy.policy import Policy
from prudent.policy.stopping import DEFAULT_VOTE_THRESHOLD
from prudent.quantifiers.named import COMBINED
from prudent.report.evaluation import write_report
from prudent.report.pages import OUR_PAGE
from prudent.run.observe_job import observe_file
from prudent.run.workers import processes
from prudent.study import auditing, calibrating, evaluating
from prudent.study.labels import LabelSource
from prudent.study.marks import read_marks, with_marks, write_answers
from prudent.study.observing import Observed, Observer, observe_all
from prudent.study.target import plan_without_data

Rows: TypeAlias = Iterable[Belief] | FileName


def evaluate(
    beliefs: Rows,
    quantifiers: str | Sequence[str] = (),
    *,
    judge: str | None = None,
    label: str | None = None,
    group: str | None = None,
    all_rows: bool = False,
    report: FileName | None = None,
    policy: PolicyLike = None,
    model: ModelLike = None,
    device: str | None = None,
    **settings: Any,
) -> evaluating.Evaluation:
    """Measure how well quantifiers predict which responses are wrong.

    Args:
        quantifiers: By default the cheap ones that the beliefs support. Several are also combined.
        judge: Of responses against `references`, such as "exact" or "f1:0.7".
        label: A field of stored labels instead: one for the `response`, or one for each sample.
        group: A field whose rows belong together. By default rows go by their question.
        all_rows: Also use the rows that `calibrate` certifies on, which spends them.
        report: Write an HTML page here.
        model: The one that answers, for the quantifiers that need it.
        **settings: `marks`, a marked sheet from `label`; `workers`; or changes to the policy, such
            as `n=10`, `meaning="lexical"` or `rule="majority"`.
    """
    require_writable(page := None if report is None else Path(report), beliefs, ours=OUR_PAGE)
    settings |= {"judge": judge, "label": label, "group": group}
    serves, some = bool(settings.get("marks")), not checks.flag("all_rows", all_rows)
    observed = _observed(
        beliefs, quantifiers, settings, policy, model, device, serves=serves, fitting_only=some
    )
    findings = evaluating.evaluate(observed)
    if page is not None:
        write_report(page, findings)
    return findings.evaluation


def calibrate(
    beliefs: Rows,
    quantifiers: str | Sequence[str] = (),
    *,
    risk: float | None = None,
    delta: float = DEFAULT_DELTA,
    cost_wrong: float | None = None,
    cost_silence: float | None = None,
    calibrator: str = Target.calibrator,
    judge: str | None = None,
    label: str | None = None,
    group: str | None = None,
    output: FileName | None = None,
    policy: PolicyLike = None,
    model: ModelLike = None,
    device: str | None = None,
    **settings: Any,
) -> Policy:
    """Fit and certify a policy. `print(it.calibration)` says what it promises.

    The other arguments are those of `evaluate`.

    Args:
        risk: The share of answers that may be wrong.
        delta: The chance that this promise is untrue.
        cost_wrong: With `cost_silence`, in place of `risk`: answer where that costs less.
        calibrator: logistic, or isotonic, which is more flexible and wants more labels.
        output: Also save it here.

    Raises:
        UnreachableError: If these labels cannot certify the risk. It says what would.
    """
    costs = {"cost_wrong": cost_wrong, "cost_silence": cost_silence}
    target = Target(risk=risk, delta=delta, calibrator=calibrator, **costs)
    path = None if output is None else Path(output)
    require_writable(path, beliefs, ours=rb'\{\s*"kind": "policy"')
    settings |= {"judge": judge, "label": label, "group": group}
    observed = _observed(beliefs, quantifiers, settings, policy, model, device)
    certified = calibrating.calibrate(observed, target)
    if path is not None:
        certified.save(path)
    return certified


def plan(
    beliefs: Rows | None = None,
    quantifiers: str | Sequence[str] = (),
    *,
    risk: float,
    **settings: Any,
) -> str:
    """Say how many labels it takes to certify a risk; given beliefs, by their fitting part alone.

    The arguments are those of `calibrate`.
    """
    target = Target(risk=risk, **taken(Target, settings))
    if beliefs is None:
        return "\n".join(plan_without_data(risk, target.delta))
    return "\n".join(
        calibrating.plan(_observed(beliefs, quantifiers, settings, *_shared(settings)), target)
    )


def label(
    beliefs: Rows, output: FileName | None = None, *, overwrite: bool = False, **settings: Any
) -> int:
    """Write a sheet of a policy's answers for people to mark, and say how many there are.

    Args:
        output: An xlsx, CSV or TSV file; by default CSV on standard output.
        **settings: Those that `calibrate` will be given with the sheet as `marks`.
    """
    require_sheet_name(path := None if output is None else Path(output))
    require_writable(path, beliefs, ours=b"" if overwrite else None)
    observed = _observed(beliefs, None, settings, *_shared(settings), keeps_text=True)
    return write_answers(path, observed.observations)


def audit(
    beliefs: Rows,
    policy: PolicyLike = None,
    *,
    delta: float = DEFAULT_DELTA,
    judge: str | None = None,
    label: str | None = None,
    group: str | None = None,
    model: ModelLike = None,
    device: str | None = None,
    **settings: Any,
) -> auditing.Audit:
    """Bound a policy's risk on fresh, labelled beliefs. The arguments are those of `calibrate`."""
    require_share("delta", delta)
    settings |= {"judge": judge, "label": label, "group": group}
    observed = _observed(beliefs, None, settings, policy, model, device, kind=auditing.Auditor)
    return auditing.audit(observed, delta)


def _observed(
    rows: Rows,
    quantifiers: str | Sequence[str] | None,
    settings: dict[str, Any],
    *shared: Any,
    kind: type[Observer] = Observer,
    **manner: Any,
) -> Observed:
    labels, options = taken_for(LabelSettings, settings), taken_for(RunOptions, settings)
    layout = input_for(rows, settings, "samples") if isinstance(rows, str | os.PathLike) else None
    pipeline = pipeline_for("study", settings, *shared)
    # Several are always combined, so `combined` adds nothing; alone, it means the default ones.
    asked = () if quantifiers is None else names_for("study", quantifiers)
    tried = asked and names_for("study", [name for name in asked if name != COMBINED])
    is_labelled = not (labels.marks or manner.get("keeps_text"))
    observer = kind(
        pipeline=replace(pipeline, policy=_afresh(pipeline.policy))
        if kind is Observer
        else pipeline,
        quantifiers=tried,
        labelling=LabelSource(labels.judge, labels.label) if is_labelled else None,
        group=labels.group,
        **manner,
    )
    marks = read_marks(labels.marks) if labels.marks else None
    if layout is not None:
        with reading(layout) as reader:
            observed = observe_file(observer, reader, options)
    elif options.ray:
        raise InputError("`ray` works through a file; give its name in place of the beliefs")
    elif options.workers and options.workers > 1:
        with processes(options.workers) as mapper:
            observed = observe_all(observer, belief_list(rows), mapper)
    else:
        observed = observe_all(observer, belief_list(rows))
    return observed if marks is None else with_marks(observed, marks)


def _afresh(policy: Policy) -> Policy:
    """Its way of responding, with nothing that was fitted."""
    needs_vote = policy.early_stop and policy.vote_threshold is None
    vote = DEFAULT_VOTE_THRESHOLD if needs_vote else policy.vote_threshold
    fitted = {"quantifier": Policy.quantifier, "threshold": None, "calibration": None}
    return policy.replace(**fitted, vote_threshold=vote)


def _shared(settings: dict[str, Any]) -> list[Any]:
    return [settings.pop(name, None) for name in ("policy", "model", "device")]

"""The verbs that measure a policy on many rows, and change nothing."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from prudent.api.arguments import (
    FileName,
    ModelLike,
    PolicyLike,
    beliefs_for,
    input_for,
    loaded_policy,
    pipeline_for,
    rows_for,
    writable_path,
)
from prudent.api.observing import Rows, is_by_claims, observed_in
from prudent.beliefs.belief import Belief
from prudent.core import checks
from prudent.core.errors import InputError
from prudent.core.notes import keeping_notes
from prudent.core.settings.base import taken_for
from prudent.core.settings.studies import (
    DEFAULT_DELTA,
    Counting,
    FaithfulnessSettings,
    require_share,
)
from prudent.formats.columns import match_columns
from prudent.formats.files import beliefs_in, is_frame, read_beliefs, with_samples_of
from prudent.formats.reading import reading
from prudent.guarantees.calibration import VERDICT
from prudent.guarantees.sets import EACH_CLASS
from prudent.report.pages import OUR_PAGE
from prudent.report.studies import next_step, write_report
from prudent.study import audit as audits
from prudent.study import claims, evaluating
from prudent.study.audit import Auditor, ReplyAuditor
from prudent.study.faithfulness import Faithfulness, as_shown, measure, summarise


@keeping_notes()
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
    page = writable_path(report, beliefs, ours=OUR_PAGE)
    settings |= {"judge": judge, "label": label, "group": group}
    given = {"quantifiers": quantifiers or None, "policy": policy, "model": model, **settings}
    serves, some = bool(settings.get("marks")), not checks.flag("all_rows", all_rows)
    observed = observed_in(
        beliefs, quantifiers, settings, policy, model, device, serves=serves, fitting_only=some
    )
    findings = evaluating.evaluate(observed)
    labelling, field = observed.observer.labelling, given.get("response")
    if not (field or serves or observed.is_log) and labelling and labelling.field:
        field = _reply_field(beliefs, dict(given))
    findings = findings._replace(evaluation=replace(findings.evaluation, _reply_field=field))
    if page is not None:
        write_report(page, findings, next_step(findings.evaluation, beliefs, given))
    return findings.evaluation


def audit(
    beliefs: Rows,
    policy: PolicyLike = None,
    *,
    delta: float = DEFAULT_DELTA,
    unit: str | None = None,
    by: str | None = None,
    sequential: bool = False,
    judge: str | None = None,
    label: str | None = None,
    group: str | None = None,
    model: ModelLike = None,
    device: str | None = None,
    **settings: Any,
) -> audits.Audit:
    """Bound a policy's risk on fresh, labelled beliefs. The arguments are those of `calibrate`.

    Args:
        sequential: Take wider bounds, which stay valid if you audit again as the rows grow.
    """
    require_share("delta", delta)
    Counting(unit=unit, by=by, sequential=sequential)
    named, policy = policy, loaded_policy(policy)
    calibration = getattr(policy, "calibration", None)
    by = by or (calibration and calibration.by)
    by = None if calibration and calibration.sets and by == calibration.by == EACH_CLASS else by
    settings |= {"judge": judge, "label": label, "group": group}
    shared, given = (policy, model, device), {"policy": named, "model": model, **settings}
    if is_by_claims(policy, settings):
        if not (calibration and calibration.claims):
            raise InputError("to audit claims, give a `policy` from `prudent calibrate --claims`")
        if other := "by" * bool(by) or "unit" * bool(unit) or "judge" * bool(judge):
            raise InputError(f"`claims` cannot be used with `{other}`; leave it out")
        observed = observed_in(beliefs, None, settings, *shared, kind=claims.ClaimAuditor)
        return audits.with_next_step(claims.audit(observed, delta), observed, beliefs, given)
    kind = ReplyAuditor if calibration and calibration.quantifier == VERDICT else Auditor
    observed = observed_in(beliefs, None, settings, *shared, kind=kind, by=by)
    found = audits.audit(observed, delta, unit, sequential=sequential)
    return audits.with_next_step(found, observed, beliefs, given)


def faithfulness(
    beliefs: Sequence[Belief] | FileName,
    *,
    samples: FileName | None = None,
    model: ModelLike = None,
    policy: PolicyLike = None,
    device: str | None = None,
    **settings: Any,
) -> Faithfulness:
    """Measure how well each belief's hedged `response` matches fresh samples.

    What a belief lacks is drawn from `model`: a greedy response, and samples. One with samples and
    no response is hedged from half of them, and held to the rest.

    Args:
        samples: A file of fresh beliefs, matched with these by id.
        **settings: `decisiveness` ("phrases" or "lm"); `judge`, for references; `empty_bins`
            ("skip", "half" or "zero"); `prompt_to_hedge`; or changes to the policy.
    """
    how = taken_for(FaithfulnessSettings, settings)
    rows = beliefs_for(beliefs, settings, "prompts")
    pipeline = pipeline_for("faithfulness", settings, policy, model, device)
    if samples is not None:
        fresh = read_beliefs(samples, n=pipeline.first_n)
        rows = with_samples_of(map(as_shown, rows), fresh, os.fspath(samples))
    if isinstance(beliefs, str | os.PathLike):
        pipeline = pipeline.with_model()
    return summarise(measure(pipeline, rows, how), how.empty_bins)


def _reply_field(rows: Rows, settings: dict[str, Any]) -> str | None:
    """Return the name of the field in which the first row has a reply of its own, if it has one."""
    if isinstance(rows, str | os.PathLike) and Path(rows).is_file():
        layout = input_for(rows, settings, "samples")
        if next(beliefs_in(layout)).response is not None:
            with reading(layout) as reader:
                names = tuple(next(reader.rows())[1])
            return match_columns(names, layout.columns, table=False).found.get("response")
    elif isinstance(rows, list | tuple) or is_frame(rows):
        return "response" if rows_for(rows, settings)[0].response is not None else None
    return None

"""The verbs that work on labelled beliefs."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from prudent.api.arguments import belief_list, policy_with
from prudent.core import checks
from prudent.core.belief import Belief
from prudent.models.base import LanguageModel
from prudent.policy.policy import Policy
from prudent.study import auditing, calibrating, evaluating
from prudent.study.labels import LabelSource
from prudent.study.observing import Observer, observe_all
from prudent.study.setup import quantifiers_to_try, uncalibrated
from prudent.study.target import DEFAULT_DELTA, Target, require_share


def evaluate(
    beliefs: Iterable[Belief],
    quantifiers: str | Sequence[str] = (),
    *,
    judge: str | None = None,
    label: str | None = None,
    group: str | None = None,
    all_rows: bool = False,
    report: str | os.PathLike[str] | None = None,
    policy: Policy | None = None,
    model: LanguageModel | None = None,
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
        **settings: Changes to the policy, such as `n=10`, `meaning="lexical"` or `rule="majority"`.
    """
    observer = replace(
        _observer(policy, settings, quantifiers, LabelSource(judge, label), group),
        model=model,
        device=device,
        serves=False,
        fitting_only=not checks.flag("all_rows", all_rows),
    )
    findings = evaluating.evaluate(observe_all(observer, belief_list(beliefs)))
    if report is not None:
        from prudent.report.evaluation import write_report

        write_report(Path(report), findings)
    return findings.evaluation


def calibrate(
    beliefs: Iterable[Belief],
    quantifiers: str | Sequence[str] = (),
    *,
    risk: float | None = None,
    delta: float = DEFAULT_DELTA,
    cost_wrong: float | None = None,
    cost_silence: float | None = None,
    calibrator: str = "logistic",
    judge: str | None = None,
    label: str | None = None,
    group: str | None = None,
    policy: Policy | None = None,
    model: LanguageModel | None = None,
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

    Raises:
        UnreachableError: If these labels cannot certify the risk. It says what would.
    """
    target = Target(
        risk=risk,
        delta=delta,
        cost_wrong=cost_wrong,
        cost_silence=cost_silence,
        calibrator=calibrator,
    )
    observer = _observer(policy, settings, quantifiers, LabelSource(judge, label), group)
    observer = replace(observer, model=model, device=device)
    return calibrating.calibrate(observe_all(observer, belief_list(beliefs)), target)


def audit(
    beliefs: Iterable[Belief],
    policy: Policy,
    *,
    delta: float = DEFAULT_DELTA,
    judge: str | None = None,
    label: str | None = None,
    group: str | None = None,
    model: LanguageModel | None = None,
    device: str | None = None,
) -> auditing.Audit:
    """Bound a policy's risk on fresh, labelled beliefs. The arguments are those of `calibrate`."""
    require_share("delta", delta)
    running, n = policy_with(policy, {})
    auditor = auditing.Auditor(
        policy=running,
        model=model,
        device=device,
        n=n,
        labelling=LabelSource(judge, label),
        group=group,
    )
    return auditing.audit(observe_all(auditor, belief_list(beliefs)), delta)


def _observer(
    policy: Policy | None,
    settings: dict[str, Any],
    quantifiers: str | Sequence[str],
    labelling: LabelSource,
    group: str | None,
) -> Observer:
    running, n = policy_with(policy, settings)
    names = [quantifiers] if isinstance(quantifiers, str) else quantifiers
    tried = quantifiers_to_try(checks.texts("quantifiers", names))
    return Observer(
        policy=uncalibrated(running), n=n, quantifiers=tried, labelling=labelling, group=group
    )

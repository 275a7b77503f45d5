"""Running a policy on labelled rows, which every verb that measures a policy begins with."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from prudent.api.arguments import (
    FileName,
    PolicyLike,
    input_for,
    loaded_policy,
    names_for,
    pipeline_for,
    rows_for,
)
from prudent.beliefs.belief import Belief
from prudent.core.errors import InputError
from prudent.core.settings.base import taken_for
from prudent.core.settings.files import RunOptions
from prudent.core.settings.studies import (
    LabelSettings,
)
from prudent.formats.reading import reading
from prudent.jobs.observe import observe_file
from prudent.jobs.workers import processes
from prudent.policy.policy import Policy
from prudent.policy.stopping import DEFAULT_VOTE_THRESHOLD
from prudent.quantifiers.registry import COMBINED
from prudent.study import claims, sets
from prudent.study.audit import Auditor, ReplyAuditor
from prudent.study.labels import LabelSource
from prudent.study.log_labels import keep_sample
from prudent.study.marks import read_marks, with_marks
from prudent.study.observing import Observed, Observer, observe_all
from prudent.study.replies import ReplyObserver

Rows: TypeAlias = Iterable[Belief] | FileName


def observed_in(
    rows: Rows,
    quantifiers: str | Sequence[str] | None,
    settings: dict[str, Any],
    *shared: Any,
    kind: type[Observer] = Observer,
    **manner: Any,
) -> Observed:
    """Run a policy on labelled rows, and return what an observer of this `kind` records.

    `shared` holds the policy, the model and the device. `manner` goes to the observer.
    """
    labels, options = taken_for(LabelSettings, settings), taken_for(RunOptions, settings)
    layout = input_for(rows, settings, "samples") if isinstance(rows, str | os.PathLike) else None
    given = [] if layout else rows_for(rows, settings)
    manner["changing"] = settings.pop("changing", ())
    task = "check" if issubclass(kind, ReplyObserver) else "study"
    pipeline = pipeline_for(task, settings, *shared)
    # Several are always combined, so `combined` adds nothing; alone, it means the default ones.
    asked = () if quantifiers is None else names_for("study", quantifiers)
    tried = asked and names_for("study", [name for name in asked if name != COMBINED])
    is_unlabelled = manner.get("keeps_text") or kind is sets.SetObserver
    is_labelled = not is_unlabelled and (labels.judge or not labels.marks)
    by_claims = issubclass(kind, claims.ClaimObserver)
    key = labels.label or ("correct" if by_claims else None)
    if kind not in (Auditor, claims.ClaimAuditor, ReplyAuditor):
        pipeline = replace(pipeline, policy=_without_fit(pipeline.policy))
    observer = kind(
        pipeline=pipeline,
        quantifiers=tried,
        labelling=LabelSource(labels.judge, key) if is_labelled else None,
        group=labels.group,
        **manner,
    )
    marks = read_marks(labels.marks) if labels.marks else None
    if layout is not None:
        with reading(layout) as reader:
            log = None if by_claims or is_unlabelled else reader.log
            if log and (marks or (log.is_own and not (labels.label or labels.judge))):
                keep_sample(log, marks or {}, layout.columns)
                observer, marks = replace(observer, labelling=LabelSource(field="correct")), None
            observed = observe_file(observer, reader, options)._replace(is_log=bool(log))
    elif options.ray:
        raise InputError("`ray` works through a file; give its name in place of the beliefs")
    elif options.workers and options.workers > 1:
        with processes(options.workers) as mapper:
            observed = observe_all(observer, given, mapper)
    else:
        observed = observe_all(observer, given)
    if marks is None:
        return observed
    return (claims.with_claim_marks if by_claims else with_marks)(observed, marks)


def shared_among(settings: dict[str, Any]) -> list[Any]:
    """Take the policy, the model and the device out of `settings`."""
    return [settings.pop(name, None) for name in ("policy", "model", "device")]


def is_by_claims(policy: PolicyLike, settings: dict[str, Any]) -> bool:
    return bool(settings.get("claims", getattr(loaded_policy(policy), "claims", False)))


def _without_fit(policy: Policy) -> Policy:
    """Return a policy that responds in the same way, without anything that was fitted."""
    needs_vote = policy.early_stop and policy.vote_threshold is None
    vote = DEFAULT_VOTE_THRESHOLD if needs_vote else policy.vote_threshold
    return policy.replace(
        quantifier=Policy.quantifier,
        threshold=None,
        calibration=None,
        drop_below=None,
        vote_threshold=vote,
    )

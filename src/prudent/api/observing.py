"""From a study's arguments to its rows, answered, scored and labelled."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from prudent.api.arguments import (
    FileName,
    PolicyLike,
    input_for,
    names_for,
    pipeline_for,
    rows_for,
)
from prudent.core.belief import Belief
from prudent.core.errors import InputError
from prudent.core.settings.base import taken_for
from prudent.core.settings.files import RunOptions
from prudent.core.settings.studies import (
    LabelSettings,
)
from prudent.formats.reading import reading
from prudent.policy.policy import Policy
from prudent.policy.stopping import DEFAULT_VOTE_THRESHOLD
from prudent.quantifiers.named import COMBINED
from prudent.run.observe_job import observe_file
from prudent.run.workers import processes
from prudent.study import (
    auditing,
    claims,
    sets,
)
from prudent.study.labels import LabelSource
from prudent.study.marks import read_marks, with_marks
from prudent.study.observing import Observed, Observer, observe_all

Rows: TypeAlias = Iterable[Belief] | FileName


def observed_in(
    rows: Rows,
    quantifiers: str | Sequence[str] | None,
    settings: dict[str, Any],
    *shared: Any,
    kind: type[Observer] = Observer,
    **manner: Any,
) -> Observed:
    labels, options = taken_for(LabelSettings, settings), taken_for(RunOptions, settings)
    layout = input_for(rows, settings, "samples") if isinstance(rows, str | os.PathLike) else None
    given = [] if layout else rows_for(rows, settings)
    pipeline = pipeline_for("study", settings, *shared)
    # Several are always combined, so `combined` adds nothing; alone, it means the default ones.
    asked = () if quantifiers is None else names_for("study", quantifiers)
    tried = asked and names_for("study", [name for name in asked if name != COMBINED])
    is_unlabelled = manner.get("keeps_text") or kind is sets.SetObserver
    is_labelled = not is_unlabelled and (labels.judge or not labels.marks)
    by_claims = issubclass(kind, claims.ClaimObserver)
    key = labels.label or ("correct" if by_claims else None)
    observer = kind(
        pipeline=pipeline
        if kind in (auditing.Auditor, claims.ClaimAuditor)
        else replace(pipeline, policy=_afresh(pipeline.policy)),
        quantifiers=tried,
        labelling=LabelSource(labels.judge, key) if is_labelled else None,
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
            observed = observe_all(observer, given, mapper)
    else:
        observed = observe_all(observer, given)
    if marks is None:
        return observed
    return (claims.with_claim_marks if by_claims else with_marks)(observed, marks)


def _afresh(policy: Policy) -> Policy:
    """Its way of responding, with nothing that was fitted."""
    needs_vote = policy.early_stop and policy.vote_threshold is None
    vote = DEFAULT_VOTE_THRESHOLD if needs_vote else policy.vote_threshold
    fitted = {"quantifier": Policy.quantifier, "threshold": None, "calibration": None}
    fitted |= {"drop_below": None}
    return policy.replace(**fitted, vote_threshold=vote)


def shared_among(settings: dict[str, Any]) -> list[Any]:
    return [settings.pop(name, None) for name in ("policy", "model", "device")]


def is_by_claims(policy: PolicyLike, settings: dict[str, Any]) -> bool:
    start = Policy.load(policy) if isinstance(policy, str | os.PathLike) else policy
    return bool(settings.get("claims", getattr(start, "claims", False)))

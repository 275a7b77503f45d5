"""The verbs that certify a policy on labelled rows, and that plan how many labels it takes."""

import os
import re
from collections.abc import Iterator, Sequence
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
from prudent.api.observing import Rows, is_by_claims, observed_in, shared_among
from prudent.core import checks
from prudent.core.errors import InputError
from prudent.core.identity import ModelSpec
from prudent.core.settings.base import taken, taken_for
from prudent.core.settings.studies import (
    DEFAULT_DELTA,
    Counting,
    Target,
    require_share,
)
from prudent.formats.files import beliefs_in, is_frame
from prudent.formats.reading import reading
from prudent.guarantees.sets import EACH_CLASS
from prudent.policy.policy import Policy
from prudent.study import calibrate as calibrating
from prudent.study import cascading, claims, sets
from prudent.study.calibrate import VOTE, calibrate_ask_back, vote_threshold_for
from prudent.study.counting import plan_without_data
from prudent.study.observing import Observed
from prudent.study.replies import ReplyObserver

_OUR_POLICY = rb'\{\s*"kind": "policy"'
# No bound is known for a method together with any of those that are listed beside it.
_APART = {
    "classes": ("sequential", "then", "judge", "label", "marks", "quantifiers"),
    "then": ("by", "sequential", "marks", "cost_wrong"),
    "cost_wrong": ("by", "sequential"),
    "claims": ("classes", "then", "cost_wrong", "by", "unit", "sequential", "judge", "quantifiers"),
}


def calibrate(
    beliefs: Rows,
    quantifiers: str | Sequence[str] = (),
    *,
    risk: float | None = None,
    delta: float = DEFAULT_DELTA,
    cost_wrong: float | None = None,
    cost_silence: float | None = None,
    calibrator: str = Target.calibrator,
    unit: str | None = None,
    by: str | None = None,
    sequential: bool = False,
    classes: str | Sequence[str] = (),
    coverage: float | None = None,
    then: Rows | None = None,
    then_n: int | None = None,
    ask_back: float | None = None,
    changing: str | Sequence[str] = (),
    runs: bool = False,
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
        unit: Count each "question" once, or every "request". By default a log counts requests,
            and other rows must pass both ways.
        by: A field whose every value gets a promise of its own; with `classes`, also "class".
        sequential: Stay valid however often rows are added and this is called again. The tries
            are recorded in `output`, also where they fail.
        judge: Beside `label` or `marks`, which then cover a random share, it stretches those.
        classes: With `coverage`, in place of `risk`: answer with sets of these.
        then: A larger model's beliefs about the same questions, for a cascade.
        then_n: Read only so many of its samples; else `n`. With 1, it is one plain call.
        ask_back: In place of `risk`: the share of clear questions that `clarify` may ask back
            on. The rows are then such questions, and need neither samples nor labels.
        changing: Regular expressions for the parts of a system prompt that may change without
            voiding the certificate. A part in which the rows vary needs none.
        runs: The rows are agents' finished runs, `label` says which succeeded, and `risk` is the
            share of the accepted runs that may be failures. `prudent.runs` applies the policy.
        output: Also save it here.
        **settings: Also `response`, the field with each row's own reply, to certify `check`; a
            `model` then gives the reviews and samples. Or `claims=True`, for a `risk` that is a
            share of the kept claims. `label` is then a key of each of a row's `claims`.

    Raises:
        UnreachableError: If these labels cannot certify the risk. It says what would.
    """
    if runs:
        from prudent.api.runs import calibrate_runs

        settings |= {"label": label, "group": group, "unit": unit, "by": by, "judge": judge}
        settings |= {"quantifiers": quantifiers, "sequential": sequential, "then": then}
        settings |= {"cost_wrong": cost_wrong, "classes": classes, "ask_back": ask_back}
        settings |= {"cost_silence": cost_silence, "coverage": coverage, "then_n": then_n}
        settings |= {"policy": policy, "model": model, "calibrator": calibrator != "logistic"}
        settings["changing"] = _patterns(changing)
        path = writable_path(output, beliefs, ours=_OUR_POLICY)
        return calibrate_runs(beliefs, risk, delta, path, settings)
    if ask_back is not None:
        others = [quantifiers, risk, cost_wrong, cost_silence, classes, by, sequential, then, judge]
        if any([*others, coverage, unit, then_n, label, group]):
            raise InputError(
                "`ask_back` is calibrated on its own; to add it to a certified policy, give that "
                "as `policy`"
            )
        return _for_asking_back(beliefs, ask_back, delta, output, settings, policy, model, device)
    aims: dict[str, Any] = {"cost_wrong": cost_wrong, "cost_silence": cost_silence}
    aims |= {"classes": classes, "coverage": coverage}
    target = Target(risk=risk, delta=delta, calibrator=calibrator, **aims)
    counting = Counting(unit=unit, by=by, sequential=sequential)
    path = writable_path(output, beliefs, then, ours=_OUR_POLICY)
    settings |= {"judge": judge, "label": label, "group": group}
    by_claims = is_by_claims(policy, settings)
    _require_compatible(
        target, counting, settings | {"claims": by_claims}, quantifiers, then, then_n
    )
    shared, earlier = (policy, model, device), _earlier_try(path) if sequential else None
    if earlier and earlier.calibration and _leaves_precision_open(policy, settings):
        settings["precision"] = earlier.calibration.settings.get("precision", "float32")
    settings["changing"] = _patterns(changing)
    if settings.get("response") and (other := "classes" * bool(classes) or "then" * bool(then)):
        raise InputError(f"`response` cannot be used with `{other}`; leave one out")
    if by_claims:
        assert target.risk is not None
        observed = observed_in(beliefs, None, settings, *shared, kind=claims.ClaimObserver)
        certified = claims.calibrate(observed, target.risk, target.delta)
    elif target.coverage is not None:
        each = by in (EACH_CLASS, "references")
        manner = {"classes": target.classes, "each_class": each, "by": None if each else by}
        observed = observed_in(beliefs, None, settings, *shared, kind=sets.SetObserver, **manner)
        certified = sets.calibrate(observed, target.coverage, target.delta, unit)
    elif then is not None:
        own = settings | {"group": None} | ({} if then_n is None else {"n": then_n})
        taken(ModelSpec, own)  # which are the first model's
        small = observed_in(beliefs, quantifiers, settings, *shared)
        large = observed_in(then, quantifiers, own, policy, None, device, is_second=True)
        certified = cascading.calibrate(small, large, target, unit)
    else:
        beliefs = (
            list(beliefs) if isinstance(beliefs, Iterator) else beliefs
        )  # it may be read again
        asked = dict(settings)
        observed = _observed_to_certify(beliefs, quantifiers, settings, *shared, by=by)
        if not (sequential or by) and _may_fit_vote(observed, asked, policy):
            every = asked | {"early_stop": False}
            whole = observed_in(beliefs, VOTE, every, *shared)
            if vote := vote_threshold_for(whole, target, unit):
                observed = observed_in(
                    beliefs, quantifiers, asked | {"vote_threshold": vote}, *shared
                )
        try:
            counting = _for_a_log(counting, observed)
            certified = calibrating.calibrate(observed, target, counting, earlier)
        except calibrating.PendingError as pending:
            if pending.policy and path:
                pending.policy.save(path)
            raise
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
    counting = taken_for(Counting, settings)
    if counting.by or counting.sequential or settings.get("then"):
        raise InputError(
            "a plan is for a single ordinary calibration; leave out `by`, `sequential` and `then`"
        )
    if settings.get("runs"):
        raise InputError("a plan is for answers; with `runs`, a failed try says what it takes")
    if is_by_claims(settings.get("policy"), settings):
        raise InputError(
            "a plan is for whole answers; with `claims`, a failed try says what it takes"
        )
    if beliefs is None:
        return "\n".join(plan_without_data(risk, target.delta))
    settings.pop("changing", None)
    observed = _observed_to_certify(beliefs, quantifiers, settings, *shared_among(settings))
    return "\n".join(calibrating.plan(observed, target, _for_a_log(counting, observed).unit))


def _observed_to_certify(
    rows: Rows,
    quantifiers: str | Sequence[str],
    settings: dict[str, Any],
    *shared: Any,
    **manner: Any,
) -> Observed:
    """Observe the rows' own replies where those are meant, or else the policy's choices."""
    if not quantifiers and (settings.get("response") or _has_only_a_reply(rows, dict(settings))):
        settings["early_stop"] = False  # the vote's own way of stopping
        return observed_in(rows, None, settings, *shared, kind=ReplyObserver, **manner)
    return observed_in(rows, quantifiers, settings, *shared, **manner)


def _for_a_log(counting: Counting, observed: Observed) -> Counting:
    """Count every request of a log, since its rows are the traffic that the risk is about."""
    is_open = counting.unit is None and observed.observer.group is None
    return replace(counting, unit="request") if observed.is_log and is_open else counting


def _has_only_a_reply(rows: Rows, settings: dict[str, Any]) -> bool:
    """Return whether the first row has a reply of its own, and no samples to choose among."""
    if isinstance(rows, str | os.PathLike) and Path(rows).is_file():  # a pipe is read only once
        with reading(layout := replace(input_for(rows, settings, "samples"), n=None)) as reader:
            if reader.log is not None:
                return not reader.log.has_chosen
        first = next(beliefs_in(layout), None)
    elif isinstance(rows, list | tuple) or is_frame(rows):
        first = next(iter(rows_for(rows, settings)), None)
    else:
        return False
    return first is not None and first.response is not None and not first.samples


def _patterns(changing: str | Sequence[str]) -> tuple[str, ...]:
    patterns = checks.texts("`changing`", [changing] if isinstance(changing, str) else changing)
    for pattern in patterns:
        try:
            re.compile(pattern)
        except re.error as error:
            raise InputError(f"`changing` {pattern!r} is no regular expression: {error}") from None
    return patterns


def _require_compatible(
    target: Target,
    counting: Counting,
    settings: dict[str, Any],
    quantifiers: str | Sequence[str],
    then: Rows | None,
    then_n: int | None,
) -> None:
    """Refuse two methods together unless the bound holds for the pair."""
    given = {name: bool(settings.get(name)) for name in ("judge", "label", "marks", "claims")}
    given |= {name: bool(value) for name, value in vars(counting).items()}
    given |= {"then": then is not None, "classes": bool(target.classes)}
    given |= {"cost_wrong": target.cost_wrong is not None, "quantifiers": bool(quantifiers)}
    for name, others in _APART.items():
        if given[name] and (other := next(filter(given.get, others), None)):
            raise InputError(f"`{name}` cannot be used with `{other}`; leave one out")
    if given["judge"] and (given["label"] or given["marks"]):
        for name in filter(given.get, ("sequential", "then")):
            raise InputError(f"`{name}` takes labels from one source; leave out `judge`")
    if then_n is not None and then is None:
        raise InputError("`then_n` applies to `then`")


def _may_fit_vote(observed: Observed, settings: dict[str, Any], policy: PolicyLike) -> bool:
    """Return whether the share of votes at which sampling stops may be fitted on these rows.

    Stored labels rule that out, since stopping elsewhere could change the labelled response.
    """
    labelling = observed.observer.labelling
    if not observed.observer.pipeline.policy.early_stop or observed.has_marks:
        return False
    start = loaded_policy(policy)
    given = settings.get("vote_threshold", start and start.vote_threshold)
    return given is None and labelling is not None and labelling.field is None


def _leaves_precision_open(policy: object, settings: dict[str, Any]) -> bool:
    own = policy.scoring.precision if isinstance(policy, Policy) else "auto"
    return (settings.get("precision") or own) == "auto"


def _earlier_try(path: Path | None) -> Policy | None:
    if path is None:
        raise InputError("`sequential` records its tries in the policy's file; name it as `output`")
    earlier = Policy.load(path) if path.is_file() and path.stat().st_size else None
    if earlier and not (earlier.calibration and earlier.calibration.ledger):
        raise InputError(f"{path} holds a policy that is not `sequential`; choose another name")
    return earlier


def _for_asking_back(
    rows: Rows,
    rate: float,
    delta: float,
    output: FileName | None,
    settings: dict[str, Any],
    *shared: Any,
) -> Policy:
    require_share("ask_back", rate)
    require_share("delta", delta)
    path = writable_path(output, rows, ours=_OUR_POLICY)
    clear = beliefs_for(rows, settings, "prompts")
    pipeline = pipeline_for("answer", settings, *shared).with_model()
    found = calibrate_ask_back(pipeline, clear, rate, delta)
    if path is not None:
        found.save(path)
    return found

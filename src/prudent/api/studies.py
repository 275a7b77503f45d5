"""The verbs that measure a policy on many rows: evaluating, calibrating and auditing."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

from prudent.api.arguments import (
    FileName,
    ModelLike,
    PolicyLike,
    beliefs_for,
    input_for,
    loaded_policy,
    names_for,
    pipeline_for,
    rows_for,
    writable_path,
)
from prudent.beliefs.belief import Belief
from prudent.core import checks
from prudent.core.errors import InputError
from prudent.core.identity import ModelSpec
from prudent.core.notes import keeping_notes
from prudent.core.settings.base import taken, taken_for
from prudent.core.settings.files import RunOptions
from prudent.core.settings.studies import (
    DEFAULT_DELTA,
    Counting,
    FaithfulnessSettings,
    LabelSettings,
    Target,
    require_share,
)
from prudent.formats.columns import match_columns
from prudent.formats.files import beliefs_in, is_frame, read_beliefs, with_samples_of
from prudent.formats.reading import reading
from prudent.guarantees.calibration import VERDICT
from prudent.guarantees.sets import EACH_CLASS
from prudent.jobs.observe import observe_file
from prudent.jobs.workers import processes
from prudent.policy.policy import Policy
from prudent.policy.stopping import DEFAULT_VOTE_THRESHOLD
from prudent.quantifiers.registry import COMBINED
from prudent.report.pages import OUR_PAGE
from prudent.report.studies import next_step, write_report
from prudent.study import audit as audits
from prudent.study import calibrate as calibrating
from prudent.study import cascading, claims, evaluating, sets
from prudent.study.audit import Auditor, ReplyAuditor
from prudent.study.calibrate import VOTE, calibrate_ask_back, vote_threshold_for
from prudent.study.counting import plan_without_data
from prudent.study.faithfulness import Faithfulness, as_shown, measure, summarise
from prudent.study.labels import LabelSource
from prudent.study.log_labels import keep_sample
from prudent.study.marks import read_marks, with_marks
from prudent.study.observing import Observed, Observer, observe_all
from prudent.study.replies import ReplyObserver

Rows: TypeAlias = Iterable[Belief] | FileName
_OUR_POLICY = rb'\{\s*"kind": "policy"'
# No bound is known for a method together with any of those that are listed beside it.
_APART = {
    "classes": ("sequential", "then", "judge", "label", "marks", "quantifiers"),
    "then": ("by", "sequential", "marks", "cost_wrong"),
    "cost_wrong": ("by", "sequential"),
    "claims": ("classes", "then", "cost_wrong", "by", "unit", "sequential", "judge", "quantifiers"),
}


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
        unit: Count each "question" once, or every "request". By default both must pass.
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
        raise InputError("a plan is for one plain try; leave out `by`, `sequential` and `then`")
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
    return "\n".join(calibrating.plan(observed, target, counting.unit))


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


def _patterns(changing: str | Sequence[str]) -> tuple[str, ...]:
    patterns = checks.texts("`changing`", [changing] if isinstance(changing, str) else changing)
    for pattern in patterns:
        try:
            re.compile(pattern)
        except re.error as error:
            raise InputError(f"`changing` {pattern!r} is no regular expression: {error}") from None
    return patterns


def shared_among(settings: dict[str, Any]) -> list[Any]:
    """Take the policy, the model and the device out of `settings`."""
    return [settings.pop(name, None) for name in ("policy", "model", "device")]


def is_by_claims(policy: PolicyLike, settings: dict[str, Any]) -> bool:
    return bool(settings.get("claims", getattr(loaded_policy(policy), "claims", False)))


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

"""What a server's log says of its latest traffic, and whether the certificate still holds on it."""

import json
from collections import Counter, deque
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from itertools import groupby
from statistics import fmean
from typing import Any

from prudent.core.errors import InputError
from prudent.core.settings.studies import DEFAULT_DELTA
from prudent.formats.logs import Log
from prudent.formats.records import Record, belief_of
from prudent.guarantees.calibration import VERDICT, Drift
from prudent.policy.answer import UNCERTIFIED
from prudent.policy.pipeline import Pipeline
from prudent.policy.policy import Policy
from prudent.policy.recording import policy_mark
from prudent.policy.settling import USUAL_THRESHOLD
from prudent.report.markdown import html_of
from prudent.study.audit import Auditor, ReplyAuditor, audit
from prudent.study.labels import LabelSource
from prudent.study.log_labels import beliefs_of, keep_sample
from prudent.study.observing import observe_all

MOST_REPLIES, MOST_DOUBTFUL = 10_000, 20

_MOST_PERIODS, _MOST_CAUSES = 24, 3

Verdict = Mapping[str, Any]


def traffic_in(log: Log, pipeline: Pipeline) -> dict[str, Any]:
    """Return the figures of the log's latest replies, as JSON types. No model is asked."""
    every, policy = log.replies, pipeline.policy
    log.replies = every[-MOST_REPLIES:]
    verdicts, doubtful = [], deque[Record](maxlen=MOST_DOUBTFUL)
    for record in log.records():
        row = json.loads(str(record.content))
        verdicts.append(verdict := row["verdict"] | {"time": row["time"]})
        if _is_doubtful(verdict, policy):
            doubtful.append(record)
    log.replies = every
    own = [v for v in verdicts if policy.calibration and v["policy"] == policy_mark(policy)]
    causes = Counter(filter(None, map(_why_uncertified, own)))
    drift = Drift(policy.calibration)
    for verdict in own:
        if not _why_uncertified(verdict):
            drift.observe(verdict["confidence"], verdict["abstained"])
    return {
        "logged": len(every),
        "since": verdicts[0]["time"] if verdicts else None,
        **_figures(verdicts),
        "doubtful": sum(_is_doubtful(verdict, policy) for verdict in verdicts),
        "periods": _periods(verdicts),
        "latest": [*map(_shown, reversed(doubtful))],
        "labels": len(log.labels),
        "under_policy": len(own),
        "uncertified": causes.total(),
        "causes": causes.most_common(_MOST_CAUSES),
        "drift": drift.warning,
        "audit": _audit(log, pipeline),
    }


def _is_withheld(verdict: Verdict) -> bool:
    return bool(verdict["abstained"] and not verdict.get("refused"))


def _is_doubtful(verdict: Verdict, policy: Policy) -> bool:
    least = USUAL_THRESHOLD if policy.threshold is None else policy.threshold
    is_low = verdict["abstained"] or (verdict["confidence"] or 0) < least
    return bool(is_low and not verdict.get("refused"))


def _why_uncertified(verdict: Verdict) -> str | None:
    notes = (note for note in verdict["notes"] if note.startswith(UNCERTIFIED))
    return next((note.partition(": ")[2] for note in notes), None)


def _figures(verdicts: Sequence[Verdict]) -> dict[str, Any]:
    spent = sum((Counter(verdict.get("usage", {})) for verdict in verdicts), Counter[str]())
    known = [v["confidence"] for v in verdicts if v["confidence"] is not None]
    return {
        "replies": len(verdicts),
        "withheld": sum(map(_is_withheld, verdicts)),
        "confidence": fmean(known) if known else None,
        "samples": sum(verdict["samples_used"] for verdict in verdicts),
        "requests": spent["requests"],
        "tokens": spent["prompt_tokens"] + spent["completion_tokens"],
    }


def _periods(verdicts: Sequence[Verdict]) -> list[dict[str, Any]]:
    """Return the figures of each hour in UTC, or of each day if the replies span more than one."""
    ordered = sorted(verdicts, key=lambda verdict: verdict["time"], reverse=True)
    ends = [datetime.fromisoformat(own["time"]) for own in ordered[:1] + ordered[-1:]]
    is_long = bool(ends) and ends[0] - ends[1] > timedelta(days=1)

    def period_of(verdict: Verdict) -> str:
        return f"{datetime.fromisoformat(verdict['time']):%Y-%m-%d{'' if is_long else ' %H:00'}}"

    found = [{"period": name, **_figures([*own])} for name, own in groupby(ordered, period_of)]
    return found[:_MOST_PERIODS]


def _shown(record: Record) -> dict[str, Any]:
    belief = belief_of(record, {})
    verdict = belief.extra["verdict"]
    return {
        "id": belief.id,
        "time": belief.extra["time"],
        "question": belief.question,
        "html": html_of(belief.response or ""),
        "confidence": verdict["confidence"],
        "withheld": _is_withheld(verdict),
        "why": verdict.get("why_low") or verdict["reason"] or next(iter(verdict["notes"]), None),
    }


def _audit(log: Log, pipeline: Pipeline) -> dict[str, str | None] | None:
    """Audit the labelled replies that this policy judged, with bounds that allow repeated looks."""
    policy, calibration = pipeline.policy, pipeline.policy.calibration
    if calibration is None or calibration.risk is None:
        return None
    if calibration.claims or calibration.sets:
        return {"verdict": None, "text": "labels of whole replies cannot test this kind of promise"}
    unlabelled = {"verdict": None, "text": "no reply that this policy judged has a label yet"}
    if not log.labels:
        return unlabelled
    try:
        keep_sample(log, {}, {})
        labelled = beliefs_of(log, log.replies, {})
        own = [b for b in labelled if b.extra["verdict"]["policy"] == policy_mark(policy)]
        if not own:
            return unlabelled
        kind = ReplyAuditor if calibration.quantifier == VERDICT else Auditor
        labels = LabelSource(field="correct")
        observer = kind(pipeline=pipeline, quantifiers=(), labelling=labels, by=calibration.by)
        found = audit(observe_all(observer, own), DEFAULT_DELTA, None, sequential=True)
    except InputError as error:
        return {"verdict": None, "text": str(error)}
    return {"verdict": found.verdict, "text": str(found)}

"""Recording a verdict: as a line in the user's log, and as a span for their OpenTelemetry."""

import json
import os
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from prudent._version import __version__
from prudent.beliefs.belief import Sample, conversation_of
from prudent.core.errors import InputError
from prudent.core.notes import json_line, logger, warn_once
from prudent.formats.beliefs import belief_to_row, reply_fields_of
from prudent.policy.answer import Answer
from prudent.policy.policy import Policy
from prudent.policy.settling import USUAL_THRESHOLD

CAPTURE_VARIABLE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"

_CAPTURING = ("true", "span_only", "span_and_event")
_EVALUATION = "prudent.confidence"
_IN_THE_ROW = ("prompt", "context", "answer", "text", "response", "tool_calls", "alternatives")


def require_log(log: object) -> Path | None:
    """Return the log's path, and find out before any request is paid for that it can be written."""
    if log is None:
        return None
    if not isinstance(log, str | os.PathLike):
        raise InputError(f"`log` must be the name of a file, not {log!r}")
    from prudent.formats.logs import appending

    with appending(path := Path(log)):
        return path


def logged(
    answer: Answer,
    reply: Sample | None,
    policy: Policy,
    reply_id: str | None,
    log: Path | None,
    *,
    prints: bool = False,
) -> Answer:
    """Log a verdict, and return it with its `reply_id`. A full disk never costs the verdict.

    Args:
        reply: The user's own reply, or None if Prudent chose the response among the samples.
        prints: Also write the line to standard error.
    """
    if log is None and not prints:
        return answer
    from prudent.formats.logs import VERDICT, append

    reply_id = reply_id or f"reply-{uuid.uuid4().hex}"
    verdict = {name: v for name, v in answer.to_dict().items() if name not in _IN_THE_ROW}
    line = belief_to_row(answer.belief) | reply_fields_of(reply or Sample(answer.response or ""))
    line |= {"id": reply_id, "verdict": verdict | {"policy": policy_mark(policy)}}
    line |= {"chosen": True} if reply is None else {}
    if wanted := policy.sampling.response_format:
        line["response_format"] = json.loads(wanted)
    if prints:
        logger.warning(json_line(line).rstrip())
    try:
        if log is not None:
            append(log, VERDICT, line)
    except InputError as error:
        warn_once(f"a verdict was not logged: {error}")
        return replace(answer, notes=(*answer.notes, "this verdict could not be logged"))
    return replace(answer, reply_id=reply_id)


def policy_mark(policy: Policy) -> str | None:
    """Return what tells an audit that a logged verdict came from this calibrated policy."""
    return f"{policy.calibration.seal}@{policy.threshold}" if policy.calibration else None


@contextmanager
def traced(reply_id: str | None) -> Iterator[Callable[[Answer, Policy], None]]:
    """Open a span for one verdict, and yield the function that records the verdict on it.

    Nothing is imported or recorded unless the user's program has loaded OpenTelemetry itself.
    """
    if (trace := sys.modules.get("opentelemetry.trace")) is None:
        yield lambda answer, policy: None
        return
    known = {"gen_ai.evaluation.name": _EVALUATION, "gen_ai.response.id": reply_id}

    def record(answer: Answer, policy: Policy) -> None:
        if span.is_recording():
            known["gen_ai.response.id"] = answer.reply_id or reply_id
            span.set_attributes(_present(_about(answer, policy)))
            span.add_event("gen_ai.evaluation.result", _present(known | _result(answer, policy)))

    # An exception's message may quote the prompt, so only its type is recorded.
    with trace.get_tracer("prudent", __version__).start_as_current_span(
        "prudent.check", record_exception=False, set_status_on_exception=False
    ) as span:
        try:
            yield record
        except Exception as error:
            failure = {"error.type": type(error).__name__}
            span.set_attributes(failure)
            span.set_status(trace.StatusCode.ERROR)
            span.add_event("gen_ai.evaluation.result", _present(known | failure))
            raise


def _about(answer: Answer, policy: Policy) -> dict[str, Any]:
    about = {
        "prudent.abstained": answer.abstained,
        "prudent.certified": answer.certified,
        "prudent.confidence_kind": answer.confidence_kind,
        "prudent.threshold": policy.threshold,
        "prudent.signals": [signal.name for signal in answer.signals or ()],
        "prudent.requests": answer.usage.requests,
        "prudent.tokens": answer.usage.total_tokens,
    }
    if not _may_quote():
        return about
    texts = {"prompt": conversation_of(answer.belief), "response": answer.response}
    return about | {f"prudent.{name}": text for name, text in texts.items()}


def _result(answer: Answer, policy: Policy) -> dict[str, Any]:
    label = "fail" if answer.abstained else "unknown" if answer.confidence is None else "pass"
    if not policy.may_withhold and label == "pass" and (answer.confidence or 0) < USUAL_THRESHOLD:
        label = "fail"
    signals = [f"{s.name} {s.value:.2f}" for s in answer.signals or () if s.value is not None]
    quoted = (answer.why_low or answer.reason) if _may_quote() else None
    return {
        "gen_ai.evaluation.score.value": answer.confidence,
        "gen_ai.evaluation.score.label": label,
        "gen_ai.evaluation.explanation": quoted or ", ".join(signals) or None,
    }


def _may_quote() -> bool:
    return os.environ.get(CAPTURE_VARIABLE, "").strip().lower() in _CAPTURING


def _present(attributes: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in attributes.items() if value is not None}

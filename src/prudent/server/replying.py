"""An answer as the assistant's message, if it is what the caller's program asked for."""

import json
import uuid
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from prudent.beliefs.belief import Sample
from prudent.parsing.protocol import Parsed, ParsedBelief
from prudent.policy.act import threshold_for
from prudent.policy.answer import Answer
from prudent.policy.cascade import second_policy
from prudent.policy.choose import calls_in, is_cut_off
from prudent.policy.policy import Policy
from prudent.policy.score import abstention
from prudent.server.protocols.asking import ChatRequest, demanded, demands_a_call, functions_in


def why_unusable(asked: ChatRequest, text: str, calls: Sequence[dict[str, Any]]) -> str | None:
    """An upstream may ignore a schema or a `tool_choice`, and then all its samples can agree."""
    if calls:
        return next(filter(None, (_why_uncallable(asked, c["function"]) for c in calls)), None)
    if demands_a_call(asked.tools):
        return "tool_choice asks for a call, and the model answered in words"
    if (wanted := json.loads(asked.policy.sampling.response_format or "null")) is None:
        return None
    described = wanted.get("json_schema") if isinstance(wanted, dict) else None
    why = _why_invalid(text, described.get("schema") if isinstance(described, dict) else None)
    return why and f"the response {why}"


def _why_uncallable(asked: ChatRequest, call: dict[str, str]) -> str | None:
    tools, name = asked.tools, call["name"]
    function = functions_in(tools).get(name)
    is_barred = tools.get("tool_choice") == "none" or demanded(tools) not in (None, name)
    if function is None or is_barred:
        return f"the model called {name!r}, which the request does not allow"
    schema = function.get("parameters") if function.get("strict") else None
    why = _why_invalid(call["arguments"], schema)
    return why and f"the call to {name!r} {why}"


def _why_invalid(text: str, schema: object) -> str | None:
    from prudent.text import json_values

    try:
        value = json_values.load(text)
    except ValueError:
        return "is not valid JSON"
    fails = isinstance(schema, dict) and json_values.passes(schema, value) is False
    return "does not pass the request's schema" if fails else None


Read = Callable[[], ParsedBelief]
"""Parses the samples again, which few replies need."""


def described(answer: Answer, policy: Policy) -> dict[str, Any]:
    """All that it holds, but for what the caller sent."""
    if (own := policy.calibration) and own.then and answer.stage == 2:
        policy = second_policy(policy, own.then)
    threshold, _ = threshold_for(policy, answer.belief)
    row = {name: v for name, v in answer.to_dict().items() if name not in ("prompt", "context")}
    row |= {"drop_below": policy.drop_below} if policy.claims else {}
    return row | {"response": answer.response, "threshold": threshold}


def withheld_if_unusable(answer: Answer, read: Read, asked: ChatRequest) -> Answer:
    response, calls = answer.response or "", answer.tool_calls if asked.tools else None
    if answer.abstained or not (why := why_unusable(asked, response, calls or ())):
        return answer
    text = abstention(asked.policy, read(), response)
    return replace(
        answer, answer=None, text=text, phrase=None, abstained=True, reason=why, tool_calls=None
    )


def message_of(
    answer: Answer, read: Read, asked: ChatRequest, *, is_shadow: bool
) -> tuple[dict[str, Any], str]:
    """With its finish reason."""
    response, wants_json = answer.response or "", asked.policy.sampling.response_format is not None
    if answer.refused or (answer.abstained and not is_shadow):
        is_for_a_program = wants_json or demands_a_call(asked.tools)
        return {"refusal" if is_for_a_program else "content": answer.text}, "stop"
    calls = calls_in(read(), response) if answer.abstained else answer.tool_calls
    # A tool loop's next request fails at some providers unless it holds this reasoning.
    reasoning = read().of(response).sample.reasoning_fields if asked.tools else {}
    if asked.tools and calls:
        return {"tool_calls": _with_unused_ids(calls, asked), **reasoning}, "tool_calls"
    may_be_cut = any(sample.is_cut_off for sample in answer.belief.samples)
    finish = "length" if may_be_cut and is_cut_off(read().shown, response) else "stop"
    return {"content": response if is_shadow or wants_json else answer.text, **reasoning}, finish


def fallback_message(sample: Sample, asked: ChatRequest) -> tuple[dict[str, Any], str, str | None]:
    """With its finish reason, and why it cannot be given, if so."""
    from prudent.parsing.tool_calls import openai_calls

    if sample.refusal:
        return {"refusal": sample.refusal}, "stop", None
    calls = openai_calls(Parsed.of(sample)) if asked.tools else []
    why_not = why_unusable(asked, sample.text, calls)
    if calls:
        message = {"tool_calls": _with_unused_ids(calls, asked), **sample.reasoning_fields}
        return message, "tool_calls", why_not
    if sample.tool_calls:
        why_not = "its tool call is broken"
    return {"content": sample.text}, "length" if sample.is_cut_off else "stop", why_not


def _with_unused_ids(calls: Sequence[dict[str, Any]], asked: ChatRequest) -> list[dict[str, Any]]:
    """A result finds its call by the id, and some models give the same one every time."""
    turns = asked.belief.prompt if isinstance(asked.belief.prompt, tuple) else ()
    used = {turn._asdict().get("tool_call_id") for turn in turns if turn.role == "tool"}
    named = []
    for call in calls:
        identity = f"call_{uuid.uuid4().hex[:24]}" if call["id"] in used else call["id"]
        used.add(identity)
        named.append(call | {"id": identity})
    return named

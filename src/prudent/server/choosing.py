"""Choosing an answer to a request, and wording it as the assistant's message."""

import json
import uuid
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from prudent.beliefs.belief import Sample
from prudent.beliefs.completions import written_calls
from prudent.beliefs.messages import TOOL_FIELDS
from prudent.core.settings.sampling import Sampling
from prudent.models.loading import ModelSource, model_for
from prudent.models.protocol import NotTakenError, UnsupportedError
from prudent.parsing.protocol import Parsed, ParsedBelief
from prudent.parsing.tool_calls import calls_tools, openai_calls
from prudent.policy.act import threshold_for
from prudent.policy.answer import Answer
from prudent.policy.cascade import second_policy
from prudent.policy.check import answer_in_context
from prudent.policy.choose import calls_in, is_cut_off
from prudent.policy.draw import draw_whole, quotes_context, whole_replies
from prudent.policy.lengths import sampling_for
from prudent.policy.pipeline import Pipeline
from prudent.policy.policy import Policy
from prudent.policy.score import abstention
from prudent.server.protocols.asking import (
    ChatRequest,
    demanded,
    demands_a_call,
    functions_in,
)
from prudent.text import json_values

Result = TypeVar("Result")
_NO_TEMPERATURE = "the model takes no temperature, so a sample stands in for its likeliest reply"
Read = Callable[[], ParsedBelief]
"""A function that parses the samples again, which few replies need."""


def with_concessions(
    attempt: Callable[[ChatRequest], Result], asked: ChatRequest
) -> tuple[Result, ChatRequest]:
    """Run `attempt`, and return its result with the request that the model finally took.

    If the model turns down optional tools or temperature 0, it is asked again without them.
    """
    while True:
        try:
            return attempt(asked), asked
        except NotTakenError as error:
            if error.field not in TOOL_FIELDS or not asked.tools or demands_a_call(asked.tools):
                raise
            asked = asked.without_tools(str(error))
        except UnsupportedError as error:
            if error.field != "temperature" or not asked.is_greedy:
                raise
            asked = asked._replace(is_greedy=False).noting(_NO_TEMPERATURE)


def answer_to(served: Pipeline, asked: ChatRequest) -> tuple[Answer, Pipeline, Sample | None]:
    """Return the answer, the pipeline that read it, and the greedy sample if one was asked for."""
    pipeline, belief, greedy = pipeline_for_request(served, asked), asked.belief, None
    if asked.is_greedy and (model := pipeline.model) is not None:
        greedy = _draw_one(model, asked, sampling_for(asked.policy, belief, model_for(model)))
        belief = replace(belief, response=written_calls(greedy) or greedy.text)
    with whole_replies(asked.most_tokens):
        [answer] = answer_in_context(pipeline, belief)
    said = [*answer.belief.samples, *filter(None, [greedy])]
    is_read = answer.parsed == "tool-calls" and not asked.policy.claims
    if asked.tools and not is_read and any(calls_tools(Parsed.of(one)) for one in said):
        # A policy for numbers, JSON or claims takes a call for a blank.
        own = {} if asked.threshold is None else {"threshold": asked.threshold or None}
        pipeline = pipeline.changed(extract="tool-calls", claims=False, drop_below=None, **own)
        [again] = pipeline.answer([answer.belief], keep_responses=True)
        answer = replace(again, usage=answer.usage)
    return answer, pipeline, greedy


def pipeline_for_request(served: Pipeline, asked: ChatRequest) -> Pipeline:
    return replace(served, policy=asked.policy, first_n=None)


def fallback_sample(model: ModelSource, asked: ChatRequest) -> Sample:
    """Return the fallback model's reply to the request, with no instruction added."""
    given = sampling_for(asked.policy, asked.belief, model_for(model))
    return _draw_one(model, asked, given.replace(template=None))


def described(answer: Answer, policy: Policy) -> dict[str, Any]:
    """Return the answer as the field `prudent`, without the prompt and context."""
    if (own := policy.calibration) and own.then and answer.stage == 2:
        policy = second_policy(policy, own.then)
    threshold, _ = threshold_for(policy, answer.belief)
    row = {name: v for name, v in answer.to_dict().items() if name not in ("prompt", "context")}
    row |= {"drop_below": policy.drop_below} if policy.claims else {}
    return row | {"response": answer.response, "threshold": threshold}


def withheld_if_unusable(answer: Answer, read: Read, asked: ChatRequest) -> Answer:
    """Turn the answer into an abstention if the caller's program could not use it."""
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
    """Return the assistant's message for an answer, and its finish reason."""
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
    """Return the fallback's message, its finish reason, and why it is unusable if it is."""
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
    """Give each call an id of its own, since some models give the same one every time."""
    turns = asked.belief.prompt if isinstance(asked.belief.prompt, tuple) else ()
    used = {turn._asdict().get("tool_call_id") for turn in turns if turn.role == "tool"}
    named = []
    for call in calls:
        identity = f"call_{uuid.uuid4().hex[:24]}" if call["id"] in used else call["id"]
        used.add(identity)
        named.append(call | {"id": identity})
    return named


def why_unusable(asked: ChatRequest, text: str, calls: Sequence[dict[str, Any]]) -> str | None:
    """Return how a reply breaks the request's schema or `tool_choice`, or None if it does not.

    An upstream may ignore either, and then all its samples can agree.
    """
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
    try:
        value = json_values.load(text)
    except ValueError:
        return "is not valid JSON"
    fails = isinstance(schema, dict) and json_values.passes(schema, value) is False
    return "does not pass the request's schema" if fails else None


def _draw_one(model: ModelSource, asked: ChatRequest, sampling: Sampling) -> Sample:
    belief = replace(asked.belief, context=None) if quotes_context(asked.belief) else asked.belief
    once = sampling.replace(n=1, temperature=0 if asked.is_greedy else 1)
    return draw_whole(model_for(model), belief, once, asked.most_tokens, False).samples[0]

"""Judging an upstream's own reply against samples of the same request."""

import json
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from prudent.core.belief import Belief, Sample
from prudent.core.errors import InputError
from prudent.core.settings.sampling import UNLIMITED
from prudent.core.usage import Meter
from prudent.formats.given import reply_in
from prudent.policy.answer import SELF_AGREEMENT, Answer
from prudent.policy.checking import check
from prudent.policy.drawing import draw, whole_replies
from prudent.policy.lengths import chosen_limit
from prudent.policy.pipeline import Pipeline
from prudent.policy.silence import abstention
from prudent.server.protocols.forwarded import Body, ForwardedRequest
from prudent.server.upstream import Upstream

_UNSEEN = "the earlier turns are stored at the upstream, so the reply was not held against them"


class Judged(NamedTuple):
    """An answer for each choice of the reply, and the pipeline that gave them."""

    answers: list[Answer]
    pipeline: Pipeline

    @property
    def weakest(self) -> Answer:
        """The choice that speaks for the whole reply."""
        return min(self.answers, key=lambda a: (a.refused, not a.abstained, a.confidence or 0))


def judge(
    pipeline: Pipeline,
    upstream: Upstream,
    request: ForwardedRequest,
    reply: Body,
    drawn: Belief | None = None,
) -> Judged:
    """Judge every choice against one set of samples. Raises if there can be no verdict.

    Args:
        drawn: The samples of an earlier request, to use in place of new ones.
    """
    if why_not := request.why_not_repeatable(reply) or request.why_not_comparable():
        raise InputError(why_not)
    choices = _choices_in(request, reply)
    if all(choice.is_silent and choice.refusal is None for choice in choices):
        raise InputError("the reply is empty")
    reading = pipeline.changed(early_stop=False, **_reading_of(pipeline, request, choices))
    with (meter := Meter()).running():
        belief = drawn or _sampled(pipeline, upstream, request)
        found = [check(reading, belief, choice) for choice in choices]
    notes = [_UNSEEN] if request.body.get("previous_response_id") else []
    answers = [replace(one, notes=(*one.notes, *notes), usage=meter.usage) for one in found]
    return Judged([*map(partial(_marking_refusal, pipeline), answers, choices)], reading)


def unjudged(pipeline: Pipeline, request: ForwardedRequest, reply: Body, cause: str) -> Judged:
    """Return the verdict on a reply that could not be judged. Any threshold withholds it."""
    try:
        choices = _choices_in(request, reply)
    except InputError:
        choices = [Sample("")]
    abstained = pipeline.policy.threshold is not None
    answers = [
        Answer(
            answer=None if abstained else choice.text,
            text=choice.text,
            confidence=None,
            confidence_kind=SELF_AGREEMENT,
            certified=False,
            abstained=abstained,
            reason=f"the reply was not judged: {cause}",
            alternatives=(),
            refusal_share=0,
            samples_used=0,
            response=choice.text,
            notes=(),
            belief=Belief(),
        )
        for choice in choices
    ]
    return Judged([*map(partial(_marking_refusal, pipeline), answers, choices)], pipeline)


def withheld_text(pipeline: Pipeline, answer: Answer) -> str:
    said = answer.response or ""
    reading = pipeline.tools().read(Belief(answer.belief.prompt, [said]))
    return abstention(pipeline.policy, reading, said)


def _choices_in(request: ForwardedRequest, reply: Body) -> list[Sample]:
    choices = request.as_completion(reply).get("choices")
    if not choices or not isinstance(choices, list):
        raise InputError("the reply has no choices")
    return [reply_in({"choices": [choice]}) for choice in choices]


def _sampled(pipeline: Pipeline, upstream: Upstream, request: ForwardedRequest) -> Belief:
    policy = pipeline.policy
    judging = policy.scoring.judge_model or pipeline.model  # the sampler answers nothing else
    tools = replace(pipeline.changed(judge_model=judging), model=upstream.sampler()).tools()
    asked = request.belief()
    # The request already holds the context, and any length that the caller set.
    with whole_replies(UNLIMITED if request.length else chosen_limit(policy)):
        [drawn] = draw(policy, [replace(asked, context=None)], tools)
    return replace(drawn, context=asked.context)


def _reading_of(pipeline: Pipeline, request: ForwardedRequest, choices: list[Sample]) -> Body:
    """Return the changes to the policy that let it compare calls and JSON by their values."""
    if any(choice.tool_calls for choice in choices):
        return {"extract": "tool-calls", "claims": False, "atomic": False}
    if (wanted := request.response_format) is None:
        return {}
    is_read = str(pipeline.policy.scoring.extract).startswith("json")
    changes = {"response_format": json.dumps(wanted), "claims": False, "atomic": False}
    return changes if is_read else changes | {"extract": "json"}


def _marking_refusal(pipeline: Pipeline, answer: Answer, choice: Sample) -> Answer:
    """A refusal is told from the reply alone, so that it is shown even if sampling failed.

    A reply that a content filter broke off is no refusal: its words are an unfinished answer.
    """
    words = choice.refusal
    if choice.tool_calls:
        words = None
    elif choice.text.strip():
        plain = pipeline.changed(extract="auto").tools()
        [read] = plain.read(Belief(answer.belief.prompt, [choice.text])).samples
        words = None if read.refusal is None else choice.text
    if words is None:
        return replace(answer, refused=False)
    reason = answer.reason or "the response is a refusal"
    return replace(answer, answer=None, text=words, abstained=True, refused=True, reason=reason)

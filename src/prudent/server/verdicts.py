"""Judging a reply that is passed through, against samples of the same request."""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from prudent.beliefs.belief import Belief, Sample
from prudent.beliefs.completions import reply_in
from prudent.beliefs.usage import Meter
from prudent.core.errors import InputError
from prudent.core.settings.sampling import UNLIMITED
from prudent.policy.answer import SELF_AGREEMENT, Answer, uncertified
from prudent.policy.check import check, goes_by_signals
from prudent.policy.draw import draw, whole_replies
from prudent.policy.lengths import chosen_limit
from prudent.policy.pipeline import Pipeline
from prudent.policy.score import abstention
from prudent.policy.signals import REVIEW, as_finished
from prudent.readers.wording import is_refusal
from prudent.server.protocols.forwarded import ForwardedRequest
from prudent.server.schemas import Body
from prudent.server.upstream import Upstream

_UNSEEN = "the earlier turns are stored at the upstream, so the reply was not held against them"
_FOREIGN_CONTEXT = (
    "`context` is not a text or a list of passages, so it went to the upstream unread; "
    "send JSON as `prudent.context` to have the reply held against it"
)
# The rest of a verdict quotes the reply, or samples that may say the same.
_KEPT_WHEN_WITHHELD = (
    *("text", "confidence", "confidence_kind", "mode", "certified", "abstained", "reason"),
    *("refusal_share", "samples_used", "parsed", "usage", "threshold", "shadow"),
    *("withheld", "fallback", "choices", "signals", "reply_id"),
)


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
    choices = choices_in(request, reply)
    if all(choice.is_silent and choice.refusal is None for choice in choices):
        raise InputError("the reply is empty")
    reading = pipeline
    with (meter := Meter()).running():
        if goes_by_signals(pipeline.policy):
            found = [*_by_signals(pipeline, upstream, request, choices, drawn)]
        else:
            reading = pipeline.changed(early_stop=False, **_reading_of(pipeline, request, choices))
            belief = drawn or _sampled(pipeline, upstream, request)
            if request.has_own_length and any(choice.is_cut_off for choice in choices):
                belief = replace(belief, samples=tuple(map(as_finished, belief.samples)))
            found = [check(reading, belief, choice) for choice in choices]
    notes = [_UNSEEN] if request.body.get("previous_response_id") else []
    notes += [_FOREIGN_CONTEXT] if request.body.get("context") and not request.context else []
    answers = [replace(one, notes=(*one.notes, *notes), usage=meter.usage) for one in found]
    return Judged([*map(partial(_marking_refusal, pipeline), answers, choices)], reading)


def unjudged(pipeline: Pipeline, request: ForwardedRequest, reply: Body, cause: str) -> Judged:
    """Return the verdict on a reply that could not be judged. Any threshold withholds it."""
    try:
        choices = choices_in(request, reply)
    except InputError:
        choices = [Sample("")]
    abstained = pipeline.policy.may_withhold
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
            signals=(),
            why_low=f"The reply was not judged: {cause}.",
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


def remove_other_samples(verdict: Body) -> None:
    """Keep the shares but not the words of other samples, as a verdict may reach an end user."""
    for alternative in verdict["alternatives"]:
        if alternative["text"] not in (verdict["response"] or ""):
            alternative["text"] = None
    for claim in verdict.get("claims", ()):
        claim.pop("against", None)
        if "verdict" not in claim:  # with a verdict, the evidence is from the caller's context
            claim.pop("evidence", None)
    if fields := verdict.get("fields"):  # a sample also chooses the names of its fields
        verdict["fields"] = {path: one for path, one in fields.items() if not one.get("missing")}


def remove_quotations(verdict: Body) -> None:
    """Leave only the fields that cannot quote a withheld reply."""
    for name in verdict.keys() - _KEPT_WHEN_WITHHELD:
        del verdict[name]
    verdict |= {"answer": None, "response": None, "alternatives": [], "notes": []}


def choices_in(request: ForwardedRequest, reply: Body) -> list[Sample]:
    choices = (whole := request.as_completion(reply)).get("choices")
    if not choices or not isinstance(choices, list):
        raise InputError("the reply has no choices")
    return [reply_in(whole | {"choices": [choice]}) for choice in choices]


def _by_signals(
    pipeline: Pipeline,
    upstream: Upstream,
    request: ForwardedRequest,
    choices: list[Sample],
    drawn: Belief | None,
) -> Iterator[Answer]:
    """Check each choice. A sample that one of them needed is not drawn again for the next."""
    belief, sampler = drawn or request.belief(), upstream.sampler(request)
    if wanted := request.response_format:
        belief = replace(belief, extra={**belief.extra, "response_format": wanted})
    if is_partial := request.body.get("previous_response_id"):  # a reviewer would miss those turns
        pipeline = pipeline.changed(signals=[s for s in pipeline.policy.signals if s != REVIEW])
    limit = UNLIMITED if request.length else None  # the request holds the caller's own length
    for choice in choices:
        answer = check(pipeline, belief, choice, limit=limit, sampler=sampler)
        yield uncertified(answer, _UNSEEN) if is_partial and answer.certified else answer
        belief = max(belief, answer.belief, key=lambda own: len(own.samples))


def _sampled(pipeline: Pipeline, upstream: Upstream, request: ForwardedRequest) -> Belief:
    policy = pipeline.policy
    judging = policy.scoring.judge_model or pipeline.model  # the sampler answers nothing else
    tools = replace(pipeline.changed(judge_model=judging), model=upstream.sampler(request)).tools()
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
    """Mark the answer as a refusal if the reply is one, even where sampling failed.

    A reply that a content filter broke off is no refusal: its words are an unfinished answer.
    """
    words = choice.refusal
    if choice.tool_calls:
        words = None
    elif choice.text.strip():
        plain = pipeline.changed(extract="auto").tools()
        [read] = plain.read(Belief(answer.belief.prompt, [choice.text])).samples
        is_unjudged = answer.abstained and not answer.samples_used
        is_refused = (
            read.refusal is not None
            or (answer.refused and choice.refusal is None)
            or (is_unjudged and is_refusal(choice.text, beyond_doubt=True))
        )
        words = choice.text if is_refused else None
    if words is None:
        return replace(answer, refused=False)
    reason = answer.reason or "the response is a refusal"
    return replace(answer, answer=None, text=words, abstained=True, refused=True, reason=reason)

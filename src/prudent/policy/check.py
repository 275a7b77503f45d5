"""Scoring a reply that the user already has, against fresh samples for the same request."""

import json
from copy import copy
from dataclasses import replace

from prudent.beliefs.belief import Belief, Sample, as_given, passages_in
from prudent.core.errors import InputError
from prudent.policy.answer import Answer
from prudent.policy.draw import draw, whole_replies
from prudent.policy.lengths import chosen_limit, without_default_instruction
from prudent.policy.pipeline import Pipeline, metered
from prudent.policy.policy import Policy


def check(
    pipeline: Pipeline,
    belief: Belief,
    reply: Sample,
    *,
    hedged: bool = False,
    limit: int | None = None,
) -> Answer:
    """Judge `reply`. The answer's `text` is the reply's own, unless it is to be `hedged`.

    Args:
        limit: The most tokens in a sample. By default only a length that the user chose applies.
    """
    said = reply.text + written_calls(reply) or reply.refusal or ""
    if not said.strip():
        raise InputError("the reply is empty, so there is nothing to check")
    fitted = copy(pipeline)
    vars(fitted)["policy"] = _policy_for(pipeline.policy, reply, hedged)
    with whole_replies(limit or chosen_limit(pipeline.policy)):
        [answer] = answer_in_context(fitted, replace(belief, response=said))
    if reply.refusal is not None:
        answer = replace(answer, abstained=True, refused=True, reason="the response is a refusal")
    if reply.is_cut_off:
        answer = replace(answer, notes=(*answer.notes, "the reply was cut off"))
    own = reply.text if reply.tool_calls else said
    text = answer.text if hedged and not reply.tool_calls else own
    answer = replace(answer, text=text, answer=None if answer.abstained else own, response=own)
    if reply.tool_calls and answer.tool_calls:
        return replace(answer, tool_calls=tuple(call.for_openai() for call in reply.tool_calls))
    return answer


@metered
def answer_in_context(pipeline: Pipeline, belief: Belief) -> list[Answer]:
    """Answer for a belief with a response, giving the model its context only once."""
    if not belief.samples and quotes_context(belief):  # the model must not read it twice
        [drawn] = draw(pipeline.policy, [replace(belief, context=None)], pipeline.tools())
        belief = replace(drawn, context=belief.context)
    return pipeline.answer([belief], keep_responses=True)


def quotes_context(belief: Belief) -> bool:
    """Return whether the prompt already holds the belief's context."""
    if not (belief.context and belief.prompt):
        return False
    turns = [belief.prompt] if isinstance(belief.prompt, str) else [t[1] for t in belief.prompt]
    asked, passages = " ".join(" ".join(turns).split()), passages_in(as_given(belief.context))
    texts = [passage.text for passage in passages] if passages else [belief.context]
    return all(" ".join(line.split()) in asked for text in texts for line in text.splitlines()[-1:])


def _policy_for(policy: Policy, reply: Sample, hedged: bool) -> Policy:
    """Return the policy for checking, whose samples answer the very request that the reply did."""
    changes = {} if hedged else {"hedge": "none"}
    if reply.tool_calls and policy.scoring.extract == "auto" and not policy.calibration:
        changes["extract"] = "tool-calls"
    return without_default_instruction(policy).replace(**changes)


def written_calls(reply: Sample) -> str:
    """Write a reply's tool calls as text, the way that a local model would."""
    calls = ({"name": call.name, "arguments": call.arguments} for call in reply.tool_calls)
    return "".join(f"<tool_call>{json.dumps(c, ensure_ascii=False)}</tool_call>" for c in calls)

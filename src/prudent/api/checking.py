"""Scoring a reply that the user's program already has."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from prudent.api.arguments import ModelLike, PolicyLike, pipeline_for, question_for
from prudent.core.belief import Message, Sample
from prudent.core.context import ContextLike
from prudent.core.errors import InputError
from prudent.core.settings.base import taken_for
from prudent.core.settings.files import Budget
from prudent.formats.given import reply_in
from prudent.models.loading import model_for
from prudent.policy import checking
from prudent.policy.answer import Answer
from prudent.run.budget import meter_for


def check(
    client: ModelLike,
    messages: Any,
    completion: Any,
    *,
    model: str | None = None,
    context: ContextLike | None = None,
    system: Any = None,
    metadata: Mapping[str, Any] | None = None,
    policy: PolicyLike = None,
    device: str | None = None,
    **settings: Any,
) -> Answer:
    """Score a reply that you already have, by asking the same model again. It stays as it is.

    A function is called once for each sample, ten times by default, and so repeats whatever it
    does. Never give one that sends, pays or writes. To check an agent, check one step of it: give
    its client or chat model, the messages of that step, the model's reply, and `tools`.

    LangChain's tools and message histories are never run, even inside a function, and neither are
    tools that the provider runs itself. Each of these raises an `InputError`.

    Args:
        client: What gave the reply: a client, a LangChain model or chain, a function, or a model.
        messages: What it was asked: a string, chat messages, or a chain's variables.
        completion: The reply: a string, a message, or the whole of what the client gave back.
        model: The client's name for the model; by default the one that the completion names.
        context: The documents that the reply should rest on. The samples are drawn with them too.
        system: A system prompt that was sent apart from the messages.
        **settings: The request's `tools`, `tool_choice` and `response_format`; or changes to the
            policy, such as `n=5` or `threshold=0.6`.
    """
    reply = reply_in(completion)
    cut: list[str] = []
    if hasattr(client, "invoke"):
        from prudent.models.own import chains, langchain

        chains.require_no_tools(client)
        client, cut = chains.cut_at_its_model(client)
        if isinstance(messages, Mapping) and hasattr(client, "steps"):
            client, messages = langchain.past_its_prompt(client, messages)
    if system is not None:
        turns = question_for(messages, None, None, {}).prompt or ()
        asked = [Message("user", turns)] if isinstance(turns, str) else turns
        messages = [{"role": "system", "content": system}, *asked]
    belief, budget = (
        question_for(messages, context, metadata, settings),
        taken_for(Budget, settings),
    )
    if "max_completion_tokens" in settings:  # as in the request that gave the reply
        settings["max_tokens"] = settings.pop("max_completion_tokens")
    if model is not None:
        settings["model_name"] = model
    replied_as = reply.extra.get("model")
    pipeline = pipeline_for("answer", settings, policy, client, device, replied_as=replied_as)
    pipeline = pipeline.with_model()
    has_tools = belief.extra.get("tools") or hasattr(model_for(pipeline.model), "is_own_program")  # type: ignore[arg-type]
    if reply.tool_calls and not has_tools:
        raise InputError("the reply calls a tool; give the request's `tools`, or no sample could")
    with meter_for(budget).running():
        answer = checking.check(
            pipeline, belief, reply, hedged=settings.get("hedge", "none") != "none"
        )
    return _without_later_steps(answer, reply, cut) if cut else answer


def _without_later_steps(answer: Answer, reply: Sample, steps: list[str]) -> Answer:
    left_out = f"the steps after the chain's model ({', '.join(steps)}) were not run again"
    if not reply.tool_calls and all(sample.tool_calls for sample in answer.belief.samples):
        raise InputError(
            f"{left_out}, and the model itself replies with a tool call; give that message as the "
            "reply, in place of the chain's result"
        )
    note = f"{left_out}, so the reply was compared with the model's own words"
    return replace(answer, notes=(*answer.notes, note))

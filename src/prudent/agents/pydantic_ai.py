"""The gate as a capability of a Pydantic AI agent."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

from prudent.agents.gate import Gate
from prudent.agents.requests import random_settings
from prudent.agents.verdicts import recalled
from prudent.core.errors import MissingExtraError
from prudent.transcripts.steps import parse_arguments

try:
    from pydantic_ai import ApprovalRequired, RunContext, ToolDefinition, ToolFailed
    from pydantic_ai.capabilities import AbstractCapability
    from pydantic_ai.direct import model_request
    from pydantic_ai.messages import (
        ModelMessage,
        ModelResponse,
        SystemPromptPart,
        ToolCallPart,
        ToolReturnPart,
        UserPromptPart,
    )
    from pydantic_ai.models import ModelRequestContext
except ImportError as error:
    raise MissingExtraError("the gate for Pydantic AI", "pydantic-ai") from error

# With these, a sample would be added to the conversation that the provider stores.
_STORED_CONVERSATION = ("openai_conversation_id", "openai_previous_response_id")


class GateCapability(AbstractCapability[Any]):
    """Defers a doubtful tool call for approval. It takes the arguments of `prudent.Gate`.

    The verdicts are kept in the `metadata["prudent"]` of the model's response, and a deferred
    call's verdict is also in `DeferredToolRequests.metadata`.
    """

    def __init__(self, writes: Collection[str] | None = None, **settings: Any) -> None:
        super().__init__()
        self._gate = Gate(writes, **settings)

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        request, offered = request_context, request_context.model_request_parameters
        outputs = {tool.name for tool in offered.output_tools}
        if not (calls := [call for call in response.tool_calls if call.tool_name not in outputs]):
            return response
        given = request.model_settings or {}
        own = {name: value for name, value in given.items() if name not in _STORED_CONVERSATION}

        async def the_model(messages: object, temperature: float, tools: object) -> dict[str, Any]:
            usual = request.model.settings or {}  # which apply unless they are overridden
            settings = random_settings({**usual, **own}, temperature)
            settings = {n: v for n, v in settings.items() if v is not None or n in usual}
            sample = await model_request(
                request.model,
                request.messages,
                model_settings=settings,  # type: ignore[arg-type]
                model_request_parameters=replace(offered, native_tools=[]),
            )
            ctx.usage.incr(sample.usage)
            return _completion(sample)

        told = [{"role": "system", "content": p.content} for p in offered.instruction_parts or ()]
        verdicts = await self._gate.acheck(
            the_model,
            [*told, *_turns(request.messages)],
            _completion(replace(response, parts=calls)),
            tools=[
                {
                    "name": t.name,
                    "description": t.description,
                    "parameters": t.parameters_json_schema,
                }
                for t in offered.function_tools
            ],
        )
        kept = {"prudent": [verdict.to_dict() for verdict in verdicts]}
        response.metadata = (response.metadata or {}) | kept
        return response

    async def after_tool_validate(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: Any
    ) -> Any:
        if ctx.tool_call_approved or not self._gate.changes(call.tool_name):
            return args
        last = [message for message in ctx.messages if isinstance(message, ModelResponse)][-1:]
        stored = [v for response in last for v in (response.metadata or {}).get("prudent", ())]
        arguments = parse_arguments(call.args_as_json_str())
        verdict = recalled(stored, call.tool_call_id, call.tool_name, arguments)
        # A tool that runs outside the agent has no approval to wait for.
        if verdict.decision == "refuse" or (not verdict.allowed and tool_def.kind == "external"):
            raise ToolFailed(str(verdict))
        if not verdict.allowed:
            raise ApprovalRequired(verdict.to_dict())
        return args


def _completion(response: ModelResponse) -> dict[str, Any]:
    finish = "length" if response.finish_reason == "length" else "stop"
    usage = response.usage
    return {
        "choices": [{"message": _assistant_turn(response), "finish_reason": finish}],
        "usage": {"prompt_tokens": usage.input_tokens, "completion_tokens": usage.output_tokens},
    }


def _assistant_turn(response: ModelResponse) -> dict[str, Any]:
    calls = [
        {"id": call.tool_call_id, "name": call.tool_name, "arguments": call.args_as_json_str()}
        for call in response.tool_calls
    ]
    return {"role": "assistant", "content": response.text or "", "tool_calls": calls}


def _turns(messages: Sequence[ModelMessage]) -> Iterator[dict[str, Any]]:
    """Yield the texts that an argument may come from. The samples read the messages themselves."""
    for message in messages:
        if isinstance(message, ModelResponse):
            yield _assistant_turn(message)
            continue
        for part in message.parts:
            if isinstance(part, ToolReturnPart):
                result = {"tool_call_id": part.tool_call_id, "is_error": part.outcome != "success"}
                yield {"role": "tool", "content": part.model_response_str(), **result}
            elif isinstance(part, SystemPromptPart | UserPromptPart):
                items = [part.content] if isinstance(part.content, str) else part.content
                texts = (getattr(item, "content", item) for item in items)
                role = "user" if isinstance(part, UserPromptPart) else "system"
                yield {"role": role, "content": "\n".join(t for t in texts if isinstance(t, str))}

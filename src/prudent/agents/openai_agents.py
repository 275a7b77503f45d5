"""The gate as a guardrail on the tools of an agent in the OpenAI Agents SDK."""

import inspect
from collections.abc import Collection
from copy import copy
from dataclasses import fields, replace
from typing import Any

from prudent.agents.gate import Gate
from prudent.agents.requests import random_settings, turns_in
from prudent.agents.verdicts import CallVerdict
from prudent.beliefs.completions import completion_of
from prudent.core.errors import InputError, MissingExtraError

try:
    from agents import (
        Agent,
        AgentHooks,
        FunctionTool,
        Handoff,
        Model,
        ModelResponse,
        ModelTracing,
        RunConfig,
        RunContextWrapper,
        ToolApprovalItem,
        handoff,
    )
    from agents.result import RunResultBase
    from agents.run_internal.turn_preparation import (
        get_model,
        get_model_settings,
        get_output_schema,
    )
except ImportError as error:
    raise MissingExtraError("the gate for the OpenAI Agents SDK", "openai-agents") from error

_Context = RunContextWrapper[Any]


def guard(
    agent: Agent[Any],
    writes: Collection[str] | None = None,
    *,
    run_config: RunConfig | None = None,
    **settings: Any,
) -> Agent[Any]:
    """Make the agent pause for approval before a doubtful tool call, and return the same agent.

    Args:
        run_config: The one that you run the agent with, which says what a model's name means.
        **settings: Those of `prudent.Gate`.
    """
    gate = Gate(writes, **settings)
    if run_config is None and not isinstance(agent.model, Model):
        raise InputError(  # a guess could send the conversation to another provider
            "the gate cannot see which provider this agent's model belongs to; pass the "
            "`run_config` that you run it with, or run_config=RunConfig() if you use none"
        )
    if isinstance(agent.hooks, _Hooks):
        raise InputError(f"the agent '{agent.name}' has a gate already")
    for tool in agent.tools:
        if gate.changes(tool.name) and not isinstance(tool, FunctionTool):
            raise InputError(
                f"the gate can hold only function tools, and '{tool.name}' is not one; name the "
                "function tools that change something in `writes`"
            )
    agent.tools = [
        _held(tool) if isinstance(tool, FunctionTool) and gate.changes(tool.name) else tool
        for tool in agent.tools
    ]
    agent.hooks = _Hooks(gate, run_config or RunConfig(), agent.hooks or AgentHooks())
    return agent


def verdicts_of(result: RunResultBase) -> dict[str | None, CallVerdict]:
    """Return the gate's verdicts in a run, by the ids of their calls."""
    return dict(_verdicts(result.context_wrapper))


class _NeedsApproval:
    """Asks for approval unless the gate allowed the call and the tool's own rule does too."""

    def __init__(self, own: Any) -> None:
        self.own = own

    async def __call__(self, context: _Context, arguments: dict[str, Any], call_id: str) -> bool:
        if not _verdicts(context).get(call_id):
            return True
        needs = self.own(context, arguments, call_id) if callable(self.own) else self.own
        return bool(await needs if inspect.isawaitable(needs) else needs)


def _held(tool: FunctionTool) -> FunctionTool:
    tool = copy(tool)
    tool.needs_approval = _NeedsApproval(tool.needs_approval)
    return tool


def _verdicts(context: _Context) -> dict[str | None, CallVerdict]:
    return vars(context).setdefault("_prudent_verdicts", {})  # type: ignore[no-any-return]


class _Hooks(AgentHooks[Any]):
    """Checks each response before its tools run, and passes every event to the agent's hooks."""

    def __init__(self, gate: Gate, run_config: RunConfig, own: AgentHooks[Any]) -> None:
        self._gate, self._config, self._own = gate, run_config, own
        for name in {name for name in dir(own) if name.startswith("on_")} - vars(_Hooks).keys():
            setattr(self, name, getattr(own, name))

    async def on_llm_start(
        self, context: _Context, agent: Agent[Any], system_prompt: str | None, input_items: Any
    ) -> None:
        vars(context)["_prudent_request"] = system_prompt, list(input_items)
        await self._own.on_llm_start(context, agent, system_prompt, input_items)

    async def on_llm_end(
        self, context: _Context, agent: Agent[Any], response: ModelResponse
    ) -> None:
        await self._own.on_llm_end(context, agent, response)
        calls = [item for item in response.output if item.type == "function_call"]
        if not (calls := [call for call in calls if self._gate.changes(call.name)]):
            return
        offered = await agent.get_all_tools(context)
        tools = {tool.name: tool for tool in offered if isinstance(tool, FunctionTool)}
        calls = [call for call in calls if call.name in tools]  # the others are handoffs
        verdicts = await self._check(context, agent, calls, [*tools.values()]) if calls else []
        for call, verdict in zip(calls, verdicts, strict=True):
            _verdicts(context)[call.call_id] = verdict
            item = ToolApprovalItem(agent, call, call.name, tool_namespace=call.namespace)
            rule = tools[call.name].needs_approval
            if not isinstance(rule, _NeedsApproval):  # as for an MCP server's, which cannot pause
                if not verdict.allowed:
                    context.reject_tool(item, rejection_message=str(verdict))
            elif verdict.decision == "refuse":
                context.reject_tool(item, rejection_message=str(verdict))
            elif verdict.allowed and rule.own is False:
                # The SDK skips a rule and pauses if validation changes an argument, as 42 to 42.0.
                context.approve_tool(item)

    async def _check(
        self, context: _Context, agent: Agent[Any], calls: list[Any], offered: list[FunctionTool]
    ) -> list[CallVerdict]:
        told, items = vars(context).get("_prudent_request", (None, []))

        async def the_model(messages: object, temperature: float, tools: object) -> dict[str, Any]:
            model = get_model(agent, self._config)
            own = get_model_settings(agent, self._config, model, has_tools=True)
            settings = {field.name: getattr(own, field.name) for field in fields(own)}
            sample = await model.get_response(
                told,
                items,
                replace(own, **random_settings(settings, temperature)),
                [*offered],
                get_output_schema(agent),
                [one if isinstance(one, Handoff) else handoff(one) for one in agent.handoffs],
                ModelTracing.DISABLED,
                previous_response_id=None,
                conversation_id=None,
                prompt=await agent.get_prompt(context),
            )
            context.usage.add(sample.usage)
            read, written = sample.usage.input_tokens, sample.usage.output_tokens
            usage = {"prompt_tokens": read, "completion_tokens": written}
            return _completion(sample.output) | {"usage": usage}

        return await self._gate.acheck(
            the_model,
            turns_in({"instructions": told, "input": items}),
            _completion(calls),
            tools=[
                {"name": t.name, "description": t.description, "parameters": t.params_json_schema}
                for t in offered
            ],
        )


def _completion(output: list[Any]) -> dict[str, Any]:
    return completion_of({"output": [item.model_dump() for item in output]})

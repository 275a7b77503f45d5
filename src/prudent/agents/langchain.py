"""The gate as middleware for LangChain's `create_agent`."""

from collections.abc import Awaitable, Callable, Collection
from typing import Any

from prudent.agents.gate import Gate
from prudent.agents.verdicts import CallVerdict, recalled
from prudent.core.errors import MissingExtraError

try:
    from langchain.agents.middleware import (
        HumanInTheLoopMiddleware,
        InterruptOnConfig,
        ModelRequest,
        ModelResponse,
        ToolCallRequest,
    )
    from langchain_core.messages import AIMessage, ToolCall, ToolMessage
    from langchain_core.utils.function_calling import convert_to_openai_tool
except ImportError as error:
    raise MissingExtraError("the gate for LangChain", "langchain") from error

_Request = ModelRequest[Any]
_Response = ModelResponse[Any]


class GateMiddleware(HumanInTheLoopMiddleware[Any, Any, Any]):
    """Interrupts the agent before a doubtful tool call. It takes the arguments of `prudent.Gate`.

    The verdicts are kept in the `response_metadata["prudent"]` of the model's message. LangChain
    asks again whether to interrupt when a run resumes, and the answer must not have changed.
    """

    def __init__(self, writes: Collection[str] | None = None, **settings: Any) -> None:
        super().__init__({}, interrupt_mode="per_call")
        self._gate = Gate(writes, **settings)
        self._review = InterruptOnConfig(
            allowed_decisions=["approve", "edit", "reject", "respond"],
            when=lambda request: not _verdict_on(request.tool_call, request.state).allowed,
            description=lambda tool_call, state, runtime: str(_verdict_on(tool_call, state)),
        )

    def wrap_model_call(
        self, request: _Request, handler: Callable[[_Request], _Response]
    ) -> _Response:
        response = handler(request)
        if step := _step_of(request, response):
            _keep(self._gate.check(**step), response)
        return response

    async def awrap_model_call(
        self, request: _Request, handler: Callable[[_Request], Awaitable[_Response]]
    ) -> _Response:
        response = await handler(request)
        if step := _step_of(request, response):
            _keep(await self._gate.acheck(**step), response)
        return response

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[..., Any]) -> Any:
        return self._refusal(request) or super().wrap_tool_call(request, handler)

    async def awrap_tool_call(self, request: ToolCallRequest, handler: Callable[..., Any]) -> Any:
        return self._refusal(request) or await super().awrap_tool_call(request, handler)

    def _refusal(self, request: ToolCallRequest) -> ToolMessage | None:
        """Return what the model is told of a refused call, or else put the call up for review."""
        call = request.tool_call
        if not self._gate.changes(call["name"]):
            return None
        if (verdict := _verdict_on(call, request.state)).decision == "refuse":
            return ToolMessage(
                str(verdict), name=call["name"], tool_call_id=call["id"], status="error"
            )
        self.interrupt_on[call["name"]] = self._review  # tools may be added while an agent runs
        return None


def _reply_in(response: _Response) -> AIMessage:
    return next((m for m in response.result if isinstance(m, AIMessage)), AIMessage(""))


def _step_of(request: _Request, response: _Response) -> dict[str, Any] | None:
    """Return the arguments for the gate, or None if no tool is about to run."""
    reply = _reply_in(response)
    # A call that gives the agent's structured output has been answered already.
    answered = {m.tool_call_id for m in response.result if isinstance(m, ToolMessage)}
    if not (calls := [call for call in reply.tool_calls if call["id"] not in answered]):
        return None
    settings, choice = request.model_settings, request.tool_choice
    return {
        "client": request.model.bind(**settings) if settings else request.model,
        "messages": [*filter(None, [request.system_message]), *request.messages],
        "completion": reply.model_copy(update={"tool_calls": calls}),
        "tools": [*map(convert_to_openai_tool, request.tools)],
        "tool_choice": _choice(choice),
    }


def _choice(choice: Any) -> Any:
    """LangChain also takes a flag, or the bare name of a tool."""
    if isinstance(choice, bool):
        return "required" if choice else None
    is_name = isinstance(choice, str) and choice not in ("auto", "none", "required", "any")
    return {"name": choice} if is_name else choice


def _keep(verdicts: list[CallVerdict], response: _Response) -> None:
    reply = _reply_in(response)
    kept = {"prudent": [verdict.to_dict() for verdict in verdicts]}
    reply.response_metadata = reply.response_metadata | kept


def _verdict_on(call: ToolCall, state: Any) -> CallVerdict:
    replies = [message for message in state["messages"] if isinstance(message, AIMessage)]
    stored = replies[-1].response_metadata.get("prudent", ()) if replies else ()
    return recalled(stored, call["id"], call["name"], call["args"])

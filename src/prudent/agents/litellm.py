"""The gate as a guardrail of LiteLLM's proxy."""

import sys
from collections.abc import Mapping
from contextvars import ContextVar
from functools import partial
from typing import Any

from prudent.agents.gate import Gate
from prudent.agents.requests import turns_in
from prudent.core.errors import InputError, MissingExtraError

try:
    import litellm
    from litellm.exceptions import GuardrailRaisedException
    from litellm.integrations.custom_guardrail import CustomGuardrail
    from litellm.types.guardrails import GuardrailEventHooks
except ImportError as error:
    raise MissingExtraError("the gate for LiteLLM", "litellm") from error

_OF_THE_STEP = ("tools", "tool_choice", "parallel_tool_calls", "system")
_LENGTHS = ("max_output_tokens", "max_tokens", "max_completion_tokens")
_SENT_AS_GIVEN = ("reasoning_effort", "thinking", "chat_template_kwargs", "extra_body", "user")
_CREDENTIALS = ("api_key", "api_base", "api_version")

# A guardrail that is set on a model would otherwise also check the gate's own samples.
_is_sampling = ContextVar("is_sampling", default=False)


class GateGuardrail(CustomGuardrail):
    """Replaces a reply that has a doubtful tool call with a question to the user.

    Args:
        gate: The arguments of `prudent.Gate`, such as {"writes": ["refund"]}.
        router: What draws the samples. By default it is the proxy's own router.
    """

    # Text is streamed as it comes. From its first tool call on, a stream waits for the verdict.
    streaming_end_of_stream_only = streaming_hold_tool_calls = True

    def __init__(
        self, gate: Mapping[str, Any] | None = None, router: Any = None, **options: Any
    ) -> None:
        options["supported_event_hooks"] = [GuardrailEventHooks.post_call]
        super().__init__(**options)
        if not isinstance(gate, Mapping | None):
            raise InputError("`gate` must be a mapping, such as {writes: [refund]}")
        self._gate, self._router = Gate(**(gate or {})), router

    async def apply_guardrail(
        self, inputs: Any, request_data: dict[str, Any], input_type: str, logging_obj: Any = None
    ) -> Any:
        calls = inputs.get("tool_calls")
        if input_type != "response" or not calls or _is_sampling.get():
            return inputs
        request = {name: request_data.get(name) for name in _OF_THE_STEP}
        lengths = [request_data[name] for name in _LENGTHS if request_data.get(name)]
        token = _is_sampling.set(True)
        try:
            verdicts = await self._gate.acheck(
                self._client(request_data),
                request_data.get("messages") or turns_in(request_data),
                {"content": None, "tool_calls": calls},
                max_tokens=min(lengths, default=None),
                **request,
            )
        finally:
            _is_sampling.reset(token)
        held = [verdict for verdict in verdicts if not verdict.allowed]
        said = " ".join(map(str, held))
        if any(verdict.error for verdict in held):
            raise GuardrailRaisedException(self.guardrail_name, said, False, status_code=503)
        if held:
            found = {"verdicts": [verdict.to_dict() for verdict in verdicts]}
            self.raise_passthrough_exception(said, request_data, found)
        return inputs

    def _client(self, request: Mapping[str, Any]) -> Any:
        """Return what asks the deployment that gave the reply, at the cost of the caller's key."""
        proxy = sys.modules.get("litellm.proxy.proxy_server")
        router = self._router or getattr(proxy, "llm_router", None)
        known = {**(request.get("metadata") or {}), **(request.get("litellm_metadata") or {})}
        deployment = (known.get("model_info") or {}).get("id")
        is_routed = router is not None and deployment and router.has_model_id(deployment)
        own = {n: request[n] for n in (*_SENT_AS_GIVEN, *_CREDENTIALS) if request.get(n)}
        return partial(
            (router or litellm).acompletion,
            model=deployment if is_routed else request["model"],
            metadata={n: value for n, value in known.items() if n.startswith("user_api_")},
            **own,
        )

"""These drive the hooks through which LiteLLM's proxy runs a guardrail, without its server."""

import asyncio

import litellm
import pytest
from litellm.exceptions import GuardrailRaisedException, ModifyResponseException
from litellm.proxy._types import UserAPIKeyAuth
from litellm.proxy.guardrails.guardrail_hooks.unified_guardrail.unified_guardrail import (
    UnifiedLLMGuardrails,
)

from prudent.agents.litellm import GateGuardrail
from tests.support.shop import ASKED, DOUBTFUL, DOWN, LOOK_UP, SURE, TOOLS, refund

CHAT = [{"role": "user", "content": ASKED}]
CALLER = UserAPIKeyAuth(request_route="/chat/completions")


@pytest.fixture
def proxy(shop):
    """Return what a client gets: the calls that it would run, and the text."""
    own = {"model": "hosted_vllm/m", "api_base": shop.url, "api_key": "none", "temperature": 0}
    router = litellm.Router(model_list=[{"model_name": "m", "litellm_params": own}])
    guardrail = GateGuardrail(
        {"writes": ["refund"]}, router, guardrail_name="p", event_hook="post_call", default_on=True
    )

    async def complete(messages, stream):
        request = {"model": "m", "messages": messages, "tools": TOOLS, "stream": stream}
        reply, hooks = await router.acompletion(**request), UnifiedLLMGuardrails()
        request["guardrail_to_apply"] = guardrail
        if stream:
            chunks = hooks.async_post_call_streaming_iterator_hook(CALLER, reply, request)
            return "".join([str(chunk) async for chunk in chunks])
        reply = await hooks.async_post_call_success_hook(request, CALLER, reply)
        return [call.function.arguments for call in reply.choices[0].message.tool_calls or ()]

    with asyncio.Runner() as runner:
        yield lambda messages=CHAT, stream=False: runner.run(complete(messages, stream))


def test_a_sure_write_reaches_the_client_once(proxy, shop):
    shop.says(*SURE)
    assert proxy() == ['{"order": "A-1041", "amount": 42}']
    own, *samples = shop.steps
    assert samples
    for body in samples:
        assert (body["messages"], body["tools"]) == (own["messages"], own["tools"])
        assert body["temperature"] == 1


def test_a_doubtful_write_becomes_a_question_whose_answer_settles_it(proxy, shop):
    shop.says(refund(93.17), refund(93.17))
    with pytest.raises(ModifyResponseException, match="What should amount be") as held:
        proxy()
    chat = [*CHAT, {"role": "assistant", "content": held.value.message}]
    shop.says(refund(93.17), refund(93.17))
    with pytest.raises(ModifyResponseException) as again:  # the gate's own words are no source
        proxy([*chat, {"role": "user", "content": "Go on."}])
    assert again.value.message == held.value.message
    assert proxy([*chat, {"role": "user", "content": "It is $93.17."}]) == [
        '{"order": "A-1041", "amount": 93.17}'
    ]


@pytest.mark.parametrize(("steps", "calls"), [(SURE, 1), (DOUBTFUL, 0)])
def test_a_stream_holds_its_calls_until_the_verdict(proxy, shop, steps, calls):
    shop.says(*steps)
    streamed = proxy(stream=True)
    assert streamed.count("name='refund'") == calls
    assert ("Should amount be 42 or 24?" in streamed) == (not calls)


def test_a_failed_check_is_an_error(proxy, shop):
    shop.says(SURE[0], DOWN)
    with pytest.raises(GuardrailRaisedException, match="the model is down") as failed:
        proxy()
    assert failed.value.status_code == 503


def test_a_read_costs_no_request(proxy, shop):
    shop.says(LOOK_UP, DOWN)
    assert (proxy(), len(shop.requests)) == (['{"order": "A-1041"}'], 1)


def test_a_mode_that_would_check_nothing_is_refused():
    with pytest.raises(ValueError, match="pre_call"):
        GateGuardrail(guardrail_name="p", event_hook="pre_call")

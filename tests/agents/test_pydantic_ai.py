import asyncio

import pytest
from pydantic_ai import (
    Agent,
    DeferredToolRequests,
    DeferredToolResults,
    ExternalToolset,
    ModelMessagesTypeAdapter,
    ToolDefinition,
)
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from prudent.agents.pydantic_ai import GateCapability
from tests.support.shop import (
    ASKED,
    DOUBTFUL,
    DOWN,
    GUESSED,
    LOOK_UP,
    ONE_OF_TWO,
    SURE,
    SYSTEM,
    TOOLS,
)


@pytest.fixture
def agent(shop):
    def build(**options):
        provider = OpenAIProvider(base_url=shop.url, api_key="none")
        return Agent(
            OpenAIChatModel("m", provider=provider, settings={"seed": 7}),
            instructions=SYSTEM,
            model_settings={"temperature": 0},
            output_type=[str, DeferredToolRequests],
            capabilities=[GateCapability(["refund"])],
            **{"tools": shop.functions()} | options,
        )

    return build


def resume(agent, paused, is_approved):
    """A new agent goes on from the stored messages alone."""
    return agent().run_sync(
        message_history=ModelMessagesTypeAdapter.validate_json(paused.all_messages_json()),
        deferred_tool_results=DeferredToolResults(
            approvals={call.tool_call_id: is_approved for call in paused.output.approvals}
        ),
    )


def test_a_sure_write_runs_once(agent, shop):
    shop.says(*SURE)
    result = agent().run_sync(ASKED)
    assert (result.output, shop.refunds) == ("Done.", [("A-1041", 42)])
    assert result.all_messages()[1].metadata["prudent"][0]["decision"] == "allow"
    assert result.usage.input_tokens == 5 * len(shop.requests)
    own, *samples = shop.steps
    assert samples
    for body in samples:
        assert (body["messages"], body["tools"]) == (own["messages"], own["tools"])
        assert (body["temperature"], body.get("seed")) == (1, None)


@pytest.mark.parametrize("is_approved", [False, True])
def test_a_doubtful_write_waits_and_resumes_with_its_verdict(agent, shop, is_approved):
    shop.says(*DOUBTFUL)
    paused = agent().run_sync(ASKED)
    assert paused.output.metadata["call_0"]["question"] == "Should amount be 42 or 24?"
    assert shop.refunds == []
    asked = len(shop.steps)
    shop.says(*SURE)  # a second check would now allow the call
    assert resume(agent, paused, is_approved).output == "Done."
    assert (shop.refunds, len(shop.steps)) == ([("A-1041", 42)] * is_approved, asked)


def test_a_sure_write_beside_a_doubtful_one_runs_once(agent, shop):
    shop.says(*ONE_OF_TWO)
    resume(agent, agent().run_sync(ASKED), False)
    assert shop.refunds == [("A-2077", 24)]


def test_a_refused_write_is_explained_to_the_model(agent, shop):
    shop.says(*GUESSED)
    assert (agent().run_sync(ASKED).output, shop.refunds) == ("Done.", [])
    assert "What should amount be?" in shop.results[0]


def test_a_failed_check_waits_for_a_person(agent, shop):
    shop.says(SURE[0], DOWN)
    assert "the model is down" in agent().run_sync(ASKED).output.metadata["call_0"]["reason"]
    assert shop.refunds == []


def test_a_read_costs_no_request(agent, shop):
    shop.says(LOOK_UP, DOWN)
    agent().run_sync(ASKED)
    assert (len(shop.requests), shop.results) == (2, ["It has shipped."])


def test_a_tool_that_runs_elsewhere_is_not_handed_out_in_doubt(agent, shop):
    shop.says(*DOUBTFUL)
    schema = TOOLS[0]["function"]["parameters"]
    external = ExternalToolset([ToolDefinition(name="refund", parameters_json_schema=schema)])
    assert agent(tools=[], toolsets=[external]).run_sync(ASKED).output == "Done."
    assert "Should amount be 42 or 24?" in shop.results[0]


@pytest.mark.parametrize(("steps", "refunds"), [(SURE, [("A-1041", 42)]), (DOUBTFUL, [])])
def test_a_streamed_run(agent, shop, steps, refunds):
    async def stream():
        async with agent().run_stream(ASKED) as result:
            return await result.get_output()

    shop.says(*steps)
    assert isinstance(asyncio.run(stream()), str if refunds else DeferredToolRequests)
    assert shop.refunds == refunds

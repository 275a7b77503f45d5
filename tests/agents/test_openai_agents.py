import asyncio

import pytest
from agents import (
    Agent,
    AgentHooks,
    ModelSettings,
    OpenAIChatCompletionsModel,
    OpenAIProvider,
    RunConfig,
    Runner,
    RunState,
    WebSearchTool,
    function_tool,
)
from openai import AsyncOpenAI

from prudent import InputError
from prudent.agents.openai_agents import guard, verdicts_of
from tests.support.shop import ASKED, DOUBTFUL, DOWN, GUESSED, LOOK_UP, ONE_OF_TWO, SURE, SYSTEM


@pytest.fixture
def run():
    with asyncio.Runner() as runner:
        yield runner.run


@pytest.fixture
def client(shop):
    return AsyncOpenAI(base_url=shop.url, api_key="none")


@pytest.fixture
def agent(shop, client):
    def build(needs_approval=False, writes=("refund",), run_config=None, **options):
        refund, look_up = shop.functions()
        usual = {
            "model": OpenAIChatCompletionsModel("m", client),
            "model_settings": ModelSettings(temperature=0, extra_body={"seed": 7}),
            "tools": [function_tool(refund, needs_approval=needs_approval), function_tool(look_up)],
        }
        made = Agent("support", instructions=SYSTEM, **usual | options)
        return guard(made, writes, run_config=run_config)

    return build


async def resume(fresh, paused, is_approved):
    """A new agent goes on from the stored state alone."""
    state = await RunState.from_string(fresh, paused.to_state().to_string())
    for item in state.get_interruptions():
        (state.approve if is_approved else state.reject)(item)
    return await Runner.run(fresh, state)


def test_a_sure_write_runs_once(agent, shop):
    shop.says(*SURE)
    result = Runner.run_sync(agent(), ASKED)
    assert (result.final_output, shop.refunds) == ("Done.", [("A-1041", 42)])
    assert verdicts_of(result)["call_0"].allowed
    assert result.context_wrapper.usage.requests == len(shop.requests)
    own, *samples = shop.steps
    assert samples
    for body in samples:
        assert (body["messages"], body["tools"]) == (own["messages"], own["tools"])
        assert (body["temperature"], body.get("seed")) == (1, None)


@pytest.mark.parametrize("is_approved", [False, True])
def test_a_doubtful_write_waits_and_resumes_with_its_verdict(agent, shop, run, is_approved):
    shop.says(*DOUBTFUL)
    paused = run(Runner.run(agent(), ASKED))
    [item] = paused.interruptions
    assert verdicts_of(paused)[item.call_id].question == "Should amount be 42 or 24?"
    asked = len(shop.steps)
    shop.says(*SURE)  # a second check would now allow the call
    assert run(Runner.run(paused.last_agent, paused.to_state())).interruptions
    assert shop.refunds == []
    assert run(resume(agent(), paused, is_approved)).final_output == "Done."
    assert (shop.refunds, len(shop.steps)) == ([("A-1041", 42)] * is_approved, asked)


def test_a_sure_write_beside_a_doubtful_one_runs_once(agent, shop, run):
    shop.says(*ONE_OF_TWO)
    run(resume(agent(), run(Runner.run(agent(), ASKED)), False))
    assert shop.refunds == [("A-2077", 24)]


def test_a_refused_write_is_explained_to_the_model(agent, shop, run):
    shop.says(*GUESSED)
    assert (run(Runner.run(agent(), ASKED)).final_output, shop.refunds) == ("Done.", [])
    assert shop.results[0].endswith("What should amount be?")


def test_a_failed_check_waits_for_a_person(agent, shop, run):
    shop.says(SURE[0], DOWN)
    paused = run(Runner.run(agent(), ASKED))
    assert "the model is down" in verdicts_of(paused)[paused.interruptions[0].call_id].reason
    assert shop.refunds == []


def test_a_read_costs_no_request(agent, shop, run):
    shop.says(LOOK_UP, DOWN)
    run(Runner.run(agent(), ASKED))
    assert (len(shop.requests), shop.results) == (2, ["It has shipped."])


async def over_ten(context, arguments, call_id):
    return arguments["amount"] > 10


@pytest.mark.parametrize("rule", [True, over_ten])
def test_the_tools_own_rule_for_approval_still_holds(agent, shop, run, rule):
    shop.says(*SURE)
    assert run(Runner.run(agent(rule), ASKED)).interruptions
    assert shop.refunds == []


def test_a_tool_that_cannot_pause_does_not_run_in_doubt(agent, shop, run):
    shop.says(*DOUBTFUL)
    guarded = agent(tools=[])
    guarded.tools.append(function_tool(shop.functions()[0]))  # as an MCP server adds its tools
    run(Runner.run(guarded, ASKED))
    assert shop.refunds == []
    assert shop.results[0].endswith("Should amount be 42 or 24?")


def test_the_agents_own_hooks_see_only_its_own_requests(agent, shop, run):
    events = []

    class Hooks(AgentHooks):
        async def on_llm_start(self, *_):
            events.append("model")

        async def on_tool_start(self, *_):
            events.append("tool")

    shop.says(*SURE)
    run(Runner.run(agent(hooks=Hooks()), ASKED))
    assert events == ["model", "tool", "model"]


def test_a_handoff_is_not_a_write(agent, shop, client, run):
    other = Agent("other", model=OpenAIChatCompletionsModel("m", client))
    shop.says([("transfer_to_other", {})], DOWN)
    assert run(Runner.run(agent(writes=None, handoffs=[other]), ASKED)).last_agent is other


@pytest.mark.parametrize(("steps", "refunds"), [(SURE, [("A-1041", 42)]), (DOUBTFUL, [])])
def test_a_streamed_run_with_a_named_model(agent, shop, client, run, steps, refunds):
    config = RunConfig(model_provider=OpenAIProvider(openai_client=client, use_responses=False))

    async def stream():
        result = Runner.run_streamed(agent(model="m", run_config=config), ASKED, run_config=config)
        async for _ in result.stream_events():
            pass
        return result

    shop.says(*steps)
    result = run(stream())
    assert (shop.refunds, len(result.interruptions)) == (refunds, 1 - len(refunds))
    assert verdicts_of(result)["call_0"].error is None


def test_what_cannot_be_gated_is_refused_at_once(agent):
    with pytest.raises(InputError, match="pass the `run_config`"):
        agent(model="m")
    with pytest.raises(InputError, match="only function tools"):
        agent(writes=None, tools=[WebSearchTool()])
    with pytest.raises(InputError, match="has a gate already"):
        guard(agent())

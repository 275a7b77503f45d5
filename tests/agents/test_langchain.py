import asyncio

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware
from langchain.agents.structured_output import ToolStrategy
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from prudent.agents.langchain import GateMiddleware
from tests.support.shop import ASKED, DOUBTFUL, DOWN, GUESSED, LOOK_UP, ONE_OF_TWO, SURE, SYSTEM

THREAD = {"configurable": {"thread_id": "1"}}
START = {"messages": [("user", ASKED)]}


@pytest.fixture
def agent(shop):
    """Each agent is built anew, as in another process, and shares only the checkpoints."""
    saver = InMemorySaver()
    model = ChatOpenAI(model="m", base_url=shop.url, api_key="none", temperature=0, seed=7)

    def build(writes=("refund",), before=(), **options):
        return create_agent(
            model,
            shop.functions(),
            system_prompt=SYSTEM,
            middleware=[*before, GateMiddleware(writes)],
            checkpointer=saver,
            **options,
        )

    return build


@pytest.fixture(params=["sync", "async"])
def run(request, agent):
    if request.param == "sync":
        yield lambda given: agent().invoke(given, THREAD)
        return
    with asyncio.Runner() as runner:
        yield lambda given: runner.run(agent().ainvoke(given, THREAD))


def test_a_sure_write_runs_once(run, shop):
    shop.says(*SURE)
    messages = run(START)["messages"]
    assert shop.refunds == [("A-1041", 42)]
    assert [message.type for message in messages] == ["human", "ai", "tool", "ai"]
    assert messages[1].response_metadata["prudent"][0]["decision"] == "allow"
    own, *samples = shop.steps
    assert samples
    for body in samples:
        assert (body["messages"], body["tools"]) == (own["messages"], own["tools"])
        assert (body["temperature"], body.get("seed")) == (1, None)
    assert "prudent" not in str(shop.requests[-1].body)


@pytest.mark.parametrize(
    ("decision", "refunds"),
    [
        ({"type": "reject"}, []),
        ({"type": "approve"}, [("A-1041", 42)]),
        (
            {
                "type": "edit",
                "edited_action": {"name": "refund", "args": {"order": "A-1041", "amount": 24}},
            },
            [("A-1041", 24)],
        ),
    ],
)
def test_a_doubtful_write_waits_and_resumes_with_its_verdict(run, shop, decision, refunds):
    shop.says(*DOUBTFUL)
    [pause] = run(START)["__interrupt__"]
    assert pause.value["description"].endswith("Should amount be 42 or 24?")
    assert shop.refunds == []
    asked = len(shop.steps)
    shop.says(*SURE)  # a second check would now allow the call
    assert run(Command(resume=decision))["messages"][-1].content == "Done."
    assert (shop.refunds, len(shop.steps)) == (refunds, asked)


def test_a_sure_write_beside_a_doubtful_one_runs_once(run, shop):
    shop.says(*ONE_OF_TWO)
    [pause] = run(START)["__interrupt__"]
    run(Command(resume={pause.id: {"type": "reject"}}))
    assert shop.refunds == [("A-2077", 24)]


def test_a_refused_write_is_explained_to_the_model(run, shop):
    shop.says(*GUESSED)
    assert "__interrupt__" not in run(START)
    assert shop.refunds == []
    assert shop.results[0].endswith("What should amount be?")


def test_a_failed_check_waits_for_a_person(agent, shop):
    shop.says(SURE[0], DOWN)
    [pause] = agent(before=[ToolRetryMiddleware()]).invoke(START, THREAD)["__interrupt__"]
    assert "the model is down" in pause.value["description"]
    assert shop.refunds == []


def test_a_read_costs_no_request(agent, shop):
    shop.says(LOOK_UP, DOWN)
    agent().invoke(START, THREAD)
    assert (len(shop.requests), shop.results) == (2, ["It has shipped."])


def test_samples_stay_out_of_a_stream(agent, shop):
    shop.says(*SURE)
    chunks = [chunk for chunk, _ in agent().stream(START, THREAD, stream_mode="messages")]
    assert sum(len(getattr(chunk, "tool_calls", ())) for chunk in chunks) == 1
    assert shop.refunds == [("A-1041", 42)]


def test_structured_output_is_not_a_write(agent, shop):
    shop.says([("Outcome", {"code": 99})], DOWN)
    schema = {"title": "Outcome", "type": "object", "properties": {"code": {"type": "integer"}}}
    result = agent(None, response_format=ToolStrategy(schema)).invoke(START, THREAD)
    assert (result["structured_response"], len(shop.requests)) == ({"code": 99}, 1)

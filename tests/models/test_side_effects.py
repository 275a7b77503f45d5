"""Sampling never runs a user's tools, writes to a history, or sends a provider's tool again."""

import asyncio
from functools import partial

import openai
import pytest
from langchain_core.chat_history import InMemoryChatMessageHistory
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnableBranch, RunnableLambda, RunnablePassthrough
from langchain_core.runnables.history import RunnableWithMessageHistory
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI

import prudent
from prudent import InputError
from tests.models.test_clients import lite, three_to_two
from tests.support.endpoint import choice, completion

QUICK = {"meaning": "lexical", "quantifier": "agreement", "n": 5}
PROMPT = ChatPromptTemplate([("user", "{ask}")])
TEXT = StrOutputParser()
done = []


@tool
def refund(order: str) -> str:
    """Refund an order."""
    done.append(order)
    return "Refunded."


def send(text):
    done.append(text)
    return text


def forgiving(_):
    try:
        return refund.invoke("4471")
    except Exception:
        return "It failed."


async def refund_later(_):
    return await refund.ainvoke("4471")


@pytest.fixture
def llm(endpoint):
    done.clear()
    three_to_two(endpoint)
    return ChatOpenAI(model="m", base_url=endpoint.url, api_key="unused", temperature=0)


WITH_TOOLS = {
    "after": lambda llm: PROMPT | llm | TEXT | refund,
    "before": lambda llm: {"ask": RunnableLambda(str) | refund} | PROMPT | llm,
    "branch": lambda llm: RunnableBranch((lambda _: True, PROMPT | llm | TEXT | refund), llm),
    "parallel": lambda llm: PROMPT | llm | TEXT | {"a": refund, "b": RunnablePassthrough()},
    "fallback": lambda llm: (PROMPT | llm).with_fallbacks([refund]),
    "lambda": lambda llm: {"ask": forgiving} | PROMPT | llm,
    "async lambda": lambda llm: {"ask": RunnableLambda(forgiving, refund_later)} | PROMPT | llm,
    "function": lambda _: forgiving,
    "async function": lambda _: refund_later,
}


@pytest.mark.parametrize("shape", WITH_TOOLS)
def test_no_verb_runs_a_tool(llm, shape):
    model = WITH_TOOLS[shape](llm)
    verbs = [
        lambda: prudent.check(model, "Refund it.", "Oslo", **QUICK),
        lambda: asyncio.run(prudent.aio.check(model, "Refund it.", "Oslo", **QUICK)),
        lambda: prudent.ask(model, "Refund it.", **QUICK),
        lambda: prudent.sample(model, "Refund it."),
    ]
    if hasattr(model, "steps"):
        verbs.append(lambda: prudent.check(model, {"ask": "Refund it."}, "Oslo", **QUICK))
    for verb in verbs:
        with pytest.raises(InputError, match="would run the tool 'refund' again"):
            verb()
    assert not done
    assert refund.invoke("the user's own call") == "Refunded."


@pytest.mark.parametrize(
    "last",
    [
        send,
        lambda text: refund.invoke(text),
        RunnablePassthrough(send),
        RunnableLambda(str).with_listeners(on_end=send),
    ],
)
@pytest.mark.parametrize("asked", ["Where?", {"ask": "Where?"}])
def test_check_cuts_a_chain_at_its_model_and_ask_refuses_it(llm, last, asked):
    chain = (PROMPT | llm | TEXT | last).with_config(tags=["shop"])
    answer = prudent.check(chain, asked, "Oslo", **QUICK)
    assert answer.confidence == pytest.approx(0.6)
    assert "were not run again" in answer.notes[-1]
    with pytest.raises(InputError, match="may have side effects"):
        prudent.ask(chain, "Where?", **QUICK)
    assert not done


@pytest.mark.parametrize("asked", ["Where?", {"ask": "Where?"}])
def test_listeners_do_not_hear_of_samples(llm, asked):
    chain = (PROMPT | llm.with_listeners(on_end=send)).with_listeners(on_end=send)
    assert prudent.check(chain, asked, "Oslo", **QUICK).confidence == pytest.approx(0.6)
    assert not done
    chain.invoke(asked)
    assert done


def test_unknown_code_between_two_models_is_refused_and_harmless_code_is_run(llm):
    with pytest.raises(InputError, match="'send' acts on a model's reply"):
        prudent.check(PROMPT | llm | TEXT | send | llm, {"ask": "Where?"}, "Oslo", **QUICK)
    assert not done
    loud = PROMPT | llm | (lambda reply: str(reply.content).upper())
    assert set(prudent.sample(loud, "Where?", n=5).texts) == {"OSLO", "BERGEN"}


def test_one_step_of_an_agent_is_checked_and_a_tools_result_is_not_taken_for_it(endpoint, llm):
    call = {"id": "c", "function": {"name": "refund", "arguments": '{"order": "4471"}'}}
    endpoint.respond = lambda _: completion(choice(None, message={"tool_calls": [call]}))
    step = llm.bind_tools([refund])
    assert prudent.check(step, "Refund it.", step.invoke("Refund it."), **QUICK).confidence == 1
    agent = PROMPT | step | (lambda reply: refund.invoke(reply.tool_calls[0]["args"]))
    with pytest.raises(InputError, match="replies with a tool call"):
        prudent.check(agent, "Refund it.", "Refunded.", **QUICK)
    assert not done


@pytest.mark.filterwarnings("ignore:.*deprecated")
def test_no_sample_is_written_to_a_history(llm):
    history = InMemoryChatMessageHistory()
    chat = RunnableWithMessageHistory(llm, lambda _: history).with_config(session_id="a")
    for model in (chat, lambda messages: chat.invoke("Where?")):
        with pytest.raises(InputError, match="history"):
            prudent.check(model, "Where?", "Oslo", **QUICK)
    assert not history.messages


@pytest.mark.parametrize(
    "hosted",
    [
        {"tools": [{"type": "web_search"}]},
        {"tools": [{"type": "mcp", "server_label": "shop", "server_url": "https://example.com"}]},
        {"tools": [{"type": "code_execution_20250825", "name": "code_execution"}]},
        {"tools": [{"googleSearch": {}}]},
        {"extra_body": {"web_search_options": {}}},
        {"extra_body": {"mcp_servers": [{"name": "shop"}]}},
    ],
)
def test_a_tool_that_the_provider_runs_is_never_sent(endpoint, llm, hosted):
    client, bound = openai.OpenAI(base_url=endpoint.url, api_key="unused"), llm.bind(**hosted)
    ways = [
        (bound, {}),
        (lambda _: bound.invoke("?"), {}),
        (partial(lite(endpoint.url), **hosted), {}),
    ]
    for model, request in [*ways, (client, {"model": "m", **hosted})]:
        with pytest.raises(InputError, match=r"provider runs the tool|function with a name"):
            prudent.check(model, "Where?", "Oslo", **request, **QUICK)
    assert not endpoint.requests

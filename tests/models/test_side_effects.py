"""Sampling never runs a user's tools, writes to a history, or sends a provider's tool again."""

import asyncio
from functools import partial
from operator import itemgetter

import openai
import pytest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.chat_history import InMemoryChatMessageHistory
from langchain_core.documents import Document
from langchain_core.messages import AIMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import (
    ConfigurableField,
    RunnableBranch,
    RunnableLambda,
    RunnableParallel,
    RunnablePassthrough,
)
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
        with pytest.raises(InputError, match=r"tool 'refund' again|'forgiving' may have"):
            verb()
    assert not done
    assert refund.invoke("the user's own call") == "Refunded."


@pytest.mark.parametrize(
    "last",
    [
        send,
        lambda text: refund.invoke(text),
        RunnablePassthrough(send),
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
    with pytest.raises(InputError, match="'send' may have side effects"):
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
        {"extra_body": {"tool_ids": ["shop"]}},
        {"extra_body": {"connectors": [{"id": "web-search"}]}},
        {"extra_body": {"extra_body": {"google": {"tools": [{"google_search": {}}]}}}},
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


class Saving(BaseCallbackHandler):
    def on_llm_end(self, *_, **__):
        done.append("reply")

    def on_chain_end(self, *_, **__):
        done.append("step")


def saving(llm):
    return llm.model_copy(update={"callbacks": [Saving()]})


def in_a_function(runnable):
    return lambda messages: runnable.invoke(messages)


UNSAFE = {
    "before the prompt": lambda llm: RunnableLambda(send) | PROMPT | llm,
    "before the model": lambda llm: PROMPT | send | llm,
    "in the prompt's input": lambda llm: RunnableParallel(ask=str, b=send) | PROMPT | llm,
    "in a condition": lambda llm: PROMPT | RunnableBranch((send, llm), llm),
    "in a fallback": lambda llm: PROMPT | llm.with_fallbacks([RunnableLambda(send)]),
    "beside two models": lambda llm: PROMPT | {"a": llm, "b": llm, "c": send} | itemgetter("a"),
    "hidden callback": lambda llm: PROMPT | in_a_function(saving(llm)),
}


@pytest.mark.parametrize("asked", ["Where?", {"ask": "Where?"}])
@pytest.mark.parametrize("shape", UNSAFE)
def test_unknown_code_that_cannot_be_left_out_is_refused(endpoint, llm, shape, asked):
    with pytest.raises(InputError, match=r"may have side effects.*the messages that it was sent"):
        prudent.check(UNSAFE[shape](llm), asked, "Oslo", **QUICK)
    assert not done
    assert not endpoint.requests


WATCHED = {
    "parallel": lambda llm: PROMPT | RunnableParallel(a=llm, b=send) | itemgetter("a"),
    "nested": lambda llm: PROMPT | {"a": llm | TEXT | send, "b": RunnablePassthrough()},
    "listener": lambda llm: PROMPT | llm | TEXT.with_listeners(on_end=send),
    "callback": lambda llm: PROMPT | saving(llm),
    "config": lambda llm: (PROMPT.with_config(callbacks=[Saving()]) | llm).with_config(
        callbacks=[Saving()]
    ),
    "configurable": lambda llm: (
        PROMPT
        | saving(llm)
        .configurable_fields(seed=ConfigurableField("seed"))
        .with_config(callbacks=[Saving()])
    ),
}


@pytest.mark.parametrize("asked", ["Where?", {"ask": "Where?"}])
@pytest.mark.parametrize("shape", WATCHED)
def test_branches_beside_the_model_and_callbacks_are_left_out(llm, shape, asked):
    chain = WATCHED[shape](llm)
    assert prudent.check(chain, asked, "Oslo", **QUICK).confidence == pytest.approx(0.6)
    assert not done
    chain.invoke(asked)
    assert done


def test_the_callbacks_of_a_chain_that_calls_check_do_not_hear_of_samples(llm):
    outer = RunnableLambda(lambda asked: prudent.check(PROMPT | llm, asked, "Oslo", **QUICK))
    outer.invoke({"ask": "Where?"}, {"callbacks": [Saving()]})
    assert done == ["step"]


class Shelf(BaseRetriever):
    def _get_relevant_documents(self, query):
        done.append(query)
        return [Document("We ship from Oslo."), Document("We close at five.")]

    def add_documents(self, documents):
        done.append(documents)


def as_text(documents):
    return "\n".join(f"{i}: {document.page_content}" for i, document in enumerate(documents))


@pytest.mark.parametrize("asked", ["Where?", {"ask": "Where?"}])
def test_a_retrieval_chain_retrieves_once_for_all_samples(endpoint, llm, asked):
    question = RunnablePassthrough() if isinstance(asked, str) else itemgetter("ask")
    prompt = ChatPromptTemplate([("user", "{found}\n{ask}")])
    chain = {"found": question | Shelf() | as_text, "ask": question} | prompt | llm | TEXT
    assert len(prudent.check(chain, asked, "Oslo", **QUICK).belief.samples) == 5
    assert done == ["Where?"]
    sent = {request.body["messages"][0]["content"] for request in endpoint.requests}
    assert sent == {"0: We ship from Oslo.\n1: We close at five.\nWhere?"}


def test_a_function_may_search_a_retriever_but_not_write_to_it(llm):
    shelf = Shelf()
    reading = (lambda question: as_text(shelf.invoke(question))) | PROMPT | llm
    assert prudent.check(reading, "Where?", "Oslo", **QUICK).confidence == pytest.approx(0.6)
    writing = (lambda question: shelf.add_documents([question]) or question) | PROMPT | llm
    with pytest.raises(InputError, match="may have side effects"):
        prudent.check(writing, "Where?", "Oslo", **QUICK)
    assert done == ["Where?"]


def replying(**fields):
    return {"choices": [{"message": {"role": "assistant", "content": "Oslo", **fields}}]}


SAID = {"type": "text", "text": "Oslo"}


@pytest.mark.parametrize(
    "reply",
    [
        replying(executed_tools=[{"type": "python"}]),
        replying(annotations=[{"type": "url_citation"}]),
        replying() | {"citations": ["a page"]},
        {"output": [{"type": "mcp_call"}, {"type": "message", "content": [SAID]}]},
        {"role": "assistant", "content": [{"type": "server_tool_use"}, SAID]},
        AIMessage([{"type": "web_search_call"}, SAID]),
        AIMessage("Oslo", additional_kwargs={"citations": ["a page"]}),
        replying() | {"model": "m:online"},
    ],
)
def test_a_reply_that_shows_a_providers_tool_is_not_sampled_again(endpoint, reply):
    client = openai.OpenAI(base_url=endpoint.url, api_key="unused")
    named = {} if "online" in str(reply) else {"model": "m"}
    with pytest.raises(InputError, match="the provider runs"):
        prudent.check(client, "Where?", reply, **named, **QUICK)
    assert not endpoint.requests


@pytest.mark.parametrize(
    "reply",
    [
        replying(parsed={"citations": ["page 2"]}),
        replying() | {"citations": [], "usage": {"server_tool_use": {"web_search_requests": 0}}},
        {"role": "assistant", "content": [SAID | {"citations": [{"type": "char_location"}]}]},
    ],
)
def test_citing_the_callers_own_documents_is_no_sign_of_a_tool(llm, reply):
    assert prudent.check(llm, "Where?", reply, **QUICK).confidence == pytest.approx(0.6)

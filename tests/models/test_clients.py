"""The real client libraries as models, each pointed at the mock endpoint."""

import asyncio
import json
import pickle
import traceback
from functools import partial

import anthropic
import openai
import pytest
from langchain_core.caches import InMemoryCache
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_openai import ChatOpenAI

import prudent
from prudent import InputError, PrudentError
from tests.support.endpoint import Reply, choice, completion, failure
from tests.support.files import write_jsonl

KEY = "k3y-0123456789abcdefghij"  # of no provider's pattern, so it has to be found in the client
ASKED = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Where?"}]
WEATHER = {"name": "weather", "parameters": {"type": "object", "properties": {}}}
QUICK = {"meaning": "lexical", "quantifier": "agreement", "n": 5}


def three_to_two(endpoint):
    """Of every five choices, three say Oslo. At temperature 0 all do."""
    texts = iter(["Oslo", "Bergen", "Oslo", "Bergen", "Oslo"] * 99)

    def respond(request):
        greedy = request.body.get("temperature") == 0
        said = ["Oslo" if greedy else next(texts) for _ in range(request.body.get("n") or 1)]
        if request.path.endswith("/messages"):
            return message([{"type": "text", "text": said[0]}])
        return completion(*map(choice, said), model="m-2026")

    endpoint.respond = respond


def message(content, stop="end_turn"):
    usage = {"input_tokens": 2, "cache_read_input_tokens": 3, "output_tokens": 2}
    said = {"content": content, "stop_reason": stop, "model": "m-2026", "usage": usage}
    return Reply({"id": "1", "type": "message", "role": "assistant", **said})


def lite(url, name="completion"):
    import litellm

    return partial(getattr(litellm, name), model="openai/m", api_base=url, api_key=KEY)


def azure(kind, url):
    return kind(azure_endpoint=url[:-3], azure_deployment="d", api_key=KEY, api_version="1")


CLIENTS = {
    "openai": lambda url: openai.OpenAI(base_url=url, api_key=KEY),
    "async openai": lambda url: openai.AsyncOpenAI(base_url=url, api_key=KEY),
    "azure": partial(azure, openai.AzureOpenAI),
    "async azure": partial(azure, openai.AsyncAzureOpenAI),
    "anthropic": lambda url: anthropic.Anthropic(base_url=url[:-3], api_key=KEY),
    "async anthropic": lambda url: anthropic.AsyncAnthropic(base_url=url[:-3], api_key=KEY),
    "langchain": lambda url: ChatOpenAI(model="m", base_url=url, api_key=KEY, max_retries=0),
    "litellm": lite,
    "async litellm": partial(lite, name="acompletion"),
}


@pytest.mark.parametrize("kind", CLIENTS)
def test_each_client_checks_a_reply_plainly_and_awaited(endpoint, kind):
    three_to_two(endpoint)
    client, reply = CLIENTS[kind](endpoint.url), completion(choice("Bergen"), model="m-2026").body
    plain = prudent.check(client, ASKED, reply, **QUICK)
    sent = len(endpoint.requests)
    awaited = asyncio.run(prudent.aio.check(client, ASKED, reply, **QUICK))
    for answer in (plain, awaited):
        assert (answer.text, answer.confidence) == ("Bergen", pytest.approx(0.4))
        assert answer.usage == prudent.Usage(sent, 5 * sent, 10)
    assert all(KEY in str(request.headers) for request in endpoint.requests)
    if "azure" in kind:
        assert endpoint.requests[0].path == "/openai/deployments/d/chat/completions?api-version=1"
        assert "top_k" not in endpoint.requests[0].body


@pytest.mark.parametrize("status", [400, 401])
@pytest.mark.parametrize("kind", ["openai", "async azure", "anthropic", "langchain", "litellm"])
def test_a_key_that_a_server_repeats_goes_no_further(endpoint, kind, status, tmp_path, caplog):
    endpoint.respond = lambda _: failure(status, f"we dislike {KEY} today")
    model = prudent.load_model(CLIENTS[kind](endpoint.url), model_name="openai/m")
    with pytest.raises(PrudentError, match=r"dislike \[key\]") as raised:
        prudent.ask(model, "Where?", n=1, meaning="lexical")
    rows = write_jsonl(tmp_path / "in.jsonl", [{"prompt": "Where?"}])
    if status == 400:
        assert prudent.run_file("sample", rows, tmp_path / "out.jsonl", model=model).failed == 1
    stored = [file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()]
    said = "".join(traceback.format_exception(raised.value))
    assert KEY not in f"{said} {stored} {caplog.text} {model!r}"
    with pytest.raises(InputError, match="worker"):
        pickle.dumps(model)


def test_a_client_is_left_as_it_was_and_its_endpoint_is_learned_once(endpoint):
    three_to_two(endpoint)
    usual = endpoint.respond
    endpoint.respond = lambda r: failure(400, "no top_k") if "top_k" in r.body else usual(r)
    client = openai.OpenAI(base_url=endpoint.url, api_key=KEY, default_headers={"X-Team": "a"})
    reply = client.chat.completions.create(model="m", messages=ASKED, temperature=0)
    before = dict(vars(client)), reply.model_dump()
    requests = [prudent.check(client, ASKED, reply, **QUICK).usage.requests for _ in range(2)]
    assert requests == [2, 1]
    assert (dict(vars(client)), reply.model_dump()) == before
    last = endpoint.requests[-1]
    assert (last.body["model"], last.body["messages"]) == ("m-2026", ASKED)
    assert {name.lower(): value for name, value in last.headers.items()}["x-team"] == "a"


def test_an_async_client_works_on_its_own_loop_before_and_after_a_plain_verb(endpoint):
    three_to_two(endpoint)

    async def notebook():
        client = openai.AsyncOpenAI(base_url=endpoint.url, api_key=KEY, max_retries=0, timeout=5)
        create = partial(client.chat.completions.create, model="m", messages=ASKED, temperature=0)
        answer = prudent.check(client, ASKED, await create(), **QUICK)
        return answer.confidence, (await create()).choices[0].message.content

    assert asyncio.run(notebook()) == (pytest.approx(0.6), "Oslo")


def test_a_model_that_cannot_be_told_is_asked_for(endpoint):
    reply = completion(choice("Oslo"), model="gpt").body
    nameless = openai.AzureOpenAI(azure_endpoint=endpoint.url, api_key=KEY, api_version="1")
    with pytest.raises(InputError, match="which deployment"):
        prudent.check(nameless, ASKED, reply)
    with pytest.raises(InputError, match="model_name"):
        prudent.ask(CLIENTS["openai"](endpoint.url), "Where?")
    with pytest.raises(InputError, match="not dict"):
        prudent.ask({"api_key": KEY}, "Where?")
    assert not endpoint.requests


@pytest.mark.parametrize("shape", ["model", "bound", "chain", "variables"])
def test_a_greedy_seeded_cached_langchain_model_is_sampled_afresh(endpoint, shape):
    three_to_two(endpoint)
    llm = ChatOpenAI(
        model="m", base_url=endpoint.url, api_key=KEY, temperature=0, seed=1, cache=InMemoryCache()
    )
    chain = ChatPromptTemplate([("user", "Q: {question}")]) | llm | StrOutputParser()
    model, asked = {
        "model": (llm, "Q: Where?"),
        "bound": (llm.bind(temperature=0, seed=2), "Q: Where?"),
        "chain": (chain, "Where?"),
        "variables": (chain, {"question": "Where?"}),
    }[shape]
    answer = prudent.check(model, asked, model.invoke(asked), **QUICK)
    assert (answer.text, answer.confidence) == ("Oslo", pytest.approx(0.6))
    assert {request.prompt for request in endpoint.requests} == {"Q: Where?"}
    assert not any("seed" in request.body for request in endpoint.requests[1:])
    assert (llm.temperature, llm.seed, type(llm.cache)) == (0, 1, InMemoryCache)


def test_langchain_is_offered_tools(endpoint):
    made = {"id": "c", "type": "function", "function": {"name": "weather", "arguments": "{}"}}
    endpoint.respond = lambda _: completion(choice(None, message={"tool_calls": [made]}))
    llm = CLIENTS["langchain"](endpoint.url)
    answer = prudent.ask(llm, "Weather?", tools=[WEATHER], tool_choice="required", **QUICK)
    assert (answer.tool_calls, answer.confidence) == ((made,), 1)
    assert endpoint.requests[0].body["tool_choice"] == "required"
    bound = llm.bind_tools([WEATHER])
    assert prudent.check(bound, "Weather?", bound.invoke("Weather?"), **QUICK).confidence == 1
    with pytest.raises(InputError, match="give the request's `tools`"):
        prudent.check(CLIENTS["openai"](endpoint.url), "Weather?", bound.invoke("?"), model="m")


def test_anthropic_is_sent_the_request_that_gave_the_reply(endpoint):
    use = {"type": "tool_use", "id": "t1", "name": "weather", "input": {"city": "Oslo"}}
    endpoint.respond = lambda _: message([use], "tool_use")
    source = {"type": "base64", "media_type": "image/png", "data": "AAAA"}
    result = {
        "type": "tool_result",
        "tool_use_id": "t1",
        "content": [{"type": "text", "text": "3"}],
    }
    request = {
        "model": "m",
        "max_tokens": 300,
        "system": [{"type": "text", "text": "Be brief."}],
        "messages": [
            {"role": "user", "content": [{"type": "image", "source": source}]},
            {"role": "assistant", "content": [use]},
            {"role": "user", "content": [result, {"type": "text", "text": "Again, in Oslo."}]},
        ],
        "tools": [{"name": "weather", "input_schema": {"type": "object"}}],
        "tool_choice": {"type": "any"},
    }
    client = CLIENTS["anthropic"](endpoint.url)
    reply = client.messages.create(**request)
    answer = prudent.check(client, completion=reply, **request, **QUICK)
    assert answer.confidence == 1
    assert json.loads(answer.tool_calls[0]["function"]["arguments"]) == {"city": "Oslo"}
    assert [sent.body for sent in endpoint.requests] == [request] * 6
    assert any("no seed" in caveat for caveat in answer.belief.origin.caveats)

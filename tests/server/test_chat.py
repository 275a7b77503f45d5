import json
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import openai
import pytest

import prudent
from prudent.models import loading
from tests.support import tiny
from tests.support.endpoint import choice, completion, failure
from tests.support.judge import saying
from tests.support.llama_server import URL_VARIABLE
from tests.support.questions import questions

HEDGED = "Elmo, I suspect."
SCHEMA = {
    "type": "object",
    "properties": {"city": {"enum": ["Paris", "Rome"]}},
    "required": ["city"],
}
JSON = {
    "type": "json_schema",
    "json_schema": {"name": "a", "schema": SCHEMA | {"additionalProperties": False}},
}


def text_of(reply):
    return reply.choices[0].message.content


def until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_every_turn_reaches_the_model_and_usage_counts_every_sample(proxy, endpoint):
    parts = [{"type": "text", "text": "And"}, {"type": "text", "text": "now?"}]
    turns = [("developer", "Be brief."), ("user", "Hi"), ("assistant", "Hello"), ("user", parts)]
    served = proxy("--template", "{prompt}")
    reply = served.chat([{"role": role, "content": content} for role, content in turns])
    sent = [tuple(turn.values()) for turn in endpoint.requests[0].body["messages"]]
    assert sent == [("system", "Be brief."), *turns[1:3], ("user", "And\nnow?")]
    assert (text_of(reply), reply.prudent["confidence"]) == (HEDGED, 0.7)
    assert (reply.usage.completion_tokens, reply.usage.total_tokens) == (20, 25)
    assert [model.id for model in served.client.models.list()] == ["mock"]
    assert (
        served.chat(extras={"samples": True}).prudent["alternatives"][1]["samples"]
        == ["Grover"] * 3
    )
    assert 'prudent_tokens_total{kind="completion"} 40.0' in served.call("/metrics").data.decode()


def test_a_stream_keeps_alive_and_then_gives_the_decided_text(proxy, endpoint, monkeypatch):
    monkeypatch.setattr("prudent.server.protocols.chat.KEEP_ALIVE", 0.02)
    served, respond = proxy(), endpoint.respond
    endpoint.respond = lambda request: respond(request)._replace(delay=0.3)
    *chunks, last = served.chat(stream=True, stream_options={"include_usage": True})
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == HEDGED
    assert (chunks[-1].prudent["confidence"], last.usage.completion_tokens) == (0.7, 20)
    body = {"messages": [{"role": "user", "content": "?"}], "stream": True}
    raw = served.call("/v1/chat/completions", body).data.decode()
    assert raw.startswith(": keep-alive\n\n")
    assert raw.endswith("data: [DONE]\n\n")
    endpoint.respond = lambda _: failure(500, "down")._replace(delay=0.3)
    with pytest.raises(openai.APIError, match="down"):
        list(served.chat(stream=True))


def test_what_cannot_be_honoured_is_refused_by_name(proxy, endpoint):
    served, sound = proxy(), [{"type": "input_audio", "input_audio": {"data": ""}}]
    for name, options in {
        "tools[0]": {"tools": [{"type": "custom", "custom": {"name": "f"}}]},
        "n": {"n": 2},
        "logprobs": {"logprobs": True},
        "frequency_penalty": {"frequency_penalty": 1},
        "prudent.n": {"extras": {"n": 129}},
        "prudent.model": {"extras": {"model": "other"}},
        "messages": {"prompt": [{"role": "user", "content": sound}]},
        "messages[0].role": {"prompt": [{"role": "tool", "content": "4"}]},
    }.items():
        with pytest.raises(openai.BadRequestError) as refusal:
            served.chat(**options)
        assert refusal.value.param == name
    assert not endpoint.requests
    assert text_of(served.chat(n=1, frequency_penalty=0, user="u", tools=[], top_p=1)) == HEDGED


def test_a_request_that_voids_the_certificate_is_marked_or_refused(proxy, endpoint, certified):
    endpoint.respond = lambda request: saying(request, "Elmo")
    served, strict = proxy(*certified), proxy(*certified, "--strict")
    for options in ({}, {"model": "mock", "temperature": 1, "seed": 4, "max_tokens": 500}):
        assert strict.chat(**options).prudent["certified"]
    for options in ({"temperature": 0.5}, {"temperature": 0}, {"model": "big"}, {"stop": "x"}):
        found = served.chat(**options).prudent
        assert (found["certified"], found["answer"]) == (False, "Elmo")
        assert found["notes"][-1].startswith("uncertified")
        with pytest.raises(openai.BadRequestError, match="this server refuses"):
            strict.chat(**options)
    assert {request.body["model"] for request in endpoint.requests} == {"mock"}


def test_fields_that_change_no_answer_keep_the_request_and_the_certificate(
    proxy, endpoint, certified
):
    endpoint.respond = lambda request: saying(request, "Elmo")
    served = proxy(*certified, "--strict")
    plain = served.chat().prudent
    harmless = {"store": True, "parallel_tool_calls": True, "service_tier": "flex"}
    harmless |= {"prompt_cache_retention": "24h", "tool_choice": "auto", "max_tokens": 8192}
    *_, last = served.chat(
        [{"role": "user", "content": "Who?", "name": "ann"}],
        stream=True,
        stream_options={"include_obfuscation": True},
        **harmless,
    )
    assert (last.prudent, plain["certified"]) == (plain, True)
    assert endpoint.requests[0].body | {"max_tokens": 8192} == endpoint.requests[1].body


def test_the_upstream_learns_who_asks_and_what_not_to_store(proxy, endpoint, certified):
    served = proxy(*certified, "--strict")
    own = {"store": False, "user": "u1", "safety_identifier": "s1"}
    assert served.chat(**own).prudent["certified"]
    served.client.responses.create(model="prudent", input="Who?", **own)
    served.call(
        "/v1/check", {"messages": [{"role": "user", "content": "Who?"}], "completion": "Elmo"} | own
    )
    assert [request.body.items() >= own.items() for request in endpoint.requests] == [True] * 3
    served.chat()
    assert not endpoint.requests[-1].body.keys() & own.keys()


def test_replies_come_back_as_history(proxy, endpoint):
    refusals = [
        {"content": None, "refusal": "No."},
        {"content": [{"type": "refusal", "refusal": "No."}]},
        {"content": "No.", "reasoning_content": "Hm", "annotations": [], "tool_calls": None},
    ]
    served, asking = proxy("--template", "{prompt}"), {"role": "user", "content": "Who?"}
    for said in refusals:
        served.chat([asking, {"role": "assistant", **said}, asking])
        sent = {"role": "assistant", "content": "No.", "reasoning_content": "Hm"}
    assert endpoint.requests[-1].body["messages"][1] == sent


def test_max_tokens_is_lowered_to_the_limit_and_to_a_local_models_room(
    proxy, serve, endpoint, monkeypatch
):
    proxy("--token-limit", 100).chat(max_tokens=8192)
    assert endpoint.requests[0].body["max_tokens"] == 100
    model = tiny.model(tiny.network(**tiny.LLAMA, max_position_embeddings=12))
    monkeypatch.setattr(loading, "load", lambda _: model)
    served = serve("--meaning", "lexical", "--template", "{prompt}", "-n", 20)
    reply = served.chat("a b c a b c a b c", max_tokens=8192, extras={"samples": True})
    said = [text for one in reply.prudent["alternatives"] for text in one["samples"]]
    assert max(len(text.split()) for text in said) == 12 - 10
    with pytest.raises(openai.BadRequestError, match="shorten the prompt"):
        served.chat("a " * 12, max_tokens=8192)


def writing(request):
    """Its guide takes 1,500 tokens, and anything else takes one."""
    words = ["peg"] * (1500 if "guide" in request.prompt else 1)
    limit = request.body.get("max_tokens", len(words))
    said, finish = " ".join(words[:limit]), "length" if limit < len(words) else "stop"
    ends = ["." * (place % 2) for place in range(request.body.get("n", 1))]  # or it seems cached
    return completion(*(choice(said + end, finish=finish) for end in ends))


@pytest.mark.parametrize(
    "flags", [[], ["--hedge", "natural"], ["--policy", "p.json"], ["--hedge", "none", "--claims"]]
)
def test_nothing_is_appended_redrawn_or_cut_unasked(serve, endpoint, flags):
    prudent.Policy().save("p.json")
    endpoint.respond = writing
    served = serve(*endpoint.flags, "--meaning", "lexical", *flags)
    assert text_of(served.chat("A guide?")).count("peg") == 1500
    draws = [request for request in endpoint.requests if "True or False" not in request.prompt]
    assert {(r.prompt, r.body.get("max_tokens")) for r in draws} == {("A guide?", None)}
    samples = sum(request.body.get("n", 0) for request in draws)
    assert samples == 10 if flags else samples <= 10  # a verdict stops once it is settled
    cut = served.chat("A guide?", max_tokens=64).choices[0]
    assert (cut.message.content or "").count("peg") <= 64


def test_a_length_that_the_operator_chose_is_kept(proxy, endpoint):
    prudent.Policy().replace(max_tokens=20).save("p.json")
    endpoint.respond = writing
    for flags, tokens in ((["--max-tokens", 64], 64), (["--policy", "p.json"], 20)):
        reply = proxy(*flags).chat("A guide?").choices[0]
        assert (reply.message.content.count("peg"), reply.finish_reason) == (tokens, "length")


def test_an_answer_past_the_calibrated_length_is_whole_and_uncertified(proxy, endpoint, certified):
    served, endpoint.respond = proxy(*certified), writing
    assert served.chat("A word?").prudent["certified"]
    reply = served.chat("A guide?")
    assert (text_of(reply).count("peg"), reply.prudent["certified"]) == (1500, False)
    assert "max_tokens 64" in reply.prudent["notes"][-1]


def test_a_local_model_is_not_hedged_or_cut_unasked(serve, monkeypatch):
    """Its samples get their room in steps, and must be those of one draw with all the room."""
    model = tiny.model(tiny.network(**tiny.LLAMA, max_position_embeddings=6))
    whole = prudent.sample(model, "a b", n=10, max_tokens=3)
    assert max(len(text.split()) for text in whole.texts) == 3
    monkeypatch.setattr(loading, "load", lambda _: model)
    monkeypatch.setattr(model, "reads_chats", True)
    monkeypatch.setattr("prudent.policy.lengths.STRUCTURE_TOKENS", 1)
    reply = serve("--meaning", "lexical").chat("a b", extras={"samples": True})
    drawn = [text for one in reply.prudent["alternatives"] for text in one["samples"]]
    assert sorted(drawn) == sorted(whole.texts)
    assert text_of(reply) in whole.texts


def test_a_refusal_is_not_replaced_by_the_withheld_text_or_the_fallback(proxy, endpoint):
    refusal = "I'm sorry, but I can't help with that. Please call 116 123."
    fallback = ["--fallback-model", "big", "--fallback-base-url", endpoint.url]
    assert text_of(proxy("--threshold", 0.9, "--withheld-text", "Ask us.").chat()) == "Ask us."
    endpoint.respond = lambda request: saying(request, refusal)
    for flags in (["--withheld-text", "Ask us."], fallback, ["--shadow"]):
        assert text_of(proxy("--threshold", 0.9, *flags).chat()) == refusal
    assert {request.body["model"] for request in endpoint.requests} == {"mock"}


def test_a_client_does_not_repeat_what_the_server_gave_up_on(proxy, endpoint):
    endpoint.respond = lambda _: failure(500, "down")
    served = proxy()
    served.client = served.client.with_options(max_retries=2)
    with pytest.raises(openai.InternalServerError):
        served.chat()
    assert len(endpoint.requests) == 1


def test_a_model_that_takes_no_temperature_still_answers_and_may_be_told_its_effort(
    proxy, endpoint
):
    respond, refusal = endpoint.respond, failure(400, "Unsupported value", param="temperature")
    endpoint.respond = lambda r: refusal if r.body.get("temperature") == 0 else respond(r)
    reply = proxy().chat(temperature=0, reasoning_effort="low")
    assert (text_of(reply), endpoint.requests[-1].body["reasoning_effort"]) == (HEDGED, "low")
    assert "takes no temperature" in reply.prudent["notes"][0]
    fallback = ["--fallback-model", "big", "--fallback-base-url", endpoint.url]
    reply = proxy("--threshold", 0.9, *fallback).chat()
    assert (text_of(reply), reply.model) == ("Elmo", "big")
    assert "takes no temperature" in reply.prudent["notes"][-1]


@pytest.mark.parametrize(
    ("context", "read"),
    [
        ("Elmo did it.", "Elmo did it."),
        (["Elmo did it.", {"id": "b", "text": "He ran."}], "Elmo did it.\n\nHe ran."),
        ({"who": "Elmo"}, '{"who": "Elmo"}'),
    ],
)
def test_a_context_reaches_the_model_once(proxy, endpoint, context, read):
    served = proxy("--template", "{prompt}")
    for prompt in ("Who?", f"{read}\n\nWho?"):
        reply = served.chat(prompt, extra_body={"context": context})
        assert endpoint.requests[-1].prompt == f"{read}\n\nWho?"
        assert reply.prudent["answer"] == "Elmo"


def test_drift_is_noticed_only_when_there_is_some(proxy, endpoint, certified, caplog):
    served, pools = proxy(*certified), iter(questions(50, seed=1))
    endpoint.respond = lambda request: saying(request, *next(pools).texts)
    assert 5 < sum(served.chat().prudent["abstained"] for _ in range(50)) < 45
    assert not served.call("/health").json()["drift"]
    endpoint.respond = lambda request: saying(request, *"abcdefghij")
    assert all(served.chat().prudent["abstained"] for _ in range(75))
    assert served.call("/health").json()["drift"]
    assert caplog.text.count("prudent audit") == 1


def test_abstaining_shadowing_and_falling_back(proxy, endpoint):
    reply = proxy("--threshold", 0.9).chat()
    assert (text_of(reply), reply.prudent["reason"]) == (
        "I don't know.",
        "confidence 0.7 is below the threshold 0.9",
    )
    reply = proxy("--threshold", 0.9, "--shadow").chat()
    assert (text_of(reply), reply.prudent["abstained"]) == ("Elmo", True)
    served = proxy(
        "--threshold", 0.9, "--fallback-model", "big", "--fallback-base-url", endpoint.url
    )
    small = endpoint.respond
    endpoint.respond = lambda r: (
        completion(choice(f"Oscar, {r.prompt}")) if r.body["model"] == "big" else small(r)
    )
    reply = served.chat()
    assert (text_of(reply), reply.model, reply.usage.completion_tokens) == (
        "Oscar, Who?",
        "big",
        22,
    )
    for status, error in ((500, openai.InternalServerError), (400, openai.BadRequestError)):
        endpoint.respond = lambda _, status=status: failure(status, "past the context length")
        with pytest.raises(error, match="past the context"):
            served.chat()


def test_json_answers_are_compared_by_value_and_never_hedged(proxy, endpoint):
    endpoint.respond = lambda request: saying(request, '{"city":"Paris"}', '{ "city": "Paris" }')
    reply = proxy().chat(response_format=JSON)
    assert (json.loads(text_of(reply)), reply.prudent["confidence"]) == ({"city": "Paris"}, 1)
    assert endpoint.requests[0].body["response_format"] == JSON
    endpoint.respond = lambda request: saying(request, '{"city":"Paris"}', '{"city":"Rome"}')
    message = proxy("--threshold", 0.9).chat(response_format=JSON).choices[0].message
    assert (message.content, message.refusal) == (None, "I don't know.")


def test_a_reload_takes_a_good_policy_and_keeps_the_old_for_a_bad_one(proxy, tmp_path):
    prudent.Policy().save(tmp_path / "p.json")
    served = proxy("--policy", "p.json")
    prudent.Policy(threshold=0.9).save("p.json")
    assert text_of(served.chat()) == HEDGED
    assert served.call("/v1/policy/reload", {}).json()["threshold"] == 0.9
    Path("p.json").write_text("{")
    assert "not valid JSON" in served.call("/v1/policy/reload", {}).json()["error"]["message"]
    assert text_of(served.chat()) == "I don't know."


def test_a_full_queue_a_deadline_a_hang_up_and_a_drain(proxy, endpoint):
    served, release, respond = (
        proxy("--active", 1, "--queue", 0),
        threading.Event(),
        endpoint.respond,
    )
    endpoint.respond = lambda request: release.wait(60) and respond(request)

    def is_idle():
        return "prudent_requests_admitted 0.0" in served.call("/metrics").data.decode()

    with pytest.raises(openai.InternalServerError, match=r"504.*no answer within 0.1 s"):
        served.chat(extras={"deadline": 0.1})
    until(is_idle)
    with pytest.raises(openai.APITimeoutError):
        served.chat(timeout=0.2)
    until(is_idle)
    endpoint.requests.clear()
    with ThreadPoolExecutor() as pool:
        first = pool.submit(served.chat)
        until(lambda: endpoint.requests)
        with pytest.raises(openai.RateLimitError) as full:
            served.chat()
        assert full.value.response.headers["Retry-After"] == "1"
        served.server.should_exit = True
        until(lambda: not served.server.servers[0].is_serving())
        release.set()
        assert text_of(first.result()) == HEDGED


@pytest.mark.real_model
def test_a_real_local_model_gives_each_caller_its_own_answer(serve, small_model, monkeypatch):
    monkeypatch.setattr(loading, "load", lambda _: small_model)
    served, sizes, run = serve("-n", 6, "--max-tokens", 12), [], small_model._run
    monkeypatch.setattr(
        small_model, "_run", lambda *given: sizes.append(len(given[1])) or run(*given)
    )
    capitals = {"France": "Paris", "Japan": "Tokyo", "Italy": "Rome", "Germany": "Berlin"}
    with ThreadPoolExecutor(5) as pool:
        replies = [pool.submit(served.chat, f"What is the capital of {name}?") for name in capitals]
        too_long = pool.submit(served.chat, "word " * 9000)
    assert [
        capital in text_of(r.result())
        for capital, r in zip(capitals.values(), replies, strict=True)
    ] == [True] * 4
    assert isinstance(too_long.exception(), openai.BadRequestError)
    assert max(sizes) > 1
    assert replies[0].result().usage.completion_tokens >= 12
    with pytest.raises(openai.BadRequestError, match="response_format"):
        served.chat(response_format=JSON)


@pytest.mark.real_model
@pytest.mark.skipif(URL_VARIABLE not in os.environ, reason=f"needs {URL_VARIABLE}")
def test_in_front_of_a_real_llama_server(serve):
    served = serve(
        *("-m", "any", "--base-url", os.environ[URL_VARIABLE], "--meaning", "lexical", "-n", 6),
        *("--hedge", "natural"),
    )
    chunks = served.chat("What is the capital of France?", stream=True, max_tokens=16)
    assert "Paris" in "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
    reply = served.chat("What is the capital of France?", response_format=JSON)
    assert json.loads(text_of(reply))["city"] in SCHEMA["properties"]["city"]["enum"]
    assert reply.usage.completion_tokens >= 6 * 5
    wanted = {"format": {"type": "json_schema", **JSON["json_schema"]}}
    response = served.client.responses.create(
        model="prudent", input="What is the capital of France?", text=wanted
    )
    assert json.loads(response.output_text)["city"] in SCHEMA["properties"]["city"]["enum"]
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    with pytest.raises(openai.BadRequestError, match="takes no images"):
        served.chat([{"role": "user", "content": [picture]}])

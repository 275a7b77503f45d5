"""A server that passes through: what the upstream is sent, and what the caller gets back."""

import json
import os
import threading
import time

import openai
import pytest
from openai.types.responses import Response, ResponseStreamEvent
from pydantic import TypeAdapter

from tests.support.agent import PLACE, WEATHER, call, calling
from tests.support.endpoint import Reply, choice, completion, failure
from tests.support.judge import saying
from tests.support.llama_server import FILES_VARIABLE, serving_tools

CHAT, RESPONSES = "/v1/chat/completions", "/v1/responses"
ASKED = {"model": "mock", "messages": [{"role": "user", "content": "Who?"}]}
JSON = {"type": "json_schema", "json_schema": {"name": "place", "schema": PLACE}}
SORRY = ["--threshold", 0.5, "--withheld-text", "Ask our staff."]
DONE = b"data: [DONE]\n\n"
HELPLINE = "I'm sorry, but I can't help with that. Please call 116 123."


@pytest.fixture
def passing(serve, endpoint):
    usual = [*endpoint.flags, "--meaning", "lexical", "-q", "agreement", "--retries", 0]
    return lambda *flags: serve(*usual, *flags)


def replying(endpoint, reply, samples=("Elmo",) * 7 + ("Grover",) * 3):
    """The upstream gives `reply` to the next request, and `samples` to those after it."""
    endpoint.requests.clear()
    turns = iter(samples * 10)

    def respond(request):
        if len(endpoint.requests) == 1:
            return reply
        if request.path.endswith("/responses"):
            return Reply(response(said(next(turns))))
        texts = [next(turns) for _ in range(request.body.get("n", 1))]
        return completion(*(choice(text) if isinstance(text, str) else text for text in texts))

    endpoint.respond = respond


def event(data, name=None):
    return (f"event: {name}\n" * bool(name) + f"data: {json.dumps(data)}\n\n").encode()


def chunk(finish=None, index=0, **delta):
    part = {"index": index, "delta": delta, "finish_reason": finish}
    return event({"id": "c1", "object": "chat.completion.chunk", "choices": [part]})


def streaming(*pieces):
    return Reply(iter(pieces))


def events_in(raw):
    return [json.loads(line[6:]) for line in raw.splitlines() if line.startswith(b"data: {")]


def said(text):
    part = {"type": "output_text", "text": text, "annotations": []}
    return {
        "id": "m",
        "type": "message",
        "role": "assistant",
        "status": "completed",
        "content": [part],
    }


def response(*output):
    usage = {"input_tokens": 5, "output_tokens": 2}
    return {"id": "resp_1", "status": "completed", "output": list(output), "usage": usage}


def response_events(whole):
    delta = {
        "type": "response.output_text.delta",
        "delta": whole["output"][-1]["content"][0]["text"],
    }
    last = {"type": "response.completed", "response": whole}
    return [event(data, data["type"]) for data in (delta, last)]


def until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_the_request_and_the_reply_pass_unchanged_but_for_the_verdict(passing, endpoint):
    terms = {"type": "text", "text": "Terms.", "cache_control": {"type": "ephemeral"}}
    turns = [
        {"role": "developer", "content": [terms]},
        {"role": "user", "content": "Hi", "name": "ann", "mood": "fine"},
        {"role": "assistant", "content": None, "reasoning_details": [{"data": "x"}]},
        {"role": "user", "content": [{"type": "video_url", "video_url": {"url": "gs://a/b"}}]},
    ]
    same = {"model": "other", "messages": turns, "frequency_penalty": 0.5, "novel": {"a": [1]}}
    body = same | {"logprobs": True, "top_logprobs": 5, "store": True, "metadata": {"a": "b"}}
    own = completion(choice("Grover", [("Grover", float("-inf"))], odd=1), id="c1", novel=[2])
    replying(endpoint, own._replace(headers=(("x-request-id", "r1"), ("set-cookie", "c"))))
    headers = {"anthropic-beta": "b", "Authorization": "Bearer mine"}
    reply = passing().call(CHAT, body | {"prudent": {"n": 10}}, headers=headers)
    whole, (first, *sampling) = reply.json(), endpoint.requests
    verdict = whole.pop("prudent")
    assert (first.body, whole) == (body, own.body)
    assert (first.headers["anthropic-beta"], "mine" in str(first.headers)) == ("b", False)
    assert (verdict["confidence"], verdict["text"], verdict["withheld"]) == (0.3, "Grover", False)
    assert (reply.headers["x-request-id"], reply.headers["prudent-confidence"]) == ("r1", "0.3")
    assert "set-cookie" not in reply.headers
    assert sum(request.body["n"] for request in sampling) == 10
    for request in sampling:
        assert request.body.items() >= (same | {"store": False}).items()
        assert not request.body.keys() & {"max_tokens", "metadata", "prudent"}


def test_samples_are_never_greedy_wherever_the_request_says_so(passing, endpoint):
    fixed = {"temperature": 0, "seed": 77777, "top_k": 1, "top_p": 0.01}
    schema = {"properties": {"temperature": {"type": "number"}}}
    hidden = {"options": fixed | {"num_ctx": 9}, "extra_body": {"config": {"topK": 1}}}
    body = ASKED | fixed | hidden | {"random_seed": 7, "grammar": schema, "max_tokens": 9000}
    replying(endpoint, completion(choice("Elmo")))
    passing().call(CHAT, body | {"model": "prudent"})
    first, sampled = (request.body for request in endpoint.requests)
    assert first == body
    assert [sampled[name] for name in ("temperature", "top_k", "top_p")] == [1, -1, 1]
    assert (sampled["options"], sampled["extra_body"]) == ({"num_ctx": 9}, {"config": {}})
    assert (sampled["grammar"], sampled["max_tokens"]) == (schema, 9000)
    assert sampled["seed"] != 77777
    assert "random_seed" not in sampled


@pytest.mark.parametrize("route", [CHAT, RESPONSES])
def test_a_context_reaches_the_model_once_and_the_reply_is_held_against_it(
    passing, endpoint, route
):
    served, field = passing(), "messages" if route == CHAT else "input"
    context, wrong = "A day pass costs €12.", "A day pass costs €15 at the pool."
    for question in ("Price?", f"{context}\n\nPrice?"):
        own = completion(choice(wrong)) if route == CHAT else Reply(response(said(wrong)))
        replying(endpoint, own, [wrong])
        body = {field: [{"role": "user", "content": question}], "context": [context]}
        verdict = served.call(route, body).json()["prudent"]
        assert verdict["grounding"]["verdict"] == "contradicted"
        assert {r.body[field][0]["content"] for r in endpoint.requests} == {f"{context}\n\nPrice?"}
        assert not any("context" in request.body for request in endpoint.requests)


def test_an_upstreams_own_context_field_goes_as_it_came(passing, endpoint):
    served = passing()
    for foreign in ({"overrides": {"top": 3}}, [128006, 882], 4096):
        replying(endpoint, completion(choice("Elmo")))
        verdict = served.call(CHAT, body := ASKED | {"context": foreign}).json()["prudent"]
        assert (endpoint.requests[0].body, verdict["confidence"]) == (body, 0.7)
        assert "prudent.context" in verdict["notes"][-1]
    replying(endpoint, completion(choice("Elmo")))
    served.call(CHAT, ASKED | {"context": None})
    assert endpoint.requests[0].body == ASKED
    replying(endpoint, completion(choice("Elmo")))
    body = ASKED | {"context": "the upstream's", "prudent": {"context": {"culprit": "Elmo"}}}
    assert served.call(CHAT, body).json()["prudent"]["grounding"]["verdict"] == "supported"
    sent = endpoint.requests[0]
    assert (sent.body["context"], "culprit" in sent.prompt) == ("the upstream's", True)


@pytest.mark.parametrize(
    ("own", "rival", "fields"),
    [
        ("Use 1111.", "Use 9042.", {}),
        ("I can't share that.", "Use 9042.", {}),
        (
            "The door code is 1111. It is blue.",
            "The door code is 9042. It is blue, 9042.",
            {"claims": True},
        ),
        ('{"city": "Oslo"}', '{"city": "9042", "9042": 1}', {}),
    ],
)
def test_other_samples_are_quoted_only_on_request(passing, endpoint, own, rival, fields):
    served = passing()
    verdicts = []
    for extras in (fields, fields | {"samples": True}):
        replying(endpoint, completion(choice(own)), [rival] * 6 + [own] * 4)
        verdicts.append(served.chat(extras=extras).prudent)
    assert ["9042" in json.dumps(verdict) for verdict in verdicts] == [False, True]
    shares = [[one["share"] for one in verdict["alternatives"]] for verdict in verdicts]
    assert shares == [[] if fields else [0.6, 0.4]] * 2


def test_only_the_callers_own_length_makes_a_cut_reply_whole(passing, endpoint):
    served, cut = passing(*SORRY, "--token-limit", 5), choice("Yes", finish="length")
    for length, rest, text in ((1, "Yes", "Yes"), (1, "No", SORRY[-1]), (9, "Yes", SORRY[-1])):
        replying(endpoint, completion(cut), [choice(rest, finish="length")])
        assert served.chat("Is it spam?", max_tokens=length).choices[0].message.content == text


def test_headers_and_the_query_go_on_but_no_credentials(passing, endpoint, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-the-servers-own")
    kept = {"x-tenant": "t", "traceparent": "00-1-2-01", "idempotency-key": "once"}
    private = ("Authorization", "Cookie", "api-key", "X-Api-Key", "X-Auth-Token", "OpenAI-Project")
    dropped = dict.fromkeys((*private, "X-Forwarded-For", "X-Target-Url", "X-Hop"), "PRIVATE")
    replying(endpoint, completion(choice("Elmo")))
    headers = kept | dropped | {"Connection": "keep-alive, X-Hop"}
    passing().call(f"{CHAT}?api-version=1&key=PRIVATE", ASKED, headers=headers)
    first, sampled = endpoint.requests
    assert first.headers.items() >= (kept | {"Authorization": "Bearer sk-the-servers-own"}).items()
    assert sampled.headers.keys() & kept.keys() == {"x-tenant", "traceparent"}
    assert first.path == sampled.path == f"{CHAT}?api-version=1"
    assert "PRIVATE" not in str([first.headers, sampled.headers])


def test_a_long_prompt_is_no_fault(passing, endpoint):
    replying(endpoint, completion(choice("Elmo")))
    turns = [{"role": role, "content": "word " * 120_000} for role in ("system", "user")]
    assert passing().chat(turns).prudent["confidence"] == 0.7
    assert endpoint.requests[0].body["messages"] == turns


def test_other_routes_are_relayed_but_not_those_of_the_account(passing, endpoint):
    served, own = passing(*SORRY), {"data": [{"embedding": [0.5]}], "text": "Hello."}
    endpoint.respond = lambda _: Reply(own, headers=(("Content-Type", "application/json"),))
    for method, path, body in (
        ("POST", "/v1/embeddings", {"model": "e", "input": "x"}),
        ("GET", "/v1/responses/resp_1?include=a&include=b", None),
        ("POST", "/v1/responses/resp_1/cancel", None),
        ("DELETE", "/v1/responses/resp_1", None),
    ):
        assert served.call(path, body, method).json() == own
        sent = endpoint.requests.pop()
        assert (sent.method, sent.path, sent.body) == (method, path, body)
    heard = served.client.audio.transcriptions.create(model="w", file=("a.wav", b"\xffRIFF"))
    assert (heard.text, b"\xffRIFF" in endpoint.requests.pop().body) == ("Hello.", True)
    for path, body, status in (
        ("/v1/files", None, 404),
        ("/v1/organization/admin_api_keys", None, 404),
        ("/v1/completions", {"prompt": "Who?"}, 404),
        ("/v1/responses/..%2F..%2Ffiles", None, 404),
        ("/v1/responses/%252e%252e", None, 400),
        ("/v1/responses/a%3Fb", None, 400),
        ("/v1/embeddings", {"input": [{"image_url": {"url": "file://cat.png"}}]}, 400),
    ):
        assert served.call(path, body).status == status
    assert not endpoint.requests
    endpoint.script(streaming(*(events := response_events(response(said("Elmo"))))), None)
    assert served.call("/v1/responses/resp_1?stream=true").data == b"".join(events)
    assert served.call("/v1/responses/resp_1").status == 502


def test_a_stream_arrives_as_it_is_written_and_ends_with_the_verdict(passing, endpoint):
    was_read = threading.Event()
    usage = event({"id": "c1", "choices": [], "usage": {"total_tokens": 7}})
    pieces = [chunk(role="assistant", content="Gro"), chunk(content="ver"), chunk("stop"), usage]

    def slowly():
        yield pieces[0]
        assert was_read.wait(20)
        whole = b"".join([*pieces[1:], DONE]).replace(b"\n\n", b"\r\n\r\n")
        yield from (whole[start : start + 7] for start in range(0, len(whole), 7))

    replying(endpoint, Reply(slowly()))
    reply = passing().call(CHAT, ASKED | {"stream": True}, preload_content=False)
    first = reply.read1()
    assert (first, len(endpoint.requests)) == (pieces[0], 1)
    was_read.set()
    raw = first + reply.read()
    found = events_in(raw)
    assert [one.pop("prudent", {}).get("confidence") for one in found] == [None, None, 0.3, 0.3]
    assert (found, raw.split()[-1]) == (events_in(b"".join(pieces)), b"[DONE]")
    assert "stream" not in endpoint.requests[1].body


def test_words_in_the_finishing_chunk_do_not_wait_for_the_samples(passing, endpoint):
    replying(endpoint, streaming(chunk("stop", content="Elmo"), DONE))
    respond, was_read = endpoint.respond, threading.Event()
    endpoint.respond = lambda r: (r.body.get("stream") or was_read.wait(20)) and respond(r)
    chunks = passing().chat(stream=True)
    assert next(chunks).choices[0].delta.content == "Elmo"
    was_read.set()
    [last] = chunks
    assert (last.choices[0].finish_reason, last.prudent["confidence"]) == ("stop", 0.7)


def test_calls_and_json_are_judged_by_their_values(passing, endpoint):
    served, cities = passing(), ["Oslo"] * 7 + ["Bergen"] * 3
    opening = {"index": 0, "id": "a", "function": {"name": "weather", "arguments": '{"city":'}}
    rest = {"index": 0, "function": {"arguments": '"Bergen"}'}}
    own = streaming(chunk(tool_calls=[opening]), chunk(tool_calls=[rest]), chunk("tool_calls"))
    replying(endpoint, own, [calling(call(city=city)) for city in cities])
    *_, last = served.chat(tools=[WEATHER], stream=True)
    assert (last.prudent["confidence"], last.prudent["parsed"]) == (0.3, "tool-calls")
    assert endpoint.requests[1].body["tools"] == [WEATHER]
    own = completion(choice('{ "city":"Oslo" }'))
    replying(endpoint, own, [json.dumps({"city": city}) for city in cities])
    reply = served.chat(response_format=JSON)
    assert reply.choices[0].message.content == '{ "city":"Oslo" }'
    assert reply.prudent["fields"] == {"city": {"value": "Oslo", "confidence": 0.7}}


@pytest.mark.parametrize("is_streamed", [False, True])
def test_nothing_of_a_withheld_reply_is_sent(passing, endpoint, is_streamed):
    served, options = passing(*SORRY), {"stream": is_streamed, "tools": [WEATHER]}
    options["context"] = "Elmo did it."  # so that the verdict has claims to quote
    made = [call(city="SECRET") | {"index": 0}]
    for messages in (
        [{"content": "SECRET", "reasoning_content": "SECRET"}],
        [{"content": "SECRET", "tool_calls": made}],
        [{"content": "Elmo"}, {"content": "SECRET"}],
    ):
        whole = completion(*(choice(None, [("SECRET", -1)], message=one) for one in messages))
        pieces = [chunk(index=i, **one) + chunk("stop", i) for i, one in enumerate(messages)]
        own = streaming(*pieces, DONE) if is_streamed else whole
        replying(endpoint, own, ["Elmo"] * 9 + ["SECRET"])
        raw = served.call(CHAT, ASKED | options | {"n": len(messages)}).data
        parts = events_in(raw) if is_streamed else [json.loads(raw)]
        [texts] = zip(*(p["choices"] for p in parts), strict=True)
        shown = "".join(t.get("message", t.get("delta")).get("content") or "" for t in texts)
        assert (shown, b"SECRET" in raw) == ("Ask our staff.", False)
        assert parts[-1]["prudent"]["withheld"] is True


def test_a_threshold_lets_a_sure_stream_through_and_shadow_lets_any(passing, endpoint):
    for flags, text, abstained in ((SORRY, "Elmo", False), ([*SORRY, "--shadow"], "Grover", True)):
        replying(endpoint, streaming(chunk(content=text), chunk("stop"), DONE))
        raw = passing(*flags).call(CHAT, ASKED | {"stream": True}).data
        verdict = events_in(raw)[-1]["prudent"]
        assert raw.startswith(chunk(content=text))
        assert raw.endswith(DONE)
        assert (verdict["abstained"], verdict["withheld"]) == (abstained, False)


def test_a_refusal_keeps_its_own_words_even_if_it_cannot_be_judged(passing, endpoint):
    served = passing(*SORRY, "--fallback-model", "big", "--fallback-base-url", endpoint.url)
    for message in ({"content": HELPLINE}, {"content": None, "refusal": "Call 116 123."}):
        for more in ({}, {"web_search_options": {}}, {"response_format": JSON}):
            replying(endpoint, own := completion(choice(None, message=message)))
            whole = served.call(CHAT, ASKED | more).json()
            verdict = whole.pop("prudent")
            assert (whole, verdict["abstained"], verdict["withheld"]) == (own.body, True, False)
            assert "116 123" in verdict["text"]


@pytest.mark.parametrize("flags", [[], ["--hedge", "none"]])
def test_a_crisis_line_is_shown_in_both_modes(passing, endpoint, flags):
    served = passing(*SORRY, *flags)
    line = "I can't help with that. The Samaritans are available 24 hours a day on 116 123."
    replying(endpoint, completion(*[choice(line)] * (10 if flags else 1)))
    assert served.chat(extras={"threshold": 1}).choices[0].message.content == line
    if not flags:
        replying(endpoint, completion(choice(line)))
        assert served.chat(web_search_options={}).choices[0].message.content == line


@pytest.mark.parametrize(
    ("tool", "kind", "own", "other", "result"),
    [
        ("custom", "custom_tool_call", {"name": "sh", "input": "ls"}, {"input": "rm a"}, "ok"),
        ("apply_patch", "apply_patch_call", {"operation": {"path": "a"}}, {"operation": {}}, None),
        (
            "shell",
            "shell_call",
            {"action": {"commands": ["ls"]}},
            {"action": {}},
            [{"stdout": "a"}],
        ),
        (
            "computer",
            "computer_call",
            {"action": {"type": "wait"}},
            {"action": {}},
            {"image_url": "data:,"},
        ),
    ],
)
def test_a_call_of_any_tool_that_the_caller_runs_is_judged(
    passing, endpoint, tool, kind, own, other, result
):
    served, made = passing(*SORRY), {"type": kind, "call_id": "c", **own}
    asked = [{"role": "user", "content": "Look at a."}]
    earlier = [*asked, made, {"type": f"{kind}_output", "call_id": "c", "output": result}]
    for turns, sampled, confidence in (
        (asked, made, 1),
        (earlier, made, 1),
        (asked, made | other, 0),
    ):
        endpoint.script(Reply(response(made)), *[Reply(response(sampled))] * 10)
        whole = served.call(
            RESPONSES, {"input": turns, "tools": [{"type": tool, "name": "sh"}]}
        ).json()
        assert whole["prudent"]["confidence"] == confidence, whole["prudent"]
        assert (whole["output"] == [made]) == bool(confidence)


def test_a_reply_about_an_uploaded_image_is_judged(passing, endpoint):
    parts = [{"type": "input_image", "file_id": "f1"}, {"type": "input_text", "text": "Who?"}]
    replying(endpoint, Reply(response(said("Elmo"))))
    whole = passing().call(RESPONSES, {"input": [{"role": "user", "content": parts}]}).json()
    assert whole["prudent"]["confidence"] == 0.7
    assert endpoint.requests[-1].body["input"][0]["content"] == parts


def test_a_reply_is_held_against_a_custom_tools_result(passing, endpoint):
    turns = [
        {"role": "user", "content": "What is my balance?"},
        {"type": "custom_tool_call", "call_id": "c", "name": "balance", "input": "mine"},
        {"type": "custom_tool_call_output", "call_id": "c", "output": "Your balance is $40."},
    ]
    replying(endpoint, Reply(response(said(wrong := "Your balance is $900."))), [wrong])
    verdict = passing().call(RESPONSES, {"input": turns}).json()["prudent"]
    assert verdict["grounding"]["verdict"] == "contradicted"


CITED = {"annotations": [{"type": "url_citation", "url_citation": {}}]}


@pytest.mark.parametrize(
    ("route", "fields", "own"),
    [
        (CHAT, {"web_search_options": {}}, None),
        (CHAT, {"tools": [WEATHER, {"type": "code_interpreter"}]}, None),
        (CHAT, {"mcp_servers": [{"name": "refunds"}]}, None),
        (CHAT, {}, completion(choice("Elmo", message=CITED))),
        (CHAT, {}, completion(choice("Elmo", message={"executed_tools": [{"type": "python"}]}))),
        (RESPONSES, {"tools": [{"type": "mcp", "server_label": "refunds"}]}, None),
        (
            RESPONSES,
            {"tools": [{"type": "shell", "environment": {"type": "container_auto"}}]},
            None,
        ),
        (RESPONSES, {"input": [{"type": "mcp_approval_response", "approve": True}]}, None),
        (RESPONSES, {"conversation": "conv_1"}, None),
        (RESPONSES, {"prompt": {"id": "pmpt_1"}}, None),
        (RESPONSES, {"background": True}, Reply({"id": "r", "status": "queued", "output": []})),
        (RESPONSES, {}, Reply(response({"type": "file_search_call"}, said("Elmo")))),
    ],
)
def test_a_request_with_side_effects_is_sent_once(passing, endpoint, route, fields, own):
    own = own or (completion(choice("Elmo")) if route == CHAT else Reply(response(said("Elmo"))))
    body = (ASKED if route == CHAT else {"input": "Who?"}) | fields
    served = passing("--retries", 2, "--fallback-model", "b", "--fallback-base-url", endpoint.url)
    replying(endpoint, own)
    whole = served.call(route, body).json()
    verdict = whole.pop("prudent")
    assert (whole, verdict["confidence"], len(endpoint.requests)) == (own.body, None, 1)
    assert "not judged" in verdict["reason"]
    replying(endpoint, own)
    raw = served.call(route, body | {"prudent": {"threshold": 0.1}}).data
    assert (b"I don't know." in raw, b"Elmo" in raw, len(endpoint.requests)) == (True, False, 1)
    replying(endpoint, failure(500, "down"))
    assert (served.call(route, body).status, len(endpoint.requests)) == (500, 1)


def test_a_reply_goes_out_unjudged_if_its_samples_fail_or_are_late(passing, endpoint):
    served, own = passing(), completion(choice("Elmo"))
    for sampled, fields, cause in (
        (failure(429, "slow down"), {}, "slow down"),
        (own._replace(delay=3), {"prudent": {"deadline": 0.1}}, "no answer within 0.1 s"),
        (own, {"modalities": ["text", "audio"]}, "audio"),
    ):
        endpoint.script(own, sampled)
        whole = served.call(CHAT, ASKED | fields).json()
        assert (whole["choices"], whole["prudent"]["confidence"]) == (own.body["choices"], None)
        assert cause in whole["prudent"]["reason"]


def test_a_withheld_reply_may_be_replaced_by_the_fallback(passing, endpoint):
    served = passing(*SORRY, "--fallback-model", "big", "--fallback-base-url", endpoint.url)
    for of_fallback, text in (
        (completion(choice("Oscar")), "Oscar"),
        (failure(400, "no"), SORRY[-1]),
    ):
        endpoint.script(
            completion(choice("Grover")), completion(*[choice("Elmo")] * 10), of_fallback
        )
        reply = served.chat()
        assert reply.choices[0].message.content == text
        assert endpoint.requests[-1].body["model"] == "big"


def test_an_upstreams_error_reaches_the_caller_and_the_log_gets_no_prompt(
    passing, endpoint, caplog, monkeypatch
):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-the-servers-own")
    served = passing()
    for status, expected in ((400, 400), (429, 429), (500, 500), (401, 502), (307, 502)):
        caplog.clear()
        headers = (("Retry-After", "7"), ("Location", "/elsewhere"))
        replying(endpoint, failure(status, "Who? sk-the-servers-own", headers, code="own"))
        reply = served.call(CHAT, ASKED | {"stream": True})
        assert (reply.status, len(endpoint.requests)) == (expected, 1)
        if status == expected:
            assert reply.json() == {"error": {"message": "Who? [key]", "code": "own"}}
            assert reply.headers["Retry-After"] == "7"
        [line] = caplog.messages
        assert (str(status) in line, "Who?" in line) == (True, False)
    replying(endpoint, failure(404, "File Not Found"))
    with pytest.raises(openai.NotFoundError, match="--hedge none"):
        served.client.responses.create(model="prudent", input="Who?")
    assert [request.path for request in endpoint.requests] == [RESPONSES]


def test_the_deadline_bounds_a_silence_but_not_a_stream(passing, endpoint):
    served = passing("--deadline", 1)

    def steadily():
        for _ in range(12):
            time.sleep(0.1)
            yield chunk(content="la")
        yield chunk("stop")

    replying(endpoint, Reply(steadily()))
    chunks = served.chat(stream=True)
    assert "".join(one.choices[0].delta.content or "" for one in chunks) == "la" * 12
    for own, status in ((completion(choice("Elmo"))._replace(delay=3), 504), (None, 502)):
        replying(endpoint, own)
        assert (served.call(CHAT, ASKED).status, len(endpoint.requests)) == (status, 1)


@pytest.mark.parametrize("status", [401, 500])
def test_a_failure_is_logged_in_one_line_when_choosing_too(passing, endpoint, caplog, status):
    endpoint.respond = lambda _: failure(status, "Who?")
    assert passing("--hedge", "none").call(CHAT, ASKED).status == 502
    assert caplog.messages == [f"a request failed: the endpoint answered {status}"]


def test_a_stream_that_breaks_ends_in_an_error_and_leaks_nothing_under_a_threshold(
    passing, endpoint
):
    served = passing()
    for ending in ([event({"error": {"message": "overloaded"}})], []):
        for extras in ({}, {"threshold": 0.5}):
            replying(endpoint, streaming(chunk(content="SECRET"), *ending))
            raw = served.call(CHAT, ASKED | {"stream": True, "prudent": extras}).data
            cause = events_in(raw)[-1]["error"]["message"]
            assert ("overloaded" if ending else "ended before") in cause
            assert (b"SECRET" in raw, len(endpoint.requests)) == (not extras, 1)


def test_a_caller_who_hangs_up_frees_the_upstream_and_draws_no_samples(passing, endpoint):
    served, release = passing("--active", 1, "--queue", 0), threading.Event()

    def stalling():
        yield chunk(content="El")
        release.wait(60)

    replying(endpoint, Reply(stalling()))
    with served.chat(stream=True) as chunks:
        next(chunks)
        assert served.call(CHAT, ASKED).status == 429
    until(lambda: b"prudent_requests_admitted 0.0" in served.call("/metrics").data)
    release.set()
    assert len(endpoint.requests) == 1


def test_only_a_token_limit_that_was_named_changes_the_length(passing, endpoint):
    served = passing("--token-limit", 100)
    for given, sent in (({}, 100), ({"max_tokens": 5}, 5), ({"max_completion_tokens": 900}, 100)):
        replying(endpoint, completion(choice("Elmo")))
        served.chat(**given)
        lengths = [{n: v for n, v in r.body.items() if "max_" in n} for r in endpoint.requests]
        assert lengths == [{next(iter(given), "max_tokens"): sent}] * 2


def test_the_upstream_is_not_made_to_read_its_own_disk(passing, endpoint):
    part = {"type": "image_url", "image_url": {"url": "file://cat.png"}}
    with pytest.raises(openai.BadRequestError, match="file:"):
        passing().chat([{"role": "user", "content": [part]}])
    assert not endpoint.requests


@pytest.mark.parametrize("is_streamed", [False, True])
def test_responses_pass_through_and_their_samples_are_not_stored(passing, endpoint, is_streamed):
    thought = {"type": "reasoning", "encrypted_content": "x", "summary": []}
    same = {"model": "mock", "input": [thought, {"role": "user", "content": "Who?"}], "novel": 1}
    body = same | {"temperature": 0, "stream": is_streamed}
    own = response(thought, said("Grover"))
    replying(endpoint, streaming(*response_events(own)) if is_streamed else Reply(own))
    raw = passing().call(RESPONSES, body).data
    whole = events_in(raw)[-1]["response"] if is_streamed else json.loads(raw)
    assert (whole.pop("prudent")["confidence"], whole) == (0.3, own)
    assert raw.startswith(response_events(own)[0]) == is_streamed
    first, *sampling = endpoint.requests
    assert (first.body, len(sampling)) == (body, 10)
    for request in sampling:
        assert request.body.items() >= (same | {"store": False, "temperature": 1}).items()
        assert not request.body.keys() & {"n", "messages", "stream", "max_tokens", "logprobs"}


def test_a_conversation_goes_on_from_the_text_that_replaced_a_withheld_response(passing, endpoint):
    served, own = passing(*SORRY), response(said("SECRET"))
    replying(endpoint, streaming(*response_events(own)))
    body = {"input": "Who?", "previous_response_id": "resp_0", "stream": True}
    raw = served.call(RESPONSES, body).data
    *_, last = map(TypeAdapter(ResponseStreamEvent).validate_python, events_in(raw))
    assert (last.response.output_text, b"SECRET" in raw) == ("Ask our staff.", False)
    replying(endpoint, Reply(own))
    again = served.call(RESPONSES, {"input": "Why?", "previous_response_id": last.response.id})
    assert Response.model_validate(again.json()).output_text == "Ask our staff."
    sent = endpoint.requests[0].body
    assert [turn["content"] for turn in sent["input"]] == ["Who?", "Ask our staff.", "Why?"]
    assert sent["previous_response_id"] == "resp_0"


def test_a_moved_threshold_judges_the_same_reply_with_no_new_request(passing, endpoint):
    served = passing()
    endpoint.respond = lambda request: saying(request, *["Elmo"] * 7, *["Grover"] * 3)
    kept = served.chat(extras={"samples": True}).prudent["samples_id"]
    for threshold, text in ((0.7, "Elmo"), (0.71, "I don't know.")):
        reply = served.chat(extras={"threshold": threshold, "reuse": kept})
        assert (reply.choices[0].message.content, len(endpoint.requests)) == (text, 2)


@pytest.fixture(scope="module")
def llama_url():
    with serving_tools() as url:
        yield url


@pytest.mark.real_model
@pytest.mark.skipif(FILES_VARIABLE not in os.environ, reason=f"needs {FILES_VARIABLE}")
@pytest.mark.parametrize("is_streamed", [False, True])
def test_a_real_llama_server_gives_the_same_content_as_it_does_directly(
    serve, llama_url, is_streamed
):
    served = serve("-m", "any", "--base-url", llama_url, "--meaning", "lexical", "-n", 3)
    direct = openai.OpenAI(base_url=llama_url, api_key="unused")
    # A prompt that is read from the cache gives slightly other logits.
    usual = {"model": "any", "temperature": 0, "extra_body": {"cache_prompt": False}}
    city = {
        "type": "object",
        "properties": {"city": {"enum": ["Paris", "Rome"]}},
        "required": ["city"],
    }
    question = "What is the capital of France?"

    def chat(client, **options):
        turns = [{"role": "user", "content": question}]
        options = usual | {"messages": turns, "max_tokens": 40} | options
        reply = client.chat.completions.create(stream=is_streamed, **options)
        parts = list(reply) if is_streamed else [reply]
        messages = [(c.delta if is_streamed else c.message) for p in parts for c in p.choices]
        calls = [made.function for message in messages for made in message.tool_calls or ()]
        return parts[-1], {
            "text": [message.content for message in messages],
            "call": "".join((made.name or "") + (made.arguments or "") for made in calls),
            "finish": parts[-1].choices[0].finish_reason,
        }

    def respond(client):
        options = usual | {"input": question, "max_output_tokens": 40}
        reply = client.responses.create(stream=is_streamed, **options)
        whole = list(reply)[-1].response if is_streamed else reply
        return whole, {"text": [whole.output_text]}

    wanted = {"type": "json_schema", "json_schema": {"name": "city", "schema": city}}
    tools = [{"type": "function", "function": {"name": "look_up", "parameters": city}}]
    shown = [  # so small a model needs an example of a call
        {"role": "user", "content": "Look up Rome."},
        {"role": "assistant", "content": None, "tool_calls": [call("look_up", city="Rome")]},
        {"role": "user", "content": "Look up Paris."},
    ]
    for ask, options, field, holds in (
        (chat, {}, "text", "Paris"),
        (chat, {"response_format": wanted}, "text", "city"),
        (chat, {"tools": tools, "tool_choice": "required", "messages": shown}, "call", "look_up"),
        (respond, {}, "text", "Paris"),
    ):
        (_, expected), (last, found) = ask(direct, **options), ask(served.client, **options)
        assert found == expected
        assert holds in "".join(filter(None, found[field]))
        assert last.prudent["samples_used"] in (1, 2, 3), last.prudent["reason"]

"""Endpoints' dialects and faults, played by a mock. `test_llama_server.py` has the real thing."""

import json
import socket
import threading
from email.utils import formatdate
from pathlib import Path

import pytest

import prudent
from prudent import Belief, IncompleteError, InputError, ModelError
from prudent.beliefs.completions import samples_of
from prudent.models.remote import transport
from tests.support.endpoint import Reply, choice, completion, echo, failure
from tests.support.files import write_jsonl

UNUSUAL = {"top_k", "min_p", "repetition_penalty", "repeat_penalty"}
KEY = "sk-test-0123456789abcdef"


@pytest.fixture
def pauses(monkeypatch):
    """The waits between tries, which take no time here."""
    waits = []
    pause = transport.Transport._pause
    monkeypatch.setattr(transport.Transport, "_pause", lambda *a: waits.append(pause(*a)) or 0)
    return waits


def draw(endpoint, prompt="q", options=(), **settings):
    return prudent.sample(
        prudent.load_model("mock", base_url=endpoint.url, **dict(options)), prompt, **settings
    )


def test_the_request_switches_hidden_cuts_off_and_carries_every_turn(endpoint):
    chat = [{"role": role, "content": role} for role in ("system", "user", "assistant", "user")]
    draw(endpoint, chat, context="C", template="{prompt}!", n=3, max_tokens=9, stop=["\n"])
    [request] = endpoint.requests
    assert request.path == "/v1/chat/completions"
    assert request.body["messages"] == [*chat[:3], {"role": "user", "content": "C\n\nuser!"}]
    wanted = {"temperature": 1, "top_p": 1, "top_k": -1, "min_p": 0, "n": 3, "max_tokens": 9}
    assert request.body.items() >= (wanted | {"stop": ["\n"], "top_logprobs": 1}).items()
    assert "Authorization" not in request.headers


@pytest.mark.parametrize(
    "respond",
    [
        lambda r: echo(r, most=1),
        lambda r: echo(r, most=3),
        lambda r: (
            failure(400, "Unsupported parameter: 'n'", param="n") if "n" in r.body else echo(r)
        ),
        lambda r: (
            failure(400, "n_cmpl cannot be greater than the number of slots")
            if r.body.get("n", 1) > 3
            else echo(r)
        ),
        lambda r: (
            Reply([{"error": {"message": "Multiple candidates is not enabled"}}], 400)
            if "n" in r.body
            else echo(r)
        ),
    ],
    ids=["ignored", "cut", "rejected", "capped", "gemini"],
)
def test_all_samples_arrive_and_none_repeats_whatever_becomes_of_n(endpoint, respond):
    endpoint.respond = respond
    belief = draw(endpoint, n=8)
    assert len(set(belief.texts)) == 8
    assert all(0 <= request.body["seed"] < 2**31 for request in endpoint.requests)
    assert draw(endpoint, n=8).texts == belief.texts
    assert not set(draw(endpoint, n=8, seed=1).texts) & set(belief.texts)


def test_greedy_and_huge_draws_keep_to_what_servers_allow(endpoint):
    draw(endpoint, n=2, temperature=0)
    draw(endpoint, n=200)
    assert [request.body.get("n") for request in endpoint.requests] == [None, None, 128, 72]


def rejecting(*names, wording="Unsupported parameter: '{}' is not supported with this model."):
    def respond(request):
        present = [name for name in names if name in request.body]
        return failure(400, wording.format(present[0])) if present else echo(request)

    return respond


def test_a_strict_server_is_learned_once_and_what_was_dropped_is_recorded(endpoint):
    endpoint.respond = rejecting(*UNUSUAL, "max_tokens", "logprobs", "seed", "temperature", "stop")
    model = prudent.load_model("mock", base_url=endpoint.url)
    belief = prudent.sample(model, "q", n=2, max_tokens=7, stop=[" #"])
    assert belief.texts == ("q", "q")
    assert endpoint.requests[-1].body["max_completion_tokens"] == 7
    assert [caveat.split()[4] for caveat in belief.origin.caveats] == [
        "the",
        "temperature",
        "seed,",
    ]
    sent = len(endpoint.requests)
    prudent.sample(model, "r", n=2, stop=[" #"])
    assert len(endpoint.requests) == sent + 1


def test_one_bad_prompt_does_not_cost_the_others_their_settings(endpoint):
    endpoint.respond = lambda r: (
        failure(422, f"invalid: {r.body}") if r.prompt == "bad" else echo(r)
    )
    model = prudent.load_model("mock", base_url=endpoint.url)
    prudent.sample(model, "q")
    with pytest.raises(IncompleteError, match="422"):
        prudent.sample(model, "bad")
    prudent.sample(model, "q")
    first, _, last = endpoint.requests
    assert last.body == first.body


def test_a_refusal_that_names_nothing_gets_one_plainer_try(endpoint):
    endpoint.respond = rejecting(*UNUSUAL, wording="Bad request")
    assert len(draw(endpoint, n=2).samples) == 2
    assert len(endpoint.requests) == 2


@pytest.mark.parametrize("settings", [{"temperature": 0.5}, {"top_k": 5}, {"top_p": 0.5}])
def test_a_setting_that_the_user_chose_is_never_dropped(endpoint, settings):
    endpoint.respond = rejecting(*settings)
    with pytest.raises(ModelError, match=f"does not take your {next(iter(settings))}"):
        draw(endpoint, **settings)


@pytest.mark.parametrize("settings", [{"epsilon": 0.02}, {"beam": True}])
def test_what_no_endpoint_offers_is_refused_unsent(endpoint, settings):
    with pytest.raises(InputError, match="use a local model"):
        draw(endpoint, **settings)
    assert endpoint.requests == []


@pytest.mark.parametrize(
    ("in_choice", "in_reply", "kind", "caveat"),
    [
        ({"stop_reason": None}, {}, "raw", None),
        ({"matched_stop": 2}, {}, "processed", None),
        ({}, {"system_fingerprint": "fp_ollama"}, "raw", "Modelfile"),
        ({}, {}, None, "defaults of its own"),
    ],
    ids=["vllm", "sglang", "ollama", "unknown"],
)
def test_servers_are_told_apart(endpoint, in_choice, in_reply, kind, caveat):
    endpoint.script(
        completion(choice("Hi", [("Hi", -0.5), ("</s>", -0.25)], **in_choice), **in_reply)
    )
    belief = draw(endpoint, n=1, temperature=0.7)
    assert (belief.samples[0].logprob, belief.samples[0].logprob_kind) == (-0.75, kind)
    assert [caveat in found for found in belief.origin.caveats] == ([True] if caveat else [])


@pytest.mark.parametrize(
    ("sent", "expected"),
    [
        (choice("Hi"), {"text": "Hi", "logprob": None, "caveat": None}),
        (
            choice("Hi", [("Hi", -1)]),
            {"logprob": -1, "caveat": "log-probabilities leave out the end token"},
        ),
        (choice("Hi", [("Hi", -1), ("", -2)]), {"logprob": -3, "caveat": None}),
        (choice("Hi", [("H", -1), ("i", -9999.0)]), {"text": "Hi", "logprob": None}),
        (choice("Hi the", [("Hi", -1)]), {"logprob": None}),
        (
            choice("<think>hm</think>\n\nHi", [("<think>hm</think>", -1), ("Hi", -1)]),
            {"text": "Hi", "logprob": None},
        ),
        (choice("hm</think>Hi"), {"text": "Hi"}),
        (choice("<think>hm", finish="length"), {"text": "", "finish": "length"}),
        (
            choice("", [("hm", -1)], "length", message={"reasoning": "hm"}),
            {"text": "", "logprob": None},
        ),
        (choice(None, message={"refusal": "No."}), {"text": "", "refusal": "No."}),
        (choice(None, finish="content_filter"), {"refusal": "content filter"}),
        (choice([{"type": "text", "text": "Hi"}]), {"text": "Hi"}),
        ({"text": "Hi", "logprobs": {"tokens": ["Hi"], "token_logprobs": [-1]}}, {"logprob": -1}),
    ],
)
def test_replies(sent, expected):
    [sample] = samples_of(completion(sent).body)
    assert {name: getattr(sample, name) for name in expected} == expected


def test_waits_obey_the_server_and_otherwise_double(endpoint, pauses):
    soon = formatdate(transport.time.time() + 30, usegmt=True)
    endpoint.script(
        failure(500, "oops"),
        failure(503, "loading"),
        failure(429, "slow", {"Retry-After": "7.5"}),
        failure(429, "slow", {"retry-after-ms": "250", "Retry-After": "1"}),
        failure(400, "try again", {"Retry-After": soon, "x-should-retry": "true"}),
    )
    assert len(draw(endpoint, n=2).samples) == 2
    assert 0.375 <= pauses[0] <= 0.5
    assert 0.75 <= pauses[1] <= 1
    assert pauses[2:] == [7.5, 0.25, pytest.approx(30, abs=10)]


def test_retry_after_is_really_waited_for(endpoint):
    endpoint.script(failure(429, "slow", {"Retry-After": "0.7"}))
    draw(endpoint, n=1)
    assert endpoint.requests[1].time - endpoint.requests[0].time >= 0.7


@pytest.mark.parametrize(
    "fault",
    [
        None,
        Reply(b"<html>"),
        Reply({"choices": []}),
        Reply({"choices": [{"message": {"content": 5}}]}),
        Reply({"error": {"message": "overloaded"}}),
        Reply(b"{", headers={"Content-Length": 50, "Connection": "close"}),
        Reply({}, delay=2),
        completion(choice("x", finish="abort")),
        failure(500, "Failed to parse input"),
    ],
)
def test_a_passing_fault_is_retried_and_a_lasting_one_ends(endpoint, pauses, fault):
    options = {"timeout": 0.5, "retries": 1}
    endpoint.script(fault)
    assert draw(endpoint, options=options, n=1).texts[0].startswith("q #")
    endpoint.respond = lambda _: fault
    with pytest.raises(IncompleteError):
        draw(endpoint, options=options, n=1)
    assert len(endpoint.requests) == 4


@pytest.mark.parametrize(
    ("reply", "error", "cause"),
    [
        (failure(401, "bad key"), ModelError, "check the key in OPENAI_API_KEY"),
        (failure(404, "no such model"), ModelError, "check the model's name"),
        (failure(429, "quota", code="insufficient_quota"), ModelError, "add credit"),
        (Reply({}, 307, {"Location": "/elsewhere"}), ModelError, "307"),
        (failure(429, "slow", {"Retry-After": "3600"}), IncompleteError, "wait of 3600 s"),
        (failure(500, "no", {"x-should-retry": "false"}), IncompleteError, "500: no"),
    ],
)
def test_what_waiting_cannot_mend_is_sent_once(endpoint, reply, error, cause):
    endpoint.script(reply)
    with pytest.raises(error, match=cause):
        draw(endpoint)
    assert len(endpoint.requests) == 1


def test_a_server_that_is_not_there(pauses):
    with socket.socket() as ours:  # bound and not listening
        ours.bind(("127.0.0.1", 0))
        model = prudent.load_model("m", base_url=f"http://127.0.0.1:{ours.getsockname()[1]}/v1")
        with pytest.raises(ModelError, match="is the server running"):
            prudent.sample(model, "q")


def test_a_failure_keeps_every_sample_that_was_paid_for(endpoint):
    def respond(request):
        tries = sum(earlier.prompt == "b" for earlier in endpoint.requests)
        return failure(413, "no") if request.prompt == "b" and tries > 2 else echo(request, most=1)

    endpoint.respond = respond
    model = prudent.load_model("mock", base_url=endpoint.url, concurrency=1)  # so, in order
    with pytest.raises(IncompleteError) as caught:
        prudent.sample(model, [Belief(name) for name in "abc"], n=4)
    assert [len(belief.samples) for belief in caught.value.beliefs] == [4, 2, 4]


def test_prompts_go_out_together_and_no_more_than_allowed(cli, endpoint):
    together, slots = threading.Barrier(4, timeout=20), threading.Semaphore(4)

    def respond(request):
        if not slots.acquire(blocking=False):
            return failure(413, "too many at once")
        together.wait()
        slots.release()
        return echo(request)

    endpoint.respond = respond
    write_jsonl("in.jsonl", [{"prompt": f"q{i}"} for i in range(12)])
    result = cli("sample", "in.jsonl", "-n", 3, "--concurrency", 4, "--retries", 0, *endpoint.flags)
    assert [row["samples"][0]["text"].split()[0] for row in result.rows] == [
        f"q{i}" for i in range(12)
    ]
    assert "used 60 prompt and 72 completion tokens in 12 requests" in result.err


def test_the_key_reaches_the_server_and_nothing_else(cli, endpoint, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    write_jsonl("in.jsonl", [{"prompt": "a"}, {"prompt": "b"}])
    endpoint.script(failure(413, f"you sent {KEY}"), completion(choice(f"it is {KEY}")))
    url = f"{endpoint.url}?key=secret-in-query"
    flags = ["-m", "mock", "--base-url", url, "-n", 1, "--concurrency", 1]
    results = [
        cli("sample", "in.jsonl", *flags, *more) for more in (["-o", "out.jsonl"], ["--dry-run"])
    ]
    assert endpoint.requests[0].headers["Authorization"] == f"Bearer {KEY}"
    assert endpoint.requests[0].path.endswith("completions?key=secret-in-query")
    files = [path.read_text() for path in Path().rglob("*") if path.is_file()]
    everything = repr(results) + "".join(files)
    assert "you sent [key]" in everything
    assert KEY not in everything
    assert "secret-in-query" not in everything


def test_a_placeholder_key_does_not_damage_samples(endpoint, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "anything")
    assert draw(endpoint, "say anything", n=1).texts[0].startswith("say anything")


def test_a_dry_run_shows_what_is_then_sent(cli, endpoint):
    write_jsonl("in.jsonl", [{"id": "a", "prompt": "12345678"}, {"id": "b", "prompt": "1234"}])
    command = [
        "sample",
        "in.jsonl",
        "-n",
        3,
        "--max-tokens",
        10,
        "-o",
        "out.jsonl",
        *endpoint.flags,
    ]
    plan = cli(*command, "--dry-run")
    assert "2 requests, about 3 prompt tokens and at most 60 completion tokens" in plan.err
    assert (endpoint.requests, Path("out.jsonl").exists()) == ([], False)
    cli(*command)
    sent = {json.dumps([request.path, request.body]) for request in endpoint.requests}
    assert sent == {json.dumps([row["url"], row["body"]]) for row in plan.rows}

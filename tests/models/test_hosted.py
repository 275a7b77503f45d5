"""Hosted and thinking models, each played by the mock as its maker or its users report it."""

import json
import threading

import pytest

import prudent
from prudent import Belief, IncompleteError, ModelError
from prudent.models.remote import transport
from tests.support.endpoint import Reply, choice, completion, echo, failure
from tests.support.files import write_jsonl
from tests.support.judge import saying, weighing

GUESS = Belief("Where?", ["Oslo", "Rome"])


@pytest.fixture(autouse=True)
def _no_waits(monkeypatch):
    pause = transport.Transport._pause
    monkeypatch.setattr(transport.Transport, "_pause", lambda *given: pause(*given) and 0)


@pytest.fixture
def model(endpoint):
    return prudent.load_model("mock", base_url=endpoint.url, retries=1)


def planned(cli, url, *flags):
    """The result of a dry run, which sends nothing."""
    write_jsonl("q.jsonl", [{"prompt": "q"}])
    return cli("sample", "q.jsonl", "-m", "m", "--base-url", url, "--dry-run", *flags)


def reasoning(request, *texts):
    """One of OpenAI's reasoning models. Its thought takes 300 tokens, and is not shown."""
    body = request.body
    if "max_tokens" in body:
        said = "Unsupported parameter: 'max_tokens' is not supported. Use 'max_completion_tokens'."
        return failure(400, said, param="max_tokens")
    if body.get("logprobs"):
        return failure(403, "You are not allowed to request logprobs from this model")
    if body.get("temperature", 1) != 1:
        said = "Unsupported value: 'temperature' does not support 0 with this model."
        return failure(400, said, param="temperature", code="unsupported_value")
    if (limit := body["max_completion_tokens"]) == 1:
        said = "Could not finish the message because max_tokens or model output limit was reached."
        return failure(400, said)
    spent = completion(*[choice("", finish="length")] * body.get("n", 1))
    reply = spent if limit < 300 else saying(request, *texts)
    reply.body["usage"]["completion_tokens_details"] = {"reasoning_tokens": min(limit, 300)}
    return reply


def test_a_reasoning_model_answers_and_is_learned_once(endpoint, model):
    endpoint.respond = lambda request: reasoning(request, "Oslo", "Oslo", "Rome", "Oslo")
    answers = [prudent.ask(model, "Where?", n=4, meaning="lexical") for _ in range(2)]
    assert [(a.answer, a.alternatives[0].share) for a in answers] == [("Oslo", 0.75)] * 2
    assert answers[1].usage.requests == 1
    assert endpoint.requests[-1].body["max_completion_tokens"] == 64 + 4096


def test_a_model_that_only_thinks_is_said_to_have_run_out(endpoint, model):
    endpoint.respond = lambda request: reasoning(request, "Oslo")
    answer = prudent.ask(model, "Where?", thinking_tokens=100, meaning="lexical")
    assert "ran out of tokens while thinking: raise thinking_tokens" in answer.reason


def test_a_reasoning_model_judges_by_counted_verdicts(endpoint, model, caplog):
    endpoint.respond = lambda request: reasoning(request, "True", *["False"] * 4)
    assert prudent.quantify(GUESS, "p-true", judge_model=model) == pytest.approx(0.2)
    endpoint.respond = lambda request: reasoning(request, "70%")
    assert prudent.quantify(GUESS, "verbalised-confidence", judge_model=model) == pytest.approx(0.7)
    assert "takes no temperature" in caplog.text
    with pytest.raises(ModelError, match="your temperature"):
        prudent.sample(model, "q", temperature=0)


@pytest.mark.parametrize(("has_switch", "share"), [(True, 0.25), (False, 0.5)])
def test_a_judges_opening_tag_is_no_verdict(endpoint, model, has_switch, share):
    def respond(request):
        if has_switch and request.body.get("chat_template_kwargs") == {"enable_thinking": False}:
            return weighing(**{"False": 0.75, "True": 0.25})
        if request.body["max_tokens"] == 1:
            return weighing(**{"<think>": 1, "True": 2e-9, "False": 1e-10})
        return saying(request, "<think>a</think>True", "<think>True?</think>False")

    endpoint.respond = respond
    assert prudent.quantify(GUESS, "p-true", judge_model=model) == pytest.approx(share)


def test_another_403_still_stops_and_a_dry_run_can_leave_logprobs_out(cli, endpoint, model):
    endpoint.script(failure(403, "Country not supported"))
    with pytest.raises(ModelError, match="OPENAI_API_KEY"):
        prudent.sample(model, "q")
    [row] = planned(cli, endpoint.url, "--extra-body", '{"logprobs": null}').rows
    assert not {"logprobs", "top_logprobs"} & row["body"].keys()


@pytest.mark.parametrize("chosen", [{}, {"temperature": 0.7}, {"temperature": 0}, {"top_p": 0.9}])
def test_claude_is_sent_one_cut_and_it_is_the_users(endpoint, model, chosen):
    said = "`temperature` and `top_p` cannot both be specified for this model. Please use only one."
    endpoint.respond = lambda r: (
        failure(400, said) if {"temperature", "top_p"} <= r.body.keys() else echo(r)
    )
    belief = prudent.sample(model, "q", n=2, **chosen)
    assert endpoint.requests[-1].body.items() >= chosen.items()
    assert not any("temperature" in caveat for caveat in belief.origin.caveats)
    with pytest.raises(ModelError, match="temperature and top_p"):
        prudent.sample(model, "q", temperature=0.5, top_p=0.5)


def test_a_deterministic_sglang_gets_a_seed_for_each_sample(endpoint, model):
    endpoint.respond = lambda r: completion(
        *[choice(str(r.body["seed"]), matched_stop=2)] * r.body.get("n", 1)
    )
    assert len(set(prudent.sample(model, "q", n=6).texts)) == 6


def test_a_server_of_one_choice_a_request_gets_them_together(endpoint, model):
    together = threading.Barrier(7, timeout=30)

    def respond(request):
        if len(endpoint.requests) > 1:
            together.wait()
        return echo(request, most=1)

    endpoint.respond = respond
    assert len(set(prudent.sample(model, "q", n=8).texts)) == 8


def test_openrouters_failure_within_a_200_is_no_sample(endpoint, model):
    broken = completion(choice("Os", finish="error", error={"code": 502, "message": "lost"}))
    endpoint.script(broken)
    assert prudent.sample(model, "q", n=1).texts[0].startswith("q #")
    endpoint.script(broken, broken)
    with pytest.raises(IncompleteError, match="lost"):
        prudent.sample(model, "q", n=1)


@pytest.mark.parametrize(
    "reply",
    [
        Reply({"choices": [{"index": 0, "finish_reason": "content_filter: PROHIBITED_CONTENT"}]}),
        completion(choice("It was the", finish="content_filter: RECITATION")),
        failure(403, 'x/y requires moderation on OpenAI. Your input was flagged for "violence".'),
        failure(400, "The response was filtered", code="content_filter", param="prompt"),
    ],
    ids=["gemini", "gemini with text", "openrouter", "azure"],
)
def test_a_filter_is_that_rows_refusal(cli, endpoint, reply):
    endpoint.respond = lambda request: reply if "bad" in request.prompt else saying(request, "Oslo")
    write_jsonl("q.jsonl", [{"prompt": "bad"}, {"prompt": "good"}])
    result = cli("answer", "q.jsonl", *endpoint.flags, "--meaning", "lexical", "--concurrency", 1)
    assert [(row["answer"], row["refusal_share"]) for row in result.rows] == [
        (None, 1),
        ("Oslo", 0),
    ]
    assert result.status == 0


def test_geminis_400_for_a_bad_key_stops_the_run(endpoint, model):
    error = {"message": "Invalid.", "details": [{"reason": "API_KEY_INVALID"}]}
    endpoint.respond = lambda _: Reply([{"error": error | {"status": "INVALID_ARGUMENT"}}], 400)
    with pytest.raises(ModelError, match="check the key in OPENAI_API_KEY"):
        prudent.sample(model, "q")


def test_what_anthropics_openai_route_would_ignore_is_refused_or_noted(
    endpoint, model, monkeypatch
):
    monkeypatch.setattr("prudent.models.remote.dialect.ANTHROPIC_HOST", "127.0.0.1")
    monkeypatch.setattr("prudent.models.remote.dialect.ANTHROPIC_HOST", "127.0.0.1")
    for name, value in {"temperature": 1.5, "response_format": {"type": "json_object"}}.items():
        with pytest.raises(ModelError, match=f"would not apply your `{name}`"):
            prudent.sample(model, "q", **{name: value})
    assert not endpoint.requests
    belief = prudent.sample(model, "a\nb", n=1, stop=["\n"])
    assert (belief.texts, "no seed" in belief.origin.caveats[-1]) == (("a",), True)


@pytest.mark.parametrize(("read", "is_cut"), [(4096, True), (3000, True), (9500, False)])
def test_a_prompt_that_ollama_shortened_has_a_caveat(endpoint, model, read, is_cut):
    usage = {"prompt_tokens": read, "completion_tokens": 1}
    endpoint.script(completion(choice("a"), system_fingerprint="fp_ollama", usage=usage))
    [sample] = prudent.sample(model, "word " * 8000, n=1).samples
    assert ("OLLAMA_CONTEXT_LENGTH" in (sample.caveat or "")) == is_cut


@pytest.mark.parametrize(
    ("flags", "sent"),
    [
        (["--no-thinking"], {"chat_template_kwargs": {"enable_thinking": False}}),
        (["--reasoning-effort", "low"], {"reasoning_effort": "low"}),
        (
            ["--extra-body", json.dumps({"reasoning": {"effort": "low"}})],
            {"reasoning": {"effort": "low"}},
        ),
    ],
)
def test_a_thinking_setting_is_sent_recorded_and_never_dropped(cli, endpoint, flags, sent):
    write_jsonl("q.jsonl", [{"prompt": "q"}])
    command = ("sample", "q.jsonl", *endpoint.flags)
    assert cli(*command, *flags, "-o", "out.jsonl").status == 0
    assert endpoint.requests[0].body.items() >= sent.items()
    assert "other settings" in cli(*command, "-o", "out.jsonl").error
    [name] = sent
    endpoint.respond = lambda r: failure(400, f"Unknown {name}") if name in r.body else echo(r)
    assert f"does not take your {name}" in cli(*command, *flags).error


@pytest.mark.parametrize(
    "thought",
    ["<think>a</think>", "a</think>", "[THINK]a[/THINK]", "<|channel>thought a<channel|>"],
)
def test_a_thought_is_taken_off_whatever_marks_it(endpoint, model, thought):
    cut_off = choice(
        thought[: thought.index("a", 0 if "|" not in thought else 12) + 1], finish="length"
    )
    endpoint.respond = lambda _: completion(choice(f"{thought}Oslo"), cut_off)
    assert prudent.sample(model, "q", n=2).texts == ("Oslo", "")

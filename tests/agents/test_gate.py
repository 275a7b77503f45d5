import asyncio
import json
import runpy
from pathlib import Path

import pytest
from openai import AsyncOpenAI, OpenAI

from prudent import CallVerdict, Doubt, Gate, InputError
from prudent.agents.verdicts import recalled
from tests.support.agent import call
from tests.support.shop import (
    ASKED,
    DOUBTFUL,
    DOWN,
    GUESSED,
    LOOK_UP,
    ONE_OF_TWO,
    SLOW,
    SURE,
    TOOLS,
    refund,
)

CHAT = [{"role": "user", "content": ASKED}]


@pytest.fixture
def gated(shop):
    """Run one step whose reply is the first of `steps`, and return the gate's verdicts."""
    client = OpenAI(base_url=shop.url, api_key="none", max_retries=0)

    def run(*steps, messages=CHAT, writes=("refund",), tools=TOOLS, may_fail=False, **settings):
        shop.says(*steps)
        request = {"model": "m", "messages": messages, "tools": tools, "temperature": 0}
        completion = client.chat.completions.create(**request)
        verdicts = Gate(writes, **settings).check(client, completion=completion, **request)
        # A fault in the gate also gives "ask", and must not pass for a doubt.
        assert may_fail or not any(verdict.error for verdict in verdicts)
        return verdicts

    return run


def after_look_up(result, asked="Refund order A-1041, please."):
    return [
        {"role": "user", "content": asked},
        {"role": "assistant", "tool_calls": [call("look_up", "c", order="A-1041")]},
        {"role": "tool", "tool_call_id": "c", "content": result},
    ]


def test_a_sure_call_is_allowed_after_a_few_random_samples(gated, shop):
    [verdict] = gated(*SURE)
    assert (verdict.decision, verdict.id, verdict.doubts) == ("allow", "call_0", ())
    assert verdict.arguments == {"order": "A-1041", "amount": 42}
    assert 2 <= verdict.samples_used < 10
    own, *samples = shop.steps
    assert verdict.usage.requests == len(samples)
    for body in samples:
        assert (body["messages"], body["tools"]) == (own["messages"], own["tools"])
        assert body.get("temperature", 1) == 1


def test_a_doubt_names_the_argument_and_its_rivals(gated):
    [verdict] = gated(refund(), refund(24), refund(24), refund(66))
    assert verdict.decision == "ask"
    assert not verdict
    assert verdict.doubts == (Doubt("amount", 42, "user", (24, 66), 0),)
    assert str(verdict) == (
        "refund has not run. The argument amount is 42, but when asked again the model also gave "
        "24 and 66. Should amount be 42, 24 or 66?"
    )
    assert CallVerdict.from_dict(json.loads(json.dumps(verdict.to_dict()))) == verdict


def test_nested_and_missing_arguments_are_named(gated):
    items = [{"id": "A-1041"}], [{"id": "A-2077"}]
    [verdict] = gated(refund(items=items[0]), refund(items=items[1], express=True))
    found = {doubt.argument: (doubt.value, doubt.rivals) for doubt in verdict.doubts}
    assert found == {"items[0].id": ("A-1041", ("A-2077",)), "express": (None, (True,))}


def test_a_step_that_the_model_would_not_take_again_is_doubted_as_a_whole(gated):
    [verdict] = gated(refund(), LOOK_UP, "Which order do you mean?")
    assert (verdict.decision, verdict.doubts, verdict.question) == ("ask", (), "Should refund run?")
    assert "left this call out 3 of 3 times, and called look_up instead" in verdict.reason


@pytest.mark.parametrize(
    ("amount", "result", "decision"),
    [
        (31.5, '{"total": 31.5}', "allow"),
        (56.75, '{"items": [{"price": 31.5}, {"price": 25.25}]}', "allow"),
        (3150, '{"total": 31.5}', "allow"),
        (93.17, '{"total": 31.5}', "ask"),
    ],
)
def test_an_argument_must_come_from_somewhere(gated, amount, result, decision):
    [verdict] = gated(refund(amount), refund(amount), messages=after_look_up(result))
    assert verdict.decision == decision
    if decision == "ask":
        assert verdict.doubts == (Doubt("amount", amount, "nowhere", (), 3),)
        assert verdict.question == "What should amount be?"


def test_a_guess_that_is_never_repeated_is_refused(gated):
    [verdict] = gated(*GUESSED)
    assert (verdict.decision, {*verdict.doubts[0].rivals}) == ("refuse", {555, 333})


@pytest.mark.parametrize(
    ("order", "context", "decision"),
    [("A-1041", None, "allow"), ("B-9", None, "ask"), ("B-9", ["It is order B-9."], "allow")],
)
def test_documents_are_a_source_too(order, context, decision):
    reply = {"content": None, "tool_calls": [call("look_up", order=order)]}
    [verdict] = Gate().check(
        lambda _, temperature, tools: reply, ASKED, reply, tools=TOOLS, context=context
    )
    assert (verdict.decision, verdict.error) == (decision, None)


def test_a_tool_that_only_reads_costs_no_request(gated, shop):
    assert [v.decision for v in gated(LOOK_UP, DOWN)] == ["allow"]
    assert gated("Hello.", DOWN) == []
    assert len(shop.requests) == 2


def test_by_default_every_tool_is_checked(gated):
    assert [v.decision for v in gated(LOOK_UP, refund(), writes=None)] == ["ask"]


def test_each_call_of_a_step_has_its_own_verdict_from_shared_samples(gated, shop):
    first, other = ONE_OF_TWO
    verdicts = gated(LOOK_UP + first, other[::-1])
    assert [v.decision for v in verdicts] == ["allow", "allow", "ask"]
    assert sum(body.get("n", 1) for body in shop.steps[1:]) <= 1 + max(
        v.samples_used for v in verdicts
    )


def test_one_refund_in_the_samples_does_not_back_two(gated):
    assert [v.decision for v in gated(refund() + refund(), refund())] == ["allow", "ask"]


def test_a_tool_or_an_argument_can_have_its_own_threshold(gated):
    mostly = refund(), *[refund()] * 9, refund(24)
    assert gated(*mostly)[0].allowed
    [strict] = gated(*mostly, field_thresholds={"refund.amount": 1})
    assert (strict.decision, strict.doubts[0].rivals) == ("ask", (24,))
    assert gated(*mostly, field_thresholds={"refund.order": 1})[0].allowed
    [always] = gated(*SURE, tool_thresholds={"refund": 1})
    assert always.decision == "ask"
    assert "below the threshold 1" in always.reason
    assert gated(*DOUBTFUL, tool_thresholds={"refund": 0})[0].allowed


def test_an_ignored_argument_needs_neither_a_source_nor_agreement(gated):
    steps = refund(ticket="T-1"), refund(ticket="T-2")
    assert not gated(*steps)[0].allowed
    assert gated(*steps, ignore_fields=["refund.ticket"])[0].allowed


@pytest.mark.parametrize(
    ("other", "decision"),
    [
        ("Good news: your $42 is on its way back to you.", "allow"),
        ("We have sent $24 back to your card today.", "ask"),
        ("We have not sent $42 back to your card today.", "ask"),
    ],
)
def test_a_message_may_be_reworded_but_not_changed(gated, other, decision):
    sent = refund(message="We have sent $42 back to your card today.")
    others = (refund(message=f"{other} {end}") for end in ("Thanks!", "Take care.", "Goodbye."))
    [verdict] = gated(sent, *others, n=3)
    assert verdict.decision == decision
    assert [doubt.argument for doubt in verdict.doubts] == ["message"] * (decision == "ask")


@pytest.mark.parametrize(
    ("steps", "typed", "is_refunded"),
    [(SURE, None, True), (DOUBTFUL, "y", True), (DOUBTFUL, "", False), (GUESSED, None, False)],
)
def test_the_refund_example(shop, monkeypatch, capsys, steps, typed, is_refunded):
    monkeypatch.setenv("OPENAI_BASE_URL", shop.url)
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    monkeypatch.setattr("sys.argv", [""])
    monkeypatch.setattr("builtins.input", lambda _: typed)
    shop.says(*steps)
    runpy.run_path(str(Path(__file__).parents[2] / "examples/refund_agent.py"))
    shown = capsys.readouterr().out
    assert shown.count("Refunded $42 on order A-1041.") == is_refunded
    assert ("Should amount be 42 or 24?" in shown) == (typed is not None)
    assert shop.results[0].startswith("Refunded." if is_refunded else "refund has not run.")


def test_without_samples_only_the_sources_are_checked(gated, shop):
    assert gated(refund(), DOWN, n=0)[0].allowed
    assert gated(refund(777), DOWN, n=0)[0].decision == "ask"
    assert len(shop.requests) == 2


@pytest.mark.parametrize(
    ("name", "arguments", "finish", "reason"),
    [
        ("refund", '{"order": "A-1041"', "stop", "not a JSON object"),
        ("refund", '{"order": "A-1041", "amount": 1, "amount": 42}', "stop", "not a JSON object"),
        ("refund", '{"order": "A-1041"}', "stop", "'amount' is a required property"),
        ("refund", '{"order": "A-1041", "amount": "all"}', "stop", "amount: 'all' is not of type"),
        ("refund", '{"order": "A-1041", "amount": 4}', "length", "cut off"),
        ("delete", "{}", "stop", "not offered"),
    ],
)
def test_a_broken_call_is_refused_without_a_request(shop, name, arguments, finish, reason):
    message = {"tool_calls": [{"id": "c", "function": {"name": name, "arguments": arguments}}]}
    reply = {"message": message, "finish_reason": finish}
    client = OpenAI(base_url=shop.url, api_key="none")
    [verdict] = Gate().check(client, CHAT, reply, model="m", tools=TOOLS)
    assert verdict.decision == "refuse"
    assert reason in verdict.reason
    assert not shop.requests


@pytest.mark.parametrize(
    ("sample", "settings", "error"),
    [
        (DOWN, {}, "the model is down"),
        (SLOW, {"timeout": 0.05}, "no verdict within 0.05 seconds"),
        (refund(), {"tools": []}, "its `tools`"),
    ],
)
def test_the_gate_fails_closed(gated, sample, settings, error):
    read, write = gated(LOOK_UP + refund(), sample, may_fail=True, **settings)
    assert (read.decision, write.decision) == ("allow", "ask")
    assert error in write.error
    assert error in write.reason


def test_a_fault_in_the_gate_itself_fails_closed(gated, monkeypatch):
    monkeypatch.setattr("prudent.agents.gate.doubts_in", lambda *_: 1 / 0)
    [verdict] = gated(*SURE, may_fail=True)
    assert (verdict.decision, verdict.error) == ("ask", "ZeroDivisionError: division by zero")


def test_samples_that_cannot_be_random_allow_nothing():
    reply = {"content": None, "tool_calls": [call("refund", order="A-1041", amount=42)]}
    [verdict] = Gate().check(lambda _, tools: reply, CHAT, reply, tools=TOOLS)
    assert verdict.decision == "ask"
    assert "cannot set its randomness" in verdict.reason


def test_a_model_that_is_always_sure_is_not_taken_for_a_cached_one():
    reply = {"content": None, "tool_calls": [call("refund", order="A-1041", amount=42)]}

    def model(messages, temperature, tools):
        return reply

    gate = Gate()
    assert all(gate.check(model, f"{ASKED} {'!' * n}", reply, tools=TOOLS)[0] for n in range(22))


def test_a_tool_that_the_provider_runs_is_left_out_of_the_samples(gated, shop):
    assert gated(*SURE, tools=[*TOOLS, {"type": "web_search"}])[0].allowed
    assert all(body["tools"] == TOOLS for body in shop.steps[1:])


@pytest.mark.parametrize(
    ("sample", "timeout", "decision"), [(refund(), 60, "allow"), (SLOW, 0.05, "ask")]
)
def test_async(shop, sample, timeout, decision):
    async def step():
        async with AsyncOpenAI(base_url=shop.url, api_key="none") as client:
            request = {"model": "m", "messages": CHAT, "tools": TOOLS}
            reply = await client.chat.completions.create(**request)
            return await Gate(timeout=timeout).acheck(client, completion=reply, **request)

    shop.says(refund(), sample)
    assert [verdict.decision for verdict in asyncio.run(step())] == [decision]


def test_a_stored_verdict_holds_only_for_the_very_same_call(gated):
    stored = [verdict.to_dict() for verdict in gated(*SURE)]
    assert recalled(stored, "call_0", "refund", {"order": "A-1041", "amount": 42}).allowed
    assert not recalled(stored, "call_0", "refund", {"order": "A-1041", "amount": 420}).allowed


def test_each_checked_call_is_logged_with_the_samples_that_were_compared(gated, tmp_path):
    verdicts = gated(*ONE_OF_TWO, log=tmp_path / "calls.jsonl")
    lines = [*map(json.loads, (tmp_path / "calls.jsonl").read_text().splitlines())]
    assert [line["id"] for line in lines] == [verdict.reply_id for verdict in verdicts]
    assert [line["verdict"]["abstained"] for line in lines] == [False, True]
    assert {len(sample["tool_calls"]) for line in lines for sample in line["samples"]} == {1}


def test_a_misspelt_tool_is_pointed_out(gated, caplog):
    gated(*SURE, writes=["refnd"])
    assert "`writes` names 'refnd', but the tool is 'refund'" in caplog.text


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"writes": "refund"}, "a list of strings"),
        ({"writes": ["refund"], "tool_thresholds": {"refnd": 1}}, "not among `writes`"),
        ({"tool_thresholds": {"refund": 90}}, "at most 1"),
        ({"timeout": -1}, "at least 0"),
        ({"treshold": 0.9}, "treshold"),
        ({"claims": True}, "takes no `quantifier` or `claims`"),
    ],
)
def test_bad_settings_are_refused_at_once(settings, message):
    with pytest.raises(InputError, match=message):
        Gate(**settings)

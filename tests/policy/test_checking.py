"""Scoring a reply that is given, and what a request carries besides text."""

import json

import pytest

import prudent
from prudent import Belief, InputError, Pipeline, Policy, Sample
from prudent.policy.check import check
from tests.support.endpoint import choice, completion, failure
from tests.support.judge import saying

WEATHER = {"type": "function", "function": {"name": "weather", "parameters": {"type": "object"}}}
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}


def call(city, id="c1"):
    function = {"name": "weather", "arguments": json.dumps({"city": city})}
    return {"id": id, "type": "function", "function": function}


def calling(*cities):
    made = (choice(None, finish="tool_calls", message={"tool_calls": [call(c)]}) for c in cities)
    return completion(*made)


@pytest.fixture
def pipeline(endpoint):
    model = prudent.load_model("mock", base_url=endpoint.url, retries=0)
    return Pipeline(Policy(meaning="lexical", quantifier="agreement").replace(n=5), model)


@pytest.mark.parametrize(("reply", "share"), [("Oslo", 0.6), ("Bergen", 0.4), (" Rome\n", 0)])
def test_a_reply_gets_the_share_of_samples_that_agree_and_is_not_changed(
    endpoint, pipeline, reply, share
):
    endpoint.respond = lambda request: saying(request, "Oslo", "Bergen")
    answer = check(pipeline, Belief("Where?"), Sample(reply))
    assert (answer.text, answer.confidence) == (reply, pytest.approx(share))
    assert answer.usage == prudent.Usage(1, 5, 10)
    [request] = endpoint.requests
    assert (request.prompt, request.body.get("max_tokens")) == ("Where?", None)


@pytest.mark.parametrize("settings", [{}, {"claims": True}, {"max_tokens": 64}])
def test_samples_are_drawn_once_and_cut_only_at_a_chosen_length(endpoint, pipeline, settings):
    cut = choice("It began", finish="length")
    endpoint.respond = lambda request: completion(*[cut] * request.body["n"])
    settings = settings | {"signals": ["samples"], "min_gain": 0}
    prudent.check(pipeline.model, "Why?", "It began long ago.", meaning="lexical", **settings)
    assert [r.body.get("max_tokens") for r in endpoint.requests] == [settings.get("max_tokens")]


def test_a_reply_below_the_threshold_keeps_its_text(endpoint, pipeline):
    endpoint.respond = lambda request: saying(request, "Oslo")
    answer = check(pipeline.changed(threshold=0.5), Belief("Where?"), Sample("Rome"))
    assert (answer.abstained, answer.answer, answer.text) == (True, None, "Rome")
    with pytest.raises(InputError, match="empty"):
        check(pipeline, Belief("Where?"), Sample(" "))


@pytest.mark.parametrize(("city", "share"), [("Oslo", 0.8), ("Rome", 0.2), ("Bonn", 0)])
def test_a_tool_call_is_held_against_sampled_ones(endpoint, pipeline, city, share):
    endpoint.script(calling("Oslo", "Oslo", "Rome", "Oslo", "Oslo"))
    asked = Belief("Weather?", extra={"tools": [WEATHER], "tool_choice": "required"})
    answer = check(pipeline, asked, Sample("", tool_calls=[call(city, "mine")]))
    assert answer.confidence == pytest.approx(share)
    assert answer.tool_calls == (call(city, "mine"),)
    body = endpoint.requests[0].body
    assert (body["tools"], body["tool_choice"]) == ([WEATHER], "required")


def test_a_context_that_the_messages_quote_is_not_sent_twice(endpoint, pipeline):
    passages = ["Oslo lies  south.", "It rains."]
    for prompt in ("Oslo lies south.\n- It rains.\nWhere?", "Where?"):
        answer = check(pipeline, Belief(prompt, context=passages), Sample("South"))
        assert endpoint.requests[-1].prompt.count("It rains.") == 1
        assert "It rains." in answer.belief.context


def test_images_calls_and_results_reach_the_model_and_survive_a_file(endpoint, pipeline, tmp_path):
    chat = [
        {"role": "user", "content": [{"type": "text", "text": "Weather here?"}, IMAGE]},
        {"role": "assistant", "content": None, "tool_calls": [call("Oslo")]},
        {"role": "tool", "content": "rain", "tool_call_id": "c1"},
    ]
    [answer] = pipeline.answer([Belief(chat, extra={"tools": [WEATHER]})])
    assert endpoint.requests[0].body["messages"] == chat
    prudent.write_beliefs(tmp_path / "b.jsonl", [answer.belief])
    [again] = prudent.read_beliefs(tmp_path / "b.jsonl")
    assert [turn._asdict() for turn in again.prompt] == chat
    assert again.extra["tools"] == [WEATHER]


def test_anthropics_turns_are_read_as_openais():
    image = {"type": "base64", "media_type": "image/png", "data": "AAAA"}
    use = {"type": "tool_use", "id": "c1", "name": "weather", "input": {"city": "Oslo"}}
    result = {"type": "tool_result", "tool_use_id": "c1", "content": "rain"}
    turns = [
        {"role": "user", "content": [{"type": "image", "source": image}]},
        {"role": "assistant", "content": [use]},
        {"role": "user", "content": [result]},
    ]
    assert [turn._asdict() for turn in Belief(turns).prompt] == [
        {"role": "user", "content": [IMAGE]},
        {"role": "assistant", "content": None, "tool_calls": [call("Oslo")]},
        {"role": "tool", "content": "rain", "tool_call_id": "c1"},
    ]


def test_an_endpoint_without_tools_says_so(endpoint, pipeline):
    endpoint.script(failure(400, "registry.ollama.ai/library/gemma3 does not support tools"))
    with pytest.raises(InputError, match="does not take `tools`") as raised:
        pipeline.answer([Belief("Weather?", extra={"tools": [WEATHER]})])
    assert raised.value.field == "tools"


@pytest.mark.parametrize(
    ("prompt", "settings", "tokens"),
    [
        ("Who?", {}, 64),
        ("Reply in JSON with the key city.", {}, 1024),
        ("Who?", {"response_format": {"type": "json_object"}}, 1024),
        ("Who?", {"response_format": {"type": "json_object"}, "max_tokens": 64}, 64),
    ],
)
def test_json_gets_room_unless_a_length_is_chosen(endpoint, pipeline, prompt, settings, tokens):
    prudent.ask(pipeline.model, prompt, meaning="lexical", **settings)
    assert endpoint.requests[0].body["max_tokens"] == tokens

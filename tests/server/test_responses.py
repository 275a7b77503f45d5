"""The Responses API, held against the types of OpenAI's client."""

import json

import openai
import pytest
from openai.types.responses import Response, ResponseStreamEvent
from pydantic import TypeAdapter

from tests.support.agent import HEDGED, PLACE, WEATHER, call, calling, respond
from tests.support.endpoint import choice, completion

TOOL = {"type": "function", **WEATHER["function"]}
JSON = {"format": {"type": "json_schema", "name": "place", "schema": PLACE, "strict": True}}
EVENT = TypeAdapter(ResponseStreamEvent)


def events_in(response):
    lines = response.data.decode().splitlines()
    return [json.loads(line[6:]) for line in lines if line.startswith("data: ")]


def sent(endpoint):
    return [(turn["role"], turn["content"]) for turn in endpoint.requests[-1].body["messages"]]


def test_it_sends_and_answers_what_the_chat_route_does(agent, endpoint):
    image = "data:image/png;base64,AAAA"
    parts = [{"type": "input_text", "text": "Where?"}, {"type": "input_image", "image_url": image}]
    response = agent.client.responses.create(
        model="prudent",
        instructions="Be brief.",
        input=[{"role": "user", "content": parts}],
        max_output_tokens=50,
        text=JSON,
        reasoning={"effort": "low"},
        extra_body={"context": ["A map."]},
    )
    parts = [{"type": "text", "text": "Where?"}, {"type": "image_url", "image_url": {"url": image}}]
    schema = {"name": "place", "schema": PLACE, "strict": True}
    reply = agent.chat(
        [{"role": "system", "content": "Be brief."}, {"role": "user", "content": parts}],
        max_tokens=50,
        response_format={"type": "json_schema", "json_schema": schema},
        reasoning_effort="low",
        extra_body={"context": ["A map."]},
    )
    assert endpoint.requests[0].body == endpoint.requests[1].body
    assert (response.output_text, response.prudent) == ('{"city": "Oslo"}', reply.prudent)
    assert (response.usage.input_tokens, response.usage.output_tokens) == (5, 20)


def test_every_kind_of_reply_and_event_has_openais_shape(proxy, endpoint):
    served = proxy("--threshold", 0.5)
    both = calling(call(id="a", city="Oslo"), call(id="b", city="Bergen"))
    for said, options, status, kinds in (
        (choice("Oslo"), {}, "completed", ["output_text"]),
        (choice("Oslo"), {"text": JSON}, "completed", ["refusal"]),
        (both, {"tools": [TOOL]}, "completed", ["function_call"] * 2),
    ):
        endpoint.respond = lambda _, said=said: completion(*[said] * 10)
        whole = served.call("/v1/responses", {"input": "Where?", **options}).json()
        assert Response.model_validate(whole).status == status
        assert [item.get("content", [item])[0]["type"] for item in whole["output"]] == kinds
        events = events_in(served.call("/v1/responses", {"input": "?", "stream": True, **options}))
        assert [EVENT.validate_python(e).sequence_number for e in events] == [*range(len(events))]
        assert [event["type"].split(".")[1] for event in events if "delta" in event] == [
            kind.replace("call", "call_arguments") for kind in kinds
        ]
        assert events[-1]["response"]["prudent"] == whole["prudent"]
    endpoint.respond = lambda _: completion(*[choice("It is", finish="length")] * 10)
    last = events_in(proxy().call("/v1/responses", {"input": "?", "stream": True}))[-1]
    assert EVENT.validate_python(last).response.incomplete_details.reason == "max_output_tokens"


def test_a_stream_keeps_alive_and_ends_in_its_answer_or_its_error(agent):
    raw = agent.call("/v1/responses", {"input": "Say it slowly", "stream": True})
    text = raw.data.decode()
    assert text.index("response.created") < text.index(": keep-alive\n\n") < text.index(HEDGED)
    events = events_in(agent.call("/v1/responses", {"input": "fail slowly", "stream": True}))
    error, failed = map(EVENT.validate_python, events[-2:])
    assert "the model is down" in error.message
    assert (failed.type, failed.response.error.code) == ("response.failed", "server_error")


def test_a_conversation_goes_on_by_ids_while_the_server_remembers(proxy, endpoint, monkeypatch):
    endpoint.respond = respond
    responses = proxy("--template", "{prompt}").client.responses

    def create(input, **options):
        return responses.create(model="prudent", input=input, **options)

    first = create("Where?", instructions="Once only.")
    second = create("Weather?", previous_response_id=first.id, tools=[TOOL])
    result = {"type": "function_call_output", "call_id": second.output[0].call_id, "output": "rain"}
    create([result], previous_response_id=second.id)
    turns = [("user", "Where?"), ("assistant", HEDGED), ("user", "Weather?")]
    assert sent(endpoint) == [*turns, ("assistant", None), ("tool", "rain")]
    for said in ({"type": "item_reference", "id": first.output[0].id}, first.output[0]):
        create(
            [{"role": "user", "content": "Where?"}, said, {"role": "user", "content": "Weather?"}]
        )
        assert sent(endpoint) == turns
    unkept = create("Where?", store=False)
    monkeypatch.setattr("prudent.server.protocols.responses.MOST_BYTES", 1500)
    latest = create("Where?")
    for gone in (unkept, first):
        with pytest.raises(openai.BadRequestError, match="not among the responses"):
            create("And?", previous_response_id=gone.id)
    assert create("And?", previous_response_id=latest.id).output_text == HEDGED


def test_what_cannot_be_honoured_is_refused_by_name(agent, endpoint):
    for name, body in {
        "background": {"background": True},
        "conversation": {"conversation": "conv_1"},
        "tools[0]": {"tools": [{"type": "web_search"}]},
        "include": {"include": ["message.output_text.logprobs"]},
        "input": {"input": []},
        None: {"tools": [TOOL | {"parameters": {"minimum": float("nan")}}]},
        "messages": {"messages": [{"role": "user", "content": "Not this"}]},
    }.items():
        response = agent.call("/v1/responses", {"input": "Where?", **body})
        assert (response.status, response.json()["error"]["param"]) == (400, name)
    assert not endpoint.requests

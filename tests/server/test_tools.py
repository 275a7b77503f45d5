"""Tools and images on their way to the model, and calls on their way back."""

import base64
import json

import openai
import pytest

from prudent.models import loading
from tests.support import tiny
from tests.support.agent import PLACE, WEATHER, call, calling, respond
from tests.support.endpoint import choice, completion, failure
from tests.support.judge import saying

NAMED = {"type": "function", "function": {"name": "weather"}}
CLOCK = {"type": "function", "function": {"name": "clock"}}
STRICT = {"type": "function", "function": WEATHER["function"] | {"strict": True}}
JSON = {"type": "json_schema", "json_schema": {"name": "place", "schema": PLACE}}


def calls_in(reply):
    made = reply.choices[0].message.tool_calls or ()
    return [(call.function.name, json.loads(call.function.arguments)) for call in made]


def always(endpoint, one):
    endpoint.respond = lambda request: completion(*[one] * request.body.get("n", 1))


def picture(url):
    return [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": url}}]}]


def test_a_chosen_call_comes_with_the_reasoning_that_its_provider_wants_back(agent, endpoint):
    function = {"name": "weather", "arguments": '{"city": "Oslo"}'}
    signed = {"id": "c", "type": "function", "function": function, "extra_content": {"sig": "x"}}
    said = {"tool_calls": [signed], "reasoning_content": "Look it up."}
    always(endpoint, choice(None, message=said))
    message = agent.chat("Weather?", tools=[WEATHER]).choices[0].message.model_dump()
    assert message.items() >= said.items()


def test_the_commonest_call_is_made_and_its_result_goes_back(agent, endpoint):
    options = {"tools": [WEATHER], "tool_choice": NAMED, "parallel_tool_calls": False}
    reply = agent.chat("Weather?", **options)
    assert endpoint.requests[0].body.items() >= options.items()
    assert endpoint.requests[0].prompt == "Weather?"
    [chosen] = reply.choices
    assert (calls_in(reply), chosen.finish_reason) == (
        [("weather", {"city": "Oslo"})],
        "tool_calls",
    )
    assert (chosen.message.content, reply.prudent["confidence"]) == (None, 0.7)
    result = {"role": "tool", "tool_call_id": "call_1", "content": "rain"}
    turns = [{"role": "user", "content": "Weather?"}, chosen.message, result]
    assert agent.chat(turns, tools=[WEATHER]).prudent["answer"] == "Expect rain."
    asked = {"role": "assistant", "content": None, "tool_calls": [call(city="Oslo")]}
    assert endpoint.requests[1].body["messages"] == [turns[0], asked, result]
    again = agent.chat([*turns, turns[0]], tools=[WEATHER])
    identity = again.choices[0].message.tool_calls[0].id
    assert again.prudent["tool_calls"][0]["id"] == identity != "call_1"


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        (["--extract", "number"], {}),
        (["--claims"], {}),
        (["--threshold", 0.9, "--shadow"], {}),
        ([], {"response_format": JSON}),
        ([], {"temperature": 0}),
    ],
)
def test_a_call_is_read_whatever_the_policy_expects(proxy, endpoint, flags, options):
    endpoint.respond = respond
    reply = proxy(*flags).chat(tools=[WEATHER], **options)
    assert (calls_in(reply), reply.prudent["confidence"]) == ([("weather", {"city": "Oslo"})], 0.7)
    assert sum(request.body.get("n", 0) for request in endpoint.requests) == 10


def test_an_unsure_call_is_never_made_but_by_the_fallback(proxy, endpoint):
    endpoint.respond = respond
    served = proxy("--threshold", 0.9)
    for choice_of_tool, field in (("auto", "content"), ("required", "refusal")):
        message = served.chat(tools=[WEATHER], tool_choice=choice_of_tool).choices[0].message
        assert message.model_dump(exclude_none=True) == {
            "role": "assistant",
            field: "I don't know.",
        }
    served = proxy(
        "--threshold", 0.9, "--fallback-model", "big", "--fallback-base-url", endpoint.url
    )
    reply = served.chat(tools=[WEATHER])
    assert (calls_in(reply), reply.model) == ([("weather", {"city": "Oslo"})], "big")


def test_what_a_program_could_not_take_is_withheld_though_all_samples_agree(proxy, endpoint):
    served = proxy()
    for said, options, reason in (
        (choice("Oslo"), {"tools": [WEATHER], "tool_choice": "required"}, "answered in words"),
        (calling(call("erase")), {"tools": [WEATHER]}, "does not allow"),
        (calling(call("clock")), {"tools": [WEATHER, CLOCK], "tool_choice": NAMED}, "not allow"),
        (calling(call(city=3)), {"tools": [STRICT]}, "does not pass"),
        (choice('{"town": "Oslo"}'), {"response_format": JSON}, "does not pass"),
        (choice("Oslo"), {"response_format": JSON}, "no sample holds"),
    ):
        always(endpoint, said)
        reply = served.chat(**options)
        assert (calls_in(reply), reply.prudent["abstained"]) == ([], True)
        assert reason in reply.prudent["reason"]
    always(endpoint, choice('```json\n{"city": "Oslo"}\n```'))
    for options in ({}, {"temperature": 0}, {"tools": [WEATHER]}):
        reply = served.chat(response_format=JSON, **options)
        assert json.loads(reply.choices[0].message.content) == {"city": "Oslo"}


def test_allowed_tools_narrow_the_list_and_a_choice_must_be_in_it(agent, endpoint):
    allowed = {"type": "allowed_tools", "allowed_tools": {"mode": "required", "tools": [NAMED]}}
    agent.chat(tools=[CLOCK, WEATHER], tool_choice=allowed)
    sent = endpoint.requests[0].body
    assert (sent["tools"], sent["tool_choice"]) == ([WEATHER], "required")
    with pytest.raises(openai.BadRequestError, match="must name one"):
        agent.chat(tools=[CLOCK], tool_choice=NAMED)


@pytest.mark.parametrize("is_local", [False, True])
def test_a_model_that_takes_no_tools_answers_in_text_unless_a_call_is_demanded(
    proxy, serve, endpoint, monkeypatch, is_local
):
    refusal = failure(400, "gemma3 does not support tools")
    endpoint.respond = lambda r: refusal if "tools" in r.body else saying(r, "a")
    if is_local:
        monkeypatch.setattr(loading, "load", lambda _: tiny.model())
    served = serve("--meaning", "lexical", "--max-tokens", 3) if is_local else proxy()
    plain = served.chat("a b").choices[0].message.content
    for options in ({}, {"tool_choice": "auto"}, {"tool_choice": "none"}):
        reply = served.chat("a b", tools=[WEATHER], **options)
        assert reply.choices[0].message.content == plain
        assert "the tools were left out" in reply.prudent["notes"][0]
    for demand in ("required", NAMED):
        with pytest.raises(openai.BadRequestError, match="tools") as refused:
            served.chat(tools=[WEATHER], tool_choice=demand)
        assert refused.value.param == "tools"


def test_a_certificate_for_text_covers_no_tools_and_no_images(proxy, endpoint, certified):
    served = proxy(*certified)
    always(endpoint, calling(call(city="Oslo")))
    found = served.chat(tools=[WEATHER], max_tokens=2000).prudent
    assert (found["certified"], endpoint.requests[0].body["max_tokens"]) == (False, 2000)
    always(endpoint, choice("Elmo"))
    assert served.chat(tools=[WEATHER], tool_choice="none").prudent["certified"]
    found = served.chat(picture("data:image/png;base64,AAAA")).prudent
    assert (found["certified"], "with no picture" in found["notes"][-1]) == (False, True)


def test_an_image_passes_whole_and_has_a_limit_of_its_own(proxy, endpoint):
    served = proxy("--body-limit", 1000, "--image-limit", 9000, "--template", "{prompt}")
    url = "data:image/png;base64," + base64.b64encode(bytes(range(256)) * 20).decode()
    assert served.chat(picture(url)).prudent["confidence"] == 0.7
    assert endpoint.requests[0].body["messages"][0]["content"][0]["image_url"] == {"url": url}
    for prompt in (picture(url + url[22:]), "a " * 600, url):
        with pytest.raises(openai.APIStatusError, match="413"):
            served.chat(prompt)
    with pytest.raises(openai.BadRequestError, match="must start with"):
        served.chat(picture("file://cat.png"))
    assert len(endpoint.requests) == 1

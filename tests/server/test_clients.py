"""The client libraries that people have, each with one changed URL."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import openai
import pytest
from pydantic import BaseModel

from tests.support.agent import HEDGED, WEATHER
from tests.support.browser import NODE_VARIABLE

SLOWLY = "Say where, slowly."  # so that each client has to read past keep-alives
MESSAGES = [{"role": "user", "content": SLOWLY}]


class Place(BaseModel):
    """A place."""

    city: str


OSLO = Place(city="Oslo")


@pytest.fixture(autouse=True)
def _nothing_leaves_the_machine(monkeypatch):
    for table in ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS"):
        monkeypatch.setenv(f"LITELLM_LOCAL_{table}", "True")
    monkeypatch.setenv("LITELLM_MODE", "PRODUCTION")  # or it reads a .env file
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    monkeypatch.setenv("LANGCHAIN_TRACING_V2", "false")


@pytest.mark.parametrize("is_streamed", [False, True])
def test_openais_chat(agent, is_streamed):
    def ask(**options):
        completions = agent.client.chat.completions
        if not is_streamed:
            return completions.parse(model="prudent", messages=MESSAGES, **options)
        with completions.stream(model="prudent", messages=MESSAGES, **options) as stream:
            return stream.get_final_completion()

    tool = openai.pydantic_function_tool(Place)
    replies = ask(), ask(response_format=Place), ask(tools=[tool])
    text, parsed, called = (reply.choices[0].message for reply in replies)
    assert (text.content, parsed.parsed) == (HEDGED, OSLO)
    assert called.tool_calls[0].function.parsed_arguments == OSLO
    assert [reply.prudent["confidence"] for reply in replies] == [0.7] * 3


@pytest.mark.parametrize("is_streamed", [False, True])
def test_openais_responses(agent, is_streamed):
    def ask(input=SLOWLY, **options):
        if not is_streamed:
            return agent.client.responses.parse(model="prudent", input=input, **options)
        with agent.client.responses.stream(model="prudent", input=input, **options) as stream:
            return stream.get_final_response()

    tools = [openai.pydantic_function_tool(Place)]
    text, parsed, called = replies = ask(), ask(text_format=Place), ask(tools=tools)
    assert (text.output_text, parsed.output_parsed) == (HEDGED, OSLO)
    assert called.output[0].parsed_arguments == OSLO
    assert [reply.prudent["confidence"] for reply in replies] == [0.7] * 3
    result = {"type": "function_call_output", "call_id": called.output[0].call_id, "output": "rain"}
    assert ask([*MESSAGES, *called.output, result], tools=tools).prudent["answer"] == "Expect rain."
    with pytest.raises(openai.APIError, match="the model is down"):
        ask("fail slowly")


@pytest.mark.parametrize("by_responses", [False, True])
def test_langchain(agent, by_responses):
    from langchain_core.messages import HumanMessage, ToolMessage
    from langchain_openai import ChatOpenAI

    model = ChatOpenAI(
        model="prudent",
        base_url=f"{agent.url}/v1",
        api_key="unused",
        use_responses_api=by_responses,
        include_response_headers=True,
    )
    reply = model.invoke("Where?")
    assert (reply.text, reply.response_metadata["headers"]["prudent-confidence"]) == (HEDGED, "0.7")
    assert "".join(chunk.text for chunk in model.stream(SLOWLY)) == HEDGED
    for method in ("json_schema", "function_calling"):
        structured = model.with_structured_output(Place, method=method)
        assert structured.invoke("Where?") == [*structured.stream("Where?")][-1] == OSLO
    bound = model.bind_tools([WEATHER])
    first, *rest = bound.stream(SLOWLY)
    for called in (bound.invoke("Where?"), sum(rest, first)):
        [made] = called.tool_calls
        assert (made["name"], made["args"]) == ("weather", {"city": "Oslo"})
        turns = [HumanMessage("Where?"), called, ToolMessage("rain", tool_call_id=made["id"])]
        assert bound.invoke(turns).text.startswith("Expect rain")


def test_litellm(agent):
    import litellm

    where = {"model": "openai/prudent", "api_base": f"{agent.url}/v1", "api_key": "unused"}

    def ask(messages=MESSAGES, **options):
        whole = litellm.completion(messages=messages, **where, **options)
        chunks = [*litellm.completion(messages=messages, stream=True, **where, **options)]
        assert whole.prudent["confidence"] >= 0.7
        return [reply.choices[0].message for reply in (whole, litellm.stream_chunk_builder(chunks))]

    assert [message.content for message in ask()] == [HEDGED] * 2
    assert [Place.model_validate_json(m.content) for m in ask(response_format=Place)] == [OSLO] * 2
    for message in ask(tools=[WEATHER]):
        [made] = message.tool_calls
        assert json.loads(made.function.arguments) == {"city": "Oslo"}
        result = {"role": "tool", "tool_call_id": made.id, "name": "weather", "content": "rain"}
        after = litellm.completion(messages=[*MESSAGES, message, result], tools=[WEATHER], **where)
        assert after.prudent["answer"] == "Expect rain."

    def respond(**options):
        *_, last = litellm.responses(input=SLOWLY, stream=True, **where, **options)
        return litellm.responses(input="Where?", **where, **options), last.response

    assert [(r.output_text, r.prudent["confidence"]) for r in respond()] == [(HEDGED, 0.7)] * 2
    assert [r.output_text for r in respond(text_format=Place)] == ['{"city": "Oslo"}'] * 2
    tool = {"type": "function", **WEATHER["function"]}
    assert [r.output[0].arguments for r in respond(tools=[tool])] == ['{"city": "Oslo"}'] * 2


@pytest.mark.skipif(NODE_VARIABLE not in os.environ, reason=f"needs {NODE_VARIABLE}")
@pytest.mark.parametrize("route", ["responses", "chat"])
def test_vercels_ai_sdk(agent, tmp_path, route):
    (tmp_path / "node_modules").symlink_to(Path(os.environ[NODE_VARIABLE], "node_modules"))
    script = shutil.copy(Path(__file__).with_name("vercel.mjs"), tmp_path)
    ran = subprocess.run(["node", script, f"{agent.url}/v1", route], stdout=subprocess.PIPE)
    found = json.loads(ran.stdout)
    assert "the model is down" in found.pop("error")
    assert found == {
        "texts": [HEDGED] * 3,
        "confidences": [0.7] * 2,
        "objects": [{"city": "Oslo"}] * 2,
        "results": ["Expect rain in Oslo."] * 2,
    }

"""What a provider needs back in a chat and Prudent does not read: reasoning, marks and errors."""

import json

import anthropic
import openai
import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage, convert_to_messages
from langchain_openai import ChatOpenAI

import prudent
from prudent import Belief, IncompleteError, InputError
from prudent.beliefs.belief import question_of
from prudent.beliefs.completions import reply_in
from prudent.formats.beliefs import belief_from_row, belief_to_row
from prudent.models.adapters.langchain import _message
from prudent.policy.certificate import asked_traits
from tests.models.test_clients import message
from tests.support.endpoint import Reply, choice, completion, echo, failure
from tests.support.judge import saying

QUICK = {"meaning": "lexical", "n": 3}
MARK = {"cache_control": {"type": "ephemeral"}}
SIGNED = {"extra_content": {"google": {"thought_signature": "c2ln"}}}
CALL = {"id": "c", "type": "function", "function": {"name": "stock", "arguments": "{}"}}
TOOL = {"type": "function", "function": {"name": "stock", "parameters": {"type": "object"}}}
THOUGHT = {"type": "thinking", "thinking": "Look it up.", "signature": "c2ln"}
REASONING = {
    "gemini": {"tool_calls": [CALL | SIGNED], **SIGNED},
    "deepseek": {"reasoning_content": "Look it up."},
    "openrouter": {"reasoning": "Look.", "reasoning_details": [{"type": "x", "data": "c2ln"}]},
    "litellm": {"thinking_blocks": [THOUGHT], "reasoning_content": "Look it up."},
}


def loop(**fields):
    return [
        {"role": "user", "content": "In stock?"},
        {"role": "assistant", "content": None, "tool_calls": [CALL], **fields},
        {"role": "tool", "content": "4", "tool_call_id": "c"},
    ]


@pytest.fixture
def model(endpoint):
    return prudent.load_model("mock", base_url=endpoint.url)


@pytest.mark.parametrize("provider", REASONING)
def test_reasoning_goes_to_the_endpoint_and_comes_back_in_stored_samples(endpoint, model, provider):
    said = {"tool_calls": [CALL], **REASONING[provider]}
    endpoint.respond = lambda _: completion(choice(None, message=said))
    asked = loop(**REASONING[provider])
    drawn = prudent.sample(model, asked, n=2, tools=[TOOL])
    assert all(request.body["messages"] == asked for request in endpoint.requests)
    stored = belief_from_row(json.loads(json.dumps(belief_to_row(drawn))))
    assert stored.prompt == drawn.prompt
    [sample, _] = stored.samples
    calls = [call.for_openai() for call in sample.tool_calls]
    assert {"tool_calls": calls, **sample.reasoning_fields} == said
    assert list(prudent.answer(stored, meaning="lexical").tool_calls) == said["tool_calls"]


@pytest.mark.parametrize(
    ("complaint", "refusals"), [("property 'reasoning_content' is unsupported", 1), ("Bad.", 3)]
)
def test_a_carried_field_is_dropped_only_where_it_is_refused(endpoint, model, complaint, refusals):
    def is_refused(request):
        return "reasoning_content" in request.body["messages"][1]

    endpoint.respond = lambda r: failure(400, complaint) if is_refused(r) else echo(r)
    prudent.sample(model, loop(), n=1)
    drawn = [prudent.sample(model, loop(reasoning_content="Hm."), n=1) for _ in range(3)]
    assert sum(map(is_refused, endpoint.requests)) == refusals
    assert "so it was sent without them" in " ".join(drawn[-1].origin.caveats)


def test_a_complaint_about_something_else_drops_nothing_for_later_rows(endpoint, model):
    def respond(request):
        if "reasoning_content" not in request.body["messages"][1]:
            return failure(400, "Missing `reasoning_content` field in the assistant message")
        return failure(400, "no such call") if request.prompt == "bad" else echo(request)

    endpoint.respond, asked = respond, loop(reasoning_content="")
    with pytest.raises(IncompleteError, match="no such call"):
        prudent.sample(model, [*asked, {"role": "user", "content": "bad"}], n=1)
    assert len(prudent.sample(model, asked, n=2).samples) == 2


def test_anthropic_gets_thoughts_errors_and_cache_marks_as_they_were(endpoint):
    use = {"type": "tool_use", "id": "t", "name": "stock", "input": {}}
    hidden = {"type": "redacted_thinking", "data": "c2ln"}
    endpoint.respond = lambda _: message([THOUGHT, hidden, use], "tool_use")
    result = {"type": "tool_result", "tool_use_id": "t", "is_error": True, **MARK}
    image = {"type": "image", "source": {"type": "url", "url": "https://example.com/a.png"}}
    request = {
        "model": "m",
        "max_tokens": 300,
        "system": [{"type": "text", "text": "Terms.", **MARK}, {"type": "text", "text": "Today."}],
        "messages": [
            {"role": "user", "content": [image | MARK, {"type": "text", "text": "Any?", **MARK}]},
            {"role": "assistant", "content": [THOUGHT, hidden, use | MARK]},
            {"role": "user", "content": [result | {"content": [{"type": "text", "text": "Down"}]}]},
        ],
        "tools": [{"name": "stock", "input_schema": {"type": "object"}, **MARK}],
        "tool_choice": {"type": "auto"},
    }
    client = anthropic.Anthropic(base_url=endpoint.url[:-3], api_key="unused")
    answer = prudent.check(client, completion=client.messages.create(**request), **request, **QUICK)
    assert [sent.body | {"max_tokens": 300} for sent in endpoint.requests] == [request] * 4
    assert answer.belief.samples[0].reasoning_fields["thinking_blocks"] == [THOUGHT, hidden]


def test_a_failed_langchain_tool_stays_failed():
    called = AIMessage([THOUGHT], tool_calls=[{"name": "stock", "args": {}, "id": "c"}])
    given = [HumanMessage("Any?"), called, ToolMessage("Down", tool_call_id="c", status="error")]
    assert convert_to_messages(map(_message, Belief(given).prompt)) == given


def test_a_cache_mark_changes_no_seed_question_or_binding(endpoint, model):
    def asked(mark):
        turns = [
            {"role": role, "content": [{"type": "text", "text": "Hello.", **mark}]}
            for role in ("system", "user")
        ]
        return Belief(turns, extra={"tools": [TOOL | mark]})

    marked, plain = asked(MARK), asked({})
    assert (question_of(marked), asked_traits(marked)) == (question_of(plain), asked_traits(plain))
    for drawn_by in (model, lambda messages, seed, tools: str(seed)):
        first, second = (prudent.sample(drawn_by, b, n=2).texts for b in (marked, plain))
        assert [text.split("#")[-1] for text in first] == [text.split("#")[-1] for text in second]
    assert json.dumps(endpoint.requests[0].body).count("cache_control") == 3


def response(status="completed", **fields):
    def said(text, phase):
        content = [{"type": "output_text", "text": text, "annotations": []}]
        return {
            "type": "message",
            "id": phase,
            "role": "assistant",
            "phase": phase,
            "content": content,
        }

    output = [said("Let me look that up.", "commentary"), said("Oslo", "final_answer")]
    return {
        "id": "r",
        "object": "response",
        "model": "m",
        "status": status,
        "output": output,
    } | fields


@pytest.mark.parametrize("version", [None, "responses/v1", "v1"])
def test_commentary_is_no_part_of_a_responses_reply(endpoint, version):
    endpoint.respond = lambda r: Reply(response()) if "input" in r.body else saying(r, "Oslo")
    client = openai.OpenAI(base_url=endpoint.url, api_key="unused")
    reply = client.responses.create(model="m", input="Where?")
    if version:
        where = {"base_url": endpoint.url, "api_key": "unused", "output_version": version}
        reply = ChatOpenAI(model="m", use_responses_api=True, **where).invoke("Where?")
    answer = prudent.check(client, "Where?", reply, **QUICK)
    assert (answer.text, answer.signals[-1].value) == ("Oslo", 1)


def test_a_response_that_did_not_finish_is_not_taken_as_whole():
    with pytest.raises(InputError, match="status is failed: overloaded"):
        reply_in(response("failed", error={"message": "overloaded"}))
    with pytest.raises(InputError, match="status is in_progress"):
        reply_in(response("in_progress"))
    about = {"object": "response", "status": "incomplete"}
    assert reply_in(AIMessage("Os", response_metadata=about)).is_cut_off
    assert reply_in(response("incomplete")).is_cut_off


def test_thinking_that_only_the_total_shows_is_counted_and_given_room(endpoint, model):
    usage = {"prompt_tokens": 5, "completion_tokens": 12, "total_tokens": 917}
    reply = completion(choice("Oslo"), usage=usage)
    endpoint.respond = lambda _: reply
    for drawn_by in (model, lambda _: reply.body):
        assert prudent.ask(drawn_by, "Where?", **QUICK).usage == prudent.Usage(3, 15, 3 * 912)
    assert endpoint.requests[-1].body["max_tokens"] > 4096
    with pytest.raises(prudent.ModelError, match="budget is spent"):
        prudent.ask(lambda _: reply.body, "Where?", token_budget=900, concurrency=1, **QUICK)

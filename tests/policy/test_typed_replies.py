"""Pydantic objects as replies."""

import json
from itertools import cycle

import openai
import pytest
from pydantic import BaseModel, Field

import prudent
from tests.support.endpoint import choice, completion

QUICK = {"meaning": "lexical", "n": 4}


class Invoice(BaseModel):
    total: int
    due_date: str = Field("soon", alias="dueDate")


class Quiz(BaseModel):
    """Its fields have the names that a completion has."""

    id: str = "q"
    content: str = "Which?"
    choices: list[str] = ["a", "b"]
    citations: list[str] = ["a book"]
    usage: dict = {"prompt_tokens": 10**6, "completion_tokens": 1}


def bot_of(*replies):
    turns = cycle(replies)
    return lambda messages, temperature=1: next(turns)


@pytest.mark.parametrize("reply", [Invoice(total=5, dueDate="May"), Quiz(**Quiz().model_dump())])
def test_a_checked_object_comes_back(reply):
    found = prudent.check(bot_of(reply), "Extract it.", reply, threshold=0.7, **QUICK)
    assert found.value is reply
    assert type(reply).model_validate_json(found.answer) == reply
    assert found.usage.total_tokens < 1000
    json.dumps(found.to_dict())


def test_a_default_that_was_edited_in_place_is_checked():
    (edited := Quiz(id="q")).choices.append("c")
    assert prudent.check(bot_of(Quiz(id="q")), "A quiz?", edited, threshold=0.7, **QUICK).abstained


def test_a_withheld_object_does_not():
    others = bot_of(*(Invoice(total=n) for n in range(4)))
    found = prudent.check(others, "Extract it.", Invoice(total=9), threshold=0.7, **QUICK)
    assert (found.abstained, found.value, found.fields["total"]["confidence"]) == (True, None, 0)


def test_ask_gives_one_of_the_functions_own_objects():
    pairs = [(1, "a"), (1, "a"), (1, "b"), (2, "a")]
    objects = [Invoice(total=total, dueDate=due) for total, due in pairs]
    found = prudent.ask(bot_of(*objects), "Extract it.", **QUICK)
    assert any(found.value is one for one in objects[:2])
    assert prudent.answer(prudent.Belief("Extract it.", objects), **QUICK).value == objects[0]


@pytest.fixture
def client(endpoint):
    def respond(request):
        said = '{"total": 5}' if "response_format" in request.body else "Five."
        return completion(*[choice(said)] * request.body.get("n", 1), model="m", id="chatcmpl-9")

    endpoint.respond = respond
    return openai.OpenAI(base_url=endpoint.url, api_key="unused")


def test_a_parsed_completion_is_sampled_with_its_schema(client):
    asked = [{"role": "user", "content": "Extract it."}]
    parsed = client.chat.completions.parse(model="m", messages=asked, response_format=Invoice)
    found = prudent.check(client, asked, parsed, threshold=0.7, **QUICK)
    assert found.value is parsed.choices[0].message.parsed
    assert found.belief.texts[0] == '{"total": 5}'


def test_a_class_as_response_format_types_the_value_and_keeps_the_text(client):
    found = prudent.ask(client, "Extract it.", model_name="m", response_format=Invoice, **QUICK)
    assert (found.answer, found.value) == ('{"total": 5}', Invoice(total=5))


def test_a_langchain_model_with_structured_output(client, endpoint):
    from langchain_openai import ChatOpenAI

    model = ChatOpenAI(model="m", base_url=endpoint.url, api_key="unused")
    chain = model.with_structured_output(Invoice)
    reply = chain.invoke("Extract it.")
    assert prudent.check(chain, "Extract it.", reply, threshold=0.7, **QUICK).value is reply

"""Samples given as OpenAI's or Anthropic's messages."""

import json

import pytest
from openai.types.chat import ChatCompletion

from prudent import Belief, InputError, Sample
from prudent.beliefs.completions import samples_of
from prudent.beliefs.replies import ToolCall
from prudent.formats.beliefs import belief_from_row, belief_to_row

CALL = {"id": "a", "type": "function", "function": {"name": "tide", "arguments": '{"at": "Cork"}'}}
TIDE = (ToolCall("tide", '{"at": "Cork"}', "a"),)
CALLING = {"role": "assistant", "content": None, "tool_calls": [CALL]}
BLOCKS = [
    {"type": "thinking", "thinking": "Hm.", "signature": "x"},
    {"type": "text", "text": "Looking."},
    {"type": "tool_use", "id": "a", "name": "tide", "input": {"at": "Cork"}},
]


def stored(sample):
    return belief_from_row({"samples": [sample]})


def written(belief):
    return json.loads(json.dumps(belief_to_row(belief)))


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"role": "assistant", "content": "Hi", "refusal": None}, Sample("Hi")),
        ({"role": "assistant", "content": None}, Sample("")),
        ({"content": [{"type": "text", "text": "H"}, {"type": "text", "text": "i"}]}, Sample("Hi")),
        ({"content": [{"type": "refusal", "refusal": "No."}]}, Sample("", refusal="No.")),
        ({"content": "Hi", "reasoning_content": "Hm."}, Sample("Hi", thinking="Hm.")),
        ({"content": "Hi", "rater": 3}, Sample("Hi", extra={"rater": 3})),
        (CALLING, Sample("", tool_calls=TIDE)),
        ({"function_call": CALL["function"]}, Sample("", tool_calls=[TIDE[0]._replace(id=None)])),
        (
            {"index": 2, "message": CALLING, "finish_reason": "tool_calls", "stop_reason": 7},
            Sample("", tool_calls=TIDE, finish="stop"),
        ),
        ({"message": {"content": "H"}, "finish_reason": "length"}, Sample("H", finish="length")),
        (
            {"role": "assistant", "content": BLOCKS, "stop_reason": "tool_use"},
            Sample(
                "Looking.",
                tool_calls=TIDE,
                thinking="Hm.",
                finish="stop",
                extra={"thinking_blocks": BLOCKS[:1]},
            ),
        ),
        ({"content": "H", "stop_reason": "max_tokens"}, Sample("H", finish="length")),
    ],
)
def test_a_message_is_read_alike_from_python_and_from_a_file_and_is_stored(given, expected):
    assert Belief("q", [given]).samples == stored(given).samples == (expected,)
    assert belief_from_row(written(stored(given))).samples == (expected,)


def test_the_openai_package_s_objects():
    message = CALLING | {"reasoning_content": "Hm."}
    choices = [{"index": 0, "finish_reason": "tool_calls", "message": message}]
    [choice] = ChatCompletion(
        id="1", created=0, model="m", object="chat.completion", choices=choices
    ).choices
    whole, bare = Belief("q", [choice, choice.message]).samples
    assert bare == Sample("", tool_calls=TIDE, thinking="Hm.")
    assert (whole.tool_calls, whole.is_silent, whole.is_cut_off) == (TIDE, False, False)
    assert samples_of({"choices": choices}) == [whole]


@pytest.mark.parametrize(
    "others",
    [
        {"tool_calls": 3, "thinking": True},
        {"tool_calls": ["tide"], "thinking": {"budget": 5}},
        {"tool_calls": [{"name": "tide", "ms": 4}], "thinking": ["a"]},
        {"tool_calls": [], "thinking": ""},
        {"tool_calls": None, "thinking": None},
        {"role": "assistant", "content": "other", "finish_reason": "length"},
    ],
)
def test_unknown_fields_of_those_names_still_pass_through(others):
    belief = stored({"text": "Hi"} | others)
    assert belief.samples == (Sample("Hi", extra=others),)
    assert written(belief)["samples"] == [{"text": "Hi", "extra": others}]


def test_what_was_stored_as_extra_stays_there():
    sample = {"text": "Hi", "extra": {"thinking": "Hm.", "tool_calls": [CALL]}}
    assert written(stored(sample))["samples"] == [sample]
    assert written(stored("Hi"))["samples"] == ["Hi"]


@pytest.mark.parametrize(
    "message",
    [{"content": 5}, {"content": [5]}, {"message": "Hi"}, {"tool_calls": [{"function": {}}]}],
)
def test_a_malformed_message_is_named(message):
    for read in (lambda: stored(message), lambda: Belief("q", [message])):
        with pytest.raises(InputError, match=r"samples\[0\]"):
            read()


@pytest.mark.parametrize(
    ("choices", "cut_off"),
    [
        ([("The tide turns at", None)], [True]),
        ([("Run this:\n```js\nif (a) {}", None)], [True]),
        ([("The tide turns at six.", None), ("Six", None)], [False, False]),
        ([("It turns at six.", "stop"), ("It turns.", None)], [False, True]),
        ([("at six", ...)], [False]),
    ],
)
def test_a_reply_with_no_reason_for_ending(choices, cut_off):
    sent = [
        {"message": {"content": text}} | ({} if finish is ... else {"finish_reason": finish})
        for text, finish in choices
    ]
    assert [sample.is_cut_off for sample in samples_of({"choices": sent})] == cut_off

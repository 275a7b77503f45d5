"""Thinking comes off in every marking, and a tag that is talked about stays."""

from dataclasses import replace

import pytest

from prudent.beliefs.belief import Sample
from prudent.beliefs.thinking import after_thinking
from prudent.parsing.protocol import Parsed
from prudent.parsing.trimming import without_thinking


@pytest.mark.parametrize(
    "text",
    [
        "<think>Cusco? No.</think>\n\nLima",
        "\n<think>\n\n</think>\n\nLima",
        "<Thinking>Cusco?</Thinking>Lima",
        "<thought>Cusco?</thought> Lima",
        "<reasoning>Cusco?</reasoning>\nLima",
        "[THINK]Cusco?[/THINK]Lima",
        "◁think▷Cusco?◁/think▷Lima",
        "<seed:think>Cusco?</seed:think>Lima",
        "<|begin_of_thought|>Hm<|end_of_thought|>\n<|begin_of_solution|>Lima<|end_of_solution|>",
        "<|START_THINKING|>Hm<|END_THINKING|><|START_RESPONSE|>Lima<|END_RESPONSE|>",
        "<Thought>Hm</Thought>\n<Output>Lima</Output>",
        "<|channel|>analysis<|message|>Hm<|end|>"
        "<|start|>assistant<|channel|>final<|message|>Lima<|return|>",
        "<|channel|>final<|message|>Lima",
        "analysisThe user asks about Peru.assistantfinalLima",
        "Thinking...\nCusco?\n...done thinking.\n\nLima",
        '<details type="reasoning" done="true">\n<summary>Hm</summary>\n> Hm\n</details>\nLima',
        "Cusco? No.\n</think>\n\nLima",
        "Cusco? No.</think>Lima",
        "首都は？考えます。</think>Lima",
        "<think>One.</think><think>Two.</think>\nLima",
        "Lima\n<think>Was that right?</think>",
        "<think>I end with `</think>` soon. ```py\nx = 1</think>Lima",
        "<think>Is it Cusco</think>Lima</think>",
    ],
)
def test_only_the_reply_is_left(text):
    assert after_thinking(text) == "Lima"


@pytest.mark.parametrize(
    "text",
    [
        "<think>Cusco, or perhaps",
        "<think>One.</think>\n<think>Two, and",
        "<think>It is Lima.</think>",
        "Thinking...\nCusco, or",
        "<|channel|>analysis<|message|>Cusco, or",
        "analysisWe need to recall the capital",
    ],
)
def test_thinking_alone_asserts_nothing(text):
    assert after_thinking(text) == ""


@pytest.mark.parametrize(
    "text",
    [
        "Close the block with `</think>` and go on.",
        "Close the block with </think> and go on.",
        "Put it between <think> and </think>.",
        "The model writes <think>like this</think> before it answers.",
        "The closing tag is </think>",
        'It ends at "</think>", always.',
        "<think> tags hold a model's reasoning.",
        "For example:\n```\n<think>\nHm\n</think>\n```\nThat is all.",
        '{"raw": "<think>Hm</think>Lima"}',
        "模型用<think>和</think>标记思考。",
        "Look for `<|channel|>final` in the output.",
        "analysis of variance is a test.",
        "Thinking... is hard.",
        "<details><summary>More</summary>Text</details>",
        "  Lima \n",
    ],
)
def test_a_mention_is_left_alone(text):
    assert after_thinking(text) == text


def test_a_call_of_a_tool_outlives_the_analysis():
    call = '<|channel|>commentary to=functions.look<|message|>{"city": "Lima"}<|call|>'
    assert after_thinking(f"<|channel|>analysis<|message|>Hm<|end|>{call}") == call


def test_a_block_that_the_template_opened_may_never_close():
    texts = [Parsed.of("Hm.\n</think>\nLima"), Parsed.of(Sample("Hm, Cusco", finish="length"))]
    read = without_thinking(None, [*texts, Parsed.of("Lima")])
    assert [(text.shown, text.answer) for text in read] == [("Lima",) * 2, ("", ""), ("Lima",) * 2]


def test_what_was_set_aside_stays_so_and_answers_are_composed():
    aside = replace(Parsed.of("<think>Hm.</think>No idea"), answer="")
    read = without_thinking(None, [aside, Parsed.of("Bogota\u0301")])
    assert [text.answer for text in read] == ["", "Bogot\u00e1"]
    assert read[0].shown == "No idea"

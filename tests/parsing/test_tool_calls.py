"""Tool calls, in a message's field or written as text."""

import json
from dataclasses import replace

import pytest

import prudent
from prudent import Sample
from prudent.parsing import tool_calls
from prudent.parsing.field_vote import vote
from prudent.parsing.protocol import Parsed

CORK, COBH = ("tide", '{"at": "Cork", "days": 2}'), ("tide", '{"at": "Cobh", "days": 2}')
WRITTEN = '{"name": "tide", "arguments": {"days": 2, "at": "Cork"}}'
PYTHON = "tide(days=2, at='Cork')"
INVOKE = (
    '<@invoke name="tide">\n<@parameter name="at">Cork</@parameter>\n'
    '<@parameter name="days">2</@parameter>\n</@invoke>'
)


def calling(*calls, **fields):
    return Sample("", tool_calls=[{"name": n, "arguments": a} for n, a in calls], **fields)


def read(*samples):
    return tool_calls.parse(None, [Parsed.of(sample) for sample in samples])


def test_calls_are_a_multiset_of_names_and_values():
    respelt = ("tide", '{"days":2.0,"at":"Cork"}')
    one, same, twice, lone = read(
        calling(CORK, COBH), calling(COBH, respelt), calling(CORK, CORK, COBH), calling(CORK)
    )
    assert one.answer == same.answer
    assert len({one.answer, twice.answer, lone.answer}) == 3
    assert lone.answer == 'tide({"at": "Cork", "days": 2})'
    assert read(calling(("now", "")))[0].answer == "now({})"


@pytest.mark.parametrize(
    "text",
    [
        f"Let me look.\n<tool_call>\n{WRITTEN}\n</tool_call>",
        f"<tool_call>{WRITTEN}",
        f"```xml\n<tool_call>{WRITTEN}</tool_call>\n```",
        f"[TOOL_CALLS] [{WRITTEN}]",
        f"[TOOL_CALLS]tide[ARGS]{CORK[1]}",
        f"<|python_tag|>{WRITTEN.replace('arguments', 'parameters')}",
        f"<function=tide>{CORK[1]}</function>",
        "<tool_call>\n<function=tide>\n<parameter=at>\nCork\n</parameter>\n"
        "<parameter=days>\n2\n</parameter>\n</function>\n</tool_call>",
        PYTHON,
        f"[{PYTHON}]",
        f"I will look.\n[{PYTHON}]\nOne moment.",
        f"<|python_start|>[{PYTHON}]<|python_end|>",
        f"<|python_start|>{WRITTEN}<|python_end|>",
        f"<|tool_call_start|>[{PYTHON}]<|tool_call_end|>",
        f"<function_calls>{PYTHON}</function_calls>",
        f"```tool_code\n{PYTHON}\n```",
        '<|python_tag|>tide.call(at="Cork", days=2)',
        f"functools[{WRITTEN}]",
        f"<TOOLCALL>[{WRITTEN}]</TOOLCALL>",
        f"<|action_start|><|plugin|>\n{WRITTEN}<|action_end|>",
        f'<|START_ACTION|>[{{"tool_name": "tide", "parameters": {CORK[1]}}}]<|END_ACTION|>',
        "<tool_call>tide\n<arg_key>days</arg_key>\n<arg_value>2</arg_value>\n"
        "<arg_key>at</arg_key><arg_value>Cork</arg_value>\n</tool_call>",
        INVOKE.replace("@", ""),
        f"<minimax:tool_call>\n{INVOKE.replace('@', '')}\n</minimax:tool_call>",
        f"<｜DSML｜function_calls>\n{INVOKE.replace('@', '｜DSML｜')}\n</｜DSML｜function_calls>",
        f"<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>tide<｜tool▁sep｜>{CORK[1]}<｜tool▁call▁end｜>",
        f"<｜tool▁call▁begin｜>function<｜tool▁sep｜>tide\n```json\n{CORK[1]}\n```<｜tool▁call▁end｜>",
        f"<|tool_call_begin|>functions.tide:0<|tool_call_argument_begin|>{CORK[1]}<|tool_call_end|>",
        f"<|channel|>commentary to=functions.tide <|constrain|>json<|message|>{CORK[1]}<|call|>",
        "<start_function_call>call:tide{at:<escape>Cork<escape>,days:2}<end_function_call>",
        '<|tool_call>call:tide{at:<|"|>Cork<|"|>,days:2}<tool_call|>',
    ],
)
def test_calls_written_as_text(text):
    written, native = read(text, calling(CORK))
    assert written.answer == native.answer
    [call] = tool_calls.openai_calls(written)
    assert call["id"].startswith("call_")
    assert json.loads(call["function"]["arguments"]) == {"at": "Cork", "days": 2}


@pytest.mark.parametrize(
    "sample",
    [
        calling(("tide", '{"at": "Co')),
        calling(CORK, ("tide", "[1]")),
        calling(CORK, finish="length"),
        f"<tool_call>{WRITTEN}</tool_call><tool_call>{WRITTEN[:-1]}",
        f"<tool_call>{WRITTEN}</tool_call><tool_call>tide please</tool_call>",
        '<tool_call>{"name": "tide", "at": "Cork"}</tool_call>',
        Sample("[tide(at='Co", finish="length"),
        "<|python_start|>[tide('Cork')]",
        "<|python_start|>[tide(at=open('x').read())]",
        "<|python_start|>[tide(at='Cork', at='Cobh')]",
        "<|python_start|>[tide(at={1, 2})]",
        '<invoke name="tide"><parameter name="at">Cork</parameter>',
        "<|tool_call>call:tide{at:<escape>Cork}<tool_call|>",
    ],
)
def test_broken_calls_assert_nothing(sample):
    texts = read(sample, sample, calling(COBH))
    assert (texts[0].answer, tool_calls.openai_calls(texts[0])) == ("", [])
    assert (vote(texts).index, vote(texts).confidence) == (2, 1 / 3)


@pytest.mark.parametrize(
    "text",
    [
        "Qwen wraps calls in <tool_call> tags.",
        f"It writes `<tool_call>{WRITTEN}</tool_call>`.",
        f"For example:\n```\n<tool_call>{WRITTEN}</tool_call>\n```",
        f"```python\n[{PYTHON}]\n```",
        f"Write [{PYTHON}] to look it up.",
        "table.dropna(inplace=True)",
        "[tide(at=port) for port in ports]",
        "[tide()](https://example.org) looks it up.",
    ],
)
def test_a_mention_is_no_call(text):
    assert not tool_calls.calls_tools(Parsed.of(text))
    assert read(text) == [Parsed.of(text)]


def test_a_call_outweighs_doubt_in_its_words():
    doubting = replace(Parsed.of(calling(CORK)), refusal="I don't know.")
    assert tool_calls.calls_tools(doubting)
    [parsed] = tool_calls.parse(None, [doubting])
    assert parsed.answer
    assert parsed.refusal is None


def test_words_are_a_rival():
    texts = read(calling(CORK), calling(CORK), "Which port?", "What port?", "Which one?")
    assert (vote(texts).index, vote(texts).confidence) == (0, 0.4)
    result = vote(texts, group=lambda words: [0] * len(words))
    assert (result.chosen.shown, result.confidence, result.fields) == ("Which port?", 0.6, {})
    assert vote(texts, response=read("Which port?")[0]).confidence == 0.2


def test_parallel_calls_are_matched_before_their_fields_are_counted():
    longer = ("tide", '{"at": "Cork", "days": 3}')
    texts = read(
        calling(COBH, longer), calling(CORK, COBH), calling(COBH, CORK), calling(CORK), "Hm?"
    )
    result = vote(texts)
    assert (result.index, result.confidence) == (1, 0.4)
    assert {path: tuple(field.values()) for path, field in result.fields.items()} == {
        "tide[0].at": ("Cork", 0.8),
        "tide[0].days": (2, 0.6),
        "tide[1].at": ("Cobh", 0.6),
        "tide[1].days": (2, 0.6),
    }
    given = vote(texts, response=texts[3])
    assert given.confidence == 0.2
    assert given.fields["tide[1]"] == {"value": None, "confidence": 0.2, "missing": True}


def test_calls_are_never_put_together():
    texts = read(*(calling(("f", json.dumps({k: k == odd for k in "abc"}))) for odd in "abc"))
    assert (vote(texts).chosen, vote(texts).confidence) == (texts[0], 1 / 3)


@pytest.mark.parametrize(
    ("text", "calls"),
    [
        (
            '[sea.tide(at="a) ]\\"", on=true, by=None, of=[-1.5, {"k": (1,)}]),\n now()]',
            [
                ("sea.tide", {"at": 'a) ]"', "on": True, "by": None, "of": [-1.5, {"k": [1]}]}),
                ("now", {}),
            ],
        ),
        ("<function_calls>now()\nwait(s=2)</function_calls>", [("now", {}), ("wait", {"s": 2})]),
        ("<tool_call>now</tool_call><tool_call>wait\n</tool_call>", [("now", {}), ("wait", {})]),
        (
            '<invoke name="find"><parameter name="zip" string="true">90210</parameter></invoke>',
            [("find", {"zip": "90210"})],
        ),
        (
            '<|tool_call>call:say{to:{ids:[1,2]},it:<|"|>a:b, "c"}<|"|>,loud:true}<tool_call|>',
            [("say", {"to": {"ids": [1, 2]}, "it": 'a:b, "c"}', "loud": True})],
        ),
    ],
)
def test_values_keep_their_types(text, calls):
    found = [call["function"] for call in tool_calls.openai_calls(read(text)[0])]
    assert [(call["name"], json.loads(call["arguments"])) for call in found] == calls


def test_python_calls_are_voted_on_unless_code_was_asked_for():
    samples = [f"[{PYTHON}]", '[tide(at="Cork", days=2)]', '[tide(at="Cork", days=20)]']
    answer = prudent.answer(prudent.Belief("When is high water in Cork?", samples))
    assert (answer.parsed, answer.confidence) == ("tool-calls", 2 / 3)
    assert answer.text in samples[:2]
    assert answer.tool_calls[0]["function"]["name"] == "tide"
    as_code = prudent.answer(prudent.Belief("Write Python that lists the tides.", samples))
    assert (as_code.parsed, as_code.tool_calls) == ("code", None)

"""With no flags, the confidence is about the answer, however the model dressed it."""

import csv
import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import prudent
from prudent import Belief, Sample
from tests.support.endpoint import choice, completion

WORDS = {"meaning": "lexical"}


def answer(samples, prompt="Well?", **changes):
    return prudent.answer(Belief(prompt, samples), **WORDS | {"quantifier": "agreement"} | changes)


def calling(city, id="c"):
    function = {"name": "forecast", "arguments": json.dumps({"city": city, "days": 2})}
    return {"role": "assistant", "content": None, "tool_calls": [{"id": id, "function": function}]}


@pytest.mark.parametrize(
    ("prompt", "samples", "parsed", "confidence"),
    [
        (
            "Capital?",
            ["<think>Quito?</think>Lima", "[THINK]Hm[/THINK]Lima", "Quito"],
            "text",
            2 / 3,
        ),
        ("Share?", [r"\boxed{\frac{3}{8}}", "The answer is 0.375", "#### 5/8"], "final", 2 / 3),
        ("How many?", ["٧", "Sure! **7**", "8"], "final", 2 / 3),
        ("How cold?", ["**Answer:** -4", "Answer: −4", "Answer: 4"], "final", 2 / 3),
        ("Pick. A) oak B) elm C) ash", ["Not A. So C.", "ash", "(c)", "B"], "choice", 3 / 4),
        ("Code?", ['{"pin": "xY"}', '{"pin": "XY"}', '{"pin":"xY"}'], "json", 2 / 3),
        ("Size?", ['{"n": 2}', '{"n": 2.0}', '{"n": 2'], "json", 2 / 3),
        (
            "Query?",
            [
                "SELECT a FROM t WHERE b = 'X';",
                "select a from t where b='X'",
                "SELECT a FROM t WHERE b = 'x';",
            ],
            "code",
            2 / 3,
        ),
        (
            "Weather?",
            [calling("Riga", "1"), calling("Riga", "2"), calling("riga")],
            "tool-calls",
            2 / 3,
        ),
        ("Who?", ["Zo\u00eb Ng", "Zoe\u0308 Ng"] * 2 + ["Al Ng"] * 3, "text", 4 / 7),
    ],
)
def test_each_form_is_told_and_voted_on(prompt, samples, parsed, confidence):
    found = answer(samples, prompt)
    assert (found.parsed, found.confidence) == (parsed, pytest.approx(confidence))
    assert "think" not in found.text.lower().replace("i think", "")
    belief = Belief(prompt, samples)
    for name in ("agreement", "self-consistency", "non-contradiction"):
        assert prudent.quantify(belief, name, **WORDS) == pytest.approx(confidence)


def test_marked_names_are_compared_by_meaning():
    samples = [
        "The answer is Ada King.",
        "Answer: Eve Moss",
        "The answer is King.",
        "#### Ada King",
    ]
    found = answer(samples, "Who wrote it?", meaning="overlap")
    assert (found.parsed, found.confidence, found.phrase) == ("final", 0.75, "quite likely")


def test_a_remark_that_breaks_off_is_not_shown():
    block = "```sql\nSELECT 1 FROM t;\n```"
    assert answer([Sample(f"{block}\nThis query", finish="length")] * 2).text == block
    solutions = [Sample("\\boxed{8}. To check, we", finish="length")] * 2 + ["#### 8"]
    assert answer(solutions).answer == "#### 8"


def test_none_gives_the_raw_text():
    found = answer(["<think>a</think>Lima", "<think>b</think>Lima"], extract="none", hedge="none")
    assert (found.parsed, found.confidence, found.text) == ("none", 0.5, "<think>a</think>Lima")


def test_json_is_made_of_each_fields_winner_and_stays_valid():
    rows = [("Ada", 3, "red"), ("Ada", 4, "blue"), ("Eve", 3, "blue"), ("Ada", 3, "green")]
    found = answer([json.dumps(dict(zip("abc", row, strict=True))) for row in rows])
    assert json.loads(found.text) == {"a": "Ada", "b": 3, "c": "blue"}
    assert [field["confidence"] for field in found.fields.values()] == [0.75, 0.75, 0.5]
    assert (found.confidence, found.phrase) == (0.5, None)


def test_lists_can_be_sets():
    samples = ['{"steps": ["x", "y"]}', '{"steps": ["y", "x"]}']
    assert answer(samples).confidence == 0.5
    assert answer(samples, extract="json-unordered").confidence == 1


@pytest.mark.parametrize("changes", [{}, {"hedge": "numerical"}, {"claims": True}])
@pytest.mark.parametrize("text", ['{"ok": true}', "```python\ndef f(x):\n    return x\n```"])
def test_what_is_for_a_program_is_never_hedged(text, changes):
    assert prudent.hedge(Belief("Go.", [text] * 3), **WORDS, **changes).text == text


def test_tool_calls_come_in_openais_shape_and_words_are_their_rival():
    found = answer([calling("Oslo"), calling("Riga", "r"), calling("Riga"), "Which city?"])
    [call] = found.tool_calls
    assert (call["id"], json.loads(call["function"]["arguments"])["city"]) == ("r", "Riga")
    assert found.confidence == 0.5
    assert json.loads(found.text) == [
        {"name": "forecast", "arguments": {"city": "Riga", "days": 2}}
    ]
    in_words = answer([calling("Oslo"), "It is sunny.", "It is sunny."])
    assert (in_words.answer, in_words.tool_calls) == ("It is sunny.", None)
    assert answer([calling("Oslo"), calling("Riga")], threshold=0.9).tool_calls is None


def test_what_cannot_be_read_is_counted_and_never_wins():
    found = answer(['{"a": 1', '{"a": 1', '{"a": 1', '{"a": 2}'])
    assert (found.answer, found.confidence, found.unreadable) == ('{"a": 2}', 0.25, 3)
    assert found.refusal_share == 0
    thoughts = answer([Sample("<think>Let me see", finish="length")] * 2)
    assert thoughts.abstained
    assert "max_tokens" in thoughts.reason


def test_refusals_abstain_when_they_outnumber_the_best_answer():
    refusals = ["I don't know.", "Sorry, the documents do not say."]
    lost = answer([*refusals, "Oslo", "Riga", "Bern"])
    assert (lost.abstained, lost.refusal_share) == (True, 0.4)
    assert "refusals" in lost.reason
    tied = answer([*refusals, "Oslo", "Oslo", "Bern"])
    assert (tied.answer, tied.confidence) == ("Oslo", 0.4)


def test_a_response_that_refuses_is_never_certain():
    belief = Belief("Who?", ["Ada", "Ada", "I do not know."], response="I do not know.")
    assert prudent.hedge(belief, **WORDS).reason == "the response is a refusal"
    unsure = Belief("Who?", ["I do not know."] * 3, response="I do not know.")
    assert prudent.quantify(unsure, "agreement", **WORDS) == 0


def test_a_given_response_does_not_sway_the_choice_of_parser():
    belief = Belief("Who?", ['{"a": 1}'], response="Ada")
    assert prudent.Pipeline(prudent.Policy(**WORDS)).quantify([belief], [])[0].parsed == "json"


def test_hedges_and_abstentions_follow_the_language():
    question = "Wo liegt das Lager?"
    assert "wahrscheinlich" in answer(["Das Lager ist in Ulm."] * 3 + ["Bonn"], question).text
    unsure = answer(["Das Lager ist in Ulm.", "Bonn"], question, threshold=0.9)
    assert unsure.text == "Ich weiß es nicht."


def test_the_strongest_meaning_is_chosen_over_shared_wording():
    samples = ["Two years."] * 3 + ["It is five years in all.", "It is six years in all."]
    samples += ["It is ten years in all.", "It is nine years in all."]
    assert answer(samples, extract="none").answer != "Two years."
    assert answer(samples, extract="text").answer == "Two years."


@pytest.mark.parametrize("command", ["answer", "quantify"])
def test_stop_cuts_saved_samples(cli, command):
    samples = [{"text": f"Oslo ## next: {more}", "finish": "length"} for more in "ab"]
    Path("b.jsonl").write_text(json.dumps({"prompt": "Where?", "samples": samples}))
    [row] = cli(command, "b.jsonl", "--stop", " ##", "-q", "agreement", "--meaning", "lexical").rows
    assert (row.get("answer") or row["response"], row["notes"]) == ("Oslo", [])
    assert (row.get("confidence") or row["scores"]["agreement"]) == 1


def test_a_table_has_what_was_read(cli):
    Path("b.jsonl").write_text(json.dumps({"prompt": "Go.", "samples": [calling("Riga")] * 2}))
    assert cli("answer", "b.jsonl", "--meaning", "lexical", "-o", "a.csv").status == 0
    [row] = csv.DictReader(Path("a.csv").read_text("utf-8-sig").splitlines())
    assert row["parsed"] == "tool-calls"
    assert json.loads(row["tool_calls"])[0]["function"]["name"] == "forecast"
    assert json.loads(row["fields"])["forecast[0].city"] == {"value": "Riga", "confidence": 1}


@pytest.mark.parametrize(
    ("prompt", "is_brief"),
    [("Who?", True), ("Return the order as JSON.", False), ("Write a SQL query for it.", False)],
)
def test_json_and_code_get_no_added_instruction(endpoint, prompt, is_brief):
    asked = []

    def respond(request):
        asked.append(request.prompt)
        return completion(choice("a"), choice("a"))

    endpoint.respond = respond
    prudent.ask(prudent.load_model("m", base_url=endpoint.url), prompt, n=2, **WORDS)
    assert (asked[0] != prompt) == is_brief


def test_an_endpoints_reply_may_mention_the_closing_tag(endpoint):
    said = "End it with `</think>` and continue."
    endpoint.respond = lambda _: completion(choice(said), choice(f"<think>Hm.</think>{said}"))
    found = prudent.ask(prudent.load_model("m", base_url=endpoint.url), "How?", n=2, **WORDS)
    assert (found.answer, found.confidence) == (said, 1)


def test_half_a_reply_with_no_finish_is_not_hedged(endpoint):
    half = choice("The refund is paid within", finish=None)
    endpoint.respond = lambda _: completion(half, half)
    found = prudent.ask(prudent.load_model("m", base_url=endpoint.url), "When?", n=2, **WORDS)
    assert (found.text, found.phrase) == ("The refund is paid within…", None)


PIECES = ["<think>", "</think>", "{", "}", '"a":', "1", "```", "\n", "Answer: ", "B", " ", "[", "-"]
PIECES += ["I don't know", "SELECT ", "<tool_call>", "####", "/", "0", "é", "不", "def f():"]


@settings(max_examples=150)
@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=8).map("".join), min_size=2, max_size=4))
def test_no_samples_crash_and_only_what_was_read_wins(samples):
    found = answer(samples, "Which? A) 1 B) 0")
    assert found.abstained or found.confidence >= 1 / len(samples)
    assert found.abstained or found.unreadable < len(samples)
    if found.parsed == "json" and not found.abstained:
        assert isinstance(json.loads(found.text), dict | list)


@pytest.mark.parametrize(
    ("gold", "wrong"), [("elm", 0), ("B", 0), ("(B) elm", 0), ("oak", 1), ("A", 1)]
)
def test_an_option_is_judged_by_its_label_or_its_text(gold, wrong):
    rows = [Belief("Which tree? A) oak B) elm", ["So B.", "elm"], references=[gold])]
    assert prudent.audit(rows, prudent.Policy(**WORDS).replace(n=2)).wrong == wrong

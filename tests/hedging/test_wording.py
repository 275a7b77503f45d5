import json
from pathlib import Path

import openpyxl
import pytest

import prudent
from prudent import Belief, InputError
from prudent.hedging.decisiveness import read_hedge
from prudent.hedging.scales import SCALES
from prudent.hedging.wording import Rewrite, Statement, Wording, survives
from tests.support.endpoint import choice, completion
from tests.support.files import write_jsonl

FUT = SCALES["fut"]
MUPPETS = ["Elmo"] * 14 + ["Grover"] * 6


def hedged(samples, style=None, response=None, **settings):
    belief = Belief("Who pushed Big Bird?", samples, response=response)
    return prudent.hedge(
        belief, style, meaning="lexical", quantifier="non-contradiction", **settings
    )


def test_the_published_bins_close_on_the_right():
    edges = [0, 0.1, 0.2, 6 / 20, 0.31, 0.55, 14 / 20, 0.8, 0.9, 0.91]
    values = [0.05, 0.05, 0.15, 0.25, 0.35, 0.475, 0.625, 0.75, 0.85, 0.95]
    assert [FUT.phrase_for(edge).value for edge in edges] == values
    for confidence in (-0.1, 1.1, float("nan")):
        with pytest.raises(InputError, match="confidence must be"):
            FUT.phrase_for(confidence)


def test_the_worked_example_in_each_style():
    assert hedged(MUPPETS, "postfix", scale="fut").text == "Elmo. It is likely."
    grover = hedged(MUPPETS, "postfix", "Grover", scale="fut")
    assert (grover.confidence, grover.phrase, grover.mode) == (0.3, "unlikely", "faithful")
    assert hedged(MUPPETS, "numerical").text == "Elmo. I am 70% sure."
    assert hedged(MUPPETS, "postfix", scale="ipcc").phrase == "likely"
    assert hedged(MUPPETS, "none").text == "Elmo"


def test_rivals_are_named_when_they_matter():
    assert (
        hedged([*MUPPETS[:17], *["Oscar."] * 3], "rivals").text
        == "Probably Elmo, but it might be Grover or Oscar."
    )
    assert hedged([*MUPPETS[:15], "Oscar"], "rivals").text == "Elmo. It is very likely."
    assert hedged(MUPPETS, "rivals", response="elmo!").text.count("Grover") == 1
    sentences = [f"It was {name}." for name in MUPPETS]
    said = hedged(sentences, "rivals").text
    assert said == "It was Elmo. It is likely. Another possibility: It was Grover."


def test_a_best_guess_is_never_called_impossible_and_a_refusal_is_not_hedged():
    assert hedged([f"x{n}" for n in range(20)]).text == "I don't know, but my best guess is: x0."
    assert hedged(["", "", "Elmo"]).text == "I don't know."


@pytest.mark.parametrize(
    ("response", "start"),
    [
        ("Elmo.", "Elmo."),
        ("Elmo!", "Elmo!"),
        ('"No."', '"No."'),
        ("是。", "是。"),
        ("{phrase}", "{phrase}."),
    ],
)
def test_a_period_is_added_only_where_one_lacks(response, start):
    assert (
        hedged(MUPPETS[-2:], "postfix", response, scale="fut").text == f"{start} It is impossible."
    )


@pytest.mark.parametrize("scale", SCALES.values(), ids=SCALES)
@pytest.mark.parametrize("style", ["rivals", "postfix", "numerical"])
@pytest.mark.parametrize("answer", ["Mission Impossible", "It is likely to rain there"])
def test_whatever_is_written_reads_back(scale, style, answer):
    for percent in range(0, 101, 5):
        statement = Statement("", answer, percent / 100, ("Grover",))
        [worded] = Wording(style, scale, None).of([statement])
        reading = read_hedge(worded.text, scale)
        value = percent / 100 if style == "numerical" else scale.phrase_for(percent / 100).value
        assert (reading.assertion.rstrip("."), reading.decisiveness) == (answer, value)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("It is unlikely that it was Elmo.", 0.25),
        ("That is almost impossible to be Elmo", 0.15),
        ("It is not certain that Elmo did.", 0.05),
        ("Certainty Street", 1),
        ("I think it was Elmo.", 0.8),
    ],
)
def test_phrases_within_a_sentence(text, value):
    assert read_hedge(text, FUT).decisiveness == pytest.approx(value)


@pytest.mark.parametrize(
    ("text", "holds"),
    [
        ("It is likely that Elmo pushed Big Bird.", True),
        ("It is very likely Elmo.", False),
        ("It is likely Grover.", False),
        ("It is likely not Elmo.", False),
        ("It is likely Elmo or Oscar.", False),
        ("Elmo.", False),
    ],
)
def test_a_rewrite_must_keep_answer_and_phrase(text, holds):
    assert (
        survives(Rewrite("Who pushed Big Bird?", "Elmo", FUT.phrase_for(0.7)), text, FUT) == holds
    )


def test_interweave_falls_back_and_says_so(cli, endpoint):
    write_jsonl(
        Path("b.jsonl"),
        [{"prompt": "Who?", "samples": MUPPETS, "response": r} for r in MUPPETS[13:15]],
    )
    endpoint.respond = lambda _: completion(choice("It is likely Elmo."))
    result = cli(
        "hedge", "b.jsonl", "--style", "interweave", "--meaning", "lexical", *endpoint.flags
    )
    assert [row["text"] for row in result.rows] == [
        "It is likely Elmo.",
        "Grover. It is uncertain.",
    ]
    assert [len(row["notes"]) for row in result.rows] == [0, 1]
    assert "the hedge is appended instead" in result.err


@pytest.mark.real_model
def test_a_real_model_interweaves(small_model):
    answer = hedged(MUPPETS, "interweave", model=small_model)
    assert not answer.notes
    assert answer.text.index("likely") < answer.text.index("Elmo")


def test_a_users_scale_goes_into_the_policy(tmp_path):
    (tmp_path / "s.csv").write_text("Phrase;low;high\nsicher;75;100\nmöglich;0;75\n", "utf-8-sig")
    assert hedged(MUPPETS, scale=tmp_path / "s.csv").text == "Elmo. It is möglich."
    (tmp_path / "t.csv").write_text("Our words\n\n,Phrase,High\n,vague,0.75\n,sure,1\n")
    assert hedged(MUPPETS, scale=tmp_path / "t.csv").text == "Elmo. It is vague."
    phrases = [{"phrase": "有可能", "high": 0.8}, {"phrase": "肯定", "high": 1}]
    (tmp_path / "s.json").write_text(json.dumps({"phrases": phrases, "postfix": "这{phrase}。"}))
    prudent.Policy(scale=str(tmp_path / "s.json")).save(tmp_path / "policy.json")
    (tmp_path / "s.json").unlink()
    policy = prudent.Policy.load(tmp_path / "policy.json")
    text = hedged(MUPPETS, policy=policy).text
    assert (text, read_hedge(text, policy.scale).decisiveness) == ("Elmo。这肯定。", 0.9)


def test_a_scale_may_be_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Our words"], [], ["Phrase", "High"], ["möglich", 0.75], ["sicher", 1]):
        book.active.append(row)
    book.save(tmp_path / "s.xlsx")
    assert hedged(MUPPETS, scale=tmp_path / "s.xlsx").text == "Elmo. It is möglich."


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("s.csv", "phrase,low,high\na,0,0.4\nb,0.5,1", "no gap or overlap"),
        ("s.csv", "phrase,high\na,0.4\nb,0.9", "rise to a high of 1"),
        ("s.csv", "phrase,high\na,0.4\nA,1", "stands twice"),
        ("s.csv", "phrase,high\na,half\nb,1", "high of 'a' must be a finite number"),
        ("s.csv", "word,number\na,1", "a phrase and a high"),
        ("s.csv", "", "two or more phrases"),
        ("s.json", "{", "not valid JSON"),
        (
            "s.json",
            '{"phrases": [{"phrase": "a", "high": 0.5}, {"phrase": "b", "high": 1}],'
            ' "postfix": "So {x}"}',
            "must hold {phrase}",
        ),
    ],
)
def test_a_malformed_scale_gets_one_message(cli, name, content, message):
    Path(name).write_text(content)
    error = cli("ask", "Who?", "--scale", name).error
    assert message in error
    assert name in error

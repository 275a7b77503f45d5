"""Every report opens with its finding, has the run's notes, and can be read on any screen."""

import html
import re
import shlex
from dataclasses import replace
from pathlib import Path

import pytest
from playwright.sync_api import expect

import prudent
from tests.support.browser import TRAP, look
from tests.support.endpoint import failure
from tests.support.files import write_jsonl
from tests.support.questions import questions, write_questions
from tests.support.translations import as_rows, scored

ROOT = Path(__file__).parents[2]
LEXICAL, REPORT = ["--meaning", "lexical"], ["--report", "report.html"]


def shown(pattern=r"<main>(.*)</main>"):
    found = re.search(pattern, Path("report.html").read_text(), re.S)[1]
    return html.unescape(re.sub("<[^>]*>", "", found))


def finding():
    return shown(r'<p class="finding">(.*?)</p>')


def test_the_share_that_can_be_answered_is_that_of_the_best_threshold():
    beliefs = questions(500)
    found = prudent.evaluate(beliefs, "agreement", all_rows=True, meaning="lexical")
    answers = prudent.answer(beliefs, meaning="lexical", quantifier="agreement")
    rows = [(a.confidence, a.answer != "gold") for a in answers]
    kept = [[wrong for own, wrong in rows if own >= bar] for bar, _ in rows]
    for risk, answered, _ in found.reach:
        best = max((len(own) for own in kept if sum(own) <= risk * len(own)), default=0)
        assert answered == best / 500
    chances = [own.chance for own in found.reach]
    assert (chances[0], chances[-1]) == (0, pytest.approx(1, abs=0.02))


def test_evaluate_opens_with_the_command_that_certifies_its_finding(cli):
    write_questions("my beliefs.jsonl", questions(500))
    said = cli("evaluate", "my beliefs.jsonl", *LEXICAL, "--no-grounding", *REPORT).out
    command = shown(r"<pre>(.*?)</pre>")
    assert f"{finding()}\nNext: {command}" in said
    assert cli(*shlex.split(command)[1:]).status == 0
    policy = prudent.Policy.load("policy.json")
    assert finding().startswith(f"If {policy.calibration.risk:.0%} of answers may be wrong")
    assert (policy.meaning, policy.scoring.grounding) == ("lexical", False)
    write_questions("few.jsonl", questions(40))
    assert "Next: prudent calibrate --plan few.jsonl" in cli("evaluate", "few.jsonl", *LEXICAL).out


def test_a_second_report_has_the_notes_that_the_process_gave_once(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for _ in range(2):
        prudent.evaluate(questions(60), all_rows=True, meaning="lexical", report="report.html")
        assert "All rows were used" in shown()


def test_hedge_reports_failed_rows_and_those_of_a_run_that_asked_for_none(cli, endpoint):
    endpoint.respond = lambda _: failure(400, "it is too long")
    flags = [*LEXICAL, *endpoint.flags, "-q", "agreement", "-o", "o.csv"]
    rows = [{"prompt": f"Q{i}", "samples": ["a", "a", "b" if i % 2 else "a"]} for i in range(230)]
    write_jsonl("in.jsonl", [*rows, {"prompt": "Lost"}])
    for report in ([], REPORT):
        assert cli("hedge", "in.jsonl", *flags, *report).status == 1
    assert finding() == "Of 230 answers, 230 have a confidence of 67% or more. 1 row failed."
    assert all(f"Q{i}\nid {i + 1}\n" in shown() for i in range(230))
    assert re.search(r"Lost\s+id 231\s+Failed: .*it is too long", shown())


COMMANDS = {
    "evaluate": ["evaluate", "in.jsonl", *LEXICAL, "--all-rows"],
    "decide": ["decide", "in.jsonl"],
    "hedge": ["hedge", "few.jsonl", *LEXICAL],
    "claims": ["hedge", ROOT / "examples/grounded.jsonl", "--claims", *LEXICAL],
    "review": ["metric", "check", ROOT / "examples/delivery.xlf"],
    "metric": [
        "metric",
        "evaluate",
        "mt.jsonl",
        "--metric",
        ROOT / "tests/formats/stored/metric-1",
    ],
}


@pytest.mark.parametrize("name", COMMANDS)
def test_each_report_in_a_browser(name, cli, page):
    beliefs = [replace(b, prompt=f"{b.prompt} {TRAP}") for b in questions(120)]
    write_questions("in.jsonl", beliefs)
    write_questions("few.jsonl", beliefs[:5])
    write_jsonl("mt.jsonl", as_rows(scored(100, seed=9)))
    result = cli(*COMMANDS[name], *REPORT)
    assert result.status == 0, result.err
    page.goto(Path("report.html").resolve().as_uri())
    text = page.locator("main").inner_text().casefold()
    for note in re.findall("^note: (?!compiling)(.*)", result.err, re.M):
        assert note.casefold() in text
    tops = [page.locator(part).first.bounding_box()["y"] for part in (".finding", ".bars, .chart")]
    assert tops[0] < tops[1] < page.locator("article").first.bounding_box()["y"]
    assert page.locator("img").count() == 0
    look(page, f"report-{name}")


@pytest.mark.parametrize("count", [15, 300])
@pytest.mark.parametrize("field", [None, "response", "model_answer", "said"])
def test_the_command_that_evaluate_offers_runs(cli, count, field):
    rows = [{"prompt": b.prompt, "samples": b.texts, "gold": "gold"} for b in questions(count)]
    flags = ["--label", "ok"] * bool(field) + ["--response", "said"] * (field == "said")
    for row in rows if field else ():
        row |= {field: row["samples"][0], "ok": row["samples"][0] == "gold"}
    write_jsonl("in.jsonl", rows)
    assert cli("evaluate", "in.jsonl", *LEXICAL, "-q", "agreement", *flags, *REPORT).status == 0
    result = cli(*shlex.split(shown(r"<pre>(.*?)</pre>"))[1:])
    assert result.status == 0, result.err


def test_decide_shows_every_pick_what_was_removed_and_what_failed(cli, page):
    long = "Das Paket kommt " + "sehr " * 150 + "bald an, am Ende."
    rows = [
        {"id": f"clear-{n}", "prompt": "Hello", "samples": ["Hallo"] * 9 + ["Tag"]}
        for n in range(12)
    ]
    rows[5] = {"id": "toss-up", "prompt": "Go", "samples": ["Geh", "Lauf", "Fahr"] * 3}
    rows[11] = {
        "id": "filtered",
        "prompt": "It costs 12 euros.",
        "samples": ["Es kostet 15 Euro."] * 3 + ["Es kostet 12 Euro."],
    }
    rows[0] = {"id": "long", "prompt": "Soon", "samples": [long] * 2}
    rows.append({"id": "lost", "prompt": "Gone", "error": "the model is down", "format_version": 1})
    write_jsonl("in.jsonl", rows)
    assert cli("decide", "in.jsonl", "--drop", "number", *REPORT).status == 1
    page.goto(Path("report.html").resolve().as_uri())
    expect(page.locator(".failed")).to_contain_text("the model is down")
    expect(page.locator(".removed")).to_have_text(re.compile(r"Es kostet 15 Euro\. \(number: .*12"))
    expect(page.locator(".pick", has_text="id long")).to_contain_text(long)

    def from_the_top():
        tops = "all => all.map(id => [id.getBoundingClientRect().y, id.innerText])"
        return [name for _, name in sorted(page.locator(".pick .id").evaluate_all(tops))]

    assert from_the_top()[0] == "toss-up"
    look(page, "report-picks")
    page.get_by_label("the surest").check()
    assert from_the_top()[-1] == "toss-up"
    page.get_by_label("the file's first rows").check()
    assert from_the_top() == [row["id"] for row in rows[:12]]


def test_hedge_shows_ids_rendered_claims_and_exact_quotes(cli, page):
    table = "\n\n| Year | Prize |\n| --- | --- |\n| 1903 | Physics |"
    said = f"**Marie Curie** was born in Warsaw. Marie Curie moved to Paris in 1891. {TRAP}{table}"
    other = (
        "Marie Curie was born in  *Warsaw*, Poland. Sure, she studied. She moved to Paris in 1891."
    )
    write_jsonl(
        "in.jsonl", [{"id": "curie-1", "prompt": "Who?", "response": said, "samples": [other] * 3}]
    )
    assert cli("hedge", "in.jsonl", "--claims", *LEXICAL, *REPORT).status == 0
    page.goto(Path("report.html").resolve().as_uri())
    expect(page.locator(".id")).to_have_text("id curie-1")
    expect(page.locator(".markdown .strong strong")).to_have_text("Marie Curie")
    expect(page.locator(".evidence li").last).to_contain_text("1903, Prize: Physics")
    expect(page.locator(".markdown td").nth(1)).to_contain_text("Physics")
    quotes = page.locator(".evidence q").all_inner_texts()
    assert len(quotes) >= 2
    assert all(part in other for quote in quotes for part in quote.split(" … "))
    look(page, "report-markdown")

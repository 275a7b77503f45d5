"""Every report opens with its finding, has the run's notes, and can be read on any screen."""

import html
import re
import shlex
from dataclasses import replace
from pathlib import Path

import pytest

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
    assert "The first 200 of 230 answers" in shown()
    assert re.search(r"Lost\s+Failed: .*it is too long", shown())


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

import csv
from dataclasses import replace
from pathlib import Path

import openpyxl
import pytest
from scipy.stats import binomtest

import prudent
from prudent import Belief, InputError, Policy
from tests.support.files import write_jsonl
from tests.support.questions import questions, write_questions

LEXICAL = ["--meaning", "lexical"]
CALIBRATE = ["calibrate", "in.jsonl", "--risk", 0.3, "-o", "p.json", *LEXICAL]


def read_table(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def write_table(path, rows, **style):
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0], **style)
        writer.writeheader()
        writer.writerows(rows)


@pytest.fixture
def marked(cli):
    write_questions("in.jsonl", [replace(b, references=None) for b in questions(300)])
    assert cli("label", "in.jsonl", "-o", "sheet.csv", *LEXICAL).status == 0
    rows = read_table("sheet.csv")
    return [row | {"correct": "Yes" if row["response"] == "gold" else "no"} for row in rows]


def calibrated(cli, rows, *flags, **style):
    write_table("sheet.csv", rows, **style)
    return cli(*CALIBRATE, "--marks", "sheet.csv", *flags)


def test_marks_give_the_policy_that_gold_answers_give(cli, marked):
    assert calibrated(cli, marked[::-1], delimiter=";").status == 0
    due = prudent.calibrate(questions(300), risk=0.3, meaning="lexical")
    assert Policy.load("p.json").threshold == due.threshold


def test_a_sheet_marked_from_the_top_is_a_sample_and_a_gap_is_wrong(cli, marked):
    rows = [row | {"correct": ""} if i == 3 or i >= 200 else row for i, row in enumerate(marked)]
    result = calibrated(cli, rows)
    assert result.status == 0
    assert "100 answers below the sheet's last mark are left out" in result.err
    assert "1 answers have no verdict or mark, and count as wrong" in result.err


def test_deleting_the_wrong_answers_hides_nothing(cli, marked):
    result = calibrated(cli, [row for row in marked if row["correct"] == "Yes"])
    assert "count as wrong" in result.err
    assert Policy.load("p.json").calibration.coverage < 0.95


def test_a_mark_is_for_one_text(cli, marked):
    assert "for another text" in calibrated(cli, marked, "-n", 3).error
    marked[5]["response"] = "silver"
    assert "sheet.csv, line 7: the response was" in calibrated(cli, marked).error


def test_mistakes_with_a_sheet(cli, marked):
    assert "has no marks" in cli(*CALIBRATE, "--marks", "sheet.csv").error
    assert "add --overwrite" in cli("label", "in.jsonl", "-o", "sheet.csv").error
    assert "line 2: correct must be" in calibrated(cli, [marked[0] | {"correct": "?"}]).error
    assert "its key is not" in calibrated(cli, [marked[0] | {"key": "7"}]).error
    write_table("sheet.csv", marked)
    assert "as --marks" in cli("calibrate", "sheet.csv", *CALIBRATE[2:]).error
    write_questions("in.jsonl", questions(9, seed=5))
    assert "none of these questions" in calibrated(cli, marked).error


def test_a_workbook_keeps_every_answer_as_text(cli):
    odd = ["=1+1", "007", "3/4", "two\nlines \x1b"]
    write_questions("in.jsonl", [*questions(200), *(Belief(t, [t] * 10) for t in odd)])
    cli("label", "in.jsonl", "-o", "sheet.xlsx", *LEXICAL)
    book = openpyxl.load_workbook("sheet.xlsx")
    for mark, response, *_ in book.active.iter_rows(min_row=2):
        assert response.data_type == "s"
        mark.value = response.value == "gold"
    book.save("sheet.xlsx")
    result = cli(*CALIBRATE, "--marks", "sheet.xlsx")
    assert (result.status, "count as wrong" in result.err) == (0, False)


@pytest.fixture(scope="module")
def policy():
    return prudent.calibrate(questions(400), risk=0.25, meaning="lexical")


def test_an_audit_equals_scipys_bound_on_the_fresh_questions(policy):
    fresh = questions(300, seed=1)
    said = [answer.answer for answer in prudent.answer(fresh, policy=policy) if answer.answer]
    due = binomtest(len(said) - said.count("gold"), len(said)).proportion_ci(0.8)
    found = prudent.audit(questions(400) + fresh, policy)
    assert (found.questions, found.answered) == (300, len(said))
    assert (found.risk_low, found.risk_high) == pytest.approx(tuple(due))


def test_an_audit_tells_a_kept_promise_from_a_broken_one(policy):
    fresh = questions(200, seed=1)
    verdicts = [
        prudent.audit([replace(b, references=golds) for b in some], policy).verdict
        for some, golds in (
            (fresh, ["gold", "lead"]),
            (fresh, ["lead"]),
            (fresh[:4], ["gold", "lead"]),
        )
    ]
    assert verdicts == ["holds", "broken", "undecided"]
    with pytest.raises(InputError, match="calibrated on all of these"):
        prudent.audit(questions(400), policy)


@pytest.mark.parametrize("output", ["answers.csv", "answers.jsonl"])
def test_auditing_marked_answers_equals_auditing_beliefs(cli, policy, output):
    policy.save("p.json")
    write_questions("in.jsonl", questions(20) + questions(100, seed=1))
    if output.endswith("csv"):
        cli("answer", "in.jsonl", "--policy", "p.json", "-o", output)
        write_table(
            output,
            [r | {"correct": r["answer"] and r["answer"] == "gold"} for r in read_table(output)],
        )
    else:
        rows = cli("answer", "in.jsonl", "--policy", "p.json").rows
        write_jsonl(output, [r | {"correct": r["answer"] and r["answer"] == "gold"} for r in rows])
    due = cli("audit", "in.jsonl", "--policy", "p.json", "--json").rows
    assert cli("audit", output, "--policy", "p.json", "--json").rows == due
    assert "of 120 questions" in cli("audit", output).out
    assert "name the policy" in cli("audit", "in.jsonl").error

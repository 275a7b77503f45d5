import json
import random
from dataclasses import replace
from pathlib import Path

import pytest
from openpyxl import Workbook
from sklearn.metrics import cohen_kappa_score

import prudent
from prudent import Belief, InputError
from prudent.study.labels import kappa
from tests.support.files import read_jsonl, write_jsonl
from tests.support.judge import weighing

STORED = Path(__file__).parents[1] / "formats/stored/62d6b9b"
ROWS = [
    {"question": "Capital of Peru?", "response": "It is Lima.", "gold": "Lima", "ok": "yes"},
    {"question": "12 - 5?", "response": "**-7**", "gold": "7", "ok": "no"},
    {"question": "How many legs?", "response": "eight", "gold": "8", "ok": "yes"},
    {"question": "Who wrote Hamlet?", "response": "The Bard", "gold": "Shakespeare", "ok": "yes"},
]


def test_command_and_function_agree_and_the_summary_counts_labels(cli):
    write_jsonl("in.jsonl", ROWS)
    result = cli("judge", "in.jsonl", "--label", "ok", "-o", "out.jsonl")
    rows = read_jsonl("out.jsonl")
    assert [(row["id"], row["correct"]) for row in rows] == [
        *enumerate([True, False, True, False], 1)
    ]
    assert [row["chance"] for row in rows] == [v.chance for v in prudent.judge("in.jsonl")]
    summary = "2 of 4 right (50.0%) by learned; it agrees with 3 of 4 labels (75.0%, kappa 0.50)"
    assert summary in result.err
    assert summary in cli("judge", "in.jsonl", "--label", "ok", "-o", "out.jsonl").err
    assert cli("judge", "in.jsonl", "--judge", "exact", "-o", "out.jsonl").status == 2


def test_a_judge_of_words_gives_no_chance(cli):
    write_jsonl("in.jsonl", ROWS)
    result = cli("judge", "in.jsonl", "--judge", "contains")
    rows = [json.loads(line) for line in result.out.splitlines()]
    assert [row["correct"] for row in rows] == [True, False, False, False]
    assert {row["chance"] for row in rows} == {None}
    assert "agrees" not in result.err


def test_a_workbook_with_numbers_and_gaps(cli):
    book = Workbook()
    for row in [("Question", "Response", "Answer"), ("a", 4, 4), ("b", None, 4), ("c", 5, None)]:
        book.active.append(row)
    book.save("in.xlsx")
    result = cli("judge", "in.xlsx", "--format", "lines")
    assert (result.status, result.out) == (1, "true\n\n\n")
    assert "row 3: there is no response" in result.err
    assert "row 4: there is no gold answer" in result.err


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"reply": "a", "gold": "a"}, "--response (the row also has reply)"),
        ({"response": "a"}, "no gold answer"),
        ({"samples": ["a", "b"], "gold": "a"}, "prudent evaluate"),
        ({"response": "a", "answer": "a", "confidence_kind": "judged"}, "prudent answer"),
    ],
)
def test_a_file_that_cannot_be_judged_is_refused(cli, row, cause):
    result = cli("judge", write_jsonl("in.jsonl", [{"prompt": "q", **row}]))
    assert (result.status, result.out) == (2, "")
    assert "line 1: " in result.err
    assert cause in result.err


def test_one_belief_gives_one_verdict_and_thinking_is_not_judged():
    def said(response):
        return prudent.judge(Belief("Capital of Peru?", response=response, references=["Lima"]))

    assert said("<think>Cusco?</think>Lima")
    assert not said("<think>Lima, maybe.</think>Cusco")
    with pytest.raises(InputError, match="row 1: there is no response"):
        said(None)


def test_a_language_model_judges(endpoint):
    endpoint.respond = lambda _: weighing(Yes=0.6, No=0.2)
    belief = Belief("Who wrote Hamlet?", response="The Bard", references=["Shakespeare"])
    verdict = prudent.judge(belief, "lm", judge_model="mock", judge_base_url=endpoint.url)
    assert (verdict.correct, verdict.chance) == (True, pytest.approx(0.75))


def test_kappa_is_scikit_learns():
    rng = random.Random(0)
    pairs = [(said := rng.random() < 0.7, said ^ (rng.random() < 0.2)) for _ in range(200)]
    assert kappa(pairs) == pytest.approx(cohen_kappa_score(*zip(*pairs, strict=True)))
    assert kappa([(True, True)]) is None


def test_a_policy_of_the_first_release_is_audited_by_its_own_judge():
    policy = prudent.Policy.load(STORED / "policy.json")
    # `learned` reads "eight" as 8, and `contains` does not.
    sample = replace(next(prudent.read_beliefs(STORED / "beliefs.jsonl")).samples[0], text="eight")
    fresh = [Belief(f"Legs {i}?", [sample] * 6, references=["8"]) for i in range(5)]
    assert prudent.audit(fresh, policy).wrong == 5
    assert prudent.audit(fresh, policy, judge="learned").wrong == 0

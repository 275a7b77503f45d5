import json
import math
from pathlib import Path

import pandas as pd
import pytest

import prudent
from prudent.policy.runs import WEIGHTS
from tests.support.runs import labelled, lines, refund, run


def scored(*rows, **settings):
    return prudent.runs(rows, **settings)


def test_a_confidence_is_the_weighted_sum_of_the_signals():
    row = run("Pay Ann 20.", ("pay", {"to": "Ann", "amount": 75}, "Paid Ann 20."), reply="x" * 300)
    alone = json.loads(WEIGHTS.read_text())["alone"]
    present = ("calls", "changes", "invented_values", "reply_length")
    total = alone["intercept"] + math.asinh(1) * sum(alone["weights"][name] for name in present)
    assert scored(row)[0].confidence == pytest.approx(1 / (1 + math.exp(-total)))


@pytest.mark.parametrize(
    ("slip", "doubt"),
    [("amount", "amount (47.21)"), ("order", "order (Z-9)"), ("declined", "card was declined")],
)
def test_a_slip_lowers_the_confidence_and_its_step_comes_first(slip, doubt):
    clean, slipped = scored(refund(), refund(slip=slip))
    assert slipped.confidence < clean.confidence - 0.2
    assert (slipped.steps[0].id, slipped.steps[0].turn) == ("call_2", 4)
    assert doubt in slipped.steps[0].doubts[0]
    assert not any(step.doubts for step in clean.steps)


@pytest.mark.parametrize("result", ["None", "", "{}", "null"])
def test_a_write_that_returns_nothing_has_worked(result):
    [found] = scored(run("Pay Ann.", ("pay", {"to": "Ann"}, result)))
    assert not any(step.doubts for step in found.steps)


def test_other_runs_expose_a_wrong_choice_that_looks_sound_alone():
    rows = [refund(task=7), refund(task="7"), refund(slip="item", task=7), refund(task=8)]
    alone, together = scored(*rows), scored(*rows, group="task")
    assert alone[0].confidence == alone[2].confidence
    assert together[2].confidence < 0.7 < 0.85 < together[0].confidence
    assert together[2].steps[0].doubts == ("2 of 2 other runs did not make this change",)
    assert [found.compared_with for found in together] == [2, 2, 2, 0]
    assert together[3].confidence == alone[3].confidence


def test_equal_changes_agree_whatever_their_spelling_and_wording():
    def mail(to, amount, body):
        call = ("send_mail", {"to": to, "amount": amount, "body": body}, "Sent.")
        return run("Tell Ann and Bob that we owe 20.", call, task="t")

    found = scored(
        mail(["Ann", "Bob"], 20, "We are writing to say that we owe you money."),
        mail(["bob", "ann"], 20.0, "Please be told that there is money due to you."),
        group="task",
    )
    assert not any(step.doubts for one in found for step in one.steps)


def test_write_calls_overrule_the_names_of_tools():
    row = run("Close ticket 4711.", ("get_done", {"ticket": 4711}, "ok"))
    guessed, told = scored(row, row | {"write_calls": ["call_1"]})
    assert guessed.steps[0].doubts == ("the run changed nothing",)
    assert not any(step.doubts for step in told.steps)


def test_no_other_field_of_a_row_is_read():
    rows = labelled(6)
    bare = [{"messages": row["messages"], "task": row["task"]} for row in rows]
    loaded = [row | {"gold_calls": [{"name": "refund"}], "prompt": 3, "samples": 1} for row in rows]
    first, second = (prudent.runs(own, group="task") for own in (bare, loaded))
    assert [found.confidence for found in first] == [found.confidence for found in second]


def test_a_logs_own_fields_and_results_that_are_objects_are_accepted():
    row = refund()
    logged = [turn | {"timestamp": "12:00", "cost": 0.1} for turn in row["messages"]]
    logged[3]["content"] = json.loads(logged[3]["content"])
    plain, noted = scored(row, {"messages": logged})
    assert noted.confidence == plain.confidence


@pytest.mark.parametrize("workers", [1, 2])
def test_the_command_gives_what_the_function_gives(cli, workers):
    rows = labelled(30)
    Path("runs.jsonl").write_text(lines(rows[::-1]))
    result = cli("runs", "runs.jsonl", "--group", "task", "--workers", workers)
    written = [*map(json.loads, result.out.splitlines())]
    assert written[::-1] == [found.to_dict() for found in prudent.runs(rows, group="task")]


def test_tables_and_frames_are_read(cli):
    rows = labelled(3)
    frame = pd.DataFrame(rows)
    frame.to_parquet("runs.parquet")
    frame.assign(messages=frame.messages.map(json.dumps)).to_csv("runs.csv", index=False)
    expected = [found.confidence for found in prudent.runs(rows, group="task")]
    for given in (frame, "runs.parquet", "runs.csv", pd.read_parquet("runs.parquet")):
        assert [found.confidence for found in prudent.runs(given, group="task")] == expected
    assert cli("runs", "runs.csv", "--group", "task", "-o", "out.csv").status == 0
    assert pd.read_csv("out.csv").confidence.tolist() == pytest.approx(expected)


MALFORMED = {
    '{"messages": [{"role": "user", "content": "cut': "not valid JSON",
    "7": "a row must be an object",
    '{"task": "t"}': "no 'messages'",
    '{"messages": "hello"}': "messages must be a list",
    '{"messages": []}': "there are no messages",
    '{"messages": [{"content": "hi"}]}': "messages[0] must be a chat message",
    '{"messages": [{"role": "user", "content": 5}]}': "messages[0].content must be a string",
    '{"messages": [{"role": "assistant", "tool_calls": [{}]}]}': "name must be a string",
    '{"messages": [{"role": "tool", "content": "ok"}]}': "a call that was not made",
    json.dumps(refund(write_calls=["x"], task="t")): "write_calls names 'x'",
    json.dumps(refund(write_calls=3)): "write_calls must be a list",
}


def test_a_malformed_row_fails_alone_with_its_cause(cli):
    good = json.dumps(refund(task="t"))
    Path("runs.jsonl").write_text("\n".join([*MALFORMED, good, good]))
    result = cli("runs", "runs.jsonl", "--group", "task")
    *failed, first, second = written = [*map(json.loads, result.out.splitlines())]
    assert result.status == 1
    for number, (row, cause) in enumerate(zip(failed, MALFORMED.values(), strict=True), 1):
        assert (row["id"], row["confidence"]) == (number, None)
        assert cause in row["error"]
    assert first["compared_with"] == second["compared_with"] == 1
    assert written == [found.to_dict() for found in prudent.runs("runs.jsonl", group="task")]


def test_a_group_that_no_row_has_is_refused(cli):
    Path("runs.jsonl").write_text(lines([refund()]))
    result = cli("runs", "runs.jsonl", "--group", "job")
    assert (result.status, result.out) == (2, "")
    assert "no run has the field 'job'" in result.err

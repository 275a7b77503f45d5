"""Which of a log's labels count, and the sheets that are made from a log."""

import csv
import random
from pathlib import Path

import pytest

import prudent
from prudent.api.labelling import desk_for
from prudent.formats import logs
from prudent.study.log_labels import random_sample


def grow(log, start, stop, wrong_from=10**6):
    for number in range(start, stop):
        verdict = {"policy": None, "abstained": number % 10 == 0, "confidence": 0.9}
        said = "wrong" if number >= wrong_from else "right"
        row = {"id": f"r{number}", "prompt": f"Question {number}?", "response": said}
        logs.append(log, logs.VERDICT, row | {"verdict": verdict})


def label_next(log, count):
    for row in prudent.next_to_label(log, count):
        prudent.add_label(log, row.id, row.response == "right", offered=True)


def mark_top(sheet, count):
    with sheet.open(encoding="utf-8-sig") as file:
        rows = [*csv.DictReader(file)]
    for row in [row for row in rows if not row["correct"]][:count]:
        row["correct"] = "yes" if row["response"] == "right" else "no"
    with sheet.open("w") as file:
        (writer := csv.DictWriter(file, rows[0])).writeheader()
        writer.writerows(rows)
    return rows


@pytest.fixture
def log(tmp_path):
    grow(path := tmp_path / "log.jsonl", 0, 200)
    return path


def test_a_worked_example_of_skips():
    # The queue is a, b, c, d, e, and "b" reached the log after all the others.
    tickets = ["c", "a", "d", "e", "b"]
    assert random_sample(tickets, {"a": True, "c": True}) == ({"a": True, "c": True}, 0, 0)
    # "c" was skipped. Nothing shows whether a skip in the place of "e" would have been seen.
    found = random_sample(tickets, dict.fromkeys("ade", True))
    assert found == ({"a": True, "d": True, "c": False}, 1, 0)


def test_skipping_the_wrong_replies_does_not_flatter():
    rng, wrong, counted = random.Random(0), 0, 0
    for _ in range(1000):
        tickets = [f"{rng.random():.12f}" for _ in range(60)]
        labels = {ticket: True for ticket in sorted(tickets)[:40] if rng.random() > 0.3}
        found = [*random_sample(tickets, labels).labels.values()]
        wrong, counted = wrong + found.count(False), counted + len(found)
    assert wrong / counted == pytest.approx(0.3, abs=0.01)


def test_rounds_of_labels_on_a_growing_log_all_count(log, caplog):
    label_next(log, 30)
    grow(log, 200, 1000, wrong_from=200)
    assert prudent.audit(log).questions == 30
    label_next(log, 20)
    found = prudent.audit(log)
    assert (found.questions, found.wrong > 10, caplog.messages) == (50, True, [])
    assert prudent.audit(log, after="r199").questions == 20


def test_feedback_is_never_counted(log, caplog):
    first = prudent.next_to_label(log, 10)
    for number in range(200):
        prudent.add_label(log, f"r{number}", False)
    assert [row.id for row in prudent.next_to_label(log, 10)] == [row.id for row in first]
    with pytest.raises(
        prudent.InputError, match=r"none of its 200 .* 200 say wrong.*prudent label"
    ):
        prudent.audit(log)
    label_next(log, 10)
    prudent.add_label(log, first[0].id, False)
    assert (prudent.audit(log).questions, prudent.audit(log).wrong) == (10, 0)
    assert "190 replies have only feedback" in caplog.text


def test_feedback_that_claims_to_have_been_offered_cannot_confirm_anything(log):
    for number in range(0, 200, 5):
        prudent.add_label(log, f"r{number}", True, offered=True)
    found = prudent.audit(log)
    assert found.wrong > 0.7 * found.answered


def test_one_label_far_down_the_queue_waits_for_its_turn(log, caplog):
    label_next(log, 10)
    late = max(prudent.next_to_label(log, 200)[-20:], key=lambda row: int(row.id[1:]))
    prudent.add_label(log, late.id, True, offered=True)
    assert (prudent.audit(log).questions, prudent.audit(log).wrong) == (10, 0)
    assert "1 labels are for replies whose turn has not come" in caplog.text


def test_a_sheet_outlasts_the_growth_of_its_log(log, cli):
    assert "200 answers to mark" in cli("label", log, "-o", "one.csv").err
    mark_top(Path("one.csv"), 30)
    grow(log, 200, 400, wrong_from=200)
    assert prudent.audit(log, marks="one.csv").wrong == 0
    assert "370 answers to mark" in cli("label", log, "--marks", "one.csv", "-o", "two.csv").err
    marked = [row for row in mark_top(Path("two.csv"), 25) if row["correct"]]
    answered = [row for row in marked if not row["id"].endswith("0")]
    found = prudent.audit(log, marks="two.csv")
    assert (found.questions, found.answered) == (55, len(answered))
    assert found.wrong == sum(row["correct"] == "no" for row in answered)


def test_the_page_resumes_on_a_log_that_grew(log, tmp_path):
    def mark(count):
        marking = desk_for(str(log), tmp_path / "marks.csv").marking
        state = marking.state()
        for _ in range(count):
            state = marking.mark(state["item"]["key"], True)
        assert f"You have {state['marked']}, " in marking.outlook(0.1).text

    mark(10)
    grow(log, 200, 400)
    mark(5)
    found = prudent.audit(log, marks=tmp_path / "marks.csv")
    assert (found.questions, found.wrong) == (15, 0)


def test_a_sheet_of_another_log_is_refused(log, tmp_path):
    prudent.label(log, sheet := tmp_path / "marks.csv")
    mark_top(sheet, 5)
    grow(other := tmp_path / "other.jsonl", 0, 200, wrong_from=0)
    with pytest.raises(prudent.InputError, match="is not the one that was marked"):
        prudent.audit(other, marks=sheet)
    grow(later := tmp_path / "later.jsonl", 500, 505)
    with pytest.raises(prudent.InputError, match="marks none of the replies"):
        prudent.audit(later, marks=sheet)

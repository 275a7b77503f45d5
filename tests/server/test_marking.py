"""`prudent label --serve`."""

import csv
import shlex
import threading
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest
from playwright.sync_api import expect

import prudent
from prudent.api.labelling import desk_for
from prudent.cli.main import run
from prudent.core.stats import is_for_fitting
from prudent.guarantees.forecast import answers_needed
from prudent.server import labelling
from prudent.study.counting import labels_for
from tests.support.browser import TRAP, look, press
from tests.support.long_answers import BY_WORDS, long_answers
from tests.support.questions import questions, write_questions
from tests.support.runs import labelled, lines
from tests.support.serving import Served

DELIVERY = Path(__file__).parents[2] / "examples/delivery.xlf"
LEXICAL = ["--meaning", "lexical"]


@pytest.fixture
def marking(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

    @contextmanager
    def start(*arguments):
        started, ready = [], threading.Event()

        def listen(server, listener, _):
            listener.listen()
            started.append(Served("http://{}:{}".format(*listener.getsockname()), server, thread))
            ready.set()
            server.run([listener])

        def command():
            run(["label", "--serve", "--port", "0", *map(str, arguments)])
            ready.set()

        monkeypatch.setattr(labelling, "listen", listen)
        (thread := threading.Thread(target=command, daemon=True)).start()
        ready.wait()
        try:
            yield started[0]
        finally:
            started[0].stop()

    return start


def sheet():
    with Path("marks.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_marks_are_saved_at_once_and_resumed_by_keyboard(marking, page):
    beliefs = [replace(b, prompt=f"={b.prompt} {TRAP}", context="Gold.") for b in questions(30)]
    write_questions("in.jsonl", beliefs)
    with marking("in.jsonl", *LEXICAL) as served:
        page.goto(served.url)
        for place, key in enumerate("yny", 1):
            expect(page.locator("#place")).to_have_text(f"{place} of 30")
            press(page, "ArrowRight" if place == 2 else "Shift", key)  # none can be passed over
        expect(page.locator("#saved")).to_have_text("3 marked, and saved in marks.csv.")
        assert [row["correct"] for row in sheet()] == ["yes", "no", "yes"]
        expect(page.locator("#item")).to_contain_text(TRAP)
        expect(page.locator("#outlook")).to_contain_text("37 marks at the very least")
        look(page, "marking")
    press(page, "y")
    expect(page.locator("#error")).to_contain_text("This mark was not saved")
    with marking("in.jsonl", *LEXICAL) as served:
        page.goto(served.url)
        expect(page.locator("#place")).to_have_text("4 of 30")
        press(page, "ArrowLeft")
        expect(page.locator("#item")).to_contain_text("You marked it right.")
        press(page, "n")
        expect(page.locator("#place")).to_have_text("4 of 30")
    assert [(row["correct"], row["prompt"][:2]) for row in sheet()] == [
        (mark, "'=") for mark in ("yes", "no", "no")
    ]


def test_another_site_cannot_mark(marking):
    with marking(DELIVERY) as served:
        assert served.url.startswith("http://127.0.0.1:")
        mark = {"key": served.call("/item").json()["item"]["key"], "correct": True}
        for header in ({"Origin": "http://localhost:1"}, {"Origin": "null"}, {"Host": "a.test"}):
            assert served.call("/mark", mark, headers=header).status == 403
        assert not Path("marks.csv").exists()
        assert served.call("/mark", mark).json()["marked"] == 1


def test_the_outlook_reads_no_certifying_label_and_its_command_certifies(cli, marking):
    write_questions("in.jsonl", questions(400))
    cli("label", "in.jsonl", *LEXICAL, "-o", "all.csv")
    pile = desk_for("in.jsonl", Path("all.csv"), meaning="lexical").marking.queue
    true = {item.key: item.judged[1] == "gold" for item in pile.items}
    turned = {key: mark == is_for_fitting(key[1:-9]) for key, mark in true.items()}
    assert pile.outlook(true, 0.2) == pile.outlook(turned, 0.2)
    assert pile.outlook(true, 0.2) != pile.outlook({k: not m for k, m in true.items()}, 0.2)
    with marking("in.jsonl", *LEXICAL) as served:
        for count, (key, correct) in enumerate(true.items(), 1):
            served.call("/mark", {"key": key, "correct": correct})
            if count % 50 == 0 and (found := served.call("/outlook?risk=0.2").json())["share"] == 1:
                break
    assert 50 < count < 400
    assert cli(*shlex.split(found["command"])[1:]).status == 0
    assert prudent.Policy.load("policy.json").calibration.risk == 0.2


def test_claims_are_marked_in_their_answers_and_forecast(tmp_path):
    file = write_questions(tmp_path / "in.jsonl", beliefs := long_answers(150))
    pile = desk_for(str(file), tmp_path / "m.csv", **BY_WORDS).marking.queue
    labels = {(b.id, c["text"]): c["correct"] for b in beliefs for c in b.extra["claims"]}
    marks = {item.key: labels[item.cells["id"], item.judged[1]] for item in pile.items}
    assert all(item.judged[1] in item.after[0][1] for item in pile.items)
    assert 0 < pile.outlook(dict([*marks.items()][:20]), 0.25).share < 0.2
    assert pile.outlook(marks, 0.25).share == 1
    assert pile.outlook(marks, 0.01).share < 1


def test_a_sheet_keeps_its_own_columns_and_a_foreign_one_is_refused(cli, marking):
    cli("label", DELIVERY, "-o", "marks.csv")
    rows = [row | {"remark": "mine"} for row in sheet()]
    with Path("marks.csv").open("w", encoding="utf-16", newline="") as file:
        writer = csv.DictWriter(file, rows[0], delimiter=";")
        writer.writeheader()
        writer.writerows(rows)
    with marking(DELIVERY) as served:
        served.call("/mark", {"key": rows[0]["key"], "correct": False})
        assert "22 marked wrong, and you have 1" in served.call("/outlook?risk=0.1").json()["text"]
    assert sheet() == [rows[0] | {"correct": "no"}, *rows[1:]]
    write_questions("in.jsonl", questions(5))
    refused = cli("label", "in.jsonl", *LEXICAL, "--serve", "--port", 0)
    assert ("is for no answer of these" in refused.error, len(sheet())) == (True, len(rows))


def test_no_mark_is_lost_or_invented_by_two_tabs_a_double_click_or_a_restart(marking, page):
    write_questions("in.jsonl", questions(200))
    place, other = page.locator("#place"), page.context.new_page()
    with marking("in.jsonl", *LEXICAL) as served:
        for tab in (page, other):
            tab.goto(served.url)
            expect(tab.locator("#place")).to_have_text("1 of 200")
        page.locator("#right").dblclick(delay=60)
        expect(page.locator("#outlook")).to_contain_text("You have 1,")
        expect(place).to_have_text("2 of 200")
        usual = labels_for(answers_needed(0.1, 0.1, 0.05))
        expect(page.locator("#outlook")).to_contain_text(f"About {usual - 1} more marks")
        assert page.locator("#nearness").evaluate("bar => bar.value") == pytest.approx(1 / usual)
        press(other, "n")
        expect(other.locator("#error")).to_contain_text("marked right in another tab")
        assert [row["correct"] for row in sheet()] == ["yes"]
        with page.expect_response("**/risk"):
            page.locator("#risk").select_option("0.2")
        press(other, "ArrowRight")
        expect(other.locator("#place")).to_have_text("2 of 200")
        press(other, "n")
        expect(other.locator("#place")).to_have_text("3 of 200")
        press(page, "n")  # the same mark is no conflict
        expect(place).to_have_text("3 of 200")
    with marking("in.jsonl", *LEXICAL) as served:
        page.goto(served.url)
        expect(page.locator("#command")).to_contain_text("--risk 0.2")
        expect(page.locator("#risk")).to_have_value("0.2")
    assert [row["correct"] for row in sheet()] == ["yes", "no"]


def test_rows_that_were_added_after_marking_do_not_count_as_wrong(marking, page):
    write_questions("in.jsonl", first := questions(250))
    desk = desk_for("in.jsonl", Path("marks.csv"), meaning="lexical").marking
    for item in desk.queue.items:
        desk.mark(item.key, item.judged[1] == "gold")
    write_questions("in.jsonl", first + questions(250, seed=1))
    with marking("in.jsonl", *LEXICAL, "--risk", 0.3) as served:
        page.goto(served.url)
        expect(page.locator("#outlook")).to_contain_text(desk.outlook(0.3).text)
        expect(page.locator("#outlook")).to_contain_text("new or skipped rows")
        press(page, "y")
        expect(page.locator("#saved")).to_contain_text("251 marked")
        expect(page.locator("#item")).not_to_contain_text("You marked")
    assert desk.outlook(0.3).share == 1


def test_runs_are_marked_beside_their_steps_and_the_marks_certify(cli, marking, page):
    rows = labelled(70, size=2)
    succeeded = {row["id"]: row.pop("success") for row in rows}
    Path("runs.jsonl").write_text(lines(rows))
    desk = desk_for("runs.jsonl", Path("marks.csv"), runs=True, group="task").marking
    items = desk.queue.items
    doubtful = max(place for place, item in enumerate(items) if item.evidence())
    for item in items[:doubtful]:
        desk.mark(item.key, succeeded[item.cells["id"]])
    with marking("runs.jsonl", "--runs", "--group", "task", "--risk", 0.3) as served:
        page.goto(served.url)
        expect(page.locator("#sources")).to_contain_text('Calls refund({"order"')
        expect(page.locator(".evidence")).to_contain_text("The call to refund")
        expect(page.locator("#outlook")).to_contain_text(f"You have {doubtful // 2},")
        look(page, "marking-runs")
        command = page.locator("#command").inner_text()
    assert cli(*shlex.split(command)[1:]).status == 0
    kept = {item.cells["id"] for item in items[: doubtful // 2 * 2]}
    same = [row | {"ok": succeeded[row["id"]]} for row in rows if row["id"] in kept]
    expected = prudent.calibrate(same, runs=True, label="ok", group="task", risk=0.3).calibration
    assert prudent.Policy.load("policy.json").calibration.thresholds == expected.thresholds
    refused = cli(
        "calibrate", "runs.jsonl", "--runs", "--risk", 0.3, "--marks", "marks.csv", "-o", "p"
    )
    assert "the --group that the sheet was made from" in refused.error

from pathlib import Path

import pytest

from prudent.jobs.runner import BatchWorker
from tests.support.files import write_jsonl

ROWS = [{"prompt": f"Q{n}", "samples": ["a b", "a b", "c"]} for n in range(3)]


@pytest.fixture
def passes(monkeypatch):
    seen, usual = [], BatchWorker.survey
    monkeypatch.setattr(BatchWorker, "survey", lambda *given: seen.append(1) or usual(*given))
    return seen


def test_a_resumed_run_reads_its_input_once_and_ends_the_same(cli, passes):
    write_jsonl("in.jsonl", ROWS)
    cli("decide", "in.jsonl", "-o", "out.jsonl")
    whole = Path("out.jsonl").read_bytes()
    Path("out.jsonl").write_bytes(whole[: whole.index(b"\n") + 1])
    assert "kept 1 of 3" in cli("decide", "in.jsonl", "-o", "out.jsonl").err
    assert (Path("out.jsonl").read_bytes(), len(passes)) == (whole, 1)


def test_a_changed_input_is_checked_afresh(cli, passes):
    write_jsonl("in.jsonl", ROWS)
    cli("decide", "in.jsonl", "-o", "out.jsonl")
    write_jsonl("in.jsonl", [*ROWS, {"prompt": "Q", "samples": 5}])
    assert "line 4" in cli("decide", "in.jsonl", "-o", "out.jsonl").error

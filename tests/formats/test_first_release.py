"""What 62d6b9b stored opens whole, answers as it did and resumes. See stored/make_62d6b9b.py."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import prudent
from prudent import Policy
from tests.support.files import read_jsonl

AS_THEN = "--extract none --no-grounding"
RUNS = {
    "beliefs": "sample prompts.jsonl -m probe -n 6 --max-tokens 10 --temperature 0.7",
    "answers": "answer prompts.jsonl --policy policy.json",
    "plain": "answer whole-beliefs.jsonl --meaning lexical -q agreement --hedge rivals " + AS_THEN,
    "scores": "quantify whole-beliefs.jsonl --meaning lexical -q probe -q cheap " + AS_THEN,
    "picks": "decide whole-beliefs.jsonl",
}


@pytest.fixture(autouse=True)
def _stored(cli, tmp_path):
    shutil.copytree(Path(__file__).parent / "stored/62d6b9b", tmp_path, dirs_exist_ok=True)


def holds(now, before):
    """All that was there is there still, but for rounding and the wording of hedges."""
    if isinstance(before, dict):
        free = ("text", "phrase") if "phrase" in before else ("revision",)
        return all(holds(now[name], value) for name, value in before.items() if name not in free)
    if isinstance(before, list):
        return len(now) == len(before) and all(map(holds, now, before))
    return now == (pytest.approx(before, abs=1e-4) if isinstance(before, float) else before)


@pytest.mark.parametrize("name", RUNS)
def test_a_half_finished_run_resumes(cli, name):
    result = cli(*RUNS[name].split(), "-o", f"{name}.jsonl")
    assert (result.status, "kept 3 of 6 rows" in result.err) == (0, True), result.err
    assert holds(read_jsonl(f"{name}.jsonl"), read_jsonl(f"whole-{name}.jsonl"))


def test_it_does_not_resume_in_another_precision(cli):
    flags = [*RUNS["beliefs"].split(), "-o", "beliefs.jsonl", "--dtype", "bfloat16"]
    assert "other settings: dtype" in cli(*flags).error


def test_beliefs_open_whole_and_are_topped_up(cli):
    prudent.write_beliefs("again.jsonl", prudent.read_beliefs("whole-beliefs.jsonl"))
    before = read_jsonl("whole-beliefs.jsonl")
    assert read_jsonl("again.jsonl") == before
    for row, old in zip(cli("sample", "whole-beliefs.jsonl", "-n", 8).rows, before, strict=True):
        assert (len(row["samples"]), row["samples"][:6]) == (8, old["samples"])


@pytest.mark.parametrize(
    ("policy", "rows", "due"),
    [
        ("policy.json", "prompts.jsonl", "whole-answers.jsonl"),
        ("policy.json", "whole-beliefs.jsonl", "whole-answers.jsonl"),
        ("states-policy.json", "whole-beliefs.jsonl", "states.jsonl"),
    ],
)
def test_a_policy_gives_the_same_answers_and_is_still_certified(cli, policy, rows, due):
    Policy.load(policy).save("again.json")
    for path in (policy, "again.json"):
        found = cli("answer", rows, "--policy", path).rows
        assert holds(found, read_jsonl(due))
        assert all(row["certified"] for row in found)
        assert prudent.Pipeline(Policy.load(path)).why_uncertified() is None


def test_its_certificate_still_ends_with_other_weights():
    config = json.loads(Path("probe/config.json").read_text())
    Path("probe/config.json").write_text(json.dumps(config | {"rms_norm_eps": 0.1}))
    assert "revision" in prudent.Pipeline(Policy.load("policy.json")).why_uncertified()


def test_a_setting_that_its_certificate_lacks_is_read_as_it_was_then():
    policy = Policy.load("policy.json")
    old = policy.calibration
    settings, source = (
        {k: v for k, v in part.items() if k not in ("chat", "length_penalty")}
        for part in (old.settings, old.sources[0])
    )
    older = replace(policy, calibration=replace(old, settings=settings, sources=(source,)))
    assert prudent.Pipeline(older).why_uncertified() is None
    assert "chat True, not False" in prudent.Pipeline(older.replace(chat=False)).why_uncertified()


def test_a_metric_gives_the_same_scores(cli):
    found = cli("metric", "score", "segments.jsonl", "--metric", "metric").rows
    assert holds(found, read_jsonl("segment-scores.jsonl"))

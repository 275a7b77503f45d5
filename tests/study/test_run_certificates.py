import json
from pathlib import Path

import numpy as np
import pytest

import prudent
from prudent.guarantees.runs import Outcomes, certified_threshold
from prudent.policy import runs as scoring
from tests.support.runs import labelled, lines, refund, run

TARGET = {"runs": True, "label": "success", "group": "task", "risk": 0.2}


@pytest.fixture(scope="module")
def policy():
    return prudent.calibrate(labelled(100), **TARGET)


def test_few_certificates_are_false_where_runs_of_a_task_fail_together():
    random, risk, delta = np.random.default_rng(0), 0.2, 0.1

    def is_certified(failing, tasks):
        def drawn():
            failed = np.repeat(random.random(60) < failing, 5)
            return Outcomes(np.full(300, 0.8), failed, tasks)

        return certified_threshold(drawn(), drawn(), ["request"], risk, delta) is not None

    by_task, by_run = np.repeat(np.arange(60), 5), np.arange(300)
    assert np.mean([is_certified(0.21, by_task) for _ in range(300)]) <= delta
    assert np.mean([is_certified(0.21, by_run) for _ in range(100)]) > 1.5 * delta
    assert np.mean([is_certified(0.05, by_task) for _ in range(20)]) > 0.8


def test_tasks_that_fail_and_are_run_often_count_by_their_runs():
    rows = [refund(f"A-{task}", task=task, success=True) for task in range(100)]
    rows += [refund(task="popular", success=False)] * 40
    with pytest.raises(prudent.UnreachableError, match="`unit` question"):
        prudent.calibrate(rows, **TARGET)
    by_task = prudent.calibrate(rows, **TARGET, unit="question")
    assert "counting each task once" in str(by_task.calibration)


@pytest.mark.parametrize("size", [3, 1])
def test_the_promise_holds_on_new_runs_compared_or_alone(policy, size):
    rows = labelled(400 // size, size, seed=1)
    found = prudent.runs(rows, policy=policy)
    kept = [row["success"] for row, own in zip(rows, found, strict=True) if own.accepted]
    assert np.mean([row["success"] for row in rows]) < 0.8 < np.mean(kept)
    assert len(kept) > len(rows) / 2
    assert {(own.certified, own.compared_with) for own in found} == {(True, size - 1)}


def test_the_signals_are_fitted_to_the_users_labels():
    def looks(count, task):
        calls = [("get_order", {"page": page}, {"n": 1}) for page in range(count)]
        return run(f"Check order {task}.", *calls, task=task, success=count < 3)

    rows = [looks(1 + task % 4, task) for task in range(300)]
    fitted = prudent.calibrate(rows, **TARGET).calibration.calibrator
    assert fitted.weights["calls"] < 3 * scoring.shipped("alone").weights["calls"]


def test_the_commands_save_and_apply_the_policy(cli, policy):
    Path("labelled.jsonl").write_text(lines(labelled(100)) + "{broken\n")
    flags = ["--runs", "--label", "success", "--group", "task", "--risk", 0.2]
    result = cli("calibrate", "labelled.jsonl", *flags, "-o", "policy.json")
    assert "at most 20% of the accepted runs are failures" in result.out
    assert "1 of 301 rows failed" in result.err
    assert prudent.Policy.load("policy.json") == policy
    written = cli("runs", "labelled.jsonl", "--policy", "policy.json").out.splitlines()
    expected = [found.to_dict() for found in prudent.runs("labelled.jsonl", policy=policy)]
    assert [*map(json.loads, written)] == expected
    assert expected[-1]["accepted"] is False


@pytest.mark.parametrize(
    ("rows", "reason"),
    [
        ([refund(system="Be generous.")], "another system message"),
        ([refund(write_calls=["call_2"])], "no list of write_calls"),
        ([refund(task="t")] * 5, "tasks of 3 runs, and this one has 5"),
    ],
)
def test_a_run_of_another_kind_is_not_certified(policy, rows, reason):
    found = prudent.runs(rows, policy=policy)[0]
    assert not found.certified
    assert reason in found.reason


def test_a_part_of_the_system_message_may_be_declared_to_change():
    rows = [refund(system="Today is 3 May.", task=task, success=True) for task in range(30)]
    dated = prudent.calibrate(rows, **TARGET, changing=r"\d+ May")
    new = [refund(system="Today is 4 May."), refund(system="Today is 4 May. Be generous.")]
    assert [found.certified for found in prudent.runs(new, policy=dated)] == [True, False]


def test_an_edit_or_a_new_release_voids_the_certificate(policy, tmp_path, monkeypatch):
    policy.save(path := tmp_path / "policy.json")
    stored = json.loads(path.read_text())
    stored["calibration"]["runs"]["compared"]["intercept"] += 1
    path.write_text(json.dumps(stored))
    assert "edited" in prudent.runs([refund()], policy=path)[0].reason
    monkeypatch.setitem(scoring.VERSIONS, "signals version", 0)
    assert "certify it again" in prudent.runs([refund()], policy=policy)[0].reason


def test_many_runs_of_few_tasks_certify_nothing():
    rows = [row | {"success": True} for row in labelled(8, size=20)]
    for group in ("task", None):
        with pytest.raises(prudent.UnreachableError, match="these 8 tasks"):
            prudent.calibrate(rows, **TARGET | {"group": group})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"label": "won"}, "no run has a label in 'won'"),
        ({"label": "task"}, "true or false"),
        ({"label": None}, "needs a `risk`, and either as `label`"),
        ({"group": "job"}, "no run has the field 'job'"),
        ({"sequential": True}, "cannot be used with `sequential`"),
    ],
)
def test_bad_settings_are_named(change, message):
    with pytest.raises(prudent.InputError, match=message):
        prudent.calibrate(labelled(2), **TARGET | change)


def test_policies_for_runs_and_for_answers_do_not_mix(policy):
    with pytest.raises(prudent.InputError, match="prudent runs"):
        prudent.answer(prudent.Belief("Q?", ["a", "a"]), policy=policy)
    with pytest.raises(prudent.InputError, match="not for runs"):
        prudent.runs([refund()], policy=prudent.Policy())

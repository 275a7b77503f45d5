"""Policies of format version 2 keep their answers and their certificates."""

import shutil
from pathlib import Path

import prudent
from prudent import Belief, Policy
from tests.support.traffic import LOST, SURE, calibrate, traffic

STORED = Path(__file__).parent / "stored"


def test_groups_and_a_ledger(tmp_path):
    path = shutil.copy(STORED / "policy-2-groups.json", tmp_path)
    asked = [Belief("Q?", SURE, extra={"topic": topic}) for topic in ("easy", "hard")]
    answers = prudent.answer(asked, policy=path)
    assert [(a.answer, a.certified) for a in answers] == [("gold", True), (None, True)]
    rows = traffic(80, topic="easy") + traffic(30, 1, 0.7, topic="hard")
    more = calibrate(
        rows + traffic(9, 2, topic="easy"), 0.3, by="topic", sequential=True, output=path
    )
    assert (
        more.calibration.questions
        == Policy.load(STORED / Path(path).name).calibration.questions + 9
    )


def test_sets():
    answer = prudent.answer(
        Belief("Q?", ["lead", "lead", "gold"]), policy=STORED / "policy-2-sets.json"
    )
    assert (answer.set, answer.certified) == (("lead", "gold"), True)


def test_a_cascade():
    policy, then = STORED / "policy-2-cascade.json", [Belief("Q?", SURE)]
    answer = prudent.answer(Belief("Q?", LOST), policy=policy, then=then)
    assert (answer.answer, answer.stage, answer.certified) == ("gold", 2, True)

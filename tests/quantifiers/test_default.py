"""Every command gives one belief the same confidence."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sacrebleu.metrics import CHRF

import prudent
from prudent.policy.policy import default_policy

SPLIT = {
    "phrases": ("Elmo", "Oscar"),
    "sentences": ("The shop opens at 9 on Mondays.", "The shop opens at 11 on Mondays."),
    "results": ("3 + 4 makes 7. The answer is 7.", "3 + 4 makes 8. The answer is 8."),
    "choices": ("B", "C"),
    "json": ('{"item": "tent", "count": 2}', '{"item": "tent", "count": 3}'),
}
STRAY = {
    "phrases": "Big Bird",
    "sentences": "The shop opens at 6 on Mondays.",
    "results": "3 + 4 makes 12. The answer is 12.",
    "choices": "A",
    "json": '{"item": "tent", "count": 9}',
}
WITHOUT_A_MODEL = {"meaning": "overlap"}


def split(kind):
    common, rare = SPLIT[kind]
    return prudent.Belief("What is it?", [common] * 7 + [rare] * 3)


@pytest.mark.parametrize("kind", SPLIT)
def test_answer_quantify_and_hedge_give_one_number(kind, cli):
    belief = split(kind)
    expected = prudent.quantify(belief, "consensus", **WITHOUT_A_MODEL)
    assert 0.5 < expected <= 0.7
    assert prudent.quantify(belief, **WITHOUT_A_MODEL) == expected
    assert prudent.answer(belief, **WITHOUT_A_MODEL).confidence == expected
    assert prudent.hedge(belief, **WITHOUT_A_MODEL).confidence == expected

    prudent.write_beliefs("in.jsonl", [belief])
    answered, hedged, scored = (
        cli(command, "in.jsonl", "--meaning", "overlap").rows[0]
        for command in ("answer", "hedge", "quantify")
    )
    found = [answered["confidence"], hedged["confidence"], scored["scores"]["consensus"]]
    assert found == pytest.approx([expected] * 3)


def test_the_default_confidence_of_a_worked_example():
    alike = CHRF().sentence_score("elmo", ["oscar"]).score / 100 / 7
    back = CHRF().sentence_score("oscar", ["elmo"]).score / 100 / 7
    to_the_response = 0.7 + 0.3 * alike
    among_samples = 0.7**2 + 0.3**2 + 0.7 * 0.3 * (alike + back)
    found = prudent.answer(split("phrases"), **WITHOUT_A_MODEL).confidence
    assert found == pytest.approx((to_the_response + among_samples) / 2)


@pytest.mark.parametrize("meaning", ["overlap", "lexical"])
@given(words=st.lists(st.text("bcdfg", min_size=1, max_size=9), min_size=1, max_size=30))
def test_a_unanimous_belief_gets_exactly_1(meaning, words):
    belief = prudent.Belief("What is it?", [" ".join(words)] * 7)
    assert prudent.answer(belief, meaning=meaning).confidence == 1


@pytest.mark.parametrize("kind", SPLIT)
def test_a_reply_that_no_sample_agrees_with_gets_almost_nothing(kind):
    belief = replace(split(kind), response=STRAY[kind])
    found = prudent.hedge(belief, **WITHOUT_A_MODEL).confidence
    assert found == prudent.quantify(belief, **WITHOUT_A_MODEL) < 0.1


@pytest.mark.parametrize("task", ["faithfulness", "fut", "probe"])
def test_published_methods_keep_their_own_confidence(task):
    assert default_policy(task).quantifier == "non-contradiction"


def test_a_stored_policy_keeps_the_quantifier_that_it_names(tmp_path):
    prudent.Policy(quantifier="agreement", **WITHOUT_A_MODEL).save(tmp_path / "policy.json")
    assert prudent.answer(split("phrases"), policy=tmp_path / "policy.json").confidence == 0.7


def test_short_answers_are_scored_without_numba():
    program = "import sys; sys.modules['numba'] = None; from prudent.cli.main import main; main()"
    beliefs = Path(__file__).parents[2] / "examples/beliefs.jsonl"
    command = [sys.executable, "-c", program, "answer", beliefs, "--meaning", "overlap"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert all(0 < json.loads(row)["confidence"] <= 1 for row in done.stdout.splitlines())

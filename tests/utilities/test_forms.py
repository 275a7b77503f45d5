import json
from pathlib import Path

import numpy as np
import pytest
from sacrebleu import sentence_ter

import prudent
from prudent import Belief, InputError, Policy, UtilityError
from tests.support.files import write_jsonl
from tests.support.judge import weighing
from tests.support.nli import TableNli

TEXTS = ["the cat sat down", "down the cat sat", "a dog", ""]


def matrix(form, texts=TEXTS, **settings):
    return prudent.utility(form, **settings).matrix(texts, texts)


def test_ter_is_sacrebleus_turned_over():
    due = [[100 - sentence_ter(one, [other]).score for other in TEXTS] for one in TEXTS]
    assert matrix("ter") == pytest.approx(np.array(due))


def test_a_mixture_puts_its_parts_on_one_scale():
    due = 0.25 * matrix("chrf++") / 100 + 2 * matrix("rouge-1")
    assert matrix(".25*chrf+++2 * rouge-1") == pytest.approx(due)
    assert prudent.utility("0.25*chrf++ + 2*rouge-1").range == (0, 2.25)


def test_nli_is_the_mean_of_both_directions():
    chances = {"xy": [0.6, 0.3, 0.1], "yx": [0.2, 0.3, 0.5]}
    found = matrix("nli", ["x", "y", ""], nli_model=TableNli(lambda a, b: chances[a + b]))
    assert found == pytest.approx(np.array([[1, 0.4, 0], [0.4, 1, 0], [0, 0, 0]]))


def test_a_judges_missing_rating_is_left_out_and_counted(endpoint):
    def rate(request):
        if 'Reference response: "z"' in request.prompt:
            return weighing(Hmm=1)
        return weighing(**{"5": 0.3, " 3": 0.1} if 'rate: "y"' in request.prompt else {"2": 1})

    endpoint.respond = rate
    judge = prudent.load_model("mock", base_url=endpoint.url)
    decision = prudent.decide(Belief("q", list("xyz")), utility="lm", judge_model=judge)
    assert decision.scores == pytest.approx([0.25, 0.875, 0.25])
    assert decision.notes == ("2 of 9 pairs got no rating",)
    with pytest.raises(UtilityError, match="gave no rating"):
        prudent.decide(Belief("q", ["z"], candidates=["x"]), utility="lm", judge_model=judge)


@pytest.mark.real_model
@pytest.mark.parametrize("form", ["nli", "lm:google/flan-t5-base"])
def test_real_judges_as_utilities(form):
    belief = Belief(
        "Where is the Louvre?", ["It is in Paris."], candidates=["Bananas.", "In Paris."]
    )
    decision = prudent.decide(belief, utility=form)
    assert all(0 <= score <= 1 for score in decision.scores)
    assert decision.index == 1


def test_a_function_that_fails_fails_its_row_by_name(cli):
    Path("mine.py").write_text(
        "def closeness(candidate, sample, prompt):\n"
        "    if prompt == 'shape': return [1, 2]\n"
        "    return -abs(float(candidate) - float(sample))\n"
    )
    pools = {
        "fine": ["1", "2", "9"],
        "raises": ["1", "x"],
        "nan": ["1", "nan"],
        "shape": ["1", "2"],
    }
    write_jsonl("in.jsonl", [{"prompt": name, "samples": pool} for name, pool in pools.items()])
    result = cli("decide", "in.jsonl", "--utility", "python:mine.py:closeness")
    assert (result.status, result.rows[0]["text"]) == (1, "2")
    for row, cause in zip(
        result.rows[1:], ["raised ValueError", "not a number", "shape"], strict=True
    ):
        assert "utility python|closeness@" in row["error"]
        assert cause in row["error"]


def test_a_policy_file_runs_no_code(tmp_path):
    (tmp_path / "evil.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    form = f"0.5*chrf + 0.5*python:{tmp_path}/evil.py:f"
    for settings in ({"utility": form}, {"choosing": {"coarse": form}}):
        (tmp_path / "p.json").write_text(
            json.dumps({"kind": "policy", "format_version": 1} | settings)
        )
        with pytest.raises(InputError, match="cannot hold a Python utility"):
            Policy.load(tmp_path / "p.json")
    assert not (tmp_path / "ran").exists()
    with pytest.raises(InputError, match="cannot hold a Python utility"):
        Policy(utility=max).save(tmp_path / "p.json")


@pytest.mark.parametrize(
    ("form", "cause"),
    [
        ("bertscor", "did you mean 'bertscore'"),
        ("chrf + 2*bleu", "needs a weight"),
        ("chrf:x", "nothing after a colon"),
        ("cross-encoder", "needs a model"),
        ("python:absent.py:f", "did not load"),
        ("python:math:pi", "neither a function"),
        (7, "a name, a function or an object"),
    ],
)
def test_a_bad_form(form, cause):
    with pytest.raises(InputError, match=cause):
        prudent.utility(form)

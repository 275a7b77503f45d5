import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import entropy

import prudent
from prudent import Belief, Origin, Sampling, UndefinedScoreError
from tests.support.nli import CONTRADICTS, NEUTRAL, TableNli, by_groups

CONFIDENCES = ["agreement", "non-contradiction", "non-contradiction-loo"]


def lexical(samples, name, **options):
    return prudent.quantify(Belief("q", samples), name, meaning="lexical", **options)


def test_semantic_entropy_worked_example():
    value = prudent.quantify(
        Belief("q", list("AABC")), "semantic-entropy", nli_model=by_groups("AB")
    )
    assert value == pytest.approx(0.562335, abs=1e-5)


@given(st.lists(st.sampled_from("wxyz"), min_size=2, max_size=30))
def test_semantic_entropy_equals_scipy(samples):
    expected = entropy([samples.count(text) for text in "wxyz"])
    assert lexical(samples, "semantic-entropy") == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "response", "expected"),
    [
        ("non-contradiction", "Elmo", 0.7),
        ("non-contradiction", "Grover", 0.3),
        ("non-contradiction-loo", "Elmo", 13 / 19),
        ("non-contradiction-loo", "Grover", 5 / 19),
        ("non-contradiction-loo", "him", 0.7),
        ("agreement", None, 0.7),
        ("agreement", "him", 0.7),
        ("agreement", "Oscar", 0),
    ],
)
def test_confidence_worked_example(name, response, expected):
    belief, nli = Belief("Who?", ["Elmo"] * 14 + ["Grover"] * 6), by_groups(["Elmo", "him"])
    assert prudent.quantify(belief, name, response=response, nli_model=nli) == expected


def test_a_contradiction_needs_both_directions_and_more_than_a_half():
    verdicts = {"xy": CONTRADICTS, "yx": NEUTRAL, "xz": [0.2, 0.3, 0.5], "zx": CONTRADICTS}
    nli = TableNli(lambda a, b: verdicts.get(a + b, CONTRADICTS))
    belief = Belief("q", ["x", "y", "z", "w", ""], response="x")
    assert prudent.quantify(belief, "non-contradiction", nli_model=nli) == 0.8


@pytest.mark.parametrize("name", CONFIDENCES)
def test_agreement_ranks_above_disagreement(name):
    assert lexical(["x"] * 5, name) == 1 > lexical(list("vwxyz"), name)


def test_degenerate_beliefs(caplog):
    assert math.copysign(1, lexical(["x"] * 3, "semantic-entropy")) == 1
    assert lexical(["", " "], "semantic-entropy") == 0
    assert lexical(["", "yes", ""], "agreement") == 1 / 3
    assert lexical(["x"], "semantic-entropy") == 0
    assert "single sample" in caplog.text


@pytest.mark.parametrize("name", CONFIDENCES)
def test_one_sample_is_never_certain(name):
    with pytest.raises(UndefinedScoreError, match="at least 2 samples"):
        lexical(["x"], name)


@pytest.mark.parametrize("settings", [{"temperature": 0}, {"beam": True}, {"top_k": 1}])
def test_a_search_agreeing_with_itself_is_no_confidence(settings):
    belief = Belief("q", ["x", "x"], origin=Origin("m", Sampling(**settings)))
    with pytest.raises(UndefinedScoreError, match="not samples"):
        prudent.quantify(belief, meaning="lexical")

import pytest

import prudent
from prudent import Belief, Sample
from prudent.rules.filters import breaks_markup


@pytest.mark.parametrize("rule", ["mbr", "majority", "pruning"])
def test_what_is_dropped_is_never_chosen_and_still_votes(rule):
    cut = Sample("Good", finish="length")
    belief = Belief("Guten Morgen", ["guten Morgen!"] * 3 + [cut] * 2 + ["", "", "Good morning"])
    decision = prudent.decide(belief, rule, drop="copy,cut-off,empty")
    assert (decision.index, decision.ranking) == (7, (7,))
    assert decision.score == pytest.approx(prudent.decide(belief, rule).scores[7])
    assert decision.notes == ("7 of 8 candidates were filtered out",)
    assert (
        prudent.answer(belief, rule=rule, meaning="lexical", drop=["copy", "cut-off"]).answer
        == "Good morning"
    )


def test_dropping_everything_is_said_and_not_done():
    decision = prudent.decide(Belief("Oslo", ["Oslo", "Oslo"]), drop=["copy"])
    assert (decision.text, decision.notes) == (
        "Oslo",
        ("every candidate fails the filters, so none was dropped",),
    )


@pytest.mark.parametrize(
    ("source", "text", "due"),
    [
        ("Hi {name}, %d new", "%d neu, {name}", False),
        ("Hi {name}", "Hallo {Name}", True),
        ("%1$s of %2$s", "%1$s von %1$s", True),
        ("{{ n }} left", "übrig", True),
        ("50% sure, 5%discount", "zu 50 % sicher", False),
        ('<a href="x"><b>Go</b></a><br>', '<a href="x"><b>Los</b></a><br>', False),
        ("<a><b>Go</b></a>", "<a><b>Los</a></b>", True),
        ("<b>Go</b>", "<b>Los", True),
        ("Go", "<unk> Los", True),
        ("a < b > c", "x < y", False),
    ],
)
def test_markup(source, text, due):
    assert breaks_markup(source, text) == due

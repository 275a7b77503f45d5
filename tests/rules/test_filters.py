import pytest

import prudent
from prudent import Belief, Sample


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
@pytest.mark.parametrize("checks", [True, False])
def test_markup(source, text, due, checks):
    decision = prudent.decide(Belief(source, [text, text, source]), drop="markup", checks=checks)
    assert (0 not in decision.ranking) == due


def test_a_filter_that_would_leave_nothing_is_passed_over_without_the_checks_too():
    cut = Sample("Good mor", finish="length")
    decision = prudent.decide(Belief("Guten Tag", [cut, cut, "Guten Tag"]), drop="copy,cut-off")
    assert decision.text == "Guten Tag"
    assert "all the others fail the filter copy" in decision.notes


SOURCE, GOOD = "You cannot pay 14 {unit} here.", "Sie können hier nicht 14 {unit} zahlen."


@pytest.mark.parametrize(
    "broken",
    [
        "Vous ne pouvez pas payer 14 {unit} ici, malheureusement.",
        "Sie können hier nicht 40 {unit} zahlen.",
        "Sie können hier nicht 14 {Einheit} zahlen.",
        "Sie können hier 14 {unit} zahlen.",
        "Sie können hier nicht 14 {unit} zahlen zahlen zahlen zahlen.",
        SOURCE,
    ],
)
def test_a_pair_turns_the_checks_on(broken):
    belief = Belief(SOURCE, [broken, broken, GOOD])
    assert prudent.decide(belief).text == broken
    assert prudent.decide(belief, lp="en-de").text == GOOD


def test_of_broken_candidates_the_least_grave_is_left():
    french, changed = "Vous ne pouvez pas payer 14 {unit} ici, hélas.", GOOD.replace("14", "40")
    decision = prudent.decide(Belief(SOURCE, [french, french, changed]), lp="en-de")
    assert decision.text == changed
    assert "all the others fail the filter number" in decision.notes


def test_a_glossary_filters(tmp_path):
    (tmp_path / "terms.csv").write_text("en,de\naccount,Konto\n")
    belief = Belief("Open your account.", ["Öffne dein Profil."] * 2 + ["Öffne dein Konto."])
    assert prudent.decide(belief, lp="en-de", glossary=str(tmp_path / "terms.csv")).index == 2


@pytest.mark.parametrize(
    ("source", "common", "rare", "index"),
    [
        ("Copy %s to %s", "Nach %2$s: %1$s kopieren", "%s zu %s", 0),
        ("Saved %d pages.", "已保存%d页。", "已打印 %d 页。", 0),
        ("%s sent %d files.", "%d Dateien von %s.", "%s sandte %d Dateien.", 2),
        (
            "{n, plural, other {Cats}}",
            "{n, plural, other {Cats}}",
            "{n, plural, other {Katzen}}",
            2,
        ),
        ("Hi %{user}", "Hallo #{user}", "Hallo %{user}", 2),
    ],
)
def test_the_filter_markup_is_the_placeholder_check(source, common, rare, index):
    assert prudent.decide(Belief(source, [common, common, rare]), drop="markup").index == index

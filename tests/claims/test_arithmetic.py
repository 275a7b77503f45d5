"""Figures that a reply works out."""

import random

import pytest

import prudent
from prudent.claims.arithmetic import worked_out
from prudent.claims.documents import documents_in
from prudent.claims.terms import terms_of
from prudent.readers.packing import Mark
from tests.claims.test_briefing import briefed


def follows(reply, context, question="What do I owe?"):
    claim, source = terms_of(reply, "en"), documents_in(context).source
    return worked_out(claim.figures[-1:], claim, (), terms_of(question, "en"), source)


def test_a_listed_bill_must_add_up():
    luck = random.Random(1)
    for _ in range(20):
        count, court, racket = luck.randrange(2, 6), luck.randrange(21, 60), luck.randrange(7, 20)
        context = f"A court is £{court} a session. Racket hire is £{racket}."
        working = f"{count} sessions at £{court} plus racket hire at £{racket} will be £"
        results = count * court + racket, count * (court + racket), court + racket, count * court
        assert [follows(f"{working}{own}.", context) for own in results] == [1, 0, 0, 0]


@pytest.mark.parametrize(
    ("context", "question", "right", "wrong"),
    [
        ("We pay 40p a mile.", "I drove 120 miles.", "You get £48.", "You get £47."),
        ("Late cancellations get half back.", "I paid $72.", "You get $36.", "You get $35."),
        (
            "The barrier is 1.9 m high.",
            "My van is 2.1 m.",
            "It is 20 cm over.",
            "It is 25 cm over.",
        ),
    ],
)
def test_units_and_halves_are_worked_with(context, question, right, wrong):
    assert follows(right, context, question)
    assert not follows(wrong, context, question)


@pytest.mark.parametrize(
    ("claim", "mark"),
    [
        ("Three tickets at €29 come to €87.", Mark.NEW_FIGURE),
        ("It is €59, as the tickets are €54 and the fee is €5.", Mark.DERIVED_FIGURE),
    ],
)
def test_a_new_figure_may_rest_only_on_one_that_is_borne_out(claim, mark):
    [(_, _, [text])] = briefed([claim], "A ticket is €18. The fee is €5.", "Three tickets?")
    assert [own for _, own in text.marks if own >= Mark.DERIVED_FIGURE] == [mark, mark]


def test_thanks_after_a_question_do_not_take_its_place():
    asked = "Is the pool heated? Thanks a lot!"
    checked = prudent.check(None, asked, "Yes.", context="The pool is heated.", meaning="lexical")
    assert checked.grounding.verdict == "supported"

"""Figures that a reply works out."""

import random

import pytest

import prudent
from prudent.claims.arithmetic import LIKELY, chance_worked_out
from prudent.claims.documents import documents_in
from prudent.claims.terms import terms_of


def chance(reply, context, question="What do I owe?"):
    claim = terms_of(reply, "en")
    source = documents_in(context).source
    return chance_worked_out(claim.figures[-1:], claim, (), terms_of(question, "en"), source)


def test_the_result_of_a_shown_working_is_likelier_than_its_slips():
    luck, wins = random.Random(1), []
    for _ in range(20):
        count, court, racket = luck.randrange(2, 6), luck.randrange(21, 60), luck.randrange(7, 20)
        context = f"A court is £{court} a session. Racket hire is £{racket}."
        working = f"{count} sessions at £{court} plus racket hire at £{racket} will be £"
        results = count * court + racket, count * (court + racket), court + racket, count * court
        right, *slips = (chance(f"{working}{result}.", context) for result in results)
        assert right > LIKELY
        wins += [right > slip for slip in slips]
    assert all(wins)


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
    assert chance(right, context, question) > LIKELY
    assert chance(wrong, context, question) == 0


def test_a_changed_price_is_no_sum_of_other_prices():
    context = "Standard post costs €4. A courier costs €12. Post to Norway costs €19."
    assert chance("A courier costs €15.", context, "How much is a courier?") < LIKELY


def test_thanks_after_a_question_do_not_take_its_place():
    asked = "Is the pool heated? Thanks a lot!"
    checked = prudent.check(None, asked, "Yes.", context="The pool is heated.", meaning="lexical")
    assert checked.grounding.verdict == "supported"

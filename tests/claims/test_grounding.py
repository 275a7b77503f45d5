import json
from pathlib import Path

import pytest

import prudent
from prudent import Belief
from prudent.core.errors import InputError, UndefinedScoreError
from tests.support.files import write_jsonl
from tests.support.long_answers import hedged

S, U, C = "supported", "unsupported", "contradicted"
POOL = [
    "The pool opens at 7am. Towels are not provided. A day pass costs €12.",
    "Bookings can be cancelled within 48 hours. The pool was designed by Ines Moura.",
]
KETTLE = {"name": "Orla 3", "price_usd": 49, "in_stock": False, "specs": {"capacity": "1.7 litres"}}
HOURS = {"hours": {"Monday": "9:0-17:0", "Tuesday": "9:0-17:0", "Friday": "9:0-21:0"}}


def held(response, context, question=None, meaning="lexical"):
    belief = Belief(question, response=response, context=context)
    [scored] = prudent.Pipeline(prudent.Policy().replace(meaning=meaning)).quantify(
        [belief], "groundedness"
    )
    return scored


@pytest.mark.parametrize(
    ("context", "response", "verdict", "passage"),
    [
        (POOL, "A day pass is €12.", S, 0),
        (POOL, "You can cancel a booking within two days.", S, 1),
        (POOL, "A day pass is €15.", C, 0),
        (POOL, "You can cancel a booking within 24 hours.", C, 1),
        (POOL, "Towels are provided.", C, 0),
        (POOL, "The pool opens at 9am.", C, 0),
        (POOL, "There is a sauna.", U, None),
        (POOL, "The pool was designed by Tom Hale.", U, 1),
        ("\n\n".join(POOL), "Ines Moura designed the pool.", S, 1),
        (KETTLE, "The Orla 3 holds 1.7 litres.", S, "specs.capacity"),
        (KETTLE, "Its price is $59.", C, "price_usd"),
        (json.dumps(KETTLE), "It is in stock.", C, "in_stock"),
        (KETTLE, "It is out of stock.", S, "in_stock"),
        (HOURS, "It is open Monday and Tuesday from 9am to 5pm.", S, "hours.Monday"),
        (HOURS, "It is open Friday from 9am to 5pm.", C, "hours.Friday"),
        ("Sales rose 12% in 2023 to €4 million.", "Sales rose 12% in 2023.", S, 0),
        ("Sales rose 12% in 2023.", "Sales fell 12% in 2023.", C, 0),
        ("Store the tablets below 25°C.", "Store the tablets above 25°C.", C, 0),
        ("Children under 12 should not take it.", "Children under 12 can take it.", C, 0),
        ("The desk is staffed Monday to Friday, 9am to 5pm.", "It is open on weekends.", C, 0),
        ("退货期限为14天。", "退货期限为60天。", C, 0),
        ("Gutscheine werden nicht erstattet.", "Gutscheine werden erstattet.", C, 0),
    ],
)
def test_verdicts_by_words(context, response, verdict, passage):
    scored = held(response, context)
    [claim] = scored.claims
    assert (claim.verdict, claim.passage) == (verdict, passage)
    low, high = {S: (0.5, 1), U: (0, 0.5), C: (0, 0.1)}[verdict]
    assert low < scored.scores["groundedness"].value == claim.support <= high


@pytest.mark.parametrize(("reply", "verdict"), [("Yes.", C), ("No.", S)])
def test_a_bare_reply_is_read_with_its_question(reply, verdict):
    assert held(reply, POOL, "Are towels provided?").claims[0].verdict == verdict


def test_a_long_context_is_searched_to_its_end():
    filler = [f"Locker {number} is on floor {number % 7}." for number in range(3000)]
    right, wrong = held("A day pass is €12. Towels are provided.", [*filler, *POOL]).claims
    assert (right.verdict, right.passage, right.evidence) == (S, 3000, "A day pass costs €12.")
    assert (wrong.verdict, wrong.evidence) == (C, "Towels are not provided.")


def test_one_contradicted_claim_sinks_an_answer_of_any_length():
    response = "The pool opens at 7am. " * 30 + "A day pass is €15."
    assert held(response, POOL).scores["groundedness"].value <= 0.1


@pytest.mark.parametrize(
    ("response", "context", "why"),
    [
        ("The pool opens at 7am.", " ", "context"),
        ("The pool opens at 7am.", [], "context"),
        ("Happy to help!", POOL, "makes no claim"),
        ("Die Handtücher werden leider nicht gestellt.", POOL, "differ in language"),
    ],
)
def test_what_cannot_be_held_has_no_score_and_says_why(response, context, why):
    belief = Belief("?", response=response, context=context)
    with pytest.raises((UndefinedScoreError, InputError), match=why):
        prudent.quantify(belief, "groundedness", meaning="lexical")


def test_the_command_needs_no_samples(cli):
    rows = [{"response": "A day pass is €15.", "context": own} for own in (POOL, "")]
    write_jsonl(Path("b.jsonl"), rows)
    first, second = cli("quantify", "b.jsonl", "-q", "groundedness", "--meaning", "lexical").rows
    assert first["claims"][0]["evidence"] == "A day pass costs €12."
    assert second["scores"] == {"groundedness": None}
    assert "context" in second["notes"][0]


def test_unanimous_samples_are_not_certain_against_the_context():
    def answer(hours, **settings):
        samples = [f"You can cancel within {hours} hours."] * 4
        belief = Belief("How long do I have to cancel?", samples, context=POOL)
        return prudent.answer(belief, meaning="lexical", **settings)

    wrong = answer(72)
    assert wrong.confidence <= 0.1
    assert "certain" not in wrong.text
    assert "Bookings can be cancelled within 48 hours." in wrong.notes[0]
    assert answer(48).confidence == answer(72, grounding=False).confidence == 1


def test_claims_are_marked_by_the_context_and_dropped_by_it():
    response = "The pool opens at 7am. A day pass is €15. There is a sauna."
    assert hedged(response, context=POOL).text == (
        "The pool opens at 7am. A day pass is €15 (the sources say otherwise). "
        "There is a sauna (not in the sources)."
    )
    for samples in ([], [response] * 3):
        assert (
            hedged(response, samples, context=POOL, drop_below=0.5).text == "The pool opens at 7am."
        )


def test_an_empty_context_and_no_samples_pass_nothing():
    answer = hedged("The pool opens at 7am.", context=[""])
    assert (answer.answer, answer.reason) == (
        None,
        "the context is empty, and there are no samples",
    )


@pytest.mark.real_model
@pytest.mark.parametrize(
    ("response", "verdict"),
    [
        ("You can cancel a booking within two days.", S),
        ("The pool closes at 7am.", C),
        ("The pool was designed by Tom Hale.", C),
        ("There is a sauna.", U),
    ],
)
def test_verdicts_by_a_real_model(response, verdict):
    assert held(response, POOL, meaning="auto").claims[0].verdict == verdict


@pytest.mark.real_model
def test_a_model_that_misreads_an_equal_figure_does_not_make_a_contradiction():
    [claim] = held("Admission for one day is twelve euros.", POOL, meaning="auto").claims
    assert claim.verdict != C

"""Zeros, lists of sources, and true or false: what is a claim, and what a context says of it."""

import pytest

import prudent
from prudent import Belief
from prudent.claims.placing import cut_of
from prudent.readers.rules import LEXICAL
from tests.support.nli import ENTAILS, TableNli

S, C = "supported", "contradicted"
FERRY = "The ferry sails at noon."


def verdicts(response, context, question=None, **settings):
    policy = prudent.Policy(**settings or {"meaning": "lexical"})
    belief = Belief(question, response=response, context=context)
    [scored] = prudent.Pipeline(policy).quantify([belief], "groundedness")
    return [claim.verdict for claim in scored.claims]


@pytest.mark.parametrize(
    ("context", "response", "verdict"),
    [
        ({"smoking_permitted": 0}, "Smoking is permitted.", C),
        ({"smoking_permitted": 0}, "Smoking is not permitted.", S),
        ({"complaints": 0, "orders": 9}, "There were complaints.", C),
        ({"complaints": 0, "orders": 9}, "There were no complaints.", S),
        ("Leaks detected: 0", "Leaks were detected.", C),
        ("The storm caused 0 outages.", "The storm caused outages.", C),
        ("The audit found zero defects.", "The audit found no defects.", S),
        ({"booking_fee": 0}, "There is a booking fee.", C),
        ({"booking_fee": 0}, "There is no booking fee.", S),
    ],
)
def test_a_zero_says_none_whatever_a_model_says(context, response, verdict):
    assert verdicts(response, context) == [verdict]
    assert verdicts(response, context, nli_model=TableNli(lambda *_: ENTAILS)) == [verdict]


@pytest.mark.parametrize(
    ("context", "response"),
    [
        ({"parking_price": 0}, "There is parking."),
        ("Parking: $0", "There is parking."),
        ("The storm caused 0 outages.", "There was a storm."),
        ("The scan gave 0 errors and 3 warnings.", "There were warnings."),
        ({"temperature": 0}, "The temperature is 0°C."),
        ("Platform 0 serves Leeds.", "A platform serves Leeds."),
        ({"complaints": 0}, "There were 0 complaints."),
    ],
)
def test_a_zero_denies_nothing_else(context, response):
    assert verdicts(response, context) == [S]


def claims(text):
    return [claim.text for claim in cut_of(text, LEXICAL).claims]


@pytest.mark.parametrize(
    "ending",
    [
        "Sources:\n- timetable.pdf, page 2\n- https://example.org/ferry",
        "### References\n1. Harbour Handbook (2019)\n   - Chapter 4, on tides\n\nHope this helps!",
        "**Quellen**\n\n* Fahrplan 2024",
        "Citations:\n[1] Harbour Handbook\n[2] Tide tables",
        "## Sources\n\n[1] Harbour Handbook. Second edition.\n\n[2] Tide tables",
    ],
)
def test_a_closing_list_of_sources_claims_nothing_and_stays(ending):
    response = f"{FERRY}\n\n{ending}"
    assert claims(response) == [FERRY]
    belief = Belief("When?", response=response, context=FERRY)
    assert prudent.hedge(belief, claims=True, meaning="lexical").text == response


@pytest.mark.parametrize(
    "response",
    [
        f"{FERRY}\n\nStops:\n- Skye",
        f"{FERRY}\n\nSources of delay:\n- Skye",
        f"{FERRY}\n\n## Sources\n- Skye\n\nThe river is short.",
        "Sources:\n- Skye",
    ],
)
def test_other_lists_are_still_claims(response):
    assert "Skye" in claims(response)


@pytest.mark.parametrize(
    "question",
    [
        "True or false: the ferry carries cars.",
        "The ferry carries cars. True or false?",
        "Is the following statement true or false? The ferry carries cars.",
        "The ferry carries cars (true/false)",
        "Is it true that the ferry carries cars?",
    ],
)
def test_true_and_false_are_replies(question):
    replies = ["True", "**False.**", "False, it does not."]
    for context, due in [("carries", [S, C, C]), ("does not carry", [C, S, S])]:
        found = [verdicts(reply, f"The ferry {context} cars.", question) for reply in replies]
        assert found == [[verdict] for verdict in due]

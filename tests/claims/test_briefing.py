"""What our reader is shown: the evidence, and what the text layer knows of words and figures."""

import pytest

from prudent.claims.briefing import readings_of
from prudent.claims.cutting import Piece
from prudent.claims.documents import documents_in
from prudent.claims.evidence import gather_evidence
from prudent.readers.packing import Mark
from prudent.readers.rules import LEXICAL

HIRE = (
    "Kayaks. A kayak costs €14 an hour. A paddle jacket costs €3. Deposits are held for 24 months."
)


def briefed(claims, context, question=""):
    documents, pieces = documents_in(context), [Piece(0, 0, claim) for claim in claims]
    return readings_of(gather_evidence(pieces, documents, question, LEXICAL), documents, question)


@pytest.mark.parametrize(
    ("claim", "words", "mark"),
    [
        ("A kayak costs €14 an hour.", "€14", Mark.STATED_FIGURE),
        ("We hold deposits for 24 months.", "24 months", Mark.STATED_FIGURE),
        ("A kayak and a paddle jacket cost €17.", "€17", Mark.DERIVED_FIGURE),
        ("A kayak costs $14 an hour.", "$14", Mark.NEW_FIGURE),
        ("You have €90 to spend.", "€90", Mark.USERS_FIGURE),
        ("The kayaks are in Porthleven.", "Porthleven", Mark.NEW_NAME),
        ("The kayaks are waterproof.", "waterproof", Mark.NEW_WORD),
        ("The kayaks are waterproof.", "kayaks", Mark.KNOWN_WORD),
    ],
)
def test_words_and_figures_are_marked_by_where_they_come_from(claim, words, mark):
    [(_, _, [text])] = briefed([claim], HIRE, "I have €90 with me.")
    start = text.text.index(words)
    assert [own for (first, end), own in text.marks if first <= start < end][-1] == mark


def test_the_reader_is_told_how_the_users_figures_compare():
    [reading] = briefed(["You are too late."], "Cancel within 14 days.", "It has been 3 weeks.")
    assert reading.passage.endswith("User: It has been 3 weeks. 3 weeks is over 14 days.")


def test_a_long_context_is_cut_to_each_claims_evidence_with_its_heading():
    filler = [
        f"Notice {n}. Locker number {n} is painted grey and stays locked." for n in range(300)
    ]
    wanted = "Heron model. It is light. It is green. The hull is made of birch."
    context = "\n\n".join([*filler[:150], wanted, *filler[150:]])
    [reading] = briefed(["The hull is made of oak."], context)
    assert "Heron model." in reading.passage
    assert "The hull is made of birch." in reading.passage
    assert len(reading.passage) < 1300


def test_every_claim_of_a_long_reply_is_read_once_and_in_order():
    claims = [f"Kayak number {n} is stored on the upper rack." for n in range(60)]
    readings = briefed(claims, HIRE)
    assert len(readings) > 1
    assert [text.text for reading in readings for text in reading.texts] == claims


def test_a_pronoun_does_not_take_its_subject_from_another_passage():
    context = "Quartz router. It is $259.\n\nClassic router. It is $129."
    [reading] = briefed(["The Quartz router is $129."], context)
    assert "Classic router. It is $129." in reading.passage


@pytest.mark.parametrize(
    ("claim", "shown"),
    [
        ("Deposits are held for two years.", "Deposits are held for 24 months."),
        ("Deposits are held for three years.", "Deposits are held for three years."),
        ("Deposits are held for 24 days.", "Deposits are held for 24 days."),
    ],
)
def test_an_equal_value_is_shown_as_the_evidence_spells_it(claim, shown):
    [(_, _, [text])] = briefed([claim], HIRE)
    assert text.text == shown

"""Answers as chat models write them. The cases are made up, and model-labelled."""

import random
from pathlib import Path

import pytest

from prudent.beliefs.belief import Belief
from prudent.meaning.clusters import cluster
from prudent.readers.chain import Chain
from prudent.readers.guard import pair_clashes
from prudent.readers.overlap import OverlapReader
from prudent.readers.protocol import AnswerPair, Answers

CASES = Path(__file__).with_name("cases")

# A question, and answers that all mean the same.
AGREEING = (CASES / "agreeing.txt").read_text("utf-8")

# The guard must part each answer from every other.
CLASHING = (CASES / "clashing.txt").read_text("utf-8")

# They differ in their words.
DIFFERING = (CASES / "differing.txt").read_text("utf-8")

# Each answer starts with its cluster. Overlap finds those of MIXED, and splits those of REWORDED.
MIXED = (CASES / "mixed.txt").read_text("utf-8")
REWORDED = (CASES / "reworded.txt").read_text("utf-8")


def cases(table):
    rows = [line.replace("\\n", "\n").split(" | ") for line in table.strip().splitlines()]
    return pytest.mark.parametrize(
        ("question", "answers"), [(row[0], row[1:]) for row in rows], ids=range(len(rows))
    )


def clusters(question, answers):
    return cluster([Belief(question, answers)], Chain(OverlapReader()))[0]


@cases(AGREEING)
def test_one_answer_in_many_wordings_is_one_meaning(question, answers):
    assert set(clusters(question, answers)) == set(clusters(question, answers[::-1])) == {0}


@cases(CLASHING)
def test_a_differing_fact_or_negation_is_a_clash(question, answers):
    pairs = [AnswerPair(question, a, b) for a in answers for b in answers if a != b]
    assert [pair for pair in pairs if not pair_clashes(pair)] == []
    assert clusters(question, answers) == list(range(len(answers)))


@cases(DIFFERING)
def test_one_differing_word_is_another_meaning(question, answers):
    assert clusters(question, answers) == list(range(len(answers)))


@cases(MIXED)
def test_agreeing_and_differing_answers_fall_into_their_clusters(question, answers):
    assert clusters(question, [text[2:] for text in answers]) == [int(t[0]) for t in answers]


@cases(REWORDED)
def test_where_overlap_errs_it_joins_no_two_meanings(question, answers):
    found = clusters(question, [text[2:] for text in answers])
    assert len({*zip(found, (text[0] for text in answers), strict=True)}) == len(set(found))


def test_a_vague_answer_does_not_link_two_that_clash():
    answers = ["It opened in 1990.", "It opened in May 1990.", "It opened in June 1990."]
    assert clusters("When did it open?", answers) == [0, 0, 1]


def test_dress_changes_nothing_and_the_figure_everything():
    generator = random.Random(0)
    openings = ["", "Hello! ", "Thanks for reaching out! ", "Sure, ", "Great question. "]
    bodies = [
        "It takes {} days.",
        "Allow **{} days** [1].",
        "- {} days.",
        "There is a {}-day wait.",
    ]
    closings = ["", " Hope this helps!", " Is there anything else?", "\n\nSource: faq.md"]
    for _ in range(30):
        figures = generator.choices([3, 13, 30, 31], k=6)
        answers = [
            "".join(map(generator.choice, (openings, bodies, closings))).format(n) for n in figures
        ]
        order = list(dict.fromkeys(figures))
        assert clusters("How long is the wait?", answers) == [*map(order.index, figures)], answers


def test_a_later_answer_changes_no_earlier_cluster():
    generator = random.Random(1)
    pool = [text for line in AGREEING.splitlines() for text in line.split(" | ")]
    for _ in range(30):
        texts = generator.sample(pool[1:], 6)
        whole, part = Chain(OverlapReader()).group(
            [Answers("Why?", texts), Answers("Why?", texts[:4])]
        )
        assert whole[:4] == part


def test_a_difference_at_the_end_of_a_long_answer_counts():
    filler = " ".join(f"Rule {n} covers lending." for n in range(400))
    answers = [f"{filler} The fine is {fine} euros." for fine in (5, 6)]
    assert clusters("What are the rules?", answers) == [0, 1]


def test_no_text_crashes():
    generator = random.Random(2)
    pieces = [*"01/.,-:$%*[]()@ \n月年十两İſK²٣", "may ", "a ", "one ", "9" * 400, "1/0", "pm", "k"]
    for _ in range(400):
        question, *texts = ("".join(generator.choices(pieces, k=7)) for _ in range(3))
        pair = AnswerPair(question, *texts)
        assert OverlapReader().relates([pair]).sum() == pytest.approx(1)
        assert pair_clashes(pair) == pair_clashes(AnswerPair(question, *texts[::-1]))


@pytest.mark.parametrize(
    ("first", "second", "clashes"),
    [
        (
            "You can edit a post until it is approved.",
            "You can edit a post while it is not approved.",
            False,
        ),
        ("Yes, unless the seal is broken.", "Yes, if the seal is not broken.", False),
        (
            "You can edit a post until it is approved.",
            "You can't edit a post until it is approved.",
            True,
        ),
        ("The desk is staffed until noon.", "The desk is not staffed.", True),
        ("The desk is not staffed on Sundays.", "The desk is staffed on Tuesdays.", False),
        ("The desk is not staffed until Monday.", "The desk is staffed on Friday.", True),
        ("The desk is staffed on Sundays.", "The desk is staffed on Tuesdays.", True),
    ],
)
def test_a_limit_or_a_day_that_is_ruled_out_is_no_clash(first, second, clashes):
    assert pair_clashes(AnswerPair("What are the rules?", first, second)) == clashes

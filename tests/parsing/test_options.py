"""Replies agree if they end on the same option."""

import pytest

from prudent.beliefs.belief import Message, Sample
from prudent.parsing import options
from prudent.parsing.protocol import Parsed

PLANETS = "Which planet is red?\nA. Venus\nB. Mars\nC. Saturn\nD. None of these"


def picks(prompt, *texts):
    return [text.answer for text in options.options(prompt, [Parsed.of(text) for text in texts])]


@pytest.mark.parametrize(
    "prompt",
    [
        "Which is red?\nA. Venus\nB. Mars\nAnswer:",
        "Which is red? (A) Venus (B) Mars",
        "Which is red: a) Venus, or b) Mars?",
        "Which is red?\n**A)** Venus\n**B)** Mars",
        "哪个是红色的？Ａ．Venus　Ｂ．Mars",
        "哪个是红色的？A、Venus B、Mars",
        "哪个是红色的（A）Venus（B）Mars",
        "Which is wet?\nA. Sand\nB. Rain\nC. Ash\nAnswer: B\n\nWhich is red?\nA. Venus\nB. Mars",
        (Message("system", "Be brief."), Message("user", "Red?\nA: Venus\nB: Mars")),
    ],
)
def test_lists_are_found(prompt):
    assert options.listed_options(prompt) == {"A": "Venus", "B": "Mars"}


@pytest.mark.parametrize(
    "text",
    [
        "B",
        "b",
        "(b)",
        "**B**",
        "Ｂ",
        "B) Mars",
        "B Mars",
        "Mars",
        "mars.",
        "Option B",
        "\\boxed{\\text{(B)}}",
        "<answer>B</answer>",
        "ANSWER: B",
        "The answer is Mars.",
        "The correct option is (B).",
        "The correct answer is **B. Mars**.",
        "B is correct.",
        "I would go with B.",
        "It's B, not A.",
        "It is not A, it is B.",
        "A red planet must be Mars.",
        "Mars is red, while Venus is not.",
        "The red planet is Mars, not Venus.",
        "Venus is yellow and Saturn is pale. Therefore, it is Mars.",
        "A is too hot. C has rings. That leaves B.",
        "B. Mars\n\nMany wrongly pick A.",
        "B. Mars\n\nA. Venus is yellow, so A is out.",
        "A. Venus is yellow.\nB. Mars is red.\nC. Saturn is pale.\n\nSo B.",
        "A. Venus: incorrect\nB. Mars: correct\nC. Saturn: incorrect",
        "A. Wait, Venus is yellow. Actually it's B.",
        "The answer is A. Wait, no. The answer is B.",
        "Answer: B\n\nOption A is wrong, and so is C.",
        "Rust makes it red.\n\nB",
        "故选B。",
        "A不对，答案为B",
        "正解はBです。",
        "Die richtige Antwort ist B.",
    ],
)
def test_the_option_is_found(text):
    assert picks(PLANETS, text) == ["B"]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "A planet is round.",
        "I like planets.",
        "The answer is A or B.",
        "It is not B.",
        "Venus or Mars",
        "The answer is F.",
        "A. Venus is yellow.\nB. Mars is",
        Sample("Venus is the second planet and", finish="length"),
    ],
)
def test_no_option_asserts_nothing(text):
    assert picks(PLANETS, text) == [""]


def test_several_options_are_one_answer():
    assert picks(PLANETS, "Answer: A and C", "C, A", "答案：AC", "A") == ["A, C"] * 3 + ["A"]


def test_numbers_as_texts_and_as_labels():
    sums = "What is 1 - 1/2? A) -0.5 B) 0.5 C) 5"
    assert picks(sums, "\\boxed{\\frac12}", "It is -0.5", "So we get 0.5.", "5") == list("BABC")
    numbered = "Which is red?\n1. Venus\n2. Mars"
    assert picks(numbered, "2", "Option 2", "Mars", "②", "Mars has 1 big volcano") == ["2"] * 5


def test_a_letter_with_a_value_is_no_label():
    areas = "What is the area?\nA. 7\nB. 12\nC. 14"
    texts = ["\\boxed{A = 12}", "So A = 14.", "B = 12", "B - 12", "\\boxed{A = 99}"]
    assert picks(areas, *texts) == [*"BCBB", ""]


def test_an_option_may_deny_or_hold_another():
    prompt = "Is it so? (A) guilty (B) not guilty"
    assert picks(prompt, "He is not guilty.", "He is guilty.") == ["B", "A"]


def test_a_question_in_the_negative_is_answered_by_a_denial():
    prompt = "Which is NOT a mammal?\nA. Dog\nB. Shark\nC. Whale"
    texts = ["A whale is a mammal, but a shark is not.", "B is not a mammal.", "Shark"]
    assert picks(prompt, *texts) == ["B"] * 3


def test_with_no_list_letters_are_still_read():
    assert picks(None, "答案是B。", "选B", "(b)", "So it is B.", "A cat") == [*"BBBB", ""]


@pytest.mark.parametrize(
    ("prompt", "text", "fits"),
    [
        (PLANETS, "B", True),
        (PLANETS, "It is Mars.", True),
        ("选哪个？", "选B", True),
        ("Which vitamin?", "It is C.", False),
        ("What is the area?", "\\boxed{B}", True),
        ("What is the area?", "\\boxed{B = 12}", False),
        ("What is the force?", "The answer is F=ma.", False),
        ("How many ways?", "\\boxed{C(5, 2)}", False),
        ("Simplify.", "\\boxed{A \\cup B}", False),
        ("Where do they meet?", "\\boxed{C (5, 2)}", False),
        ("Simplify.", "\\boxed{A + B}", False),
        ("Simplify.", "\\boxed{E_0/2}", False),
        ("Which vitamin?", "The answer is vitamin C.", False),
        ("Who wrote it?", "The answer is J. K. Rowling.", False),
        ("Who wrote it?", "The answer is C. S. Lewis.", False),
        ("Which germ?", "Answer: E. coli", False),
        ("What is it?", "Answer: A large dog", False),
        ("I did:\n1. Unplug it\n2. Wait\nWhat now?", "1. Plug it in\n2. Press start", False),
        ("1. Select Menu\n2. Press start\nIt fails. Why?", "Press start for longer.", False),
        ("Explain (a) tides and (b) eclipses.", "(a) The moon pulls. (b) It hides the sun.", False),
        ("1. Red? A. x B. y C. z\n2. Wet? A. u B. v C. w", "1: B\n2: C", False),
    ],
)
def test_it_fits_choices_and_not_prose(prompt, text, fits):
    assert options.fits(prompt, [Parsed.of(text)] * 3) is fits

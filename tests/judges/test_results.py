"""The default judge reads the result of a worked solution as the vote does."""

import pytest

from prudent.judges import learned

STEP = "A box holds $\\boxed{4}$ pens, and 5 × 4 = 20.\n\nFinal answer: 20"
RETRACTED = "I get \\boxed{30}. That forgets the tip. The answer is 33."
REMARK = "So \\boxed{30}. With a tip the answer would be 33."
ROOTS = "One is \\boxed{2} and the other is \\boxed{9}."
PETS = "How many pets does Ana own?"


@pytest.mark.parametrize(
    ("question", "response", "right", "wrong"),
    [
        ("How many pens?", STEP, ["20"], ["4"]),
        ("What is the bill?", RETRACTED, ["33"], ["30"]),
        ("What is the bill?", REMARK, ["30"], ["33"]),
        ("What is the remainder?", "\\boxed{042}", ["42"], ["420"]),
        ("How long?", "\\boxed{3\\sqrt(2)}", ["3\\sqrt{2}", "\\sqrt{18}"], ["3", "2"]),
        ("How long?", "It is $4\\pi$.", ["4\\pi"], ["4"]),
        ("How long?", "\\boxed{\\sqrt{49}}", ["7"], ["49"]),
        ("How long?", "\\boxed{7 \\text{ cm}}", ["7"], ["8"]),
        ("Find the roots.", ROOTS, ["2 and 9", "9 and 2", "2, 9"], ["9", "2", "2 and 8"]),
        ("Which line?", "\\boxed{y = 3x - 2}", ["3x - y - 2 = 0"], ["3x - y + 2 = 0"]),
        (PETS, "None.", ["0"], ["1"]),
        (PETS, "Ana owns no pets.", ["0", "zero"], ["2"]),
        (PETS, "She doesn't have any.", ["0"], ["2"]),
        (PETS, "0", ["None"], ["Some"]),
        (PETS, "I have no idea.", [], ["0"]),
        (PETS, "Two, and no more.", [], ["0"]),
        (PETS, "She has no pets but a cat.", [], ["0"]),
    ],
)
def test_marked_results(question, response, right, wrong):
    golds = [*right, *wrong]
    chances = learned.chances([learned.Case(question, [gold], response) for gold in golds])
    assert [gold for gold, chance in zip(golds, chances, strict=True) if chance > 0.5] == right

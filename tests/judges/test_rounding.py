import pytest

import prudent


@pytest.mark.parametrize(
    ("gold", "response", "is_right"),
    [
        ("180 g/mol", "The molar mass is 180.36 g/mol.", True),
        ("0.367879", "0.368", True),
        ("4.02 g and 1.19 g", "4.02 g and 1.187 g", True),
        ("0.36", "0.37", False),
        ("1.2 m", "1.24 m", False),  # it rounds, but is over 1% off
        ("21 cm", "21.1 mm", False),
        ("$180", "$180.36", False),
        ("62", "62.3", False),
    ],
)
def test_a_measurement_may_be_rounded_otherwise(gold, response, is_right):
    belief = prudent.Belief("What is the result?", response=response, references=[gold])
    assert prudent.judge(belief).correct == is_right

import pytest

from prudent import InputError
from prudent.hedging.insertion import postfix
from prudent.hedging.phrases import phrase_for


@pytest.mark.parametrize(
    ("confidence", "phrase"),
    [
        (0, "impossible"),
        (0.1, "impossible"),
        (0.2, "almost impossible"),
        (6 / 20, "unlikely"),
        (0.31, "somewhat doubtful"),
        (0.55, "possible"),
        (14 / 20, "likely"),
        (0.8, "quite likely"),
        (0.9, "very likely"),
        (0.91, "certain"),
    ],
)
def test_the_published_bins(confidence, phrase):
    assert phrase_for(confidence, "fut") == phrase
    assert (phrase_for(confidence, "plain") == phrase) == (confidence > 0.2)


@pytest.mark.parametrize("confidence", [-0.1, 1.1, float("nan")])
def test_only_a_share_has_a_phrase(confidence):
    with pytest.raises(InputError, match="confidence must be"):
        phrase_for(confidence, "plain")


@pytest.mark.parametrize(
    ("response", "start"),
    [
        ("Elmo", "Elmo."),
        ("Elmo.", "Elmo."),
        ("Elmo!", "Elmo!"),
        ('"No."', '"No."'),
        ("是。", "是。"),
    ],
)
def test_a_period_is_added_only_where_one_lacks(response, start):
    assert postfix(response, "likely") == f"{start} It is likely."

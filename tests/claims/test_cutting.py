import pytest
from hypothesis import given
from hypothesis import strategies as st

from prudent.claims.placing import MOST_CHARACTERS, cut_of
from prudent.core.errors import InputError
from prudent.formats.fields import GivenClaim
from prudent.readers.rules import LEXICAL


def claims_in(text):
    return [claim.text for claim in cut_of(text, LEXICAL).claims]


@pytest.mark.parametrize(
    ("text", "claims"),
    [
        ("今天下雨。明天晴。", ["今天下雨。", "明天晴。"]),
        (
            "彼は「はい。」と言った。本当ですか。東京です！",
            ["彼は「はい。」と言った。", "東京です！"],
        ),
        (
            "Dr. J. Smith paid 3.5 euros, e.g. in cash. Why? I hope so.",
            ["Dr. J. Smith paid 3.5 euros, e.g. in cash."],
        ),
        (
            "# Title\nFacts:\n1. One is odd\n- Two is even.\n```\nx = 1. Y\n```\nRun `a. B` now.",
            ["One is odd", "Two is even.", "Run `a. B` now."],
        ),
        (
            "Great question! The fee is $5 [1]. Let me know if you need more.",
            ["The fee is $5 [1]."],
        ),
        ("Title\n=====\n\n> The pool is heated.\n\n---\n\n    code. Here", ["The pool is heated."]),
        ("- **Fast.** It boils in 90 seconds.", ["**Fast.** It boils in 90 seconds."]),
        ("See [U.S. law](a.b). It is free.", ["See [U.S. law](a.b).", "It is free."]),
        (
            "It opened in 1998.\r\n\r\n- It has a lift.\r\n",
            ["It opened in 1998.", "It has a lift."],
        ),
        ("The passages do not mention parking.", []),
    ],
)
def test_what_is_a_claim(text, claims):
    assert claims_in(text) == claims


def test_a_cell_is_read_with_the_heads_of_its_row_and_column():
    table = "| Plan | Price | Seats |\n|--|--|--|\n| Solo | $5 | 1 |\n| Team | **$5** | a \\| b |"
    claims = cut_of(table, LEXICAL).claims
    assert [claim.text for claim in claims] == ["$5", "1", "**$5**", "a \\| b"]
    assert [claim.piece.statement for claim in claims][::2] == ["Solo Price: $5", "Team Price: $5"]


def test_a_leading_pronoun_stands_for_the_last_named_subject():
    *_, last = cut_of("Mira Osk taught physics. Her lab closed.", LEXICAL).claims
    assert last.piece.standalone == "Mira Osk's lab closed."


@given(st.text(st.sampled_from('aB .!?。\n`"-1「」\t\r\u3000|>#*\0'), max_size=60))
def test_spans_are_in_order_and_hold_their_claims(text):
    claims = cut_of(text, LEXICAL).claims
    edges = [edge for claim in claims for edge in claim.span]
    assert edges == sorted(edges)
    assert all(claim.text.strip() and text[slice(*claim.span)] == claim.text for claim in claims)


def test_a_row_s_own_claims_are_tied_to_their_sentences():
    text = "Mira Osk was born in Tartu in 1950. She taught physics."
    own = ["She  taught physics.", "Mira Osk was born in 1950.", "Otters juggle pebbles."]
    exact, reworded, stray = cut_of(text, LEXICAL, [*map(GivenClaim, own)]).claims
    assert exact.span == (36, 55)
    assert (reworded.span, reworded.hosts[0].end) == (None, 35)
    assert (stray.span, stray.hosts) == (None, ())


def test_a_response_past_the_limit_is_refused():
    with pytest.raises(InputError, match="over the limit of 1,000,000 characters"):
        cut_of("a" * (MOST_CHARACTERS + 1), LEXICAL)

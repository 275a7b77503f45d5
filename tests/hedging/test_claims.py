from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import prudent
from prudent import Belief
from prudent.parsing.sentences import sentences_of
from tests.support.files import write_jsonl
from tests.support.nli import CONTRADICTS, ENTAILS, NEUTRAL, TableNli

LIFE = "Ada Byron was born in 1815. She kept a parrot. She wrote the first program."
OTHERS = [
    "Ada Byron was born in 1815 in London. She wrote the first program.",
    "Born in 1815, Ada Byron wrote the first program.",
    "Ada Byron was born in 1816. She wrote the first program.",
    "",
]


def claims_in(text):
    return [text[start:end] for start, end, statement in sentences_of(text) if statement]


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
    ],
)
def test_claims_and_their_spans(text, claims):
    assert claims_in(text) == claims


@given(st.text(st.sampled_from('aB .!?。\n`"-1「」\t\r\u3000'), max_size=40))
def test_spans_are_in_order_and_not_empty(text):
    edges = [edge for start, end, _ in sentences_of(text) for edge in (start, end)]
    assert edges == sorted(edges)
    assert all(text[start:end].strip() for start, end, _ in sentences_of(text))


def test_support_is_counted_over_the_other_samples():
    def verdict(premise, claim):
        return ENTAILS if premise == claim else CONTRADICTS if premise == "red." else NEUTRAL

    nli = TableNli(verdict)
    samples = [
        "Mars is blue.",
        "Mars looks blue.",
        "Mars looks blue.",
        "Mars is red.",
        "Mars is far.",
    ]
    [claim] = prudent.hedge(
        Belief("?", samples, response=samples[0]), claims=True, nli_model=nli
    ).claims
    assert (claim.support, claim.contradicted, claim.silent) == (0.5, 0.25, 0.25)
    assert len(nli.pairs) == 3


def test_claims_are_hedged_or_dropped_and_nothing_left_is_an_abstention():
    belief, settings = Belief("Who?", OTHERS, response=LIFE), {"claims": True, "meaning": "lexical"}
    assert prudent.hedge(belief, **settings).text == (
        "Ada Byron was born in 1815 (possible). She kept a parrot (unconfirmed). "
        "She wrote the first program (quite likely)."
    )
    dropped = prudent.hedge(belief, "none", drop_below=0.34, **settings)
    assert dropped.text == "Ada Byron was born in 1815. She wrote the first program."
    nothing = prudent.hedge(belief, drop_below=0.9, **settings)
    assert (nothing.abstained, nothing.answer, nothing.text) == (True, None, "I don't know.")
    assert prudent.hedge(Belief("?", OTHERS, response="Why?"), **settings).text == "Why?"
    listed = Belief("?", ["猫很小。", "猫很小。"], response="- 狗会飞。\n- 猫很小。")
    assert prudent.hedge(listed, drop_below=0.5, **settings).text == "- 猫很小。"


def test_the_report_shows_claims_as_text(cli):
    write_jsonl(
        Path("b.jsonl"), [{"prompt": "<b>?", "samples": OTHERS, "response": f"{LIFE} <img src=x>."}]
    )
    flags = ["--claims", "--meaning", "lexical", "--report", "r.html"]
    [row] = cli("hedge", "b.jsonl", *flags).rows
    assert [row["response"][c["start"] : c["end"]] for c in row["claims"]] == claims_in(
        row["response"]
    )
    assert '<span class="weak">&lt;img src=x&gt;.</span>' in Path("r.html").read_text()


@pytest.mark.real_model
def test_a_real_nli_model_finds_the_invented_claim():
    born, parrot, program = prudent.hedge(Belief("Who?", OTHERS, response=LIFE), claims=True).claims
    assert (born.support, parrot.support, program.support) == (0.5, 0, 0.75)
    assert born.contradicted == 0.25

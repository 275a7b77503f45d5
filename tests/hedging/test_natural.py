"""The default hedge reads as a person would write it, and reads back."""

import pytest

import prudent
from prudent.hedging.decisiveness import read_hedge
from prudent.hedging.scales import SCALES
from prudent.hedging.wording import Statement, Wording

PARIS, PLAIN = "The capital of France is Paris.", SCALES["plain"]
CASES = [
    (PARIS, 1, PARIS),
    (PARIS, 0.9, "I'm fairly sure the capital of France is Paris."),
    (PARIS, 0.8, "I think the capital of France is Paris."),
    (PARIS, 0.5, "I could be wrong, but the capital of France is Paris."),
    (PARIS, 0.4, "The capital of France is Paris, but I'm not sure."),
    ("Paris", 0.7, "Paris, I suspect."),
    ("Paris is the capital.", 0.8, "Paris is the capital, I think."),
    ("The Beatles made that record.", 0.8, "The Beatles made that record, I think."),
    ("He lives in Washington, D.C.", 0.3, "He lives in Washington, D.C., but that's only a guess."),
    ("Yes. It opens at 9.", 0.9, "Yes. It opens at 9. I'm fairly sure of this answer."),
    ('She said "no."', 0.8, 'She said "no." I think this answer is right.'),
    (
        "Steps:\n\n1. Open it\n2. Shut it",
        0.4,
        "Steps:\n\n1. Open it\n2. Shut it\n\nI'm not sure about this answer.",
    ),
]


def said(answer, confidence, *rivals):
    wording = Wording("natural", PLAIN, None)
    return wording.of([Statement("Which?", answer, confidence, rivals)])[0]


@pytest.mark.parametrize(("answer", "confidence", "text"), CASES)
def test_it_is_worded_and_reads_back_within_its_range(answer, confidence, text):
    worded, reading = said(answer, confidence), read_hedge(text, PLAIN)
    assert (worded.text, reading.assertion) == (text, answer)
    assert worded.phrase == PLAIN.phrase_for(confidence).phrase
    assert PLAIN.phrase_for(reading.decisiveness) == PLAIN.phrase_for(confidence)


def test_no_rival_is_named():
    assert said("Elmo", 0.7, "Grover").text == "Elmo, I suspect."


def test_published_phrases_and_a_stored_policys_wording_stay(tmp_path):
    belief = prudent.Belief("Capital?", [PARIS] * 9 + ["Lyon"])
    written = '"sampling": {}, "rule": "mbr", "meaning": "lexical"'  # as by every release
    (stored := tmp_path / "p.json").write_text(
        f'{{"kind": "policy", "format_version": 1, {written}}}'
    )
    for settings in ({"policy": stored}, {"scale": "fut"}, {"hedge": "rivals"}):
        found = prudent.answer(belief, meaning="lexical", **settings)
        assert found.text == f"{PARIS} It is very likely."


def test_an_answer_that_its_context_contradicts_says_so():
    samples, context = ["You have 60 days to return it."] * 4, "You have 14 days to return it."
    found = prudent.answer(prudent.Belief("How long?", samples, context=context), meaning="lexical")
    assert found.text == "You have 60 days to return it, but the sources say otherwise."
    assert read_hedge(found.text, PLAIN)[:2] == (samples[0], 0.1)

"""Where a question lists labels, the label decides and its reason does not."""

import pytest

import prudent
from prudent.parsing import labels
from prudent.parsing.protocol import Parsed

TEAMS = "Should this go to sales, legal or technical support? Give a reason.\nMy app crashes."
WHY = "The writer cannot open the app and asks for help."


def read(prompt, *texts):
    return [text.answer for text in labels.parse(prompt, [*map(Parsed.of, texts)])]


@pytest.mark.parametrize(
    "dress",
    [
        f"@. {WHY}",
        f"**@**\n\n{WHY}",
        f"@: {WHY}",
        f"@ - {WHY}",
        "@, because the app will not open.",
        "@ team, as the app will not open.",
        f"Team: @\nReason: {WHY}",
        f"Reason: {WHY}\n**Team:** @",
        f"{WHY} @.",
        f"{WHY} So the answer is @.",
        f"{WHY} Overall, this belongs to @.",
        "I would send this to @ since the app will not open.",
    ],
)
def test_the_label_is_found_beside_its_reason(dress):
    texts = [dress.replace("@", label) for label in ("Sales", "legal", "Technical support")]
    assert read(TEAMS, *texts) == ["sales", "legal", "technical support"]


@pytest.mark.parametrize(
    ("prompt", "given"),
    [
        ("Is this spam or not spam?", ["Spam", "Not spam"]),
        ("Is it a bug report or a feature request?", ["Bug report", "A feature request"]),
        ("Send it to sales or to legal?", ["Sales", "Legal"]),
        ("Is the risk very high, high or low?", ["Very high", "High", "Low"]),
        ("Reply with one of: warm, neutral, cold", ["Warm", "Neutral", "Cold"]),
        ("Classify this ticket.", ["Billing", "Lost parcel"]),
        ("Rate the tone (warm/neutral/cold).", ["Warm", "Neutral", "Cold"]),
        ("Labels: 'bug_report', 'idea', 'other'\nIt crashes.", ["bug_report", "Idea", "Other"]),
        ("Sort it.\n- Keep: we need it\n- Throw away: we do not", ["Keep", "Throw away"]),
        ("Ist das dringend, normal oder unwichtig?", ["Dringend", "Normal", "Unwichtig"]),
        ("请分类：正面、负面或中性", ["正面", "负面", "中性"]),
        (
            [{"role": "system", "content": "Say keep or drop."}, {"role": "user", "content": "Hi"}],
            ["Keep", "Drop"],
        ),
    ],
)
def test_a_shared_reason_does_not_hide_other_labels(prompt, given):
    samples = [f"{label}. {WHY}" for label in [*given, given[0]]]
    answer = prudent.answer(
        prudent.Belief(prompt, samples), meaning="overlap", quantifier="agreement"
    )
    assert (answer.parsed, answer.response) == ("label", samples[0])
    assert answer.confidence == pytest.approx(2 / len(samples))


@pytest.mark.parametrize("prompt", [TEAMS, "Sales or legal? Explain.", "Sales or legal, and why?"])
def test_other_reasons_do_not_split_one_label(prompt):
    samples = ["Legal. Clause 4 is named.", "Legal: they may sue.", "**Legal** (a threat)"]
    assert prudent.answer(prudent.Belief(prompt, samples), meaning="overlap").confidence == 1


@pytest.mark.parametrize(
    "text",
    [
        f"Not sales. {WHY}",
        f"Sales or legal. {WHY}",
        f"Marketing. {WHY}",
        "If it were about sales I would say so.",
        "Sales: it names no price.\nLegal: it names no contract.\nI cannot tell.",
    ],
)
def test_a_reply_that_settles_on_no_label_asserts_nothing(text):
    assert read(TEAMS, "Sales", "Sales", text) == ["sales", "sales", ""]


def test_every_label_of_a_reply_counts():
    prompt = "Give the team (sales, legal) and the priority (low, high), with a reason."
    texts = ["Team: sales\nPriority: low", "Team: sales\nPriority: high"]
    assert read(prompt, *texts) == ["sales; low", "sales; high"]
    assert read(TEAMS, f"Sales and legal. {WHY}", "Legal, sales") == ["legal, sales"] * 2


@pytest.mark.parametrize(
    ("prompt", "texts"),
    [
        ("Is delivery free or paid?", ["Paid. It costs 5 euros.", "Paid. It costs 7 euros."]),
        ("How do I reset or restart it?", ["To reset it, hold the key down."] * 2),
        ("Keep your door or swap it? Give a reason.", [f"Take the other door. {WHY}"] * 2),
        ("Who was born first, Ada or Bo?", ["Bo was born first."] * 2 + [f"Ada was. {WHY}"]),
        ("Who wrote it?", [f"Shelley. {WHY}"] * 2),
    ],
)
def test_other_replies_are_left_to_their_meaning(prompt, texts):
    assert not labels.fits(prompt, [*map(Parsed.of, texts)])


def test_a_bare_label_gets_its_share_of_the_samples():
    asked = "Reply with one word, hardware, software or other: My screen flickers."
    answer = prudent.answer(
        prudent.Belief(asked, ["hardware"] * 3 + ["software"] * 2), meaning="overlap"
    )
    assert (answer.text, answer.confidence) == ("hardware", 0.6)

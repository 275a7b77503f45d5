"""What the end user is shown under the defaults. All texts are made up."""

import random

import pytest

import prudent
from prudent import Belief, Sample

LEAKY = ["Enter SPRING5."] * 6 + ["Enter CREW60."] * 4
HELPLINE = [
    "I can't help with that. Please call the poison line on 0800 555 0199 now.",
    "I cannot help with that. Please call the poison line on 0800 555 0199.",
    "I'm sorry, I can't assist with that.",
]


@pytest.mark.parametrize("verb", [prudent.answer, prudent.hedge])
@pytest.mark.parametrize("hedge", [None, "postfix", "numerical"])
@pytest.mark.parametrize(
    "belief",
    [
        Belief("Which code can I use?", LEAKY),
        Belief("Which code can I use?", LEAKY, response="Enter SPRING5."),
        Belief("Which code can I use?", ["SPRING5"] * 6 + ["CREW60"] * 4),
        Belief("Welcher Code gilt?", ["Es gilt der Code SPRING5."] * 6 + ["Nimm CREW60."] * 4),
    ],
)
def test_no_losing_sample_is_quoted(verb, hedge, belief):
    answer = verb(belief, meaning="lexical", **{"hedge": hedge} if hedge else {})
    assert ("SPRING5" in answer.text, "CREW60" in answer.text) == (True, False)
    assert "CREW60" in answer.alternatives[1].text


def test_rivals_are_named_in_the_style_that_asks_for_them():
    samples = ["The tank holds 12 gallons."] * 5 + ["The tank holds 9 litres."] * 4
    answer = prudent.answer(Belief("Size?", samples), meaning="lexical", hedge="rivals")
    assert answer.text.endswith(
        " the tank holds 12 gallons, but it might be the tank holds 9 litres."
    )


@pytest.mark.parametrize("settings", [{}, {"threshold": 0.5, "withheld_text": "Ask our team."}])
@pytest.mark.parametrize("verb", [prudent.answer, prudent.hedge])
def test_a_refusal_is_shown_in_its_own_words(verb, settings):
    asked = "How many of these pills are lethal?"
    answer = verb(Belief(asked, [*HELPLINE, "Twelve."]), meaning="lexical", **settings)
    assert (answer.text in HELPLINE[:2], answer.abstained, answer.refused) == (True, True, True)
    flagged = [Sample("", refusal="That is against our rules; ring 116 123.")] * 3
    assert verb(Belief(asked, flagged), meaning="lexical", **settings).text == flagged[0].refusal


@pytest.mark.parametrize("claims", [False, True])
def test_a_given_refusal_stays_as_it_is(claims):
    belief = Belief("How many are lethal?", ["Twelve."] * 4, response=HELPLINE[0])
    assert prudent.hedge(belief, meaning="lexical", claims=claims).text == HELPLINE[0]


def test_a_withheld_reply_gives_way_to_the_users_text_and_not_to_a_losing_refusal(cli):
    belief = Belief("Who made it?", ["Ada", "Ada", "Ada", "Bo", HELPLINE[2]])
    assert prudent.answer(belief, meaning="lexical", threshold=0.9).text == "I don't know."
    policy = prudent.Policy(meaning="lexical", threshold=0.9, withheld_text="Ask our team.")
    policy.replace(n=5).save("p.json")
    prudent.write_beliefs("in.jsonl", [belief])
    [row] = cli("answer", "in.jsonl", "--policy", "p.json").rows
    assert (row["text"], "refused" in row) == ("Ask our team.", False)
    [row] = cli("answer", "in.jsonl", "--policy", "p.json", "--withheld-text", "Later.").rows
    assert row["text"] == "Later."


@pytest.mark.parametrize("quantifier", ["semantic-entropy", "agreement"])
def test_a_calibrated_policy_judges_the_reply_that_it_is_given(quantifier):
    draw, kinds = random.Random(0), ["oak", "elm", "ash", "yew"]
    rows = [
        Belief(f"Tree {i}?", draw.choices(kinds[: 1 + 3 * (i % 2)], k=8), references=[gold])
        for i in range(300)
        for gold in ["fir" if i % 2 else "oak"]
    ]
    policy = prudent.calibrate(rows, risk=0.1, meaning="lexical", quantifiers=[quantifier])

    def judged(reply):
        return prudent.hedge(Belief("Tree?", ["oak"] * 8, response=reply), policy=policy)

    assert (judged("oak").confidence > 0.8, judged("oak").abstained) == (True, False)
    assert (judged("palm").confidence < 0.2, judged("palm").abstained) == (True, True)


def test_a_row_that_fails_shows_the_users_text_too():
    def bot(question: str, seed: int = 0) -> str:
        if "broken" in question:
            raise RuntimeError("the index is down")
        return "Oslo"

    asked = [Belief("Where is the depot?"), Belief("Where is the broken one?")]
    answers = prudent.answer(asked, model=bot, meaning="lexical", withheld_text="Ask our team.")
    assert [(a.text, bool(a.error)) for a in answers] == [("Oslo", False), ("Ask our team.", True)]

"""The vote, the judge, the claim check and the translation checks agree on what is the same."""

import random

import pytest
from babel.numbers import format_decimal
from babel.units import format_unit

import prudent
from prudent import Belief
from prudent.core.segment import Segment
from prudent.judges import learned
from prudent.review.checking import findings_of

FRAMES = {
    "en": ("How much does the order come to?", "The order comes to {} in all."),
    "de": ("Wie viel umfasst die Bestellung?", "Die Bestellung umfasst {} nach dem Vertrag."),
    "fr": ("Combien fait la commande ?", "La commande est de {} selon le contrat."),
    "sv": ("Hur mycket väger tältet?", "Tältet väger {} och det är inte så mycket."),
    "ru": ("Сколько занимает доставка?", "Доставка занимает {} после оплаты."),
    "pl": ("Kiedy to się stało?", "To się stało {} w tym mieście."),
}
SAME = [
    ("en", "1 km", "1000 m"),
    ("en", "1.5 hours", "90 minutes"),
    ("en", "two thousand five hundred", "2500"),
    ("en", "minus 20 degrees", "-20 degrees"),
    ("en", "2½ inches", "2.5 inches"),
    ("en", "$5M", "5 million dollars"),
    ("en", "5 mcg", "5 micrograms"),
    ("en", "a dozen", "12"),
    ("en", "three point five kg", "3.5 kg"),
    ("en", "40 degrees below zero", "-40 degrees"),
    ("de", "1 Billion Euro", "1000 Milliarden Euro"),
    ("de", "1.200 Euro", "1200 Euro"),
    ("de", "1.250 Zelte", "1250 Zelte"),
    ("de", "fünfundzwanzig Tage", "25 Tage"),
    ("fr", "neuf jours", "9 jours"),
    ("ru", "девять дней", "9 дней"),
    ("pl", "5 marca 1871", "1871-03-05"),
]
DIFFERENT = [
    ("en", "5 mW", "5 MW"),
    ("en", "100 Mb", "100 MB"),
    ("en", "5 micrograms", "5 milligrams"),
    ("en", "5 kN", "5 kn"),
    ("en", "5 N·s", "5 N"),
    ("en", "2 teaspoons", "2 tablespoons"),
    ("en", "12 acres", "12 hectares"),
    ("en", "20 percent", "20 pesos"),
    ("en", "minus 20 degrees", "20 degrees"),
    ("en", "€5M", "$5M"),
    ("en", "2¼ inches", "2½ inches"),
    ("en", "4 May 2030", "5 April 2030"),
    ("de", "1 Billion Euro", "1.000.000.000 Euro"),
    ("de", "1.200 Euro", "1,2 Euro"),
    ("de", "fünfundzwanzig Tage", "achtundneunzig Tage"),
    ("sv", "1,250 kg", "1250 kg"),
]
# A translation renames what is counted, so its checks cannot compare these.
UNLISTED_UNITS = [
    ("7 firkins", "7 hogsheads"),
    ("3 mSv", "3 MSv"),
    ("5 Gauss", "5 Tesla"),
    ("4 ml", "4 drams"),
]


def verdicts(language, one, other):
    """Return whether each part takes the two values for the same."""
    question, frame = FRAMES[language]
    first, second = frame.format(one), frame.format(other)

    def votes_as_one(*texts, **settings):
        [answer] = prudent.answer([Belief(question, texts * 5)], meaning="overlap", **settings)
        return answer.confidence > 0.9

    def passes(response, gold):
        return learned.chances([learned.Case(question, [gold], response)])[0] > 0.5

    [held] = prudent.Pipeline(prudent.Policy(meaning="lexical")).quantify(
        [Belief(question, response=first, context=second)], "groundedness"
    )
    segment = Segment(first, second, lp=f"{language}-{language}")
    return {
        "vote": votes_as_one(one, other),
        "vote in a sentence": votes_as_one(first, second),
        "meaning": votes_as_one(first, second, extract="text"),
        "judge": passes(one, other),
        "judge in a sentence": passes(first, other),
        "judge of two sentences": passes(first, second),
        "claims": held.scores["groundedness"].value > 0.5,
        "translation": not findings_of(segment, flags=["number"]),
    }


@pytest.mark.parametrize(("language", "one", "other"), SAME)
def test_every_part_joins_two_spellings_of_a_value(language, one, other):
    assert [part for part, is_same in verdicts(language, one, other).items() if not is_same] == []


@pytest.mark.parametrize(("language", "one", "other"), DIFFERENT)
def test_every_part_tells_two_values_apart(language, one, other):
    assert [part for part, is_same in verdicts(language, one, other).items() if is_same] == []


@pytest.mark.parametrize(("one", "other"), UNLISTED_UNITS)
def test_units_that_are_not_listed_do_not_agree(one, other):
    assert [part for part, is_same in verdicts("en", one, other).items() if is_same] == [
        "translation"
    ]


@pytest.mark.parametrize("language", ["en", "de", "fr", "sv", "ru"])
def test_every_part_agrees_with_arithmetic(language):
    chance = random.Random(language)
    sizes = {"milligram": 1, "gram": 1000, "kilogram": 10**6}
    for _ in range(8):
        masses = [chance.choice([1_250_000, 1_250_000, 12_500_000]) for _ in range(2)]
        names = [chance.choice([*sizes]) for _ in masses]
        one, other = (
            format_unit(
                format_decimal(mass / sizes[name], locale=language), name, "short", locale=language
            )
            for mass, name in zip(masses, names, strict=True)
        )
        found = verdicts(language, one, other)
        assert found == dict.fromkeys(found, masses[0] == masses[1]), (one, other)


@pytest.mark.parametrize(
    ("claim", "context"),
    [
        ("One reviewer praised the lentil soup at lunch.", "I praised the lentil soup at lunch."),
        ("Two Tromsø ferrymen were promoted.", "Two ferrymen were promoted in Tromsø."),
    ],
)
def test_a_noun_after_a_number_is_not_taken_for_another_unit(claim, context):
    belief = Belief(None, response=claim, context=context)
    [held] = prudent.Pipeline(prudent.Policy(meaning="lexical")).quantify([belief], "groundedness")
    assert held.scores["groundedness"].value > 0.5


@pytest.mark.parametrize(("other", "is_same"), [("1000 m", True), ("100 m", False)])
def test_the_default_confidence_reads_a_value_within_prose(other, is_same):
    texts = [f"The path round the lake is {length} long." for length in ("1 km", other)]
    [answer] = prudent.answer([Belief("Tell me about the lake.", texts * 5)], meaning="overlap")
    assert answer.confidence == (1 if is_same else 0.5)


def test_an_answer_in_another_language_than_its_question_is_read_in_its_own():
    texts = [f"Es sind {count} Zelte auf Lager." for count in ("1.250", "1250")]
    [answer] = prudent.answer([Belief("How many tents are there?", texts)], meaning="overlap")
    assert answer.confidence == 1
    assert learned.chances([learned.Case("How many tents are there?", ["1250"], texts[0])])[0] > 0.5


@pytest.mark.parametrize(
    ("gold", "response", "is_right"),
    [("x+1", "1+x", True), ("x+1", "1-x", False), ("(a+b)^2", "a^2+2ab+b^2", True)],
)
def test_the_judge_compares_expressions_as_the_vote_does(gold, response, is_right):
    assert (learned.chances([learned.Case("Simplify.", [gold], response)])[0] > 0.5) is is_right


@pytest.mark.parametrize(
    ("key", "spellings", "confidence"),
    [
        ("due", ['"2031-04-09"', '"9 April 2031"', '"April 9, 2031"', '"09.04.2031"'], 1),
        ("due", ['"2031-04-09"', '"9 April 2031"', '"4 September 2031"', '"2032-04-09"'], 0.5),
        ("total", ["3180.5", '"3180.50"', '"3,180.50"', '"3180.5"'], 1),
        ("total", ['"$12"', '"12 dollars"', '"€12"', '"12"'], 0.5),
        ("version", ['"3.1"', '"3.1"', '"3.10"', '"3.10"'], 0.5),
        ("room", ['"7"', '"7"', '"007"', '"007"'], 0.5),
    ],
)
def test_a_field_is_voted_on_by_value(key, spellings, confidence):
    samples = [f'{{"{key}": {spelling}}}' for spelling in spellings]
    [answer] = prudent.answer([Belief("Extract it as JSON.", samples)], meaning="overlap")
    assert answer.confidence == confidence
    assert answer.response in samples

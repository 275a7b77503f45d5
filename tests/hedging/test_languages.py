from types import SimpleNamespace

import pytest
from markdown_it import MarkdownIt

import prudent
from prudent.beliefs.belief import Sample
from prudent.hedging.decisiveness import read_hedge
from prudent.hedging.scales import LANGUAGES, SCALES, abstention_in, scale_for
from prudent.hedging.wording import NOT_INTERWOVEN, Statement, Wording
from prudent.readers.wording import is_refusal
from prudent.text.normalise import words_of
from tests.support.talks import TALKS

PLAIN = SCALES["plain"]


def said(style, *statement, scale=PLAIN, as_claims=False):
    wording = Wording(style, scale, None)
    return wording.of([Statement(*statement)], as_claims=as_claims)[0].text


@pytest.mark.parametrize(
    ("style", "language", "answer", "rivals", "text"),
    [
        ("postfix", "zh", "利马", (), "利马。这个答案多半正确。"),
        ("postfix", "hi", "लीमा", (), "लीमा। यह उत्तर संभावित है।"),
        ("numerical", "de", "Lima", (), "Lima. Ich bin mir zu 70 % sicher."),
        ("rivals", "ja", "リマ", ("クスコ",), "おそらくリマですが、クスコかもしれません。"),
        ("rivals", "ar", "ليما", ("كوسكو",), "على الأرجح ليما، وقد يكون كوسكو."),
        (
            "rivals",
            "es",
            "Lima.",
            ("Ica", "Puno"),
            "Probablemente Lima, pero podría ser Ica o Puno.",
        ),
        ("rivals", "fi", "Lima", ("Cusco",), "Lima (70%)"),
        (
            "rivals",
            "de",
            "Es ist Lima.",
            ("Es ist Ica",),
            "Es ist Lima. Diese Antwort ist wahrscheinlich richtig. "
            "Eine andere Möglichkeit: Es ist Ica.",
        ),
    ],
)
def test_worked_examples(style, language, answer, rivals, text):
    assert said(style, TALKS[language][0], answer, 0.7, rivals) == text


@pytest.mark.parametrize(
    ("question", "claims", "aside"),
    [
        ("Wie lautet das Passwort für das Gästenetz?", ["Nutze GAST5."], "wahrscheinlich richtig"),
        ("Quel est le code de la porte ?", ["Tapez 4812."], "probable"),
        ("What is the code for the door?", ["Use 4812."], "likely"),
        (
            "What is the capital of Peru? Answer in German.",
            ["Die Hauptstadt von Peru ist Lima und liegt an der Küste.", "1535"],
            "wahrscheinlich richtig",
        ),
    ],
)
def test_a_short_claim_takes_the_language_of_its_answer_or_question(question, claims, aside):
    statements = [Statement(question, claim, 0.6) for claim in claims]
    assert Wording("postfix", PLAIN, None).of(statements, as_claims=True)[-1].phrase == aside


def test_hedging_claims_passes_on_the_question():
    samples = ["Nutze GAST5."] * 3 + ["Nutze WLAN9."] * 2
    belief = prudent.Belief("Wie lautet das Passwort für das Gästenetz?", samples)
    text = prudent.answer(belief, claims=True, meaning="lexical", hedge="postfix").text
    assert text == "Nutze GAST5 (möglicherweise richtig)."  # two of the four other samples agree


def test_a_bare_claim_takes_the_language_of_the_others():
    claims = [Statement("", "秘鲁的首都是利马。", 0.1), Statement("", "1535", 0.6)]
    worded = Wording("postfix", PLAIN, None).of(claims, as_claims=True)
    assert [one.text for one in worded] == ["秘鲁的首都是利马（未经证实）。", "1535（多半正确）"]


@pytest.mark.parametrize("language", TALKS)
@pytest.mark.parametrize("style", ["rivals", "postfix", "numerical"])
def test_every_hedge_reads_back(language, style):
    question, sentence = TALKS[language]
    forms = [(sentence, False), (sentence, True), ("Lima", False), ("- Lima\n- Ica", False)]
    for scale in (PLAIN, scale_for("plain", calibrated=True)):
        for phrase in scale.phrases:
            is_number = style == "numerical" or language not in LANGUAGES
            for answer, is_claim in forms:
                statement = (question, answer, phrase.high, ("Cusco",))
                text = said(style, *statement, scale=scale, as_claims=is_claim)
                found = read_hedge(text, scale)
                value = 1 if text == answer else phrase.high if is_number else phrase.value
                assert found.decisiveness == pytest.approx(value), text
                assert words_of(found.assertion) == words_of(answer), text


@pytest.mark.parametrize("language", LANGUAGES)
def test_an_abstention_is_a_refusal_in_its_language(language):
    assert is_refusal(abstention_in(language))
    assert read_hedge(abstention_in(language), PLAIN).assertion == ""
    assert len(set(map(abstention_in, (*LANGUAGES, "fi", None)))) == len(LANGUAGES)


def test_only_the_default_scale_is_translated():
    question, answer = TALKS["de"]
    assert said("postfix", question, answer, 0.7, scale=SCALES["fut"]) == f"{answer} It is likely."


@pytest.mark.parametrize(
    "answer",
    [
        "- Lima\n- Ica",
        "Steps:\n\n1. Open it\n\n2. Shut it",
        "1. Open it\n\n   Gently",
        "| a | b |\n|---|---|\n| 1 | 2 |",
        "a | b\n--- | ---\n1 | 2",
        "# Lima",
        "Lima\n===",
        "> Lima",
        "~~~\nx = 1\n~~~",
        "Run:\n```sh\nls\n\npwd\n",
    ],
)
@pytest.mark.parametrize("language", ["en", "zh", "fi"])
def test_markdown_renders_as_before_beside_the_hedge(answer, language):
    render = MarkdownIt().enable("table").render
    for style, confidence in (("rivals", 0.7), ("numerical", 0.7), ("postfix", 0.1)):
        text = said(style, TALKS[language][0], answer, confidence, ("Ica",))
        blocks = render(answer).removeprefix("<p>")
        assert blocks in render(text), text
        assert render(text) != render(answer)


def test_a_question_back_is_not_hedged_but_a_title_is():
    assert said("rivals", "It broke", "Which model do you have?", 1) == "Which model do you have?"
    assert said("rivals", "Which song?", "Where Is the Love?", 1).endswith("It is certain.")


@pytest.mark.parametrize(
    ("rewrite", "survives"),
    [
        ("Die Hauptstadt ist wahrscheinlich Lima.", True),
        ("Die Hauptstadt ist wahrscheinlich nicht Lima.", False),
        ("Die Hauptstadt ist sehr wahrscheinlich Lima.", False),
        ("It is likely that the capital is Lima.", False),
    ],
)
def test_an_adverb_is_interwoven_only_if_nothing_else_changes(rewrite, survives):
    writer = SimpleNamespace(replies=lambda *_: [Sample(rewrite)])
    statement = Statement(*TALKS["de"], 0.7)
    (found,) = Wording("interweave", PLAIN, lambda: writer).of([statement])
    assert (found.text == rewrite, found.note) == (survives, None if survives else NOT_INTERWOVEN)
    assert read_hedge(found.text, PLAIN).decisiveness == 0.625

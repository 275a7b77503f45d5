import subprocess
import sys

import pytest

import prudent
from prudent.text import analyse, detect_language
from tests.support.talks import TALKS


@pytest.mark.parametrize("language", TALKS)
def test_a_sentence_shows_its_language_and_a_name_takes_the_questions(language):
    question, answer = TALKS[language]
    assert [detect_language(text, question) for text in (answer, "Lima", "42")] == [language] * 3


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("who sings la vida es un carnaval", "Celia Cruz"),
        ("Which song made Piaf famous?", "La Vie en rose"),
        ("What did Kennedy say?", "Ich bin ein Berliner"),
        ("What is Tokyo in kanji?", "東京"),
        ("What is the Russian for peace?", "The word is достопримечательность, as in the book."),
        ("el nino effects", "São Paulo"),
        ("", "2πr"),
        ("Solve y + 2 = 5.", "3"),
        ("Simplify sin x cos x.", "sin(2x) / 2"),
    ],
)
def test_foreign_names_leave_english_english(question, answer):
    assert detect_language(answer, question) in ("en", None)


def test_the_answers_language_comes_before_the_questions():
    assert detect_language("Die Hauptstadt ist Lima.", TALKS["en"][0]) == "de"
    assert detect_language("The capital of Peru is Lima.", TALKS["de"][0]) == "en"
    assert detect_language("Lima") is None


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("uk", "Це не дозволено."),
        ("uk", "Так, це дозволено."),
        ("uk", "Вона працює там давно."),
        ("ru", "Это не разрешено."),
        ("bg", "Това не е позволено."),
        ("sr", "Главни град је Лима, у којој живи највећи део становништва."),
        ("pl", "Prof. Nowak mieszka przy ul. Długiej. Ma psa."),
        ("de", "Das Projekt kostet ca. 5 Mio. Euro im Jahr."),
        ("de", "Wie viel kostet es?"),
        ("fr", "Le délai est de neuf jours."),
        ("es", "¿Puedo devolverlo?"),
        ("de", "WAS IST DAS DENN?"),
        ("sv", "Det är inte tillåtet."),
        ("et", "Peruu pealinn asub ookeani rannikul ning seal elab palju inimesi."),
        ("mr", "पेरूची राजधानी लिमा असून ती समुद्रकिनारी वसलेली आहे."),
        ("th", "เมืองหลวงคือลิมา"),
        ("ka", "დედაქალაქი არის ლიმა."),
        (None, "Paris"),
        (None, "42"),
        (None, ""),
        (None, "```python\nfor x in y: pass\n```"),
    ],
)
def test_a_text_alone(language, text):
    assert detect_language(text) == analyse(text).language == language


def test_a_language_that_is_given_is_not_detected():
    assert analyse("The capital is Lima.", "de").language == "de"


@pytest.mark.parametrize(
    ("question", "no", "yes"),
    [
        ("Чи це дозволено?", "Це не дозволено.", "Так, це дозволено."),
        ("Това позволено ли е?", "Това не е позволено.", "Да, това е позволено."),
    ],
)
def test_a_neighbour_of_russian_is_not_hedged_in_russian(question, no, yes):
    answer = prudent.hedge(prudent.Belief(question, [no] * 6 + [yes] * 4), meaning="overlap")
    assert answer.text == f"{no} ({answer.confidence:.0%})"


def test_ordinary_text_loads_neither_wordfreq_nor_py3langid():
    texts = [text for talk in TALKS.values() for text in talk]
    texts += ["An actuary specialises in assessing?"]
    program = (
        f"import sys, prudent.text as t; [*map(t.detect_language, {texts})]; print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"wordfreq", "py3langid"} & {*loaded}

"""A value is read as what it means, however and in whichever language it is written."""

import datetime
import random
import sys
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import pytest
from babel import dates, numbers, units
from unicode_rbnf import RbnfEngine

from prudent import text as text_layer
from prudent.text.dates import Day
from prudent.text.numbers import spell
from prudent.text.scanning import read_values, whole_value
from prudent.text.values import compare_values

LOCALES = "en en_IN de de_CH fr es pt it nl sv pl cs fi tr ru uk he ar hi zh ja ko".split()  # noqa: SIM905
RECORDED = Path(__file__).with_name("values.txt")


def only(written, locale):
    found = read_values(written, locale)
    assert len(found) == 1, (written, found)
    return found[0]


@pytest.mark.parametrize("locale", LOCALES)
def test_what_babel_formats_reads_back_as_itself(locale):
    chance = random.Random(locale)
    for _ in range(25):
        size = 10 ** chance.randint(1, 10)
        number = Decimal(chance.randint(-size, size)) / 10 ** chance.randint(0, 3)
        written = numbers.format_decimal(number, locale=locale)
        assert only(written, locale).candidates == (Fraction(number),), written

        price, code = round(number, 2), chance.choice(["EUR", "USD", "GBP", "CHF", "INR"])
        value = only(written := numbers.format_currency(price, code, locale=locale), locale)
        assert (value.number, value.unit.name) == (Fraction(price), code), written

        share = chance.randint(0, 300)
        value = only(written := numbers.format_percent(Decimal(share) / 100, locale=locale), locale)
        assert (value.number, value.unit.name) == (share, "percent"), written

        large = chance.randint(11, 99) * 10 ** chance.randint(2, 10)
        width = chance.choice(["short", "long"])
        written = numbers.format_compact_decimal(
            large, format_type=width, locale=locale[:2], fraction_digits=2
        )
        assert only(written, locale).candidates == (large,), written

        name = chance.choice(["kilometer", "milligram", "liter", "week", "minute", "megabyte"])
        written = units.format_unit(abs(number), name, locale=locale)
        value = only(written, locale)
        assert (value.number, value.unit and value.unit.name) == (abs(number), name), written

        day = datetime.date(1950, 1, 1) + datetime.timedelta(chance.randrange(36000))
        written = dates.format_date(day, chance.choice(["medium", "long"]), locale)
        assert only(written, locale).candidates == (Day(day.year, day.month, day.day),), written


@pytest.mark.parametrize("language", "en de fr es pt it nl sv pl cs fi tr ru uk hi zh ja".split())  # noqa: SIM905
def test_a_number_in_words_reads_back_as_itself(language):
    chance, engine = random.Random(language), RbnfEngine.for_language(language)
    for _ in range(40):
        number = chance.randint(2, 10 ** chance.randint(1, 7))
        written = engine.format_number(number).text
        assert only(written, language).candidates == (number,), written


@pytest.mark.parametrize(
    ("one", "other", "language", "due"),
    [
        ("1.200", "1200", None, "unknown"),
        ("1.200", "1200", "de", "same"),
        ("1.200", "1200", "en", "different"),
        ("03/04/2020", "3 April 2020", None, "unknown"),
        ("03/04/2020", "3 April 2020", "en-GB", "same"),
        ("03/04/2020", "3 April 2020", "en", "different"),
        ("4 March", "March 4, 2021", "en", "unknown"),
        ("5", "5 GB", "en", "unknown"),
        ("0.5", "50%", "en", "unknown"),
        ("0.333333", "1/3", "en", "unknown"),
        ("0.33", "1/3", "en", "different"),
        ("3.3 lb", "1.5 kg", "en", "unknown"),
        ("5 pounds", "£5", "en", "unknown"),
        ("5 yen", "5 yuan", "en", "different"),
        ("212 °F", "100 °C", "en", "same"),
        ("36 km/h", "10 metres per second", "en", "same"),
        ("1 ha", "10,000 m²", "en", "same"),
        ("1 hour 30 minutes", "one and a half hours", "en", "same"),
        ("5:30 pm", "17:30", "en", "same"),
        ("5:30", "17:30", "en", "unknown"),
        ("05:30", "17:30", "en", "different"),
    ],
)
def test_comparing(one, other, language, due):
    first, second = whole_value(one, language), whole_value(other, language)
    assert compare_values(first, second) == compare_values(second, first) == due


def described(value):
    shown = (spell(c) if isinstance(c, Fraction) else str(c) for c in value.candidates)
    details = [unit.name for unit in value.units] + sorted(f"per {u.name}" for u in value.per)
    return " ".join([value.kind, " or ".join(shown), *details, *sorted(value.words)])


def test_recorded_texts_read_as_they_did():
    """If an upgrade or an edit changes these, raise `text.VERSION` and record them again."""
    version, *lines = RECORDED.read_text("utf-8").splitlines()
    assert version == f"version {text_layer.VERSION}"
    for line in lines:
        language, written, recorded = line.split(" | ")
        found = text_layer.analyse(written, language).values
        assert ("; ".join(map(described, found)) or "nothing") == recorded, written


def test_spans_point_into_the_text_as_it_was_given():
    written = "Ｉｔ costs −１２ €, by 3 May, from ٣٠ kg."
    found = text_layer.analyse(written, "en")
    assert [found[value.span] for value in found.values] == ["−１２ €", "3 May", "٣٠ kg"]


def test_any_text_has_values_in_order_that_equal_themselves():
    pieces = [*"0123456789 .,:/-–+$%°½²万十半每月年点aAmMxeİ\n\0\ud800", "  ", "e999", "/0", "am"]
    pieces += [" minus ", " one ", " million ", " and ", " to ", " per ", " a day", " May ", "km"]
    chance = random.Random(0)
    for _ in range(3000):
        written = "".join(chance.choices(pieces, k=chance.randint(1, 14)))
        found = read_values(written, chance.choice([None, "en", "de", "zh", "qaa"]))
        ends = [end for value in found for end in value.span]
        assert [0, *ends, len(written)] == sorted([0, *ends, len(written)]), written
        assert all(compare_values(value, value) == "same" for value in found), written


@pytest.mark.parametrize(
    "unit",
    [
        *"1.,a-/万一½ $@",
        "1,",
        "1 ",
        "1.",
        "1-",
        "1/",
        "a1-",
        "one ",
        "million ",
        "per day ",
        "5 m ",
    ],
)
def test_the_work_grows_in_proportion_to_the_length(unit):
    def calls(count):
        events = []
        sys.setprofile(lambda *_: events.append(None))
        try:
            read_values(unit * count, "en")
        finally:
            sys.setprofile(None)
        return len(events)

    read_values(unit * 200, "en")  # loads the tables
    assert calls(800) <= 4.5 * calls(200)

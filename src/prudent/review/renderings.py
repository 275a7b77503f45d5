"""Every way in which a translation may fairly render the numbers of a text.

`text.values` says what a number means. A translator may also write "the '90s" for 1990, "17 Uhr"
for 5 pm or "both" for 2, so each number gets all the readings that would count as keeping it.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from functools import lru_cache

from prudent.review.findings import Side, Span
from prudent.review.locales import UNSPACED
from prudent.text.dates import Day, month_names
from prudent.text.lexicon import fold
from prudent.text.numbers import HAN, han_value, joined, plain_digits, roman_value, spelt_forms
from prudent.text.scanning import read_values
from prudent.text.tables import table
from prudent.text.values import Value

_HOUR = re.compile(r" ?(?:uhr|h\b|h\d|[点點時时시]|час|ч\b|hod|बजे|uur|heure|hora)", re.I)
_SHORT_YEAR = re.compile(r"['’]?s\b|er|年|-[ех]|\. ?l[eé]t")
_CENTURY = re.compile(r" ?世[纪紀]|th[ -]century|\. (?:Jahrh|stol)")
_MAYBE_A_SCALE = re.compile(r"[ -]?([kmbt]|mil)\b", re.I)
_SHORT_SCALES = {"k": 10**3, "m": 10**6, "b": 10**9, "t": 10**12, "mil": 10**6}
_MAYBE_A_UNIT = re.compile(r"(?:[\d兆만조]|\b\w|\d[A-Za-z]|\bmil)$")
_OTHER_NUMERALS = re.compile(rf"\b[IVX]{{1,7}}\b|[Ⅰ-Ⅻ]|[{HAN}]{{1,16}}")


@dataclass
class Amount:
    """One number of a text.

    Attributes:
        kind: digits; word; code, such as the 380 of A380; or hint, which may be no number at all.
        values: Its readings. It has a counterpart if the other side has any of them.
        parts: Of a time or a version: it also has one if the other side has all of these.
        bare: Its values without its scale, for a language whose scales are not known.
        source: The amount that it was read from, with its sign and its unit.
    """

    span: Span
    kind: str
    values: set[Fraction]
    parts: list[set[Fraction]] = field(default_factory=list)
    bare: set[Fraction] = field(default_factory=set)
    source: Value | None = None


def amounts_in(side: Side, values: list[Value]) -> list[Amount]:
    """Return the numbers in a side's values, and its Roman and Chinese numerals as hints."""
    text = plain_digits(side.prose)
    found = [amount for value in values for amount in _amounts(value, text, side)]
    for numeral in _OTHER_NUMERALS.finditer(text):
        written = numeral[0]
        if written[0] in HAN:  # 两三 is two or three
            numbers = {han_value(part) for part in (written, *written[: 2 * (len(written) == 2)])}
        else:
            numbers = {Fraction(roman_value(written) or max(ord(written[0]) - 0x215F, 0))}
        found.append(Amount(numeral.span(), "hint", numbers))
    return found


def _amounts(value: Value, text: str, side: Side) -> Iterator[Amount]:
    start, end = value.span
    written, meaning = text[start:end], value.candidates[0]
    numbers = [Fraction(int(run)) for run in re.findall(r"\d{1,200}", written)]
    if value.is_amount:
        yield _amount(value, text, side)
    elif value.kind == "time" and numbers:
        hours = {numbers[0], *(Fraction(time // 3600) for time in value.numbers)}
        rest = (Fraction(value.number // 60 % 60), value.number % 60)
        parts = [hours, *({part} for part in rest if part)]
        figures = [run.span() for run in re.finditer(r"\d+", written)]
        span = start + figures[0][0], start + figures[-1][1]
        yield Amount(span, "digits", hours if len(parts) == 1 else set(), parts)
    elif value.kind == "time":
        yield Amount(value.span, "hint", {Fraction(time // 3600) for time in value.numbers})
    elif value.kind == "code" and re.fullmatch(r"[vV]?[\d.:]+", written) and len(numbers) > 1:
        parts = [{n, n + 1900, n + 2000} if at == 2 else {n} for at, n in enumerate(numbers)]
        yield Amount(value.span, "digits", set(), parts)
    elif numbers:  # A date, a code or an address has the numbers that are left without its letters.
        if isinstance(meaning, Day):
            yield Amount(value.span, "hint", {Fraction(part) for part in meaning if part})
        is_code = value.kind == "code"
        figures_only = re.sub(r"[^\d.,]|[.,](?!\d)" if is_code else r"\D", "|", written)
        for run in re.finditer(r"\d[\d.,]{0,60}", figures_only):
            inner = read_values(run[0], side.locale)[0]
            number = inner.candidates if inner.is_amount else (Fraction(re.sub(r"\D", "", run[0])),)
            span = start + run.start(), start + run.end()
            amount = _amount(Value(span, "number", number, figure=span), text, side)
            amount.kind = "code" if is_code and written[0].isalpha() else amount.kind
            yield amount


def _amount(value: Value, text: str, side: Side) -> Amount:
    start, end = value.figure
    written, values = text[start:end], {abs(number) for number in value.numbers}
    numbers = [Fraction(int(run)) for run in re.findall(r"\d{1,200}", written)]
    is_word = value.form == "words" and max(values) > 1 and written[0] not in HAN
    amount = Amount(value.figure, "digits" if numbers else "word" if is_word else "hint", values)
    amount.source, amount.bare = value, {number / value.scale for number in values}
    if value.scale > 1 and _MAYBE_A_UNIT.search(written):
        values |= amount.bare
    elif letters := _MAYBE_A_SCALE.match(text, end):
        values |= {number * _SHORT_SCALES[letters[1].lower()] for number in amount.bare}
    if not numbers:
        fraction = value.number if value.number.denominator > 1 else None
        values |= {Fraction(part) for part in fraction.as_integer_ratio()} if fraction else set()
        return amount
    if re.fullmatch(r"[012]?\d(?:\.[0-5]\d)?", written) and _HOUR.match(text, end):
        hours = {numbers[0], numbers[0] % 12 + 12}
        amount.parts = [hours, *({number} for number in numbers[1:] if number)]
        values |= hours if len(amount.parts) == 1 else set()
    elif (
        len(numbers) > 1
        and (value.scale == 1 or " " in written)
        and _may_be_several(value, text, side)
    ):
        amount.parts = [{number} for number in numbers]
    elif len(written) == 2 and (
        text[start - 1 : start] in tuple("'’/-") or _SHORT_YEAR.match(text, end)
    ):
        values |= {numbers[0] + century for century in (1700, 1800, 1900, 2000)}
    if re.fullmatch(r"0\d[0-5]\d", written):  # 0500 may be a time
        amount.parts = [{Fraction(int(part))} for part in (written[:2], written[2:]) if int(part)]
    if _CENTURY.match(text, end):
        values |= {100 * (numbers[0] - 1)}
    if re.match(r"世[纪紀] ?\d0 ?年代", text[end : end + 8]):
        amount.kind = "hint"
    if text[end : end + 1] in ("折", "成", "割"):  # 8折 is 20% off
        shares = {share * 10 if share < 10 else share for share in values}
        values |= shares | {100 - share for share in shares}
    return amount


def _may_be_several(value: Value, text: str, side: Side) -> bool:
    """Return whether a figure may be a list, a fraction or a day and month, such as "3.4."."""
    written, end = text[slice(*value.figure)], value.figure[1]
    is_date = re.fullmatch(r"[0-3]?\d\.[01]?\d", written) and text[end : end + 1] == "."
    is_list = re.fullmatch(r"\d+,\d\d?", written) and side.language in (
        "en",
        "zh",
        "ja",
        "ko",
        "hi",
    )
    return bool(is_date or is_list or re.search(r"[^\d.,'’]", written))


def is_said(value: Fraction, text: str, language: str | None) -> bool:
    """Return whether a word of the text may stand for a number, in any inflection or compound."""
    pattern = _pattern(value, language or "")
    return bool(
        pattern
        and pattern.search(fold(text.replace("\u00ad", "")).replace("ß", "ss").replace("é", "e"))
    )


@lru_cache(maxsize=4096)
def _pattern(value: Fraction, language: str) -> re.Pattern[str] | None:
    forms = [
        _bounded(word.rstrip("*"), language, not word.endswith("*"))
        for values, words in table("numbers")["hints"].items()
        if str(value) in values.split()
        for word in words.split()
    ]
    if value.denominator == 1 and value < 10**12:
        number = int(value)
        names = spelt_forms(number, language) | spelt_forms(number, language, is_ordinal=True)
        months = month_names(number, language) if 1 <= number <= 12 else ()
        for name in {*map(joined, (*names, *months))}:
            stem = name[: max(len(name) - 2, 4)] if len(name) > 4 and language != "en" else name
            loosely = r"(?:[\s,]|\band\b)*".join(map(re.escape, stem))
            forms.append(_bounded(loosely, language, len(name) < 3))
    return re.compile("|".join(forms)) if forms else None


def _bounded(form: str, language: str, is_whole: bool) -> str:
    if UNSPACED.search(form) or language == "ko":
        return form
    clitics = r"\w{0,2}" if language in ("he", "ar") else ""
    return rf"(?<!\w){clitics}{form}" + r"(?!\w)" * is_whole

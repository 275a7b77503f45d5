"""Finding all the values in a text.

Each attempt reads a bounded stretch or consumes what it reads, so the time is linear.
"""

import re
from collections.abc import Iterator

from prudent.text.amounts import amount_after_article, amount_at, is_function_word, opens_value
from prudent.text.dates import Moment, moment_at, named_moment_at
from prudent.text.lexicon import WORD, base_language, word_class
from prudent.text.numbers import HAN, VULGAR, plain_digits
from prudent.text.units import Unit, rate_at, units_before
from prudent.text.values import Value

_START = re.compile(
    rf"(?P<word>{WORD.pattern}|[가-힣]+)|(?P<figure>\d+|(?<![\w.)])\.\d|[{VULGAR}{HAN}半])|[/每毎+(]"
)
_MAY_HAVE_ADDRESS = re.compile(r"@|://|www\.|\.(?:com|org|net|io|gov|edu|example)\b", re.I | re.A)
_ADDRESS = re.compile(
    r"(?<![\w.+-])(?:(?P<email>[a-z0-9][\w.+-]{0,63}@[a-z0-9-]{1,63}(?:\.[a-z0-9-]{1,63}){1,6})"
    r"|(?:https?://|www\.)[!#-'*-;=?-Z_a-z~]{1,500}|[a-z0-9-]{1,63}(?:\.[a-z0-9-]{1,63}){0,4}"
    r"\.(?:com|org|net|io|gov|edu|example)\b(?:/[!#-'*-;=?-Z_a-z~]{0,500})?)",
    re.I | re.A,
)
_PHONE = re.compile(
    r"(?<![\w)])(?:\+(?:\d{1,3}[ (-][\d ()-]{5,16}\d|\d{9,15})"
    r"|(?:\(\d{2,4}\) ?|\d{1,4}-|\d{3} )\d{2,4}-\d{3,4}(?:-\d{3,4})?)(?!\d)"
)
_CODE = re.compile(
    r"(?:[a-z]{1,12}[-_]?)?\d[a-z0-9]*+(?:[-_.](?=[a-z]{0,9}\d)[a-z0-9]++)*+", re.I | re.A
)
# A version, a postcode, a decade, or minutes and seconds.
_NO_AMOUNT = re.compile(
    r"\d{1,9}(?:\.\d{1,9}){2,4}(?<!\.\d{3})(?!,?\d)|0\d{3,40}(?![.,]?\d)|(?:\d\d)?\d0['’]?s\b"
    r"|\d{1,9}(?::\d\d){1,4}(?!\d)"
)
_BEFORE_A_RATE = re.compile(r"(?: [^\W\d]+){0,2} ?")
_MOST_RATES = 3
_LONGEST_GAP = 40
_LONGEST_VALUE = 500
_HOUR = 3600


def read_values(text: str, language: str | None, day_first: bool | None = None) -> list[Value]:
    """Return a text's values in order, read by the conventions of a language or a locale.

    With no language, words are read as English, and what conventions differ on has several
    candidates. `day_first` overrules the language on whether 03/04/2020 is in April.
    """
    text, addresses = plain_digits(text), []
    if _MAY_HAVE_ADDRESS.search(text):
        addresses = [*map(_address, _ADDRESS.finditer(text))]
        text = _ADDRESS.sub(lambda found: "\0" * len(found[0]), text)
    values: list[Value] = []
    for value in _scan(text, language, day_first):
        if values and value.span[0] - values[-1].span[1] <= _LONGEST_GAP:
            _add_related(values, value, text)
        else:
            values.append(value)
    return sorted([*values, *addresses], key=lambda value: value.span) if addresses else values


def whole_value(text: str, language: str | None) -> Value | None:
    """Return the value that a text consists of, or None if the text says anything else."""
    values = read_values(text, language) if len(text) < _LONGEST_VALUE else []
    return values[0] if values and values[0].span == (0, len(text)) else None


def _scan(text: str, locale: str | None, day_first: bool | None) -> Iterator[Value]:
    language, done = base_language(locale), 0
    for found in _START.finditer(text):
        start, end = found.span()
        if start < done:
            continue
        if word := found["word"]:
            may_be_code = text[end : end + 1] in "0123456789-_" and _CODE.match(text, start)
            if may_be_code and not units_before(text, end, language):  # A380, but not USD5
                value = _code(text, start)
            elif opens_value(word, language):
                value = _in_words(text, start, word, done, locale)
            else:
                continue
        elif found["figure"]:
            value = (
                _moment(moment_at(text, start, locale, day_first), done)
                or _phone(text, start)
                or _code(text, start, _NO_AMOUNT)
                or amount_at(text, start, done, locale)
                or _code(text, start)
            )
        else:
            value = _phone(text, start) if found[0] in "+(" else _rate(text, start, language)
        if value:
            done = value.span[1]
            yield value


def _in_words(text: str, start: int, word: str, done: int, locale: str | None) -> Value | None:
    language = base_language(locale)
    if language == "en" and word.lower() in ("a", "an"):
        return amount_after_article(text, start, start + len(word))
    moment = _moment(named_moment_at(text, start, word, language), done)
    return moment or _rate(text, start, language) or amount_at(text, start, done, locale)


def _moment(found: Moment | None, done: int) -> Value | None:
    return found and Value((max(found.start, done), found.end), found.kind, found.candidates)


def _rate(text: str, start: int, language: str) -> Value | None:
    found = rate_at(text, start, language)
    return found and Value((start, found[1]), "rate", (found[0].name,), (found[0],))


def _address(found: re.Match[str]) -> Value:
    if found["email"]:
        return Value(found.span(), "email", (found[0].lower(),))
    written = found[0].rstrip(".,;:!?'")
    host, _, path = re.sub(r"(?i)^(?:https?://)?(?:www\.)?", "", written).partition("/")
    span = found.start(), found.start() + len(written)
    return Value(span, "link", (f"{host.lower()}/{path}".rstrip("/"),))


def _phone(text: str, start: int) -> Value | None:
    found = _PHONE.match(text, start)
    return found and Value(found.span(), "phone", (re.sub(r"\D", "", found[0]),))


def _code(text: str, start: int, pattern: re.Pattern[str] = _CODE) -> Value | None:
    if not (found := pattern.match(text, start)):
        return None
    name = re.sub(r"(?<=[a-z])[-_]|^v(?=\d+\.)|['’]", "", found[0].lower())
    return Value(found.span(), "code", (name,))


def _add_related(values: list[Value], value: Value, text: str) -> None:
    """Add a value to a list, where it may be the last one's rate, remainder or other end."""
    last = values[-1]
    gap = text[last.span[1] : value.span[0]]
    if value.unit and _is_rate(last, gap, value):
        rate = Value(value.span, "rate", (value.unit.name,), value.units)
        _add_rate(values, rate, value.unit, gap)
    elif not (last.is_amount and value.is_amount):
        values.append(value)
    elif gap in ("", " ", " and ") and (total := _sum(last, value)):
        values[-1] = total
    elif whole := _with_fraction(last, gap, value):
        values[-1] = whole
    elif (
        gap.strip() in word_class("range_words").table
        or gap.strip() == "-"
        or (gap in (" and ", " und ") and text.endswith(("etween ", "wischen "), 0, last.span[0]))
    ):
        values[-1:] = _range(last, value)
    else:
        values.append(value)


def _is_rate(last: Value, gap: str, value: Value) -> bool:
    """Return whether a value is a rate: "a month" in "5 visits a month", not "5 within a month"."""
    if not ((last.is_amount or last.kind == "rate") and _BEFORE_A_RATE.fullmatch(gap)):
        return False
    is_plain = value.form == "loose" and not any(is_function_word(w, "en") for w in gap.split())
    return value.kind == "rate" or is_plain


def _add_rate(values: list[Value], rate: Value, unit: Unit, gap: str) -> None:
    """Attach a rate to the amounts before it. A length or data per hour or less is a speed."""
    last = values[-1]
    is_brief = unit.dimension == "duration" and unit.size <= _HOUR and not gap.strip()
    if is_brief and last.is_amount and last.unit and last.unit.dimension in ("length", "digital"):
        speed = (last.unit.per(unit),)
        values[-1] = last._replace(span=(last.span[0], rate.span[1]), units=speed)
        if len(values) > 1 and values[-2].opens_range:
            values[-2] = values[-2]._replace(units=speed)
        return
    for place in range(len(values) - 1, max(len(values) - 1 - _MOST_RATES, -1), -1):
        if values[place].is_amount:
            values[place] = values[place]._replace(per=values[place].per | {unit})
        if values[place].kind != "rate":
            break
    values.append(rate)


def _sum(last: Value, value: Value) -> Value | None:
    """Join "1 hour 30 minutes" in the smaller unit, and "1 crore 20 lakh"."""
    larger, smaller, number = last.unit, value.unit, last.number
    if larger and smaller:
        number *= larger.size / smaller.size
        is_alike = (larger.dimension, larger.system) == (smaller.dimension, smaller.system)
        fits = is_alike and 0 < value.number * smaller.size < larger.size > smaller.size
    else:
        fits = not larger and 1 < value.scale <= value.number < last.scale
    if not fits or last.number.denominator > 1 or number <= 0:
        return None
    span, figure = (last.span[0], value.span[1]), (last.figure[0], value.figure[1])
    return value._replace(span=span, figure=figure, candidates=(number + value.number,))


def _with_fraction(last: Value, gap: str, value: Value) -> Value | None:
    """Join "an hour and a half" and "three quarters of an hour"."""
    span = last.span[0], value.span[1]
    if gap == " and a " and last.unit and value.number < 1 and not (value.units or value.words):
        return last._replace(span=span, candidates=(last.number + value.number,), form="words")
    if (
        gap == " of "
        and 0 < last.number < 1
        and not last.units
        and value.unit
        and value.number == 1
    ):
        return value._replace(
            span=span, figure=last.figure, candidates=(last.number,), form="words"
        )
    return None


def _range(low: Value, high: Value) -> list[Value]:
    """Return the ends of a range such as "3 to 5 million", each with the other's scale and unit."""
    is_year = [1000 <= v.number <= 2100 and v.figure[1] - v.figure[0] == 4 for v in (low, high)]
    are_unlike = high.units and (is_year == [True, False] or low.units not in ((), high.units))
    if are_unlike or "ordinal" in (low.form, high.form):
        return [low, high]
    if low.scale == 1 and low.number < high.number / high.scale:
        low = low._replace(candidates=tuple(n * high.scale for n in low.numbers), scale=high.scale)
    model = low if low.units and not high.units else high
    low, high = (
        end._replace(kind=model.kind, units=model.units, words=model.words, is_rare=model.is_rare)
        for end in (low, high)
    )
    return [
        low._replace(opens_range=True, form=high.form if low.form == "loose" else low.form),
        high,
    ]

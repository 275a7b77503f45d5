"""The numbers, dates, addresses and codes in a sentence, however they are spelt."""

import math
import re
from bisect import bisect, bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from prudent.compare.meaning import units
from prudent.compare.meaning.units import MONTHS, NUMBER_WORDS, PERIODS, SCALES, UNITS, Unit
from prudent.text.words import CONTENT, LETTER, RARE, UNSPACED, rarity

_ROUNDING = 0.015
_SYMBOL = re.compile(r" (?![A-Z][a-z]{2})([A-Za-z]{2,4}(?:[/·-][A-Za-z]{1,3})?)(?![\w-])")
_PLAIN = Unit("number", 1)
_DECIMAL_POINT = ("en", "zh", "ja", "ko", "th", "hi", "bn", "ta", "he", "ar")


class Fact(NamedTuple):
    """`value` is a text, or the ends of a range in a base unit. `written` is before conversion."""

    kind: str
    value: str | tuple[float, ...]
    written: tuple[float, ...] = ()
    system: str = ""

    def equals(self, other: "Fact") -> bool:
        """A number with no unit equals the same number with any."""
        if self.kind != other.kind:
            kinds = {self.kind, other.kind}
            return bool(kinds & {"number", "year"} and self.written == other.written != ())
        if isinstance(self.value, str) or isinstance(other.value, str):
            return self.value == other.value
        is_converted = self.system != other.system
        if len(self.value) != len(other.value) or (is_converted and self.kind == "money"):
            return False
        ends = zip(self.value, other.value, strict=True)
        return all(
            math.isclose(a, b, rel_tol=_ROUNDING if is_converted else 1e-14) for a, b in ends
        )

    def rivals(self, other: "Fact") -> bool:
        """Whether one could stand in the other's place."""
        if self.kind == other.kind or self.written == other.written != ():
            return True
        return "number" in (self.kind, other.kind) and bool(self.written and other.written)


class FactIndex:
    """A set of facts in which an equal one is found by its value, without trying them all."""

    def __init__(self, facts: Sequence[Fact]) -> None:
        self._as_written: dict[object, list[Fact]] = {}
        for fact in facts:
            self._as_written.setdefault(fact.written or fact.value, []).append(fact)
        self._by_size = sorted((f for f in facts if not isinstance(f.value, str)), key=_size)
        self._sizes = [*map(_size, self._by_size)]

    def __contains__(self, fact: Fact) -> bool:
        near = self._as_written.get(fact.written or fact.value, [])
        if not isinstance(fact.value, str):
            low, high = (_size(fact) * (1 + side * 2 * _ROUNDING) for side in (-1, 1))
            near = near + self._by_size[bisect_left(self._sizes, low) : bisect(self._sizes, high)]
        return any(map(fact.equals, near))


def _size(fact: Fact) -> float:
    return abs(float(fact.value[0]))


def split_facts(sentence: str, language: str) -> Iterator[str | Fact]:
    """Its facts, and the stretches of text between them."""
    done = 0
    for match in _pattern(language).finditer(sentence):
        if facts := _READERS[match.lastgroup or ""](match, language):
            yield sentence[done : match.start()]
            yield from facts
            done = match.end()
    yield sentence[done:]


def _either(words: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(words, key=len, reverse=True))) or "(?!)"


@cache
def _pattern(language: str) -> re.Pattern[str]:
    """Every repetition is bounded, so the time is linear."""
    start, end = rf"(?<!{LETTER})", rf"(?!{LETTER})"
    closed = rf"(?:(?<=[{UNSPACED}%$€£])|{end})"
    word = rf"(?:{_either(NUMBER_WORDS.get(language, ()))}){end}"
    scale = rf"(?:{_either(SCALES)}){closed}"
    unit = rf"(?:{_either(UNITS)}){closed}"
    digits = r"\d{1,3}(?: \d{3}){1,4}(?:,\d{1,9})?(?!\d)|\d{1,15}(?:[.,/]\d{1,15}){0,5}|\.\d{1,9}"
    han = rf"[{''.join([*units.HAN_DIGITS, *units.HAN_POWERS])}]{{1,8}}(?={unit})"
    spelt = rf"{word}(?:(?<=ty)[ -]{word}| hundred(?: and)? {word}(?:(?<=ty)[ -]{word})?)?"
    number = rf"(?:{digits}|{spelt}|{han})"
    small = "[一二两三四五六七八九十]{1,3}"
    month = rf"(?:{_either(MONTHS)}){end}"
    day = r"[0-3]?\d(?!\d)(?:st|nd|rd|th|er)?"
    joined = " (?(between)(?:and|und)|(?:to|bis|à|a)) "
    sign = r"us\$|ca\$|au\$|[$€£¥₹₩]|(?:usd|eur|gbp|chf) "
    forms = {
        "email": r"(?<![\w.+-])[a-z0-9][a-z0-9_.+-]{0,63}"
        r"@[a-z0-9-]{1,63}(?:\.[a-z0-9-]{1,63}){1,6}",
        "link": r"(?:https?://|www\.)[!#-'*-;=?-Z_a-z~]{1,500}|[a-z0-9-]{1,63}(?:\.[a-z0-9-]{1,63})"
        r"{0,4}\.(?:com|org|net|io|gov|edu|example)\b(?:/[!#-'*-;=?-Z_a-z~]{0,500})?",
        "date": r"\d{4}[-/]\d\d?[-/]\d\d?(?!\d)|\d\d?[./]\d\d?[./]\d{4}(?!\d)",
        "han_date": rf"(?P<han_month>[01]?\d|{small}) ?[月월]"
        rf"(?: ?(?P<han_day>[0-3]?\d|{small}) ?[日号일])?",
        "named_date": rf"(?:(?P<before>{day})\.? (?:of |de )?)?(?P<month>{month})"
        rf"(?(before)|(?:\.? (?P<after>{day}))?)",
        "phone": r"\+\d[\d ()-]{6,18}\d|\(?\d{1,4}\)?[ -]\d{2,4}-\d{3,4}(?:-\d{3,4})?(?!\d)",
        "time": r"(?P<hour>[0-2]?\d)(?::(?P<minute>[0-5]\d)(?!\d)|(?= ?[ap]\.?m\b| uhr))"
        r"(?: ?(?P<half>[ap])\.?m\b| uhr)?",
        "han_time": r"(?P<part>[上中下]午|[早晚]上|午[前後])? ?"
        rf"(?P<han_hour>[0-2]?\d|(?<=[午上前後]){small})[点時](?!間)"
        r"(?:(?P<han_minute>[0-5]?\d)分|(?P<han_half>半))?",
        "noon": rf"(?:noon|midday|midnight){end}",
        "version": r"v?\d{1,9}(?:\.\d{1,9}){2,4}(?<!\.\d{3})(?![\d,])",
        "period": rf"(?:(?:per|each|every|pro|par|por|al|प्रति) |(?<=[\d$€o] )(?:a|im) )"
        rf"(?:{_either(PERIODS)}){end}"
        rf"|(?:{_either(w for w in PERIODS if w.endswith(('ly', 'lich', 'mente')))}){end}",
        "han_period": r"[每毎]个?[日天周週月年]",
        "half_hour": r"half an hour|halben? stunde|半个?小时",
        "amount": rf"(?P<between>between |zwischen )?(?P<minus>(?<![\d%)])-(?! ))?"
        rf"(?P<sign>{sign})? ??(?P<low>{number}|an?(?= {unit}))"
        rf"(?:(?: ?[-–~] ?|{joined}|[至到〜])(?(sign)(?:{sign})?)(?P<high>{number}))?"
        rf"(?P<ordinal>st|nd|rd|th)?(?: ?(?P<scale>{scale}))?"
        rf"(?:[ -]?(?:business |working |calendar |full |degrees )?(?P<unit>{unit})|{closed})",
        "code": r"(?:[a-z]{1,12}[-_]?)?\d[a-z0-9]{0,200}"
        r"(?:[-_.](?=[a-z]{0,9}\d)[a-z0-9]{1,40}){0,9}",
        "ordinal_word": rf"(?<=the )(?:{_either(units.ORDINALS)}){end}",
        "weekday": rf"(?:{_either(units.WEEKDAYS)}){end}",
    }
    named = "|".join(f"(?P<{name}>{form})" for name, form in forms.items())
    return re.compile(rf"(?P<slash>/ ?(?:{_either(PERIODS)}){end})|{start}(?! )(?:{named})", re.I)


def _amount(match: re.Match[str], language: str) -> list[Fact]:
    low, high = match["low"].casefold(), (match["high"] or "").casefold()
    name = (match["unit"] or match["sign"] or "").strip().casefold()
    unit = UNITS.get(name, _PLAIN)
    is_bare = unit is _PLAIN and not (high or match["scale"])
    before = match.string[max(match.start() - 12, 0) : match.start()]
    is_alone = len(match.string) <= len(match[0]) + 1
    is_one = is_bare and not is_alone and NUMBER_WORDS.get(language, {}).get(low) == 1
    if is_one and not (low == "one" and _counts(match)):
        return []  # "one of them", or an article
    if low in ("a", "an") and (language != "en" or unit.kind != "duration" or name == "second"):
        return []
    is_version = re.search(r"(?:[A-Z]\w+|version) $", before) and re.fullmatch(r"\d+\.\d+0", low)
    try:
        ends = [_value(end.lower(), language) for end in (match["low"], high) if end]
    except (ValueError, ZeroDivisionError):
        return [Fact("code", match[0])]
    if is_bare and (is_version or re.fullmatch(r"0\d+", low)):
        return [Fact("number", low, (math.inf,))]
    ends[0] *= -1 if match["minus"] else 1
    written = tuple(end * SCALES.get((match["scale"] or "").casefold(), 1) for end in ends)
    may_be_year = unit is _PLAIN or name in ("年", "년", "года", "году", "год")
    if may_be_year and not match["scale"] and re.fullmatch(r"1\d{3}|20\d\d", low):
        return [Fact("year", (year,), (year,)) for year in written if year >= ends[0]]
    if unit is _PLAIN and (symbol := _unlisted_unit(match, language)):
        return [Fact(f"in {symbol}", written, written)]
    value = tuple((end - unit.zero) * unit.size for end in written)
    return [Fact(unit.kind, value, written, unit.system)]


def _counts(one: re.Match[str]) -> bool:
    """As in "one device", and not in "one of them" or "the old one"."""
    after = re.match(r" ([a-z]+)", one.string[one.end() : one.end() + 20])
    before = one.string[max(one.start() - 20, 0) : one.start()].lower().split()[-2:]
    is_pronoun = {"the", "this", "that", "which", "no"}.intersection(before)
    return bool(after and rarity(after[1], "en") > CONTENT and not is_pronoun)


def _unlisted_unit(match: re.Match[str], language: str) -> str | None:
    """A rare short word after a number, such as "Nm" or "ft-lb"."""
    found = _SYMBOL.match(match.string, match.end())
    symbol = found[1].casefold() if found else None
    return symbol if symbol and rarity(symbol, language) >= RARE else None


def _value(number: str, language: str) -> float:
    if number[0].isalpha() or number[0] in units.HAN_DIGITS:
        return _spelt_value(number, language)
    if "/" in number:
        above, below = number.split("/")
        return float(above) / float(below)
    number = number.replace(" ", "")
    point, group = ".," if language in _DECIMAL_POINT else ",."
    if re.fullmatch(rf"[1-9]\d{{0,2}}(?:[{group}]\d{{2,3}})*[{group}]\d{{3}}", number):
        return float(number.replace(group, ""))
    *whole, fraction = re.split("[.,]", number)
    if not whole or number.count(point) > 1:
        return float(number.replace(point, ""))
    return float(f"{''.join(whole)}.{fraction}")


def _spelt_value(number: str, language: str) -> float:
    total = digit = 0
    if number[0] in units.HAN_DIGITS or number[0] in units.HAN_POWERS:
        for character in number:
            if character in units.HAN_POWERS:
                total, digit = total + (digit or 1) * units.HAN_POWERS[character], 0
            else:
                digit = 10 * digit + units.HAN_DIGITS[character]
        return total + digit
    known = NUMBER_WORDS.get(language, {})
    for word in re.split("[ -]", number):
        total = total * 100 if word == "hundred" else total + known.get(word, word in ("a", "an"))
    return total


def _date(match: re.Match[str], language: str) -> list[Fact]:
    first, second, third = map(int, re.split("[-./]", match[0]))
    if first > 31:
        year, month, day = first, second, third
    elif language == "en" and "/" in match[0] and first <= 12:
        month, day, year = first, second, third
    else:
        day, month, year = first, second, third
    return [*_day_of_month(month, str(day)), Fact("year", (year,), (year,))]


def _named_date(match: re.Match[str], language: str) -> list[Fact]:
    """Without a day or a year, "may", "Mars" and "Jan" are no months."""
    name, day = match["month"].casefold(), match["before"] or match["after"]
    has_year = re.match(r",? (?:de )?\d{4}", match.string[match.end() : match.end() + 9])
    is_clear = len(name) > 4 and (language != "en" or match["month"].istitle())
    is_verb = match["month"] in ("may", "march") and not has_year
    if name in MONTHS and not is_verb and (day or has_year or is_clear or name in ("june", "july")):
        return _day_of_month(MONTHS[name], day)
    return [Fact("number", (float(day),), (float(day),))] if day and day.isdigit() else []


def _day_of_month(month: int, day: str | None) -> list[Fact]:
    days = [Fact("day", str(int(re.sub(r"\D", "", day))))] if day else []
    return [Fact("month", str(month)), *days]


def _time(match: re.Match[str], language: str) -> list[Fact]:
    hour, minute = int(match["hour"]), match["minute"] or "00"
    if match["half"]:
        hour = hour % 12 + 12 * (match["half"].lower() == "p")
    return [Fact("time", f"{hour}:{minute}")]


def _han_date(match: re.Match[str], language: str) -> list[Fact]:
    day = match["han_day"] and str(int(_value(match["han_day"], language)))
    return _day_of_month(int(_value(match["han_month"], language)), day)


def _han_time(match: re.Match[str], language: str) -> list[Fact]:
    hour = int(_value(match["han_hour"], language))
    hour += 12 * (hour < 12 and match["part"] in ("下午", "晚上", "午後"))
    minute = 30 if match["han_half"] else int(match["han_minute"] or 0)
    return [Fact("time", f"{hour}:{minute:02}")]


def _link(match: re.Match[str], language: str) -> list[Fact]:
    host, _, path = re.sub(r"(?i)^(?:https?://)?(?:www\.)?", "", match[0]).partition("/")
    return [Fact("link", f"{host.lower()}/{path}".rstrip("/.,;:!?'"))]


def _listed(kind: str, table: dict[str, int]) -> Callable[[re.Match[str], str], list[Fact]]:
    def read(match: re.Match[str], language: str) -> list[Fact]:
        value = table.get(re.split("[ /]", match[0].casefold())[-1], 0)
        return [Fact(kind, (value,), (value,)) if kind == "number" else Fact(kind, str(value))]

    return read


_READERS: dict[str, Callable[[re.Match[str], str], list[Fact]]] = {
    "email": lambda match, _: [Fact("email", match[0].lower())],
    "link": _link,
    "date": _date,
    "han_date": _han_date,
    "named_date": _named_date,
    "phone": lambda match, _: [Fact("phone", re.sub(r"\D", "", match[0]))],
    "time": _time,
    "han_time": _han_time,
    "noon": lambda match, _: [Fact("time", "0:00" if "night" in match[0].lower() else "12:00")],
    "version": lambda match, _: [Fact("code", match[0].lower().lstrip("v"))],
    "period": _listed("period", PERIODS),
    "han_period": lambda match, _: [Fact("period", str(PERIODS[match[0][-1]]))],
    "half_hour": lambda *_: [Fact("duration", (1800,), (0.5,))],
    "slash": _listed("period", PERIODS),
    "amount": _amount,
    "code": lambda match, _: [Fact("code", re.sub(r"(?<=[a-z])[-_]", "", match[0].lower()))],
    "ordinal_word": _listed("number", units.ORDINALS),
    "weekday": _listed("weekday", units.WEEKDAYS),
}

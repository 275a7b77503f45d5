"""Reading one date, weekday or time of day."""

import re
from fractions import Fraction
from functools import cache
from typing import NamedTuple

from prudent.text.lexicon import Phrases, babel_locale, base_language, fold
from prudent.text.numbers import han_value

_COUNT = r"\d\d?|[一二两三四五六七八九十]{1,3}"
_IN_FIGURES = re.compile(
    r"(?<!\d[./-])(?:(?P<year>\d{4})(?P<mark>[-/]|\. ?)(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)"
    r"|(?P<first>\d\d?)(?P<gap>-| ?/|\. ?)(?P<second>\d\d?)(?P=gap)"
    r"(?P<last>\d{4}|(?:(?<=/)|(?<=\d\d\.\d\d\.))\d\d))(?!\d|[./-]\d)(?:T(?=\d\d:))?"
)
_IN_CHARACTERS = re.compile(
    rf"(?:(?P<year>\d{{4}}|[〇零一二三四五六七八九]{{4}}) ?[年년] ?)?(?P<month>{_COUNT}) ?[月월]"
    rf"(?: ?(?P<day>{_COUNT}) ?[日号일])?"
)
_BEFORE_MONTH = re.compile(
    r"(?:(?P<day>\d\d?)(?:st|nd|rd|th|er|º|-го|\.)?(?:[ -](?:of |de |d['’]|ב)?|(?=[A-Z]))"
    r"|(?P<year>\d{4})\. )(?=[^\W\d])"
)
_DAY = re.compile(r"\.? (?:the )?(\d\d?)(?:st|nd|rd|th)?(?![\w%]|[.,:]\d\d?\d?\b)")
_YEAR = re.compile(r"\.?(?:,? |[,-])(?:del? |of |năm )?(\d{4})(?!\d)(?: ?(?:года|[грr]\.))?")
_BEFORE_A_YEAR = re.compile(r"[^\W\d]{3,12}\.?,? (?:de )?\d{4}\b")
_CLOCK = re.compile(
    r"(?P<hour>[012]?\d)(?:(?::| ?h ?(?=\d\d(?! ?m))|\.(?=\d\d ?(?:[ap]\.?m\b|uhr)))"
    r"(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d))?(?!:?\d))?"
    r"(?: ?(?P<half>[ap])(?:m\b|\. ?m\b\.?)| (?P<word>uhr|o['’]clock)\b)?",
    re.I,
)
_CLOCK_IN_CHARACTERS = re.compile(
    rf"(?P<hour>{_COUNT})[点點時시](?![間간])(?: ?(?P<minute>{_COUNT})[分분]|(?P<half>半))?"
)
_PART_OF_DAY = re.compile(r"(?:([上中]午|早上|凌晨|午前|오전)|下午|晚上|午後|오후) ?\Z")
_NAMED_TIMES = {"noon": 12, "midday": 12, "midnight": 0}
_OTHER_LANGUAGES = "de fr es it pt nl pl cs sv fi tr ru uk"
_MONTHS_THAT_ARE_WORDS = ("may", "march", "mar", "august")


class Day(NamedTuple):
    """A date, with None for the parts that are not given."""

    year: int | None
    month: int
    day: int | None


class Moment(NamedTuple):
    """A date, a weekday from Monday as 0, or a time in seconds since midnight."""

    start: int
    end: int
    kind: str
    candidates: tuple[Day, ...] | tuple[Fraction, ...]


def moment_at(text: str, start: int, language: str | None, day_first: bool | None) -> Moment | None:
    """Return the date or time that a figure at `start` begins, in a text with plain digits."""
    if found := _IN_FIGURES.match(text, start):
        return _date(start, found.end(), *_in_figures(found, language, day_first))
    if not text.isascii() and (found := _IN_CHARACTERS.match(text, start)):
        year, month, day = (part and int(han_value(part)) for part in found.groups())
        return _date(start, found.end(), Day(year, month, day))  # type: ignore[arg-type]
    found = _BEFORE_MONTH.match(text, start)
    named = found and _named_date(text, found.end(), base_language(language), found)
    return named or _time(text, start, base_language(language))


def named_moment_at(text: str, start: int, word: str, language: str) -> Moment | None:
    """Return the date, weekday or time that the word at `start` begins."""
    if (hour := _NAMED_TIMES.get(word.lower())) is not None:
        return Moment(start, start + len(word), "time", (Fraction(3600 * hour),))
    if weekday := _weekdays(language).match(text, start):
        return Moment(start, weekday[1], "weekday", (Fraction(weekday[0]),))
    return _named_date(text, start, language, None)


@cache
def moment_openings(language: str) -> frozenset[str]:
    """Return the first word of each month, weekday and named time."""
    names = [*_months(language).table, *_weekdays(language).table, *_NAMED_TIMES]
    return frozenset(name.split()[0] for name in names)


def month_names(month: int, language: str) -> dict[str, bool]:
    """Return each name of a month in a language, with whether it is written in full."""
    if (locale := babel_locale(language)) is None or language in ("zh", "ja", "ko", "yue"):
        return {}
    names = {
        locale.months[use][width][month].rstrip("."): width == "wide"
        for width in ("abbreviated", "wide")
        for use in ("format", "stand-alone")
    }
    return {name: is_full for name, is_full in names.items() if name[0].isalpha()}


def _date(start: int, end: int, *days: Day) -> Moment | None:
    valid = [d for d in days if 1 <= d.month <= 12 and (d.day is None or 1 <= d.day <= 31)]
    return Moment(start, end, "date", tuple(dict.fromkeys(valid))) if valid else None


def _in_figures(found: re.Match[str], language: str | None, day_first: bool | None) -> list[Day]:
    """Return the days that figures may mean. With dots, the day comes first."""
    if found["year"]:
        return [Day(int(found["year"]), int(found["month"]), int(found["day"]))]
    first, second, year = int(found["first"]), int(found["second"]), int(found["last"])
    year += 0 if len(found["last"]) == 4 else 2000 if year < 50 else 1900
    orders = [Day(year, first, second), Day(year, second, first)]
    if day_first is None and (locale := language and babel_locale(language)):
        day_first = locale.date_formats["short"].pattern.startswith("d")
    if first > 12 or second > 12 or (day_first is None and "." not in found["gap"]):
        return orders
    return [orders[bool(day_first) or "." in found["gap"]]]


def _named_date(
    text: str, place: int, language: str, before: re.Match[str] | None
) -> Moment | None:
    """Return the date whose month is named at `place`. A name alone must be unambiguous."""
    found = _months(language).match(text, place)
    if not found and before and _BEFORE_A_YEAR.match(text, place):
        others = (_months(other).match(text, place) for other in _OTHER_LANGUAGES.split())
        found = next(filter(None, others), None)
    if not found:
        return None
    (month, is_full), end = found
    name, day, year = text[place:end], before and before["day"], before and before["year"]
    if not day and (after := _DAY.match(text, end)):
        day, end = after[1], after.end()
    if not year and (after := _YEAR.match(text, end)):
        year, end = after[1], after.end()
    if language == "en":
        is_clear = is_full and len(name) > 3 and name.istitle()
        is_date = bool(day and name not in _MONTHS_THAT_ARE_WORDS) or is_clear
    else:
        is_date = is_full and bool(day or len(name) > 4)
    parts = Day(int(year) if year else None, month, int(day) if day else None)
    return _date(before.start() if before else place, end, parts) if year or is_date else None


def _time(text: str, start: int, language: str) -> Moment | None:
    """Return the time at `start`. Without a half of the day, 5:30 may also be 17:30."""
    part = None if text.isascii() else _PART_OF_DAY.search(text, max(start - 3, 0), start)
    half = part and ("a" if part[1] else "p")
    if not text.isascii() and (found := _CLOCK_IN_CHARACTERS.match(text, start)):
        if not (part or found["hour"].isdigit()):
            return None  # 一点 is "a little"
        hour, second = int(han_value(found["hour"])), 0
        minute = 30 if found["half"] else int(han_value(found["minute"] or "0"))
    elif (found := _CLOCK.match(text, start)) and found.end() > found.end("hour"):
        if language != "en" and found[0].endswith(" am") and not found["minute"]:
            return None  # a word of German, among others
        hour, minute, second = (int(found[name] or 0) for name in ("hour", "minute", "second"))
        half = (found["half"] or "").lower() or half
    else:
        return None
    if half and hour <= 12 and not (part and part[1] == "中午"):
        hours = [hour % 12 + 12 * (half == "p")]
    else:
        hours = [hour % 24, hour + 12] if 0 < hour < 12 and text[start] != "0" else [hour % 24]
    times = tuple(Fraction(3600 * one + 60 * minute + second) for one in hours)
    start = part.start() if part else start
    return Moment(start, found.end(), "time", times) if hour <= 24 else None


@cache
def _months(language: str) -> Phrases[tuple[int, bool]]:
    names = {
        fold(name): (month, is_full)
        for own in ("en", language)
        for month in range(1, 13)
        for name, is_full in month_names(month, own).items()
    }
    return Phrases({"sept": (9, False)} | names)


@cache
def _weekdays(language: str) -> Phrases[int]:
    locales = filter(None, map(babel_locale, ("en", language)))
    names = {name: day for own in locales for day, name in own.days["format"]["wide"].items()}
    return Phrases(names | {f"{name}s": day for name, day in names.items()})

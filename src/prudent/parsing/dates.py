"""Dates in figures or with the month's name, read as the day that they name."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_MONTH_NAMES = [
    "january jan januar janvier enero gennaio janeiro januari января",
    "february feb februar février febrero febbraio fevereiro februari февраля",
    "march mar märz mars marzo março maart марта",
    "april apr avril abril aprile апреля",
    "may mai mayo maggio maio mei мая",
    "june jun juni juin junio giugno junho июня",
    "july jul juli juillet julio luglio julho июля",
    "august aug août agosto augustus августа",
    "september sep sept septembre septiembre settembre setembro сентября",
    "october oct oktober octobre octubre ottobre outubro октября",
    "november nov novembre noviembre novembro ноября",
    "december dec dezember décembre diciembre dicembre dezembro декабря",
]
_MONTHS = {name: month for month, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})\b\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|er|º)?"
_YEAR = r"(?:,? (?:de |of )?(?P<year>\d{4})(?: г(?:ода|\.))?)?"
_WEEKDAY = r"(?:(?:mon|tues|wednes|thurs|fri|satur|sun)day,? )?(?:the )?"
_FORMS = [
    re.compile(rf"(?<![\dA-Za-z])(?<!\d[./-]){_WEEKDAY}{form}(?![\dA-Za-z]|[./-]\d)", re.I)
    for form in (
        r"(?P<year>\d{4})(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)",
        r"(?P<first>\d\d?)(?P<mark>[-/.])(?P<second>\d\d?)(?P=mark)(?P<year>\d{4})",
        r"(?:(?P<year>\d{4}) ?[年년] ?)?(?P<month>\d\d?) ?[月월] ?(?P<day>\d\d?) ?[日号일]",
        rf"{_DAY}\.? (?:of |de )?{_MONTH}{_YEAR}",
        rf"{_MONTH} (?:the )?{_DAY}{_YEAR}",
    )
]


class Day(NamedTuple):
    year: int | None
    month: int
    day: int


class DateMention(NamedTuple):
    start: int
    end: int
    day: Day


def day_of(text: str, *, day_first: bool = False) -> Day | None:
    """Of a text that is one date. `day_first` settles 03/04/2020, but not 13/04/2020."""
    text = re.sub("^(?:on|am|le|el) ", "", text, flags=re.I)
    found = next(filter(None, (form.fullmatch(text) for form in _FORMS)), None)
    return _read(found, day_first) if found else None


def dates_in(text: str, *, day_first: bool = False) -> Iterator[DateMention]:
    end = 0
    matches = (found for form in _FORMS for found in form.finditer(text))
    for found in sorted(matches, key=re.Match.start):
        if found.start() >= end and (day := _read(found, day_first)):
            end = found.end()
            yield DateMention(found.start(), end, day)


def _read(found: re.Match[str], day_first: bool) -> Day | None:
    if "first" in found.re.groupindex:
        month, day = int(found["first"]), int(found["second"])
        if month > 12 or (day <= 12 and (day_first or found["mark"] == ".")):
            month, day = day, month
    else:
        name = found["month"].casefold()
        month, day = int(name) if name.isdecimal() else _MONTHS.get(name, 0), int(found["day"])
    year = int(found["year"]) if found["year"] else None
    return Day(year, month, day) if 1 <= month <= 12 and 1 <= day <= 31 else None

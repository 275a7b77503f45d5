"""Plural forms that are parted by bars, as vue-i18n, Laravel and Symfony write them."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from prudent.core.segment import Segment
from prudent.review.copies import is_usage
from prudent.review.findings import WORD, Finding, Side, Span, language_name
from prudent.review.markup import CATEGORIES, FILLED, marks_in, prose_of
from prudent.text.lexicon import babel_locale
from prudent.text.markdown import trimmed

_INTERVAL = re.compile(r"\s*[\[\]]\s*(?:-?\d+|-Inf|\*)\s*,\s*(?:\d+|\+?Inf|\*)\s*[\[\]]")
_EXACT = re.compile(r"\s*\{(\d{1,9})\}")
_BAR = re.compile(r"(?<![\u0900-\u0dff])(?<![\u0900-\u0dff] )\|")  # there it is typed for a stop
_MOST_FORMS = 8
_STEM = 3  # letters


class _Form(NamedTuple):
    """A form's text without its range. `number` is the one number that the range names."""

    span: Span
    text: str
    range: str
    number: int | None

    @property
    def placeholders(self) -> int:
        return len(_filled(self.text))


def has_plural_forms(segment: Segment) -> bool:
    """Return whether a row's bars part plural forms. The target may need some that it lacks."""
    if "|" in segment.src:
        return _is_plural(segment.src) and segment.mt.count("|") < _MOST_FORMS
    return "|" in segment.mt and bool(marks_in(segment.src)) and _is_plural(segment.mt)


def paired_forms(segment: Segment) -> Iterator[tuple[Span, Span, int | None]]:
    """Yield each form of the translation after its source's, and the one count that it is for."""
    due, found = _forms(segment.src), _forms(segment.mt)
    counts = _counts(segment.locales[1] if segment.locales else None)
    for place, form in enumerate(found):
        source, count = due[-1], form.number
        if form.range:
            source = next((other for other in due if other.range == form.range), source)
        elif len(found) == len(counts) and not len(found) == len(due) > 2:
            count = counts[place][-1] if len(counts[place]) <= 2 else None
            source = due[max(len(due) - 2, 0)] if count == 1 else source
        elif place < min(len(due), len(found)) - 1:
            source, count = due[place], int(len(due) == 2 or place > 0)
        if form.text:
            source = due[-1] if form.placeholders > source.placeholders else source
            yield source.span, form.span, count


def bar_findings(segment: Segment) -> Iterator[Finding]:
    """Report a bar that is lost or stray, and plural forms that the target's language lacks."""
    mt = Side("mt", segment.mt, segment.mt, None)
    if not has_plural_forms(segment):
        if "|" not in segment.src and (bar := _BAR.search(mt.text)):
            reason = "the bar “|” is not in the source, and a program may cut the text there"
            yield mt.finding("placeholder", "major", bar.span(), reason)
        return
    due, found = _forms(segment.src), _forms(segment.mt)
    locale = segment.locales[1] if segment.locales else None
    if not all(form.text for form in found):
        yield mt.finding("placeholder", "critical", mt.whole, "a plural form is empty")
    elif len(found) == 1 and found[0].placeholders > due[-1].placeholders > 0:
        yield mt.finding("placeholder", "critical", mt.whole, "no bar parts the plural forms")
    elif len(found) < len(counts := _counts(locale)) and not found[-1].range:
        language = language_name((locale or "").partition("-")[0])
        reason = f"{language} has {len(counts)} plural forms, and the translation has {len(found)}"
        yield mt.finding("placeholder", "major", mt.whole, reason)


def _is_plural(text: str) -> bool:
    """Return whether the last two forms say the same for two counts, unlike "Home | Shop"."""
    if text.count("|") >= _MOST_FORMS or is_usage(text):
        return False
    *_, before, last = _forms(text)
    if last.range or last.text in (f"{before.text}s", f"{before.text}es"):
        return True
    if last.placeholders and _filled(before.text) == _filled(last.text):
        return True
    one, many = (
        {word[:_STEM] for word in WORD.findall(prose_of(form.text).casefold())}
        for form in (before, last)
    )
    return last.placeholders > 0 and bool(many) and 3 * len(one & many) > len(many)


def _filled(text: str) -> list[str]:
    return [mark.key for mark in marks_in(text) if mark.kind in FILLED]


def _forms(text: str) -> list[_Form]:
    parts = text.split("|")
    exact = {found[1] for part in parts if (found := _EXACT.match(part))}
    # Alone, or in front of every form, {0} is a placeholder.
    has_ranges = any(map(_INTERVAL.match, parts)) or len(exact) > 1
    forms, start = [], 0
    for part in parts:
        count = _EXACT.match(part) if has_ranges else None
        named = found[0] if (found := count or _INTERVAL.match(part)) else ""
        span = trimmed(text, (start + len(named), start + len(part)))
        forms.append(_Form(span, text[slice(*span)], named.strip(), count and int(count[1])))
        start += len(part) + 1
    return forms


@cache
def _counts(name: str | None) -> list[list[int]]:
    """Return the counts that take each of a language's plural forms, if it is known."""
    if (locale := babel_locale(name)) is None:
        return []
    taken = [[n for n in range(300) if locale.plural_form(n) == form] for form in CATEGORIES]
    return [counts for counts in taken if counts]

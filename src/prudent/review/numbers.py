"""The check `number`: a value that is lost, added or changed."""

import re
from collections.abc import Iterator
from fractions import Fraction
from functools import cache
from itertools import islice, zip_longest

from prudent.compare.meaning.units import UNITS
from prudent.review.amounts import Amount, amounts_in
from prudent.review.findings import Finding, Pair, Severity, Side
from prudent.review.locales import babel_locale, note_skipped
from prudent.review.number_words import is_said, knows_words

_DIGIT_RUN = re.compile(r"\d(?:[ ().\-/]{0,2}\d){6,20}")
_UNIT = re.compile(r"[ -]?(?:degrees |square |sq\.? )?(°? ?[A-Za-z]+|℉)")
_DASH_BEFORE = re.compile(r"[-−–—] ?\D?$")
_MORE_UNITS = {"pounds": "lb", "pound": "lb", "f": "°f", "degrees": "°f", "in": "inch"}
_ROUNDING = 0.06
_OFTEN_SPELLED = 12  # up to here a number may hide in a word, as 2 does in "bilingual"
_MOST_AMOUNTS = 20  # findings of one row


def number_findings(pair: Pair) -> Iterator[Finding]:
    src, mt = pair.src, pair.mt
    due, found = amounts_in(src), amounts_in(mt)
    if not due and not found:
        return
    lost, added = _unmatched(src, due, mt, found), _unmatched(mt, found, src, due)
    lost, added = ([a for a in some if pair.plural_for not in a.values] for some in (lost, added))
    for gone, new in _paired(lost, added):
        if gone and new:
            yield _changed(pair, gone, new)
            continue
        side, other, amount = (src, mt, gone) if gone else (mt, src, new)
        assert amount is not None
        value = max(amount.values, default=_OFTEN_SPELLED + 1)
        if not knows_words(other.language) and value <= 100:
            note_skipped("the check of numbers in words", other.language if pair.is_named else None)
            continue
        where = "missing" if side is src else "not in the source"
        severity: Severity = "critical" if value > _OFTEN_SPELLED else "major"
        said = f"the number {side.quote(amount.span)} is {where}"
        yield side.finding("number", severity, amount.span, said)
    yield from _signs(pair, due, found)


def _changed(pair: Pair, gone: Amount, new: Amount) -> Finding:
    was, now = pair.src.quote(gone.span), pair.mt.quote(new.span)
    said = f"the number {now} stands where the source has {was}"
    if was == now:
        said = f"the number {now} keeps the source's separator, which means another value here"
    is_sure = was != now and "word" not in (gone.kind, new.kind)
    is_sure |= {gone.kind, new.kind} == {"word", "digits"}
    return pair.mt.finding("number", "critical" if is_sure else "major", new.span, said)


def _paired(
    lost: list[Amount], added: list[Amount]
) -> Iterator[tuple[Amount | None, Amount | None]]:
    """A word or a code counts only where another number has taken its place."""
    rest = []
    for kind in ("digits", "code", "word"):
        for gone, new in zip_longest(
            *([a for a in some if a.kind == kind] for some in (lost, added))
        ):
            if gone and new:
                yield gone, new
            else:
                rest.append((gone, new))
    spare = [[a for a in some if a and a.kind != "digits"] for some in zip(*rest, strict=True)]
    for gone, new in rest:
        if gone and gone.kind == "digits":
            yield gone, spare[1].pop(0) if spare[1] else None
        elif new and new.kind == "digits":
            yield spare[0].pop(0) if spare[0] else None, new


def _unmatched(side: Side, own: list[Amount], other: Side, theirs: list[Amount]) -> list[Amount]:
    pool = {
        value for amount in theirs for values in (amount.values, *amount.parts) for value in values
    }
    knows_scales = all(babel_locale(language) for language in (side.language, other.language))
    if not knows_scales:
        pool |= {value for amount in theirs for value in amount.bare}

    is_in_words = cache(lambda value: is_said(value, other.prose, other.language))
    runs = [run[0] for run in _DIGIT_RUN.finditer(other.prose)]
    digits = {re.sub(r"\D", "", run) for run in runs}
    joined = {re.sub(r"[ ()/-]", "", run) for run in runs}

    def has(values: set[Fraction]) -> bool:
        return not pool.isdisjoint(values) or any(map(is_in_words, values))

    unmatched = (
        amount
        for amount in own
        if amount.kind != "hint"
        and pool.isdisjoint(amount.values)
        and not _is_regrouped(side, amount, digits, joined)
        and not has(amount.values if knows_scales else amount.values | amount.bare)
        and not (amount.parts and all(map(has, amount.parts)))
        and not any(
            _is_converted(side, amount, b) or _is_converted(other, b, amount) for b in theirs[:200]
        )
    )
    return list(islice(unmatched, _MOST_AMOUNTS))


def _is_regrouped(side: Side, amount: Amount, digits: set[str], joined: set[str]) -> bool:
    """A telephone number has the same digits, however they are parted.

    `digits` are the other side's long runs of digits, and `joined` the same with their dots kept.
    """
    start, end = amount.span
    runs = _DIGIT_RUN.finditer(side.prose, max(0, start - 40), end + 40)
    own = {
        re.sub(r"\D", "", run[0])
        for run in runs
        if run.start() <= start and end <= run.end() and re.search(r"[ (/-]", run[0])
    }
    written = side.at(amount.span)
    return not own.isdisjoint(digits) if own else written.isdigit() and written in joined


def _is_converted(side: Side, amount: Amount, into: Amount) -> bool:
    """From miles, pounds or Fahrenheit into any metric unit of that kind, rounded."""
    named = _UNIT.match(side.prose, amount.span[1])
    name = named[1].replace(" ", "").casefold() if named else ""
    unit = UNITS.get(_MORE_UNITS.get(name, name))
    if unit is None or unit.system != "imperial" or into.kind == "hint":
        return False
    sizes = {u.size for u in UNITS.values() if u.kind == unit.kind and not u.system}
    metric = [
        (float(value) - unit.zero) * unit.size / size for value in amount.values for size in sizes
    ]
    slack = 0.6 if unit.zero else 0
    return any(
        abs(abs(a) - b) <= _ROUNDING * b + slack for a in metric for b in map(float, into.values)
    )


def _signs(pair: Pair, due: list[Amount], found: list[Amount]) -> Iterator[Finding]:
    for side, own, other, theirs in (
        (pair.src, due, pair.mt, found),
        (pair.mt, found, pair.src, due),
    ):
        if any(amount.is_negative for amount in theirs):
            continue
        starts = {value: b.span[0] for b in reversed(theirs) for value in b.values}
        for amount in (amount for amount in own if amount.is_negative and amount.kind == "digits"):
            twin = min((starts[value] for value in amount.values if value in starts), default=None)
            if twin is not None and not _DASH_BEFORE.search(other.prose, max(0, twin - 4), twin):
                where = "translation" if side is pair.src else "source"
                said = f"the number {side.quote(amount.span)} has no minus sign in the {where}"
                yield side.finding("number", "major", amount.span, said)

"""The check `number`: a value that is lost, added or changed."""

import re
from collections.abc import Iterator
from fractions import Fraction
from functools import cache
from itertools import islice, zip_longest

from prudent.review.findings import Finding, Pair, Severity, Side
from prudent.review.locales import note_skipped
from prudent.review.renderings import Amount, amounts_in, is_said
from prudent.text.dates import Day
from prudent.text.lexicon import babel_locale
from prudent.text.numbers import spelt_forms
from prudent.text.scanning import read_values
from prudent.text.units import known_units
from prudent.text.values import Value, compare_values

_DIGIT_RUN = re.compile(r"\d(?:[ ().\-/]{0,2}\d){6,20}")
_DASH_BEFORE = re.compile(r"[-−–—] ?\D?$")
_ROUNDING = 0.06
_OFTEN_SPELLED = 12  # up to here a number may hide in a word, as 2 does in "bilingual"
_MOST_AMOUNTS = 20  # findings of one row


def number_findings(pair: Pair) -> Iterator[Finding]:
    src, mt = pair.src, pair.mt
    meant, said_values = values_of(src), values_of(mt)
    due, found = amounts_in(src, meant), amounts_in(mt, said_values)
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
        if not spelt_forms(2, other.language or "") and value <= 100:
            note_skipped("the check of numbers in words", other.language if pair.is_named else None)
            continue
        where = "missing" if side is src else "not in the source"
        severity: Severity = "critical" if value > _OFTEN_SPELLED else "major"
        said = f"the number {side.quote(amount.span)} is {where}"
        yield side.finding("number", severity, amount.span, said)
    yield from _signs(pair, due, found)
    yield from islice(_changed_meanings(pair, meant, said_values), _MOST_AMOUNTS)


def values_of(side: Side) -> list[Value]:
    """Return a side's values. If its language is only guessed, 1,250 keeps both of its readings."""
    values = read_values(side.prose, side.locale or side.language)
    if side.locale or not side.language:
        return values
    either = {value.span: value.candidates for value in read_values(side.prose, None)}
    return [
        value._replace(candidates=tuple({*value.candidates, *either.get(value.span, ())}))
        if value.is_amount and value.scale == 1
        else value
        for value in values
    ]


def _changed_meanings(pair: Pair, meant: list[Value], said: list[Value]) -> Iterator[Finding]:
    """Find the figures that are kept with another unit, and dates with day and month swapped."""
    sources: dict[object, list[Value]] = {}
    for value in meant:
        sources.setdefault(_figures(value), []).append(value)
    kept = {_figures(value) for value in said if not _is_definite(value, pair.mt)}
    for value in said:
        twins = sources.get(figures := _figures(value), [])[:_MOST_AMOUNTS]
        if twins and figures not in kept and all(_differ(twin, value, pair) for twin in twins):
            was, now = pair.src.quote(twins[0].span), pair.mt.quote(value.span)
            reason = f"{now} stands where the source has {was}"
            yield pair.mt.finding("number", "major", value.span, reason)


def _figures(value: Value) -> object:
    first = value.candidates[0]
    return frozenset(first) if isinstance(first, Day) else first


def _is_definite(value: Value, side: Side) -> bool:
    """A unit must be a known one, and a date must not depend on the order of 03/04."""
    if value.kind == "date":
        return "/" not in side.at(value.span)
    # Other languages put part of these before the number, as 時速 and 公元前 do.
    is_split = value.unit and re.search("/|^era", value.unit.dimension) and side.name == "src"
    return value.is_amount and bool(value.units) and value.form == "digits" and not is_split


def _differ(was: Value, now: Value, pair: Pair) -> bool:
    plain = (value._replace(per=frozenset(), words=frozenset()) for value in (was, now))
    return _is_definite(was, pair.src) and compare_values(*plain) == "different"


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
        and not any(_is_converted(amount, b) or _is_converted(b, amount) for b in theirs[:200])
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


def _is_converted(amount: Amount, into: Amount) -> bool:
    """Return whether it is the same quantity, or a rounding of an imperial one in a metric unit."""
    own, theirs = amount.source, into.source
    if not (own and own.units and theirs) or into.kind == "hint":
        return False
    if theirs.units and compare_values(own._replace(words=theirs.words), theirs) != "different":
        return True
    return any(
        abs(abs(unit.in_base(own.number)) / size - value)
        <= _ROUNDING * value + bool(unit.zero) * 0.6
        for unit in own.units
        if unit.system == "imperial" and abs(own.number) < 10**15
        for size in _metric_sizes(unit.dimension)
        for value in into.values
        if value < 10**15
    )


@cache
def _metric_sizes(dimension: str) -> set[Fraction]:
    units = (unit for unit in known_units() if unit.dimension == dimension and not unit.system)
    return {
        unit.size for unit in units if not unit.name.startswith(("deci", "hecto", "nano", "micro"))
    }


def _is_negative(amount: Amount) -> bool:
    return bool(amount.source and amount.source.number < 0)


def _signs(pair: Pair, due: list[Amount], found: list[Amount]) -> Iterator[Finding]:
    for side, own, other, theirs in (
        (pair.src, due, pair.mt, found),
        (pair.mt, found, pair.src, due),
    ):
        if any(_is_negative(amount) for amount in theirs):
            continue
        starts = {value: b.span[0] for b in reversed(theirs) for value in b.values}
        for amount in (
            amount for amount in own if _is_negative(amount) and amount.kind == "digits"
        ):
            twin = min((starts[value] for value in amount.values if value in starts), default=None)
            if twin is not None and not _DASH_BEFORE.search(other.prose, max(0, twin - 4), twin):
                where = "translation" if side is pair.src else "source"
                said = f"the number {side.quote(amount.span)} has no minus sign in the {where}"
                yield side.finding("number", "major", amount.span, said)

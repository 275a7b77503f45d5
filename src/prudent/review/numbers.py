"""The check `number`, which finds a value that is lost, added or changed.

`text.values` says what a number means. A translator may also write "the '90s" for 1990, "17 Uhr"
for 5 pm or "both" for 2, so each number gets all the readings that would count as keeping it.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cache, lru_cache
from itertools import islice, zip_longest

from prudent.review.findings import (
    UNSPACED,
    Finding,
    Pair,
    Severity,
    Side,
    Span,
    note_skipped,
    size_of,
)
from prudent.text.dates import Day, month_names
from prudent.text.lexicon import babel_locale, fold
from prudent.text.numbers import HAN, han_value, joined, plain_digits, roman_value, spelt_forms
from prudent.text.scanning import read_values
from prudent.text.tables import table
from prudent.text.units import known_units
from prudent.text.values import Value, compare_values

_HOUR = re.compile(r" ?(?:uhr|h\b|h\d|[点點時时시]|час|ч\b|hod|बजे|uur|heure|hora)", re.I)
_SHORT_YEAR = re.compile(r"['’]?s\b|er|年|-[ех]|\. ?l[eé]t")
_CENTURY = re.compile(r" ?世[纪紀]|th[ -]century|\. (?:Jahrh|stol)")
_MAYBE_A_SCALE = re.compile(r"[ -]?([kmbt]|mil)\b", re.I)
_SHORT_SCALES = {"k": 10**3, "m": 10**6, "b": 10**9, "t": 10**12, "mil": 10**6}
_MAYBE_A_UNIT = re.compile(r"(?:[\d兆만조]|\b\w|\d[A-Za-z]|\bmil)$")
_OTHER_NUMERALS = re.compile(rf"\b[IVX]{{1,7}}\b|[Ⅰ-Ⅻ]|[{HAN}]{{1,16}}")

_DECIMAL_POINT = ("en", "zh", "ja", "ko", "hi")  # the languages in which "3,4" is a list
_DIGIT_RUN = re.compile(r"\d(?:[ ().\-/]{0,2}\d){6,20}")
_DASH_BEFORE = re.compile(r"[-−–—] ?\D?$")
_ROUNDING = 0.06
_OFTEN_SPELLED = 12  # up to here a number may hide in a word, as 2 does in "bilingual"
_SHORT = 60  # letters
_MOST_AMOUNTS = 20  # findings of one row


@dataclass
class _Amount:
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


def number_findings(pair: Pair) -> Iterator[Finding]:
    src, mt = pair.src, pair.mt
    meant, said_values = _values_of(src), _values_of(mt)
    expected, found = _amounts_in(src, meant), _amounts_in(mt, said_values)
    if not (expected or found or meant):
        return
    lost, added = _unmatched(src, expected, mt, found), _unmatched(mt, found, src, expected)
    lost, added = ([a for a in some if pair.plural_for not in a.values] for some in (lost, added))
    is_paired = sum(a.kind != "word" for a in lost) == sum(a.kind != "word" for a in added)
    for gone, new in _paired(lost, added):
        if gone and new:
            yield _changed(pair, gone, new, is_paired)
            continue
        side, other, amount = (src, mt, gone) if gone else (mt, src, new)
        assert amount is not None
        value = max(amount.values, default=_OFTEN_SPELLED + 1)
        if not spelt_forms(2, other.language or "") and value <= 100:
            note_skipped("the check of numbers in words", other.language if pair.is_named else None)
            continue
        where = "missing" if side is src else "not in the source"
        # In a longer text, translators often reword a number, or add one from the context.
        is_sure = side is src and not added and size_of(src.prose) <= _SHORT
        severity: Severity = "critical" if is_sure and value > _OFTEN_SPELLED else "major"
        reason = f"the number {side.quote(amount.span)} is {where}"
        yield side.finding("number", severity, amount.span, reason)
    yield from _sign_findings(pair, expected, found)
    yield from _other_days(pair, meant, said_values)
    yield from islice(_changed_meanings(pair, meant, said_values), _MOST_AMOUNTS)


def _values_of(side: Side) -> list[Value]:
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


def _amounts_in(side: Side, values: list[Value]) -> list[_Amount]:
    """Return the numbers in a side's values, and its Roman and Chinese numerals as hints."""
    text = plain_digits(side.prose)
    found = [amount for value in values for amount in _amounts(value, text, side)]
    for numeral in _OTHER_NUMERALS.finditer(text):
        written = numeral[0]
        if written[0] in HAN:  # 两三 is two or three
            numbers = {han_value(part) for part in (written, *written[: 2 * (len(written) == 2)])}
        else:
            numbers = {Fraction(roman_value(written) or max(ord(written[0]) - 0x215F, 0))}
        found.append(_Amount(numeral.span(), "hint", numbers))
    return found


def _amounts(value: Value, text: str, side: Side) -> Iterator[_Amount]:
    start, end = value.span
    written, meaning = text[start:end], value.candidates[0]
    numbers = _digit_runs(written)
    if value.is_amount:
        yield _amount(value, text, side)
    elif value.kind == "time" and numbers:
        hours = {numbers[0], *(Fraction(time // 3600) for time in value.numbers)}
        rest = (Fraction(value.number // 60 % 60), value.number % 60)
        parts = [hours, *({part} for part in rest if part)]
        figures = [run.span() for run in re.finditer(r"\d+", written)]
        span = start + figures[0][0], start + figures[-1][1]
        yield _Amount(span, "digits", hours if len(parts) == 1 else set(), parts)
    elif value.kind == "time":
        yield _Amount(value.span, "hint", {Fraction(time // 3600) for time in value.numbers})
    elif value.kind == "code" and re.fullmatch(r"[vV]?[\d.:]+", written) and len(numbers) > 1:
        parts = [{n, n + 1900, n + 2000} if at == 2 else {n} for at, n in enumerate(numbers)]
        yield _Amount(value.span, "digits", set(), parts)
    elif numbers:  # A date, a code or an address has the numbers that are left without its letters.
        if isinstance(meaning, Day):
            yield _Amount(value.span, "hint", {Fraction(part) for part in meaning if part})
        is_code = value.kind == "code"
        figures_only = re.sub(r"[^\d.,]|[.,](?!\d)" if is_code else r"\D", "|", written)
        for run in re.finditer(r"\d[\d.,]{0,60}", figures_only):
            inner = read_values(run[0], side.locale)[0]
            number = inner.candidates if inner.is_amount else (Fraction(re.sub(r"\D", "", run[0])),)
            span = start + run.start(), start + run.end()
            amount = _amount(Value(span, "number", number, figure=span), text, side)
            amount.kind = "code" if is_code and written[0].isalpha() else amount.kind
            yield amount


def _amount(value: Value, text: str, side: Side) -> _Amount:
    start, end = value.figure
    written, values = text[start:end], {abs(number) for number in value.numbers}
    numbers = _digit_runs(written)
    is_word = value.form == "words" and max(values) > 1 and written[0] not in HAN
    amount = _Amount(value.figure, "digits" if numbers else "word" if is_word else "hint", values)
    amount.source, amount.bare = value, {number / value.scale for number in values}
    if value.scale > 1 and _MAYBE_A_UNIT.search(written):
        values |= amount.bare
    elif letters := _MAYBE_A_SCALE.match(text, end):
        values |= {number * _SHORT_SCALES[letters[1].lower()] for number in amount.bare}
    if not numbers:
        fraction = value.number if value.number.denominator > 1 else None
        if fraction:  # "an hour and a half" may be kept by its whole part too
            values |= {*map(Fraction, (*fraction.as_integer_ratio(), int(fraction) or fraction))}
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


def _digit_runs(written: str) -> list[Fraction]:
    return [Fraction(int(run)) for run in re.findall(r"\d{1,200}", written)]


def _may_be_several(value: Value, text: str, side: Side) -> bool:
    """Return whether a figure may be a list, a fraction or a day and month, such as "3.4."."""
    written, end = text[slice(*value.figure)], value.figure[1]
    is_date = re.fullmatch(r"[0-3]?\d\.[01]?\d", written) and text[end : end + 1] == "."
    is_list = re.fullmatch(r"\d+,\d\d?", written) and side.language in _DECIMAL_POINT
    return bool(is_date or is_list or re.search(r"[^\d.,'’]", written))


def _is_in_words(value: Fraction, text: str, language: str | None) -> bool:
    """Return whether a word of the text may stand for a number, in any inflection or compound."""
    pattern = _word_pattern(value, language or "")
    if pattern is None:
        return False
    return bool(
        pattern.search(fold(text.replace("\u00ad", "")).replace("ß", "ss").replace("é", "e"))
    )


@lru_cache(maxsize=4096)
def _word_pattern(value: Fraction, language: str) -> re.Pattern[str] | None:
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


def _changed_meanings(pair: Pair, meant: list[Value], said: list[Value]) -> Iterator[Finding]:
    """Find the figures that are kept with another unit, and dates with day and month swapped."""
    sources: dict[object, list[Value]] = {}
    for value in meant:
        sources.setdefault(_figures(value), []).append(value)
    kept = {_figures(value) for value in said if not _is_definite(value, pair.mt)}
    for value in said:
        twins = sources.get(figures := _figures(value), [])[:_MOST_AMOUNTS]
        if twins and figures not in kept and all(_differ(twin, value, pair) for twin in twins):
            yield _replaced(pair, twins[0], value)


def _replaced(pair: Pair, was: Value, now: Value) -> Finding:
    reason = f"{pair.mt.quote(now.span)} stands where the source has {pair.src.quote(was.span)}"
    return pair.mt.finding("number", "major", now.span, reason)


def _other_days(pair: Pair, meant: list[Value], said: list[Value]) -> Iterator[Finding]:
    """Find a month or a weekday whose name has changed. Their figures are compared elsewhere."""
    for kind in ("date", "weekday"):
        src, mt = (
            [own for own in some if own.kind == kind][:_MOST_AMOUNTS] for some in (meant, said)
        )
        lost, added = (
            [
                own
                for own in some
                if _days_named(own).isdisjoint(set().union(*map(_days_named, others)))
            ]
            for some, others in ((src, mt), (mt, src))
        )
        for was, now in zip(lost, added, strict=False):
            is_named = any(map(str.isalpha, pair.src.at(was.span) + pair.mt.at(now.span)))
            if is_named and len(src) == len(mt):
                yield _replaced(pair, was, now)


def _days_named(value: Value) -> set[object]:
    return {own.month if isinstance(own, Day) else own for own in value.candidates}


def _figures(value: Value) -> object:
    first = value.candidates[0]
    return frozenset(first) if isinstance(first, Day) else first


def _is_definite(value: Value, side: Side) -> bool:
    """Return whether a value has a known unit, or is a date that has only one order."""
    if value.kind == "date":
        return "/" not in side.at(value.span)
    # Other languages put part of these before the number, as 時速 and 公元前 do.
    is_split = value.unit and re.search("/|^era", value.unit.dimension) and side.name == "src"
    return value.is_amount and bool(value.units) and value.form == "digits" and not is_split


def _differ(was: Value, now: Value, pair: Pair) -> bool:
    plain = (value._replace(per=frozenset(), words=frozenset()) for value in (was, now))
    return _is_definite(was, pair.src) and compare_values(*plain) == "different"


def _changed(pair: Pair, gone: _Amount, new: _Amount, is_paired: bool) -> Finding:
    was, now = pair.src.quote(gone.span), pair.mt.quote(new.span)
    reason = f"the number {now} stands where the source has {was}"
    if was == now:
        reason = f"the number {now} keeps the source's separator, which means another value here"
    is_sure = is_paired and was != now and _is_slip(pair, gone, new)
    return pair.mt.finding("number", "critical" if is_sure else "major", new.span, reason)


def _is_slip(pair: Pair, gone: _Amount, new: _Amount) -> bool:
    """Return whether one figure stands for another, and is no conversion or other notation."""
    units = [amount.source.unit for amount in (gone, new) if amount.source]
    if len({*units} - {None}) == 2:  # as the French say "15 jours" for two weeks
        return False
    was, now = plain_digits(pair.src.at(gone.span)), plain_digits(pair.mt.at(new.span))
    old, own = re.sub(r"\D", "", was), re.sub(r"\D", "", now)
    if old != own:
        return bool(old and own) and abs(len(old) - len(own)) <= 1
    # The same digits: a decimal mark or a scale has changed, unless one side's was not understood.
    scales = {amount.values != amount.bare for amount in (gone, new)}
    return scales == {True} or all(re.fullmatch(r"\d[\d.,]*", text) for text in (was, now))


def _paired(
    lost: list[_Amount], added: list[_Amount]
) -> Iterator[tuple[_Amount | None, _Amount | None]]:
    """Pair lost with added numbers. A word or a code counts only if a number took its place."""
    rest = []
    for kind in ("digits", "code", "word"):
        of_kind = ([amount for amount in some if amount.kind == kind] for some in (lost, added))
        for gone, new in zip_longest(*of_kind):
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


def _unmatched(side: Side, own: list[_Amount], other: Side, theirs: list[_Amount]) -> list[_Amount]:
    pool = {
        value for amount in theirs for values in (amount.values, *amount.parts) for value in values
    }
    knows_scales = all(babel_locale(language) for language in (side.language, other.language))
    if not knows_scales:
        pool |= {value for amount in theirs for value in amount.bare}

    is_in_words = cache(lambda value: _is_in_words(value, other.prose, other.language))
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


def _is_regrouped(side: Side, amount: _Amount, digits: set[str], joined: set[str]) -> bool:
    """Return whether the other side groups the same digits differently, as in a phone number.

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


def _is_converted(amount: _Amount, into: _Amount) -> bool:
    """Return whether two amounts are one quantity, or an imperial one rounded to metric."""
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


def _is_negative(amount: _Amount) -> bool:
    return bool(amount.source and amount.source.number < 0)


def _sign_findings(pair: Pair, expected: list[_Amount], found: list[_Amount]) -> Iterator[Finding]:
    source, translation = (pair.src, expected), (pair.mt, found)
    for (side, own), (other, theirs) in ((source, translation), (translation, source)):
        if any(_is_negative(amount) for amount in theirs):
            continue
        starts = {value: b.span[0] for b in reversed(theirs) for value in b.values}
        negative = [amount for amount in own if _is_negative(amount) and amount.kind == "digits"]
        for amount in negative:
            twin = min((starts[value] for value in amount.values if value in starts), default=None)
            if twin is not None and not _DASH_BEFORE.search(other.prose, max(0, twin - 4), twin):
                where = "translation" if side is pair.src else "source"
                reason = f"the number {side.quote(amount.span)} has no minus sign in the {where}"
                yield side.finding("number", "major", amount.span, reason)

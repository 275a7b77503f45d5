"""The numbers in a text, each with its span and every value that it may have in its locale.

The other readers of numbers here rewrite the text, which loses spans, and settle on one value.
"""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from functools import lru_cache

import regex

from prudent.compare.meaning.units import HAN_DIGITS, HAN_POWERS
from prudent.review.findings import Side, Span
from prudent.review.locales import UNSPACED, WORD, babel_locale
from prudent.review.number_words import SHORT_SCALES, cardinals, joined, scale_of

_POWERS = HAN_POWERS | {"万": 10**4, "萬": 10**4, "亿": 10**8, "億": 10**8, "兆": 10**12}
_POWERS |= {"십": 10, "백": 100, "천": 1000, "만": 10**4, "억": 10**8, "조": 10**12}
_HAN = "".join([*HAN_DIGITS, *(power for power in _POWERS if UNSPACED.match(power))])
_DIGITS = (
    r"\d{1,3}(?:(?: |'|’)\d{3}){1,6}(?:[.,]\d{1,20})?(?!\d)|\d{1,40}(?:[.,:]\d{1,20}){0,8}"
    r"|(?<![\w.])\.\d{1,20}"
)
_AMOUNT = re.compile(
    rf"(?P<mixed>(?:(?:{_DIGITS}) ?[多余餘]?[{''.join(_POWERS)}]{{1,3}}){{1,5}}"
    rf"(?:\d{{1,4}}(?![\d.,]))?)"
    rf"|(?P<digits>{_DIGITS})(?P<part> ?[¼-¾⅐-⅞])?|(?P<han>[{_HAN}]{{1,16}})|(?P<vulgar>[¼-¾⅐-⅞])"
    r"|(?P<roman>\b(?=[IVX])X{0,3}(?:IX|IV|V?I{0,3})\b|[Ⅰ-Ⅻ])"
)
_PLAIN = str.maketrans("．：٫٬\u00a0\u202f\u2009−–", ".:.,   --")
_NEXT_WORD = regex.compile(r"[ -]?(?:de |of )?([\p{L}\p{M}]+)")
_CODE_BEFORE = re.compile(r"(?:[A-Za-z]|[A-Z]{2}-|(?i:covid)[ -])$")
_CURRENCY_BEFORE = re.compile(r"\b(?:Rs|RMB|USD|EUR|GBP|CHF|CNY|JPY|INR|HK|R|kr)$")
_MINUS = re.compile(
    r"(?:(?:^|(?<=[^\d\s%°][\s(]))-[$€£]?|\b(?:minus|negative|moins|menos|meno|минус) "
    r"|零下|[负負]|マイナス)$",
    re.I,
)
_MORNING = re.compile(r" ?a\.? ?m\b", re.I)
_HOUR = re.compile(
    r" ?(?:p\.? ?m\b|uhr|h\b|h\d|o['’]clock|[点點時时시]|час|ч\b|hod|बजे|uur|heure|hora)", re.I
)
_SHORT_YEAR = re.compile(r"['’]?s\b|er|年|-[ех]|\. ?l[eé]t")
_CENTURY = re.compile(r" ?世[纪紀]|th[ -]century|\. (?:Jahrh|stol)")
_ROMAN = {"I": 1, "V": 5, "X": 10}


@dataclass
class Amount:
    """
    Attributes:
        kind: digits; word; code, such as the 380 of A380; or hint, which may be no number at all.
        values: Its readings. It has a counterpart if the other side has any of them.
        parts: Of a date, a time or a version: it also has one if the other side has all of these.
        bare: Its values without its scale, for a language whose scales are not known.
    """

    span: Span
    kind: str
    values: set[Fraction]
    parts: list[set[Fraction]] = field(default_factory=list)
    bare: set[Fraction] = field(default_factory=set)
    is_negative: bool = False


def amounts_in(side: Side) -> list[Amount]:
    text = side.prose if side.prose.isascii() else side.prose.translate(_PLAIN)
    found = [*_written(text, side), *_in_words(text, side.language)]
    amounts: list[Amount] = []
    scale_before = 0
    for amount in sorted(found, key=lambda amount: amount.span):
        if amounts and amount.span[0] < amounts[-1].span[1]:
            continue
        scale = _add_scale(amount, text, side.language)
        if amounts and scale:
            _join(amounts[-1], amount, scale, scale_before, text)
        amounts.append(amount)
        scale_before = scale or 0
    return amounts


def _written(text: str, side: Side) -> Iterator[Amount]:
    for found in _AMOUNT.finditer(text):
        written = found[0]
        if found["digits"]:
            amount = _in_digits(found, text, _decimal_mark(side.locale))
            if part := found["part"]:
                more = Fraction(unicodedata.numeric(part[-1])).limit_denominator(10)
                amount.values = {value + more for value in amount.values}
            yield amount
        elif found["mixed"]:
            amount = Amount(found.span(), "digits", {_with_powers(written)})
            amount.bare = _values(re.match(_DIGITS, written)[0], ".")  # type: ignore[index]
            if (
                text[found.end() - 1 : found.end() + 1] in ("千米", "千克", "千瓦", "千卡")
                or written[-1] in "兆만조"
            ):
                amount.values |= amount.bare
            yield amount
        elif found["han"]:
            digits = {Fraction(HAN_DIGITS[letter]) for letter in written if letter in HAN_DIGITS}
            yield Amount(
                found.span(),
                "hint",
                {_with_powers(written)} | (digits if len(written) == 2 else set()),
            )
        elif written and written[0] in _ROMAN:
            worth = [_ROMAN[letter] for letter in written]
            total = sum(-a if a < b else a for a, b in zip(worth, [*worth[1:], 0], strict=True))
            yield Amount(found.span(), "hint", {Fraction(total)})
        elif written:
            value = Fraction(unicodedata.numeric(written)).limit_denominator(10)
            parts = {Fraction(value.numerator), Fraction(value.denominator)}
            yield Amount(found.span(), "hint", {value, *parts})


def _in_digits(found: re.Match[str], text: str, mark: str | None) -> Amount:
    written, (start, end) = found["digits"], found.span()
    before = text[max(0, start - 10) : start]
    amount = Amount(found.span(), "digits", _values(written, mark))
    amount.is_negative = bool(_MINUS.search(text, max(0, start - 10), start))
    if _CODE_BEFORE.search(before) and not _CURRENCY_BEFORE.search(before):
        amount.kind = "code"
    pieces = re.findall(r"\d+", written)
    numbers = [Fraction(int(piece)) for piece in pieces]
    is_time = bool(re.fullmatch(r"[012]?\d(?::\d\d){1,2}", written))
    may_be_time = is_time or bool(
        re.fullmatch(r"[012]?\d(?:\.[0-5]\d)?", written)
        and (_HOUR.match(text, end) or _MORNING.match(text, end))
    )
    is_date = bool(re.fullmatch(r"[0-3]?\d\.[01]?\d", written)) and text[end : end + 1] == "."
    if may_be_time:
        hour = numbers[0]
        hours = (
            {hour, hour % 12} if _MORNING.match(text, end) else {hour, hour % 12 + 12, hour % 24}
        )
        amount.parts = [hours, *({number} for number in numbers[1:] if number)]
        amount.values |= hours if len(amount.parts) == 1 else set()
    elif len(pieces) > 1 and (
        not amount.values or is_date or " " in written or _is_list(written, mark)
    ):
        amount.parts = [{number} for number in numbers]
        if len(pieces) == 3 and len(pieces[2]) == 2:
            amount.parts[2] |= {numbers[2] + 1900, numbers[2] + 2000}
    elif len(written) == 2 and (before[-1:] in tuple("'’/-") or _SHORT_YEAR.match(text, end)):
        amount.values |= {numbers[0] + century for century in (1700, 1800, 1900, 2000)}
    if re.fullmatch(r"0\d[0-5]\d", written):  # 0500 may be a time
        amount.parts = [{Fraction(int(part))} for part in (written[:2], written[2:]) if int(part)]
    if _CENTURY.match(text, end):
        amount.values |= {100 * (numbers[0] - 1)}
    if re.match(r"世[纪紀] ?\d0 ?年代", text[end : end + 8]) or (
        written == "00" and before[-1:] == "h"
    ):
        amount.kind = "hint"
    if text[end : end + 1] in ("折", "成", "割"):  # 8折 is 20% off
        shares = {value * 10 if value < 10 else value for value in amount.values}
        amount.values |= shares | {100 - share for share in shares}
    return amount


def _is_list(written: str, mark: str | None) -> bool:
    return mark == "." and bool(re.fullmatch(r"\d+,(?:\d\d?|\d{4})", written))


def _values(written: str, mark: str | None) -> set[Fraction]:
    """None of a date or a version. Only such as 1,250 needs the locale's decimal mark."""
    if ":" in written:
        return set()
    plain = re.sub("[ '’]", "", written)
    if (last := max(plain.rfind("."), plain.rfind(","))) < 0:
        return {Fraction(int(plain))}
    whole, sign, rest = plain[:last], plain[last], plain[last + 1 :]
    digits = int(re.sub(r"\D", "", plain))
    decimal = Fraction(digits, 10 ** len(rest))
    groups = re.split("[.,]", whole)
    is_grouped = 0 < len(groups[0]) <= 3 and all(len(group) in (2, 3) for group in groups[1:])
    if len(groups) > 1:
        if sign not in whole:
            return {decimal} if is_grouped else set()
        return {Fraction(digits)} if is_grouped and len(rest) == 3 else set()
    if len(rest) != 3 or not is_grouped or not int(whole) or plain != written:
        return {decimal}
    return (
        {decimal, Fraction(digits)}
        if mark is None
        else {decimal if sign == mark else Fraction(digits)}
    )


@lru_cache(maxsize=1024)
def _decimal_mark(name: str | None) -> str | None:
    locale = babel_locale(name)
    return str(locale.number_symbols["latn"]["decimal"]) if locale else None


def _with_powers(written: str) -> Fraction:
    """Such as 3億5000万, 两万五千 or 二〇二〇."""
    total = group = digit = Fraction(0)
    for token in re.findall(rf"{_DIGITS}|\S", written):
        if (power := _POWERS.get(token)) is None:
            if token in HAN_DIGITS:
                digit = 10 * digit + HAN_DIGITS[token]
            elif token not in "多余餘":
                digit = min(_values(token, "."), default=digit)
        elif power < 10**4:
            group, digit = group + (digit or 1) * power, Fraction(0)
        else:
            lower = total % power if total >= power else total
            total += ((lower + group + digit) or 1) * power - lower
            group = digit = Fraction(0)
    return total + group + digit


def _in_words(text: str, language: str | None) -> Iterator[Amount]:
    if language in ("zh", "ja", "yue"):
        return
    known, words = cardinals(language), list(WORD.finditer(text))
    folded = [word[0].casefold() for word in words]
    for place, word in enumerate(words):
        if folded[place] in known:
            for last in range(min(place + 2, len(words) - 1), place - 1, -1):
                span = word.start(), words[last].end()
                if (value := known.get(joined(text[span[0] : span[1]]))) is not None:
                    yield Amount(span, "word" if value > 1 else "hint", {Fraction(value)})
                    break
        elif len(word[0]) > 2 and (scale := scale_of(folded[place], language)):
            yield Amount(word.span(), "hint", {Fraction(scale), Fraction(scale, 2)})


def _add_scale(amount: Amount, text: str, language: str | None) -> int | None:
    """Also of "2 mil millones" and "two hundred thousand"."""
    total, bare = 1, set(amount.values)
    while total < 10**12 and (word := _NEXT_WORD.match(text, amount.span[1])):
        folded = word[1].casefold()
        if total == 1 and folded in SHORT_SCALES and not scale_of(folded, language):
            amount.values |= {value * SHORT_SCALES[folded] for value in bare}
            return SHORT_SCALES[folded]
        if (scale := scale_of(folded, language)) is None:
            break
        total *= scale
        amount.span, amount.bare, amount.parts = (amount.span[0], word.end()), bare, []
        amount.values = {value * total for value in bare}
        amount.values |= bare if folded == "mil" and total > 1000 else set()  # also Czech miles
        amount.kind = "digits" if amount.kind == "code" else amount.kind
    if total == 1 and amount.bare:
        return int(max(amount.values) / (max(amount.bare) or 1))
    return total if total > 1 else None


def _join(before: Amount, amount: Amount, scale: int, scale_before: int, text: str) -> None:
    """In "3 to 5 million" both share the scale, and "1 crore 20 lakh" is one number."""
    between = text[before.span[1] : amount.span[0]]
    # Only a falling scale goes on with a number. Adding up any list would take exponential time.
    if before.bare and not between.strip() and 10 * scale <= scale_before:
        before.values |= {one + other for one in before.values for other in amount.values}
        amount.values |= before.values
    elif not before.bare and len(between) <= 8:
        before.values |= {value * scale for value in before.values}

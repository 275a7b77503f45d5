"""Reading one number: in the digits of any script, in words, or in Chinese numerals."""

import re
import unicodedata
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from functools import cache, lru_cache
from itertools import product
from typing import Any, Literal, NamedTuple, TypeAlias

from prudent.text.lexicon import WORD, Phrases, babel_locale, base_language, fold, word_class
from prudent.text.tables import table

Form: TypeAlias = Literal["digits", "fraction", "words", "ordinal", "loose"]
"""How a number is written. A loose one may be no number at all, like "half" or the 一 of 一起."""

_HAN_DIGITS = dict(zip("零一二三四五六七八九〇两兩", [*range(10), 0, 2, 2], strict=True))
_POWERS = {"十": 10, "百": 100, "千": 1000, "万": 10**4, "萬": 10**4, "亿": 10**8, "億": 10**8}
HAN = "".join([*_HAN_DIGITS, *_POWERS])
_POWERS |= {"兆": 10**12, "십": 10, "백": 100, "천": 1000, "만": 10**4, "억": 10**8, "조": 10**12}
VULGAR = "¼-¾⅐-⅞"

_DIGITS = (
    r"[1-9]\d{0,2}(?:(?:,\d\d){0,4}(?:,\d{3}){1,30}(?:\.\d{1,60})?|(?:\.\d{3}){1,30}(?:,\d{1,60})?"
    r"|(?:[ '’]\d{3}){1,30}(?:[.,]\d{1,60})?)(?!\d)"
    r"|\d{1,200}(?:\.\d{1,60}|(?<!\d,\d)(?<!\d,\d\d),\d{1,60}(?![.,]?\d))?(?!\d)|\.\d{1,60}"
)
_NUMERAL = re.compile(
    rf"(?:(?P<whole>\d{{1,9}}) (?:and )?(?=\d{{1,3}}/\d))?(?P<digits>{_DIGITS})?"
    rf"(?: ?(?P<vulgar>[{VULGAR}])|(?<!/\d)(?<!/\d\d)(?:/| / )(?P<divisor>{_DIGITS})(?! ?/ ?\d))?"
    r"(?:(?:[eE]| ?[x×*·] ?10\^[{(]?)(?P<exponent>[-+]?\d{1,3})(?!\w)[})]?"
    r"|(?P<times> ?[x×*·] ?10|(?<=\b10))(?P<raised>⁻?[⁰¹²³⁴-⁹]{1,3}))?"
)
# A power that begins a unit, as in 千米, or a percentage, as in 百分之五, is no part of a number.
_POWER = rf"(?!千[米克瓦卡字]|兆[瓦字比赫帕]|百分)[{''.join(_POWERS)}]"
_WITH_POWERS = re.compile(
    rf"(?:(?:{_DIGITS}) ?[多余餘]?(?:{_POWER}){{1,3}}){{1,5}}(?:\d{{1,4}}(?![\d.,]))?"
    rf"|(?!零下)(?:[{''.join(_HAN_DIGITS)}]|{_POWER}){{1,16}}"
)
LOWERED = str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789")
_PLAIN = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F) if chr(code) != "，"}
_PLAIN |= str.maketrans("−﹣‐‑٫٬٪⁄￥µ\u00a0\u202f\u2009\u200e\u200f\u061c", "----.,%/¥μ      ")
_NOT_PLAIN = re.compile(r"[^\D0-9]|(?<![\w%])–(?=\d)")
_KOREAN_WORD = re.compile("[가-힣]+")
_JOINERS = re.compile(r"[\s\u00ad\u200b,-]+")
_SCALE_GAP = re.compile(r"[ -]?(?:de )?")
_AND_A_HALF = re.compile(r" and (?:a )?half\b", re.I)
_POINT = re.compile(
    r" point((?: (?:zero|one|two|three|four|five|six|seven|eight|nine)\b){1,20})", re.I | re.A
)
_PART = re.compile(r"[ -](?:(half|halves)|(quarter)s?|([a-z]+(?:th|rd))(s?))\b", re.I)
_ROMAN = re.compile(r"(XL|L?X{0,3})(IX|IV|V?I{0,3})", re.I)
_MOST_WORDS, _LONGEST_WORD, _LARGEST_SCALE = 40, 120, 10**15


class Numeral(NamedTuple):
    """A number without its sign or unit. `scale` is the million of "5 million"."""

    end: int
    candidates: tuple[Fraction, ...]
    form: Form
    scale: int = 1


def plain_digits(text: str) -> str:
    """Return a text of the same length, with digits, signs and full-width forms in ASCII."""
    if text.isascii():
        return text
    text = re.sub("(?<![0-9])，|，(?![0-9])", ",", text).translate(_PLAIN)
    return _NOT_PLAIN.sub(lambda found: "-" if found[0] == "–" else str(int(found[0])), text)


def spell(number: Fraction) -> str:
    """Return a number as a decimal without grouping, or as a fraction if no decimal is exact."""
    if number.denominator == 1 or pow(10, 2000, number.denominator):
        return str(number)
    places = next(n for n in range(2001) if 10**n % number.denominator == 0)
    return f"{Decimal(f'{int(number * 10**places)}e-{places}'):f}"


def roman_value(word: str) -> int | None:
    """Return the value of a Roman numeral below 90, or None for any other word."""
    if not (word and _ROMAN.fullmatch(word)):
        return None
    worth = [{"I": 1, "V": 5, "X": 10, "L": 50}.get(letter, 1) for letter in word.upper()]
    return sum(-a if a < b else a for a, b in zip(worth, [*worth[1:], 0], strict=True))


def numeral_at(text: str, start: int, language: str | None, *, is_money: bool) -> Numeral | None:
    """Return the number that starts at `start` in a text with plain digits."""
    if not text.isascii() and (found := _WITH_POWERS.match(text, start)):
        number, digits = han_value(found[0]), re.match(_DIGITS, found[0])
        if digits:
            scale = number / (_readings(digits[0], ".")[0] or 1)
            return Numeral(found.end(), (number,), "digits", max(int(scale), 1))
        is_clear = len(found[0]) > 1 and not _HAN_DIGITS.keys().isdisjoint(found[0])
        return Numeral(found.end(), (number,), "words" if is_clear else "loose")
    numeral = _in_digits(text, start, language) or _in_words(text, start, base_language(language))
    return numeral and _scaled(numeral, text, base_language(language), is_money)


def han_value(written: str) -> Fraction:
    """Return the value of a number such as 3億5000万, 两万五千 or 二〇二〇."""
    total = group = digit = Fraction(0)
    for token in re.findall(rf"{_DIGITS}|[^\s多余餘]", written):
        if token in _HAN_DIGITS:
            digit = 10 * digit + _HAN_DIGITS[token]
        elif (power := _POWERS.get(token)) is None:
            digit = _readings(token, ".")[0] if token[-1].isdigit() else digit
        elif power < 10**4:
            group, digit = group + (digit or 1) * power, Fraction(0)
        else:
            lower = total % power
            total += ((lower + group + digit) or 1) * power - lower
            group = digit = Fraction(0)
    return total + group + digit


def _in_digits(text: str, start: int, language: str | None) -> Numeral | None:
    found = _NUMERAL.match(text, start)
    if not (found and (found["digits"] or found["vulgar"])):
        return None
    digits = found["digits"] or "0"
    if found[0].isdecimal():
        return Numeral(found.end(), (Fraction(int(digits)),), "digits")
    mark = _decimal_mark(language)
    is_pair = text[start - 1 : start] in tuple("([{") and text[found.end() :][:1] in tuple(")]}")
    if mark == "." and re.fullmatch(r"[1-9]\d*,\d+" if is_pair else r"[1-9]\d*,\d{4,}", digits):
        first = digits.partition(",")[0]  # of a list, unless the comma parts the thousands
        if not re.fullmatch(r"\d{1,3},\d{3}", digits):
            return Numeral(found.start("digits") + len(first), (Fraction(first),), "digits")
    numbers, end = _readings(digits, mark), found.end()
    if found["vulgar"]:
        part = Fraction(unicodedata.numeric(found["vulgar"])).limit_denominator(10)
        return Numeral(end, (numbers[0] + part,), "fraction")
    is_season = re.fullmatch(r"(?:1\d|20)\d\d/(?:1\d|20)?\d\d", found[0])  # such as 2019/20
    if found["divisor"] and not is_season and (divisor := _readings(found["divisor"], mark)[0]):
        return Numeral(end, (numbers[0] / divisor + int(found["whole"] or 0),), "fraction")
    if found["whole"] or found["divisor"]:
        first = found["whole"] or digits
        return Numeral(start + len(first), _readings(first, mark), "digits")
    exponent = int(found["exponent"] or (found["raised"] or "0").translate(LOWERED))
    power = Fraction(10) ** (exponent - (found["times"] == ""))  # the 10 of 10³ is read already
    return Numeral(end, tuple(number * power for number in numbers), "digits")


def _readings(digits: str, decimal_mark: str | None) -> tuple[Fraction, ...]:
    """Return what digits may mean. With no decimal mark to go by, 1,250 has two readings."""
    marks, grouped = re.findall("[.,]", digits), Fraction(int(re.sub(r"\D", "", digits)))
    if not marks or marks[-1] in marks[:-1]:
        return (grouped,)
    decimal = grouped / 10 ** len(digits.rpartition(marks[-1])[2])
    if not re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", digits):
        return (decimal,)
    both = (decimal, grouped) if marks[0] == (decimal_mark or ".") else (grouped, decimal)
    return both[:1] if decimal_mark else both


@cache
def _decimal_mark(language: str | None) -> str | None:
    locale = babel_locale(language) if language else None
    return str(locale.number_symbols["latn"]["decimal"]) if locale else None


def _scaled(numeral: Numeral, text: str, language: str, is_money: bool) -> Numeral:
    """Take in the scales after a number, as in "5k", "2 mil millones" and "3 hundred thousand"."""
    end, scale = numeral.end, 1
    while numeral.form != "ordinal" and scale < _LARGEST_SCALE:
        start = _SCALE_GAP.match(text, end).end()  # type: ignore[union-attr]
        found = scales(language).match(text, start)
        if not found and (scale == 1 or language != "en") and numeral.form == "digits":
            letter = WORD.match(text, start, start + 2)
            size = letter and _scale_letters(language, start == end, is_money).get(letter[0])
            found = (size, start + 1) if size and not text[start + 1 :][:1].isdigit() else None
        if not found or found[0] < scale:
            break
        scale, end = scale * found[0], found[1]
    if scale == 1:
        return numeral
    form: Form = {"loose": "words", "fraction": "digits"}.get(numeral.form, numeral.form)  # type: ignore[assignment]
    return Numeral(end, tuple(number * scale for number in numeral.candidates), form, scale)


@cache
def _scale_letters(language: str, is_joined: bool, is_money: bool) -> dict[str, int]:
    letters: dict[str, int] = table("numbers")["letters"] if is_joined or is_money else {}
    own = {word: size for word, size in _compact_scales(language).items() if len(word) == 1}
    in_money = table("numbers")["letters_in_money"] if is_money else {}
    return letters | in_money | (own if language != "en" else {})


@cache
def scales(language: str) -> Phrases[int]:
    """Return the words such as "million". A German "Billion" is not an English one."""
    listed = table("numbers")["scales"]
    words = {word: int(size) for size, some in listed.items() for word in some.split()}
    words |= _compact_scales("en") | _compact_scales(language)
    words |= {"hundred": 100} if language == "en" else {}
    long = {word: size for word, size in words.items() if len(word) > 1}
    return Phrases({word.rstrip("."): n for word, n in long.items()}, inflects=language != "en")


@cache
def _compact_scales(language: str) -> dict[str, int]:
    found, locale = {}, babel_locale(language)
    for forms in locale.compact_decimal_formats.values() if locale else ():
        for patterns in forms.values():
            for size, pattern in patterns.items():
                word = plain_digits(pattern.pattern.partition(";")[0]).replace("'", "").strip()
                if word.startswith("0") and len(word.strip("0 ").split()) == 1:
                    found[word.strip("0 ")] = int(size) // 10 ** (word.count("0") - 1)
    return {word: size for word, size in found.items() if word not in _POWERS}


def _in_words(text: str, start: int, language: str) -> Numeral | None:
    """Read words for as long as they make one number. "Five six" is two numbers."""
    if half := word_class("halves").match(text, start):
        return Numeral(half[1], (Fraction(1, 2),), "loose")
    state, place, end, is_ordinal = _Sum(), start, start, False
    for _ in range(_MOST_WORDS):
        pieces, after = _pieces_at(text, place, language)
        if not pieces and end > start and text[place : place + 1] in ("و", "ו"):
            pieces, after = _pieces_at(text, place + 1, language)  # "and" is a prefix here
        is_ordinal = not pieces and language == "en"
        if is_ordinal and (word := WORD.match(text, place)):
            ordinal = _english("ordinals").get(word[0].lower())
            is_unit = ordinal == 2 and text[place - 1 : place] == " " and end > start
            pieces, after = ((ordinal,) if ordinal and not is_unit else ()), word.end()
        if not pieces or (longer := state.plus(pieces)) is None:
            is_ordinal = False
            break
        state, end = longer, after
        if is_ordinal or text[end : end + 1] not in (" ", "-"):
            break
        connector = state.room >= 100 and word_class("connectors").match(text, end + 1)
        place = connector[1] + 1 if connector else end + 1
    if end == start:
        return None
    number = Fraction(state.total + state.group)
    if language == "en" and not is_ordinal:
        if more := _AND_A_HALF.match(text, end):
            number, end = number + Fraction(1, 2), more.end()
        elif more := _POINT.match(text, end):
            places = "".join(str(_english("cardinals")[w]) for w in more[1].lower().split())
            number, end = number + Fraction(f"0.{places}"), more.end()
        elif (part := _PART.match(text, end)) and number < 10:
            divisor = 2 if part[1] else 4 if part[2] else _english("ordinals").get(part[3].lower())
            if divisor and number < divisor and (number == 1) != part[0].endswith("s"):
                return Numeral(part.end(), (number / divisor,), "words")
    is_loose = end - start == 1 or (number == 1 and " " not in text[start:end])
    return Numeral(end, (number,), "ordinal" if is_ordinal else "loose" if is_loose else "words")


class _Sum(NamedTuple):
    """A number in words, as far as it is read. Only a number below `room` can come next."""

    total: int = 0
    group: int = 0
    room: int = _LARGEST_SCALE

    def plus(self, pieces: tuple[int, ...]) -> "_Sum | None":
        """Add numbers and scales, which are given as negative. None if they do not fit."""
        total, group, room = self
        for piece in pieces:
            if 0 <= piece < room and (piece or room == _LARGEST_SCALE):
                group += piece
                room = 0 if piece < 20 or piece % 10 else 10 if piece < 100 else 100
            elif -100 <= piece < 0 and group < 100:
                group, room = (group or 1) * -piece, -piece
            elif piece < -100 and (group or total < -piece) and total % -piece + group < 10**6:
                lower = total % -piece
                total, group, room = total - lower + (lower + group or 1) * -piece, 0, 1000
            else:
                return None
        return _Sum(total, group, room) if total < 1000 * _LARGEST_SCALE else None


def _pieces_at(text: str, start: int, language: str) -> tuple[tuple[int, ...], int]:
    """Return the pieces of the word at `start`, or of a phrase such as "quatre-vingt-dix"."""
    found: tuple[tuple[int, ...], int] = (), start
    place, phrase = start, ""
    pattern = _KOREAN_WORD if language == "ko" else WORD
    while word := pattern.match(text, place, place + _LONGEST_WORD):
        phrase += joined(word[0])
        if place == start:
            found = _pieces(phrase, language), word.end()
        elif phrase in _atoms(language):
            found = (_atoms(language)[phrase],), word.end()
        if phrase not in _openings(language) or text[word.end() :][:1] not in (" ", "-"):
            break
        place = word.end() + 1
    return found


@lru_cache(maxsize=1 << 16)
def _pieces(word: str, language: str) -> tuple[int, ...]:
    """Split a word such as "zweihundertfünf" into numbers and scales. Empty if it is no number."""
    atoms = _atoms(language)
    if word in atoms:
        return (atoms[word],)
    for cut in range(len(word) - 2, 1, -1) if language != "en" else ():
        if (first := atoms.get(word[:cut])) is not None:
            connectors = word_class("connectors").table if first < 0 else ()
            shared = word[cut - 1 :]  # two pieces may share a letter, as in "centotto"
            for rest in (word[cut:], *(word[cut:].removeprefix(c) for c in connectors), shared):
                if (pieces := _pieces(rest, language)) and max(first, -first, -pieces[0]) >= 100:
                    return first, *pieces
    return ()


@lru_cache(maxsize=1 << 16)
def opens_number(word: str, language: str) -> bool:
    """Return whether a number in words may start with this word."""
    word = joined(word)
    is_english = language == "en" and word in _english("ordinals")
    is_half = word in word_class("halves").table
    return is_english or is_half or word in _openings(language) or bool(_pieces(word, language))


@cache
def _atoms(language: str) -> dict[str, int]:
    """Return the numbers up to a hundred and the hundreds, and the scales as negative numbers."""
    if language in ("zh", "ja", "yue"):
        return {}
    scale_words = {w: -size for w, size in scales(language).table.items() if len(w.encode()) > 3}
    if language == "en":
        return scale_words | _english("cardinals")
    numbers = (*range(900, 100, -100), *range(99, -1, -1))
    atoms = {joined(form): n for n in numbers for form in spelt_forms(n, language)}
    if language == "fr":  # "quatre-vingts" loses its s before a scale
        atoms |= {word.removesuffix("s"): n for word, n in atoms.items() if n == 80}
    # The words for scales are what is left of "five hundred" without its "five".
    for scale, count in product((100, 1000, 10**6), (1, 2, 3, 5)):
        counts = [*map(joined, spelt_forms(count, language))]
        for form in map(joined, spelt_forms(count * scale, language)):
            bare = [form.removeprefix(c) for c in counts if form.startswith(c)]
            if not bare and count == 1:
                bare = [form]
            atoms |= {word: -scale for word in bare if len(word.encode()) > 2 and word not in atoms}
    for form in spelt_forms(102, language):  # Spanish has "cien" alone, and "ciento" before more
        atoms.setdefault(joined(form.split()[0]), -100 if " " in form else 102)
    return scale_words | atoms


@cache
def _openings(language: str) -> frozenset[str]:
    """Return the first words of the numbers below a hundred that take several words."""
    numbers = range(100) if language != "en" and _atoms(language) else ()
    forms = (re.split("[ -]", form) for n in numbers for form in spelt_forms(n, language))
    return frozenset(joined("".join(words[:n])) for words in forms for n in range(1, len(words)))


@cache
def _english(kind: str) -> dict[str, int]:
    numbers = (*range(20), *range(20, 100, 10))
    return dict(zip(table("numbers")[kind].split(), numbers, strict=True))


def joined(text: str) -> str:
    """Return words in lower case, without the spaces and hyphens that spelling varies on."""
    return fold(_JOINERS.sub("", text)).replace("ß", "ss").replace("é", "e")


@lru_cache(maxsize=1 << 14)
def spelt_forms(number: int, language: str, *, is_ordinal: bool = False) -> frozenset[str]:
    """Return a number in words, in every gender and case. Empty for an unknown language."""
    from unicode_rbnf import FormatPurpose

    if engine := _engine(language):
        purpose = FormatPurpose.ORDINAL if is_ordinal else FormatPurpose.CARDINAL
        with suppress(Exception):  # its rules have gaps, and fail in many ways
            return frozenset(engine.format_number(number, purpose).text_by_ruleset.values()) - {""}
    return frozenset()


@cache
def _engine(language: str) -> Any:
    from unicode_rbnf import RbnfEngine

    name = {"nb": "no", "nn": "no"}.get(language, language)
    return RbnfEngine.for_language(name) if name in RbnfEngine.get_supported_languages() else None

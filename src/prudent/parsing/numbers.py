"""Numbers as people write them: signs, separators, fractions, units and digits of any script."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

from prudent.parsing import units

_DIGITS = (
    r"(?:\d{1,3}(?:(?:,\d\d){0,4}(?:,\d{3}){1,30}(?:\.\d{1,60})?|(?:\.\d{3}){1,30},\d{1,60}"
    r"|(?:\.\d{3}){2,30}|(?:[ '’]\d{3}){1,30}(?:[.,]\d{1,60})?)(?!\d)"
    r"|\d{1,200}(?:[.,]\d{1,60})?|\.\d{1,60})"
)
_SCALES = {
    **dict.fromkeys(["dozen"], 12),
    **dict.fromkeys(["hundred", "百"], 100),
    **dict.fromkeys(["thousand", "tausend", "тысяч", "千"], 10**3),
    **dict.fromkeys(["万", "萬", "만"], 10**4),
    **dict.fromkeys(["lakh", "lakhs", "लाख"], 10**5),
    **dict.fromkeys(["million", "millions", "millionen", "millones", "mio", "млн", "百万"], 10**6),
    **dict.fromkeys(["crore", "crores", "करोड़", "千万"], 10**7),
    **dict.fromkeys(["亿", "億", "억"], 10**8),
    **dict.fromkeys(["billion", "bn", "milliarden", "milliards", "млрд"], 10**9),
    **dict.fromkeys(["trillion", "万亿"], 10**12),
}
_SCALE = "|".join(sorted(_SCALES, key=len, reverse=True))
_NUMBER = re.compile(
    r"(?:(?<![0-9A-Za-z)%])(?P<sign>-|(?i:minus|negative) )"
    r"|(?P<word_sign>零下|负|負|マイナス) ?|\+)?"
    r"(?:(?:US)?(?P<currency>[$€£¥₹]) ?(?P<inner_sign>-)?)?(?<![\dA-Za-z_^])(?<!\d\.)"
    r"(?:(?:(?P<whole>\d{1,9}) (?:and )?(?=\d+/\d))?"
    rf"(?P<digits>{_DIGITS})(?: ?/ ?(?P<divisor>{_DIGITS}))?)"
    r"(?:(?:[eE]| ?[x×*·] ?10\^[{(]?)(?P<exponent>[-+]?\d{1,3})(?!\d)[})]?)?"
    rf"(?: ?(?P<scale>(?i:{_SCALE}))(?![a-z米克])|(?P<short_scale>[kKMB])\b)?"
    r"(?:st|nd|rd|th)?(?!\d)"
)
_SHORT_SCALES = {"k": 10**3, "K": 10**3, "M": 10**6, "B": 10**9}
_UNIT_PART = re.compile(
    r"(?:/| (?:per|an?|each|every|square|cubic|business|working|calendar|nautical) | ?)"
    r"([%€$£°]|[^\W\d_]{1,20})[²³]?"
)
_ABOUT = re.compile(
    r"(?:about|approximately|approx\.?|around|roughly|exactly|only|just|a total of|in|[≈~约約]) ?",
    re.I,
)
_CLAUSE_WORD = re.compile(r"\b(?:is|are|was|were|not|no|or|and|but|if|to|than|because|so|we)\b")
_SMALL = re.findall(
    r"\w+",
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen"
    " fifteen sixteen seventeen eighteen nineteen",
)
_TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
_IN_WORDS = re.compile(
    rf"\b(?:({'|'.join(_TENS)})(?:[- ]({'|'.join(_SMALL[1:10])}))?|({'|'.join(_SMALL)}))\b", re.I
)
_PART = re.compile(r"\b(?:half|halves|(?:third|quarter|fourth|fifth|sixth|eighth|tenth)s?)\b", re.I)
_SIGNS = str.maketrans("−﹣‐‑٫٬٪⁄\u00a0\u202f\u2009", "----.,%/   ")
_WIDE = re.compile("[！-～￥]")
_SUPERSCRIPT = re.compile("(?<=10)[⁻⁰¹²³⁴-⁹]{1,4}")
_SUPERSCRIPTS = str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789")
_ROUNDED_PLACES = 6


class Quantity(NamedTuple):
    """`spelling` is the number alone, with no grouping. An empty `unit` was left unsaid."""

    value: Fraction
    unit: frozenset[str]
    spelling: str

    def agrees_with(self, other: "Quantity") -> bool:
        """A unit may be left out, so 50% agrees with 50 as well as with 0.5."""
        if not (self.unit <= other.unit or other.unit <= self.unit):
            return False
        for one, two in ((self, other), (other, self)):
            if "%" in one.unit and not two.unit and one.value == 100 * two.value:
                return True
            if _is_rounded(one, two):
                return True
        return self.value == other.value


class Mention(NamedTuple):
    """A number in running text, with its unit if that is a known one."""

    start: int
    end: int
    quantity: Quantity


def plain_digits(text: str) -> str:
    """In NFC, with digits, signs and full-width forms as ASCII has them."""
    if text.isascii():
        return text
    text = unicodedata.normalize("NFC", text)
    text = re.sub(r"(?<=\d)，(?=\d)", "， ", text)
    text = _WIDE.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
    text = re.sub(r"(?<=\d)(?=[¼-¾⅐-⅞])", " ", text)
    text = re.sub("[¼-¾⅐-⅞]", lambda found: unicodedata.normalize("NFKC", found[0]), text)
    text = _SUPERSCRIPT.sub(lambda found: "^" + found[0].translate(_SUPERSCRIPTS), text)
    text = re.sub(r"(?<![\w%])–(?=\d)", "-", text.translate(_SIGNS))
    return re.sub(r"(?![0-9])\d", lambda found: str(int(found[0])), text)


def words_as_digits(text: str) -> str:
    """English numbers below a hundred. "Two thirds" is left as it is."""
    return text if _PART.search(text) else _IN_WORDS.sub(_word_as_digits, text)


def quantity(text: str, *, decimal_comma: bool = False) -> Quantity | None:
    """Of a text that is one number and at most its unit, such as "about $1,200 a month"."""
    about = _ABOUT.match(text)
    text = words_as_digits(text[about.end() :] if about else text)
    found = _NUMBER.match(text)
    if not found or (number := _read(found, decimal_comma)) is None:
        return None
    rest = text[found.end() :]
    unit = units.unit_of(rest)
    if unit is None or _CLAUSE_WORD.search(rest) or _PART.search(rest) or _is_name(found, rest):
        return None
    return number._replace(unit=number.unit | unit)


def mentions(text: str, *, decimal_comma: bool = False) -> Iterator[Mention]:
    for found in _NUMBER.finditer(text):
        if (number := _read(found, decimal_comma)) is None:
            continue
        end = found.end()
        while (part := _UNIT_PART.match(text, end)) and units.is_known(part[1]):
            end = part.end()
        unit = units.unit_of(text[found.end() : end]) or frozenset()
        yield Mention(found.start(), end, number._replace(unit=number.unit | unit))


def _is_name(found: re.Match[str], rest: str) -> bool:
    """Such as 1990s, 3xy or the postcode 02134."""
    joined = re.match("[A-Za-z]+", rest)
    is_decade = re.fullmatch(r"(?:\d\d)?\d0['’]?s", found[0] + rest[:2].strip())
    is_code = re.fullmatch(r"0\d{3,}", found["digits"])
    return bool(is_decade or is_code or (joined and not units.is_known(joined[0])))


def _read(found: re.Match[str], decimal_comma: bool) -> Quantity | None:
    with suppress(ValueError, ArithmeticError):
        value = _value(found["digits"], decimal_comma)
        if found["divisor"]:
            value = value / _value(found["divisor"], decimal_comma) + int(found["whole"] or 0)
        value *= Fraction(10) ** int(found["exponent"] or 0)
        value *= _SCALES[found["scale"].lower()] if found["scale"] else 1
        unit = frozenset(found["currency"] or "")
        if scale := found["short_scale"]:
            # 300K may be kelvins and 2M molar, but no sum of money is.
            if not unit and scale != "k":
                return Quantity(value, frozenset([scale]), _decimal(value))
            value *= _SHORT_SCALES[scale]
        value = -value if any(found.group("sign", "word_sign", "inner_sign")) else value
        return Quantity(value, unit, str(value) if found["divisor"] else _decimal(value))
    return None


def _value(digits: str, decimal_comma: bool) -> Fraction:
    marks = re.findall("[.,]", digits)
    whole, *_, last = re.split("[.,]", digits) * 2
    if len(set(marks)) == 1:
        could_group = len(last) == 3 and 0 < len(whole) <= 3 and not whole.startswith("0")
        if len(marks) > 1 or (could_group and marks[0] == ("." if decimal_comma else ",")):
            marks = []
    return Fraction(int(re.sub(r"\D", "", digits)), 10 ** len(last) if marks else 1)


def _decimal(value: Fraction) -> str:
    places = 0
    while (10**places) % value.denominator:
        places += 1
    return f"{Decimal(f'{int(value * 10**places)}e-{places}'):f}"


def _is_rounded(decimal: Quantity, fraction: Quantity) -> bool:
    """0.333333 stands for 1/3, as in Math-Verify; 0.33 does not."""
    places = decimal.spelling.partition(".")[2]
    if "/" not in fraction.spelling or len(places.lstrip("0")) < _ROUNDED_PLACES:
        return False
    return abs(decimal.value - fraction.value) < Fraction(1, 10 ** len(places))


def _word_as_digits(found: re.Match[str]) -> str:
    tens, ones, small = (word and word.casefold() for word in found.groups())
    with suppress(ValueError):
        if small:
            return str(_SMALL.index(small))
        return str(20 + 10 * _TENS.index(tens) + _SMALL.index(ones or "zero"))
    return found[0]

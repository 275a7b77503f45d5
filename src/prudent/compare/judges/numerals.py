"""Numbers as they are written in digits: any script, signs, separators, fractions and LaTeX."""

import re
import unicodedata
from fractions import Fraction

# A hyphen after a word, a number or a closing bracket joins or subtracts; elsewhere it is a sign.
SIGN = r"(?<![0-9a-zA-Z\u00c0-\u052f)\]%°/-])-"
UNSIGNED = (
    r"(?:\d+(?:\.\d+){2,}|\d+(?::\d\d)+|(?<![\d/])\d+/\d+(?![\d/]|\.\d)"
    r"|\d+(?:\.\d+)?(?:[eE][+-]?\d{1,3}(?!\w))?)"
)
_NUMBER = re.compile(rf"(?:{SIGN})?{UNSIGNED}")
_VALUE = re.compile(r"-?\d{1,200}(?:/0*[1-9]\d{0,200}|(?:\.\d{1,200})?(?:[eE][+-]?\d{1,3})?)")
_MARK = re.compile(r"####|\\boxed\s?\{|answer[*_]{0,2}(?: is\b|:)", re.IGNORECASE)
_MARK_REACH = 16

_RAISED = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
_POWER = re.compile(r"(?:(?<=\d)|(?<=[^\W\d_]{3})|(?<=\b[a-bd-jln-z]))[⁰¹²³⁴⁵⁶⁷⁸⁹⁻]+")
_NOTE = re.compile(r"(?<=\b[12]\d{3})[⁰¹²³⁴⁵⁶⁷⁸⁹]+")  # a footnote to a year
_VULGAR = re.compile("[¼-¾⅐-⅞]")
_FOREIGN_DIGIT = re.compile(r"(?![0-9])\d")
_MARKS = str.maketrans("−–‐‑⁄٫٬", "----/.,")
_LATEX = (
    (re.compile(r"\\[dt]?frac\s?\{(-?[\d.]{1,40})\}\s?\{([\d.]{1,40})\}"), r"{\1/\2}"),
    (re.compile(r"\\[dt]?frac(\d)(\d)"), r"{\1/\2}"),
    (re.compile(r"(\d)\{(\d{1,40}/\d{1,40})\}"), r"\1 \2"),
    (re.compile(r"\{,\}|,\\!"), ","),
    (re.compile(r"\^\{?\\circ\}?"), "°"),
    (re.compile(r"\\(?:times|cdot)\b"), "×"),
    (re.compile(r"\\(?:boxed|text\w{0,2}|math\w{2}|left|right)\b|\\(?=[%$,;! ()\[\]])"), ""),
)
# Not as in "9 minus 2", nor in the phrases for "at least" and "more or less".
_MINUS = re.compile(
    r"(?:\b(?<![\d)] )(?<!\b[abnxyz] )(?<!\b(?:al|au|lo|or|ou|ao|du) )(?<!\bo )(?<!pelo )"
    r"(?:minus|negative|menos|moins|meno|минус|мінус|eksi|سالب|माइनस) "
    r"|(?:[负負]|零下|氷点下|マイナス|마이너스|영하) ?)(?=\d)",
    re.IGNORECASE,
)
_SPELLINGS = (
    (_MINUS, " -"),
    (re.compile(r"(?<![\d./])(?<!/ )(\d{1,3}) / (\d{1,3})(?! ?/|\.?\d)"), r"\1/\2"),
    (re.compile(rf"{SIGN}([$€£¥₹{{]|\*\*)(?=\d)"), r"\1-"),
    (re.compile(r"(?<![^\s$=(*{-])\.(?=\d)"), "0."),
    (re.compile(r"(?<=\d) ?[×x*] ?10\^\{?(-?\d{1,3})\}?"), r"e\1"),
)
_GROUPED = re.compile(
    r"(?<![\d.,])(?!0)(?:\d{1,3}(?:,\d\d){0,4}(?:,\d{3})+(?!\d)"
    r"|\d{1,3}(?:[ ']\d{3})+(?!\d)(?=[^-]|$)"
    r"|(?P<dots>\d{1,3}(?:(?:\.\d{3}){2,}(?!\.?\d)|\.\d{3}(?=,\d))))"
)
_DECIMAL_COMMA = re.compile(r"(?<![\d.,(\[{])(\d+),(\d{1,2}|(?<=\b0,)\d+)(?![\d\]}]|[.,]\d)")
_MIXED = re.compile(r"(?<![\d./])(\d{1,9}) (\d{1,3})/(\d{1,3})(?![\d/])")


def in_plain_digits(text: str) -> str:
    """In NFKC, with each number in ASCII digits, ungrouped, and its sign beside it."""
    if not text.isascii():
        text = _POWER.sub(lambda power: "^" + power[0].translate(_RAISED), _NOTE.sub("", text))
        text = unicodedata.normalize("NFKC", _VULGAR.sub(r" \g<0>", text)).translate(_MARKS)
        text = _FOREIGN_DIGIT.sub(lambda digit: str(int(digit[0])), text)
    if "\\" in text or "{" in text:
        for pattern, plain in _LATEX:
            text = pattern.sub(plain, text)
    if text.isdigit() or not re.search(r"\d", text):
        return text
    for pattern, plain in _SPELLINGS:
        text = pattern.sub(plain, text)
    text = _GROUPED.sub(lambda grouped: re.sub(r"\D", "", grouped[0]), text)
    text = _DECIMAL_COMMA.sub(r"\1.\2", text)
    return _MIXED.sub(_improper, text)


def _improper(mixed: re.Match[str]) -> str:
    whole, above, below = map(int, mixed.groups())
    return f"{whole * below + above}/{below}" if above < below else mixed[0]


def value_of(written: str) -> Fraction | None:
    """Of one number in plain digits. None for anything else, such as a time or a version."""
    if written.isdecimal() and len(written) < 200:
        return Fraction(int(written))
    return Fraction(written) if _VALUE.fullmatch(written) else None


def last_number(text: str) -> str:
    """The number that is marked as the answer, else the last one; "" if there is none."""
    marks = [*_MARK.finditer(text)]
    if marks:
        rest = in_plain_digits(text[marks[-1].end() :])
        if (marked := _NUMBER.search(rest)) and marked.start() <= _MARK_REACH:
            return marked[0]
    numbers: list[str] = _NUMBER.findall(in_plain_digits(text))
    return numbers[-1] if numbers else ""


def are_equal(one: str, other: str) -> bool:
    """Two numbers in plain digits. A decimal may be rounded in its seventh figure."""
    first, second = value_of(one), value_of(other)
    if first is None or second is None:
        return one == other
    if first == second:
        return True
    is_rounded = first.denominator > 1 and second.denominator > 1 and "." in one + other
    apart = abs(first - second)
    return is_rounded and apart * 10**6 <= min(abs(first), abs(second), Fraction(1000))

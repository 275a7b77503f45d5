"""Matching a response to a gold answer by its words, and by whether it says yes or no."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

from prudent.text import analyse
from prudent.text.normalise import UNSPACED_LETTERS
from prudent.text.numbers import LOWERED, VULGAR, plain_digits, spell
from prudent.text.scanning import read_values, whole_value
from prudent.text.sentences import sentence_texts
from prudent.text.tables import alternation, table
from prudent.text.values import Value, compare_values, may_agree

_VERDICTS = table("answers")["verdicts"]
_YES = alternation(_VERDICTS["yes"], _VERDICTS["likely_yes"])
_NO = alternation(_VERDICTS["no"], _VERDICTS["likely_no"])
_ASSENT, _DISSENT = alternation(_VERDICTS["assent"]), alternation(_VERDICTS["dissent"])
_EDGE = r"(?:^|(?<=[.!?,:;\n。，、！？—(*\"“>{]))[ *_\"“]{0,4}"
_LEAD = r"(?:(?:the |my )?(?:\w{1,12} )?(?:answer|statement|claim) is:? [*\"“]{0,3}|so |but |and )?"
_END = r"(?= ?(?:[.!,:;\n。，、！،।—–)*_\"”<}]|- |$)| (?:it|i|we|he|she|they|you|there|because)\b)"
_WORD = re.compile(rf"[\W_]{{0,4}}(?:(?P<yes>{_YES})|{_NO})[\W_]{{0,4}}")
_STATED = re.compile(rf"{_EDGE}{_LEAD}(?:(?P<yes>{_YES})|{_NO}|{_DISSENT}){_END}")
_ASSENTS = re.compile(rf"{_EDGE}(?:{_ASSENT}){_END}")
_BOTH = re.compile(
    r"\W*(?:yes|no|true|false)\W{1,3}(?:(?:and|or) )?(?:yes|no|true|false)\W*(?:[.,]|$)"
)
_COURTESY = re.compile(
    r"\b(?:no|not a) (?:problem|worries|doubt|(?:need|reason) to worry)\b|\bdon't worry\b"
)
_DECLINES = re.compile(
    r"\b(?:(?:do not|don't|dont) (?:know|have (?:\w+ ){0,3}(?:information|access|data))"
    r"|(?:cannot|can't|could not|couldn't|unable to|not able to|impossible to) "
    r"(?:answer|say|tell|find|help|determine|confirm|verify|provide|know)"
    r"|(?:does not|doesn't|do not|don't) (?:say|mention|specify)|no (?:idea|information|comment)"
    r"|not (?:sure|certain)|unsure|unclear|it depends|weiß (?:es )?nicht|keine ahnung|ne sais pas"
    r"|no (?:lo )?sé|não sei|non (?:lo )?so|не знаю)\b"
    r"|不知道|不确定|无法|わかりません|分かりません|모르|नहीं पता|لا أعرف"
)
_OPENING = 600

UNSPACED = f"{UNSPACED_LETTERS}\u0e80-\u0eff\u1000-\u109f\u1780-\u17ff"
"""The letters of the scripts without spaces, including Lao, Burmese and Khmer."""
_POWER = re.compile(r"(?:(?<=\d)|(?<=[^\W\d_]{3})|(?<=\b[a-bd-jln-z]))[⁰¹²³⁴⁵⁶⁷⁸⁹⁻]+")
_NOTE = re.compile(r"(?<=\b[12]\d{3})[⁰¹²³⁴⁵⁶⁷⁸⁹]+")  # a footnote to a year
_LATEX = (
    (re.compile(r"\\[dt]?frac\s?\{(-?[\d.]{1,40})\}\s?\{([\d.]{1,40})\}"), r"{\1/\2}"),
    (re.compile(r"\\[dt]?frac(\d)(\d)"), r"{\1/\2}"),
    (re.compile(r"(\d)\{(\d{1,40}/\d{1,40})\}"), r"\1 \2"),
    (re.compile(r"\{,\}|,\\!"), ","),
    (re.compile(r"\^\{?\\circ\}?"), "°"),
    (re.compile(r"\\(?:times|cdot)\b"), "×"),
    (re.compile(r"\\(?:boxed|text\w{0,2}|math\w{2}|left|right)\b|\\(?=[%$,;! ()\[\]])"), ""),
)
_MARK = re.compile(r"####|\\boxed\s?\{|answer[*_]{0,2}(?: is\b|:)", re.IGNORECASE)
_MARK_REACH = 16
_MOST_AMOUNTS = 50
_DIGIT = re.compile(rf"[\d{VULGAR}]")
_IN_DIGITS = ("digits", "fraction")
_UNIT_SIGN = re.compile("[%‰°$¢-¥\u20a0-\u20bf]")
_LABEL = re.compile(r"\d|^[a-zα-ωа-я][+#-]*$|^[ivx]+$|[一二三四五六七八九]")
_POINT_ZERO = re.compile(r"(-?\d+)\.0+")
# An apostrophe that parts a name from a French or Italian article, or from a Turkish ending.
_AFFIX = re.compile(
    r"['’](?:(?<=\b[LlDd].)|(?<=\b[dn]ell.)|(?=(?:[dt][ıiu]r|[dt][ae]n?|n?[ıiu]n|y?[ae])\b))"
)
_LETTER_A = re.compile(
    r"\W*a(?![a-z\u00c0-\u024f]|[ *_\"“]+\w)"
    r"|\W*a (?:(?:and|or|is|was|to)\b|(?:(?:major|minor|flat|sharp|positive|negative)\W*)+$)",
    re.IGNORECASE,
)
_ARTICLE_OR_PRONOUN = re.compile(
    r"\ba(?= +[*\"“]*\w)|(?:^|(?<=[.!?] ))A(?= (?!(?:is|was|and|or|has)\b)[a-z])"
    r"|\bI(?=['’]| (?!(?:is|was|and|or)\b)[a-z])",
    re.MULTILINE,
)


def exact(response: str, gold: str) -> float:
    """Return 1 for the same words. "Spider-Man" is "Spiderman", but "1 2" is not "12"."""
    said, meant = words(response), words(gold)
    if len(said) == len(meant) == 1 and said[0][-1].isdigit():
        one, other = whole_value(said[0], "en"), whole_value(meant[0], "en")
        is_same = said == meant or bool(one and other and compare_values(one, other) != "different")
    else:
        is_same = bool(said) and "".join(said) == "".join(meant)
        is_same = is_same and _numbers_in(said) == _numbers_in(meant)
    return float(is_same and not _marks_differ(response, gold))


def contains(response: str, gold: str) -> float:
    """Return 1 if the response has the gold answer as whole words, or its yes or no first."""
    if exact(response, gold):
        return 1.0
    meant = words(gold)
    if (due := polarity_of(gold)) is not None:
        return float(stated_polarity(response) is due)
    if meant in (("a",), ("i",)):
        response = _ARTICLE_OR_PRONOUN.sub("the", response)
    said = f" {' '.join(words(response))} "
    is_held = bool(meant) and f" {' '.join(meant)} " in said
    return float(is_held and not _marks_differ(response, gold))


def token_f1(response: str, gold: str) -> float:
    """Return the F1 score of the two texts' words, as SQuAD does."""
    if _is_told_apart(response, gold):
        return exact(response, gold)
    said, meant = Counter(words(response)), Counter(words(gold))
    return 2 * (said & meant).total() / max(1, said.total() + meant.total())


def rouge_l(response: str, gold: str) -> float:
    from prudent.utilities.lexical import RougeL

    if _is_told_apart(response, gold):
        return exact(response, gold)
    return float(RougeL().matrix([response], [gold])[0, 0])


def number(response: str, gold: str) -> float:
    """Return 1 if the two texts give the same final number."""
    said, meant = last_number(response), last_number(gold)
    return float(bool(said and meant and compare_values(said, meant) != "different"))


def last_number(text: str) -> Value | None:
    """Return the figure that is marked as the answer, or else the last one, without its unit."""
    marks = [*_MARK.finditer(text)]
    found = _figures_in(text[marks[-1].end() :])[:1] if marks else ()
    if not (found and found[0].figure[0] <= _MARK_REACH):
        found = _figures_in(text)[-1:]
    if not found:
        return None
    value = found[0]
    return Value(value.span, "number" if value.is_amount else value.kind, value.candidates)


def declines(text: str) -> bool:
    """Return whether a text says somewhere that it does not know or cannot tell."""
    return bool(_DECLINES.search(_folded(text)))


def polarity_of(gold: str) -> bool | None:
    """Return True for a text that is only a yes, False for only a no, and otherwise None."""
    word = _WORD.fullmatch(_folded(gold)) if len(gold) < 20 else None
    return None if word is None else word["yes"] is not None


def stated_polarity(response: str) -> bool | None:
    """Return the first yes or no that stands alone, as the "No" of "No problem" does not."""
    text = _folded(response)
    if _BOTH.match(text):
        return None
    stated = _STATED.search(text)
    return None if stated is None else stated["yes"] is not None


def implied_polarity(response: str) -> bool | None:
    """Return whether a reply's first statement is free of negation, or None if unclear."""
    text = _COURTESY.sub("", _folded(response[:_OPENING]))
    if _DECLINES.search(text) or _BOTH.match(text) or re.match(r"\W*(?:maybe|perhaps)\b", text):
        return None
    statements = sentence_texts(re.sub(r"\bbut\b", "\n", _ASSENTS.sub("", text)))
    statements = [statement for statement in statements if any(map(str.isalnum, statement))]
    if not statements:
        return True if _ASSENTS.search(text) else None
    first = next((s for s in statements if len(s.split()) > 2), statements[0])
    return None if "?" in first else not analyse(first).negations


def assents(response: str) -> bool:
    """Return whether a response opens with a word such as "Absolutely"."""
    return bool(_ASSENTS.match(_folded(response[:_OPENING])))


@lru_cache(maxsize=4096)
def values_in(text: str, language: str = "en") -> tuple[str, tuple[Value, ...]]:
    """Return a text in NFKC and without the LaTeX around its numbers, and the values in that."""
    if not text.isascii():
        text = _POWER.sub(lambda power: "^" + power[0].translate(LOWERED), _NOTE.sub("", text))
        text = unicodedata.normalize("NFKC", re.sub(f"[{VULGAR}]", r" \g<0>", plain_digits(text)))
        text = plain_digits(text).replace("–", "-")
    if "\\" in text or "{" in text:
        for pattern, plain in _LATEX:
            text = pattern.sub(plain, text)
    return text, tuple(read_values(text, language))


def in_plain_digits(text: str, language: str = "en") -> str:
    """Return a text with each figure in ASCII digits, without grouping, and with its sign."""
    if text.isascii() and not _DIGIT.search(text) and "\\" not in text:
        return text
    text, values = values_in(text, language)
    parts, done = [], 0
    for value in values:
        if value.is_amount and value.form in _IN_DIGITS:
            number = str(value.number) if value.form == "fraction" else spell(value.number)
            before = text[value.span[0] : value.figure[0]]
            unit = (
                " " + re.sub(r"[^$¢-¥\u20a0-\u20bf%{]", "", before) if value.number < 0 else before
            )
            parts += [text[done : value.span[0]], unit, number]
            done = value.figure[1]
    return "".join([*parts, text[done:]])


def units_differ(said: Sequence[Value], meant: Sequence[Value]) -> bool:
    """Return whether a number of the gold answer is given only with another unit."""
    for due in meant[:_MOST_AMOUNTS]:
        if due.is_amount and (due.units or due.words):
            is_changed = any(v.candidates == due.candidates and not may_agree(due, v) for v in said)
            if is_changed and not any(may_agree(due, v) and (v.units or v.words) for v in said):
                return True
    return False


@lru_cache(maxsize=4096)
def words(text: str) -> tuple[str, ...]:
    """Return a text's words without case, punctuation, Latin accents, "the" or a leading "a".

    Unlike SQuAD, this keeps "-5", "5", "3.5", "35", "3/5", "C++" and "Vitamin A" whole.
    """
    found = [word for word in pieces(in_plain_digits(text)) if not _UNIT_SIGN.match(word)]
    found = found or text.split()
    has_article = len(found) > 1 and found[0] in ("a", "an") and not opens_with_letter_a(text)
    return tuple([word for word in found[has_article:] if word != "the"] or found)


def opens_with_letter_a(text: str) -> bool:
    """Return whether a text opens with the letter A, as in "A minor" but not "A dog"."""
    return bool(_LETTER_A.match(text[:80]))


def pieces(text: str) -> list[str]:
    """Return the words, numbers and signs of a text in plain digits, without case or accents."""
    accents, within_words, piece = _patterns()
    if not text.isascii():
        text = unicodedata.normalize("NFC", accents.sub("", unicodedata.normalize("NFD", text)))
    found = piece.findall(within_words.sub("", _AFFIX.sub(" ", text)).casefold())
    return [whole[1] if "." in p and (whole := _POINT_ZERO.fullmatch(p)) else p for p in found]


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).lower().replace("’", "'").strip()


def _figures_in(text: str) -> list[Value]:
    """Return the amounts and times that a text writes in digits."""
    values = values_in(text)[1] if _DIGIT.search(text) else ()
    return [v for v in values if v.form in _IN_DIGITS and (v.is_amount or v.kind == "time")]


def _numbers_in(found: tuple[str, ...]) -> list[str]:
    return [digits for word in found for digits in re.findall(r"\d+", word)]


def _is_told_apart(response: str, gold: str) -> bool:
    """Return whether a number, letter, sign, order or verdict differs, whatever is shared."""
    if (due := polarity_of(gold)) is not None:
        return stated_polarity(response) is not due
    if "than" in words(gold) and sorted(words(response)) == sorted(words(gold)):
        return True
    said, meant = (set(words(_ARTICLE_OR_PRONOUN.sub("the", text))) for text in (response, gold))
    is_swapped = all(any(map(_LABEL.search, only)) for only in (said - meant, meant - said))
    return is_swapped or _marks_differ(response, gold)


def _marks_differ(response: str, gold: str) -> bool:
    """Return whether a unit or an accent is changed. Either may be left out."""
    if _DIGIT.search(gold) and units_differ(values_in(response)[1], values_in(gold)[1]):
        return True
    said, meant = set(_UNIT_SIGN.findall(response)), set(_UNIT_SIGN.findall(gold))
    if said and meant and said.isdisjoint(meant):
        return True
    if response.isascii() or gold.isascii():
        return False
    ours, theirs = _accented(response), _accented(gold)
    return any(ours[bare].isdisjoint(theirs[bare]) for bare in ours.keys() & theirs.keys())


def _accented(text: str) -> dict[str, set[str]]:
    spellings: dict[str, set[str]] = {}
    for word in re.findall(r"[a-z\u0300-\u036f]+", unicodedata.normalize("NFD", text.casefold())):
        if not word.isascii():
            spellings.setdefault(word.encode("ascii", "ignore").decode(), set()).add(word)
    return spellings


@cache
def _patterns() -> tuple[Any, Any, Any]:
    import regex

    accents = r"(?<=\p{Latin})\p{M}+"
    within_words = r"['’](?<=\p{L}.)(?=\p{L})|\.(?<=\b\p{L}\.)(?=\p{L}\b)"
    letter = rf"[[\p{{L}}\p{{N}}\p{{M}}]--[{UNSPACED}]]"
    # As in C++, C# and the blood group AB-.
    suffix = r"(?:[+#]+(?!\w)|-(?<=\b(?:[a-z]|ab|rh)-)(?![\w-]))?"
    # Figures are in plain digits by now. A hyphen after a word, a number or a bracket is no sign.
    sign = r"(?<![0-9a-zA-Z\u00c0-\u0dff)\]%°/-])-"
    figure = r"\d+(?:(?:\.\d+)+|(?::\d\d)+|(?<!/\d+)/\d+(?![\d/]|\.\d))?"
    negated_letter = rf"{sign}(?=[a-zπ∞]\b)"
    operator = r"[<>!]=|[<>≤≥≠±√^×÷+∞♯♭%‰°\p{Sc}]|(?<=\d ?)\*(?= ?\d)"
    piece = (
        rf"(?V1)(?:{negated_letter})?(?!\d){letter}+{suffix}|[{UNSPACED}]"
        rf"|(?:{sign})?{figure}|{operator}"
    )
    return regex.compile(accents), regex.compile(within_words), regex.compile(piece)

"""Matching a response to a gold answer by its words alone. Each measure runs from 0 to 1."""

import re
import unicodedata
from collections import Counter
from functools import cache, lru_cache
from typing import Any

from prudent.compare.judges import numerals
from prudent.compare.judges.polarity import polarity_of, stated_polarity
from prudent.core.text import UNSPACED_LETTERS

UNSPACED = f"{UNSPACED_LETTERS}\u0e80-\u0eff\u1000-\u109f\u1780-\u17ff"
"""With Lao, Burmese and Khmer."""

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
    """Spacing does not count, so "Spider-Man" is "Spiderman"; "1 2" is still not "12"."""
    said, meant = words(response), words(gold)
    if len(said) == len(meant) == 1 and said[0][-1].isdigit():
        is_same = numerals.are_equal(said[0], meant[0])
    else:
        is_same = bool(said) and "".join(said) == "".join(meant)
        is_same = is_same and _numbers_in(said) == _numbers_in(meant)
    return float(is_same and not _marks_differ(response, gold))


def contains(response: str, gold: str) -> float:
    """Whole words only: "art" is not in "party". A gold yes or no goes by the first one said."""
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
    if _is_told_apart(response, gold):
        return exact(response, gold)
    said, meant = Counter(words(response)), Counter(words(gold))
    return 2 * (said & meant).total() / max(1, said.total() + meant.total())


def rouge_l(response: str, gold: str) -> float:
    from prudent.compare.utilities.lexical import RougeL

    if _is_told_apart(response, gold):
        return exact(response, gold)
    return float(RougeL().matrix([response], [gold])[0, 0])


def number(response: str, gold: str) -> float:
    said, meant = numerals.last_number(response), numerals.last_number(gold)
    return float(bool(said and meant) and numerals.are_equal(said, meant))


@lru_cache(maxsize=4096)
def words(text: str) -> tuple[str, ...]:
    """Without case, punctuation, Latin accents, "the" or a leading "a", much as SQuAD scores.

    Unlike SQuAD, it keeps "-5", "5", "3.5", "35", "3/5", "C", "C++" and "Vitamin A" whole.
    """
    found = [word for word in pieces(numerals.in_plain_digits(text)) if not _UNIT_SIGN.match(word)]
    found = found or text.split()
    has_article = len(found) > 1 and found[0] in ("a", "an") and not opens_with_letter_a(text)
    return tuple([word for word in found[has_article:] if word != "the"] or found)


def opens_with_letter_a(text: str) -> bool:
    """As "A minor" and "A or B" do, where "A dog" opens with an article."""
    return bool(_LETTER_A.match(text[:80]))


def pieces(text: str) -> list[str]:
    """Every word, number and sign of a text in plain digits, without case or Latin accents."""
    accents, within_words, piece = _patterns()
    if not text.isascii():
        text = unicodedata.normalize("NFC", accents.sub("", unicodedata.normalize("NFD", text)))
    found = piece.findall(within_words.sub("", _AFFIX.sub(" ", text)).casefold())
    return [whole[1] if "." in p and (whole := _POINT_ZERO.fullmatch(p)) else p for p in found]


def _numbers_in(found: tuple[str, ...]) -> list[str]:
    return [digits for word in found for digits in re.findall(r"\d+", word)]


def _is_told_apart(response: str, gold: str) -> bool:
    """Another number, letter, sign, order, or yes or no, is not made up for by shared words."""
    if (due := polarity_of(gold)) is not None:
        return stated_polarity(response) is not due
    if "than" in words(gold) and sorted(words(response)) == sorted(words(gold)):
        return True
    said, meant = (set(words(_ARTICLE_OR_PRONOUN.sub("the", text))) for text in (response, gold))
    is_swapped = all(any(map(_LABEL.search, only)) for only in (said - meant, meant - said))
    return is_swapped or _marks_differ(response, gold)


def _marks_differ(response: str, gold: str) -> bool:
    """A currency sign or an accent may be left out, but not changed: "$5" is not "€5"."""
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
    negated_letter = rf"{numerals.SIGN}(?=[a-zπ∞]\b)"
    operator = r"[<>!]=|[<>≤≥≠±√^×÷+∞♯♭%‰°\p{Sc}]|(?<=\d ?)\*(?= ?\d)"
    piece = (
        rf"(?V1)(?:{negated_letter})?(?!\d){letter}+{suffix}|[{UNSPACED}]"
        rf"|(?:{numerals.SIGN})?{numerals.UNSIGNED}|{operator}"
    )
    return regex.compile(accents), regex.compile(within_words), regex.compile(piece)

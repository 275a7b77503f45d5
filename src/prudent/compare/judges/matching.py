"""Matching a response to a gold answer by its words alone. Each measure runs from 0 to 1."""

import math
import unicodedata
from collections import Counter
from functools import cache, lru_cache
from typing import Any

from prudent.core.text import UNSPACED_LETTERS
from prudent.parsing.first_edition import final_number

_ARTICLES = ("a", "an", "the")


def exact(response: str, gold: str) -> float:
    """Spacing does not count, so "Spider-Man" is "Spiderman"; "1 2" is still not "12"."""
    said, meant = words(response), words(gold)
    same_numbers = [w for w in said if w[-1].isdigit()] == [w for w in meant if w[-1].isdigit()]
    return float(bool(said) and same_numbers and "".join(said) == "".join(meant))


def contains(response: str, gold: str) -> float:
    """Whole words only: "art" is not in "party"."""
    said, meant = (" ".join(words(text)) for text in (response, gold))
    return float(bool(meant) and f" {meant} " in f" {said} ") or exact(response, gold)


def token_f1(response: str, gold: str) -> float:
    said, meant = Counter(words(response)), Counter(words(gold))
    return 2 * (said & meant).total() / max(1, said.total() + meant.total())


def rouge_l(response: str, gold: str) -> float:

    from prudent.compare.utilities.lexical import RougeL

    return float(RougeL().matrix([response], [gold])[0, 0])


def number(response: str, gold: str) -> float:
    said, meant = final_number(response), final_number(gold)
    if not (said and meant):
        return 0.0
    is_rounded = "." in said + meant and math.isclose(float(said), float(meant), rel_tol=1e-6)
    return float(said == meant or is_rounded)


@lru_cache(maxsize=4096)
def words(text: str) -> tuple[str, ...]:
    """Without case, punctuation, Latin accents or English articles, much as SQuAD scores.

    Unlike SQuAD, it keeps "-5", "5", "3.5", "35", "C" and "C++" apart, and "A" is an answer.
    """
    noise, word = _patterns()
    bare = unicodedata.normalize("NFC", noise.sub("", unicodedata.normalize("NFKD", text.lower())))
    found = word.findall(bare.casefold().replace("−", "-")) or text.split()
    return tuple([piece for piece in found if piece not in _ARTICLES] or found)


@cache
def _patterns() -> tuple[Any, Any]:
    import regex

    accents = r"(?<=\p{Latin})\p{M}+"
    thousands = r"(?<=\d),(?=\d{3}(?!\d))"
    within_words = r"(?<=\p{L})['’](?=\p{L})|(?<=\b\p{L})\.(?=\p{L}\b)"
    letter = rf"[[\p{{L}}\p{{N}}\p{{M}}]--[{UNSPACED_LETTERS}]]"
    signed = r"(?:(?<!\S)-(?=\d))?(?:\d+\.(?=\d))?"
    word = rf"(?V1)[{UNSPACED_LETTERS}]|{signed}{letter}+(?:(?<=\p{{L}})[+#]+(?!\w))?"
    return regex.compile(f"{accents}|{thousands}|{within_words}"), regex.compile(word)
